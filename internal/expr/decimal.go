package expr

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/shopspring/decimal"

	"sidereal/cdc"
	"sidereal/internal/exactnum"
)

// Decimals are computed in 64 bits while their values allow it, and otherwise as a decimal.Decimal.

var powersOfTen = [...]int64{1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

// maxSmall bounds what counts as small, so that the sum of two such numbers has no overflow.
const maxSmall = 1<<62 - 1

func small(n decimal128.Num) (int64, bool) {
	low := int64(n.LowBits())
	return low, n.HighBits() == low>>63 && low >= -maxSmall && low <= maxSmall
}

func magnitude(n int64) uint64 { return uint64(max(n, -n)) }

func smallProduct(a, b int64) (int64, bool) {
	high, low := bits.Mul64(magnitude(a), magnitude(b))
	return a * b, high == 0 && low <= maxSmall
}

// shiftSmall moves the point to the right by some places, and rounds halves away from zero.
func shiftSmall(n int64, places int) (int64, bool) {
	switch {
	case max(places, -places) >= len(powersOfTen):
		return 0, false
	case places >= 0:
		return smallProduct(n, powersOfTen[places])
	}
	return roundedQuotient(n, powersOfTen[-places]), true
}

func roundedQuotient(a, b int64) int64 {
	if 2*magnitude(a%b) < magnitude(b) {
		return a / b
	} else if a < 0 != (b < 0) {
		return a/b - 1
	}
	return a/b + 1
}

// fitSmall takes a number of the type's scale. As everywhere in Flink, one with too many digits becomes NULL.
func fitSmall(n int64, t cdc.Type) (decimal128.Num, error) {
	if t.Precision < len(powersOfTen) && magnitude(n) >= uint64(powersOfTen[t.Precision]) {
		return decimal128.Num{}, errNull
	}
	return decimal128.FromI64(n), nil
}

// fitDecimal rounds halves away from zero.
func fitDecimal(d decimal.Decimal, t cdc.Type) (decimal128.Num, error) {
	unscaled := d.Round(int32(t.Scale)).Coefficient()
	if unscaled.BitLen() < 128 {
		if n := decimal128.FromBigInt(unscaled); n.FitsInPrecision(int32(t.Precision)) {
			return n, nil
		}
	}
	return decimal128.Num{}, errNull
}

func exactValue(n decimal128.Num, scale int) decimal.Decimal {
	return decimal.NewFromBigInt(n.BigInt(), int32(-scale))
}

func rescale(n decimal128.Num, scale int, to cdc.Type) (decimal128.Num, error) {
	if n, ok := small(n); ok {
		if n, ok = shiftSmall(n, to.Scale-scale); ok {
			return fitSmall(n, to)
		}
	}
	return fitDecimal(exactValue(n, scale), to)
}

// decimalToFloat divides, as Flink does for up to 18 digits, although that may round twice.
func decimalToFloat(n decimal128.Num, t cdc.Type) float64 {
	if unscaled, ok := small(n); ok && (t.Precision <= 18 || t.Scale <= 18 && magnitude(unscaled) < 1<<53) {
		return float64(unscaled) / float64(powersOfTen[t.Scale])
	}
	f, _ := strconv.ParseFloat(formatDecimal(n, t.Scale), 64)
	return f
}

func formatDecimal(n decimal128.Num, scale int) string {
	var digitBuffer, textBuffer [48]byte
	digits, text := digitBuffer[:0], textBuffer[:0]
	if n.Sign() < 0 {
		text, n = append(text, '-'), n.Negate()
	}
	if n.HighBits() == 0 {
		digits = strconv.AppendUint(digits, n.LowBits(), 10)
	} else {
		digits = n.BigInt().Append(digits, 10)
	}
	return string(exactnum.AppendScaled(text, digits, scale))
}

var errNotFinite = errors.New("NaN and infinity have no exact value; leave them out with CASE")

// floatValue returns the number that Java prints for a float of so many bits.
func floatValue(f float64, bits int) (decimal.Decimal, error) {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return decimal.Decimal{}, errNotFinite
	}
	return decimal.NewFromString(formatFloat(f, bits))
}

// maxWideDigits bounds a NUMBER that is computed.
const maxWideDigits = exactnum.MaxExponent

var errWideSize = fmt.Errorf("the result has more than %d digits, which is the limit", maxWideDigits)

// wideValue reads a NUMBER or LARGEINT.
func wideValue(text string) decimal.Decimal {
	d, _ := decimal.NewFromString(text)
	return d
}

// formatWide keeps the scale.
func formatWide(d decimal.Decimal) (string, error) {
	if d.NumDigits()+int(max(d.Exponent(), 0)) > maxWideDigits || -d.Exponent() > maxWideDigits {
		return "", errWideSize
	}
	return d.StringFixed(max(-d.Exponent(), 0)), nil
}

// parseExact reads text such as -1.5, .5 or 1e3 between blanks.
func parseExact(text string) (decimal.Decimal, bool) {
	s := scanner{strings.Trim(text, " \t\n")}
	negative := s.sign()
	exponent := int64(0)
	if e := strings.IndexAny(s.rest, "eE"); e >= 0 {
		var err error
		if exponent, err = strconv.ParseInt(s.rest[e+1:], 10, 32); err != nil || magnitude(exponent) > maxWideDigits {
			return decimal.Decimal{}, false
		}
		s.rest = s.rest[:e]
	}
	whole, fraction, _ := strings.Cut(s.rest, ".")
	digits := whole + fraction
	if digits == "" || len(digits) > maxWideDigits || !allDigits(digits) {
		return decimal.Decimal{}, false
	}
	n, _ := new(big.Int).SetString(digits, 10)
	if negative {
		n.Neg(n)
	}
	return decimal.NewFromBigInt(n, int32(exponent)-int32(len(fraction))), true
}

// divide rounds to 38 significant digits, which Flink does before it rounds to a scale.
func divide(a, b decimal.Decimal) decimal.Decimal {
	leading := func(d decimal.Decimal) int32 { return int32(len(d.Abs().Coefficient().String())) + d.Exponent() }
	whole := leading(a) - leading(b)
	if a.Abs().Cmp(b.Abs().Shift(whole)) >= 0 {
		whole++
	}
	return a.DivRound(b, cdc.MaxDecimalPrecision-whole)
}
