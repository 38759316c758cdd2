// Package live knows which rows a snapshot holds: those of its data files that no delete file names.
package live

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"
	"golang.org/x/sync/errgroup"

	"sidereal/internal/fault"
	"sidereal/lakehouse/internal/datafile"
	"sidereal/lakehouse/internal/schema"
	"sidereal/lakehouse/internal/snapshot"
	"sidereal/lakehouse/internal/store"
)

const deleteFilesFetched = 4

// Rows are the rows of one snapshot. They are never modified.
type Rows struct {
	*snapshot.Inventory
	// Deleted is all that the delete files name, also in data files that are gone: a rollback may bring those back.
	Deleted datafile.Positions
	folder  store.Folder
}

// Of reads an inventory's delete files. It need not read those of earlier Rows, if not nil, nor those whose
// positions are given, by location.
func Of(ctx context.Context, folder store.Folder, inventory *snapshot.Inventory, earlier *Rows, given map[string]datafile.Positions) (*Rows, error) {
	rows, unread := &Rows{Inventory: inventory, Deleted: datafile.Positions{}, folder: folder}, locations(inventory.Deletes)
	// What a delete file that has gone used to name is not known, so all are then read again.
	if earlier != nil && !slices.ContainsFunc(earlier.Deletes, func(f snapshot.File) bool { return !unread[f.FilePath()] }) {
		maps.Copy(rows.Deleted, earlier.Deleted)
		for _, file := range earlier.Deletes {
			delete(unread, file.FilePath())
		}
	}
	var mutex sync.Mutex
	added := datafile.Positions{}
	fetches, ctx := errgroup.WithContext(ctx)
	fetches.SetLimit(deleteFilesFetched)
	for _, file := range inventory.Deletes {
		if !unread[file.FilePath()] {
			continue
		}
		fetches.Go(func() (err error) {
			if file.ContentType() != iceberg.EntryContentPosDeletes || file.FileFormat() != iceberg.ParquetFile {
				return fault.Setupf("another engine has added %s, and sidereal applies only position deletes in Parquet; have that engine compact the table", file.FilePath())
			}
			positions := given[file.FilePath()]
			if positions == nil {
				if positions, err = datafile.ReadDeletes(ctx, folder, file); err != nil {
					return err
				}
			}
			mutex.Lock()
			defer mutex.Unlock()
			for location, deleted := range positions {
				if added[location] == nil {
					added[location] = roaring.New()
				}
				added[location].Or(deleted)
			}
			return nil
		})
	}
	if err := fetches.Wait(); err != nil {
		return nil, err
	}
	for location, deleted := range added {
		if before := rows.Deleted[location]; before != nil {
			deleted.Or(before)
		}
		rows.Deleted[location] = deleted
	}
	return rows, nil
}

func locations(files []snapshot.File) map[string]bool {
	set := make(map[string]bool, len(files))
	for _, file := range files {
		set[file.FilePath()] = true
	}
	return set
}

// Count returns how many rows of a data file are left.
func (r *Rows) Count(file snapshot.File) int64 {
	if deleted := r.Deleted[file.FilePath()]; deleted != nil {
		return file.Count() - int64(deleted.CardinalityInRange(0, uint64(file.Count())))
	}
	return file.Count()
}

// Read is datafile.Read without the deleted rows. It yields no empty record.
func (r *Rows) Read(ctx context.Context, file snapshot.File, fields schema.Fields) iter.Seq2[arrow.RecordBatch, error] {
	deleted := r.Deleted[file.FilePath()]
	return func(yield func(arrow.RecordBatch, error) bool) {
		if r.Count(file) == 0 {
			return
		}
		var first int64
		for record, err := range datafile.Read(ctx, r.folder, file, fields) {
			if err == nil {
				count := record.NumRows()
				record, err = Keep(ctx, record, first, deleted, nil)
				first += count
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if record.NumRows() > 0 && !yield(record, nil) {
				return
			}
		}
		if first != file.Count() {
			yield(nil, fmt.Errorf("data file %s holds %d of its %d rows", file.FilePath(), first, file.Count()))
		}
	}
}

// Keep returns those rows of a record that are not deleted and that match. The record starts at the row first of its
// file. deleted and matches may be nil, and matches has no NULLs.
func Keep(ctx context.Context, record arrow.RecordBatch, first int64, deleted *roaring.Bitmap, matches *array.Boolean) (arrow.RecordBatch, error) {
	count := int(record.NumRows())
	kept := slices.Repeat([]byte{0xff}, int(bitutil.BytesForBits(int64(count))))
	if matches != nil {
		bitutil.CopyBitmap(matches.Data().Buffers()[1].Bytes(), matches.Data().Offset(), count, kept, 0)
	}
	if deleted != nil && first <= math.MaxUint32 {
		each := deleted.Iterator()
		for each.AdvanceIfNeeded(uint32(first)); each.HasNext() && int64(each.PeekNext()) < first+int64(count); {
			bitutil.ClearBit(kept, int(int64(each.Next())-first))
		}
	}
	if bitutil.CountSetBits(kept, 0, count) == count {
		return record, nil
	}
	return compute.FilterRecordBatch(ctx, record, array.NewBoolean(count, memory.NewBufferBytes(kept), nil, 0), compute.DefaultFilterOptions())
}
