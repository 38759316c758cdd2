package sqljob

import (
	"fmt"
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/expr"
	"sidereal/internal/flinksql"
	"sidereal/internal/translate"
)

// maxBranches is the most selects that UNION ALL joins, once views are inlined.
const maxBranches = 1000

// relation is a query with its views inlined: the UNION ALL of selects that each read one table. It is never modified.
type relation struct {
	names    []string
	branches []branch
}

// branch has expressions that name only its table's physical and metadata columns.
type branch struct {
	at   flinksql.Pos
	from reading
	// values has one for each of the relation's names.
	values []flinksql.Expr
	// conditions all hold, the innermost first.
	conditions []flinksql.Expr
}

// reading is a table with the options of a hint.
type reading struct {
	*table
	hints []translate.Pair
}

// named is a query of a WITH clause, before those that it may hide. Its relation is nil if it is at fault.
type named struct {
	name     string
	relation *relation
	outer    *named
}

// findNamed returns the query that a name means, or nil. One in another letter case hides no table that is spelled so.
func (j *job) findNamed(path flinksql.Path, with *named) (found *named) {
	for n := with; n != nil && len(path.Parts) == 1; n = n.outer {
		if n.name == path.Parts[0] {
			return n
		} else if found == nil && strings.EqualFold(n.name, path.Parts[0]) {
			found = n
		}
	}
	if declared := j.find(j.locate(path)); declared != nil && declared.name == path.Parts[0] {
		return nil
	}
	return found
}

// The methods that return a relation return nil after a problem, which they or an earlier statement have reported.

func (j *job) view(s *flinksql.CreateView, with *named) *relation {
	return j.renamed(j.query(s.Query, with), s.Columns)
}

func (j *job) renamed(r *relation, idents []flinksql.Ident) *relation {
	if r == nil || idents == nil {
		return r
	} else if len(idents) != len(r.names) {
		j.fail(idents[0], "this lists %d names for %d columns; give one for each", len(idents), len(r.names))
		return nil
	}
	renamed := &relation{branches: r.branches}
	for _, ident := range idents {
		renamed.names = append(renamed.names, ident.Name)
	}
	return renamed
}

func (j *job) query(q *flinksql.Query, with *named) *relation {
	for _, w := range q.With {
		with = &named{w.Parts[0], j.view(w, with), with}
	}
	union, ok := &relation{}, true
	for _, s := range q.Selects {
		switch r := j.selection(s, with); {
		case r == nil:
			ok = false
		case union.names != nil && len(r.names) != len(union.names):
			j.fail(s, "this SELECT has %d columns, and the one before UNION ALL has %d; give each the same", len(r.names), len(union.names))
			ok = false
		case len(union.branches)+len(r.branches) > maxBranches:
			j.fail(s, "with its views written out, this query has more than %d SELECTs in UNION ALL, which is the limit", maxBranches)
			return nil
		default:
			if union.branches = append(union.branches, r.branches...); union.names == nil {
				union.names = r.names
			}
		}
	}
	if !ok || len(q.Selects) > 1 && !j.unify(union) {
		return nil
	}
	return union
}

// unify casts each column of a new union to the type that holds all its branches' values, as Flink does.
func (j *job) unify(union *relation) bool {
	types := make([][]cdc.Type, len(union.branches))
	for b, branch := range union.branches {
		columns := branch.from.readable()
		for _, value := range branch.values {
			var t cdc.Type // NULL has none
			if !isNull(value) {
				compiled, err := expr.Compile(value, columns, expr.Options{})
				if !j.check(err) {
					return false
				}
				t = compiled.Type()
			}
			types[b] = append(types[b], t)
		}
	}
	for i, name := range union.names {
		var common cdc.Type
		for b, branch := range union.branches {
			wider, ok := commonType(common, types[b][i])
			if !ok {
				j.fail(branch.at, "column %s is %s here, and %s before UNION ALL; CAST one of them", name, types[b][i], common)
				return false
			}
			common = wider
		}
		for b, branch := range union.branches {
			// A cast of text to text could only cut or pad it.
			if t := types[b][i]; !t.Equal(common) && t.ID != cdc.String {
				branch.values[i] = &flinksql.Cast{Pos: branch.values[i].Position(), Value: branch.values[i], To: flinksql.Type{Type: common}}
			}
		}
	}
	return true
}

func isNull(e flinksql.Expr) bool {
	literal, is := e.(*flinksql.Literal)
	return is && literal.Kind == flinksql.NullLiteral
}

// commonType takes the zero type for that of NULL. It asks package expr, whose COALESCE has the same rule.
func commonType(a, b cdc.Type) (common cdc.Type, ok bool) {
	switch {
	case a.ID == 0 || a.Equal(b):
		return b, true
	case b.ID == 0:
		return a, true
	case (a.ID == cdc.String) != (b.ID == cdc.String):
		return common, false
	}
	either := &flinksql.Call{Name: "COALESCE", Args: []flinksql.Expr{&flinksql.Name{Parts: []string{"a"}}, &flinksql.Name{Parts: []string{"b"}}}}
	compiled, err := expr.Compile(either, []cdc.Column{{Name: "a", Type: a}, {Name: "b", Type: b}}, expr.Options{})
	if err != nil {
		return common, false
	}
	return compiled.Type(), true
}

func (j *job) selection(s *flinksql.Select, with *named) *relation {
	failed := j.report.Watch()
	for _, item := range s.Items {
		j.checkAlone(item.Value)
	}
	j.checkAlone(s.Where)
	input, qualifier := j.from(s.From, with)
	if input == nil || failed() {
		return nil
	}
	scope := newScope(j, input.names, qualifier)
	r := &relation{}
	for _, item := range s.Items {
		if item.Value != nil {
			r.names = append(r.names, nameOf(item, len(r.names)))
		} else if r.names = append(r.names, input.names...); item.Table != nil && !scope.isQualifier(item.Table) {
			j.fail(item, "%s is not the table in FROM; write * alone, or list a row's fields one by one", strings.Join(item.Table, "."))
		}
		if len(r.names) > maxColumns {
			j.fail(s, "this SELECT has more than %d columns, which is the limit", maxColumns)
			return nil
		}
	}
	for _, in := range input.branches {
		out := branch{at: s.Pos, from: in.from, conditions: slices.Clone(in.conditions)}
		for _, item := range s.Items {
			if item.Value == nil {
				out.values = append(out.values, in.values...)
			} else {
				out.values = append(out.values, scope.inline(item.Value, in.values))
			}
		}
		if s.Where != nil {
			out.conditions = append(out.conditions, scope.inline(s.Where, in.values))
		}
		if failed() || !j.afford(s, slices.Concat(out.values, out.conditions)...) {
			return nil
		}
		r.branches = append(r.branches, out)
	}
	return r
}

// checkAlone refuses an aggregate or an unknown function, even in a column that nothing reads.
func (j *job) checkAlone(e flinksql.Expr) {
	if e != nil && j.afford(e, e) {
		j.check(expr.Check(e))
	}
}

func nameOf(item flinksql.Item, index int) string {
	if item.Alias != "" {
		return item.Alias
	} else if name, is := item.Value.(*flinksql.Name); is {
		return name.Parts[len(name.Parts)-1]
	}
	return fmt.Sprintf("EXPR$%d", index)
}

// from also returns the name by which the query may call what it reads.
func (j *job) from(from flinksql.From, with *named) (r *relation, qualifier []string) {
	isTable := false
	if from.Query != nil {
		r = j.query(from.Query, with)
	} else if found := j.findNamed(from.Path, with); found != nil {
		r, qualifier = found.relation, from.Parts
	} else if found := j.lookup(from.Path); found != nil {
		r, qualifier = found.view, []string{found.catalog, found.database, found.name}
		if isTable = found.table != nil; isTable {
			r = j.scan(from.Pos, reading{found.table, pairsOf(from.Hints...)})
		}
	}
	if r != nil && !isTable && from.Hints != nil {
		j.fail(from.Hints[0], "an OPTIONS hint is for a table, and this is a view; move it to where the view reads its table")
	}
	if from.Alias != "" {
		qualifier = []string{from.Alias}
	}
	return j.renamed(r, from.Columns), qualifier
}

// scan returns all columns of a table.
func (j *job) scan(at flinksql.Pos, from reading) *relation {
	failed := j.report.Watch()
	if !j.spend(len(from.columns)) {
		return nil
	}
	var names []string
	var values []flinksql.Expr
	for _, c := range from.readable() {
		names, values = append(names, c.Name), append(values, &flinksql.Name{Pos: at, Parts: []string{c.Name}})
	}
	scope := newScope(j, names, nil)
	r, all, next := &relation{}, branch{at: at, from: from}, 0
	for _, c := range from.columns {
		if r.names = append(r.names, c.Name); c.computed == nil {
			all.values, next = append(all.values, values[next]), next+1
		} else if j.afford(c.computed, c.computed) {
			all.values = append(all.values, scope.inline(c.computed, values))
		}
	}
	if r.branches = []branch{all}; failed() {
		return nil
	}
	return r
}
