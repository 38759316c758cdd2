package transform

import (
	"fmt"
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/expr"
	"sidereal/internal/flinksql"
)

// way is how the changes of a source with a certain key are followed into the target.
//
// Whole old rows always do. Without them, a row that fails the filter can only be deleted blindly, whether the
// target has it or not. That is sound if its key there can belong to no other row.
type way struct {
	cdc.Reading
	sourceKey names
	// key is the target's, and keyColumns are the source's columns that it is made of.
	key, keyColumns names
	// fixed are the columns that an update does not change unless it says so, which is the source's key. If that is
	// not known, they may be assumed. keyFixed is set if the target's key is made of them alone.
	fixed             names
	assumed, keyFixed bool
	blind             bool
	// withoutOldRows says what goes wrong without old rows, and is empty if nothing does.
	withoutOldRows string
}

// wayFor returns the way for a source whose key is given, or not known.
func (t *table) wayFor(sourceKey names) (*way, error) {
	q := t.query
	key, borrowed, err := t.keyFor(sourceKey)
	if err != nil {
		return nil, err
	}
	s, err := q.selection(t.surelyThere(sourceKey.with(key...)))
	if err != nil {
		return nil, err
	}
	w := &way{sourceKey: sourceKey, key: key, fixed: t.withoutMetadata(sourceKey)}
	var passed, filtered names
	for _, name := range key {
		r := s.find(name)
		if r == nil {
			return nil, errNoKeyResult(q, name, borrowed)
		}
		passed = append(passed, t.identifiedBy(*r))
		for _, value := range r.values {
			w.keyColumns = w.keyColumns.with(columnsIn(value)...)
		}
	}
	for _, branch := range q.Branches {
		filtered = filtered.with(t.withoutMetadata(columnsIn(branch.Where))...)
	}
	made := t.withoutMetadata(w.keyColumns)
	if w.Key = w.fixed; len(w.fixed) == 0 {
		// With no filter to go wrong, the target's key is trusted as it is without a query.
		if w.Key, w.assumed = made, q.KeyIdentifies || borrowed || made.hasAll(filtered); w.assumed {
			w.fixed = made
		}
	}
	var obstacle string
	switch w.keyFixed = w.fixed.hasAll(made); {
	case len(key) == 0:
		obstacle = "the target has no key"
	case len(w.fixed) == 0:
		obstacle = "the source's key is not known"
	case !w.keyFixed || !passed.hasAll(w.fixed):
		obstacle = fmt.Sprintf("the target's key (%s) is not the source's (%.200s)", strings.Join(key, ", "), strings.Join(w.fixed, ", "))
	case q.Shared || t.merged && !q.Disjoint && !t.tellsSourcesApart(passed):
		obstacle = "other sources may give the target the same keys (see `shared_keys`)"
	case t.route.WholeOldRows:
		obstacle = "the sink writes whole old rows (see `sinks.pulsar.old_rows`)"
	case t.route.Deletes == cdc.SoftDeletes:
		obstacle = "`deletes: soft` would mark rows that never met the filter"
	}
	if w.blind = obstacle == ""; !w.keyFixed || !w.fixed.hasAll(filtered) {
		w.withoutOldRows = obstacle
	}
	if w.Identifies = w.blind && !w.assumed; w.Identifies {
		w.Steady = made
	} else if len(key) > 0 {
		w.Steady = made.with(filtered...)
	}
	return w, nil
}

// keyFor returns the target's key: the query's, else the source's under its new names, else one that is borrowed from the target.
func (t *table) keyFor(sourceKey names) (key names, borrowed bool, err error) {
	if t.query.Key != nil {
		return t.query.Key, false, nil
	}
	if len(sourceKey) == 0 {
		target, err := t.describe()
		if err != nil {
			return nil, false, err
		}
		return keyNames(target), true, nil
	}
	s, err := t.query.selection(t.surelyThere(sourceKey))
	if err != nil {
		return nil, false, err
	}
	for _, column := range sourceKey {
		r := s.find(column)
		if r == nil || !strings.EqualFold(r.passes(), column) {
			i := slices.IndexFunc(s, func(r result) bool { return strings.EqualFold(r.passes(), column) })
			if i < 0 {
				return nil, false, t.query.start().Errorf("the source's key column %.200s is not selected as it is; select it, or set `primary_key`, to [] if there is none", column)
			}
			r = &s[i]
		}
		key = append(key, r.name)
	}
	return key, false, nil
}

// identifiedBy returns the source column whose values a result tells apart in every branch, or nothing.
func (t *table) identifiedBy(r result) string {
	r.values = slices.Clone(r.values)
	for i, e := range r.values {
		cast, is := e.(*flinksql.Cast)
		if !is {
			continue
		}
		loses := cast.To.ID != cdc.String || cast.To.Precision > 0
		if compiled, err := expr.Compile(e, declaredColumns(t.route), t.query.Options); loses && err == nil {
			_, keeps := compiled.Column()
			loses = !keeps
		}
		if !loses {
			r.values[i] = cast.Value
		}
	}
	return r.passes()
}

func errNoKeyResult(q *Query, name string, borrowed bool) error {
	if borrowed {
		return q.start().Errorf("the target's key column %s is not selected; select it", name)
	}
	return q.start().Errorf("the key column %s is not selected; `primary_key` names the columns that result, and `source_key` those of the source", name)
}

// surelyThere returns what a star stands for, as far as it matters before the messages tell.
func (t *table) surelyThere(needed names) names {
	if t.route.Columns != nil {
		return namesOf(declaredColumns(t.route))
	}
	return needed
}

// metadataField returns what a metadata column holds, and nothing for any other column.
func (t *table) metadataField(column string) string {
	for _, metadata := range t.route.Metadata {
		if strings.EqualFold(metadata.Name, column) {
			return metadata.Field
		}
	}
	return ""
}

// withoutMetadata leaves out the columns that are of the message, and so are known in every change.
func (t *table) withoutMetadata(columns names) names {
	return slices.DeleteFunc(slices.Clone(columns), func(column string) bool { return t.metadataField(column) != "" })
}

func (t *table) tellsSourcesApart(key names) bool {
	return slices.ContainsFunc(key, func(column string) bool {
		field := t.metadataField(column) // Flink's have the name of their format or connector in front
		return slices.Contains([]string{"database", "schema", "table", "topic"}, field[strings.LastIndexByte(field, '.')+1:])
	})
}
