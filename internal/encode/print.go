package encode

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"sidereal/cdc"
	"sidereal/internal/celltext"
)

// Printed spells changes as Flink's print connector does, as in +I[1, a, null]. For what Flink lacks, a value that
// is left as it was is (unchanged), and a truncation is -T[].
func Printed(changes *cdc.Changes) celltext.Appender {
	values := make([]appender, len(changes.Table.Columns))
	for i, column := range changes.Table.Columns {
		values[i] = printed(column.Type, changes.Record.Column(i))
	}
	unchanged := map[int][]int{}
	for _, partial := range changes.Partials {
		unchanged[partial.Row] = partial.Unchanged
	}
	return func(dst []byte, row int) []byte {
		kind, count, left := changes.Kinds[row], len(values), unchanged[row]
		if kind == cdc.Truncate {
			count = 0
		}
		return appendList(append(dst, kind.String()...), "[]", count, func(dst []byte, i int) []byte {
			if slices.Contains(left, i) {
				return append(dst, "(unchanged)"...)
			}
			return values[i](dst, row)
		})
	}
}

func appendList(dst []byte, brackets string, count int, item appender) []byte {
	dst = append(dst, brackets[0])
	for i := range count {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		dst = item(dst, i)
	}
	return append(dst, brackets[1])
}

func printed(t cdc.Type, column arrow.Array) appender {
	var value appender
	switch t.ID {
	case cdc.Float, cdc.Double:
		value = floatText(column)
	case cdc.Decimal:
		value = decimalText(t, column, false, true)
	case cdc.Time, cdc.Timestamp, cdc.TimestampLTZ:
		value = printedClock(t, column)
	case cdc.Bytes:
		value = func(dst []byte, row int) []byte {
			content := column.(*array.Binary).Value(row)
			return appendList(dst, "[]", len(content), func(dst []byte, i int) []byte { return strconv.AppendInt(dst, int64(int8(content[i])), 10) })
		}
	case cdc.Array:
		list := column.(*array.List)
		element := printed(*t.Element, list.ListValues())
		value = func(dst []byte, row int) []byte {
			start, end := list.ValueOffsets(row)
			return appendList(dst, "[]", int(end-start), func(dst []byte, i int) []byte { return element(dst, int(start)+i) })
		}
	case cdc.Map:
		entries := column.(*array.Map)
		key, item, order := printed(*t.Key, entries.Keys()), printed(*t.Element, entries.Items()), entryOrder(*t.Key, entries, defaultCapacity)
		value = func(dst []byte, row int) []byte {
			listed := order(row)
			return appendList(dst, "{}", len(listed), func(dst []byte, i int) []byte { return item(append(key(dst, listed[i]), '='), listed[i]) })
		}
	case cdc.Row:
		fields := make([]appender, len(t.Fields))
		for i, field := range t.Fields {
			fields[i] = printed(field.Type, column.(*array.Struct).Field(i))
		}
		value = func(dst []byte, row int) []byte {
			return appendList(append(dst, "+I"...), "[]", len(fields), func(dst []byte, i int) []byte { return fields[i](dst, row) })
		}
	default:
		value = celltext.Plain(t, column)
	}
	return celltext.OrNull(column, "null", value)
}

// printedClock follows java.time: a fraction has three digits or six, and only an instant shows seconds that are 0.
func printedClock(t cdc.Type, column arrow.Array) appender {
	plain := celltext.Plain(t, column)
	return func(dst []byte, row int) []byte {
		start := len(dst)
		if dst = bytes.TrimSuffix(plain(dst, row), []byte("Z")); t.ID != cdc.Time {
			dst[start+len("2006-01-02")] = 'T'
		}
		dst = bytes.TrimSuffix(bytes.TrimSuffix(dst, []byte("000")), []byte(".000"))
		if t.ID == cdc.TimestampLTZ {
			return append(dst, 'Z')
		}
		return bytes.TrimSuffix(dst, []byte(":00"))
	}
}
