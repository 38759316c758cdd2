package upkeep

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"

	"sidereal/lakehouse/internal/datafile"
	"sidereal/lakehouse/internal/live"
	"sidereal/lakehouse/internal/schema"
	"sidereal/lakehouse/internal/snapshot"
	"sidereal/lakehouse/internal/store"
)

// ErrOvertaken says that a table has changed so that work planned earlier cannot be committed.
var ErrOvertaken = errors.New("another commit has overtaken upkeep")

type records = iter.Seq2[arrow.RecordBatch, error]

// Reader yields the rows that are left of a data file, as live.Rows.Read does.
type Reader func(context.Context, snapshot.File, schema.Fields) records

// Replacement is stored files that are to take the place of others. It is made from one version of a table, and
// can be committed to a later one.
type Replacement struct {
	Old, New []snapshot.File
	// rebase checks a later version, and stores what else has to be added to it.
	rebase func(context.Context, *live.Rows) ([]snapshot.File, error)
}

// Onto returns the edit that makes the replacements in a table's present rows, or ErrOvertaken.
func Onto(ctx context.Context, now *live.Rows, replacements []Replacement) (edit snapshot.Edit, err error) {
	present := make(map[string]snapshot.File, len(now.Data)+len(now.Deletes))
	for _, files := range [][]snapshot.File{now.Data, now.Deletes} {
		for _, file := range files {
			present[file.FilePath()] = file
		}
	}
	for _, r := range replacements {
		for _, old := range r.Old {
			// The file may have moved to another manifest.
			file, ok := present[old.FilePath()]
			if !ok {
				return edit, ErrOvertaken
			}
			edit.Remove = append(edit.Remove, file)
		}
	}
	for _, r := range replacements {
		if edit.Add = append(edit.Add, r.New...); r.rebase != nil {
			more, err := r.rebase(ctx, now)
			if err != nil {
				return edit, err
			}
			edit.Add = append(edit.Add, more...)
		}
	}
	return edit, nil
}

// Discard tries to delete the new files of replacements that no commit has been tried with.
func Discard(ctx context.Context, folder store.Folder, replacements ...Replacement) {
	for _, r := range replacements {
		for _, file := range r.New {
			datafile.Discard(ctx, folder, file.DataFile)
		}
	}
}

// sequence is that of the run's last commit, which keeps a copy's place among the other files.
func (r Run) sequence() int64 { return r.Files[len(r.Files)-1].Sequence }

// Copy writes the rows that are left of a run of data files, one new file at a time.
func (r Run) Copy(ctx context.Context, folder store.Folder, rows *live.Rows, fields schema.Fields, read Reader) (Replacement, error) {
	var total, written int64
	for _, file := range r.Files {
		total += rows.Count(file)
	}
	parts := max(r.parts, 1)
	perFile := max((total+parts-1)/parts, 1)
	copied := Replacement{Old: r.Files}
	for part := range split(r.records(ctx, fields, read), perFile) {
		file, err := datafile.Write(ctx, folder, r.Partition, fields, part)
		if err != nil {
			Discard(ctx, folder, copied)
			return Replacement{}, err
		} else if file != nil {
			copied.New, written = append(copied.New, snapshot.File{DataFile: file, Sequence: r.sequence()}), written+file.Count()
		}
	}
	if written != total {
		Discard(ctx, folder, copied)
		return Replacement{}, fmt.Errorf("the copy of %s and %d more files has %d rows, and should have %d", r.Files[0].FilePath(), len(r.Files)-1, written, total)
	}
	copied.rebase = func(ctx context.Context, now *live.Rows) ([]snapshot.File, error) {
		positions, err := carry(copied, perFile, rows, now)
		if err != nil {
			return nil, err
		}
		file, err := datafile.WriteDeletes(ctx, folder, r.Partition, positions)
		if err != nil || file == nil {
			return nil, err
		}
		return []snapshot.File{{DataFile: file}}, nil
	}
	return copied, nil
}

// carry returns where a copy has the rows that were deleted since it was made.
func carry(copied Replacement, perFile int64, then, now *live.Rows) (datafile.Positions, error) {
	positions := datafile.Positions{}
	var first int64
	for _, file := range copied.Old {
		left, since := deletedIn(then, file), deletedIn(now, file)
		if left.AndCardinality(since) != left.GetCardinality() {
			return nil, ErrOvertaken // a rollback has brought back rows that the copy lacks
		}
		for each := roaring.AndNot(since, left).Iterator(); each.HasNext() && int64(each.PeekNext()) < file.Count(); {
			row := each.Next()
			at := first + int64(row) - int64(left.Rank(row))
			positions.Add(copied.New[at/perFile].FilePath(), uint32(at%perFile))
		}
		first += then.Count(file)
	}
	return positions, nil
}

func deletedIn(rows *live.Rows, file snapshot.File) *roaring.Bitmap {
	if deleted := rows.Deleted[file.FilePath()]; deleted != nil {
		return deleted
	}
	return roaring.New()
}

func (r Run) records(ctx context.Context, fields schema.Fields, read Reader) records {
	return func(yield func(arrow.RecordBatch, error) bool) {
		for _, file := range r.Files {
			for record, err := range read(ctx, file, fields) {
				if !yield(record, err) || err != nil {
					return
				}
			}
		}
	}
}

// split cuts records into parts of a number of rows. Each must be read to its end before the next.
func split(all records, rows int64) iter.Seq[records] {
	return func(yieldPart func(records) bool) {
		next, stop := iter.Pull2(all)
		defer stop()
		record, err, more := next()
		part := func(yield func(arrow.RecordBatch, error) bool) {
			for room := rows; more && room > 0; record, err, more = next() {
				if err != nil {
					yield(nil, err)
					return
				} else if record.NumRows() > room {
					head := record.NewSlice(0, room)
					record = record.NewSlice(room, record.NumRows())
					yield(head, nil)
					return
				} else if room -= record.NumRows(); !yield(record, nil) {
					return
				}
			}
		}
		for more {
			if !yieldPart(part) {
				return
			}
		}
	}
}
