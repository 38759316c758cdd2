// Package exactnum reads decimal text without rounding it, and without allocating once warm.
package exactnum

import (
	"bytes"
	"math"
	"math/bits"
	"strconv"
)

// MaxExponent bounds a number's exponent, and so the length of its plain text.
// Postgres' widest numbers stay within it.
const MaxExponent = 200_000

// Number is Digits times ten to the power of Exponent.
type Number struct {
	Negative bool
	// Digits has no leading zero, and is empty for zero. Trailing zeros are kept, as they tell the scale.
	Digits   []byte
	Exponent int
}

// Parse reads text such as -12, 0.50 or 2.7E-8, and reports whether it is a number.
func (n *Number) Parse(text []byte) bool {
	n.Negative, n.Digits, n.Exponent = false, n.Digits[:0], 0
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		n.Negative, text = text[0] == '-', text[1:]
	}
	sawDigit, sawPoint := false, false
	for i, c := range text {
		switch {
		case '0' <= c && c <= '9':
			sawDigit = true
			if c != '0' || len(n.Digits) > 0 {
				n.Digits = append(n.Digits, c)
			}
			if sawPoint {
				n.Exponent--
			}
		case c == '.' && !sawPoint:
			sawPoint = true
		case c == 'e' || c == 'E':
			exponent, err := strconv.Atoi(string(text[i+1:]))
			n.Exponent += exponent
			return sawDigit && err == nil && -MaxExponent <= exponent && exponent <= MaxExponent
		default:
			return false
		}
	}
	return sawDigit
}

// Unscaled returns the number times ten to the power of scale as a 128-bit two's complement, if that
// is an integer of at most precision digits. Precision is at most 38.
func (n *Number) Unscaled(precision, scale int) (high, low uint64, ok bool) {
	digits, zeros := n.Digits, n.Exponent+scale
	if len(digits) == 0 {
		return 0, 0, true
	}
	for ; zeros < 0; zeros++ {
		if digits[len(digits)-1] != '0' {
			return 0, 0, false
		}
		digits = digits[:len(digits)-1]
	}
	if len(digits)+zeros > precision {
		return 0, 0, false
	}
	for i := range len(digits) + zeros {
		var digit, overflow, carry uint64
		if i < len(digits) {
			digit = uint64(digits[i] - '0')
		}
		overflow, low = bits.Mul64(low, 10)
		low, carry = bits.Add64(low, digit, 0)
		high = high*10 + overflow + carry
	}
	if n.Negative {
		var borrow uint64
		low, borrow = bits.Sub64(0, low, 0)
		high = -high - borrow
	}
	return high, low, true
}

// Rescale gives the number exactly scale fraction digits, unless that would change its value.
func (n *Number) Rescale(scale int) bool {
	zeros := n.Exponent + scale
	if len(n.Digits) > 0 {
		if zeros < 0 && len(bytes.TrimRight(n.Digits, "0")) > len(n.Digits)+zeros {
			return false
		}
		n.Digits = n.Digits[:len(n.Digits)+min(zeros, 0)]
		for range zeros {
			n.Digits = append(n.Digits, '0')
		}
	}
	n.Exponent = -scale
	return true
}

// IsInt128 reports whether the number is an integer that 128 bits hold, and if so leaves it without a fraction.
func (n *Number) IsInt128() bool {
	const twoTo127 = "170141183460469231731687303715884105728"
	if len(n.Digits) > 0 && len(n.Digits)+n.Exponent > len(twoTo127) || !n.Rescale(0) {
		return false
	}
	return len(n.Digits) < len(twoTo127) || string(n.Digits) < twoTo127 || n.Negative && string(n.Digits) == twoTo127
}

// Int64 returns the number if it is an integer that fits.
func (n *Number) Int64() (int64, bool) {
	high, low, ok := n.Unscaled(19, 0)
	return int64(low), ok && int64(high) == int64(low)>>63
}

// Float64 returns the nearest double if that is quick to find, in which case it keeps every digit:
// up to 15 digits and powers of ten up to 22 are exact as doubles, so one division rounds correctly.
func (n *Number) Float64() (f float64, ok bool) {
	if len(n.Digits) > 15 || n.Exponent > 0 || n.Exponent < -22 {
		return 0, false
	}
	var whole int64
	for _, digit := range n.Digits {
		whole = whole*10 + int64(digit-'0')
	}
	if f = float64(whole) / math.Pow10(-n.Exponent); n.Negative {
		f = -f
	}
	return f, true
}

// IsRoundingOf reports whether f, printed with as many significant digits as the number has, is the
// number: whether storing f in its place loses none of its digits.
func (n *Number) IsRoundingOf(f float64) bool {
	significant := bytes.TrimRight(n.Digits, "0")
	if len(significant) == 0 {
		return f == 0
	}
	var text, digits [40]byte
	printed := Number{Digits: digits[:0]}
	return printed.Parse(strconv.AppendFloat(text[:0], math.Abs(f), 'e', len(significant)-1, 64)) &&
		bytes.Equal(printed.Digits, significant) &&
		len(printed.Digits)+printed.Exponent == len(n.Digits)+n.Exponent
}

// AppendPlain writes the number with no exponent, keeping its scale.
func (n *Number) AppendPlain(dst []byte) []byte {
	if len(n.Digits) == 0 {
		return AppendScaled(dst, []byte{'0'}, max(0, -n.Exponent))
	}
	if n.Negative {
		dst = append(dst, '-')
	}
	dst = AppendScaled(dst, n.Digits, max(0, -n.Exponent))
	for range n.Exponent {
		dst = append(dst, '0')
	}
	return dst
}

// AppendScientific writes the number as digits and an exponent, keeping the sign of a zero.
func (n *Number) AppendScientific(dst []byte) []byte {
	if n.Negative {
		dst = append(dst, '-')
	}
	dst = append(append(append(dst, '0'), n.Digits...), 'e')
	return strconv.AppendInt(dst, int64(n.Exponent), 10)
}

// AppendScaled appends unsigned digits with a point before the last scale of them.
func AppendScaled(dst, digits []byte, scale int) []byte {
	if scale == 0 {
		return append(dst, digits...)
	}
	if whole := len(digits) - scale; whole > 0 {
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	}
	dst = append(dst, "0."...)
	for range scale - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}
