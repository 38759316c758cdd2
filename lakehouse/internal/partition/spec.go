package partition

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/lakehouse/internal/schema"
)

// Layout is how a table's new rows are partitioned.
type Layout struct {
	Spec iceberg.PartitionSpec
	// Terms are the spec's, with the columns' present names.
	Terms []Term
	// Updates make the spec the table's default, once it has the fields. There are none if it is already.
	Updates []table.Update
	// columns has the index of each term's field.
	columns []int
}

// Plan returns the layout that a policy asks of a table that is about to have the given fields.
func Plan(metadata table.Metadata, fields schema.Fields, policy cdc.Policy) (*Layout, error) {
	terms, err := Parse(policy.PartitionBy)
	if err != nil {
		return nil, fault.Setupf("`partition_by`: %w", err)
	}
	layout, specs := &Layout{}, metadata.PartitionSpecs()
	known := fieldsOf(specs)
	for _, field := range known {
		if i := slices.IndexFunc(fields, func(f schema.Field) bool { return f.Name == field.Name }); i >= 0 && fields[i].ID != field.SourceID() {
			return nil, fault.Setupf("column %q has the name of one of the table's partition fields, which Iceberg forbids; "+
				"list it under `exclude_columns`, or give the table a new `name`", field.Name)
		}
	}
	lastID := iceberg.PartitionDataIDStart - 1
	if last := metadata.LastPartitionSpecID(); last != nil {
		lastID = max(lastID, *last)
	}
	var wanted []iceberg.PartitionField
	for _, term := range terms {
		column, err := source(term, fields, policy.Renames)
		if err != nil {
			return nil, err
		}
		term.Column = fields[column].Name
		field := iceberg.PartitionField{SourceIDs: []int{fields[column].ID}, Transform: term.Transform}
		if slices.ContainsFunc(wanted, func(f iceberg.PartitionField) bool {
			return f.SourceID() == field.SourceID() && redundant(f.Transform, field.Transform)
		}) {
			return nil, fault.Setupf("`partition_by` has %s under two of the column's names; keep one", term)
		}
		// A field that the table has had keeps its id and name.
		if i := slices.IndexFunc(known, func(f iceberg.PartitionField) bool {
			return f.SourceID() == field.SourceID() && f.Transform.Equals(field.Transform)
		}); i >= 0 {
			field = known[i]
		} else {
			lastID++
			field.FieldID, field.Name = lastID, freeName(term, fields, known)
			known = append(known, field)
		}
		wanted, layout.Terms, layout.columns = append(wanted, field), append(layout.Terms, term), append(layout.columns, column)
	}
	if err := layout.checkDecimals(fields); err != nil {
		return nil, err
	}
	layout.choose(metadata, wanted)
	return layout, nil
}

// checkDecimals refuses a second field of decimals: iceberg-go gives all their types one name in a manifest's Avro schema.
func (l *Layout) checkDecimals(fields schema.Fields) error {
	var decimals []Term
	for i, term := range l.Terms {
		if _, hashed := term.Transform.(iceberg.BucketTransform); !hashed && fields[l.columns[i]].Type.ID == cdc.Decimal {
			decimals = append(decimals, term)
		}
	}
	if len(decimals) > 1 {
		return fault.Setupf("`partition_by` has %s and %s, and only one term may give decimals; keep one, or use bucket for the other", decimals[0], decimals[1])
	}
	return nil
}

// choose finds the spec of some fields among the table's, or adds it.
func (l *Layout) choose(metadata table.Metadata, wanted []iceberg.PartitionField) {
	nextID := 0
	for _, l.Spec = range slices.Insert(metadata.PartitionSpecs(), 0, metadata.PartitionSpec()) {
		if slices.EqualFunc(fieldsOf([]iceberg.PartitionSpec{l.Spec}), wanted, func(a, b iceberg.PartitionField) bool {
			return a.FieldID == b.FieldID && a.Transform.Equals(b.Transform)
		}) {
			if l.Spec.ID() != metadata.DefaultPartitionSpec() {
				l.Updates = []table.Update{table.NewSetDefaultSpecUpdate(l.Spec.ID())}
			}
			return
		}
		nextID = max(nextID, l.Spec.ID()+1)
	}
	l.Spec = iceberg.NewPartitionSpecID(nextID, wanted...)
	l.Updates = []table.Update{table.NewAddPartitionSpecUpdate(new(l.Spec), false), table.NewSetDefaultSpecUpdate(-1)}
}

func fieldsOf(specs []iceberg.PartitionSpec) (fields []iceberg.PartitionField) {
	for _, spec := range specs {
		for _, field := range spec.Fields() {
			fields = append(fields, field)
		}
	}
	return fields
}

// Sources returns the ids of the columns that any of a table's specs takes values from.
func Sources(metadata table.Metadata) (ids []int) {
	for _, field := range fieldsOf(metadata.PartitionSpecs()) {
		ids = append(ids, field.SourceID())
	}
	return ids
}

// source finds a term's column, also under an earlier or a later name.
func source(term Term, fields schema.Fields, renames map[string]string) (int, error) {
	column, untried := -1, maps.Clone(renames)
	for names := []string{term.Column}; column < 0 && len(names) > 0; names = names[1:] {
		column = fields.Index(names[0])
		for _, old := range slices.Sorted(maps.Keys(untried)) {
			if strings.EqualFold(old, names[0]) || strings.EqualFold(untried[old], names[0]) {
				names = append(names, old, untried[old])
				delete(untried, old)
			}
		}
	}
	if column < 0 || strings.HasPrefix(fields[column].Name, cdc.MetadataPrefix) {
		var names []string
		for _, field := range fields {
			if !strings.HasPrefix(field.Name, cdc.MetadataPrefix) {
				names = append(names, field.Name)
			}
		}
		return 0, fault.Setupf("`partition_by` has %s, and the table is left with no column %q; use one of %.300s", term, term.Column, strings.Join(names, ", "))
	}
	if field := fields[column]; !term.Transform.CanTransform(fields[column : column+1].Iceberg().Field(0).Type) {
		return 0, fault.Setupf("`partition_by` has %s, which Iceberg does not allow for column %q of type %s; use another term, or give the column another type under `types`",
			term, field.Name, field.Type)
	}
	return column, nil
}

var notForAvro = regexp.MustCompile(`^[^A-Za-z]+|[^A-Za-z0-9_]+`)

// freeName names a new partition field. Not even an identity field has its column's name: Java refuses a table in
// which that name has passed to another column, as it does in a rewrite.
func freeName(term Term, fields schema.Fields, known []iceberg.PartitionField) string {
	base := notForAvro.ReplaceAllString(strings.TrimSuffix(term.Column+"_"+term.Transform.String(), "]"), "_")
	base = strings.TrimLeft(base, "_")
	name := base
	for n := 2; fields.Index(name) >= 0 || slices.ContainsFunc(known, func(f iceberg.PartitionField) bool { return strings.EqualFold(f.Name, name) }); n++ {
		name = fmt.Sprint(base, "_", n)
	}
	return name
}
