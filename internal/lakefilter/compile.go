package lakefilter

import (
	"slices"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
)

// compiler makes tests of a filter's syntax tree.
type compiler struct {
	columns []cdc.Column
	// used lists the columns met so far. A compiled test finds a column at its index here.
	used []int
}

func (c *compiler) condition(e flinksql.Expr) (test, error) {
	call, isCall := e.(*flinksql.Call)
	switch {
	case !isCall:
		o, err := c.operand(e)
		if err != nil {
			return test{}, err
		} else if o.family != booleans && o.family != nulls {
			return test{}, o.Errorf("expected a comparison, IS, IN or BETWEEN after %s", o.source)
		}
		return compare(o, "=", operand{text: "true", source: "TRUE", family: booleans})
	case call.Name == "AND":
		tests, err := each(call.Args, c.condition)
		return allOf(tests...), err
	case call.Name == "OR":
		tests, err := each(call.Args, c.condition)
		return anyOf(tests...), err
	case call.Name == "NOT":
		t, err := c.condition(call.Args[0])
		return not(t), err
	}
	return c.predicate(call)
}

func (c *compiler) predicate(call *flinksql.Call) (test, error) {
	if operators[call.Name] == nil && !slices.Contains([]string{"IS NULL", "IN", "BETWEEN"}, call.Name) {
		return test{}, call.Errorf("%s is not supported here; there are comparisons, IS NULL, IN, BETWEEN, AND, OR and NOT", call.Name)
	}
	operands, err := each(call.Args, c.operand)
	if err != nil {
		return test{}, err
	}
	left, others := operands[0], operands[1:]
	switch call.Name {
	case "IS NULL":
		return isNull(left), nil
	case "IN":
		tests, err := each(others, func(right operand) (test, error) { return compare(left, "=", right) })
		return anyOf(tests...), err
	case "BETWEEN":
		low, err := compare(left, ">=", others[0])
		if err != nil {
			return test{}, err
		}
		high, err := compare(left, "<=", others[1])
		return allOf(low, high), err
	}
	return compare(left, call.Name, others[0])
}

// each ends at the first error.
func each[A, R any](values []A, f func(A) (R, error)) (results []R, err error) {
	results = make([]R, len(values))
	for i, value := range values {
		if results[i], err = f(value); err != nil {
			return nil, err
		}
	}
	return results, nil
}

var literalFamilies = map[flinksql.LiteralKind]family{
	flinksql.NullLiteral: nulls, flinksql.BooleanLiteral: booleans, flinksql.NumberLiteral: numbers, flinksql.StringLiteral: texts,
	flinksql.BytesLiteral: binaries, flinksql.DateLiteral: dates, flinksql.TimeLiteral: times, flinksql.TimestampLiteral: timestamps,
}

func (c *compiler) operand(e flinksql.Expr) (operand, error) {
	switch e := e.(type) {
	case *flinksql.Name:
		if len(e.Parts) == 1 {
			return c.column(e)
		}
	case *flinksql.Literal:
		if family, known := literalFamilies[e.Kind]; known {
			return operand{Pos: e.Pos, text: e.Text, source: flinksql.Format(e), family: family}, nil
		}
	case *flinksql.Call:
		if len(e.Args) != 1 || e.Name != "-" && e.Name != "+" {
			break
		} else if number, is := e.Args[0].(*flinksql.Literal); is && number.Kind == flinksql.NumberLiteral {
			return operand{Pos: e.Pos, text: e.Name + number.Text, source: e.Name + number.Text, family: numbers}, nil
		}
	}
	return operand{}, e.Position().Errorf("expected a column or a value; a filter computes nothing")
}

func (c *compiler) column(name *flinksql.Name) (operand, error) {
	index, err := FindColumn(c.columns, name.Parts[0])
	if err != nil {
		return operand{}, name.Errorf("%w", err)
	}
	place := slices.Index(c.used, index)
	if place < 0 {
		place, c.used = len(c.used), append(c.used, index)
	}
	column := &c.columns[index]
	return operand{Pos: name.Pos, source: flinksql.Format(name), family: familyOf(column.Type), column: column, place: place}, nil
}
