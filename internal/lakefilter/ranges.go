package lakefilter

import "github.com/shopspring/decimal"

// Range is something known of a column's values in a set of rows. The zero Range knows nothing.
//
// A value is a bool; an int64 for integers, dates in days, and times and timestamps in microseconds; a float64; a
// decimal.Decimal for DECIMAL, NUMBER and LARGEINT; or a string for text and bytes. A bound of another type is ignored.
type Range struct {
	NoNulls, OnlyNulls bool
	// No value is less than Lower or greater than Upper, and no row need hold either. nil is no bound.
	// NaN is the greatest float, so a column that may hold one has no Upper.
	Lower, Upper any
	// Admits, unless nil, is false only for a value that no row equals. An integer may come as a decimal.Decimal.
	Admits func(value any) bool
}

// MayMatch is false only if the predicate is true for none of a set of rows. known has, for each of
// the filter's Columns, any number of ranges, all of which hold.
func (f *Filter) MayMatch(known [][]Range) bool { return f.test.ranges(known)&mayBeTrue != 0 }

// outcomes are what a condition may be for some row of a set. Unknown needs no tracking: nothing turns it into true.
type outcomes uint8

const (
	mayBeTrue outcomes = 1 << iota
	mayBeFalse
	neither outcomes = 0
	either           = mayBeTrue | mayBeFalse
)

func outcomeOf(t truth) outcomes {
	switch t {
	case yes:
		return mayBeTrue
	case no:
		return mayBeFalse
	}
	return neither
}

func (o outcomes) negated() outcomes { return o&mayBeTrue<<1 | o&mayBeFalse>>1 }

func nullOutcomes(o operand, known [][]Range) outcomes {
	if o.column == nil {
		return outcomeOf(truthOf(o.family == nulls))
	}
	possible := either
	for _, r := range known[o.place] {
		if r.NoNulls {
			possible &^= mayBeTrue
		}
		if r.OnlyNulls {
			possible &^= mayBeFalse
		}
	}
	return possible
}

// comparisonOutcomes is for a comparison of a column with another, or with the literal.
func comparisonOutcomes[T any](c comparison, literal T, order func(a, b T) int, known [][]Range) outcomes {
	if nullOutcomes(c.left, known)&nullOutcomes(c.right, known)&mayBeFalse == 0 {
		return neither
	}
	column, direction := c.left, 1
	if column.column == nil {
		column, direction = c.right, -1
	} else if c.right.column != nil {
		return either
	}
	less, equal, greater := true, true, true
	for _, r := range known[column.place] {
		if lower, ok := bound[T](r.Lower); ok {
			place := order(lower, literal)
			less, equal = less && place < 0, equal && place <= 0
		}
		if upper, ok := bound[T](r.Upper); ok {
			place := order(upper, literal)
			greater, equal = greater && place > 0, equal && place >= 0
		}
		equal = equal && (r.Admits == nil || r.Admits(literal))
	}
	possible := neither
	for i, may := range [...]bool{less, equal, greater} {
		if may {
			possible |= outcomeOf(truthOf(c.holds((i - 1) * direction)))
		}
	}
	return possible
}

// bound returns a range's bound in the form in which a comparison reads its column.
func bound[T any](value any) (T, bool) {
	if same, ok := value.(T); ok {
		return same, true
	}
	switch v := value.(type) {
	case bool:
		value = int64(truthOf(v))
	case int64:
		value = decimal.NewFromInt(v)
	}
	converted, ok := value.(T)
	return converted, ok
}
