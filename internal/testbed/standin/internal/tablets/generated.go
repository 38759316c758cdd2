package tablets

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"sidereal/internal/testbed/standin/internal/expr"
	"sidereal/internal/testbed/standin/internal/storage"
	"sidereal/internal/testbed/standin/internal/types"
)

// generated is content that is computed from each row's id, which is also its RowID. The ids are dealt to the buckets in turn.
type generated struct {
	schema *storage.Schema
	rows   int64
	// extra holds each bucket's ids beyond the first rows.
	extra   [][]RowID
	missing map[RowID]bool
	// changed holds the position of the column that differs.
	changed map[RowID]int
}

// Generated returns a table of GeneratedColumns with the ids 0 to rows-1, less some and plus others.
// Changed names the column of a row that is to differ from that of other generated tables.
func Generated(schema *storage.Schema, buckets int, rows int64, missing, extra []int64, changed map[int64]string) (*Snapshot, error) {
	g := &generated{schema: schema, rows: rows, extra: make([][]RowID, buckets), missing: map[RowID]bool{}, changed: map[RowID]int{}}
	for _, id := range missing {
		if !g.holds(id) {
			return nil, fmt.Errorf("row %d cannot go missing: it is not there", id)
		}
		g.missing[id] = true
	}
	for _, id := range extra {
		if g.holds(id) || g.missing[id] {
			return nil, fmt.Errorf("row %d cannot be extra: it is there, or missing", id)
		}
		g.add(id)
	}
	for id, name := range changed {
		if g.changed[id] = schema.Columns.Index(name); g.changed[id] < schema.KeyLength || !g.holds(id) {
			return nil, fmt.Errorf("row %d cannot differ in %q: the row must be there, and the column be no key", id, name)
		}
	}
	return &Snapshot{schema, buckets, g}, nil
}

func (g *generated) bucket(id RowID) int { return int(uint64(id) % uint64(len(g.extra))) }

func (g *generated) add(id RowID) { g.extra[g.bucket(id)] = append(g.extra[g.bucket(id)], id) }

func (g *generated) holds(id RowID) bool {
	return 0 <= id && id < g.rows && !g.missing[id] || slices.Contains(g.extra[g.bucket(id)], id)
}

func (g *generated) bucketOf(distributed storage.Row) int { return g.bucket(distributed[0].(int64)) }

func (g *generated) slots(bucket int) int64 {
	buckets := int64(len(g.extra))
	return int64(len(g.extra[bucket])) + (g.rows-int64(bucket)+buckets-1)/buckets
}

func (g *generated) at(bucket int, slot int64) (RowID, bool) {
	extra := g.extra[bucket]
	if slot < int64(len(extra)) {
		return extra[slot], true
	}
	id := int64(bucket) + (slot-int64(len(extra)))*int64(len(g.extra))
	return id, !g.missing[id]
}

// narrowed makes a look-up by id as quick as the table is small.
func (g *generated) narrowed(filter *expr.Filter) content {
	ids, listed := filter.Pinned(0)
	if !listed {
		return g
	}
	few := &generated{schema: g.schema, extra: make([][]RowID, len(g.extra)), changed: g.changed}
	for _, id := range ids {
		if id := id.(int64); g.holds(id) && !few.holds(id) {
			few.add(id)
		}
	}
	return few
}

// number is what a column's value is made from. Changing a row moves it on by one.
func (g *generated) number(id RowID, column int) int64 {
	if column == 0 {
		return id
	}
	// The finalizer of SplitMix64.
	n := (uint64(id)*16 + uint64(column)) * 0x9e3779b97f4a7c15
	n = (n ^ n>>30) * 0xbf58476d1ce4e5b9
	n = (n ^ n>>27) * 0x94d049bb133111eb
	n = (n ^ n>>31) >> 1
	if g.changed[id] == column {
		n++
	}
	return int64(n % recipes[column].choices)
}

func (g *generated) value(id RowID, column int) types.Value {
	return recipes[column].value(g.schema.Columns[column].Type, g.number(id, column))
}

// appendTo gives what value gives, without a detour through types.Value.
func (g *generated) appendTo(builder array.Builder, ids []RowID, column int) error {
	var add func(n int64)
	switch builder := builder.(type) {
	case *array.BooleanBuilder:
		add = func(n int64) { builder.Append(n != 0) }
	case *array.Int16Builder:
		add = func(n int64) { builder.Append(int16(n)) }
	case *array.Int32Builder:
		add = func(n int64) { builder.Append(int32(n)) }
	case *array.Int64Builder:
		add = builder.Append
	case *array.Float64Builder:
		add = func(n int64) { builder.Append(hundredths(n)) }
	case *array.Decimal128Builder:
		add = func(n int64) { builder.Append(decimal128.FromI64(n)) }
	case *array.StringBuilder:
		spell, buffer := recipes[column].spell, make([]byte, 0, 128)
		builder.ReserveData(len(ids) * len(spell(buffer, int64(recipes[column].choices-1))))
		add = func(n int64) {
			if text := spell(buffer, n); text == nil {
				builder.AppendNull()
			} else {
				builder.BinaryBuilder.Append(text)
			}
		}
	}
	for _, id := range ids {
		add(g.number(id, column))
	}
	return nil
}
