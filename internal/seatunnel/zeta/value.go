package zeta

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/shopspring/decimal"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
)

// The limits of one expression, with those of earlier transforms written out.
const (
	MaxSize  = 100_000
	MaxDepth = 1000
)

// Value is an expression in Flink SQL, and its type. That has no ID for a bare NULL.
type Value struct {
	Tree flinksql.Expr
	Type cdc.Type
	// size and depth count the tree's parts, each time that it holds them.
	size, depth int
	// mixed is set if SeaTunnel holds some rows' values in another type than it declares, so that they print and compare otherwise.
	mixed bool
	// rescaled is set for a DECIMAL whose scale SeaTunnel declares otherwise, and cast for one that it surely holds at this scale.
	rescaled, cast bool
}

// Size returns the number of the tree's parts.
func (v Value) Size() int { return v.size }

var (
	booleanType   = cdc.Type{ID: cdc.Boolean}
	intType       = cdc.Type{ID: cdc.Int}
	bigIntType    = cdc.Type{ID: cdc.BigInt}
	doubleType    = cdc.Type{ID: cdc.Double}
	stringType    = cdc.Type{ID: cdc.String}
	dateType      = cdc.Type{ID: cdc.Date}
	timestampType = cdc.Type{ID: cdc.Timestamp, Precision: 6}
)

func (v Value) isNull() bool    { return v.Type.ID == 0 }
func (v Value) isInteger() bool { return v.Type.IntegerBits() > 0 }
func (v Value) isFloat() bool   { return v.Type.ID == cdc.Float || v.Type.ID == cdc.Double }
func (v Value) isDecimal() bool { return v.Type.ID == cdc.Decimal }
func (v Value) isNumber() bool  { return v.isInteger() || v.isFloat() || v.isDecimal() }

func (v Value) typeName() string {
	if v.isNull() {
		return "NULL"
	}
	return v.Type.String()
}

// constant returns the text of a literal of some kind, with its sign.
func (v Value) constant(kind flinksql.LiteralKind) (string, bool) {
	tree, sign := v.Tree, ""
	if call, is := tree.(*flinksql.Call); is && call.Name == "-" && len(call.Args) == 1 {
		tree, sign = call.Args[0], "-"
	}
	if l, is := tree.(*flinksql.Literal); is && l.Kind == kind {
		return sign + l.Text, true
	}
	return "", false
}

// placed gives a source's column the place where it is named.
func (v Value) placed(at flinksql.Pos) Value {
	if name, is := v.Tree.(*flinksql.Name); is {
		v.Tree = &flinksql.Name{Pos: at, Parts: name.Parts}
	}
	return v
}

func (t *translator) constantOf(of cdc.Type, kind flinksql.LiteralKind, text string) Value {
	return Value{Tree: &flinksql.Literal{Pos: t.at, Kind: kind, Text: text}, Type: of, size: 1}
}

func (t *translator) null() Value { return t.constantOf(cdc.Type{}, flinksql.NullLiteral, "") }
func (t *translator) text(text string) Value {
	return t.constantOf(stringType, flinksql.StringLiteral, text)
}

func (t *translator) literal(l *flinksql.Literal) Value {
	switch {
	case l.Kind == flinksql.NullLiteral:
		return t.null()
	case l.Kind == flinksql.BooleanLiteral && l.Text != "UNKNOWN":
		return t.constantOf(booleanType, l.Kind, l.Text)
	case l.Kind == flinksql.StringLiteral && strings.Contains(l.Text, "'"):
		return t.refuse("SeaTunnel keeps both quotes of '' in the text; write a quote as CHR(39), joined by ||")
	case l.Kind == flinksql.StringLiteral:
		return t.text(l.Text)
	case l.Kind != flinksql.NumberLiteral:
		return t.refuse("SeaTunnel's SQL has no such literal; write a time as in TO_DATE('2024-12-31', 'yyyy-MM-dd')")
	case strings.ContainsAny(l.Text, "eE"):
		return t.constantOf(doubleType, l.Kind, l.Text)
	case strings.Contains(l.Text, "."):
		return t.constantOf(doubleType, l.Kind, l.Text+"E0")
	}
	n, err := strconv.ParseInt(l.Text, 10, 64)
	if err != nil {
		return t.refuse("no BIGINT holds this number; write it as in CAST('%.40s' AS DECIMAL(38, 0))", l.Text)
	} else if n > math.MaxInt32 {
		return t.constantOf(bigIntType, l.Kind, strconv.FormatInt(n, 10))
	}
	return t.constantOf(intType, l.Kind, strconv.FormatInt(n, 10))
}

// asDecimal makes a DECIMAL of an integer, or of a literal with a fraction, which SeaTunnel takes by its shortest digits.
func (t *translator) asDecimal(v Value) (_ Value, ok bool) {
	if v.isDecimal() {
		return v, true
	}
	text, isConstant := v.constant(flinksql.NumberLiteral)
	f, err := strconv.ParseFloat(text, 64)
	to := cdc.Type{ID: cdc.Decimal, Precision: wholeDigits(v)}
	if v.isInteger() {
		return t.write(to, "CAST(a AS "+to.String()+")", v), true
	} else if !isConstant || err != nil {
		return v, false
	}
	d := decimal.NewFromFloat(f)
	to.Scale = max(0, -int(d.Exponent()))
	if to.Precision = len(d.Abs().Truncate(0).String()) + to.Scale; to.Precision > cdc.MaxDecimalPrecision {
		return v, false
	}
	return t.write(to, "CAST(a AS "+to.String()+")", t.text(d.String())), true
}

// wholeDigits returns the most that an integer or a DECIMAL has before its point.
func wholeDigits(v Value) int {
	if text, is := v.constant(flinksql.NumberLiteral); is {
		return len(strings.TrimPrefix(text, "-"))
	} else if v.isDecimal() {
		return v.Type.Precision - v.Type.Scale
	}
	return map[int]int{8: 3, 16: 5, 32: 10, 64: 19}[v.Type.IntegerBits()]
}

// doubleDigits is how many digits any number keeps through a DOUBLE.
const doubleDigits = 15

// noteExact is for numbers that SeaTunnel puts through a DOUBLE.
func (t *translator) noteExact(digits int) {
	if digits > doubleDigits {
		t.Exact = append(t.Exact, t.at)
	}
}

// apply returns the call of one of Flink's operators or functions.
func (t *translator) apply(of cdc.Type, name string, args ...Value) Value {
	call, v := &flinksql.Call{Pos: t.at, Name: name}, Value{Type: of, size: 1}
	for _, arg := range args {
		call.Args, v.size, v.depth = append(call.Args, arg.Tree), v.size+arg.size, max(v.depth, arg.depth+1)
	}
	if v.Tree = call; v.size > MaxSize || v.depth > MaxDepth {
		return t.refuse("with the earlier transforms written out, this has more than %d parts or %d levels, which is the limit", MaxSize, MaxDepth)
	}
	return v
}

// write fills in a template in Flink SQL, whose names a, b and c stand for the arguments.
func (t *translator) write(of cdc.Type, template string, args ...Value) Value {
	if t.templates[template] == nil {
		tree, err := flinksql.ParseExpression(template)
		if err != nil {
			return t.refuse("%s: %w", template, err)
		}
		t.templates[template] = tree
	}
	v := t.fill(t.templates[template], args)
	return Value{Tree: v.Tree, Type: of, size: v.size, depth: v.depth}
}

func (t *translator) fill(e flinksql.Expr, args []Value) Value {
	switch e := e.(type) {
	case *flinksql.Name:
		return args[e.Parts[0][0]-'a']
	case *flinksql.Literal:
		return t.constantOf(cdc.Type{}, e.Kind, e.Text)
	case *flinksql.Keyword:
		return Value{Tree: &flinksql.Keyword{Pos: t.at, Text: e.Text}}
	case *flinksql.Cast:
		inner := t.fill(e.Value, args)
		return Value{Tree: &flinksql.Cast{Pos: t.at, Value: inner.Tree, To: e.To}, size: inner.size + 1, depth: inner.depth + 1}
	}
	call := e.(*flinksql.Call)
	filled := make([]Value, len(call.Args))
	for i, arg := range call.Args {
		filled[i] = t.fill(arg, args)
	}
	return t.apply(cdc.Type{}, call.Name, filled...)
}

// convert is Flink's CAST, unless the value has the type already.
func (t *translator) convert(v Value, to cdc.Type) Value {
	if v.Type.Equal(to) {
		return v
	}
	return t.write(to, fmt.Sprintf("CAST(a AS %s)", to), v)
}
