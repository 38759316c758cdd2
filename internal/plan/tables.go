package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/transform"
)

// Table is a rule for the source tables that it matches. Its Name is a template, and an empty one
// stands for the source table's own.
type Table struct {
	// Match is a glob.
	Match string
	cdc.Route
	// Query, unless nil, makes the target's rows. The Route's columns and key are then the source's.
	Query *transform.Query
}

// Tables are rules, of which the first that matches applies.
type Tables []Table

// Route returns what the rules say about a source table, and whether they name its target.
func (tables Tables) Route(source cdc.SourceTable) (route cdc.Route, named bool) {
	rule := tables.ruleFor(source)
	route = rule.route()
	if named = route.Name != ""; !named {
		route.Name = source.Name
	} else {
		route.Name = placeholders(source).Replace(route.Name)
	}
	return route, named
}

func (tables Tables) ruleFor(source cdc.SourceTable) *Table {
	for i := range tables {
		if tables[i].matches(source) {
			return &tables[i]
		}
	}
	return &Table{}
}

func (t *Table) route() cdc.Route {
	route := t.Route
	route.Derivation = t.Query.Derivation()
	return route
}

// NewDecoder returns a decoder that runs the rules' queries, if they have any, over what another decodes.
func (tables Tables) NewDecoder(inner func(cdc.Router) cdc.Decoder, router cdc.Router) cdc.Decoder {
	if !slices.ContainsFunc(tables, func(rule Table) bool { return rule.Query != nil }) {
		return inner(router)
	}
	return transform.NewDecoder(inner, router, func(source cdc.SourceTable) *transform.Query { return tables.ruleFor(source).Query })
}

// formatsWithoutOldRows have updates, and never say what those have replaced.
var formatsWithoutOldRows = []string{"upsert", "debezium-flattened", "debezium-mongodb"}

// CheckQuery fails for what is wrong with the rule's query, if it has one, whatever messages of a format may come.
// An error that has a place is a *flinksql.Error.
func (t *Table) CheckQuery(format string) error {
	if t.Query == nil {
		return nil
	} else if _, err := t.Query.Check(t.Route); err != nil || !slices.Contains(formatsWithoutOldRows, format) {
		return err
	}
	return t.Query.CheckWithoutOldRows(t.Route)
}

func placeholders(source cdc.SourceTable) *strings.Replacer {
	return strings.NewReplacer("{database}", source.Database, "{schema}", source.Schema, "{table}", source.Name)
}

func (t *Table) hasFixedName() bool { return t.Name != "" && !strings.Contains(t.Name, "{") }

// MayFill reports whether the rules may lead to a target of some name, in any letter case.
func (tables Tables) MayFill(name string) bool {
	return !slices.ContainsFunc(tables, func(t Table) bool { return t.Match == "*" }) ||
		slices.ContainsFunc(tables, func(t Table) bool { return !t.Skip && (!t.hasFixedName() || strings.EqualFold(t.Name, name)) })
}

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

// MatchAny returns the test of whether any of the globs matches a name.
func MatchAny(globs []string) func(name string) bool {
	return func(name string) bool {
		return slices.ContainsFunc(globs, func(glob string) bool { return matchesGlob(glob, name) })
	}
}

// Select reads only the columns that one of include matches, if there are any, and none of exclude.
func (t *Table) Select(include, exclude []string) {
	included, excluded := MatchAny(include), MatchAny(exclude)
	t.Excludes = func(column string) bool { return len(include) > 0 && !included(column) || excluded(column) }
}

// matches tries each way of writing the source table's name that the glob has dots for. So order* does
// not match the tables of the database orders.
func (t *Table) matches(source cdc.SourceTable) bool {
	for _, name := range []cdc.SourceTable{
		source, {Database: source.Database, Name: source.Name}, {Schema: source.Schema, Name: source.Name}, {Name: source.Name},
	} {
		dots := min(len(name.Database), 1) + min(len(name.Schema), 1)
		if dots <= strings.Count(t.Match, ".") && matchesGlob(t.Match, name.String()) {
			return true
		}
	}
	return false
}

// listed returns the columns whose type the rule gives.
func (t *Table) listed() *cdc.Table {
	listed := &cdc.Table{Columns: slices.Concat(t.Columns, t.Types)}
	for _, column := range t.Metadata {
		listed.Columns = append(listed.Columns, cdc.Column{Name: column.Name, Type: cdc.MetadataFields[column.Field]})
	}
	return listed
}

// declared returns the tables whose name, columns and key are all given.
func (tables Tables) declared() (declared []*cdc.Table) {
	for _, rule := range tables {
		if rule.Skip || !rule.hasFixedName() || rule.Columns == nil {
			continue
		} else if rule.Query != nil {
			// Its first changes tell of an error too.
			if table, err := rule.Query.Check(rule.route()); err == nil && (rule.Query.Key != nil || len(rule.Key) > 0) {
				declared = append(declared, table)
			}
			continue
		} else if rule.Key == nil {
			continue
		}
		table := &cdc.Table{Name: rule.Name, Columns: rule.listed().Columns, Policy: rule.Policy}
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
		if !rule.hasSameQuery(&other) {
			return fmt.Errorf("an earlier rule for table %s differs in its query, or in the `primary_key` or `metadata_columns` of that; "+
				"use the same, or another `name`, or a pipeline for each with `shared_keys`", rule.Name)
		}
		if rule.Query == nil && rule.Key != nil && other.Key != nil && !slices.EqualFunc(rule.Key, other.Key, strings.EqualFold) {
			return fmt.Errorf("an earlier rule gives table %s the key (%s); use the same, or another `name`",
				rule.Name, strings.Join(other.Key, ", "))
		}
		if !reflect.DeepEqual(rule.Policy, other.Policy) {
			return fmt.Errorf("an earlier rule for table %s differs in `deletes`, `partial_update`, `unavailable_values`, `rename_columns`, "+
				"`fixed_target`, `plain_rows`, `partition_by`, `expressions` or `create_table`; use the same, or another `name`", rule.Name)
		}
		listed := other.listed()
		for _, column := range rule.listed().Columns {
			if i := listed.ColumnIndex(column.Name); i >= 0 && !listed.Columns[i].Type.Equal(column.Type) {
				return fmt.Errorf("an earlier rule makes column %s of table %s %s; use the same type, or another `name`",
					column.Name, rule.Name, listed.Columns[i].Type)
			}
		}
	}
	return nil
}

func (t *Table) hasSameQuery(other *Table) bool {
	a, b := t.Query, other.Query
	if a == nil || b == nil {
		return a == b
	}
	return a.Derivation() == b.Derivation() && reflect.DeepEqual(
		[]any{a.Key, a.Columns, a.KeyIdentifies, a.Shared, a.Disjoint, t.Metadata}, []any{b.Key, b.Columns, b.KeyIdentifies, b.Shared, b.Disjoint, other.Metadata})
}

// CheckKey fails if the rule's key repeats a column, or names one that the rule does not list.
func (t *Table) CheckKey() error {
	if err := CheckKeyNames(t.Key); err != nil {
		return err
	}
	listed := t.listed()
	for _, name := range t.Key {
		if t.Columns != nil && listed.ColumnIndex(name) < 0 {
			return fmt.Errorf("the key column %s is not among the columns; add it there, or correct its name", name)
		}
	}
	return nil
}

// CheckKeyNames fails if a key repeats a column, or has one without a name.
func CheckKeyNames(key []string) error {
	for i, name := range key {
		if name == "" {
			return errors.New("a key column has no name; remove the comma too many")
		}
		if slices.ContainsFunc(key[:i], func(earlier string) bool { return strings.EqualFold(earlier, name) }) {
			return fmt.Errorf("the key names %s twice; remove one", name)
		}
	}
	return nil
}

// SetEncodings takes encodings by column name, and fails unless each suits its column's declared type.
func (t *Table) SetEncodings(encodings map[string]string) error {
	listed := t.listed()
	t.Encodings = map[string]cdc.Encoding{}
	for _, name := range slices.Sorted(maps.Keys(encodings)) {
		i, encoding := listed.ColumnIndex(name), cdc.Encoding(strings.ToLower(encodings[name]))
		if i < 0 {
			return fmt.Errorf("%s has an encoding, but no type; give it one under `types` or `columns`", name)
		}
		if possible := listed.Columns[i].Type.Encodings(); len(possible) == 0 {
			return fmt.Errorf("%s is %s, which is written in one way only; remove its encoding", name, listed.Columns[i].Type)
		} else if !slices.Contains(possible, encoding) {
			return fmt.Errorf("%s is %s, whose encoding cannot be %q; use one of %v", name, listed.Columns[i].Type, encoding, possible)
		}
		t.Encodings[strings.ToLower(name)] = encoding
	}
	return nil
}

// SetRenames takes columns' new names by their old ones.
func (t *Table) SetRenames(renames map[string]string) error {
	seen := map[string]bool{}
	for _, old := range slices.Sorted(maps.Keys(renames)) {
		for _, name := range []string{old, renames[old]} {
			if name == "" {
				return fmt.Errorf("give %s its new name, as in {%[1]s: new_name}", cmp.Or(old, "old_name"))
			} else if seen[strings.ToLower(name)] {
				return fmt.Errorf("%s is named twice, in some letter case; a column is renamed once, and not to another's old name", name)
			}
			seen[strings.ToLower(name)] = true
		}
		if t.listed().ColumnIndex(old) >= 0 || slices.ContainsFunc(t.Key, func(key string) bool { return strings.EqualFold(key, old) }) {
			return fmt.Errorf("the rule's other settings name %s; use its new name there, %s", old, renames[old])
		}
		t.Renames = renames
	}
	return nil
}

// AddMetadata adds a column that holds one of cdc.MetadataFields.
func (t *Table) AddMetadata(name, field string) error {
	if _, known := cdc.MetadataFields[strings.ToLower(field)]; !known {
		own := slices.DeleteFunc(slices.Sorted(maps.Keys(cdc.MetadataFields)), func(name string) bool { return strings.Contains(name, ".") })
		return fmt.Errorf("%q is no metadata; use one of %s, or one of Flink's, such as pulsar.producer_name", field, strings.Join(own, ", "))
	}
	if t.listed().ColumnIndex(name) >= 0 || name == "" || strings.HasPrefix(strings.ToLower(name), cdc.MetadataPrefix) {
		return fmt.Errorf("the name %q is taken, or starts with %s; choose another", name, cdc.MetadataPrefix)
	}
	t.Metadata = append(t.Metadata, cdc.MetadataColumn{Name: name, Field: strings.ToLower(field)})
	return nil
}
