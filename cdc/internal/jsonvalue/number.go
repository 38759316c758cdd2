package jsonvalue

import (
	"bytes"
	"errors"
	"math/big"
	"strconv"

	"github.com/go-faster/jx"

	"sidereal/cdc"
	"sidereal/cdc/internal/rows"
	"sidereal/internal/exactnum"
)

// maxUnscaledBytes holds the widest number that Postgres has.
const maxUnscaledBytes = 64 << 10

// numberDecoder takes exact numbers out of JSON tokens, whichever way they are written.
type numberDecoder struct {
	wire Wire
	// mayBeBase64 is set where nothing says whether a string holds digits or base64.
	mayBeBase64 bool
	binary      binaryDecoder
	scanner     jx.Decoder
	number      exactnum.Number
	text        []byte
}

func newNumberDecoder(wire Wire, target cdc.Type) *numberDecoder {
	isDecimal := target.ID == cdc.Decimal || target.ID == cdc.Numeric
	return &numberDecoder{wire: wire, mayBeBase64: isDecimal && wire.Type.ID == 0 && wire.Encoding == ""}
}

// decode returns a number that is valid until the next call.
func (d *numberDecoder) decode(token []byte) (*exactnum.Number, error) {
	switch {
	case token[0] == '{':
		return &d.number, d.decodeVariableScale(token)
	case token[0] == '"' && d.wire.Encoding == cdc.Base64:
		return &d.number, d.decodeUnscaled(token, d.wire.Digits)
	}
	text, err := d.binary.unquoter.Text(token)
	if err != nil {
		return nil, err
	}
	if d.mayBeBase64 && token[0] == '"' && len(text) > 0 && len(text)%4 == 0 && !bytes.ContainsAny(text, ".-") {
		return nil, errors.New("could be digits or base64, and the message has no schema; say which under `encodings` (text or base64)")
	}
	if !d.number.Parse(text) {
		return nil, errNotNumber
	}
	return &d.number, nil
}

var errNotNumber = errors.New("is not a number; give the column another type under `types`")

func (d *numberDecoder) decodeVariableScale(token []byte) error {
	var value []byte
	scale, scaleGiven := 0, false
	d.scanner.ResetBytes(token)
	err := d.scanner.ObjBytes(func(s *jx.Decoder, key []byte) (err error) {
		switch string(key) {
		case "scale":
			scale, err = s.Int()
			scaleGiven = true
		case "value":
			value, err = s.Raw()
		default:
			err = errNotNumber
		}
		return err
	})
	if err != nil || value == nil || !scaleGiven {
		return errNotNumber
	}
	return d.decodeUnscaled(value, scale)
}

func (d *numberDecoder) decodeUnscaled(token []byte, scale int) error {
	unscaled, err := d.binary.decode(token, cdc.Base64)
	if err != nil {
		return err
	}
	if len(unscaled) == 0 || len(unscaled) > maxUnscaledBytes || scale > exactnum.MaxExponent || scale < -exactnum.MaxExponent {
		return errNotNumber
	}
	var buffer [20]byte
	var digits []byte
	if len(unscaled) <= 8 {
		digits = strconv.AppendInt(buffer[:0], signed(unscaled), 10)
	} else {
		wide := new(big.Int).SetBytes(unscaled)
		if unscaled[0] >= 0x80 {
			wide.Sub(wide, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
		}
		digits = wide.Append(nil, 10)
	}
	d.number.Parse(digits)
	d.number.Exponent = -scale
	return nil
}

// smallUnscaled reads a string of base64 that holds from one to seven bytes.
func (d *numberDecoder) smallUnscaled(token []byte) (int64, bool) {
	unscaled, err := d.binary.decode(token, cdc.Base64)
	if err != nil || len(unscaled) == 0 || len(unscaled) > 7 {
		return 0, false
	}
	return signed(unscaled), true
}

// signed reads from one to eight bytes of two's complement, the highest first.
func signed(bytes []byte) int64 {
	n := int64(int8(bytes[0]))
	for _, b := range bytes[1:] {
		n = n<<8 | int64(b)
	}
	return n
}

func integerReader(wire Wire, target cdc.Type) Reader {
	decoder, unused := newNumberDecoder(wire, target), 64-target.IntegerBits()
	return func(token []byte, column *rows.Vector) error {
		n, ok := SmallInteger(token)
		if !ok {
			number, err := decoder.decode(token)
			if err != nil {
				return err
			}
			n, ok = number.Int64()
		}
		if !ok || n<<unused>>unused != n {
			return errDoesNotFit(target)
		}
		column.Append64(uint64(n))
		return nil
	}
}

func decimalReader(wire Wire, target cdc.Type) Reader {
	decoder := newNumberDecoder(wire, target)
	return func(token []byte, column *rows.Vector) error {
		text := token
		if token[0] == '"' && decoder.wire.Encoding != cdc.Base64 {
			text = token[1 : len(token)-1]
		}
		if n, scale, ok := shortFraction(text); ok && scale <= target.Scale {
			if zeros := target.Scale - scale; zeros <= smallDigits-8 && n < powersOfTen[min(max(target.Precision-zeros, 0), 8)] {
				column.Append128(0, uint64(n*powersOfTen[zeros]))
				return nil
			}
		}
		if decoder.wire.Encoding == cdc.Base64 && decoder.wire.Digits == target.Scale && token[0] == '"' {
			if n, ok := decoder.smallUnscaled(token); ok && max(n, -n) < powersOfTen[min(target.Precision, smallDigits)] {
				column.Append128(uint64(n>>63), uint64(n))
				return nil
			}
		}
		number, err := decoder.decode(token)
		if err != nil {
			return err
		}
		high, low, ok := number.Unscaled(target.Precision, target.Scale)
		if !ok {
			return errDoesNotFit(target)
		}
		column.Append128(high, low)
		return nil
	}
}

// digitsOf spells a Numeric or LargeInt. Equal values of one wire type get equal text.
func digitsOf(wire Wire, target cdc.Type) converter {
	decoder := newNumberDecoder(wire, target)
	hasScale := isNumber(wire.Type) && wire.Type.ID != cdc.Numeric
	var text []byte
	return func(token []byte) ([]byte, error) {
		number, err := decoder.decode(token)
		switch {
		case err != nil:
			return nil, err
		case isFloat(wire.Type):
			f, ok := decoder.float(number, wire.Type.ID)
			if !ok {
				return nil, errDoesNotFit(wire.Type)
			}
			text = exactnum.AppendFloat(text[:0], f, floatBits(wire.Type.ID))
			number.Parse(text)
		case hasScale:
			number.Rescale(wire.Type.Scale) // a value that is finer than its type keeps its digits
		}
		if target.ID == cdc.LargeInt && !number.IsInt128() {
			return nil, errDoesNotFit(target)
		}
		text = number.AppendPlain(text[:0])
		return text, nil
	}
}

// numberText spells a number as a String. Text that is no number, such as NAN, stays as it is.
func numberText(wire Wire) converter {
	spell := digitsOf(wire, cdc.Type{ID: cdc.Numeric})
	if isFloat(wire.Type) {
		spell = floatText(wire)
	}
	var unquoter Unquoter
	return func(token []byte) ([]byte, error) {
		text, err := spell(token)
		if err == nil {
			return text, nil
		}
		if _, named := nonFinite(token, wire); named || token[0] == '"' && wire.Encoding != cdc.Base64 {
			return unquoter.utf8Text(token)
		}
		return nil, err
	}
}
