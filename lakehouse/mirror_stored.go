package lakehouse

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"sidereal/cdc"
	"sidereal/internal/gather"
	"sidereal/lakehouse/internal/datafile"
	"sidereal/lakehouse/internal/keyindex"
	"sidereal/lakehouse/internal/schema"
	"sidereal/lakehouse/internal/store"
)

// nowhere is the place of a key that has no row.
const nowhere keyindex.Place = math.MaxUint64

// storedRows are the rows of the snapshot that an index has followed, as they are in the fields of an evolution.
type storedRows struct {
	*KeyIndex
	schema.Evolution
	folder store.Folder
	// key has the indexes of the key's fields.
	key []int
}

// storedField returns the field under which the files hold a field's values.
func (s *storedRows) storedField(field int) schema.Field {
	if old, replaced := s.Replaced[s.Fields[field].ID]; replaced {
		return old
	}
	return s.Fields[field]
}

// keyColumns takes a record of all fields.
func (s *storedRows) keyColumns(record arrow.RecordBatch) (values []arrow.Array) {
	for _, field := range s.key {
		values = append(values, record.Column(field))
	}
	return values
}

// find looks for the keys of some rows of a record of all fields. It returns the place of each key's row, and
// the sorted places of all their rows. Where another engine has left a key several, the last written is its row.
func (s *storedRows) find(ctx context.Context, record arrow.RecordBatch, rows []int32) (places, all []keyindex.Place, err error) {
	keyOf, keys := s.keysOf(s.keyColumns(record)), make([]keyindex.Key, len(rows))
	for i, row := range rows {
		keys[i], _ = keyOf(int(row))
	}
	places, all = slices.Repeat([]keyindex.Place{nowhere}, len(rows)), make([]keyindex.Place, 0, len(rows))
	if err := s.check(s.keys.Find(ctx, keys, func(i int, place keyindex.Place) {
		if all = append(all, place); places[i] == nowhere || s.compare(places[i], place) < 0 {
			places[i] = place
		}
	})); err != nil {
		return nil, nil, err
	}
	slices.Sort(all)
	return places, all, nil
}

// compare orders places as a scan does.
func (s *storedRows) compare(a, b keyindex.Place) int {
	f, g := s.byNumber[a.File()], s.byNumber[b.File()]
	return cmp.Or(cmp.Compare(f.Sequence, g.Sequence), cmp.Compare(f.FilePath(), g.FilePath()), cmp.Compare(a.Row(), b.Row()))
}

// read visits some fields of a file's rows, the deleted ones too, with the place of each record's first.
// It passes over the row groups, and the rest of one, of whose places [from, to) none is wanted.
func (s *storedRows) read(ctx context.Context, file *indexedFile, fields []int, wants func(from, to keyindex.Place) bool, visit func(arrow.RecordBatch, keyindex.Place) error) error {
	var r rewrite
	var stored schema.Fields
	for _, field := range fields {
		r.Fields, stored = append(r.Fields, s.Fields[field]), append(stored, s.storedField(field))
	}
	arrowSchema := (&cdc.Table{Columns: r.Fields.Columns()}).ArrowSchema()
	groups, err := datafile.Open(ctx, s.folder, file.DataFile, stored)
	if err != nil {
		return err
	}
	for _, group := range groups {
		from := keyindex.At(file.number, uint32(group.First))
		to := from + keyindex.Place(group.Rows)
		if !wants(from, to) {
			continue
		}
		for record, err := range group.Read(ctx) {
			if err == nil {
				record, err = r.convert(record, stored, arrowSchema)
			}
			if err == nil {
				err = visit(record, from)
			}
			if err != nil {
				return err
			}
			if from += keyindex.Place(record.NumRows()); !wants(from, to) {
				break
			}
		}
	}
	return nil
}

// readAll is read for every row of a file, unless all are deleted.
func (s *storedRows) readAll(ctx context.Context, file *indexedFile, fields []int, visit func(arrow.RecordBatch, keyindex.Place) error) error {
	if s.rows.Count(file.File) == 0 {
		return nil
	}
	return s.read(ctx, file, fields, func(_, _ keyindex.Place) bool { return true }, visit)
}

// wantedRow is a stored row, and a number by which the caller knows it.
type wantedRow struct {
	place  keyindex.Place
	number int
}

// fetch reads some fields of live rows, each file once. It visits each record that holds any, with those rows and where in it they are.
func (s *storedRows) fetch(ctx context.Context, wanted []wantedRow, fields []int, visit func(arrow.RecordBatch, []wantedRow, []gather.Pick) error) error {
	slices.SortFunc(wanted, func(a, b wantedRow) int { return cmp.Compare(a.place, b.place) })
	wants := func(_, to keyindex.Place) bool { return len(wanted) > 0 && wanted[0].place < to }
	for len(wanted) > 0 {
		file := s.byNumber[wanted[0].place.File()]
		if err := s.read(ctx, file, fields, wants, func(record arrow.RecordBatch, first keyindex.Place) error {
			var picks []gather.Pick
			for len(picks) < len(wanted) && wanted[len(picks)].place < first+keyindex.Place(record.NumRows()) {
				picks = append(picks, gather.Pick{Row: int32(wanted[len(picks)].place - first)})
			}
			some := wanted[:len(picks)]
			if wanted = wanted[len(picks):]; len(some) == 0 {
				return nil
			}
			return visit(record, some, picks)
		}); err != nil {
			return err
		}
		if len(wanted) > 0 && wanted[0].place.File() == file.number {
			return fmt.Errorf("data file %s has no row %d", file.FilePath(), wanted[0].place.Row())
		}
	}
	return nil
}
