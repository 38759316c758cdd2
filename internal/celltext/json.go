package celltext

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"sidereal/cdc"
)

// JSON spells values, NULL included, as JSON. Booleans, integers, finite floats and nested values are
// themselves. All others are strings that hold their Plain text, so that no reader rounds them.
func JSON(t cdc.Type, column arrow.Array) Appender {
	var value Appender
	switch t.ID {
	case cdc.Boolean, cdc.TinyInt, cdc.SmallInt, cdc.Int, cdc.BigInt:
		value = Plain(t, column)
	case cdc.Float, cdc.Double:
		plain := Plain(t, column)
		quoted := Quoted(plain)
		value = func(dst []byte, row int) []byte {
			if IsFinite(column, row) {
				return plain(dst, row)
			}
			return quoted(dst, row)
		}
	case cdc.String, cdc.JSON:
		values := column.(*array.String)
		value = func(dst []byte, row int) []byte { return AppendJSONString(dst, values.Value(row)) }
	case cdc.Array:
		list := column.(*array.List)
		value = List(list, JSON(*t.Element, list.ListValues()))
	case cdc.Map:
		entries := column.(*array.Map)
		value = Map(entries, Plain(*t.Key, entries.Keys()), JSON(*t.Element, entries.Items()))
	case cdc.Row:
		value = Fields(t.Fields, func(i int) Appender { return JSON(t.Fields[i].Type, column.(*array.Struct).Field(i)) })
	default:
		value = Quoted(Plain(t, column))
	}
	return OrNull(column, "null", value)
}

// Object spells rows as JSON objects. The columns describe the record's first fields.
func Object(columns []cdc.Column, record arrow.RecordBatch) Appender {
	return Fields(columns, func(i int) Appender { return JSON(columns[i].Type, record.Column(i)) })
}

// Fields spells a JSON object with a member per column, whose value is what spell gives for its index.
func Fields(columns []cdc.Column, spell func(column int) Appender) Appender {
	keys, values := make([][]byte, len(columns)), make([]Appender, len(columns))
	for i, c := range columns {
		if i > 0 {
			keys[i] = []byte{','}
		}
		keys[i] = append(AppendJSONString(keys[i], c.Name), ':')
		values[i] = spell(i)
	}
	return func(dst []byte, row int) []byte {
		dst = append(dst, '{')
		for i, value := range values {
			dst = value(append(dst, keys[i]...), row)
		}
		return append(dst, '}')
	}
}

// List spells each list as a JSON array of what element gives for the list's values.
func List(list *array.List, element Appender) Appender {
	return func(dst []byte, row int) []byte {
		dst = append(dst, '[')
		start, end := list.ValueOffsets(row)
		for i := start; i < end; i++ {
			if i > start {
				dst = append(dst, ',')
			}
			dst = element(dst, int(i))
		}
		return append(dst, ']')
	}
}

// Map spells each map as a JSON object. key gives a key's plain text, and value a value's JSON.
func Map(entries *array.Map, key, value Appender) Appender {
	return func(dst []byte, row int) []byte {
		dst = append(dst, '{')
		start, end := entries.ValueOffsets(row)
		for i := int(start); i < int(end); i++ {
			if i > int(start) {
				dst = append(dst, ',')
			}
			dst = value(append(AppendJSONString(dst, string(key(nil, i))), ':'), i)
		}
		return append(dst, '}')
	}
}

// Quoted puts double quotes round text that needs no escapes.
func Quoted(text Appender) Appender {
	return func(dst []byte, row int) []byte { return append(text(append(dst, '"'), row), '"') }
}

// OrNull spells the column's NULLs as null, and leaves the other rows to value.
func OrNull(column arrow.Array, null string, value Appender) Appender {
	if column.NullN() == 0 {
		return value
	}
	valid, offset := column.NullBitmapBytes(), column.Data().Offset()
	return func(dst []byte, row int) []byte {
		if !bitutil.BitIsSet(valid, offset+row) {
			return append(dst, null...)
		}
		return value(dst, row)
	}
}

// IsFinite reports whether a row of a float column is neither NaN nor infinite.
func IsFinite(column arrow.Array, row int) bool {
	var f float64
	if singles, ok := column.(*array.Float32); ok {
		f = float64(singles.Value(row))
	} else {
		f = column.(*array.Float64).Value(row)
	}
	return !math.IsNaN(f) && !math.IsInf(f, 0)
}

// AppendJSONString appends valid UTF-8 as a JSON string.
func AppendJSONString(dst []byte, s string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	start := 0
	for i := range len(s) {
		c := s[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst = append(dst, s[start:i]...)
		start = i + 1
		switch c {
		case '"', '\\':
			dst = append(dst, '\\', c)
		case '\n':
			dst = append(dst, `\n`...)
		case '\r':
			dst = append(dst, `\r`...)
		case '\t':
			dst = append(dst, `\t`...)
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(append(dst, s[start:]...), '"')
}
