package plan

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"sidereal/cdc"
)

// Table is a rule for the source tables that it matches. Its Name is a template, and an empty one
// stands for the source table's own.
type Table struct {
	// Match is a glob.
	Match string
	cdc.Route
}

// Tables are rules, of which the first that matches applies.
type Tables []Table

// Route returns what the rules say about a source table, and whether they name its target.
func (tables Tables) Route(source cdc.SourceTable) (route cdc.Route, named bool) {
	for _, table := range tables {
		if table.matches(source) {
			route = table.Route
			break
		}
	}
	if named = route.Name != ""; !named {
		route.Name = source.Name
	} else {
		route.Name = placeholders(source).Replace(route.Name)
	}
	return route, named
}

func placeholders(source cdc.SourceTable) *strings.Replacer {
	return strings.NewReplacer("{database}", source.Database, "{schema}", source.Schema, "{table}", source.Name)
}

func (t *Table) hasFixedName() bool { return t.Name != "" && !strings.Contains(t.Name, "{") }

// CheckName fails if the rule's name has braces that are no placeholder.
func (t *Table) CheckName() error {
	if strings.ContainsAny(placeholders(cdc.SourceTable{}).Replace(t.Name), "{}") {
		return fmt.Errorf("%q has an unknown placeholder; use {database}, {schema} and {table}", t.Name)
	}
	return nil
}

// CheckGlob fails unless a text is a glob.
func CheckGlob(glob string) error {
	if _, err := path.Match(glob, ""); err != nil {
		return fmt.Errorf("%q is not a glob; use *, ? and [a-z], as in shop.order_*", glob)
	}
	return nil
}

// matchesGlob ignores letter case.
func matchesGlob(glob, name string) bool {
	// A slash means nothing here, but would stop a star.
	plain := func(text string) string { return strings.ReplaceAll(strings.ToLower(text), "/", "\x00") }
	matched, _ := path.Match(plain(glob), plain(name))
	return matched
}

// Exclude leaves out the columns that any of the globs matches.
func (t *Table) Exclude(globs []string) {
	t.Excludes = func(column string) bool {
		return slices.ContainsFunc(globs, func(glob string) bool { return matchesGlob(glob, column) })
	}
}

// matches tries each way of writing the source table's name.
func (t *Table) matches(source cdc.SourceTable) bool {
	for _, name := range []cdc.SourceTable{
		source, {Database: source.Database, Name: source.Name}, {Schema: source.Schema, Name: source.Name}, {Name: source.Name},
	} {
		if matchesGlob(t.Match, name.String()) {
			return true
		}
	}
	return false
}

// declared returns the tables whose name, columns and key are all given.
func (tables Tables) declared() (declared []*cdc.Table) {
	for _, rule := range tables {
		if rule.Skip || !rule.hasFixedName() || rule.Columns == nil || rule.Key == nil {
			continue
		}
		table := &cdc.Table{Name: rule.Name, Columns: rule.Columns}
		for _, name := range rule.Key {
			table.Key = append(table.Key, table.ColumnIndex(name))
		}
		declared = append(declared, table)
	}
	return declared
}

// CheckAgrees fails if another rule gives the same target a different key, or one of its columns a
// different type. The table's shape would then depend on whose message comes first.
func (tables Tables) CheckAgrees(rule *Table) error {
	for _, other := range tables {
		if !rule.hasFixedName() || other.Name != rule.Name {
			continue
		}
		if rule.Key != nil && other.Key != nil && !slices.EqualFunc(rule.Key, other.Key, strings.EqualFold) {
			return fmt.Errorf("an earlier rule gives table %s the key (%s); use the same, or another `name`",
				rule.Name, strings.Join(other.Key, ", "))
		}
		listed := cdc.Table{Columns: other.Columns}
		for _, column := range rule.Columns {
			if i := listed.ColumnIndex(column.Name); i >= 0 && other.Columns[i].Type.String() != column.Type.String() {
				return fmt.Errorf("an earlier rule makes column %s of table %s %s; use the same type, or another `name`",
					column.Name, rule.Name, other.Columns[i].Type)
			}
		}
	}
	return nil
}

// CheckKey fails if the rule's key repeats a column, or names one that the rule does not list.
func (t *Table) CheckKey() error {
	listed := cdc.Table{Columns: t.Columns}
	for i, name := range t.Key {
		if name == "" {
			return errors.New("a key column has no name; remove the comma too many")
		}
		if t.Columns != nil && listed.ColumnIndex(name) < 0 {
			return fmt.Errorf("the key column %s is not among the columns; add it there, or correct its name", name)
		}
		if slices.ContainsFunc(t.Key[:i], func(earlier string) bool { return strings.EqualFold(earlier, name) }) {
			return fmt.Errorf("the key names %s twice; remove one", name)
		}
	}
	return nil
}

// SetEncodings takes encodings by column name, and fails unless each suits a column that the rule lists.
func (t *Table) SetEncodings(encodings map[string]string) error {
	listed := cdc.Table{Columns: t.Columns}
	t.Encodings = map[string]cdc.Encoding{}
	for _, name := range slices.Sorted(maps.Keys(encodings)) {
		i, encoding := listed.ColumnIndex(name), cdc.Encoding(strings.ToLower(encodings[name]))
		if i < 0 {
			return fmt.Errorf("%s has an encoding, but is not among the columns; list it there with its type", name)
		}
		if possible := t.Columns[i].Type.Encodings(); len(possible) == 0 {
			return fmt.Errorf("%s is %s, which is written in one way only; remove its encoding", name, t.Columns[i].Type)
		} else if !slices.Contains(possible, encoding) {
			return fmt.Errorf("%s is %s, whose encoding cannot be %q; use one of %v", name, t.Columns[i].Type, encoding, possible)
		}
		t.Encodings[strings.ToLower(name)] = encoding
	}
	return nil
}
