package verify

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"sidereal/cdc"
	"sidereal/internal/celltext"
	"sidereal/internal/fold"
)

// speller spells the rows of one record.
type speller struct {
	*table
	// cells and sources have each column's speller, and its place in the record or -1.
	cells   []celltext.Appender
	sources []int
	hidden  *array.Boolean
}

// speller takes a record of any side. kinds is nil unless its rows are changes.
func (t *table) speller(shape *cdc.Table, record arrow.RecordBatch, kinds []cdc.Kind) *speller {
	s := &speller{table: t}
	if i := shape.ColumnIndex(markColumn); t.hidesMarked && i >= 0 {
		s.hidden, _ = record.Column(i).(*array.Boolean)
	}
	for _, c := range t.columns {
		i, cell := shape.ColumnIndex(c.Name), always(null)
		switch {
		case c.off:
			i = -1
		case i >= 0 && c.isKey && c.Type.ID == cdc.String:
			cell = cells(record.Column(i), fold.KeyText(shape.Columns[i].Type, record.Column(i)))
		case strings.EqualFold(c.Name, markColumn):
			if cell = always(cellOf("false")...); i >= 0 {
				cell = celltext.OrNull(record.Column(i), string(cellOf("false")), cells(record.Column(i), spell(shape.Columns[i].Type, c.Type, record.Column(i))))
			}
		case i >= 0 && converts(shape.Columns[i].Type, c.Type):
			cell = cells(record.Column(i), spell(shape.Columns[i].Type, c.Type, record.Column(i)))
		case strings.EqualFold(c.Name, kindColumn) && kinds != nil:
			cell = func(dst []byte, row int) []byte { return append(dst, cellOf(kinds[row].String())...) }
		case !t.keyed():
		case kinds != nil && t.rule.PartialUpdate:
			cell = always(unchanged)
		case kinds == nil || i >= 0 || c.hasDefault || t.against == OtherTable:
			cell = always(unknown)
		}
		s.cells, s.sources = append(s.cells, cell), append(s.sources, i)
	}
	return s
}

func (s *speller) hides(row int) bool {
	return s.hidden != nil && s.hidden.IsValid(row) && s.hidden.Value(row)
}

func (s *speller) appendKey(dst []byte, row int) []byte {
	dst = binary.AppendVarint(dst, int64(s.number))
	for i, cell := range s.cells {
		if s.columns[i].isKey || !s.keyed() {
			dst = cell(dst, row)
		}
	}
	return dst
}

// appendRow takes the record's columns that the row leaves unchanged.
func (s *speller) appendRow(dst []byte, row int, kept []int) []byte {
	for i, cell := range s.cells {
		switch {
		case !s.keyed():
		case s.columns[i].isKey:
			dst = append(dst, null)
		case len(kept) > 0 && slices.Contains(kept, s.sources[i]):
			dst = append(dst, unchanged)
		default:
			dst = cell(dst, row)
		}
	}
	return dst
}

// compare tells differs of each column in which a stored row is not what another says, until that returns false. It
// reports whether any cell was unknown.
func (t *table) compare(row, expected []byte, differs func(c *column, cell, expected []byte) bool) (partly bool) {
	for _, c := range t.columns {
		var cell, other []byte
		cell, row = nextCell(row)
		switch other, expected = nextCell(expected); {
		case !c.isCompared() || bytes.Equal(cell, other):
		case other[0] == unknown:
			partly = true
		case !c.sameText(cell, other) && !differs(c, cell, other):
			return partly
		}
	}
	return partly
}

// sameText is for a VARCHAR that holds values of another type. Its rows may have been written at another scale, or by
// the server as it widened the column.
func (c *column) sameText(a, b []byte) bool {
	if c.Type.ID != cdc.String || c.given == nil || c.given.ID == cdc.String || a[0] == null || b[0] == null {
		return false
	}
	tidy := tidier(*c.given)
	return bytes.Equal(tidy(nil, textOf(a)), tidy(nil, textOf(b)))
}
