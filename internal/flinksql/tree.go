package flinksql

import (
	"slices"

	"sidereal/cdc"
)

// Expr is an expression as it was written: a *Literal, *Name, *Call, *Cast or *Keyword. It is never modified.
type Expr interface{ Position() Pos }

// LiteralKind says how a literal is written.
type LiteralKind uint8

// The kinds of literal.
const (
	NullLiteral LiteralKind = iota + 1
	// BooleanLiteral is TRUE or FALSE, or UNKNOWN.
	BooleanLiteral
	NumberLiteral
	StringLiteral
	// BytesLiteral is hexadecimal digits.
	BytesLiteral
	DateLiteral
	TimeLiteral
	TimestampLiteral
	IntervalLiteral
)

// Literal is a constant, whose Text is not yet checked.
type Literal struct {
	Pos
	Kind LiteralKind
	Text string
	// Units are an interval's, as in DAY or DAY TO SECOND.
	Units []string
}

// Name is a column, which further parts lead into. In a query, the first parts may name its table.
type Name struct {
	Pos
	Parts []string
}

// Call is a function, an operator or any other form, under a name in upper case. The forms are:
//
//	a + b, -a, a AND b AND c, NOT a, a IS NULL      the operator; a negated one is NOT of the plain one
//	a IN (b, c); a BETWEEN b AND c                  IN; BETWEEN, or BETWEEN SYMMETRIC
//	a LIKE b ESCAPE c; a SIMILAR TO b ESCAPE c      LIKE; SIMILAR TO
//	CASE WHEN a THEN b ELSE c END                   CASE, which always has its ELSE; with an operand, each WHEN is an = or an IN
//	a[b]; (a).b                                     ITEM; FIELD, with the name as a string
//	ARRAY[a, b]; MAP[a, b]; ROW(a, b), (a, b)       ARRAY; MAP; ROW
//
// calls.go lists the functions whose arguments have a syntax of their own.
type Call struct {
	Pos
	Name string
	Args []Expr
}

// Keyword is an argument that is no value, such as the YEAR of EXTRACT. Its Text is in upper case.
type Keyword struct {
	Pos
	Text string
}

// Cast is CAST, or TRY_CAST.
type Cast struct {
	Pos
	Value Expr
	To    Type
	Try   bool
}

// Type is a type as it was declared, which says more than a column's type does.
type Type struct {
	cdc.Type
	// Fixed is set for CHAR and BINARY.
	Fixed bool
	// Length is that of BINARY and VARBINARY, and 0 for no limit.
	Length  int
	NotNull bool
	// Nanos is set for a time of more than 6 fraction digits, whose Precision is 6.
	Nanos bool
	// Parts are an ARRAY's element, a MAP's key and value, or a ROW's fields.
	Parts []Type
}

// Within reports whether any part of the type, however deep, passes a test.
func (t Type) Within(test func(Type) bool) bool {
	return slices.ContainsFunc(t.Parts, func(part Type) bool { return test(part) || part.Within(test) })
}

// Item is an element of a select list: an expression, or all columns.
type Item struct {
	Pos
	// Value is nil for a star, which Table may qualify.
	Value Expr
	Table []string
	// Alias may be empty.
	Alias string
}

// ReplaceNames returns an expression with whatever replace gives in the place of each name.
func ReplaceNames(e Expr, replace func(*Name) Expr) Expr {
	switch e := e.(type) {
	case *Name:
		return replace(e)
	case *Cast:
		return &Cast{e.Pos, ReplaceNames(e.Value, replace), e.To, e.Try}
	case *Call:
		call := &Call{e.Pos, e.Name, make([]Expr, len(e.Args))}
		for i, arg := range e.Args {
			call.Args[i] = ReplaceNames(arg, replace)
		}
		return call
	}
	return e
}
