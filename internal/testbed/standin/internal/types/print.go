package types

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/shopspring/decimal"
)

// Print returns a value as the MySQL text protocol carries it. NULL, BITMAP and HLL are nil.
func (t Type) Print(v Value) *string {
	if v == nil || t.Kind.IsSketch() {
		return nil
	}
	return new(t.print(v))
}

func (t Type) print(v Value) string {
	switch v := v.(type) {
	case int64:
		return strconv.FormatInt(v, 10)
	case float64:
		return printFloat(t.Kind, v)
	case decimal.Decimal:
		return v.StringFixed(int32(t.Scale))
	case time.Time:
		return printTime(t.Kind, v)
	case []Value:
		return t.printNested(v)
	}
	return v.(string)
}

func printTime(kind Kind, v time.Time) string {
	switch {
	case kind == Date:
		return v.Format(time.DateOnly)
	case v.Nanosecond() == 0:
		return v.Format(time.DateTime)
	}
	return v.Format(time.DateTime + ".000000")
}

func printFloat(kind Kind, v float64) string {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return strings.ToLower(strings.TrimPrefix(strconv.FormatFloat(v, 'f', -1, 64), "+"))
	}
	bits := 64
	if kind == Float {
		bits = 32
	}
	if _, exponent := shortestDigits(v, bits); exponent < -4 || exponent >= 16 {
		return strconv.FormatFloat(v, 'e', -1, bits)
	}
	return strconv.FormatFloat(v, 'f', -1, bits)
}

// shortestDigits splits a finite number into the two halves of its scientific notation.
func shortestDigits(v float64, bits int) (digits string, exponent int) {
	digits, power, _ := strings.Cut(strconv.FormatFloat(v, 'e', -1, bits), "e")
	exponent, _ = strconv.Atoi(power)
	return digits, exponent
}

func (t Type) printNested(parts []Value) string {
	var items []string
	for i, part := range parts {
		item := t.child(i).printPart(part)
		switch {
		case t.Kind == Struct:
			items = append(items, quote(t.FieldNames[i], `"`)+":"+item)
		case t.Kind == Map && i%2 == 1:
			items[len(items)-1] += ":" + item
		default:
			items = append(items, item)
		}
	}
	if t.Kind == Array {
		return "[" + strings.Join(items, ",") + "]"
	}
	return "{" + strings.Join(items, ",") + "}"
}

func (t Type) printPart(v Value) string {
	switch {
	case v == nil:
		return "null"
	case t.Kind == Boolean, t.Kind.IsNumber(), t.Kind.IsNested():
		return t.print(v)
	case t.Kind == JSON:
		return quote(t.print(v), "'")
	}
	return quote(t.print(v), `"`)
}

// quote escapes only the quote and the backslash, so a printed array is not always JSON.
func quote(text, mark string) string {
	return mark + strings.ReplaceAll(strings.ReplaceAll(text, `\`, `\\`), mark, `\`+mark) + mark
}
