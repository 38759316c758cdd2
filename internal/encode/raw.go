package encode

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/apache/arrow-go/v18/arrow/array"

	"sidereal/cdc"
	"sidereal/internal/celltext"
	"sidereal/internal/secret"
)

// Raw has the options of raw.
type Raw struct {
	// Charset is one of Charsets, or empty for the first.
	Charset      string
	LittleEndian bool
}

// Charsets are those that every Java has.
var Charsets = []string{"utf-8", "utf-16", "utf-16be", "utf-16le", "iso-8859-1", "us-ascii"}

func checkRaw(t cdc.Type) error {
	if t.ID > cdc.Double && t.ID != cdc.Bytes && !isText(t) {
		return errors.New("has only text, bytes, booleans, integers and floats; cast it to STRING")
	}
	return nil
}

func bindRaw(e *Encoder) rowWriter {
	o, t := e.config.Raw, e.columns[0].Type
	number := func(dst []byte, n uint64, bytes int) []byte {
		start := len(dst)
		if dst = binary.LittleEndian.AppendUint64(dst, n)[:start+bytes]; !o.LittleEndian {
			slices.Reverse(dst[start:])
		}
		return dst
	}
	var value appender
	switch column := e.values[0].(type) {
	case *array.Boolean:
		value = booleanByte(column)
	case *array.Int64:
		value = func(dst []byte, row int) []byte { return number(dst, uint64(column.Value(row)), t.IntegerBits()/8) }
	case *array.Float32:
		value = func(dst []byte, row int) []byte { return number(dst, uint64(floatBits(column.Value(row))), 4) }
	case *array.Float64:
		value = func(dst []byte, row int) []byte { return number(dst, doubleBits(column.Value(row)), 8) }
	case *array.Binary:
		value = func(dst []byte, row int) []byte { return append(dst, column.Value(row)...) }
	case *array.String:
		fail := e.refuser(0)
		value = func(dst []byte, row int) []byte { return o.appendText(dst, column.Value(row), fail) }
	}
	value = celltext.OrNull(e.values[0], "", value)
	return func(dst []byte, row int, _ cdc.Kind) []byte { return value(dst, row) }
}

func (o Raw) appendText(dst []byte, text string, fail refuse) []byte {
	switch {
	case strings.HasPrefix(o.Charset, "utf-16"):
		var order binary.AppendByteOrder = binary.BigEndian
		if o.Charset == "utf-16le" {
			order = binary.LittleEndian
		} else if o.Charset == "utf-16" && text != "" {
			dst = order.AppendUint16(dst, '\uFEFF')
		}
		for _, unit := range utf16.Encode([]rune(text)) {
			dst = order.AppendUint16(dst, unit)
		}
	case o.Charset == "iso-8859-1", o.Charset == "us-ascii":
		for _, r := range text {
			if dst = append(dst, byte(r)); r > math.MaxUint8 || r > math.MaxInt8 && o.Charset == "us-ascii" {
				fail("%s lacks the character %q; use utf-8", o.Charset, secret.Value(r))
			}
		}
	default:
		dst = append(dst, text...)
	}
	return dst
}

func booleanByte(column *array.Boolean) appender {
	return func(dst []byte, row int) []byte {
		if column.Value(row) {
			return append(dst, 1)
		}
		return append(dst, 0)
	}
}

// floatBits and doubleBits give Java's NaN for any.
func floatBits(f float32) uint32 {
	if math.IsNaN(float64(f)) {
		return 0x7fc00000
	}
	return math.Float32bits(f)
}

func doubleBits(f float64) uint64 {
	if math.IsNaN(f) {
		return 0x7ff8000000000000
	}
	return math.Float64bits(f)
}
