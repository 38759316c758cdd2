package encode

import (
	"errors"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"sidereal/cdc"
	"sidereal/internal/celltext"
)

// JSON has the options of json, and of the formats whose names end in it.
type JSON struct {
	// ISO8601 puts a T between a date and its time.
	ISO8601 bool
	// PlainDecimals writes 100 for 1E+2.
	PlainDecimals bool
	// OmitNulls leaves out the fields that are NULL.
	OmitNulls bool
}

var errMapKey = errors.New("has only text as a map's keys; cast the keys to STRING")

func checkMapKey(t cdc.Type) error {
	if t.ID == cdc.Map && !isText(*t.Key) {
		return errMapKey
	}
	return nil
}

func checkJSON(t cdc.Type) error { return checkParts(t, checkMapKey) }

func bindJSON(e *Encoder) rowWriter {
	object := e.config.JSON.object(e.columns, func(i int) (arrow.Array, refuse) { return e.values[i], e.refuser(i) })
	return func(dst []byte, row int, _ cdc.Kind) []byte { return object(dst, row) }
}

// envelope has the text around a row, for each kind. The row goes where the % is.
type envelope [cdc.Truncate]string

// Flink writes an update as a delete and an insert.
func twoKinds(insert, retract string) envelope {
	return envelope{cdc.Insert: insert, cdc.UpdateAfter: insert, cdc.UpdateBefore: retract, cdc.Delete: retract}
}

var envelopes = map[string]envelope{
	"debezium-json": twoKinds(`{"before":null,"after":%,"op":"c"}`, `{"before":%,"after":null,"op":"d"}`),
	"ogg-json":      twoKinds(`{"before":null,"after":%,"op_type":"I"}`, `{"before":%,"after":null,"op_type":"D"}`),
	"canal-json":    twoKinds(`{"data":[%],"type":"INSERT"}`, `{"data":[%],"type":"DELETE"}`),
	"maxwell-json":  twoKinds(`{"data":%,"type":"insert"}`, `{"data":%,"type":"delete"}`),
	"changelog-json": {
		cdc.Insert: `{"data":%,"op":"+I"}`, cdc.UpdateBefore: `{"data":%,"op":"-U"}`, cdc.UpdateAfter: `{"data":%,"op":"+U"}`, cdc.Delete: `{"data":%,"op":"-D"}`,
	},
}

var withoutNullRows = strings.NewReplacer(`"before":null,`, "", `"after":null,`, "")

func (texts envelope) bind(e *Encoder) rowWriter {
	var heads, tails envelope
	for kind, text := range texts {
		if e.config.JSON.OmitNulls {
			text = withoutNullRows.Replace(text)
		}
		heads[kind], tails[kind], _ = strings.Cut(text, "%")
	}
	object := bindJSON(e)
	return func(dst []byte, row int, kind cdc.Kind) []byte {
		return append(object(append(dst, heads[kind]...), row, kind), tails[kind]...)
	}
}

func (o JSON) object(fields []cdc.Column, field func(i int) (arrow.Array, refuse)) appender {
	names, columns, values := make([][]byte, len(fields)), make([]arrow.Array, len(fields)), make([]appender, len(fields))
	for i := range fields {
		column, fail := field(i)
		names[i], columns[i], values[i] = append(appendString(nil, fields[i].Name), ':'), column, o.value(fields[i].Type, column, fail)
	}
	return func(dst []byte, row int) []byte {
		dst = append(dst, '{')
		start := len(dst)
		for i, value := range values {
			if o.OmitNulls && columns[i].IsNull(row) {
				continue
			} else if len(dst) > start {
				dst = append(dst, ',')
			}
			dst = value(append(dst, names[i]...), row)
		}
		return append(dst, '}')
	}
}

func (o JSON) value(t cdc.Type, column arrow.Array, fail refuse) appender {
	var value appender
	switch t.ID {
	case cdc.Boolean, cdc.TinyInt, cdc.SmallInt, cdc.Int, cdc.BigInt:
		value = celltext.Plain(t, column)
	case cdc.Float, cdc.Double:
		text := floatText(column)
		quoted := celltext.Quoted(text)
		value = func(dst []byte, row int) []byte {
			if celltext.IsFinite(column, row) {
				return text(dst, row)
			}
			return quoted(dst, row)
		}
	case cdc.Decimal:
		value = decimalText(t, column, true, !o.PlainDecimals)
	case cdc.Bytes, cdc.Date:
		value = celltext.Quoted(celltext.Plain(t, column))
	case cdc.Time, cdc.Timestamp, cdc.TimestampLTZ:
		separator := byte(' ')
		if o.ISO8601 {
			separator = 'T'
		}
		value = celltext.Quoted(clockText(t, column, separator, fail))
	case cdc.Array:
		list := column.(*array.List)
		value = celltext.List(list, o.value(*t.Element, list.ListValues(), fail))
	case cdc.Map:
		value = o.entries(t, column.(*array.Map), fail)
	case cdc.Row:
		value = o.object(t.Fields, func(i int) (arrow.Array, refuse) { return column.(*array.Struct).Field(i), fail })
	default:
		texts := column.(*array.String)
		value = func(dst []byte, row int) []byte { return appendString(dst, texts.Value(row)) }
	}
	return celltext.OrNull(column, "null", value)
}

func (o JSON) entries(t cdc.Type, entries *array.Map, fail refuse) appender {
	keys, value, order := entries.Keys().(*array.String), o.value(*t.Element, entries.Items(), fail), entryOrder(*t.Key, entries, nil)
	return func(dst []byte, row int) []byte {
		dst = append(dst, '{')
		for n, i := range order(row) {
			if n > 0 {
				dst = append(dst, ',')
			}
			dst = value(append(appendString(dst, keys.Value(i)), ':'), i)
		}
		return append(dst, '}')
	}
}

// appendString escapes as Jackson does, which includes all characters beyond the basic plane.
func appendString(dst []byte, text string) []byte {
	const shortened, letters, firstOfFourBytes = "\"\\\b\t\n\f\r", `"\btnfr`, 0xf0
	dst = append(dst, '"')
	start := 0
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c >= ' ' && c != '"' && c != '\\' && c < firstOfFourBytes {
			continue
		}
		dst = append(dst, text[start:i]...)
		if short := strings.IndexByte(shortened, c); short >= 0 {
			dst = append(dst, '\\', letters[short])
		} else if c < ' ' {
			dst = appendEscape(dst, rune(c))
		} else {
			r, size := utf8.DecodeRuneInString(text[i:])
			high, low := utf16.EncodeRune(r)
			dst, i = appendEscape(appendEscape(dst, high), low), i+size-1
		}
		start = i + 1
	}
	return append(append(dst, text[start:]...), '"')
}

func appendEscape(dst []byte, unit rune) []byte {
	const hex = "0123456789ABCDEF"
	return append(dst, '\\', 'u', hex[unit>>12&15], hex[unit>>8&15], hex[unit>>4&15], hex[unit&15])
}
