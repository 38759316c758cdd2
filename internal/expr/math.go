package expr

import (
	"errors"
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/shopspring/decimal"

	"sidereal/cdc"
	"sidereal/internal/expr/internal/finemath"
)

var mathFunctions = map[string]function{
	"ABS":      {"n", (*call).abs},
	"SIGN":     {"n", (*call).sign},
	"ROUND":    {"n|i", func(c *call) *node { return c.round(false) }},
	"TRUNCATE": {"n|i", func(c *call) *node { return c.round(true) }},
	"FLOOR":    {".|k", func(c *call) *node { return c.floor(false) }},
	"CEIL":     {".|k", func(c *call) *node { return c.floor(true) }},
	"CEILING":  {".|k", func(c *call) *node { return c.floor(true) }},

	"PI":    {"", func(*call) *node { return constantOf(doubleType, math.Pi) }},
	"E":     {"", func(*call) *node { return constantOf(doubleType, math.E) }},
	"POWER": {"nn", ofDoubles(finemath.Pow)},
	"ATAN2": {"nn", ofDoubles(math.Atan2)},
	"LOG": {"n|n", func(c *call) *node {
		if len(c.args) == 1 {
			return ofDouble(finemath.Log).build(c)
		}
		return ofDoubles(func(base, x float64) float64 { return finemath.Log(x) / finemath.Log(base) })(c)
	}},
	"SQRT": ofDouble(func(x float64) float64 { return finemath.Pow(x, 0.5) }),
	"EXP":  ofDouble(finemath.Exp), "LN": ofDouble(finemath.Log), "LOG10": ofDouble(finemath.Log10),
	"LOG2": ofDouble(func(x float64) float64 { return finemath.Log(x) / math.Ln2 }),
	"SIN":  ofDouble(math.Sin), "COS": ofDouble(math.Cos), "TAN": ofDouble(math.Tan),
	"ASIN": ofDouble(math.Asin), "ACOS": ofDouble(math.Acos), "ATAN": ofDouble(math.Atan),
	"SINH": ofDouble(math.Sinh), "COSH": ofDouble(math.Cosh), "TANH": ofDouble(math.Tanh),
	"COT":     ofDouble(func(x float64) float64 { return 1 / math.Tan(x) }),
	"DEGREES": ofDouble(func(x float64) float64 { return x * (180 / math.Pi) }),
	"RADIANS": ofDouble(func(x float64) float64 { return x * (math.Pi / 180) }),

	"BIN": {"i", func(c *call) *node {
		return apply1(c, textType, c.args[0], total(func(n int64) string { return strconv.FormatUint(uint64(n), 2) }))
	}},
	"RAND":         {"|i", (*call).random},
	"RAND_INTEGER": {"i|i", (*call).random},
}

func ofDouble(f func(float64) float64) function {
	return function{"n", func(c *call) *node { return apply1(c, doubleType, c.convert(c.args[0], doubleType), total(f)) }}
}

func ofDoubles(f func(a, b float64) float64) func(*call) *node {
	return func(c *call) *node {
		x, y := c.convert(c.args[0], doubleType), c.convert(c.args[1], doubleType)
		return apply2(c, doubleType, x, y, func(a, b float64) (float64, error) { return f(a, b), nil })
	}
}

// exactly applies a function to a DECIMAL, NUMBER or LARGEINT, and an integer. Only a DECIMAL's result is of the type t.
func (c *call) exactly(t cdc.Type, x, y *node, f func(decimal.Decimal, int64) decimal.Decimal) *node {
	if isWide(x.Type) {
		return apply2(c, numberType, x, y, func(s string, n int64) (string, error) { return formatWide(f(wideValue(s), n)) })
	}
	return apply2(c, t, x, y, func(d decimal128.Num, n int64) (decimal128.Num, error) {
		return fitDecimal(f(exactValue(d, x.Scale), n), t)
	})
}

var zero = constantOf(intType, int64(0))

func (c *call) abs() *node {
	switch x := c.args[0]; {
	case isInteger(x.Type):
		return apply1(c, x.Type, x, total(func(n int64) int64 { return wrap(max(n, -n), x.IntegerBits()) }))
	case isFloat(x.Type):
		return apply1(c, x.Type, x, total(math.Abs))
	case x.ID == cdc.Decimal:
		return apply1(c, x.Type, x, total(decimal128.Num.Abs))
	default:
		return c.exactly(x.Type, x, zero, func(d decimal.Decimal, _ int64) decimal.Decimal { return d.Abs() })
	}
}

func (c *call) sign() *node {
	switch x := c.args[0]; {
	case isInteger(x.Type):
		return apply1(c, x.Type, x, total(func(n int64) int64 { return max(min(n, 1), -1) }))
	case isFloat(x.Type):
		return apply1(c, x.Type, x, total(func(f float64) float64 {
			if f == 0 || math.IsNaN(f) {
				return f
			}
			return math.Copysign(1, f)
		}))
	default:
		t := decimalOf(x.Precision, min(x.Scale, x.Precision-1)) // with room for the 1
		return c.exactly(t, x, zero, func(d decimal.Decimal, _ int64) decimal.Decimal { return decimal.NewFromInt(int64(d.Sign())) })
	}
}

func (c *call) floor(up bool) *node {
	x, ofFloat, ofExact := c.args[0], math.Floor, decimal.Decimal.Floor
	if up {
		ofFloat, ofExact = math.Ceil, decimal.Decimal.Ceil
	}
	switch {
	case len(c.args) == 2 && isTemporal(x.Type):
		return c.floorTime(x, c.args[1].keyword, up)
	case len(c.args) == 2 || !isNumber(x.Type):
		return c.mismatch("it takes a number, or a time and a unit, as in " + c.name + "(placed TO DAY)")
	case isInteger(x.Type):
		return x
	case isFloat(x.Type):
		return apply1(c, x.Type, x, total(ofFloat))
	}
	return c.exactly(decimalOf(x.Precision, 0), x, zero, func(d decimal.Decimal, _ int64) decimal.Decimal { return ofExact(d) })
}

// round takes halves away from zero, or else truncates. A float counts as the number that Java prints for it.
func (c *call) round(truncate bool) *node {
	x, places := c.args[0], c.arg(1, intType, int64(0))
	round := func(d decimal.Decimal, places int64) decimal.Decimal {
		switch {
		case places >= int64(-d.Exponent()):
			return d
		case places < -int64(d.NumDigits())-int64(d.Exponent())-1:
			return decimal.Zero
		case truncate:
			return d.Shift(int32(places)).Truncate(0).Shift(int32(-places))
		}
		return d.Round(int32(places))
	}
	switch {
	case isInteger(x.Type):
		return apply2(c, x.Type, x, places, func(n, places int64) (int64, error) {
			return wrap(wholePart(decimal128.FromBigInt(round(decimal.NewFromInt(n), places).BigInt()), 0), x.IntegerBits()), nil
		})
	case isFloat(x.Type):
		return apply2(c, x.Type, x, places, func(f float64, places int64) (float64, error) {
			d, err := floatValue(f, 64)
			if err != nil {
				return 0, err
			}
			f, _ = parseFloat(round(d, places).String(), floatBits(x.Type)) // which may be infinite
			return f, nil
		})
	}
	t := x.Type
	if n, is := known[int64](places); is && n < int64(t.Scale) && t.ID == cdc.Decimal {
		t = decimalOf(min(1+wholeDigits(t)+int(max(n, 0)), cdc.MaxDecimalPrecision), int(max(n, 0)))
		if n >= 0 && !truncate {
			return c.convert(x, t)
		}
	}
	return c.exactly(t, x, places, round)
}

var errBound = errors.New("the bound of RAND_INTEGER must be from 1 to 2147483647")

func (c *call) random() *node {
	if bounded := c.name == "RAND_INTEGER"; len(c.args) > int(oneIf(bounded)) {
		return c.refuse("a seed gives numbers that depend on the order of all rows, so %s takes none here; leave it out", c.name)
	}
	chance := changing(doubleType, func(b *batch, _ []bool) vector {
		return vector{generate(b.rows, func(int) float64 { return rand.Float64() }), nil, everyRow}
	})
	if len(c.args) == 0 {
		return chance
	}
	return apply2(c, intType, chance, c.args[0], func(f float64, bound int64) (int64, error) {
		if bound < 1 || bound > math.MaxInt32 {
			return 0, errBound
		}
		return int64(f * float64(bound)), nil
	})
}
