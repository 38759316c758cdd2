package scan

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"sidereal/cdc"
	"sidereal/internal/celltext"
	"sidereal/internal/recast"
	"sidereal/internal/secret"
)

// converts reports whether a stored type can be read as a declared one, for the values that this holds exactly.
func converts(from, to cdc.Type) bool {
	isCount := func(t cdc.Type) bool { return t.IntegerBits() > 0 || t.ID == cdc.Time } // the lake has a TIME as a long
	switch {
	case from.ID == to.ID && from.ID == cdc.Row:
		stored := &cdc.Table{Columns: from.Fields}
		return !slices.ContainsFunc(to.Fields, func(field cdc.Column) bool {
			i := stored.ColumnIndex(field.Name)
			return i < 0 || !converts(from.Fields[i].Type, field.Type)
		})
	case from.ID == to.ID && from.Nested():
		return converts(*from.Element, *to.Element) && (from.Key == nil || converts(*from.Key, *to.Key))
	case from.ID == to.ID, isCount(from) && isCount(to):
		return true
	}
	wider, ok := cdc.Widen(to, from)
	return ok && wider.ID == to.ID && from.ID != cdc.Boolean || from.IntegerBits() > 0 && to.ID == cdc.Decimal
}

// convert returns values in a type for which converts holds, and blames the rows that do not fit.
func convert(values arrow.Array, from, to cdc.Type, blame func(row int, err error)) arrow.Array {
	if from.Equal(to) {
		return values
	} else if values.Len() == 0 {
		return array.MakeArrayOfNull(memory.DefaultAllocator, to.Arrow(), 0)
	}
	var pieces []arrow.Array
	for start, end := 0, values.Len(); start < values.Len(); {
		piece, err := recast.Column(array.NewSlice(values, int64(start), int64(end)), from, to)
		misfit, isMisfit := errors.AsType[*recast.Misfit](err)
		switch {
		case !isMisfit:
			pieces, start, end = append(pieces, piece), end, values.Len()
		case misfit.Row > 0:
			end = start + misfit.Row
		default:
			blame(start, err)
			pieces, start = append(pieces, array.MakeArrayOfNull(memory.DefaultAllocator, to.Arrow(), 1)), start+1
		}
	}
	converted := pieces[0]
	if len(pieces) > 1 {
		var err error
		if converted, err = array.Concatenate(pieces, memory.DefaultAllocator); err != nil {
			panic(err) // the types are equal, and a record is too small for the offsets to overflow
		}
	}
	fits, spell := fitsTest(to, converted), celltext.Plain(from, values)
	for row := range converted.Len() {
		if !fits(row) {
			blame(row, fmt.Errorf("value %.80s does not fit %s exactly; declare the column as %s", secret.Value(spell(nil, row)), to, from))
		}
	}
	return converted
}

// fitsTest checks what an Arrow type does not: the bits of an integer, and the digits of a decimal or a time.
func fitsTest(t cdc.Type, column arrow.Array) func(row int) bool {
	unit := int64(math.Pow10(6 - t.Precision))
	fits := func(int) bool { return true }
	switch values := column.(type) {
	case *array.Int64:
		if shift := 64 - t.IntegerBits(); t.ID == cdc.Time {
			fits = func(row int) bool { return values.Value(row)%unit == 0 }
		} else {
			fits = func(row int) bool { return values.Value(row)<<shift>>shift == values.Value(row) }
		}
	case *array.Timestamp:
		fits = func(row int) bool { return int64(values.Value(row))%unit == 0 }
	case *array.Decimal128:
		fits = func(row int) bool { return values.Value(row).FitsInPrecision(int32(t.Precision)) }
	case *array.Map:
		fits = allFit(values.ValueOffsets, fitsTest(*t.Key, values.Keys()), fitsTest(*t.Element, values.Items()))
	case *array.List:
		fits = allFit(values.ValueOffsets, fitsTest(*t.Element, values.ListValues()))
	case *array.Struct:
		var fields []func(int) bool
		for i, field := range t.Fields {
			fields = append(fields, fitsTest(field.Type, values.Field(i)))
		}
		fits = allFit(func(row int) (int64, int64) { return int64(row), int64(row) + 1 }, fields...)
	}
	return func(row int) bool { return column.IsNull(row) || fits(row) }
}

func allFit(span func(row int) (start, end int64), parts ...func(int) bool) func(row int) bool {
	return func(row int) bool {
		for i, end := span(row); i < end; i++ {
			if slices.ContainsFunc(parts, func(fits func(int) bool) bool { return !fits(int(i)) }) {
				return false
			}
		}
		return true
	}
}
