package scanvalue

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"sidereal/cdc"
	"sidereal/internal/exactnum"
	"sidereal/internal/secret"
)

const microsPerDay = 86_400_000_000

// TextReader returns the function that appends a value, as the server spells it, to a builder of a type that is
// not nested. It fails unless the type holds the value exactly.
func TextReader(t cdc.Type, builder array.Builder) func(text []byte) error {
	read := textReader(t, builder)
	return func(text []byte) error {
		switch {
		case read(text):
			return nil
		case t.ID == cdc.String:
			return fmt.Errorf("value %.80q is not UTF-8; declare the column as BYTES", secret.Value(text))
		}
		return fmt.Errorf("value %.80q does not fit %s exactly; declare a wider type, or STRING", secret.Value(text), t)
	}
}

func textReader(t cdc.Type, builder array.Builder) func(text []byte) bool {
	var number exactnum.Number
	switch builder := builder.(type) {
	case *array.BooleanBuilder:
		return func(text []byte) bool {
			value, err := strconv.ParseBool(string(text))
			builder.Append(value)
			return err == nil
		}
	case *array.Int64Builder:
		shift := 64 - t.IntegerBits()
		return func(text []byte) bool {
			isNumber := number.Parse(text)
			value, fits := number.Int64()
			builder.Append(value)
			return isNumber && fits && t.ID != cdc.Time && value<<shift>>shift == value
		}
	case *array.Float32Builder:
		return func(text []byte) bool {
			value, ok := readFloat(text, 32, &number)
			builder.Append(float32(value))
			return ok
		}
	case *array.Float64Builder:
		return func(text []byte) bool {
			value, ok := readFloat(text, 64, &number)
			builder.Append(value)
			return ok
		}
	case *array.Decimal128Builder:
		return func(text []byte) bool {
			isNumber := number.Parse(text)
			high, low, fits := number.Unscaled(t.Precision, t.Scale)
			builder.Append(decimal128.New(int64(high), low))
			return isNumber && fits
		}
	case *array.Date32Builder:
		return func(text []byte) bool {
			micros, ok := readTime(text)
			builder.Append(arrow.Date32(micros / microsPerDay))
			return ok && micros%microsPerDay == 0
		}
	case *array.TimestampBuilder:
		unit := int64(math.Pow10(6 - t.Precision))
		return func(text []byte) bool {
			micros, ok := readTime(text)
			builder.Append(arrow.Timestamp(micros))
			return ok && micros%unit == 0
		}
	case *array.BinaryBuilder:
		return func(text []byte) bool { builder.Append(text); return true }
	case *array.StringBuilder:
		var plain []byte
		return func(text []byte) bool {
			if t.ID == cdc.LargeInt || t.ID == cdc.Numeric {
				if !number.Parse(text) || t.ID == cdc.LargeInt && !number.IsInt128() {
					return false
				}
				plain = number.AppendPlain(plain[:0])
				text = plain
			}
			builder.BinaryBuilder.Append(text)
			return utf8.Valid(text) && (t.ID != cdc.JSON || json.Valid(text))
		}
	}
	return func([]byte) bool { return false }
}

// readFloat refuses a number that has more digits than the float keeps.
func readFloat(text []byte, bits int, number *exactnum.Number) (float64, bool) {
	value, err := strconv.ParseFloat(string(text), bits)
	if err != nil || !number.Parse(text) { // NaN and the infinities have no digits
		return value, err == nil
	}
	var shortest exactnum.Number
	return value, number.IsRoundingOf(value) ||
		shortest.Parse(exactnum.AppendFloat(nil, value, bits)) && string(shortest.AppendPlain(nil)) == string(number.AppendPlain(nil))
}

// readTime reads YYYY-MM-DD[ HH:MM:SS[.ffffff]] as microseconds since 1970. It is several times as fast as time.Parse.
func readTime(text []byte) (micros int64, ok bool) {
	const layout = "0000-00-00 00:00:00.000000"
	const dateEnd, secondsEnd = len(time.DateOnly), len(time.DateTime)
	if n := len(text); n != dateEnd && n != secondsEnd && (n < secondsEnd+2 || n > len(layout)) {
		return 0, false
	}
	full := [len(layout)]byte([]byte(layout))
	copy(full[:], text)
	ok = full[4] == '-' && full[7] == '-' && full[10] == ' ' && full[13] == ':' && full[16] == ':' && full[19] == '.'
	pair := func(i int) int {
		tens, ones := full[i]-'0', full[i+1]-'0'
		ok = ok && max(tens, ones) <= 9
		return int(tens)*10 + int(ones)
	}
	parts := [7]int{pair(0)*100 + pair(2), pair(5), pair(8), pair(11), pair(14), pair(17), pair(20)*10_000 + pair(22)*100 + pair(24)}
	if !ok {
		return 0, false
	}
	at := time.Date(parts[0], time.Month(parts[1]), parts[2], parts[3], parts[4], parts[5], 0, time.UTC)
	isDay := parts[1] >= 1 && parts[1] <= 12 && parts[2] >= 1 && (parts[2] <= 28 || at.Day() == parts[2])
	return at.UnixMicro() + int64(parts[6]), isDay && parts[3] < 24 && parts[4] < 60 && parts[5] < 60
}
