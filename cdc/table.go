package cdc

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

// MetadataPrefix starts the names of the columns that sinks add, such as the row kind.
// No source column may start with it.
const MetadataPrefix = "_cdc_"

// Column is a named, typed column.
type Column struct {
	Name string
	Type Type
	// NotNull binds +I and +U rows. A -U or -D row may hold its key alone.
	NotNull bool
}

// Table is the shape of a target table at one moment. It is never modified: a new shape is a new Table.
type Table struct {
	// Name is the table's name in the sink.
	Name string
	// Columns have names that differ in more than letter case.
	Columns []Column
	// Key lists the indexes of the key columns, which are never NULL. It is empty for a table
	// without a key, whose changes can only be appended.
	Key []int
}

// ColumnIndex finds a column by name, ignoring letter case, or returns -1.
func (t *Table) ColumnIndex(name string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}

// ArrowSchema returns the schema of the table's records. Every field is nullable.
func (t *Table) ArrowSchema() *arrow.Schema {
	fields := make([]arrow.Field, len(t.Columns))
	for i, c := range t.Columns {
		fields[i] = arrow.Field{Name: c.Name, Type: c.Type.Arrow(), Nullable: true}
	}
	return arrow.NewSchema(fields, nil)
}
