package expr

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/shopspring/decimal"

	"sidereal/internal/testbed/standin/internal/sqlparse"
	"sidereal/internal/testbed/standin/internal/status"
	"sidereal/internal/testbed/standin/internal/types"
)

// outcomes says which of less, equal and greater satisfy each operator.
var outcomes = map[string][3]bool{
	"=": {1: true}, "!=": {true, false, true}, "<": {true}, "<=": {true, true}, ">": {2: true}, ">=": {false, true, true},
}

var mirrored = map[string]string{"<": ">", "<=": ">=", ">": "<", ">=": "<="}

// family groups the kinds whose values compare with each other.
func family(kind types.Kind) types.Kind {
	switch {
	case kind == types.Boolean, kind.IsNumber():
		return types.Decimal
	case kind == types.Date:
		return types.Datetime
	case kind == types.Char:
		return types.Varchar
	}
	return kind
}

func isLiteral(e sqlparse.Expr) bool {
	_, is := e.(sqlparse.Literal)
	return is
}

func (s Scope) comparison(c sqlparse.Comparison) (predicate, error) {
	if isLiteral(c.Left) && len(c.Right) == 1 {
		c = sqlparse.Comparison{Left: c.Right[0], Operator: cmp.Or(mirrored[c.Operator], c.Operator), Right: []sqlparse.Expr{c.Left}}
	}
	left, err := s.operand(c.Left)
	switch {
	case err != nil:
		return predicate{}, err
	case !left.Type.Kind.IsOrdered():
		return predicate{}, status.NotModelled("comparing values of type %s", left.Type)
	case len(c.Right) > 1 || c.Operator == "=" && isLiteral(c.Right[0]):
		return s.among(c, left)
	}
	right, err := s.operand(c.Right[0])
	if literal, ok := c.Right[0].(sqlparse.Literal); ok && (!literal.Number || !left.Type.Kind.IsText() || c.Operator == "!=") {
		right = Constant(left.Type, comparand(literal, left.Type))
	}
	if err == nil && family(left.Type.Kind) != family(right.Type.Kind) {
		err = status.NotModelled("comparing %s with %s", left.Type, right.Type)
	}
	satisfying := outcomes[c.Operator]
	return predicate{test: func(row []types.Value) truth {
		a, b := left.Eval(row), right.Eval(row)
		if a == nil || b == nil {
			return unknown
		}
		return truthOf(satisfying[1+compare(a, b)])
	}}, err
}

// among is IN, and = with a constant.
func (s Scope) among(c sqlparse.Comparison, left Compiled) (predicate, error) {
	var constants []types.Value
	otherwise, pins := no, left.Type.Kind == types.Varchar || left.Type.Kind.IsInteger()
	for _, e := range c.Right {
		literal, ok := e.(sqlparse.Literal)
		if !ok {
			return predicate{}, status.NotModelled("IN with anything but constants")
		}
		constant := comparand(literal, left.Type)
		if constant == nil {
			otherwise = unknown
			continue
		}
		if _, exact := constant.(decimal.Decimal); exact {
			pins = false
		}
		constants = append(constants, constant)
	}
	slices.SortFunc(constants, compare)
	p := predicate{test: func(row []types.Value) truth {
		value := left.Eval(row)
		if value == nil {
			return unknown
		}
		_, found := slices.BinarySearchFunc(constants, value, compare)
		return max(truthOf(found), otherwise)
	}}
	if name, ok := c.Left.(sqlparse.ColumnRef); ok && pins && constants != nil {
		position, _, _ := s.Column(string(name))
		p.pinned = map[int][]types.Value{position: constants}
	}
	return p, nil
}

// comparand reads a constant for comparison with a type. It is not cut or rounded to fit. What cannot be read is NULL.
func comparand(literal sqlparse.Literal, t types.Type) types.Value {
	switch {
	case literal.Null:
		return nil
	case t.Kind == types.Float, t.Kind == types.Double:
		t = types.Type{Kind: types.Double}
	case family(t.Kind) == types.Datetime:
		t = types.Type{Kind: types.Datetime}
	case family(t.Kind) != types.Decimal:
		return literal.Text
	default:
		if n, err := strconv.ParseInt(literal.Text, 10, 64); err == nil {
			return n
		}
		if number, ok := types.ReadNumber(literal.Text); ok {
			return number
		}
	}
	value, _ := t.ReadText(literal.Text)
	return value
}

// compare orders two values of one family.
func compare(a, b types.Value) int {
	a = widened(a, b)
	return types.Compare(a, widened(b, a))
}

// widened brings a number to the other's form if that is the wider: integers, then decimals, then doubles.
func widened(value, other types.Value) types.Value {
	_, toDouble := other.(float64)
	switch value := value.(type) {
	case int64:
		if toDouble {
			return float64(value)
		}
		if _, toDecimal := other.(decimal.Decimal); toDecimal {
			return decimal.NewFromInt(value)
		}
	case decimal.Decimal:
		if toDouble {
			return value.InexactFloat64()
		}
	}
	return value
}
