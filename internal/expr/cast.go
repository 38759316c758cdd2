package expr

import (
	"errors"
	"math"
	"math/big"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
)

// conversion turns values of one type into those of another, in a column or within a nested value.
type conversion interface {
	// column gives NULL in the place of an error if lenient is set.
	column(c *call, x *node, to cdc.Type, lenient bool) *node
	boxed(value any) (any, error)
}

type converter[A, R any] func(A) (R, error)

func by[A, R any](f func(A) (R, error)) conversion { return converter[A, R](f) }

func (f converter[A, R]) column(c *call, x *node, to cdc.Type, lenient bool) *node {
	if !lenient {
		return apply1(c, to, x, f)
	}
	return apply1(c, to, x, func(value A) (R, error) {
		result, err := f(value)
		return result, forgiven(err)
	})
}

func (f converter[A, R]) boxed(value any) (any, error) {
	if value == nil {
		return nil, nil
	}
	result, err := f(value.(A))
	if errors.Is(err, errNull) {
		return nil, nil
	}
	return result, err
}

// unchanged is the conversion that has nothing to do.
type unchanged struct{}

func (unchanged) column(_ *call, x *node, to cdc.Type, _ bool) *node { return x.as(to) }
func (unchanged) boxed(value any) (any, error)                       { return value, nil }

// convert is CAST.
func (c *call) convert(x *node, to cdc.Type) *node {
	return c.cast(x, c.conversion(x.Type, to), to, false)
}

func (c *call) cast(x *node, how conversion, to cdc.Type, lenient bool) *node {
	if c.err != nil {
		return constantOf(to, nil)
	} else if how == nil {
		c.refuse("there is no CAST from %s to %s%s", spell(x.Type), spell(to), castAdvice(x.Type, to))
		return constantOf(to, nil)
	}
	n := how.column(c, x, to, lenient)
	n.lossless = x.lossless && holds(to, x.Type)
	return n
}

func castAdvice(from, to cdc.Type) string {
	switch {
	case isNumber(from) && isTemporal(to):
		return "; use TO_TIMESTAMP_LTZ(…, 0) for seconds since 1970, or TO_TIMESTAMP_LTZ(…, 3) for milliseconds"
	case isTemporal(from) && isNumber(to):
		return "; use UNIX_TIMESTAMP(CAST(… AS STRING)), or EXTRACT"
	}
	return ""
}

// explicitCast also honours what a declared type says beyond a column's.
func (c *call) explicitCast(x *node, to flinksql.Type, lenient bool) *node {
	how := c.conversion(x.Type, to.Type)
	switch {
	case to.Within(func(part flinksql.Type) bool { return part.Fixed || part.Length > 0 || part.Nanos }):
		return c.refuse("a CAST cannot have CHAR, BINARY, VARBINARY(n) or more than 6 fraction digits within a nested type; write STRING, BYTES or TIMESTAMP(6)")
	case to.Nanos && isText(x.Type) && isTimestamp(to.Type):
		how = c.textToTimestamp(to.Type, true)
	case to.Fixed && max(to.Precision, to.Length) > maxValueBytes:
		return c.refuse("%w", errValueSize)
	case to.ID == cdc.Time && to.Precision == 0 && x.constant:
		return c.floorTime(c.cast(x, how, to.Type, lenient), "SECOND", false)
	case to.ID == cdc.Time:
		to.Precision = max(to.Precision, timeType.Precision) // Flink keeps a row's milliseconds, whatever is declared
	}
	n := c.cast(x, how, to.Type, lenient)
	switch {
	case to.ID == cdc.String && to.Fixed:
		return apply1(c, to.Type, n, total(func(s string) string {
			return s[:offsetOf(s, int64(to.Precision))] + strings.Repeat(" ", max(to.Precision-utf8.RuneCountInString(s), 0))
		}))
	case to.ID == cdc.Bytes && to.Length > 0:
		return apply1(c, to.Type, n, total(func(s string) string {
			if len(s) < to.Length && to.Fixed {
				return s + string(make([]byte, to.Length-len(s)))
			}
			return s[:min(len(s), to.Length)]
		}))
	}
	return n
}

// conversion returns nil if there is none.
func (p *compiler) conversion(from, to cdc.Type) conversion {
	switch {
	case from.ID == nullID, from.ID == to.ID && from.Scale == to.Scale && !from.Nested() && holds(to, from):
		return unchanged{}
	case to.ID == cdc.String:
		return p.toText(from, to.Precision)
	case to.ID == cdc.JSON:
		return p.toJSON(from)
	case isText(from), isWide(from) && isNumber(to):
		return p.fromText(to)
	case from.Nested() && from.ID == to.ID:
		return p.partwise(from, to)
	case isTemporal(from) && isTemporal(to):
		return p.betweenTimes(from, to)
	case isNumber(from) && to.ID == cdc.Boolean:
		return numberToBoolean(from)
	case from.ID == cdc.Boolean && isNumber(to):
		return chain(by(total(oneIf)), p.conversion(intType, to))
	case isNumber(from) && isWide(to):
		return chain(p.toText(from, 0), p.fromText(to))
	case isNumber(from) && isNumber(to):
		return betweenNumbers(from, to)
	}
	return nil
}

// boxedConversion takes any value but NULL. It is slower than a converter, and so is for the rarer casts.
type boxedConversion func(any) (any, error)

func (f boxedConversion) boxed(value any) (any, error) {
	if value == nil {
		return nil, nil
	}
	return f(value)
}

func (f boxedConversion) column(c *call, x *node, to cdc.Type, lenient bool) *node {
	return applyBoxed(c, to, []*node{x}, 1, func(v list) (any, error) {
		result, err := f(v[0])
		if lenient {
			err = forgiven(err)
		}
		return result, err
	})
}

// forgiven makes NULL of an error, unless Flink has a value there, which NULL would bend.
func forgiven(err error) error {
	if err == nil || errors.Is(err, errFinerThanMicros) || errors.Is(err, errYear) || errors.Is(err, errNotUTF8) {
		return err
	}
	return errNull
}

func chain(first, second conversion) conversion {
	return boxedConversion(func(value any) (any, error) {
		value, err := first.boxed(value)
		if err != nil {
			return nil, err
		}
		return second.boxed(value)
	})
}

func (p *compiler) partwise(from, to cdc.Type) conversion {
	sources, targets := partsOf(from), partsOf(to)
	if len(sources) != len(targets) {
		return nil
	}
	parts := generate(len(sources), func(i int) conversion { return p.conversion(sources[i], targets[i]) })
	if slices.ContainsFunc(parts, func(how conversion) bool { return how == nil }) {
		return nil
	} else if !slices.ContainsFunc(parts, func(how conversion) bool { _, is := how.(unchanged); return !is }) {
		return unchanged{}
	}
	return by(func(values list) (converted list, err error) {
		converted = make(list, len(values))
		for i, value := range values {
			if converted[i], err = parts[i%len(parts)].boxed(value); err != nil {
				return nil, err
			}
		}
		if to.ID == cdc.Map {
			return distinctKeys(*to.Key, converted)
		}
		return converted, nil
	})
}

var errNullKey = errors.New("a key of the MAP is NULL, which no sink can store; replace it with COALESCE")

// distinctKeys makes a map of keys and values, in which a key's last value counts.
func distinctKeys(key cdc.Type, entries list) (list, error) {
	kept, places := make(list, 0, len(entries)), make(map[any]int, len(entries)/2)
	for entry := range slices.Chunk(entries, 2) {
		id := identity(key, entry[0])
		if place, seen := places[id]; id == nil {
			return nil, errNullKey
		} else if seen {
			kept[place+1] = entry[1]
		} else {
			places[id], kept = len(kept), append(kept, entry...)
		}
	}
	return kept, nil
}

func numberToBoolean(from cdc.Type) conversion {
	switch {
	case isInteger(from):
		return by(total(func(n int64) bool { return n != 0 }))
	case isFloat(from):
		return by(total(func(f float64) bool { return f != 0 }))
	case isWide(from):
		return by(total(func(s string) bool { return !wideValue(s).IsZero() }))
	}
	return by(total(func(n decimal128.Num) bool { return n.Sign() != 0 }))
}

// betweenNumbers converts among Flink's own types. An integer wraps, and a DECIMAL becomes NULL, if it has no room.
func betweenNumbers(from, to cdc.Type) conversion {
	bits := to.IntegerBits()
	switch {
	case holds(to, from) && (isInteger(to) || isFloat(from)):
		return unchanged{}
	case isInteger(from) && isInteger(to):
		return by(total(func(n int64) int64 { return wrap(n, bits) }))
	case isInteger(from) && to.ID == cdc.Float:
		return by(total(func(n int64) float64 { return float64(float32(n)) }))
	case isInteger(from) && to.ID == cdc.Double:
		return by(total(func(n int64) float64 { return float64(n) }))
	case isInteger(from):
		return by(func(n int64) (decimal128.Num, error) { return rescale(decimal128.FromI64(n), 0, to) })
	case isFloat(from) && isInteger(to):
		return by(total(func(f float64) int64 { return truncateFloat(f, bits) }))
	case isFloat(from) && isFloat(to):
		return by(total(func(f float64) float64 { return narrow(f, to.ID) }))
	case isFloat(from):
		return by(func(f float64) (decimal128.Num, error) {
			d, err := floatValue(f, 64)
			if err != nil {
				return decimal128.Num{}, err
			}
			return fitDecimal(d, to)
		})
	case isInteger(to):
		return by(total(func(n decimal128.Num) int64 { return wrap(wholePart(n, from.Scale), bits) }))
	case isFloat(to):
		return by(total(func(n decimal128.Num) float64 { return narrow(decimalToFloat(n, from), to.ID) }))
	}
	return by(func(n decimal128.Num) (decimal128.Num, error) { return rescale(n, from.Scale, to) })
}

// wholePart returns the low 64 bits of what is before the point.
func wholePart(n decimal128.Num, scale int) int64 {
	if n, ok := small(n); ok && scale < len(powersOfTen) {
		return n / powersOfTen[scale]
	}
	whole := exactValue(n, scale).BigInt()
	return int64(whole.And(whole, new(big.Int).SetUint64(math.MaxUint64)).Uint64())
}
