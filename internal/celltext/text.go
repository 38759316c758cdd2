// Package celltext spells the values of Arrow columns, exactly and whatever the host's time zone.
package celltext

import (
	"encoding/base64"
	"fmt"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"sidereal/cdc"
	"sidereal/internal/exactnum"
)

// Appender appends one row's value of the column that it was made for.
type Appender func(dst []byte, row int) []byte

// Plain spells values that are not NULL without quotes: true, 12.50, 2024-02-29, 13:14:15.000000,
// 2024-02-29 13:14:15.000000 (with a Z for an instant), bytes in base64, and nested values as JSON.
func Plain(t cdc.Type, column arrow.Array) Appender {
	switch t.ID {
	case cdc.Boolean:
		values := column.(*array.Boolean)
		return func(dst []byte, row int) []byte { return strconv.AppendBool(dst, values.Value(row)) }
	case cdc.TinyInt, cdc.SmallInt, cdc.Int, cdc.BigInt:
		values := column.(*array.Int64).Values()
		return func(dst []byte, row int) []byte { return exactnum.AppendInt(dst, values[row]) }
	case cdc.Float:
		values := column.(*array.Float32).Values()
		return func(dst []byte, row int) []byte { return exactnum.AppendFloat(dst, float64(values[row]), 32) }
	case cdc.Double:
		values := column.(*array.Float64).Values()
		return func(dst []byte, row int) []byte { return exactnum.AppendFloat(dst, values[row], 64) }
	case cdc.Decimal:
		values := column.(*array.Decimal128).Values()
		return func(dst []byte, row int) []byte { return appendDecimal(dst, values[row], t.Scale) }
	case cdc.Numeric, cdc.LargeInt, cdc.String, cdc.JSON:
		values := column.(*array.String)
		return func(dst []byte, row int) []byte { return append(dst, values.Value(row)...) }
	case cdc.Bytes:
		values := column.(*array.Binary)
		return func(dst []byte, row int) []byte { return base64.StdEncoding.AppendEncode(dst, values.Value(row)) }
	case cdc.Date:
		values := column.(*array.Date32).Values()
		return func(dst []byte, row int) []byte { return appendDate(dst, int64(values[row])) }
	case cdc.Time:
		values := column.(*array.Int64).Values()
		return func(dst []byte, row int) []byte { return appendClock(dst, values[row]) }
	case cdc.Timestamp:
		values := column.(*array.Timestamp).Values()
		return func(dst []byte, row int) []byte { return appendTimestamp(dst, int64(values[row])) }
	case cdc.TimestampLTZ:
		values := column.(*array.Timestamp).Values()
		return func(dst []byte, row int) []byte { return append(appendTimestamp(dst, int64(values[row])), 'Z') }
	case cdc.Array, cdc.Map, cdc.Row:
		return JSON(t, column)
	}
	panic(fmt.Sprintf("celltext: unknown type id %d", t.ID))
}

func appendDecimal(dst []byte, n decimal128.Num, scale int) []byte {
	if n.Sign() < 0 {
		dst, n = append(dst, '-'), n.Negate()
	}
	if n.HighBits() != 0 {
		return exactnum.AppendScaled(dst, n.BigInt().Append(nil, 10), scale)
	}
	start := len(dst)
	if dst = exactnum.AppendUint(dst, n.LowBits()); scale == 0 {
		return dst
	} else if len(dst)-start <= scale {
		var digits [20]byte
		return exactnum.AppendScaled(dst[:start], append(digits[:0], dst[start:]...), scale)
	}
	dst = append(dst, '.')
	for i := len(dst) - 1; i >= len(dst)-scale; i-- { // too few bytes for a call of copy to pay
		dst[i], dst[i-1] = dst[i-1], dst[i]
	}
	return dst
}
