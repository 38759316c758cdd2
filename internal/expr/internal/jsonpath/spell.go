package jsonpath

import (
	"bytes"
	"math"
	"strconv"
	"strings"

	"github.com/go-faster/jx"

	"sidereal/internal/celltext"
	"sidereal/internal/exactnum"
)

// IsString reports whether the value is one.
func (v Value) IsString() bool { return v[0] == '"' }

// IsNumber reports whether the value is one.
func (v Value) IsNumber() bool { return v[0] == '-' || v[0] >= '0' && v[0] <= '9' }

// Text returns a scalar without quotes. A number with a fraction or an exponent becomes a double.
func (v Value) Text() string {
	switch {
	case v.IsString() && bytes.IndexByte(v, '\\') < 0:
		return string(v[1 : len(v)-1])
	case v.IsString():
		text, _ := jx.DecodeBytes(v).Str()
		if strings.ContainsRune(text, '\ufffd') && !bytes.ContainsRune(v, '\ufffd') && !bytes.Contains(bytes.ToLower(v), []byte(`\ufffd`)) {
			text = strings.ReplaceAll(text, "\ufffd", "?") // half of a surrogate pair
		}
		return strings.ToValidUTF8(text, "?")
	case v.IsNumber() && bytes.ContainsAny(v, ".eE"):
		f, _ := strconv.ParseFloat(string(v), 64)
		return string(exactnum.AppendJavaFloat(nil, f, 64))
	case string(v) == "-0":
		return "0"
	}
	return string(v)
}

// Compact spells the value anew, with no blanks, and with its scalars as Text has them.
func (v Value) Compact() (string, error) {
	text, err := v.appendCompact(nil, 0)
	return string(text), err
}

func (v Value) appendCompact(dst []byte, depth int) (_ []byte, err error) {
	switch {
	case depth > MaxDepth:
		return nil, ErrLimit
	case v.IsString() || v.IsNumber() && strings.HasSuffix(v.Text(), "Infinity"):
		return celltext.AppendJacksonString(dst, v.Text()), nil
	case v.IsScalar():
		return append(dst, v.Text()...), nil
	}
	parts, names := v.Parts()
	dst = append(dst, v[0])
	for i, part := range parts {
		if i > 0 {
			dst = append(dst, ',')
		}
		if v.IsObject() {
			dst = append(celltext.AppendJacksonString(dst, names[i]), ':')
		}
		if dst, err = part.appendCompact(dst, depth+1); err != nil {
			return nil, err
		}
	}
	return append(dst, v[len(v)-1]), nil
}

// AppendFloat puts quotes round what JSON has no number for.
func AppendFloat(dst []byte, f float64, bits int) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return append(exactnum.AppendJavaFloat(append(dst, '"'), f, bits), '"')
	}
	return exactnum.AppendJavaFloat(dst, f, bits)
}
