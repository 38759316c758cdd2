package zeta

import (
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
)

var comparisons = []string{"=", "<>", "<", "<=", ">", ">="}

func isCondition(e *flinksql.Call) bool {
	return slices.Contains(comparisons, e.Name) || strings.HasPrefix(e.Name, "IS ") || strings.HasPrefix(e.Name, "BETWEEN") ||
		slices.Contains([]string{"AND", "OR", "NOT", "IN", "LIKE", "SIMILAR TO"}, e.Name)
}

// condition translates what follows WHERE or WHEN. It may be NULL where SeaTunnel's is false: with no NOT around it, the two act alike.
func (t *translator) condition(e flinksql.Expr) Value {
	defer t.enter(e)()
	call, isCall := e.(*flinksql.Call)
	if t.err != nil || !isCall || !isCondition(call) {
		v := t.value(e)
		if v.Type.ID != cdc.Boolean {
			return t.refuse("a condition must be true or false, and this is %s; compare it with something", v.typeName())
		}
		return v
	}
	switch inner, _ := call.Args[0].(*flinksql.Call); {
	case call.Name == "AND" || call.Name == "OR":
		var operands []Value
		for _, arg := range call.Args {
			operands = append(operands, t.condition(arg))
		}
		return t.apply(booleanType, call.Name, operands...)
	case call.Name == "NOT" && inner != nil && inner.Pos == call.Pos: // as in NOT IN, NOT LIKE and IS NOT NULL
		return t.apply(booleanType, "NOT", t.condition(inner))
	case call.Name == "NOT":
		return t.refuse("SeaTunnel's SQL has no NOT before a condition; write <>, NOT IN, NOT LIKE or IS NOT NULL")
	case call.Name == "IS NULL":
		return t.apply(booleanType, call.Name, t.value(call.Args[0]))
	case call.Name == "IN":
		return t.in(t.value(call.Args[0]), t.values(call.Args[1:]))
	case call.Name == "LIKE" && len(call.Args) == 2:
		return t.like(t.printed(t.value(call.Args[0])), t.value(call.Args[1]))
	case slices.Contains(comparisons, call.Name):
		x, y := t.value(call.Args[0]), t.value(call.Args[1])
		if y.Type.ID == cdc.Boolean && call.Pos == call.Args[1].Position() {
			return t.refuse("SeaTunnel takes a WHEN that is true, whatever the operand of its CASE; write CASE WHEN a = b")
		}
		return t.compare(call.Name, x, y)
	}
	return t.refuse("this condition is not in SeaTunnel's SQL, which has comparisons, IN, LIKE without ESCAPE, and IS NULL; write it with those")
}

// alike returns two values in the type in which they are compared.
func (t *translator) alike(x, y Value) (Value, Value) {
	switch {
	case x.isNull() || y.isNull():
	case x.isNumber() && y.isNumber() && (x.isFloat() || y.isFloat()):
		return t.convert(x, doubleType), t.convert(y, doubleType)
	case x.isNumber() && y.isNumber():
		t.noteExact(min(wholeDigits(x), wholeDigits(y)) + max(x.Type.Scale, y.Type.Scale))
	case x.Type.ID != y.Type.ID:
		t.refuse("SeaTunnel converts neither %s nor %s to compare them, so they are never equal; CAST one side, or use TO_DATE", x.Type, y.Type)
	case x.Type.Nested() || x.Type.ID == cdc.Bytes:
		t.refuse("SeaTunnel does not compare a %s by its value; compare its parts", x.Type)
	}
	return x, y
}

func (t *translator) compare(operator string, x, y Value) Value {
	// Java's order and that of code points differ only from the surrogates on.
	isLow := func(v Value) bool {
		text, is := v.constant(flinksql.StringLiteral)
		return is && !strings.ContainsFunc(text, func(r rune) bool { return r >= 0xD800 })
	}
	switch x, y = t.alike(x, y); {
	case operator == "<>": // NULL differs from any value
		operator = "IS DISTINCT FROM"
	case operator != "=" && x.Type.ID == cdc.String && !isLow(x) && !isLow(y):
		return t.write(booleanType, "ENCODE(a, 'UTF-16BE') "+operator+" ENCODE(b, 'UTF-16BE')", x, y)
	}
	return t.apply(booleanType, operator, x, y)
}

func (t *translator) in(x Value, list []Value) Value {
	var equalities []Value
	for _, v := range list {
		_, isText := v.constant(flinksql.StringLiteral)
		if _, isNumber := v.constant(flinksql.NumberLiteral); !isText && !isNumber {
			return t.refuse("SeaTunnel's IN has rules of its own for NULL, so list only numbers or texts; write = and OR for others")
		}
		equalities = append(equalities, t.compare("=", x, v))
	}
	if !x.isFloat() && !slices.ContainsFunc(list, Value.isFloat) {
		return t.apply(booleanType, "IN", append([]Value{x}, list...)...)
	} else if len(equalities) == 1 {
		return equalities[0]
	}
	return t.apply(booleanType, "OR", equalities...)
}

// like takes the pattern for a regular expression, as SeaTunnel does, in which % and _ are wildcards only at the ends.
func (t *translator) like(x, pattern Value) Value {
	text, is := pattern.constant(flinksql.StringLiteral)
	if !is {
		return t.refuse("the pattern of LIKE must be text in quotes")
	}
	for _, wildcard := range [][2]string{{"%", ".*"}, {"_", "."}} {
		if rest, has := strings.CutPrefix(text, wildcard[0]); has {
			text = wildcard[1] + rest
		}
		if rest, has := strings.CutSuffix(text, wildcard[0]); has {
			text = rest + wildcard[1]
		}
	}
	if rest, has := strings.CutSuffix(text, "_.*"); has {
		text = rest + "..*"
	}
	return t.apply(booleanType, "REGEXP", x, t.text(`\A(?:`+text+`)\z`))
}
