package exactnum

import (
	"bytes"
	"math"
	"strconv"
)

// AppendJavaFloat writes a float of so many bits as Java's toString does: 1.0, 0.001, 1.0E7, NaN, -Infinity.
func AppendJavaFloat(dst []byte, f float64, bits int) []byte {
	if math.IsNaN(f) {
		return append(dst, "NaN"...)
	} else if math.Signbit(f) {
		dst, f = append(dst, '-'), -f
	}
	switch {
	case math.IsInf(f, 0):
		return append(dst, "Infinity"...)
	case f < 1e7 && f == math.Trunc(f):
		return append(strconv.AppendInt(dst, int64(f), 10), ".0"...)
	case f < 1e7 && f >= 1e-3:
		return strconv.AppendFloat(dst, f, 'f', -1, bits)
	}
	var buffer [32]byte
	digits, exponent := javaDigits(buffer[:0], f, bits)
	if len(digits) == 1 {
		digits = append(digits, '0')
	}
	dst = append(append(dst, digits[0], '.'), digits[1:]...)
	return strconv.AppendInt(append(dst, 'E'), int64(exponent), 10)
}

// javaDigits returns the digits of a positive float, and the power of ten of the first. They are the fewest that tell it
// from its neighbours, except that Java up to 18 keeps more of a whole number below 2^63, and two of the smallest floats.
func javaDigits(buffer []byte, f float64, bits int) (digits []byte, exponent int) {
	if f >= 1<<63 || f != math.Trunc(f) {
		text := strconv.AppendFloat(buffer, f, 'e', -1, bits)
		if text[1] == 'e' {
			text = strconv.AppendFloat(buffer, f, 'e', 1, bits)
		}
		mantissa, power, _ := bytes.Cut(text, []byte("e"))
		exponent, _ = strconv.Atoi(string(power))
		return append(mantissa[:1], mantissa[2:]...), exponent
	}
	significant := 53
	if bits == 32 {
		significant = 24
	}
	unit := uint64(1)
	for spare := math.Ilogb(f) - significant - 1; spare > 0 && unit*10 <= 1<<spare; {
		unit *= 10
	}
	digits = strconv.AppendUint(buffer, (uint64(f)+unit/2)/unit*unit, 10)
	return bytes.TrimRight(digits, "0"), len(digits) - 1
}
