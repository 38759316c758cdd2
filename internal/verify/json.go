package verify

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/go-faster/jx"

	"sidereal/cdc"
	"sidereal/internal/celltext"
	"sidereal/internal/exactnum"
)

// appendAsJSON turns what spell has written for a type into JSON, as the format json reads it.
func appendAsJSON(dst, text []byte, t cdc.Type) []byte {
	isBare := t.Nested() || t.ID == cdc.Boolean && (string(text) == "true" || string(text) == "false") ||
		isNumber(t) && jx.DecodeBytes(text).Next() == jx.Number && jx.Valid(text)
	if isBare {
		return append(dst, text...)
	}
	return celltext.AppendJSONString(dst, string(text))
}

// appendTidyJSON undoes all that a JSON column may do to a text: to its spaces, its escapes, the order of its keys and the
// forms of its numbers.
func appendTidyJSON(dst, text []byte) []byte {
	if jx.Valid(text) {
		if tidy, err := appendJSONValue(dst, jx.DecodeBytes(text)); err == nil {
			return tidy
		}
	}
	return append(dst, text...)
}

func appendJSONValue(dst []byte, d *jx.Decoder) (_ []byte, err error) {
	switch d.Next() {
	case jx.Object:
		var members [][]byte
		err = d.Obj(func(d *jx.Decoder, key string) error {
			member, err := appendJSONValue(append(celltext.AppendJSONString(nil, key), ':'), d)
			members = append(members, member)
			return err
		})
		return appendObject(dst, members), err
	case jx.Array:
		dst = append(dst, '[')
		err = d.Arr(func(d *jx.Decoder) (err error) {
			dst, err = appendJSONValue(dst, d)
			dst = append(dst, ',')
			return err
		})
		return append(bytes.TrimSuffix(dst, []byte{','}), ']'), err
	case jx.String:
		text, err := d.Str()
		return celltext.AppendJSONString(dst, text), err
	}
	text, err := d.Raw()
	return appendJSONScalar(dst, bytes.TrimSpace(text)), err
}

func appendObject(dst []byte, members [][]byte) []byte {
	slices.SortFunc(members, bytes.Compare)
	return append(append(append(dst, '{'), bytes.Join(members, []byte{','})...), '}')
}

// appendJSONScalar takes a number for the double that keeps its digits, unless it is a 64-bit integer, as the server does.
func appendJSONScalar(dst, text []byte) []byte {
	var number exactnum.Number
	if !number.Parse(text) {
		return append(dst, text...)
	}
	_, signedErr := strconv.ParseInt(string(text), 10, 64)
	_, unsignedErr := strconv.ParseUint(string(text), 10, 64)
	if f, err := strconv.ParseFloat(string(text), 64); signedErr != nil && unsignedErr != nil && err == nil && number.IsRoundingOf(f) {
		shortest := strconv.AppendFloat(nil, f, 'e', -1, 64)
		if number.Parse(shortest); f >= 1<<64 || f < -1<<63 { // as digits it would be no number that the column holds
			return append(dst, shortest...)
		}
	}
	return appendExact(dst, &number)
}
