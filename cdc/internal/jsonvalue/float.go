package jsonvalue

import (
	"math"
	"strconv"

	"sidereal/cdc"
	"sidereal/cdc/internal/rows"
	"sidereal/internal/exactnum"
)

func floatBits(id cdc.TypeID) int {
	if id == cdc.Float {
		return 32
	}
	return 64
}

// nonFinite knows the names that Jackson gives to floats, and Debezium to decimals.
func nonFinite(token []byte, wire Wire) (f float64, ok bool) {
	switch string(token) {
	case `"NaN"`, `"NAN"`:
		return math.NaN(), true
	case `"Infinity"`:
		return math.Inf(1), wire.Encoding != cdc.Base64 // in which it is a number like any other
	case `"POSITIVE_INFINITY"`:
		return math.Inf(1), true
	case `"-Infinity"`, `"NEGATIVE_INFINITY"`:
		return math.Inf(-1), true
	}
	return 0, false
}

func floatReader(wire Wire, target cdc.Type) Reader {
	decoder, isDouble := newNumberDecoder(wire, target), target.ID == cdc.Double && wire.Type.ID != cdc.Float
	return func(token []byte, column *rows.Vector) error {
		if n, scale, ok := shortFraction(token); ok && isDouble {
			// Both are exact as doubles, so one division rounds correctly.
			column.Append64(math.Float64bits(float64(n) / float64(powersOfTen[scale])))
			return nil
		}
		f, err := decoder.decodeFloat(token, &target)
		switch {
		case err != nil:
			return err
		case target.ID == cdc.Float:
			column.Append32(math.Float32bits(float32(f)))
		default:
			column.Append64(math.Float64bits(f))
		}
		return nil
	}
}

func floatText(wire Wire) converter {
	decoder := newNumberDecoder(wire, wire.Type)
	var text []byte
	return func(token []byte) ([]byte, error) {
		f, err := decoder.decodeFloat(token, &wire.Type)
		text = exactnum.AppendFloat(text[:0], f, floatBits(wire.Type.ID))
		return text, err
	}
}

func (d *numberDecoder) decodeFloat(token []byte, target *cdc.Type) (float64, error) {
	if token[0] == '"' {
		if f, ok := nonFinite(token, d.wire); ok {
			return f, nil
		}
	}
	number, err := d.decode(token)
	if err != nil {
		return 0, err
	}
	f, ok := d.float(number, target.ID)
	if !ok {
		return 0, errDoesNotFit(*target)
	}
	return f, nil
}

// float returns the float that a number stands for. A number that is no printed float of that width
// must keep all its digits.
func (d *numberDecoder) float(number *exactnum.Number, target cdc.TypeID) (float64, bool) {
	source := &d.wire.Type
	if f, ok := number.Float64(); ok && target == cdc.Double && source.ID != cdc.Float {
		return f, true
	}
	if source.IntegerBits() > 0 {
		// Beyond these limits some integers are exact too, but would print with other digits.
		limit := int64(1 << 53)
		if target == cdc.Float {
			limit = 1 << 24
		}
		n, ok := number.Int64()
		return float64(n), ok && -limit <= n && n <= limit
	}
	d.text = number.AppendScientific(d.text[:0])
	parse := func(bits int) (float64, bool) {
		f, err := strconv.ParseFloat(string(d.text), bits)
		return f, err == nil && (f != 0 || len(number.Digits) == 0)
	}
	if source.ID == cdc.Float {
		return parse(32)
	}
	// Without a schema, 17 digits with a fraction are how a double is printed; in an integer they are digits.
	isPrintedDouble := source.ID == cdc.Double || source.ID == 0 && number.Exponent != 0 && len(number.Digits) <= 17
	double, ok := parse(64)
	if target == cdc.Double || !ok {
		return double, ok && (isPrintedDouble || number.IsRoundingOf(double))
	}
	single, ok := parse(32)
	return single, ok && (isPrintedDouble && single == double || number.IsRoundingOf(single))
}
