package transform

import (
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
)

// names are those of columns, which ignore letter case.
type names []string

func (n names) index(name string) int {
	return slices.IndexFunc(n, func(other string) bool { return strings.EqualFold(name, other) })
}

func (n names) has(name string) bool { return n.index(name) >= 0 }

func (n names) hasAll(others names) bool {
	return !slices.ContainsFunc(others, func(name string) bool { return !n.has(name) })
}

// with returns the union, and modifies neither.
func (n names) with(others ...string) names {
	n = slices.Clip(n)
	for _, name := range others {
		if !n.has(name) {
			n = append(n, name)
		}
	}
	return n
}

func namesOf(columns []cdc.Column) (all names) {
	for _, column := range columns {
		all = append(all, column.Name)
	}
	return all
}

func keyNames(table *cdc.Table) (key names) {
	for _, i := range table.Key {
		key = append(key, table.Columns[i].Name)
	}
	return key
}

// columnsIn returns the columns that an expression, which may be nil, reads.
func columnsIn(e flinksql.Expr) (read names) {
	flinksql.ReplaceNames(e, func(name *flinksql.Name) flinksql.Expr {
		read = read.with(name.Parts[0])
		return name
	})
	return read
}

// plainColumn returns the column that an expression is, or nothing.
func plainColumn(e flinksql.Expr) string {
	if name, is := e.(*flinksql.Name); is && len(name.Parts) == 1 {
		return name.Parts[0]
	}
	return ""
}

// nameOf is empty for an item that has no name of its own.
func nameOf(item flinksql.Item) string {
	if name, is := item.Value.(*flinksql.Name); is && item.Alias == "" {
		return name.Parts[len(name.Parts)-1]
	}
	return item.Alias
}

// conjunctsOf returns the conditions that a WHERE, which may be nil, joins by AND.
func conjunctsOf(where flinksql.Expr) (conjuncts []flinksql.Expr) {
	if where == nil {
		return nil
	}
	call, is := where.(*flinksql.Call)
	if !is || call.Name != "AND" {
		return []flinksql.Expr{where}
	}
	for _, arg := range call.Args {
		conjuncts = append(conjuncts, conjunctsOf(arg)...)
	}
	return conjuncts
}

// declaredColumns returns the columns of a route that declares them all.
func declaredColumns(source cdc.Route) []cdc.Column {
	columns := slices.Clone(source.Columns)
	for _, column := range source.Metadata {
		columns = append(columns, cdc.Column{Name: column.Name, Type: cdc.MetadataFields[column.Field]})
	}
	return columns
}

// result is one of the target's columns.
type result struct {
	name string
	// values has its expression in each branch.
	values []flinksql.Expr
}

// passes returns the source column that the result is in every branch, or nothing.
func (r result) passes() string {
	column := plainColumn(r.values[0])
	if slices.ContainsFunc(r.values, func(e flinksql.Expr) bool { return !strings.EqualFold(plainColumn(e), column) }) {
		return ""
	}
	return column
}

// selection is the results of a query.
type selection []result

func (s selection) find(name string) *result {
	if i := slices.IndexFunc(s, func(r result) bool { return strings.EqualFold(r.name, name) }); i >= 0 {
		return &s[i]
	}
	return nil
}

// selection returns the results where a star stands for the given columns.
func (q *Query) selection(all names) (s selection, err error) {
	for number, branch := range q.Branches {
		items := q.withoutStars(branch, all)
		switch {
		case q.Columns != nil && len(items) != len(q.Columns):
			return nil, branch.Select[0].Errorf("this selects %d columns, and the target has %d; give one for each", len(items), len(q.Columns))
		case number > 0 && len(items) != len(s):
			return nil, branch.Select[0].Errorf("this branch selects %d columns, and the first %d; give each the same", len(items), len(s))
		case number > 0:
			for i, item := range items {
				s[i].values = append(s[i].values, item.Value)
			}
			continue
		}
		taken := map[string]bool{}
		for i, item := range items {
			name := nameOf(item)
			if q.Columns != nil {
				name = q.Columns[i].Name
			}
			switch lower := strings.ToLower(name); {
			case name == "":
				return nil, item.Errorf("this column has no name; give it one with AS")
			case taken[lower]:
				return nil, item.Errorf("two columns are named %s, in some letter case; give one another name with AS", name)
			case strings.HasPrefix(lower, cdc.MetadataPrefix):
				return nil, item.Errorf("names that start with %s are reserved; give this column another with AS", cdc.MetadataPrefix)
			default:
				taken[lower], s = true, append(s, result{name, []flinksql.Expr{item.Value}})
			}
		}
	}
	return s, nil
}

// withoutStars has a star leave out the columns that other items are named like, unless names do not count.
func (q *Query) withoutStars(branch Branch, all names) (items []flinksql.Item) {
	var replaced names
	for _, item := range branch.Select {
		if q.Columns == nil {
			replaced = append(replaced, nameOf(item))
		}
	}
	for _, item := range branch.Select {
		if item.Value != nil {
			items = append(items, item)
			continue
		}
		for _, column := range all {
			if !replaced.has(column) {
				items = append(items, flinksql.Item{Pos: item.Pos, Value: &flinksql.Name{Pos: item.Pos, Parts: []string{column}}})
			}
		}
	}
	return items
}
