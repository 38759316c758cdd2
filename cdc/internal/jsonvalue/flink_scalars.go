package jsonvalue

import (
	"bytes"
	"errors"
	"math"
	"regexp"
	"strconv"

	"sidereal/cdc"
	"sidereal/cdc/internal/rows"
	"sidereal/internal/exactnum"
)

// trimmedText returns a token's text as Java's trim leaves it.
func trimmedText(token []byte) []byte {
	text, _ := new(Unquoter).Text(token) // what is no text is no number or time either
	return bytes.TrimFunc(text, func(r rune) bool { return r <= ' ' })
}

func (f *Flink) readBoolean(token []byte, column *rows.Vector) error {
	if token[0] == 't' || token[0] == 'f' {
		column.AppendBool(token[0] == 't')
		return nil
	}
	text := trimmedText(token)
	isTrue := bytes.EqualFold(text, []byte("true"))
	if !isTrue && !bytes.EqualFold(text, []byte("false")) && string(text) != "0" {
		if err := f.bend("is neither true nor false", "takes it for false", "declare the column TINYINT or STRING"); err != nil {
			return err
		}
	}
	column.AppendBool(isTrue)
	return nil
}

// looseInteger takes blanks around a number. Flink also cuts the fraction off one that is not in quotes.
func (f *Flink) looseInteger(target cdc.Type) Reader {
	unused := 64 - target.IntegerBits()
	return func(token []byte, column *rows.Vector) error {
		var number exactnum.Number
		if !number.Parse(trimmedText(token)) {
			return errUnreadable(target)
		}
		hasFraction := !number.Rescale(0)
		if hasFraction {
			cutDigits(&number, 0)
		}
		n, ok := number.Int64()
		if !ok || n<<unused>>unused != n || hasFraction && (token[0] == '"' || target.IntegerBits() < 32) {
			return errors.New("does not fit " + target.String() + "; declare the column with a wider type")
		} else if hasFraction {
			if err := f.bend("has a fraction", "cuts that off", "declare the column DECIMAL or DOUBLE"); err != nil {
				return err
			}
		}
		column.Append64(uint64(n))
		return nil
	}
}

// cutDigits drops the fraction digits beyond a scale, of which there are some, and reports whether they were half a unit or more.
func cutDigits(n *exactnum.Number, scale int) (half bool) {
	kept := len(n.Digits) + n.Exponent + scale
	half = kept >= 0 && n.Digits[kept] >= '5'
	n.Digits, n.Exponent = n.Digits[:max(kept, 0)], -scale
	return half
}

// addUnit adds one to a number's last digit, away from zero.
func addUnit(n *exactnum.Number) {
	for i := len(n.Digits) - 1; i >= 0; i-- {
		if n.Digits[i] < '9' {
			n.Digits[i]++
			return
		}
		n.Digits[i] = '0'
	}
	n.Digits = append([]byte{'1'}, n.Digits...)
}

// looseDecimal takes blanks around a number. Flink also rounds half up, and gives NULL for one that is too large.
func (f *Flink) looseDecimal(wire Wire, target cdc.Type) Reader {
	decoder := newNumberDecoder(wire, target)
	return func(token []byte, column *rows.Vector) error {
		if wire.Encoding == cdc.Text && token[0] == '"' {
			token = strconv.AppendQuote(nil, string(trimmedText(token)))
		}
		number, err := decoder.decode(token)
		if err != nil {
			return errUnreadable(target)
		}
		isFiner := number.Exponent < -target.Scale && !number.Rescale(target.Scale)
		if isFiner && cutDigits(number, target.Scale) {
			addUnit(number)
		}
		high, low, fits := number.Unscaled(target.Precision, target.Scale)
		if !fits {
			if err = f.bend("is too large for "+target.String(), "gives NULL", "declare the column with more digits"); err == nil {
				column.AppendNull()
			}
			return err
		} else if isFiner {
			if err := f.bend("is finer than "+target.String(), "rounds it", "declare the column with a greater scale"); err != nil {
				return err
			}
		}
		column.Append128(high, low)
		return nil
	}
}

// javaFloat matches what Java reads as a float. The group is what Go reads as the same.
var javaFloat = regexp.MustCompile(`^(?:[+-]?(NaN)|([+-]?Infinity)|([+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|0[xX][0-9a-fA-F.]+[pP][+-]?\d+))[fFdD]?)$`)

// looseFloat takes the nearest float, however many digits a number has.
func (f *Flink) looseFloat(target cdc.Type) Reader {
	return func(token []byte, column *rows.Vector) error {
		text := token
		if token[0] == '"' {
			text = nil
			if parts := javaFloat.FindSubmatch(trimmedText(token)); parts != nil {
				text = bytes.Join(parts[1:], nil)
			}
		}
		value, err := strconv.ParseFloat(string(text), floatBits(target.ID))
		if errors.Is(err, strconv.ErrSyntax) {
			return errUnreadable(target)
		}
		var number exactnum.Number
		if err != nil || value == 0 && number.Parse(text) && len(number.Digits) > 0 {
			if err := f.bend("is out of the range of "+target.String(), "gives zero or infinity", "declare the column DOUBLE or STRING"); err != nil {
				return err
			}
		}
		if target.ID == cdc.Float {
			column.Append32(math.Float32bits(float32(value)))
		} else {
			column.Append64(math.Float64bits(value))
		}
		return nil
	}
}

// looseBytes takes blanks within base64.
func looseBytes(exact Reader) Reader {
	return func(token []byte, column *rows.Vector) error {
		if token[0] != '"' || exact(strconv.AppendQuote(nil, string(bytes.Join(bytes.Fields(trimmedText(token)), nil))), column) != nil {
			return errors.New("is not base64 text; declare the column STRING")
		}
		return nil
	}
}
