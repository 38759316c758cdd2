package schema

import (
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/flinksql"
)

// Evolution is a table's next schema.
type Evolution struct {
	Fields Fields
	// Replaced has, by the id of a new field, the old one whose values must be carried over to it.
	Replaced map[int]Field
}

// Alter returns the fields without the dropped ones, and with new names. Both go by the present names, as
// they are spelled.
func (f Fields) Alter(drops []string, renames map[string]string) Fields {
	altered := slices.DeleteFunc(slices.Clone(f), func(field Field) bool { return slices.Contains(drops, field.Name) })
	for i, field := range altered {
		if name, ok := renames[field.Name]; ok {
			altered[i].Name = name
		}
	}
	return altered
}

// Evolve returns fields that hold both f's values and those of the columns. New fields take the ids after
// lastID, and stand before the metadata columns.
func (f Fields) Evolve(columns []cdc.Column, lastID int) (Evolution, error) {
	next := Evolution{Fields: slices.Clone(f), Replaced: map[int]Field{}}
	for _, column := range columns {
		i := next.Fields.Index(column.Name)
		if i < 0 {
			if i = slices.IndexFunc(next.Fields, isMetadata); i < 0 || strings.HasPrefix(column.Name, cdc.MetadataPrefix) {
				i = len(next.Fields)
			}
			next.Fields = slices.Insert(next.Fields, i, Field{Column: cdc.Column{Name: column.Name, Type: column.Type}})
		} else {
			field := &next.Fields[i]
			wide, ok := cdc.Widen(field.Type, column.Type)
			if !ok {
				return next, fault.Setupf("column %q is %s and cannot become %s; give it a type that holds both under `types`, "+
					"or give the table a new `name` to start a new lake table", field.Name, field.Type, column.Type)
			}
			if wide.Equal(field.Type) {
				continue
			}
			if !promotes(field.Type, wide) {
				next.Replaced[lastID+1], field.identity = *field, identity{doc: field.doc}
			}
			field.Type = wide
		}
		field := &next.Fields[i]
		// A type that cannot be read back from TypesProperty would turn into another after a restart.
		if _, err := flinksql.ParseType(field.Type.String()); err != nil {
			return next, fault.Setupf("the type of column %q cannot be stored (%w); make it JSON under `types`", field.Name, err)
		}
		field.identity = field.numbered(field.Type, &lastID)
	}
	// Iceberg names a part by its dotted path, which a column's own name may equal.
	if _, err := iceberg.IndexByName(next.Fields.Iceberg()); err != nil {
		return next, fault.Setupf("%w; make the nested column JSON under `types`, or list one of the two under `exclude_columns`", err)
	}
	return next, nil
}

// numbered gives ids to a field and to those of its parts that have none.
func (id identity) numbered(t cdc.Type, lastID *int) identity {
	if id.ID == 0 {
		*lastID++
		id.ID = *lastID
	}
	columns := partsOf(t)
	parts := make([]identity, len(columns))
	copy(parts, id.parts)
	for i, column := range columns {
		parts[i] = parts[i].numbered(column.Type, lastID)
	}
	id.parts = parts
	return id
}

func isMetadata(f Field) bool { return strings.HasPrefix(f.Name, cdc.MetadataPrefix) }

// Keeping returns the evolution with those of the earlier fields whose ids are listed. One that would be gone stays
// as a metadata column, for engines cannot read a table that lacks a column of any partition spec that it has had.
func (e Evolution) Keeping(earlier Fields, ids []int) Evolution {
	for _, field := range earlier {
		if slices.Contains(ids, field.ID) && !slices.ContainsFunc(e.Fields, func(f Field) bool { return f.ID == field.ID }) {
			field.Name = cdc.MetadataPrefix + "retired_" + strconv.Itoa(field.ID)
			e.Fields = append(slices.Clip(e.Fields), field)
		}
	}
	return e
}
