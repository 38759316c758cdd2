package expr

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"sidereal/internal/testbed/standin/internal/sqlparse"
	"sidereal/internal/testbed/standin/internal/status"
	"sidereal/internal/testbed/standin/internal/types"
)

// truth is SQL's three-valued logic, in the order that makes AND a minimum and OR a maximum.
type truth int

const (
	no truth = iota
	unknown
	yes
)

func truthOf(holds bool) truth {
	if holds {
		return yes
	}
	return no
}

type predicate struct {
	test func(row []types.Value) truth
	// pinned lists, for some columns, the only values with which the predicate can hold.
	pinned map[int][]types.Value
}

// Filter is a WHERE that is ready to run on rows. Nil lets every row pass.
type Filter struct {
	predicate
	columns []int
}

// Holds reports whether a row passes. It looks only at Columns.
func (f *Filter) Holds(row []types.Value) bool { return f == nil || f.test(row) == yes }

// Columns returns the positions that the filter reads.
func (f *Filter) Columns() []int {
	if f == nil {
		return nil
	}
	return f.columns
}

// Pinned returns the only values of an integer or VARCHAR column that can pass, if the filter lists them.
func (f *Filter) Pinned(column int) (values []types.Value, listed bool) {
	if f != nil {
		values, listed = f.pinned[column]
	}
	return values, listed
}

// Filter resolves a condition's names and types. No condition gives nil.
func (s Scope) Filter(condition sqlparse.Condition) (*Filter, error) {
	if condition == nil {
		return nil, nil
	}
	filter, resolve := &Filter{}, s.Column
	s.Column = func(name string) (int, types.Type, error) {
		position, t, err := resolve(name)
		if !slices.Contains(filter.columns, position) {
			filter.columns = append(filter.columns, position)
		}
		return position, t, err
	}
	var err error
	filter.predicate, err = s.predicate(condition)
	return filter, err
}

func (s Scope) predicate(condition sqlparse.Condition) (predicate, error) {
	switch condition := condition.(type) {
	case sqlparse.And:
		return s.join(condition, no)
	case sqlparse.Or:
		return s.join(condition, yes)
	case sqlparse.Not:
		inner, err := s.predicate(condition.Condition)
		return predicate{test: func(row []types.Value) truth { return yes - inner.test(row) }}, err
	case sqlparse.IsNull:
		value, err := s.operand(condition.Value)
		return predicate{test: func(row []types.Value) truth { return truthOf(value.Eval(row) == nil) }}, err
	case sqlparse.Like:
		return s.like(condition)
	}
	return s.comparison(condition.(sqlparse.Comparison))
}

func (s Scope) operand(e sqlparse.Expr) (Compiled, error) {
	value, err := s.Compile(e)
	if err == nil && value.Type.Kind.IsSketch() {
		err = status.Refuse("HLL, BITMAP, PERCENTILE and ARRAY, MAP, STRUCT type couldn't as Predicate")
	}
	return value, err
}

// join gives the decisive result if any of the conditions does.
func (s Scope) join(conditions []sqlparse.Condition, decisive truth) (predicate, error) {
	parts := make([]predicate, len(conditions))
	for i, condition := range conditions {
		var err error
		if parts[i], err = s.predicate(condition); err != nil {
			return predicate{}, err
		}
	}
	if len(parts) == 1 {
		return parts[0], nil
	}
	return predicate{pinned: pinnedBy(parts, decisive == yes), test: func(row []types.Value) truth {
		result := yes - decisive
		for _, part := range parts {
			switch part.test(row) {
			case decisive:
				return decisive
			case unknown:
				result = unknown
			}
		}
		return result
	}}, nil
}

// pinnedBy pins a column if any part does, or among alternatives, if all do.
func pinnedBy(parts []predicate, alternatives bool) map[int][]types.Value {
	pinned := map[int][]types.Value{}
	for _, part := range parts {
		for column, values := range part.pinned {
			pinned[column] = append(pinned[column], values...)
		}
	}
	maps.DeleteFunc(pinned, func(column int, _ []types.Value) bool {
		return alternatives && slices.ContainsFunc(parts, func(part predicate) bool { return part.pinned[column] == nil })
	})
	return pinned
}

// like is case-sensitive, and its underscore stands for one character.
func (s Scope) like(like sqlparse.Like) (predicate, error) {
	value, err := s.operand(like.Value)
	if err == nil && !value.Type.Kind.IsText() {
		err = status.NotModelled("LIKE on values of type %s", value.Type)
	}
	if err != nil {
		return predicate{}, err
	}
	var pattern strings.Builder
	escaped := false
	for _, c := range like.Pattern {
		switch {
		case !escaped && c == '\\':
			escaped = true
		case !escaped && c == '%':
			pattern.WriteString(".*")
		case !escaped && c == '_':
			pattern.WriteString(".")
		default:
			pattern.WriteString(regexp.QuoteMeta(string(c)))
			escaped = false
		}
	}
	if escaped {
		return predicate{}, status.NotModelled("a LIKE pattern that ends in a backslash")
	}
	matcher, err := regexp.Compile("(?s)^" + pattern.String() + "$")
	return predicate{test: func(row []types.Value) truth {
		if text, ok := value.Eval(row).(string); ok {
			return truthOf(matcher.MatchString(text))
		}
		return unknown
	}}, err
}
