package encode

import (
	"encoding/binary"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"sidereal/cdc"
	"sidereal/internal/celltext"
	"sidereal/internal/secret"
)

// checkAvro refuses the timestamps that Flink writes and reads as milliseconds under a schema of microseconds.
func checkAvro(t cdc.Type) error {
	return checkParts(t, func(t cdc.Type) error {
		if (t.ID == cdc.Timestamp || t.ID == cdc.TimestampLTZ) && t.Precision > 3 {
			return errors.New("has only milliseconds in Flink; give the timestamp a precision of 3, or use json")
		}
		return checkMapKey(t)
	})
}

// bindAvro writes Avro's binary encoding under the schema that Flink derives from the columns, and does not send.
// Whatever may be NULL is a union that starts with null.
func bindAvro(e *Encoder) rowWriter {
	fields := make([]appender, len(e.columns))
	for i, column := range e.columns {
		fields[i] = avroValue(column.Type, e.values[i], column.NotNull, e.refuser(i))
	}
	record := avroRecord(fields)
	return func(dst []byte, row int, _ cdc.Kind) []byte { return record(dst, row) }
}

func avroRecord(fields []appender) appender {
	return func(dst []byte, row int) []byte {
		for _, field := range fields {
			dst = field(dst, row)
		}
		return dst
	}
}

func avroValue(t cdc.Type, column arrow.Array, notNull bool, fail refuse) appender {
	value := avroNotNull(t, column, fail)
	return func(dst []byte, row int) []byte {
		switch isNull := column.IsNull(row); {
		case isNull && notNull:
			fail("the value is NULL, and the column is NOT NULL")
			return dst
		case isNull:
			return binary.AppendVarint(dst, 0)
		case !notNull:
			dst = binary.AppendVarint(dst, 1)
		}
		return value(dst, row)
	}
}

func avroNotNull(t cdc.Type, column arrow.Array, fail refuse) appender {
	millis := func(dst []byte, micros int64, row int) []byte {
		if micros%1000 != 0 {
			fail("%s has more than milliseconds, which Flink's avro does not hold; cast it to a precision of 3",
				secret.Value(celltext.Plain(t, column)(nil, row)))
		}
		return binary.AppendVarint(dst, micros/1000)
	}
	switch values := column.(type) {
	case *array.Boolean:
		return booleanByte(values)
	case *array.Int64:
		if t.ID == cdc.Time {
			return func(dst []byte, row int) []byte {
				checkTimeOfDay(values, row, fail)
				return millis(dst, values.Value(row), row)
			}
		}
		return func(dst []byte, row int) []byte { return binary.AppendVarint(dst, values.Value(row)) }
	case *array.Float32:
		return func(dst []byte, row int) []byte {
			return binary.LittleEndian.AppendUint32(dst, floatBits(values.Value(row)))
		}
	case *array.Float64:
		return func(dst []byte, row int) []byte {
			return binary.LittleEndian.AppendUint64(dst, doubleBits(values.Value(row)))
		}
	case *array.Decimal128:
		return func(dst []byte, row int) []byte { return appendUnscaled(dst, values.Value(row)) }
	case *array.String:
		return func(dst []byte, row int) []byte { return appendSized(dst, values.Value(row)) }
	case *array.Binary:
		return func(dst []byte, row int) []byte { return appendSized(dst, values.Value(row)) }
	case *array.Date32:
		return func(dst []byte, row int) []byte { return binary.AppendVarint(dst, int64(values.Value(row))) }
	case *array.Timestamp:
		return func(dst []byte, row int) []byte { return millis(dst, int64(values.Value(row)), row) }
	case *array.List:
		element := avroValue(*t.Element, values.ListValues(), false, fail)
		return func(dst []byte, row int) []byte {
			start, end := values.ValueOffsets(row)
			dst = startBlock(dst, int(end-start))
			for i := start; i < end; i++ {
				dst = element(dst, int(i))
			}
			return append(dst, 0)
		}
	case *array.Map:
		return avroMap(t, values, fail)
	}
	fields := make([]appender, len(t.Fields))
	for i, field := range t.Fields {
		fields[i] = avroValue(field.Type, column.(*array.Struct).Field(i), false, fail)
	}
	return avroRecord(fields)
}

func avroMap(t cdc.Type, entries *array.Map, fail refuse) appender {
	keys, value := entries.Keys().(*array.String), avroValue(*t.Element, entries.Items(), false, fail)
	order := entryOrder(*t.Key, entries, func(entries int) int { return max(entries+1, (4*entries+2)/3) })
	return func(dst []byte, row int) []byte {
		listed := order(row)
		dst = startBlock(dst, len(listed))
		for _, i := range listed {
			dst = value(appendSized(dst, keys.Value(i)), i)
		}
		return append(dst, 0)
	}
}

func startBlock(dst []byte, count int) []byte {
	if count == 0 {
		return dst
	}
	return binary.AppendVarint(dst, int64(count))
}

func appendSized[T string | []byte](dst []byte, content T) []byte {
	return append(binary.AppendVarint(dst, int64(len(content))), content...)
}

// appendUnscaled writes the shortest two's complement.
func appendUnscaled(dst []byte, n decimal128.Num) []byte {
	var whole [16]byte
	binary.BigEndian.PutUint64(whole[:], uint64(n.HighBits()))
	binary.BigEndian.PutUint64(whole[8:], n.LowBits())
	short := whole[:]
	for len(short) > 1 && int8(short[0]) == int8(short[1])>>7 {
		short = short[1:]
	}
	return appendSized(dst, short)
}
