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
	Policy
}

// Policy is what the config asks of the sinks for one table. Column names in it ignore letter case.
type Policy struct {
	// Deletes binds a sink that keeps each key's latest row. A changelog holds every change regardless.
	Deletes Deletes
	// PartialUpdate leaves alone those of the target's columns that the table lacks.
	PartialUpdate bool
	// NullIfUnavailable stores NULL for an unchanged value that is not to be found under any key.
	NullIfUnavailable bool
	// Renames gives columns' new names by their old ones. A target that has only the old one is altered.
	Renames map[string]string
	// Expressions fill columns of a StarRocks table, by name, from the table's columns.
	Expressions map[string]string
	// CreateTable, unless empty, is the template by which a missing StarRocks table is created.
	CreateTable string
	// FixedTarget never alters a StarRocks table. A value goes into a narrower column if it fits exactly.
	FixedTarget bool
	// PlainRows has a target without a key take the new rows as they are, with no column that tells the change,
	// and nothing of -U and -D. In the lake that is the table of the mirror's name.
	PlainRows bool
	// PartitionBy partitions a lake mirror, with terms such as day(placed) and bucket(16, id).
	PartitionBy []string
	// Derivation is zero unless a query makes the rows.
	Derivation Derivation
}

// Derivation names a query, for a sink that records which has made its rows. Its JSON form is part of the lake's format.
type Derivation struct {
	// Text is for an operator, and leaves out the strings, which may be secrets. Digest tells queries apart.
	Text   string `json:"text"`
	Digest string `json:"digest"`
}

// Deletes says what becomes of a row that the source deletes.
type Deletes uint8

// The ways to treat deletes.
const (
	ApplyDeletes Deletes = iota
	// SoftDeletes keeps the row, and marks it in a column that the sink adds.
	SoftDeletes
	IgnoreDeletes
)

// ColumnIndex finds a column by name, ignoring letter case, or returns -1.
func (t *Table) ColumnIndex(name string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}

// ArrowSchema returns the schema of the table's records. Every field is nullable.
func (t *Table) ArrowSchema() *arrow.Schema { return arrow.NewSchema(arrowFields(t.Columns), nil) }

func arrowFields(columns []Column) []arrow.Field {
	fields := make([]arrow.Field, len(columns))
	for i, c := range columns {
		fields[i] = arrow.Field{Name: c.Name, Type: c.Type.Arrow(), Nullable: true}
	}
	return fields
}
