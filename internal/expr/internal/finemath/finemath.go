// Package finemath computes powers and logarithms with about 100 bits, and rounds once.
//
// Java's results are nearly always the nearest floats. Those of package math are often a step away, which shows: its
// Log10(1000) is below 3.
package finemath

import "math"

// pair is the sum of two floats, of which the second is below the last bit of the first.
type pair struct{ high, low float64 }

var (
	ln2  = pair{math.Ln2, math.Ln2 - 0x1.62e42fefa39efp-1}
	ln10 = log(10)
)

func sum(a, b float64) pair {
	high := a + b
	taken := high - a
	return pair{high, (a - (high - taken)) + (b - taken)}
}

func (a pair) plus(b pair) pair {
	s := sum(a.high, b.high)
	return sum(s.high, s.low+a.low+b.low)
}

func (a pair) times(b pair) pair {
	high := float64(a.high * b.high) // the conversion keeps the product from being fused into what follows
	return sum(high, math.FMA(a.high, b.high, -high)+a.high*b.low+a.low*b.high)
}

func (a pair) over(b pair) pair {
	first := a.high / b.high
	return sum(first, a.plus(b.times(pair{high: -first})).high/b.high)
}

// expm1 takes a number between -1 and 1.
func expm1(x pair) pair {
	const halvings, terms = 6, 10
	x = x.times(pair{high: 1.0 / (1 << halvings)})
	var series pair
	for n := float64(terms); n > 0; n-- {
		series = series.plus(pair{high: 1}).times(x).over(pair{high: n})
	}
	for range halvings {
		series = series.times(series.plus(pair{high: 2}))
	}
	return series
}

func exp(x pair) float64 {
	twos := math.Round(x.high / math.Ln2)
	return math.Ldexp(expm1(x.plus(ln2.times(pair{high: -twos}))).plus(pair{high: 1}).high, int(twos))
}

// log corrects package math's by a step of Newton's method.
func log(x float64) pair {
	fraction, twos := math.Frexp(x)
	if fraction < math.Sqrt2/2 {
		fraction, twos = 2*fraction, twos-1
	}
	guess := math.Log(fraction)
	correction := expm1(pair{high: -guess}).times(pair{high: fraction}).plus(pair{high: fraction - 1})
	return correction.plus(pair{high: guess}).plus(ln2.times(pair{high: float64(twos)}))
}

// ordinary reports whether a number is finite and above zero.
func ordinary(x float64) bool { return x > 0 && x <= math.MaxFloat64 }

// beyondRange is a power of e that no float reaches.
const beyondRange = 800

// Exp returns e to the power of x.
func Exp(x float64) float64 {
	if math.Abs(x) < beyondRange {
		return exp(pair{high: x})
	}
	return math.Exp(x)
}

// Log returns the natural logarithm.
func Log(x float64) float64 {
	if !ordinary(x) {
		return math.Log(x)
	}
	return log(x).high
}

// Log10 returns the decimal logarithm.
func Log10(x float64) float64 {
	if !ordinary(x) {
		return math.Log(x)
	}
	return log(x).over(ln10).high
}

// Pow returns x to the power of y, with Java's special cases.
func Pow(x, y float64) float64 {
	switch size := math.Abs(x); {
	case size == 1 && (math.IsNaN(y) || math.IsInf(y, 0)):
		return math.NaN()
	case y == 2:
		return x * x
	case y == 0.5 && x > 0:
		return math.Sqrt(x)
	case !ordinary(size) || x < 0 && y != math.Trunc(y) || !(math.Abs(y*math.Log(size)) < beyondRange):
		return math.Pow(x, y)
	case x < 0 && math.Mod(y, 2) != 0:
		return -Pow(size, y)
	default:
		return exp(log(size).times(pair{high: y}))
	}
}
