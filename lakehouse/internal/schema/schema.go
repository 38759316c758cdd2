// Package schema maps cdc columns to the fields of an Iceberg table and back, and evolves them.
package schema

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"sidereal/cdc"
	"sidereal/internal/fault"
)

// TypesProperty names the table property that holds each field's cdc type by field id, since several
// cdc types share an Iceberg type.
const TypesProperty = "sidereal.column-types"

// Field is a column with its Iceberg ids.
type Field struct {
	cdc.Column
	ID int
	// ElementIDs has an id per level of an array, outermost first.
	ElementIDs []int
	doc        string
}

// Fields are a table's columns in order.
type Fields []Field

// Of returns the fields of a table's current schema.
func Of(metadata table.Metadata) (Fields, error) {
	var recorded map[int]string
	if text, ok := metadata.Properties()[TypesProperty]; ok {
		if err := json.Unmarshal([]byte(text), &recorded); err != nil {
			return nil, fmt.Errorf("property %s: %w", TypesProperty, err)
		}
	}
	var fields Fields
	for _, stored := range metadata.CurrentSchema().Fields() {
		t, elementIDs, ok := naturalType(stored.Type)
		if !ok {
			return nil, fault.Setupf("column %q has the Iceberg type %s, which sidereal does not write; use another engine or another table",
				stored.Name, stored.Type)
		}
		// Another engine may have altered the field since its type was recorded.
		if exact, ok := parseType(recorded[stored.ID]); ok && arrowName(exact) == arrowName(t) {
			t = exact
		}
		fields = append(fields, Field{cdc.Column{Name: stored.Name, Type: t}, stored.ID, elementIDs, stored.Doc})
	}
	return fields, nil
}

func arrowName(t cdc.Type) string { return t.Arrow().String() }

// Index finds a field by name, ignoring letter case, or returns -1.
func (f Fields) Index(name string) int {
	return slices.IndexFunc(f, func(field Field) bool { return strings.EqualFold(field.Name, name) })
}

// Columns returns the fields without their ids.
func (f Fields) Columns() []cdc.Column {
	columns := make([]cdc.Column, len(f))
	for i, field := range f {
		columns[i] = field.Column
	}
	return columns
}

// Evolve returns fields that hold both f's values and those of the columns, and whether they differ
// from f. New fields take the ids after lastID, and stand before the metadata columns.
func (f Fields) Evolve(columns []cdc.Column, lastID int) (evolved Fields, changed bool, err error) {
	evolved = slices.Clone(f)
	for _, column := range columns {
		if i := evolved.Index(column.Name); i >= 0 {
			field := &evolved[i]
			wide, ok := widen(field.Type, column.Type)
			if !ok {
				return nil, false, fault.Setupf("column %q is %s and cannot become %s; declare it as %[2]s in the table's columns, "+
					"or give the table a new name to start a new lake table", field.Name, field.Type, column.Type)
			}
			changed = changed || wide.String() != field.Type.String()
			field.Type = wide
			continue
		}
		lastID++
		field := Field{Column: cdc.Column{Name: column.Name, Type: column.Type}, ID: lastID}
		for range depth(column.Type) {
			lastID++
			field.ElementIDs = append(field.ElementIDs, lastID)
		}
		at := slices.IndexFunc(evolved, isMetadata)
		if at < 0 || isMetadata(field) {
			at = len(evolved)
		}
		evolved, changed = slices.Insert(evolved, at, field), true
	}
	return evolved, changed, nil
}

func isMetadata(f Field) bool { return strings.HasPrefix(f.Name, cdc.MetadataPrefix) }

// Iceberg returns the fields as a schema in which all are optional.
func (f Fields) Iceberg() *iceberg.Schema {
	nested := make([]iceberg.NestedField, len(f))
	for i, field := range f {
		nested[i] = iceberg.NestedField{ID: field.ID, Name: field.Name, Type: icebergType(field.Type, field.ElementIDs), Doc: field.doc}
	}
	return iceberg.NewSchema(0, nested...)
}

// Types returns the value of TypesProperty.
func (f Fields) Types() (string, error) {
	types := make(map[int]string, len(f))
	for _, field := range f {
		types[field.ID] = field.Type.String()
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(types)
	return strings.TrimSpace(text.String()), err
}
