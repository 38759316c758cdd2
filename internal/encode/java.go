package encode

import (
	"bytes"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"sidereal/cdc"
	"sidereal/internal/celltext"
	"sidereal/internal/exactnum"
	"sidereal/internal/secret"
)

const microsPerDay = 86_400_000_000

// floatText spells floats as Java's toString does.
func floatText(column arrow.Array) appender {
	if singles, ok := column.(*array.Float32); ok {
		return func(dst []byte, row int) []byte {
			return exactnum.AppendJavaFloat(dst, float64(singles.Value(row)), 32)
		}
	}
	doubles := column.(*array.Float64)
	return func(dst []byte, row int) []byte { return exactnum.AppendJavaFloat(dst, doubles.Value(row), 64) }
}

// decimalText spells decimals as Java's BigDecimal does: with toString, or else toPlainString. Jackson strips
// the trailing zeros first.
func decimalText(t cdc.Type, column arrow.Array, stripped, scientific bool) appender {
	plain := celltext.Plain(t, column)
	var digits []byte
	return func(dst []byte, row int) []byte {
		start, scale := len(dst), t.Scale
		if dst = plain(dst, row); dst[start] == '-' {
			start++
		}
		for ; stripped && scale > 0 && dst[len(dst)-1] == '0'; scale-- {
			dst = dst[:len(dst)-1]
		}
		if dst[len(dst)-1] == '.' {
			dst = dst[:len(dst)-1]
		}
		if !scientific {
			return dst
		}
		digits = digits[:0]
		for _, c := range dst[start:] {
			if c != '.' && (c != '0' || len(digits) > 0) {
				digits = append(digits, c)
			}
		}
		for ; stripped && len(digits) > 0 && digits[len(digits)-1] == '0'; scale-- {
			digits = digits[:len(digits)-1]
		}
		if len(digits) == 0 {
			digits = append(digits, '0')
		}
		exponent := len(digits) - 1 - scale
		if scale >= 0 && exponent >= -6 {
			return dst
		}
		if dst = append(dst[:start], digits[0]); len(digits) > 1 {
			dst = append(append(dst, '.'), digits[1:]...)
		}
		if dst = append(dst, 'E'); exponent > 0 {
			dst = append(dst, '+')
		}
		return strconv.AppendInt(dst, int64(exponent), 10)
	}
}

// clockText spells times and timestamps without the zeros that end their fraction. The separator follows a date.
func clockText(t cdc.Type, column arrow.Array, separator byte, fail refuse) appender {
	plain := celltext.Plain(t, column)
	return func(dst []byte, row int) []byte {
		start := len(dst)
		if dst = plain(dst, row); t.ID == cdc.Time {
			checkTimeOfDay(column, row, fail)
		} else {
			dst[start+len("2006-01-02")] = separator
		}
		dst = bytes.TrimSuffix(bytes.TrimRight(bytes.TrimSuffix(dst, []byte("Z")), "0"), []byte("."))
		if t.ID == cdc.TimestampLTZ {
			dst = append(dst, 'Z')
		}
		return dst
	}
}

func checkTimeOfDay(column arrow.Array, row int, fail refuse) {
	if micros := column.(*array.Int64).Value(row); micros < 0 || micros >= microsPerDay {
		fail("the time %s is not within a day, as Flink's formats need; give the column the type STRING",
			secret.Value(celltext.Plain(cdc.Type{ID: cdc.Time}, column)(nil, row)))
	}
}
