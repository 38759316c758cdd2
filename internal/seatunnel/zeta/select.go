// Package zeta turns the SQL of SeaTunnel's own engine, Zeta, into Flink SQL that gives the same values.
//
// The two look alike and differ in much: NULLs, casts, rounding, LIKE. So nothing passes as it is. Each operator (operators.go,
// conditions.go), cast (cast.go) and function (functions.go, time.go) is written out for the types of its operands, or refused.
// The tests replay answers that were recorded from SeaTunnel 2.3.10.
package zeta

import (
	"errors"
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
	"sidereal/internal/translate"
)

// Column is a named value, in terms of the source's columns.
type Column struct {
	Name string
	Value
}

// SourceColumn returns one of the source's columns as it is.
func SourceColumn(at flinksql.Pos, column cdc.Column) Column {
	return Column{column.Name, Value{Tree: &flinksql.Name{Pos: at, Parts: []string{column.Name}}, Type: column.Type, size: 1}}
}

// Find returns the index of a column, in any letter case, or -1.
func Find(columns []Column, name string) int {
	return slices.IndexFunc(columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}

// Advice says what to write for a name that no column has.
func Advice(columns []Column, name string) string {
	var names []string
	for _, c := range columns {
		names = append(names, c.Name)
	}
	if closest := translate.Closest(name, names); closest != "" {
		return "did you mean " + closest + "?"
	}
	const shown = 30
	if len(names) > shown {
		names = append(names[:shown], "…")
	}
	return "there are " + strings.Join(names, ", ")
}

// Result is what a query makes of its input.
type Result struct {
	Columns []Column
	// Where may have no tree.
	Where Value
	// Exact has the places where SeaTunnel would lose digits of a long number, and this does not.
	Exact []flinksql.Pos
	// Zoned has those where SeaTunnel would use its host's time zone.
	Zoned []flinksql.Pos
}

// translator keeps the first fault, and goes on with whatever refuse has returned.
type translator struct {
	Result
	input  []Column
	locate func(flinksql.Pos) flinksql.Pos
	// at is the place of what is being translated, in the file.
	at  flinksql.Pos
	err error
	// templates are parsed once.
	templates map[string]flinksql.Expr
}

func newTranslator(at flinksql.Pos) *translator {
	return &translator{at: at, templates: map[string]flinksql.Expr{}}
}

// Select translates a query. Locate gives a place in its text that in the file. An error is a *flinksql.Error.
func Select(query string, locate func(flinksql.Pos) flinksql.Pos, input []Column) (*Result, error) {
	parsed, err := flinksql.ParsePlainSelect(query)
	if placed, is := errors.AsType[*flinksql.Error](err); is {
		return nil, &flinksql.Error{Pos: locate(placed.Pos), Err: placed.Err}
	}
	t := newTranslator(locate(parsed.Pos))
	t.input, t.locate = input, locate
	for _, item := range parsed.Items {
		if t.at = locate(item.Pos); t.err == nil {
			t.item(item)
		}
	}
	if parsed.Where != nil {
		t.Where = t.condition(parsed.Where)
	}
	return &t.Result, t.err
}

// MaxColumns is the most of a schema or a result.
const MaxColumns = 4096

func (t *translator) item(item flinksql.Item) {
	switch {
	case item.Table != nil:
		t.refuse("there is only one table, so write * alone")
	case item.Value == nil:
		t.Columns = append(t.Columns, t.input...)
	default:
		value, name := t.value(item.Value), item.Alias
		if column, is := item.Value.(*flinksql.Name); is && name == "" {
			name = column.Parts[len(column.Parts)-1]
		} else if name == "" && t.err == nil {
			name = flinksql.Format(item.Value)
		}
		if value.isNull() {
			t.refuse("a bare NULL has no type; write CAST(NULL AS STRING), or the like")
		}
		t.Columns = append(t.Columns, Column{name, value})
	}
	if len(t.Columns) > MaxColumns {
		t.refuse("the query has more than %d columns, which is the limit", MaxColumns)
	}
}

func (t *translator) refuse(format string, args ...any) Value {
	if t.err == nil {
		t.err = t.at.Errorf(format, args...)
	}
	return t.null()
}

// enter makes an expression the one that is being translated, until its result is called.
func (t *translator) enter(e flinksql.Expr) (leave func()) {
	outer := t.at
	t.at = t.locate(e.Position())
	return func() { t.at = outer }
}

func (t *translator) value(e flinksql.Expr) Value {
	defer t.enter(e)()
	if t.err != nil {
		return t.null()
	}
	switch e := e.(type) {
	case *flinksql.Literal:
		return t.literal(e)
	case *flinksql.Name:
		return t.column(e.Parts)
	case *flinksql.Cast:
		return t.explicitCast(e)
	case *flinksql.Call:
		return t.call(e)
	}
	return t.text(e.(*flinksql.Keyword).Text)
}

func (t *translator) values(list []flinksql.Expr) (values []Value) {
	for _, e := range list {
		values = append(values, t.value(e))
	}
	return values
}

// column follows SeaTunnel, which first takes the last part for a column, whatever stands before it.
func (t *translator) column(parts []string) Value {
	first, last := Find(t.input, parts[0]), Find(t.input, parts[len(parts)-1])
	switch {
	case first >= 0 && last >= 0 && len(parts) > 1:
		return t.refuse("SeaTunnel takes this for the column %s, and not for a part of %s; rename that column in an earlier transform", t.input[last].Name, parts[0])
	case last >= 0:
		return t.input[last].placed(t.at)
	case first < 0:
		return t.refuse("there is no column %s; %s", strings.Join(parts, "."), Advice(t.input, parts[len(parts)-1]))
	}
	v := t.input[first].placed(t.at)
	for _, name := range parts[1:] {
		switch field := (&cdc.Table{Columns: v.Type.Fields}).ColumnIndex(name); {
		case field >= 0:
			v = t.apply(v.Type.Fields[field].Type, "FIELD", v, t.text(name))
		case v.Type.ID == cdc.Map && v.Type.Key.ID == cdc.String:
			v = t.apply(*v.Type.Element, "ITEM", v, t.text(name))
		default:
			return t.refuse("%s has no field %s", v.Type, name)
		}
	}
	return v
}

// Replace is the transform of that name, on one column's value.
func Replace(at flinksql.Pos, v Value, pattern, replacement string, isRegex, onlyFirst bool) (Value, error) {
	t, name := newTranslator(at), "REPLACE"
	if isRegex && onlyFirst {
		name = "ZETA_REPLACE_FIRST"
	} else if isRegex {
		name = "ZETA_REPLACE_ALL"
	}
	if v.Type.ID != cdc.String {
		t.refuse("Replace takes a STRING, and this column is %s; CAST it in a Sql transform first", v.Type)
	}
	return t.apply(stringType, name, v, t.text(pattern), t.text(replacement)), t.err
}

// CheckChance fails if some trees hold one UUID() or RAND() twice. SeaTunnel would draw it once, and each use here would draw anew.
func CheckChance(trees []flinksql.Expr) error {
	return checkChance(trees, map[flinksql.Expr]bool{})
}

func checkChance(trees []flinksql.Expr, seen map[flinksql.Expr]bool) (err error) {
	for i := 0; i < len(trees) && err == nil; i++ {
		switch e := trees[i].(type) {
		case *flinksql.Cast:
			err = checkChance([]flinksql.Expr{e.Value}, seen)
		case *flinksql.Call:
			if seen[e] {
				return e.Errorf("the value of this %s() would be needed twice, and each use would draw another; use it once", e.Name)
			} else if e.Name == "UUID" || e.Name == "RAND" {
				seen[e] = true
			}
			err = checkChance(e.Args, seen)
		}
	}
	return err
}
