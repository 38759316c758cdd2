package starrocks

import (
	"bytes"
	"encoding/hex"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"sidereal/cdc"
	"sidereal/internal/celltext"
)

// CSV goes without quotes or escapes, which some versions ignore in a transaction.
const (
	csvSeparator = '\x01'
	csvDelimiter = '\x02'
	csvNull      = `\N`
	// byteOrderMark may be skipped by a reader of CSV if it starts the body.
	byteOrderMark = "\uFEFF"
)

// fitsCSV reports whether CSV carries every value as it is.
func fitsCSV(b *binding, changes *cdc.Changes) bool {
	for i, target := range b.columns {
		if target.columnType.name == "ARRAY" {
			return false
		}
		strings, ok := changes.Record.Column(i).(*array.String)
		if !ok {
			continue
		}
		all := strings.ValueBytes()
		if bytes.IndexByte(all, csvSeparator) >= 0 || bytes.IndexByte(all, csvDelimiter) >= 0 {
			return false
		}
		if i == 0 && bytes.Contains(all, []byte(byteOrderMark)) {
			return false
		}
		if bytes.Contains(all, []byte(csvNull)) {
			for row := range strings.Len() {
				if strings.Value(row) == csvNull {
					return false
				}
			}
		}
	}
	return true
}

// format is the way that a kind of body spells values.
type format struct {
	null string
	// token wraps text that needs no escapes.
	token  func(celltext.Appender) celltext.Appender
	isJSON bool
}

var (
	csvFormat  = format{null: csvNull, token: func(text celltext.Appender) celltext.Appender { return text }}
	jsonFormat = format{null: "null", token: celltext.Quoted, isJSON: true}
)

// value spells a column for its target, whose type holds it.
func (f format) value(source cdc.Type, target columnType, values arrow.Array) celltext.Appender {
	text := spell(source, target, values)
	switch {
	case target.name == "ARRAY":
		list := values.(*array.List)
		text = celltext.List(list, f.value(*source.Element, *target.element, list.ListValues()))
	case !f.isJSON:
	case source.ID == cdc.String || source.ID == cdc.JSON:
		return celltext.JSON(source, values)
	case source.ID == cdc.Array:
		plain := text
		text = func(dst []byte, row int) []byte { return celltext.AppendJSONString(dst, string(plain(nil, row))) }
	case source.ID == cdc.Double && target.name == "DOUBLE":
		text = keepNegativeZero(text)
	case target.name == "BOOLEAN", target.name == "DOUBLE", integerBits[target.name] > 0 && target.name != "LARGEINT":
	default:
		// The server reads a bare number as a double first, which would round decimals, and floats twice.
		text = f.token(text)
	}
	return celltext.OrNull(values, f.null, text)
}

// keepNegativeZero gives -0 a fraction, without which the server reads it as the integer 0.
func keepNegativeZero(number celltext.Appender) celltext.Appender {
	return func(dst []byte, row int) []byte {
		start := len(dst)
		if dst = number(dst, row); string(dst[start:]) == "-0" {
			return append(dst, ".0"...)
		}
		return dst
	}
}

// spell is celltext.Plain, except where the target reads another form.
func spell(source cdc.Type, target columnType, values arrow.Array) celltext.Appender {
	switch {
	case target.isText():
	case source.ID == cdc.Bytes:
		binary := values.(*array.Binary)
		return func(dst []byte, row int) []byte { return hex.AppendEncode(dst, binary.Value(row)) }
	case source.ID == cdc.TimestampLTZ:
		source.ID = cdc.Timestamp // a DATETIME has no zone, and holds the time in UTC
	case source.ID == cdc.Float && target.name == "DOUBLE":
		singles := values.(*array.Float32)
		return func(dst []byte, row int) []byte {
			return strconv.AppendFloat(dst, float64(singles.Value(row)), 'e', -1, 64)
		}
	case source.ID == cdc.Boolean && target.name != "BOOLEAN":
		booleans := values.(*array.Boolean)
		return func(dst []byte, row int) []byte {
			if booleans.Value(row) {
				return append(dst, '1')
			}
			return append(dst, '0')
		}
	}
	return celltext.Plain(source, values)
}

// inDelete returns what stands for a column that is not a key in a delete. The server validates it like any value.
func (f format) inDelete(target targetColumn) []byte {
	if !target.notNull {
		return []byte(f.null)
	}
	placeholder := func(dst []byte, _ int) []byte { return append(dst, target.columnType.placeholder()...) }
	if target.columnType.name == "ARRAY" || target.columnType.name == "BOOLEAN" {
		return placeholder(nil, 0)
	}
	return f.token(placeholder)([]byte{}, 0)
}
