package expr

import (
	"errors"
	"math"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/shopspring/decimal"

	"sidereal/cdc"
)

var arithmeticFunctions = map[string]function{
	"+": {".|.", arithmetic}, "-": {".|.", arithmetic}, "*": {"..", arithmetic}, "/": {"..", arithmetic},
	"%": {"nn", remainder}, "MOD": {"nn", remainder},
}

var errDivisionByZero = errors.New("division by zero; to get NULL instead, divide by NULLIF(…, 0)")

func arithmetic(c *call) *node {
	if len(c.args) == 1 {
		return c.signed(c.args[0])
	}
	x, y := c.args[0], c.args[1]
	switch {
	case x.ID == nullID && y.ID == nullID:
		return x
	case x.ID == nullID && isNumber(y.Type):
		x = x.as(y.Type)
	case y.ID == nullID && isNumber(x.Type):
		y = y.as(x.Type)
	case !isNumber(x.Type) || !isNumber(y.Type):
		return c.temporalArithmetic(x, y)
	}
	return c.calculate(c.name[0], x, y)
}

func (c *call) signed(x *node) *node {
	switch t := x.Type; {
	case !isNumber(t) && !isInterval(t) && t.ID != nullID:
		return c.mismatch("it takes a number or an INTERVAL")
	case c.name == "+":
		return x
	case isFloat(t):
		return apply1(c, t, x, total(func(f float64) float64 { return -f }))
	case t.ID == cdc.Decimal:
		return apply1(c, t, x, total(decimal128.Num.Negate))
	case isWide(t):
		return c.calculate('-', constantOf(intType, int64(0)), x)
	default:
		return apply1(c, t, x, total(func(n int64) int64 { return wrap(-n, t.IntegerBits()) }))
	}
}

// wrap keeps the low bits of an integer, as Java does on overflow. With 0 bits it keeps all.
func wrap(n int64, bits int) int64 {
	unused := (64 - bits) & 63
	return n << unused >> unused
}

// remainder is of the divisor's type, unless that would lose a fraction.
func remainder(c *call) *node {
	x, y := c.args[0], c.args[1]
	if isFloat(x.Type) || isFloat(y.Type) {
		return c.mismatch("CAST a FLOAT or DOUBLE to a DECIMAL")
	}
	result := c.calculate('%', x, y)
	if x.Scale == 0 && y.Scale == 0 && !isWide(result.Type) {
		return c.convert(result, y.Type)
	}
	return result
}

// calculate applies one of + - * / % to two numbers.
func (c *call) calculate(operator byte, x, y *node) *node {
	t, _ := branchType(x.Type, y.Type)
	switch {
	case t.ID == cdc.Decimal:
		return c.calculateDecimals(operator, c.convert(x, asDecimal(x.Type)), c.convert(y, asDecimal(y.Type)))
	case isWide(t):
		return apply2(c, numberType, c.convert(x, numberType), c.convert(y, numberType), func(a, b string) (string, error) {
			d, err := calculateExact(operator, wideValue(a), wideValue(b))
			if err != nil {
				return "", err
			} else if operator == '/' {
				d = wideValue(d.String()) // without the zeros that fill its 38 digits
			}
			return formatWide(d)
		})
	case isFloat(t):
		return apply2(c, t, c.convert(x, t), c.convert(y, t), func(a, b float64) (float64, error) {
			return narrow(calculateFloats(operator, a, b), t.ID), nil
		})
	}
	bits := t.IntegerBits()
	return apply2(c, t, x, y, func(a, b int64) (int64, error) {
		switch {
		case operator == '+':
			return wrap(a+b, bits), nil
		case operator == '-':
			return wrap(a-b, bits), nil
		case operator == '*':
			return wrap(a*b, bits), nil
		case b == 0:
			return 0, errDivisionByZero
		case operator == '/':
			return wrap(a/b, bits), nil
		}
		return a % b, nil
	})
}

func calculateFloats(operator byte, a, b float64) float64 {
	switch operator {
	case '+':
		return a + b
	case '-':
		return a - b
	case '*':
		return a * b
	}
	return a / b
}

// narrow rounds to a FLOAT, if that is the type. After one operation in 64 bits, that is the result in 32.
func narrow(f float64, id cdc.TypeID) float64 {
	if id == cdc.Float {
		return float64(float32(f))
	}
	return f
}

func calculateExact(operator byte, a, b decimal.Decimal) (decimal.Decimal, error) {
	switch {
	case operator == '+':
		return a.Add(b), nil
	case operator == '-':
		return a.Sub(b), nil
	case operator == '*':
		return a.Mul(b), nil
	case b.IsZero():
		return b, errDivisionByZero
	case operator == '/':
		return divide(a, b), nil
	}
	return a.Mod(b), nil
}

// decimalResult has Flink's rules for precision and scale. Beyond 38 digits the fraction gives way, down to 6.
func decimalResult(operator byte, a, b cdc.Type) cdc.Type {
	whole, scale := max(wholeDigits(a), wholeDigits(b))+1, max(a.Scale, b.Scale)
	switch operator {
	case '*':
		whole, scale = wholeDigits(a)+wholeDigits(b)+1, a.Scale+b.Scale
	case '/':
		whole, scale = wholeDigits(a)+b.Scale, max(6, a.Scale+b.Precision+1)
	case '%':
		whole = min(wholeDigits(a), wholeDigits(b))
	}
	if whole+scale > cdc.MaxDecimalPrecision {
		return decimalOf(cdc.MaxDecimalPrecision, max(cdc.MaxDecimalPrecision-whole, min(scale, 6)))
	}
	return decimalOf(whole+scale, scale)
}

func (c *call) calculateDecimals(operator byte, x, y *node) *node {
	t := decimalResult(operator, x.Type, y.Type)
	return apply2(c, t, x, y, func(a, b decimal128.Num) (decimal128.Num, error) {
		m, smallA := small(a)
		if n, smallB := small(b); smallA && smallB {
			if result, ok := calculateSmall(operator, m, x.Scale, n, y.Scale, t.Scale); ok {
				return fitSmall(result, t)
			}
		}
		d, err := calculateExact(operator, exactValue(a, x.Scale), exactValue(b, y.Scale))
		if err != nil {
			return a, err
		}
		return fitDecimal(d, t)
	})
}

// calculateSmall gives up if 64 bits do not hold a step, or the divisor is zero.
func calculateSmall(operator byte, a int64, scaleA int, b int64, scaleB, scale int) (int64, bool) {
	switch operator {
	case '*':
		product, ok := smallProduct(a, b)
		result, shifted := shiftSmall(product, scale-scaleA-scaleB)
		return result, ok && shifted
	case '/':
		places := scale - scaleA + scaleB
		if a, ok := shiftSmall(a, places); ok && places >= 0 && b != 0 {
			return roundedQuotient(a, b), true
		}
		return 0, false
	}
	common := max(scaleA, scaleB)
	a, okA := shiftSmall(a, common-scaleA)
	b, okB := shiftSmall(b, common-scaleB)
	switch {
	case !okA || !okB:
		return 0, false
	case operator == '+':
		return shiftSmall(a+b, scale-common)
	case operator == '-':
		return shiftSmall(a-b, scale-common)
	case b == 0:
		return 0, false
	}
	return shiftSmall(a%b, scale-common)
}

// truncateFloat is Java's cast: NaN gives 0, and what is out of range the nearest int or long.
func truncateFloat(f float64, bits int) int64 {
	limit := int64(math.MaxInt32)
	if bits == 64 {
		limit = math.MaxInt64
	}
	switch {
	case math.IsNaN(f):
		return 0
	case f >= float64(limit):
		return wrap(limit, bits)
	case f <= float64(-limit-1):
		return wrap(-limit-1, bits)
	}
	return wrap(int64(f), bits)
}
