package verify

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"sidereal/cdc"
	"sidereal/internal/celltext"
	"sidereal/internal/exactnum"
	"sidereal/internal/fold"
)

// converts reports whether spell takes the types.
func converts(from, to cdc.Type) bool {
	switch {
	case !to.Nested():
		return true
	case from.ID != to.ID:
		return false
	case to.ID == cdc.Row:
		return !slices.ContainsFunc(from.Fields, func(field cdc.Column) bool {
			i := indexOf(to.Fields, field.Name)
			return i < 0 || !converts(field.Type, to.Fields[i].Type)
		})
	}
	return converts(*from.Element, *to.Element)
}

func indexOf(columns []cdc.Column, name string) int {
	return (&cdc.Table{Columns: columns}).ColumnIndex(name)
}

func isExact(t cdc.Type) bool {
	return t.IntegerBits() > 0 || t.ID == cdc.LargeInt || t.ID == cdc.Decimal || t.ID == cdc.Numeric
}

func isNumber(t cdc.Type) bool { return isExact(t) || t.ID == cdc.Float || t.ID == cdc.Double }

// spell gives values that are not NULL the text that they have in a column of another type. Two texts are the same
// exactly if the values are. Nothing is rounded: a value that the column cannot hold has a text that none of its own has.
func spell(from, to cdc.Type, values arrow.Array) celltext.Appender {
	plain := celltext.Plain(from, values)
	switch {
	case to.Nested():
		return spellNested(from, to, values)
	case to.ID == cdc.String:
		return plain
	case isExact(from) && isExact(to):
		return fold.KeyText(from, values)
	case from.ID == cdc.Float && to.ID == cdc.Double:
		singles := values.(*array.Float32)
		return func(dst []byte, row int) []byte { return exactnum.AppendFloat(dst, float64(singles.Value(row)), 64) }
	case to.ID == cdc.Timestamp && (from.ID == cdc.Timestamp || from.ID == cdc.TimestampLTZ):
		wallClock := celltext.Plain(to, values) // an instant is stored in UTC
		return func(dst []byte, row int) []byte { return trimFraction(wallClock(dst, row)) }
	case from.ID == to.ID && to.ID != cdc.JSON:
		return plain
	}
	tidy := tidier(to)
	var text []byte
	return func(dst []byte, row int) []byte {
		text = plain(text[:0], row)
		return tidy(dst, text)
	}
}

// trimFraction takes text that ends in a fraction.
func trimFraction(text []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte{'.'})
}

// tidier returns what rewrites any text of a value of some type as the one text of that value. Other text stays as it is.
func tidier(t cdc.Type) func(dst, text []byte) []byte {
	var number exactnum.Number
	switch {
	case t.ID == cdc.JSON || t.Nested():
		return appendTidyJSON
	case t.ID == cdc.Date || t.ID == cdc.Timestamp || t.ID == cdc.TimestampLTZ:
		return func(dst, text []byte) []byte { return appendTidyTime(dst, text, t.ID == cdc.Date) }
	case t.ID == cdc.Time:
		return func(dst, text []byte) []byte {
			if bytes.IndexByte(text, '.') >= 0 {
				text = trimFraction(text)
			}
			return append(dst, text...)
		}
	case t.ID == cdc.Boolean:
		return func(dst, text []byte) []byte {
			if number.Parse(text) {
				if n, fits := number.Int64(); fits && (n == 0 || n == 1) {
					return strconv.AppendBool(dst, n == 1)
				}
			}
			return append(dst, text...)
		}
	case isNumber(t):
		bits := map[cdc.TypeID]int{cdc.Float: 32, cdc.Double: 64}[t.ID]
		return func(dst, text []byte) []byte { return appendTidyNumber(dst, text, &number, bits) }
	}
	return func(dst, text []byte) []byte { return append(dst, text...) }
}

// appendTidyNumber spells a number as the float of so many bits that keeps its digits, if there is one.
func appendTidyNumber(dst, text []byte, number *exactnum.Number, bits int) []byte {
	switch {
	case string(text) == "true":
		return append(dst, '1')
	case string(text) == "false":
		return append(dst, '0')
	case !number.Parse(text):
		return append(dst, text...)
	case bits > 0:
		if f, err := strconv.ParseFloat(string(text), bits); err == nil && number.IsRoundingOf(f) {
			return exactnum.AppendFloat(dst, f, bits)
		}
	}
	return appendExact(dst, number)
}

// maxZeros is more than any column holds. Beyond it a number keeps its exponent, as its digits could fill the memory.
const maxZeros = 400

func appendExact(dst []byte, number *exactnum.Number) []byte {
	digits := bytes.TrimRight(number.Digits, "0")
	number.Digits, number.Exponent = digits, number.Exponent+len(number.Digits)-len(digits)
	switch {
	case len(digits) == 0:
		return append(dst, '0')
	case number.Exponent > maxZeros || -number.Exponent-len(digits) > maxZeros:
		return number.AppendScientific(dst)
	}
	return number.AppendPlain(dst)
}

// timeLayouts are those of celltext, and those in which a fixed target takes text. Each may have a fraction.
var timeLayouts = []string{time.DateTime, time.DateOnly, "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04", "20060102", "20060102150405"}

func appendTidyTime(dst, text []byte, asDate bool) []byte {
	spaced := strings.Replace(strings.TrimSpace(string(text)), "T", " ", 1)
	for _, layout := range timeLayouts {
		at, err := time.Parse(layout, spaced)
		if err != nil {
			continue
		} else if at = at.UTC(); asDate && at.Equal(at.Truncate(24*time.Hour)) {
			return at.AppendFormat(dst, time.DateOnly)
		}
		return at.AppendFormat(dst, time.DateTime+".999999999")
	}
	return append(dst, text...)
}

// spellNested writes JSON, with a map's entries in the order of their keys, and the fields of the column's own type.
func spellNested(from, to cdc.Type, values arrow.Array) celltext.Appender {
	switch values := values.(type) {
	case *array.Map:
		key, item := spellPart(*from.Key, *to.Key, values.Keys(), true), spellPart(*from.Element, *to.Element, values.Items(), false)
		return func(dst []byte, row int) []byte {
			var members [][]byte
			for i, end := values.ValueOffsets(row); i < end; i++ {
				members = append(members, item(append(key(nil, int(i)), ':'), int(i)))
			}
			return appendObject(dst, members)
		}
	case *array.List:
		return celltext.List(values, spellPart(*from.Element, *to.Element, values.ListValues(), false))
	}
	return celltext.Fields(to.Fields, func(i int) celltext.Appender {
		field := indexOf(from.Fields, to.Fields[i].Name)
		if field < 0 {
			return always([]byte("null")...)
		}
		return spellPart(from.Fields[field].Type, to.Fields[i].Type, values.(*array.Struct).Field(field), false)
	})
}

func spellPart(from, to cdc.Type, values arrow.Array, isKey bool) celltext.Appender {
	text := spell(from, to, values)
	var scratch []byte
	return celltext.OrNull(values, "null", func(dst []byte, row int) []byte {
		if scratch = text(scratch[:0], row); isKey {
			return celltext.AppendJSONString(dst, string(scratch))
		}
		return appendAsJSON(dst, scratch, to)
	})
}
