package expr

import (
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"sidereal/cdc"
	"sidereal/internal/exactnum"
)

var errNotUTF8 = errors.New("the bytes are not text in this encoding; keep them as BYTES, or use TO_BASE64")

func validText(s string) (string, error) {
	if !utf8.ValidString(s) {
		return "", errNotUTF8
	}
	return s, nil
}

// toText converts any type to text of at most so many characters, or of any length for 0.
func (p *compiler) toText(from cdc.Type, length int) conversion {
	switch {
	case from.ID == cdc.Boolean:
		return cut(length, total(func(b bool) string { return [...]string{"FALSE", "TRUE"}[oneIf(b)] }))
	case isInteger(from):
		return cut(length, total(func(n int64) string { return strconv.FormatInt(n, 10) }))
	case isFloat(from):
		return cut(length, total(func(f float64) string { return formatFloat(f, floatBits(from)) }))
	case from.ID == cdc.Decimal:
		return cut(length, total(func(n decimal128.Num) string { return formatDecimal(n, from.Scale) }))
	case from.ID == cdc.Bytes:
		return cut(length, validText)
	case heldAsString(from) && length == 0:
		return unchanged{}
	case heldAsString(from):
		return cut(length, total(func(s string) string { return s }))
	case from.ID == cdc.Date:
		return cut(length, total(formatDate))
	case from.ID == cdc.Time:
		return cut(length, total(formatClock))
	case from.ID == cdc.Timestamp:
		return cut(length, total(func(micros int64) string { return formatTimestamp(micros, from.Precision) }))
	case from.ID == cdc.TimestampLTZ:
		return cut(length, func(instant int64) (string, error) {
			wall, err := inYears(wallOf(instant, p.zone))
			return formatTimestamp(wall, from.Precision), err
		})
	case from.Nested():
		return cut(length, p.nestedToText(from))
	}
	return nil
}

func cut[A any](length int, f func(A) (string, error)) conversion {
	if length == 0 {
		return by(f)
	}
	return by(func(value A) (string, error) {
		s, err := f(value)
		return s[:offsetOf(s, int64(length))], err
	})
}

// offsetOf returns the size of a text's first characters.
func offsetOf(s string, characters int64) int {
	if characters < int64(len(s)) {
		for offset := range s {
			if characters--; characters < 0 {
				return offset
			}
		}
	}
	return len(s)
}

// nestedToText writes [1, NULL], {a=1, b=2} and (1, a).
func (p *compiler) nestedToText(t cdc.Type) func(list) (string, error) {
	types := partsOf(t)
	parts := generate(len(types), func(i int) conversion { return p.toText(types[i], 0) })
	brackets := map[cdc.TypeID]string{cdc.Array: "[]", cdc.Map: "{}", cdc.Row: "()"}[t.ID]
	return func(values list) (string, error) {
		text := []byte{brackets[0]}
		for i, value := range values {
			if t.ID == cdc.Map && i%2 == 1 {
				text = append(text, '=')
			} else if i > 0 {
				text = append(text, ", "...)
			}
			part, err := parts[i%len(parts)].boxed(value)
			if err != nil {
				return "", err
			} else if part == nil {
				part = "NULL"
			}
			text = append(text, part.(string)...)
		}
		return string(append(text, brackets[1])), nil
	}
}

func floatBits(t cdc.Type) int {
	if t.ID == cdc.Float {
		return 32
	}
	return 64
}

func formatFloat(f float64, bits int) string {
	var buffer [32]byte
	return string(exactnum.AppendJavaFloat(buffer[:0], f, bits))
}

// formatTimestamp writes at least so many fraction digits, and drops none.
func formatTimestamp(micros int64, precision int) string {
	t := civil(micros)
	year, month, dayOfMonth := t.Date()
	text := make([]byte, 0, len("2006-01-02 15:04:05.000000"))
	text = appendTwo(appendTwo(text, int64(year/100)), int64(year%100))
	text = appendTwo(append(text, '-'), int64(month))
	text = appendTwo(append(text, '-'), int64(dayOfMonth))
	text = appendClock(append(text, ' '), floorMod(micros, day))
	point, fraction := len(text), floorMod(micros, second)
	text = appendTwo(appendTwo(appendTwo(append(text, '.'), fraction/1e4), fraction/100%100), fraction%100)
	for len(text) > point+1+precision && text[len(text)-1] == '0' {
		text = text[:len(text)-1]
	}
	return strings.TrimSuffix(string(text), ".")
}

func formatDate(days int64) string { return formatTimestamp(days*day, 0)[:len("2006-01-02")] }

// formatClock writes no fraction, as Flink does not. A time beyond a day has more hours, or a sign.
func formatClock(micros int64) string {
	var text []byte
	size := magnitude(micros)
	if micros < 0 {
		text = append(text, '-')
	}
	if hundreds := size / (100 * hour); hundreds > 0 {
		text = strconv.AppendUint(text, hundreds, 10)
	}
	return string(appendClock(text, int64(size%(100*hour))))
}

func appendClock(text []byte, micros int64) []byte {
	text = append(appendTwo(text, micros/hour), ':')
	text = append(appendTwo(text, micros/minute%60), ':')
	return appendTwo(text, micros/second%60)
}

func appendTwo(text []byte, n int64) []byte { return append(text, byte('0'+n/10), byte('0'+n%10)) }
