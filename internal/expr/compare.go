package expr

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"sidereal/cdc"
)

var comparisonFunctions = map[string]function{
	"=": {"..", comparison}, "<>": {"..", comparison}, "<": {"..", comparison},
	"<=": {"..", comparison}, ">": {"..", comparison}, ">=": {"..", comparison},
	"IS DISTINCT FROM": {"..", func(c *call) *node {
		x, y := c.args[0], c.args[1]
		return c.not(c.or(c.isTrue(c.compare("=", x, y)), c.and(c.isNull(x), c.isNull(y))))
	}},
	"BETWEEN": {"...", func(c *call) *node { return c.between(c.args[0], c.args[1], c.args[2]) }},
	"BETWEEN SYMMETRIC": {"...", func(c *call) *node {
		return c.or(c.between(c.args[0], c.args[1], c.args[2]), c.between(c.args[0], c.args[2], c.args[1]))
	}},
	"IN":       {"..*", (*call).in},
	"GREATEST": {".*", func(c *call) *node { return c.extreme(1) }},
	"LEAST":    {".*", func(c *call) *node { return c.extreme(-1) }},
}

func comparison(c *call) *node { return c.compare(c.name, c.args[0], c.args[1]) }

func (c *call) between(x, low, high *node) *node {
	return c.and(c.compare(">=", x, low), c.compare("<=", x, high))
}

// comparedAs returns the type in which values of two types are compared.
func comparedAs(a, b cdc.Type, ordered bool) (cdc.Type, bool) {
	if isText(a) || a.ID == cdc.Date && !isText(b) {
		a, b = b, a
	}
	switch {
	case isText(b) && (isTemporal(a) || a.ID == cdc.Boolean), b.ID == cdc.Date && isTimestamp(a):
		return a, true
	case isText(b) && isNumber(a):
		return commonNumber(a, bigIntType), ordered
	}
	t, ok := commonType(a, b)
	if isFloat(t) && !ordered {
		t, _ = branchType(a, b)
	} else if t.ID == cdc.Decimal && t.Scale < max(a.Scale, b.Scale) {
		t = numberType // no DECIMAL holds both
	}
	return t, ok && (!ordered || !t.Nested())
}

func (c *call) compare(operator string, x, y *node) *node {
	switch operator {
	case ">":
		return c.compare("<", y, x)
	case ">=":
		return c.compare("<=", y, x)
	case "<>":
		return c.not(c.compare("=", x, y))
	}
	if x.ID == cdc.Row && y.ID == cdc.Row && operator == "=" && len(x.Fields) == len(y.Fields) {
		return c.and(generate(len(x.Fields), func(i int) *node {
			return c.compare("=", c.field(x, x.Fields[i].Name), c.field(y, y.Fields[i].Name))
		})...)
	}
	t, ok := comparedAs(x.Type, y.Type, operator != "=")
	if !ok {
		return c.mismatch("CAST one side to the type of the other")
	}
	if operator == "=" {
		x, y = c.convertOrNull(x, t), c.convertOrNull(y, t)
	} else {
		x, y = c.convert(x, t), c.convert(y, t)
	}
	switch {
	case t.Nested():
		return apply2(c, booleanType, x, y, func(a, b list) (bool, error) { return identity(t, a) == identity(t, b), nil })
	case t.ID == cdc.Boolean:
		return compareOrdered[int64](c, operator, c.convert(x, intType), c.convert(y, intType))
	case t.ID == cdc.Decimal:
		return c.compareDecimals(operator, x, y)
	case isWide(t):
		x = apply2(c, intType, x, y, func(a, b string) (int64, error) { return int64(wideValue(a).Cmp(wideValue(b))), nil })
		return compareOrdered[int64](c, operator, x, zero)
	case isFloat(t):
		return compareOrdered[float64](c, operator, x, y)
	case isText(t) && operator == "=" && x.path != nil && y.constant:
		return c.columnEquals(x, y)
	case heldAsString(t):
		return compareOrdered[string](c, operator, x, y)
	}
	return compareOrdered[int64](c, operator, x, y)
}

// convertOrNull is for a side of an equality: text from a row that is no time equals no time, and fails nothing.
func (c *call) convertOrNull(x *node, t cdc.Type) *node {
	if isText(x.Type) && isTemporal(t) && !x.constant {
		return c.cast(x, c.conversion(x.Type, t), t, true)
	}
	return c.convert(x, t)
}

// compareOrdered takes =, < and <=.
func compareOrdered[T cmp.Ordered](c *call, operator string, x, y *node) *node {
	return c.operator(booleanType, func(b *batch, skip []bool) vector {
		u, v := x.eval(b, skip), y.eval(b, skip)
		us, vs, out := valuesOf[T](u), valuesOf[T](v), make([]bool, b.rows)
		switch operator {
		case "=":
			for row := range out {
				out[row] = us[row&u.mask] == vs[row&v.mask]
			}
		case "<":
			for row := range out {
				out[row] = us[row&u.mask] < vs[row&v.mask]
			}
		default:
			for row := range out {
				out[row] = us[row&u.mask] <= vs[row&v.mask]
			}
		}
		return vector{out, absent(b.rows, nil, u, v), everyRow}
	}, x, y)
}

// columnEquals compares text where it lies, for the commonest filter of all.
func (c *call) columnEquals(x, constant *node) *node {
	wanted, is := known[string](constant)
	if !is {
		return compareOrdered[string](c, "=", x, constant)
	}
	return c.operator(booleanType, func(b *batch, _ []bool) vector {
		column, null := follow(b.record, x.path)
		texts, out := column.(*array.String), make([]bool, b.rows)
		for row := range out {
			out[row] = texts.Value(row) == wanted
		}
		return vector{out, null, everyRow}
	}, x)
}

// compareDecimals takes =, < and <=, and two numbers of one scale.
func (c *call) compareDecimals(operator string, x, y *node) *node {
	ifLess, ifEqual := operator != "=", operator != "<"
	return c.operator(booleanType, func(b *batch, skip []bool) vector {
		u, v := x.eval(b, skip), y.eval(b, skip)
		us, vs, out := valuesOf[decimal128.Num](u), valuesOf[decimal128.Num](v), make([]bool, b.rows)
		for row := range out {
			m, n := us[row&u.mask], vs[row&v.mask]
			out[row] = ifLess && m.Less(n) || ifEqual && m == n
		}
		return vector{out, absent(b.rows, nil, u, v), everyRow}
	}, x, y)
}

// in looks the constants up in a set, and compares the other candidates one by one.
func (c *call) in() *node {
	x, t := c.args[0], c.args[0].Type
	var alternatives, constants []*node
	for _, candidate := range c.args[1:] {
		if isNumber(x.Type) && isText(candidate.Type) {
			candidate = c.convert(candidate, commonNumber(x.Type, bigIntType))
		} else if (isText(x.Type) || isFloat(x.Type)) && isNumber(candidate.Type) && candidate.constant {
			candidate = c.convert(candidate, unsized(x.Type)) // Flink gives a list's numbers the type of its left side
		}
		wider, ok := comparedAs(t, candidate.Type, false)
		if value, _ := candidate.value(); ok && value != nil && !wider.Nested() && !isFloat(wider) && isText(t) == isText(wider) {
			t, constants = wider, append(constants, candidate)
		} else {
			alternatives = append(alternatives, c.compare("=", x, candidate))
		}
	}
	if len(constants) == 0 {
		return c.or(alternatives...)
	}
	members := make(list, len(constants))
	for i, constant := range constants {
		if constant = c.convert(constant, t); constant.fault != nil {
			return c.isNull(constant) // which has the fault
		}
		members[i], _ = constant.value()
	}
	switch x = c.convert(x, t); {
	case isText(t) || t.ID == cdc.Bytes:
		x = memberOf[string](c, x, members)
	case isInteger(t) || isTemporal(t):
		x = memberOf[int64](c, x, members)
	default:
		set := identities(t, members)
		x = applyBoxed(c, booleanType, []*node{x}, 1, func(v list) (any, error) { return set[identity(t, v[0])], nil })
	}
	if len(alternatives) == 0 {
		return x
	}
	return c.or(append([]*node{x}, alternatives...)...)
}

func memberOf[T comparable](c *call, x *node, members list) *node {
	set := make(map[T]bool, len(members))
	for _, member := range members {
		if value, is := member.(T); is {
			set[value] = true
		}
	}
	return apply1(c, booleanType, x, func(value T) (bool, error) { return set[value], nil })
}

// extreme returns the argument that is furthest in a direction, which is 1 or -1.
func (c *call) extreme(direction int) *node {
	args, t := c.unify(c.args, commonType)
	if t.Nested() {
		return c.mismatch("nested values have no order")
	}
	return applyBoxed(c, t, args, len(args), func(values list) (any, error) {
		return slices.MaxFunc(values, func(a, b any) int { return direction * order(t, a, b) }), nil
	})
}
