package lakefilter

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/shopspring/decimal"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
)

// family is a set of types whose values compare with each other.
type family uint8

const (
	nulls family = iota
	booleans
	numbers
	texts
	binaries
	dates
	times
	timestamps
	nested
)

func familyOf(t cdc.Type) family {
	return [...]family{
		cdc.Boolean: booleans, cdc.TinyInt: numbers, cdc.SmallInt: numbers, cdc.Int: numbers, cdc.BigInt: numbers,
		cdc.Float: numbers, cdc.Double: numbers, cdc.Decimal: numbers, cdc.Numeric: numbers, cdc.String: texts,
		cdc.JSON: texts, cdc.Bytes: binaries, cdc.Date: dates, cdc.Time: times, cdc.Timestamp: timestamps,
		cdc.TimestampLTZ: timestamps, cdc.Array: nested, cdc.LargeInt: numbers, cdc.Map: nested, cdc.Row: nested,
	}[t.ID]
}

// operand is a column, or a literal that is read once it is known what it is compared with.
type operand struct {
	flinksql.Pos
	// text is a literal's, without quotes. source is the operand as SQL.
	text, source string
	family       family
	// column is nil for a literal.
	column *cdc.Column
	place  int
}

func (o operand) isNull(columns []arrow.Array, row int) bool {
	return o.family == nulls || o.column != nil && columns[o.place].IsNull(row)
}

func (o operand) has(id cdc.TypeID) bool { return o.column != nil && o.column.Type.ID == id }

func (o operand) isInteger() bool {
	if o.column != nil {
		return o.column.Type.IntegerBits() > 0
	}
	_, err := strconv.ParseInt(o.text, 10, 64)
	return err == nil
}

func (o operand) describe() string {
	if o.column == nil {
		return o.source
	}
	return fmt.Sprintf("column %q of type %s", o.column.Name, o.column.Type)
}

// operators say whether an order, as cmp.Compare gives it, satisfies them.
var operators = map[string]func(order int) bool{
	"=":  func(order int) bool { return order == 0 },
	"<>": func(order int) bool { return order != 0 },
	"<":  func(order int) bool { return order < 0 },
	"<=": func(order int) bool { return order <= 0 },
	">":  func(order int) bool { return order > 0 },
	">=": func(order int) bool { return order >= 0 },
}

// comparison is two operands of one family, and the operator between them.
type comparison struct {
	left, right operand
	holds       func(order int) bool
}

func compare(left operand, operator string, right operand) (test, error) {
	if left.family == nulls || right.family == nulls {
		return test{func([]arrow.Array, int) truth { return unknown }, func([][]Range) outcomes { return neither }}, nil
	}
	shared, ok := sharedFamily(left, right)
	if !ok {
		return test{}, left.Errorf("cannot compare %s with %s", left.describe(), right.describe())
	}
	c := comparison{left, right, operators[operator]}
	hasType := func(id cdc.TypeID) bool { return left.has(id) || right.has(id) }
	switch {
	case shared == texts:
		return build(c, parseText, readText, strings.Compare)
	case shared == binaries:
		return build(c, parseBytes, readText, strings.Compare)
	case shared == booleans:
		return build(c, parseBoolean, readInteger, cmp.Compare)
	case shared == dates:
		return build(c, parseDate, readInteger, cmp.Compare)
	case shared == times:
		return build(c, parseTime, readInteger, cmp.Compare)
	case shared == timestamps:
		return build(c, timestampParser(!hasType(cdc.Timestamp)), readInteger, cmp.Compare)
	case hasType(cdc.Float):
		return build(c, floatParser(32), readFloat, compareFloats)
	case hasType(cdc.Double):
		return build(c, floatParser(64), readFloat, compareFloats)
	case left.isInteger() && right.isInteger():
		return build(c, parseInteger, readInteger, cmp.Compare)
	}
	return build(c, parseExact, readExact, decimal.Decimal.Cmp)
}

// sharedFamily returns the family that two operands compare in. A string literal takes that of the other.
func sharedFamily(left, right operand) (family, bool) {
	switch {
	case left.family == nested || right.family == nested:
		return 0, false
	case left.column == nil && left.family == texts:
		return right.family, true
	case right.column == nil && right.family == texts:
		return left.family, true
	case left.has(cdc.Timestamp) && right.has(cdc.TimestampLTZ), left.has(cdc.TimestampLTZ) && right.has(cdc.Timestamp):
		// The answer would depend on a time zone.
		return 0, false
	}
	return left.family, left.family == right.family
}

// build makes the test of a comparison whose values are T, parsed from literals and read from columns.
func build[T any](c comparison, parse func(operand) (T, error), read func(arrow.Array, int) T, order func(a, b T) int) (test, error) {
	var sides [2]func(columns []arrow.Array, row int) T
	var literal T
	for i, o := range []operand{c.left, c.right} {
		if o.column != nil {
			sides[i] = func(columns []arrow.Array, row int) T { return read(columns[o.place], row) }
			continue
		}
		value, err := parse(o)
		if err != nil {
			return test{}, o.Errorf("%s is not %w", o.source, err)
		}
		sides[i], literal = func([]arrow.Array, int) T { return value }, value
	}
	ofRow := func(columns []arrow.Array, row int) truth {
		if c.left.isNull(columns, row) || c.right.isNull(columns, row) {
			return unknown
		}
		return truthOf(c.holds(order(sides[0](columns, row), sides[1](columns, row))))
	}
	if c.left.column == nil && c.right.column == nil {
		return test{ofRow, func([][]Range) outcomes { return outcomeOf(ofRow(nil, 0)) }}, nil
	}
	return test{ofRow, func(known [][]Range) outcomes { return comparisonOutcomes(c, literal, order, known) }}, nil
}

// compareFloats puts NaN after every number and equal to itself, as Spark and Postgres do.
func compareFloats(a, b float64) int {
	if math.IsNaN(a) || math.IsNaN(b) {
		return cmp.Compare(b, a)
	}
	return cmp.Compare(a, b)
}

func readText(column arrow.Array, row int) string {
	if binary, ok := column.(*array.Binary); ok {
		return binary.ValueString(row)
	}
	return column.(*array.String).Value(row)
}

func readInteger(column arrow.Array, row int) int64 {
	switch column := column.(type) {
	case *array.Boolean:
		return int64(truthOf(column.Value(row)))
	case *array.Date32:
		return int64(column.Value(row))
	case *array.Timestamp:
		return int64(column.Value(row))
	}
	return column.(*array.Int64).Value(row)
}

func readFloat(column arrow.Array, row int) float64 {
	switch column := column.(type) {
	case *array.Float32:
		return float64(column.Value(row))
	case *array.Float64:
		return column.Value(row)
	}
	return readExact(column, row).InexactFloat64()
}

func readExact(column arrow.Array, row int) decimal.Decimal {
	switch column := column.(type) {
	case *array.Decimal128:
		return decimal.NewFromBigInt(column.Value(row).BigInt(), -column.DataType().(*arrow.Decimal128Type).Scale)
	case *array.String:
		// cdc promises that a NUMBER or LARGEINT is a plain decimal number.
		number, _ := decimal.NewFromString(column.Value(row))
		return number
	}
	return decimal.NewFromInt(column.(*array.Int64).Value(row))
}
