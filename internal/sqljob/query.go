package sqljob

import (
	"maps"
	"slices"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
	"sidereal/internal/transform"
	"sidereal/internal/translate"
)

// addQuery gives the draft's rule the source's columns, and the query that leads to the sink's.
func (d *drafting) addQuery(othersFeed bool) {
	failed := d.report.Watch()
	query := &transform.Query{File: d.report.File, Key: append([]string{}, d.sink.key...)}
	query.Shared, query.Disjoint = d.sharing == "true" || d.sharing == "auto" && othersFeed, d.sharing == "false"
	stored := d.sink.stored()
	for _, c := range stored {
		query.Columns = append(query.Columns, c.Column)
	}
	for _, b := range d.branches {
		query.Branches = append(query.Branches, d.finish(b, stored))
	}
	var physical []cdc.Column
	for _, c := range d.source.physical() {
		physical = append(physical, c.Column)
	}
	d.draft.SetList("tables.columns", translate.SpellColumns(physical), translate.Option{Pair: translate.Pair{Place: d.source.at}})
	if failed() {
		return
	}
	d.draft.SetQuery(query, d.source.key, func(err error) { d.checkAt(d.at, err) })
}

// finish makes a branch read its metadata, and applies the sink's enforcers to it.
func (d *drafting) finish(b branch, stored []column) (finished transform.Branch) {
	var conditions []flinksql.Expr
	for _, condition := range b.conditions {
		conditions = append(conditions, flinksql.ReplaceNames(condition, d.readMetadata))
	}
	for i, c := range stored {
		value := flinksql.ReplaceNames(b.values[i], d.readMetadata)
		at := value.Position()
		if d.needsLengthCast(b.values[i], c.declared) {
			value = &flinksql.Cast{Pos: at, Value: value, To: c.declared}
		}
		if d.session.dropsNulls && d.sink.refusesNull(c) {
			isNull := &flinksql.Call{Pos: at, Name: "IS NULL", Args: []flinksql.Expr{value}}
			conditions = append(conditions, &flinksql.Call{Pos: at, Name: "NOT", Args: []flinksql.Expr{isNull}})
		}
		finished.Select = append(finished.Select, flinksql.Item{Pos: at, Value: value, Alias: c.Name})
	}
	if len(conditions) == 1 {
		finished.Where = conditions[0]
	} else if len(conditions) > 1 {
		finished.Where = &flinksql.Call{Pos: conditions[0].Position(), Name: "AND", Args: conditions}
	}
	return finished
}

// needsLengthCast reports whether a value must be cut or padded in a way that its column's cdc.Type does not say.
// Without the enforcer, Flink takes a column that is declared like its target as it comes.
func (d *drafting) needsLengthCast(value flinksql.Expr, to flinksql.Type) bool {
	if d.session.trimsAndPads {
		return to.ID == cdc.String && to.Precision > 0 || to.Length > 0
	}
	if name, is := value.(*flinksql.Name); is && len(name.Parts) == 1 {
		from := d.source.columns[d.source.columnIndex(name.Parts[0])].declared
		if from.Equal(to.Type) && from.Fixed == to.Fixed && from.Length == to.Length {
			return false
		}
	}
	return to.Fixed || to.Length > 0
}

// readMetadata has the draft read a metadata column that a query names, and casts it to its declared type.
func (d *drafting) readMetadata(name *flinksql.Name) flinksql.Expr {
	c := d.source.columns[d.source.columnIndex(name.Parts[0])]
	if c.metadata == "" {
		return name
	}
	field, known := d.read.metadata[c.metadata]
	if !known {
		advice := "remove the column, as this connector has none"
		if len(d.read.metadata) > 0 {
			advice = adviceAmong(c.metadata, slices.Sorted(maps.Keys(d.read.metadata)))
		}
		d.report.Fail(c.at, "table %s cannot read the metadata '%s'; %s", d.source.address, c.metadata, advice)
		return name
	}
	d.draft.SetEntry("tables.metadata_columns", c.Name, field, translate.Option{Pair: translate.Pair{Place: c.at}})
	if cdc.MetadataFields[field].Equal(c.Type) || len(name.Parts) > 1 {
		return name
	}
	return &flinksql.Cast{Pos: name.Pos, Value: name, To: c.declared}
}
