package rows

import (
	"fmt"
	"slices"
	"strings"

	"sidereal/cdc"
)

// Builder gathers the changes of many tables. It gives a decoder its Pending and Flush methods.
type Builder struct {
	tables      map[string]*Table
	changed     []*Table
	rows, bytes int
	// reshaped is the table that Table last returned, or failed to, until a message is accepted.
	reshaped *Table
}

// Table returns the named table, which gains any of the columns that it lacks.
// A table's key is fixed by the first call. Accept keeps what the call changed, and Revert takes it back.
func (b *Builder) Table(name string, columns []cdc.Column, key []string) (*Table, error) {
	table, known := b.tables[name]
	if !known {
		table = &Table{shape: &cdc.Table{Name: name}, sourcePositions: NewVector(cdc.Type{ID: cdc.String})}
	} else if err := CheckSameKey(table.shape, key); err != nil {
		return nil, err
	}
	b.reshaped = table
	for _, column := range columns {
		if _, err := table.Column(column); err != nil {
			return nil, err
		}
	}
	if known {
		return table, nil
	}
	if err := table.setKey(key); err != nil {
		return nil, err
	}
	if b.tables == nil {
		b.tables = map[string]*Table{}
	}
	b.tables[name] = table
	return table, nil
}

// Revert takes back the table or columns that were added for a message that then proved bad.
func (b *Builder) Revert() {
	switch table := b.reshaped; {
	case table == nil:
	case table.accepted == nil:
		delete(b.tables, table.shape.Name)
	default:
		table.revert()
	}
	b.reshaped = nil
}

// CheckSameKey fails unless the names are those of the table's key.
func CheckSameKey(table *cdc.Table, key []string) error {
	names := make([]string, len(table.Key))
	for i, column := range table.Key {
		names[i] = table.Columns[column].Name
	}
	if slices.EqualFunc(names, key, strings.EqualFold) {
		return nil
	}
	return fmt.Errorf("the key of table %s was (%s) and is now (%s); set `primary_key` to columns that identify a row throughout",
		table.Name, strings.Join(names, ", "), strings.Join(key, ", "))
}

// Accept keeps the rows that one message added to a table, one per kind.
func (b *Builder) Accept(table *Table, origin cdc.Origin, sourcePosition []byte, kinds ...cdc.Kind) {
	if len(table.kinds) == 0 {
		b.changed = append(b.changed, table)
		table.reserve()
	}
	for i, kind := range kinds {
		origin.Ordinal = int32(i)
		table.kinds, table.origins = append(table.kinds, kind), append(table.origins, origin)
		if len(sourcePosition) == 0 {
			table.sourcePositions.AppendNull()
		} else {
			table.sourcePositions.AppendBytes(sourcePosition)
		}
	}
	table.accepted, b.reshaped = table.shape, nil
	size := table.size()
	b.rows, b.bytes, table.bytes = b.rows+len(kinds), b.bytes+size-table.bytes, size
}

// Pending measures the accepted rows.
func (b *Builder) Pending() cdc.Size {
	return cdc.Size{Tables: len(b.changed), Rows: b.rows, Bytes: b.bytes}
}

// Flush hands over the accepted rows.
func (b *Builder) Flush() []*cdc.Changes {
	changes := make([]*cdc.Changes, len(b.changed))
	for i, table := range b.changed {
		changes[i] = table.finish()
	}
	b.changed, b.rows, b.bytes = b.changed[:0], 0, 0
	return changes
}
