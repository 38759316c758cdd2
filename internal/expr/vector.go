package expr

import (
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"sidereal/cdc"
)

// vector holds an expression's value for each row. Whoever did not make it must not modify it.
//
// Its values are a slice of one of these, which is also what a boxed value is, with nil for NULL:
//
//	bool
//	int64             integers; a date's days; the microseconds of a time; an interval's months or milliseconds
//	float64           both floats
//	decimal128.Num    without its scale
//	string            bytes, and whatever Arrow holds as a string
//	list              an array's elements, a row's fields, or a map's keys and values in turn, all boxed
type vector struct {
	// values is nil for the NULL that has no type.
	values any
	// null is nil if no row is NULL.
	null []bool
	// mask turns a row into an index. It is 0 for a constant, which has one value, and otherwise everyRow.
	mask int
}

type list = []any

const everyRow = -1

var nullVector = vector{null: []bool{true}}

func newVector(t cdc.Type, rows int) vector {
	v := vector{mask: everyRow, null: make([]bool, rows)}
	switch {
	case t.ID == cdc.Boolean:
		v.values = make([]bool, rows)
	case isFloat(t):
		v.values = make([]float64, rows)
	case t.ID == cdc.Decimal:
		v.values = make([]decimal128.Num, rows)
	case heldAsString(t):
		v.values = make([]string, rows)
	case t.Nested():
		v.values = make([]list, rows)
	default:
		v.values = make([]int64, rows)
	}
	return v
}

// vectorOf unboxes values.
func vectorOf(t cdc.Type, values list) vector {
	v := newVector(t, len(values))
	for row, value := range values {
		v.set(row, value)
	}
	return v
}

func valuesOf[T any](v vector) []T {
	if v.values == nil {
		return make([]T, 1)
	}
	return v.values.([]T)
}

func (v vector) isNull(row int) bool { return v.null != nil && v.null[row&v.mask] }

// at boxes a row's value.
func (v vector) at(row int) any {
	if v.isNull(row) {
		return nil
	}
	switch row &= v.mask; values := v.values.(type) {
	case []bool:
		return values[row]
	case []int64:
		return values[row]
	case []float64:
		return values[row]
	case []decimal128.Num:
		return values[row]
	case []string:
		return values[row]
	}
	return v.values.([]list)[row]
}

// set is for a vector from newVector.
func (v vector) set(row int, value any) {
	switch value := value.(type) {
	case nil:
		v.null[row] = true
	case bool:
		v.values.([]bool)[row] = value
	case int64:
		v.values.([]int64)[row] = value
	case float64:
		v.values.([]float64)[row] = value
	case decimal128.Num:
		v.values.([]decimal128.Num)[row] = value
	case string:
		v.values.([]string)[row] = value
	default:
		v.values.([]list)[row] = value.(list)
	}
}

// take copies the rows that are not skipped into a vector from newVector.
func (v vector) take(from vector, skip []bool) {
	switch values := v.values.(type) {
	case []bool:
		takeRows(values, v.null, from, skip)
	case []int64:
		takeRows(values, v.null, from, skip)
	case []float64:
		takeRows(values, v.null, from, skip)
	case []decimal128.Num:
		takeRows(values, v.null, from, skip)
	case []string:
		takeRows(values, v.null, from, skip)
	case []list:
		takeRows(values, v.null, from, skip)
	}
}

func takeRows[T any](values []T, null []bool, from vector, skip []bool) {
	source := valuesOf[T](from)
	for row := range values {
		if !marked(skip, row) {
			values[row], null[row] = source[row&from.mask], from.isNull(row)
		}
	}
}

func marked(rows []bool, row int) bool { return rows != nil && rows[row] }

// copyOfMarks never returns nil.
func copyOfMarks(marks []bool, rows int) []bool {
	own := make([]bool, rows)
	copy(own, marks)
	return own
}

// absent marks the rows that are skipped or have a NULL operand. The result is new, or nil if there are none.
func absent(rows int, skip []bool, operands ...vector) (marks []bool) {
	if skip != nil {
		marks = copyOfMarks(skip, rows)
	}
	for _, v := range operands {
		if v.null == nil || v.mask == 0 && !v.null[0] {
			continue
		} else if marks == nil {
			marks = make([]bool, rows)
		}
		for row := range marks {
			marks[row] = marks[row] || v.null[row&v.mask]
		}
	}
	return marks
}
