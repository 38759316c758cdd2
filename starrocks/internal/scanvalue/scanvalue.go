// Package scanvalue turns the values that StarRocks sends, as Arrow or as text, into those of cdc types.
// It never rounds or cuts one.
package scanvalue

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"sidereal/cdc"
	"sidereal/internal/exactnum"
)

// ErrDamaged marks a stream that is not Arrow. Any other error is of a column's type or value.
var ErrDamaged = errors.New("the rows are damaged")

var endOfStream = []byte{0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0}

// Records reads one Arrow stream as records of a table. Columns go by position, since a BE may misname them.
func Records(stream []byte, table *cdc.Table) (records []arrow.RecordBatch, err error) {
	if !bytes.HasSuffix(stream, endOfStream) { // which the reader does not insist on
		return nil, fmt.Errorf("%w: they lack their end", ErrDamaged)
	}
	reader, err := ipc.NewReader(bytes.NewReader(stream))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	} else if n := reader.Schema().NumFields(); n != len(table.Columns) {
		return nil, fmt.Errorf("%d columns have come, and %d were asked for", n, len(table.Columns))
	}
	for reader.Next() {
		sent := reader.RecordBatch()
		sent.Retain() // its buffers are passed on, and left to the collector
		columns := make([]arrow.Array, len(table.Columns))
		for i, column := range table.Columns {
			if err := array.Validate(sent.Column(i)); err != nil {
				return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
			} else if columns[i], err = convert(sent.Column(i), column.Type); err != nil {
				return nil, fmt.Errorf("column %s: %w", column.Name, err)
			}
		}
		records = append(records, array.NewRecordBatch(table.ArrowSchema(), columns, sent.NumRows()))
	}
	if err := reader.Err(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return records, nil
}

func convert(values arrow.Array, to cdc.Type) (arrow.Array, error) {
	if whole := convertWhole(values, to); whole != nil {
		return whole, nil
	}
	builder := array.NewBuilder(memory.DefaultAllocator, to.Arrow())
	builder.Reserve(values.Len())
	carry, err := carrier(values, to, builder)
	for row := 0; row < values.Len() && err == nil; row++ {
		err = carry(row)
	}
	if err != nil {
		return nil, err
	}
	return builder.NewArray(), nil
}

// convertWhole is the short way for a column of which every value surely fits. Otherwise it returns nil.
func convertWhole(values arrow.Array, to cdc.Type) arrow.Array {
	data, fits := values.Data(), false
	buffers := data.Buffers()
	switch values := values.(type) {
	case *array.Int8:
		fits, buffers = to.IntegerBits() >= 8, widened(buffers[0], values.Int8Values())
	case *array.Int16:
		fits, buffers = to.IntegerBits() >= 16, widened(buffers[0], values.Int16Values())
	case *array.Int32:
		fits, buffers = to.IntegerBits() >= 32, widened(buffers[0], values.Int32Values())
	case *array.Int64:
		fits = to.ID == cdc.BigInt
	case *array.Boolean, *array.Float32, *array.Float64, *array.Binary:
		fits = values.DataType().ID() == to.Arrow().ID()
	case *array.Decimal128:
		sent := values.DataType().(*arrow.Decimal128Type)
		fits = to.ID == cdc.Decimal && int(sent.Scale) == to.Scale && int(sent.Precision) <= to.Precision
	case *array.String:
		switch fits = to.ID == cdc.Bytes || to.ID == cdc.String && isUTF8(values); to.ID {
		case cdc.Date:
			buffers, fits = timesOf[int32](values, microsPerDay, microsPerDay)
		case cdc.Timestamp:
			buffers, fits = timesOf[int64](values, int64(math.Pow10(6-to.Precision)), 1)
		}
	}
	if !fits || data.Offset() != 0 {
		return nil
	}
	return array.MakeFromData(array.NewData(to.Arrow(), data.Len(), buffers, nil, data.NullN(), 0))
}

func widened[T int8 | int16 | int32](validity *memory.Buffer, values []T) []*memory.Buffer {
	wide := make([]int64, len(values))
	for i, value := range values {
		wide[i] = int64(value)
	}
	return []*memory.Buffer{validity, memory.NewBufferBytes(arrow.Int64Traits.CastToBytes(wide))}
}

// timesOf returns the buffers of times that count units of so many microseconds. Each must be a multiple of the step.
func timesOf[T int32 | int64](values *array.String, step, unit int64) (buffers []*memory.Buffer, fit bool) {
	if values.Len() == 0 {
		return nil, false
	}
	times, all, offsets := make([]T, values.Len()), values.ValueBytes(), values.ValueOffsets()
	for row := range times {
		micros, ok := readTime(all[offsets[row]-offsets[0] : offsets[row+1]-offsets[0]])
		if ok && (step == 1 || micros%step == 0) {
			times[row] = T(micros / unit)
		} else if values.IsValid(row) {
			return nil, false
		}
	}
	return []*memory.Buffer{values.Data().Buffers()[0], memory.NewBufferBytes(arrow.GetBytes(times))}, true
}

// isUTF8 checks all values at once. They are valid if their whole is, and none starts within a character.
func isUTF8(values *array.String) bool {
	if values.Len() == 0 {
		return true
	}
	all, offsets := values.ValueBytes(), values.ValueOffsets()
	return utf8.Valid(all) && !slices.ContainsFunc(offsets, func(offset int32) bool {
		at := int(offset - offsets[0])
		return at < len(all) && !utf8.RuneStart(all[at])
	})
}

// carrier returns the function that appends one row, NULL or not.
func carrier(values arrow.Array, to cdc.Type, builder array.Builder) (func(row int) error, error) {
	var carry func(row int) error
	if spell := speller(values); spell != nil && !to.Nested() {
		read := TextReader(to, builder)
		carry = func(row int) error { return read(spell(row)) }
	} else if parts, span, err := partsOf(values, to, builder); err != nil {
		return nil, err
	} else {
		carry = func(row int) error {
			builder.(interface{ Append(valid bool) }).Append(true)
			for i, end := span(row); i < end; i++ {
				for _, part := range parts {
					if err := part(int(i)); err != nil {
						return err
					}
				}
			}
			return nil
		}
	}
	return func(row int) error {
		if values.IsNull(row) {
			builder.AppendNull()
			return nil
		}
		return carry(row)
	}, nil
}

// ErrNullKey is for a MAP that StarRocks can hold, and no sink.
var ErrNullKey = errors.New("a MAP has NULL as a key; leave out the column, or such rows with `filter`")

// partsOf returns the carriers of a nested value's parts, and where those of a row lie.
func partsOf(values arrow.Array, to cdc.Type, builder array.Builder) (parts []func(int) error, span func(row int) (int64, int64), err error) {
	add := func(values arrow.Array, to cdc.Type, builder array.Builder) {
		part, partErr := carrier(values, to, builder)
		parts, err = append(parts, part), errors.Join(err, partErr)
	}
	switch values := values.(type) {
	case *array.List:
		if to.ID == cdc.Array {
			add(values.ListValues(), *to.Element, builder.(*array.ListBuilder).ValueBuilder())
			return parts, values.ValueOffsets, err
		}
	case *array.Map:
		if to.ID == cdc.Map && values.Keys().NullN() > 0 {
			return nil, nil, ErrNullKey
		} else if to.ID == cdc.Map {
			add(values.Keys(), *to.Key, builder.(*array.MapBuilder).KeyBuilder())
			add(values.Items(), *to.Element, builder.(*array.MapBuilder).ItemBuilder())
			return parts, values.ValueOffsets, err
		}
	case *array.Struct:
		if order := fieldOrder(values.DataType().(*arrow.StructType).Fields(), to.Fields); order != nil {
			for i, field := range to.Fields {
				add(values.Field(order[i]), field.Type, builder.(*array.StructBuilder).FieldBuilder(i))
			}
			return parts, func(row int) (int64, int64) { return int64(row), int64(row) + 1 }, err
		}
	}
	return nil, nil, fmt.Errorf("it comes as %s, which is not read as %s; correct its declared type", values.DataType(), to)
}

// fieldOrder finds the wanted fields by name, or by position if none has its name. It returns nil if neither will do.
func fieldOrder(sent []arrow.Field, wanted []cdc.Column) (order []int) {
	for _, field := range wanted {
		if i := slices.IndexFunc(sent, func(f arrow.Field) bool { return strings.EqualFold(f.Name, field.Name) }); i >= 0 {
			order = append(order, i)
		}
	}
	if len(order) == 0 && len(sent) == len(wanted) {
		for i := range sent {
			order = append(order, i)
		}
	}
	if len(order) < len(wanted) {
		return nil
	}
	return order
}

// speller returns a function whose result is valid until its next call, or nil for a nested or unknown type.
func speller(values arrow.Array) func(row int) []byte {
	var text []byte
	var spell func(row int) []byte
	integers := func(value func(row int) int64) {
		spell = func(row int) []byte { return strconv.AppendInt(text, value(row), 10) }
	}
	decimals := func(unscaled func(row int) *big.Int) {
		scale := int(values.DataType().(arrow.DecimalType).GetScale())
		spell = func(row int) []byte {
			digits, isNegative := bytes.CutPrefix(unscaled(row).Append(nil, 10), []byte("-"))
			if isNegative {
				text = append(text, '-')
			}
			return exactnum.AppendScaled(text, digits, scale)
		}
	}
	switch values := values.(type) {
	case *array.String:
		spell = func(row int) []byte { return append(text, values.Value(row)...) }
	case *array.Binary:
		return values.Value
	case *array.Boolean:
		integers(func(row int) int64 {
			if values.Value(row) {
				return 1
			}
			return 0
		})
	case *array.Int8:
		integers(func(row int) int64 { return int64(values.Value(row)) })
	case *array.Int16:
		integers(func(row int) int64 { return int64(values.Value(row)) })
	case *array.Int32:
		integers(func(row int) int64 { return int64(values.Value(row)) })
	case *array.Int64:
		integers(values.Value)
	case *array.Float32:
		spell = func(row int) []byte { return exactnum.AppendFloat(text, float64(values.Value(row)), 32) }
	case *array.Float64:
		spell = func(row int) []byte { return exactnum.AppendFloat(text, values.Value(row), 64) }
	case *array.Decimal128:
		decimals(func(row int) *big.Int { return values.Value(row).BigInt() })
	case *array.Decimal256:
		decimals(func(row int) *big.Int { return values.Value(row).BigInt() })
	default:
		return nil
	}
	return func(row int) []byte {
		text = text[:0]
		text = spell(row)
		return text
	}
}
