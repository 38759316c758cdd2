package lakehouse

import (
	"context"
	"iter"
	"runtime"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"

	"sidereal/lakehouse/internal/ahead"
	"sidereal/lakehouse/internal/datafile"
	"sidereal/lakehouse/internal/live"
	"sidereal/lakehouse/internal/prune"
	"sidereal/lakehouse/internal/snapshot"
	"sidereal/lakehouse/internal/store"
)

const (
	// filesPerReader are opened ahead, which hides the store's latency where files are small. Each holds at most 1 MiB, or its footer.
	filesPerReader = 4
	// A reader has this much of the store's bytes on average, and this much in records that wait for the consumer.
	fetchedBytesPerReader = 16 << 20
	decodedBytesPerReader = 8 << 20
)

// scan reads in two stages, each ahead of the next: it opens files, and decodes their row groups.
type scan struct {
	folder store.Folder
	plan   *scanPlan
	pruner *prune.Pruner
	rows   *live.Rows
	files  []snapshot.File
	extent ScanProgress
}

// scanStep is what is left of some stored rows. record is nil if they were not decoded.
type scanStep struct {
	rows   int64
	record arrow.RecordBatch
}

type openedFile struct {
	groups  []datafile.RowGroup
	deleted *roaring.Bitmap
}

func (s *scan) steps(ctx context.Context, readers int) iter.Seq2[scanStep, error] {
	if readers <= 0 {
		readers = min(max(runtime.GOMAXPROCS(0), 2), 8)
	}
	limits := ahead.Limits{Tasks: readers, TaskBytes: int64(readers) * fetchedBytesPerReader, ResultBytes: decodedBytesPerReader}
	return ahead.Run(ctx, limits, func(ctx context.Context) iter.Seq2[ahead.Task[scanStep], error] {
		return func(yield func(ahead.Task[scanStep], error) bool) {
			for file, err := range ahead.Run(ctx, ahead.Limits{Tasks: readers * filesPerReader}, s.openings) {
				if err != nil {
					yield(ahead.Task[scanStep]{}, err)
					return
				}
				for _, group := range file.groups {
					if !yield(s.decoding(group, file.deleted), nil) {
						return
					}
				}
			}
		}
	})
}

func (s *scan) openings(context.Context) iter.Seq2[ahead.Task[openedFile], error] {
	return func(yield func(ahead.Task[openedFile], error) bool) {
		for _, file := range s.files {
			open := func(ctx context.Context, emit func(openedFile, int64) error) error {
				groups, err := datafile.Open(ctx, s.folder, file, s.plan.read)
				if err != nil {
					return err
				}
				return emit(openedFile{groups, s.rows.Deleted[file.FilePath()]}, 0)
			}
			if !yield(ahead.Task[openedFile]{Run: open}, nil) {
				return
			}
		}
	}
}

func (s *scan) decoding(group datafile.RowGroup, deleted *roaring.Bitmap) ahead.Task[scanStep] {
	allDeleted := deleted != nil && deleted.CardinalityInRange(uint64(group.First), uint64(group.First+group.Rows)) == uint64(group.Rows)
	if allDeleted || !s.pruner.NeedsGroup(group) {
		return ahead.Task[scanStep]{Run: func(_ context.Context, emit func(scanStep, int64) error) error {
			return emit(scanStep{rows: group.Rows}, 0)
		}}
	}
	return ahead.Task[scanStep]{Bytes: group.FetchedBytes(), Run: func(ctx context.Context, emit func(scanStep, int64) error) error {
		first := group.First
		for record, err := range group.Read(ctx) {
			if err != nil {
				return err
			}
			kept, err := s.plan.apply(ctx, record, first, deleted)
			if err != nil {
				return err
			}
			if err := emit(scanStep{record.NumRows(), kept}, recordBytes(kept)); err != nil {
				return err
			}
			first += record.NumRows()
		}
		return nil
	}}
}

func recordBytes(record arrow.RecordBatch) (bytes int64) {
	for _, column := range record.Columns() {
		bytes += int64(column.Data().SizeInBytes())
	}
	return bytes
}
