package offload

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/lakehouse"
)

// The metadata columns in the order in which they are read back. The first few place a row.
var (
	placeColumns = []string{"_cdc_topic", "_cdc_partition", "_cdc_ledger", "_cdc_entry", "_cdc_index", "_cdc_publish_time"}
	otherColumns = []string{"_cdc_kind", "_cdc_ordinal", "_cdc_event_time", "_cdc_source_time", unchangedColumn, movedFromColumn}
)

// placedRows is a record of a changelog that starts with the placeColumns.
type placedRows struct {
	arrow.RecordBatch
	count                             int
	topics                            *array.String
	numbers, ledgers, entries, places []int64

	// The last partition's name is kept, as neighbours mostly share it.
	topic, name string
	number      int64
}

// places scans the placeColumns, and then any others.
func (k *Kept) places(ctx context.Context, filter string, others ...string) iter.Seq2[*placedRows, error] {
	return func(yield func(*placedRows, error) bool) {
		for record, err := range k.scan(ctx, lakehouse.ScanOptions{Columns: slices.Concat(placeColumns, others), Filter: filter}) {
			if err != nil {
				yield(nil, err)
				return
			}
			integers := func(column int) []int64 { return record.Column(column).(*array.Int64).Int64Values() }
			if slices.ContainsFunc(record.Columns()[:5], func(column arrow.Array) bool { return column.NullN() > 0 }) {
				yield(nil, fault.Setupf("%s has rows without a message id, which another engine must have added; delete them", k.label))
				return
			}
			if !yield(&placedRows{
				RecordBatch: record, count: int(record.NumRows()), topics: record.Column(0).(*array.String),
				numbers: integers(1), ledgers: integers(2), entries: integers(3), places: integers(4),
			}, nil) {
				return
			}
		}
	}
}

// scan ends at an error. A file that has gone is a passing one: upkeep may have replaced it since the table was opened.
func (k *Kept) scan(ctx context.Context, options lakehouse.ScanOptions) iter.Seq2[arrow.RecordBatch, error] {
	options.Snapshot, options.Readers = k.snapshot, k.readers
	return func(yield func(arrow.RecordBatch, error) bool) {
		_, records, err := k.table.Scan(ctx, options)
		if err == nil {
			for record, readErr := range records {
				if err = readErr; err != nil || !yield(record, nil) {
					break
				}
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			yield(nil, fault.Passing(errors.New(err.Error())))
		} else if err != nil {
			yield(nil, err)
		}
	}
}

func (r *placedRows) partition(row int) string {
	if topic, number := r.topics.Value(row), r.numbers[row]; r.name == "" || topic != r.topic || number != r.number {
		name := []byte(topic)
		if number >= 0 {
			name = strconv.AppendInt(append(name, "-partition-"...), number, 10)
		}
		r.topic, r.number, r.name = topic, number, string(name)
	}
	return r.name
}

func (r *placedRows) position(row int) cdc.Position {
	return cdc.Position{Ledger: r.ledgers[row], Entry: r.entries[row], Index: int32(r.places[row]), Partial: true, Proof: cdc.Offloaded}
}

func (r *placedRows) published(row int) int64 { return millisAt(r.Column(5), row) }

func millisAt(instants arrow.Array, row int) int64 {
	if instants.IsNull(row) {
		return 0
	}
	return int64(instants.(*array.Timestamp).Value(row)) / 1000
}

// changes yields the rows of some ranges as the changes that they were.
func (k *Kept) changes(ctx context.Context, filter string, ranges map[string]cdc.Range) iter.Seq2[*cdc.Stored, error] {
	columns := slices.Clone(otherColumns)
	for _, column := range k.shape.Columns {
		columns = append(columns, column.Name)
	}
	return func(yield func(*cdc.Stored, error) bool) {
		for rows, err := range k.places(ctx, filter, columns...) {
			var stored *cdc.Stored
			if err == nil {
				stored, err = k.restore(rows, ranges)
			}
			if err != nil {
				yield(nil, err)
				return
			} else if stored.To > 0 && !yield(stored, nil) {
				return
			}
		}
	}
}

var kindsByName = map[string]cdc.Kind{"+I": cdc.Insert, "-U": cdc.UpdateBefore, "+U": cdc.UpdateAfter, "-D": cdc.Delete, "-T": cdc.Truncate}

// restore undoes what rows.go does. Source positions are left out: the lake's job has dropped the repeats.
func (k *Kept) restore(rows *placedRows, ranges map[string]cdc.Range) (_ *cdc.Stored, err error) {
	others, values := rows.Columns()[len(placeColumns):], rows.Columns()[len(placeColumns)+len(otherColumns):]
	kinds, ordinals, unchanged, movedFrom := others[0].(*array.String), others[1].(*array.Int64), others[4].(*array.List), others[5].(*array.String)
	all := &cdc.Changes{
		Table: k.shape, Record: array.NewRecordBatch(k.shape.ArrowSchema(), values, int64(rows.count)),
		Kinds: make([]cdc.Kind, rows.count), Origins: make([]cdc.Origin, rows.count),
	}
	stored, omit := &cdc.Stored{MovedFrom: map[int]string{}}, make([]bool, rows.count)
	for row := range rows.count {
		stretch, at := ranges[rows.partition(row)], rows.position(row)
		if omit[row] = !within(stretch, at); omit[row] {
			continue
		}
		kind, known := kindsByName[kinds.Value(row)]
		if !known {
			return nil, fault.Setupf("%s has a row of the unknown kind %.20q, at %s", k.label, kinds.Value(row), stretch.Partition.Locate(at))
		}
		all.Kinds[row], all.Origins[row] = kind, cdc.Origin{
			Partition: stretch.Partition, Position: at, Ordinal: int32(ordinals.Value(row)), Source: k.source, Unordered: true,
			PublishTime: rows.published(row), EventTime: millisAt(others[2], row), SourceTime: millisAt(others[3], row),
		}
		if columns := k.columnsNamed(unchanged, row); len(columns) > 0 {
			all.Partials = append(all.Partials, cdc.Partial{Row: row, Unchanged: columns, From: -1})
			if movedFrom.IsValid(row) {
				stored.MovedFrom[stored.To] = movedFrom.Value(row)
			}
		}
		stored.To++
	}
	stored.RowBytes = rowBytes(all.Record)
	stored.Changes, err = all.Without(omit)
	return stored, err
}

func rowBytes(record arrow.RecordBatch) (bytes int) {
	const besideValues = 400 // its origin, its message and its place in a window
	for _, column := range record.Columns() {
		bytes += int(column.Data().SizeInBytes())
	}
	return bytes/int(record.NumRows()) + besideValues
}

func within(stretch cdc.Range, at cdc.Position) bool {
	return stretch.Partition != nil && stretch.After.Precedes(at) && !stretch.Until.Precedes(at)
}

// columnsNamed returns, in order, the columns of a row's list that the table still has.
func (k *Kept) columnsNamed(lists *array.List, row int) (columns []int) {
	if lists.IsNull(row) {
		return nil
	}
	from, to := lists.ValueOffsets(row)
	for i := from; i < to; i++ {
		if column := k.shape.ColumnIndex(lists.ListValues().(*array.String).Value(int(i))); column >= 0 {
			columns = append(columns, column)
		}
	}
	slices.Sort(columns)
	return columns
}

// between returns a filter that lets a scan pass over most files outside some positions and times. 0 is an unknown time.
func between(first, last cdc.Position, times span) string {
	filter := fmt.Sprintf("_cdc_ledger BETWEEN %d AND %d", first.Ledger, last.Ledger)
	if first.Ledger == last.Ledger {
		filter += fmt.Sprintf(" AND _cdc_entry BETWEEN %d AND %d", first.Entry, last.Entry)
	}
	if times.earliest > 0 {
		filter += fmt.Sprintf(" AND _cdc_publish_time BETWEEN '%s' AND '%s'", spellMillis(times.earliest), spellMillis(times.latest))
	}
	return filter
}
