package lakehouse

import (
	"context"
	"iter"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"

	"sidereal/internal/fault"
	"sidereal/internal/gather"
	"sidereal/lakehouse/internal/datafile"
	"sidereal/lakehouse/internal/keyindex"
	"sidereal/lakehouse/internal/partition"
	"sidereal/lakehouse/internal/schema"
	"sidereal/lakehouse/internal/snapshot"
)

const (
	// maxPartitions is the most that a batch's own rows may go into. More are a mistake, such as partitioning by the key.
	maxPartitions = 10_000
	filesWritten  = 8
	// heldBytes is how much of the rows that are made from stored ones waits for its files.
	heldBytes      = 32 << 20
	gatheredAtOnce = 4096
)

// mirrorWriter writes the files of one merge, and tells the index of them.
type mirrorWriter struct {
	base   snapshot.Base
	fields schema.Fields
	// stored is nil for a table without a key.
	stored *storedRows
	sorter *partition.Sorter
	// limit is the most partitions.
	limit int

	// records wait for their files, and picks has their rows by the number of the partition.
	records []arrow.RecordBatch
	picks   [][]gather.Pick
	held    uint64

	data, deletes []iceberg.DataFile
}

func newMirrorWriter(base snapshot.Base, m *merge) *mirrorWriter {
	return &mirrorWriter{base: base, fields: m.fields, stored: m.stored, sorter: m.layout.NewSorter(), limit: maxPartitions}
}

// add adds some rows of a record of all fields.
func (w *mirrorWriter) add(record arrow.RecordBatch, rows []int32) error {
	source := int32(len(w.records))
	w.records = append(w.records, record)
	for _, row := range rows {
		number, err := w.sorter.Number(record, int(row))
		if err != nil {
			return fault.Setupf("a stored row cannot be written again: %w", err)
		}
		if number == len(w.picks) {
			w.picks = append(w.picks, nil)
		}
		if w.picks[number] = append(w.picks[number], gather.Pick{Source: source, Row: row}); number >= w.limit {
			return fault.Setupf("one batch has rows for more than %d partitions; make `partition_by` coarser, or lower the lake's `flush.rows`", maxPartitions)
		}
	}
	return nil
}

// addAll adds a record that is no part of the batch, and so takes memory of its own.
func (w *mirrorWriter) addAll(ctx context.Context, record arrow.RecordBatch) error {
	rows := make([]int32, record.NumRows())
	for i := range rows {
		rows[i] = int32(i)
	}
	if err := w.add(record, rows); err != nil {
		return err
	}
	for _, column := range record.Columns() {
		w.held += column.Data().SizeInBytes()
	}
	if w.held < heldBytes {
		return nil
	}
	return w.flush(ctx)
}

// flush writes a data file for each partition that has rows waiting.
func (w *mirrorWriter) flush(ctx context.Context) error {
	files, err := writeEach(ctx, len(w.picks), &w.data, func(ctx context.Context, i int) (iceberg.DataFile, error) {
		if len(w.picks[i]) == 0 {
			return nil, nil
		}
		return datafile.Write(ctx, w.base.Folder, w.sorter.Partitions[i], w.fields, w.gathered(w.picks[i]))
	})
	if err != nil {
		return err
	}
	if w.stored != nil {
		err = w.index(ctx, files)
	}
	clear(w.picks)
	w.records, w.held = nil, 0
	return err
}

// index takes the file of each partition, or nil.
func (w *mirrorWriter) index(ctx context.Context, files []iceberg.DataFile) error {
	keysOf, count := make([]func(int) (keyindex.Key, bool), len(w.records)), 0
	for i, record := range w.records {
		keysOf[i] = w.stored.keysOf(w.stored.keyColumns(record))
	}
	for _, picks := range w.picks {
		count += len(picks)
	}
	// If the commit fails, the index drops these files like any others that the table lacks.
	entries := make([]keyindex.Entry, 0, count)
	for i, file := range files {
		if file == nil {
			continue
		}
		indexed := w.stored.addFile(snapshot.File{DataFile: file})
		for row, pick := range w.picks[i] {
			if key, ok := keysOf[pick.Source](int(pick.Row)); ok {
				entries = append(entries, keyindex.Entry{Key: key, Place: keyindex.At(indexed.number, uint32(row))})
			}
		}
		indexed.complete = true
	}
	return w.stored.check(w.stored.keys.Add(ctx, entries))
}

func (w *mirrorWriter) gathered(picks []gather.Pick) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		for some := range slices.Chunk(picks, gatheredAtOnce) {
			if !yield(w.gather(some)) {
				return
			}
		}
	}
}

// gather copies nothing if the rows are adjacent.
func (w *mirrorWriter) gather(picks []gather.Pick) (arrow.RecordBatch, error) {
	first := picks[0]
	for i, pick := range picks {
		if pick != (gather.Pick{Source: first.Source, Row: first.Row + int32(i)}) {
			return gather.Record(w.records, picks)
		}
	}
	return w.records[first.Source].NewSlice(int64(first.Row), int64(first.Row)+int64(len(picks))), nil
}

// writeDeletes writes a delete file for each partition, of whichever spec, that has any of the sorted places.
func (w *mirrorWriter) writeDeletes(ctx context.Context, places []keyindex.Place) error {
	var (
		partitions []datafile.Partition
		positions  []datafile.Positions
		rows       []uint32
	)
	numbers := map[string]int{}
	for len(places) > 0 {
		file := w.stored.byNumber[places[0].File()]
		for rows = rows[:0]; len(places) > 0 && places[0].File() == file.number; places = places[1:] {
			rows = append(rows, places[0].Row())
		}
		of, err := datafile.PartitionOf(w.base.Metadata, file.DataFile)
		if err != nil {
			return err
		}
		key := of.Key()
		if _, known := numbers[key]; !known {
			numbers[key], partitions, positions = len(partitions), append(partitions, of), append(positions, datafile.Positions{})
		}
		positions[numbers[key]][file.FilePath()] = roaring.BitmapOf(rows...)
	}
	files, err := writeEach(ctx, len(partitions), &w.deletes, func(ctx context.Context, i int) (iceberg.DataFile, error) {
		return datafile.WriteDeletes(ctx, w.base.Folder, partitions[i], positions[i])
	})
	if err != nil {
		return err
	}
	for i, file := range files {
		w.stored.deletesWritten[file.FilePath()] = positions[i]
	}
	return nil
}

// writeEach writes several files at once. It adds those that are not nil to written, also after an error.
func writeEach(ctx context.Context, count int, written *[]iceberg.DataFile, write func(context.Context, int) (iceberg.DataFile, error)) ([]iceberg.DataFile, error) {
	files := make([]iceberg.DataFile, count)
	writes, ctx := errgroup.WithContext(ctx)
	writes.SetLimit(filesWritten)
	for i := range files {
		writes.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				files[i], err = write(ctx, i)
			}
			return err
		})
	}
	err := writes.Wait()
	for _, file := range files {
		if file != nil {
			*written = append(*written, file)
		}
	}
	return files, err
}

// edit adds the written files. Its operation is the one by which Java finds the commits that conflict with its own.
func (w *mirrorWriter) edit(remove []snapshot.File) snapshot.Edit {
	edit := snapshot.Edit{Operation: table.OpAppend, Remove: remove}
	if len(w.deletes)+len(remove) > 0 {
		if edit.Operation = table.OpDelete; len(w.data) > 0 {
			edit.Operation = table.OpOverwrite
		}
	}
	for _, file := range slices.Concat(w.data, w.deletes) {
		edit.Add = append(edit.Add, snapshot.File{DataFile: file})
	}
	return edit
}

func (w *mirrorWriter) discard(ctx context.Context) {
	datafile.Discard(ctx, w.base.Folder, slices.Concat(w.data, w.deletes)...)
}
