package jsonvalue

import (
	"bytes"
	"errors"
	"fmt"
	"math"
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

var errNotNumber = errors.New("is not a number; give the column another type under `columns`")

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
		small := int64(int8(unscaled[0]))
		for _, b := range unscaled[1:] {
			small = small<<8 | int64(b)
		}
		digits = strconv.AppendInt(buffer[:0], small, 10)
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

func errDoesNotFit(target cdc.Type) error {
	return fmt.Errorf("does not fit %s exactly; give the column a wider type under `columns`", target)
}

// SmallInteger parses the usual integer token, of at most 18 digits.
func SmallInteger(token []byte) (n int64, ok bool) {
	digits := token
	if len(token) > 0 && token[0] == '-' {
		digits = token[1:]
	}
	if len(digits) == 0 || len(digits) > 18 {
		return 0, false
	}
	for _, c := range digits {
		if c < '0' || c > '9' {
			return 0, false
		}
		n = n*10 + int64(c-'0')
	}
	if token[0] == '-' {
		n = -n
	}
	return n, true
}

func readBooleanAsInteger(token []byte, column *rows.Vector) error {
	switch string(token) {
	case "true":
		column.Append64(1)
	case "false":
		column.Append64(0)
	default:
		return errors.New("is not the boolean that its schema promises")
	}
	return nil
}

func integerReader(wire Wire, target cdc.Type) Reader {
	if wire.Type.ID == cdc.Boolean {
		return readBooleanAsInteger
	}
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

func numericReader(wire Wire, target cdc.Type) Reader {
	decoder := newNumberDecoder(wire, target)
	var text []byte
	return func(token []byte, column *rows.Vector) error {
		number, err := decoder.decode(token)
		if err != nil {
			return err
		}
		text = number.AppendPlain(text[:0])
		column.AppendBytes(text)
		return nil
	}
}

func floatReader(wire Wire, target cdc.Type) Reader {
	decoder := newNumberDecoder(wire, target)
	store := func(f float64, column *rows.Vector) {
		if target.ID == cdc.Float {
			column.Append32(math.Float32bits(float32(f)))
		} else {
			column.Append64(math.Float64bits(f))
		}
	}
	var text []byte
	return func(token []byte, column *rows.Vector) error {
		switch string(token) {
		case `"NaN"`:
			store(math.NaN(), column)
			return nil
		case `"Infinity"`:
			store(math.Inf(1), column)
			return nil
		case `"-Infinity"`:
			store(math.Inf(-1), column)
			return nil
		}
		number, err := decoder.decode(token)
		if err != nil {
			return err
		}
		if f, ok := number.Float64(); ok && target.ID == cdc.Double {
			store(f, column)
			return nil
		}
		// Without a schema, 17 digits with a fraction are how a double is printed; in an integer they are digits.
		isPrintedDouble := wire.Type.ID == cdc.Double ||
			wire.Type.ID == 0 && number.Exponent != 0 && len(number.Digits) <= 17
		text = number.AppendScientific(text[:0])
		f, ok := toFloat(number, text, target.ID, wire.Type.ID == cdc.Float, isPrintedDouble)
		if !ok {
			return errDoesNotFit(target)
		}
		store(f, column)
		return nil
	}
}

// toFloat returns the float that a number stands for. A number that is no printed float of that width
// must keep all its digits.
func toFloat(number *exactnum.Number, text []byte, target cdc.TypeID, isPrintedSingle, isPrintedDouble bool) (float64, bool) {
	double, err := strconv.ParseFloat(string(text), 64)
	if err != nil || double == 0 && len(number.Digits) > 0 {
		return 0, false
	}
	if target == cdc.Double {
		return double, isPrintedSingle || isPrintedDouble || number.IsRoundingOf(double)
	}
	single, err := strconv.ParseFloat(string(text), 32)
	return single, err == nil && (isPrintedSingle || isPrintedDouble && single == double || number.IsRoundingOf(single))
}
