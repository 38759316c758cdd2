package transform

import (
	"cmp"
	"errors"

	"sidereal/cdc"
	"sidereal/internal/expr"
	"sidereal/internal/flinksql"
)

// term is a compiled expression.
type term struct {
	*expr.Expr
	at flinksql.Pos
	// reads are its columns, typed or not, without the metadata.
	reads names
}

// guesses are the types that are tried for a column that has only been NULL.
var guesses = []cdc.Type{{ID: cdc.BigInt}, {ID: cdc.String}, {ID: cdc.Boolean}}

// guessSteps counts through all combinations of guesses for four such columns. Further ones go with the first four.
var guessSteps = []int{1, 3, 9, 27}

// compileTerm compiles an expression, for a column of some type unless to is nil.
//
// Messages without a schema give no type to a column that is NULL in all of them. Any type will do for it under
// which the expression makes sense, but the best, if that is given, is tried first.
func (t *table) compileTerm(p *program, e flinksql.Expr, to, best *cdc.Type) (compiled term, err error) {
	compiled = term{at: e.Position(), reads: t.withoutMetadata(columnsIn(e))}
	var untyped names
	flinksql.ReplaceNames(e, func(name *flinksql.Name) flinksql.Expr {
		if t.route.Columns == nil && p.input.ColumnIndex(name.Parts[0]) < 0 {
			untyped, p.untyped = untyped.with(name.Parts[0]), append(p.untyped, name)
		}
		return name
	})
	options := t.query.Options
	options.Progress = t.route.Progress
	try := func(typeOf func(number int) cdc.Type) bool {
		typed := flinksql.ReplaceNames(e, func(name *flinksql.Name) flinksql.Expr {
			if number := untyped.index(name.Parts[0]); number >= 0 {
				return nullOf(name.Pos, typeOf(number))
			}
			return name
		})
		var failure error
		if to == nil {
			compiled.Expr, failure = expr.Compile(typed, p.input.Columns, options)
		} else {
			compiled.Expr, failure = expr.CompileAs(typed, *to, p.input.Columns, options)
		}
		err = cmp.Or(err, failure)
		return failure == nil
	}
	if len(untyped) == 0 {
		try(nil)
		return compiled, err
	}
	if best != nil && try(func(int) cdc.Type { return *best }) && compiled.Type().Equal(*best) {
		return compiled, nil
	}
	for attempt := range len(guesses) * guessSteps[min(len(untyped), len(guessSteps))-1] {
		if try(func(number int) cdc.Type { return guesses[attempt/guessSteps[number%len(guessSteps)]%len(guesses)] }) {
			return compiled, nil
		}
	}
	if placed, has := errors.AsType[*flinksql.Error](err); has {
		err = placed.Err
	}
	return compiled, e.Position().Errorf("no message has given column %s a value, and so a type (%w); correct its name, or give it a type under `types`", untyped[0], err)
}

func isNull(e flinksql.Expr) bool {
	literal, is := e.(*flinksql.Literal)
	return is && literal.Kind == flinksql.NullLiteral
}

func nullOf(at flinksql.Pos, t cdc.Type) flinksql.Expr {
	return &flinksql.Cast{Pos: at, Value: &flinksql.Literal{Pos: at, Kind: flinksql.NullLiteral}, To: flinksql.Type{Type: t}}
}
