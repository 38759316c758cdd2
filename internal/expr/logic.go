package expr

import (
	"slices"

	"sidereal/cdc"
)

var logicFunctions = map[string]function{
	"AND":        {"bb*", func(c *call) *node { return c.and(c.args...) }},
	"OR":         {"bb*", func(c *call) *node { return c.or(c.args...) }},
	"NOT":        {"b", func(c *call) *node { return c.not(c.args[0]) }},
	"IS NULL":    {".", func(c *call) *node { return c.isNull(c.args[0]) }},
	"IS UNKNOWN": {"b", func(c *call) *node { return c.isNull(c.args[0]) }},
	"IS TRUE":    {"b", func(c *call) *node { return c.isTrue(c.args[0]) }},
	"IS FALSE":   {"b", func(c *call) *node { return c.isTrue(c.not(c.args[0])) }},
	"CASE":       {"b..*", func(c *call) *node { return c.choose(c.args...) }},
	"IF": {"b..", func(c *call) *node {
		if then, otherwise := c.args[1], c.args[2]; isTimestamp(then.Type) && isTimestamp(otherwise.Type) {
			c.args[2] = c.convert(otherwise, then.Type)
		}
		return c.choose(c.args...)
	}},
	"COALESCE": {".*", func(c *call) *node { return c.coalesce(c.args...) }},
	"IFNULL":   {"..", func(c *call) *node { return c.coalesce(c.args...) }},
	"NULLIF": {"..", func(c *call) *node {
		return c.choose(c.compare("=", c.args[0], c.args[1]), constantOf(nullType, nil), c.args[0])
	}},
}

func (c *call) and(operands ...*node) *node { return c.junction(false, operands) }
func (c *call) or(operands ...*node) *node  { return c.junction(true, operands) }

// junction evaluates each operand for the rows where none before it had the deciding value.
func (c *call) junction(deciding bool, operands []*node) *node {
	return c.operator(booleanType, func(b *batch, skip []bool) vector {
		decided, null := copyOfMarks(skip, b.rows), make([]bool, b.rows)
		for _, operand := range operands {
			v := operand.eval(b, skip)
			values := valuesOf[bool](v)
			for row := range decided {
				if v.isNull(row) {
					null[row] = !decided[row]
				} else if values[row&v.mask] == deciding {
					decided[row], null[row], skip = true, false, decided
				}
			}
		}
		for row := range decided {
			decided[row] = decided[row] == deciding
		}
		return vector{decided, null, everyRow}
	}, operands...)
}

func (c *call) not(x *node) *node {
	return c.operator(booleanType, func(b *batch, skip []bool) vector {
		v := x.eval(b, skip)
		values := valuesOf[bool](v)
		return vector{generate(len(values), func(i int) bool { return !values[i] }), v.null, v.mask}
	}, x)
}

func (c *call) isNull(x *node) *node {
	return c.operator(booleanType, func(b *batch, skip []bool) vector {
		if x.path != nil { // whose values need not be read
			_, null := follow(b.record, x.path)
			return vector{copyOfMarks(null, b.rows), nil, everyRow}
		}
		return vector{copyOfMarks(absent(b.rows, nil, x.eval(b, skip)), b.rows), nil, everyRow}
	}, x)
}

func (c *call) isTrue(x *node) *node { return c.coalesce(x, constantOf(booleanType, false)) }

// unify converts values to the type that they have in common.
func (c *call) unify(values []*node, meet func(a, b cdc.Type) (cdc.Type, bool)) ([]*node, cdc.Type) {
	common := nullType
	for _, value := range values {
		wider, ok := meet(common, value.Type)
		if !ok {
			c.refuse("%s mixes %s with %s; CAST one to the other", c.name, spell(common), spell(value.Type))
			break
		}
		common = wider
	}
	return generate(len(values), func(i int) *node { return c.convert(values[i], common) }), common
}

// choose takes conditions and their results in turn, and then the result for all other rows.
func (c *call) choose(args ...*node) *node {
	var conditions, results []*node
	for ; len(args) > 1; args = args[2:] {
		if conditions, results = append(conditions, args[0]), append(results, args[1]); args[0].ID != cdc.Boolean && args[0].ID != nullID {
			return c.refuse("a WHEN needs a BOOLEAN, and one is %s", spell(args[0].Type))
		}
	}
	results, t := c.unify(append(results, args[0]), branchType)
	if t.ID == nullID {
		return constantOf(t, nil)
	}
	// A branch that a constant rules out must not be refused for its own constants.
	for i := len(conditions) - 1; i >= 0; i-- {
		if value, is := conditions[i].value(); is && value == true {
			conditions, results = conditions[:i], results[:i+1]
		} else if is {
			conditions, results = slices.Delete(conditions, i, i+1), slices.Delete(results, i, i+1)
		}
	}
	return c.operator(t, func(b *batch, skip []bool) vector {
		out, done, others := newVector(t, b.rows), copyOfMarks(skip, b.rows), make([]bool, b.rows)
		for i, condition := range conditions {
			v := condition.eval(b, done)
			values := valuesOf[bool](v)
			for row := range others {
				others[row] = done[row] || v.isNull(row) || !values[row&v.mask]
				done[row] = done[row] || !others[row]
			}
			if slices.Contains(others, false) {
				out.take(results[i].eval(b, others), others)
			}
		}
		out.take(results[len(conditions)].eval(b, done), done)
		out.null = absent(b.rows, skip, out)
		return out
	}, slices.Concat(conditions, results)...)
}

func (c *call) coalesce(args ...*node) *node {
	args, t := c.unify(args, commonType)
	if t.ID == nullID {
		return constantOf(t, nil)
	}
	return c.operator(t, func(b *batch, skip []bool) vector {
		first := args[0].eval(b, skip)
		if !slices.Contains(first.null, true) {
			return first
		}
		out, done := newVector(t, b.rows), make([]bool, b.rows)
		out.take(first, nil)
		for _, arg := range args[1:] {
			for row := range done {
				done[row] = marked(skip, row) || !out.null[row]
			}
			out.take(arg.eval(b, done), done)
		}
		return out
	}, args...)
}
