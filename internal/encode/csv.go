package encode

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"sidereal/cdc"
	"sidereal/internal/celltext"
	"sidereal/internal/secret"
)

// CSV has the options of csv.
type CSV struct {
	// Delimiter, ArrayDelimiter and Quote are 0 for a comma, a semicolon and a double quote. Escape is 0 for none.
	Delimiter, ArrayDelimiter, Quote, Escape rune
	NoQuotes                                 bool
	Null                                     string
	// ScientificDecimals writes 1E+2 for 100.
	ScientificDecimals bool
}

// Check fails if a reader could not tell the special characters from each other, or from a number's.
func (o CSV) Check() error {
	o = o.withDefaults()
	switch {
	case o.Delimiter == o.Quote && !o.NoQuotes, o.Delimiter == o.Escape, strings.ContainsRune(o.Null, o.Delimiter):
		return errors.New("the delimiter is also the quote, the escape or a part of the text for NULL; choose another")
	case strings.ContainsRune("+-.", o.Delimiter), unicode.IsDigit(o.Delimiter), o.Delimiter < utf8.RuneSelf && unicode.IsLetter(o.Delimiter):
		return errors.New("the delimiter may be a part of a number or a boolean, and those are never quoted; choose another")
	}
	return nil
}

func (o CSV) withDefaults() CSV {
	o.Delimiter, o.ArrayDelimiter, o.Quote = cmp.Or(o.Delimiter, ','), cmp.Or(o.ArrayDelimiter, ';'), cmp.Or(o.Quote, '"')
	return o
}

func checkCSV(t cdc.Type) error {
	if t.ID == cdc.Map || t.ID == cdc.Array && t.Element.Nested() || slices.ContainsFunc(t.Fields, func(f cdc.Column) bool { return f.Type.Nested() }) {
		return errors.New("has no maps, and nests only once; cast it to STRING, or use json")
	}
	return nil
}

func bindCSV(e *Encoder) rowWriter {
	o := e.config.CSV.withDefaults()
	fields := make([]appender, len(e.columns))
	for i, column := range e.columns {
		fields[i] = celltext.OrNull(e.values[i], o.Null, o.field(column.Type, e.values[i], e.refuser(i)))
	}
	return func(dst []byte, row int, _ cdc.Kind) []byte {
		start := len(dst)
		for i, field := range fields {
			if i > 0 {
				dst = utf8.AppendRune(dst, o.Delimiter)
			}
			dst = field(dst, row)
		}
		if len(fields) != 1 || len(dst) > start {
			return dst
		} else if o.NoQuotes {
			e.refuser(0)("the only field is empty, so a reader would find no row; allow quotes")
		}
		return utf8.AppendRune(utf8.AppendRune(dst, o.Quote), o.Quote) // where Flink writes nothing, and cannot read that
	}
}

func (o CSV) field(t cdc.Type, column arrow.Array, fail refuse) appender {
	var text appender
	switch t.ID {
	case cdc.Boolean, cdc.TinyInt, cdc.SmallInt, cdc.Int, cdc.BigInt, cdc.Float, cdc.Double:
		return o.text(t, column, fail) // never quoted
	case cdc.Array:
		list := column.(*array.List)
		element := o.element(*t.Element, list.ListValues(), fail)
		text = func(dst []byte, row int) []byte {
			start, end := list.ValueOffsets(row)
			for i := start; i < end; i++ {
				dst = element(o.separate(dst, i > start), int(i))
			}
			return dst
		}
	case cdc.Row:
		elements := make([]appender, len(t.Fields))
		for i, field := range t.Fields {
			elements[i] = o.element(field.Type, column.(*array.Struct).Field(i), fail)
		}
		text = func(dst []byte, row int) []byte {
			for i, element := range elements {
				dst = element(o.separate(dst, i > 0), row)
			}
			return dst
		}
	default:
		text = o.text(t, column, fail)
	}
	var unquoted []byte
	return func(dst []byte, row int) []byte {
		unquoted = text(unquoted[:0], row)
		return o.appendQuoted(dst, unquoted, fail)
	}
}

func (o CSV) separate(dst []byte, follows bool) []byte {
	if follows {
		return utf8.AppendRune(dst, o.ArrayDelimiter)
	}
	return dst
}

// element spells a part of an array or a row, which has no quotes of its own.
func (o CSV) element(t cdc.Type, column arrow.Array, fail refuse) appender {
	o.ScientificDecimals = true // Jackson overlooks the option there
	text := o.text(t, column, fail)
	return celltext.OrNull(column, o.Null, func(dst []byte, row int) []byte {
		start := len(dst)
		if dst = text(dst, row); bytes.ContainsRune(dst[start:], o.ArrayDelimiter) {
			fail("the element %.80q holds %q, so a reader would take it for two; choose another array delimiter", secret.Value(dst[start:]), o.ArrayDelimiter)
		}
		return dst
	})
}

func (o CSV) text(t cdc.Type, column arrow.Array, fail refuse) appender {
	var text appender
	switch t.ID {
	case cdc.Float, cdc.Double:
		text = floatText(column)
	case cdc.Decimal:
		text = decimalText(t, column, true, o.ScientificDecimals)
	case cdc.Time, cdc.Timestamp, cdc.TimestampLTZ:
		text = clockText(t, column, ' ', fail)
	default:
		text = celltext.Plain(t, column)
	}
	if o.Null == "" {
		return text
	}
	return func(dst []byte, row int) []byte {
		start := len(dst)
		if dst = text(dst, row); string(dst[start:]) == o.Null {
			fail("the value is the text for NULL, so a reader would take it for NULL; choose another text")
		}
		return dst
	}
}

func (o CSV) appendQuoted(dst, text []byte, fail refuse) []byte {
	if o.NoQuotes && bytes.ContainsFunc(text, func(r rune) bool { return r == o.Delimiter || r == '\n' || r == '\r' }) {
		fail("the value %.80q holds the delimiter or a line break, so a reader would cut it; allow quotes", secret.Value(text))
	} else if o.NoQuotes && o.Escape != 0 && bytes.ContainsRune(text, o.Escape) {
		fail("the value %.80q holds the escape character, which a reader would drop; allow quotes", secret.Value(text))
	}
	if o.NoQuotes || !o.needsQuotes(text) {
		return append(dst, text...)
	}
	dst = utf8.AppendRune(dst, o.Quote)
	for _, r := range string(text) {
		if r == o.Quote || r == o.Escape && r != 0 {
			dst = utf8.AppendRune(dst, r)
		}
		dst = utf8.AppendRune(dst, r)
	}
	return utf8.AppendRune(dst, o.Quote)
}

// needsQuotes is Jackson's guess, which errs towards quotes, and here never misses a line break.
func (o CSV) needsQuotes(text []byte) bool {
	const longestBare = 24
	units := 0
	for _, r := range string(text) {
		if units += utf16.RuneLen(r); units > longestBare || r <= max(o.Delimiter, o.Quote) || r == '\n' || r == '\r' || r == cmp.Or(o.Escape, '\\') {
			return true
		}
	}
	return false
}
