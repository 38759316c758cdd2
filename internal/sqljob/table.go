package sqljob

import (
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
	"sidereal/internal/translate"
)

// table is a declared table, with whatever it has from another by LIKE. It is never modified.
type table struct {
	address
	at translate.Place
	// keeper is the Iceberg catalog that stores the table. It is nil for a table that has a connector.
	keeper  *catalog
	columns []column
	// key is nil for a table without one. Like partitionedBy, it spells names as the columns do.
	key           []string
	partitionedBy []string
	pairs         []translate.Pair
}

// catalog is a declared catalog.
type catalog struct {
	at   translate.Place
	name string
	// database is the one that USE CATALOG chooses.
	database        string
	iceberg, faulty bool
	// pairs are the options of an Iceberg catalog.
	pairs []translate.Pair
}

// column is physical unless it is computed or has a metadata key.
type column struct {
	cdc.Column
	at       translate.Place
	declared flinksql.Type
	// computed may be nil. A computed column has no declared type.
	computed flinksql.Expr
	metadata string
	// virtual is set for a metadata column that is only read.
	virtual bool
}

func (c column) isPhysical() bool { return c.computed == nil && c.metadata == "" }

// physical returns the columns that the table's format reads or writes.
func (t *table) physical() []column {
	return slices.DeleteFunc(slices.Clone(t.columns), func(c column) bool { return !c.isPhysical() })
}

// stored returns the columns that an INSERT fills: the physical ones, and the metadata that is not virtual.
func (t *table) stored() []column {
	return slices.DeleteFunc(slices.Clone(t.columns), func(c column) bool { return c.computed != nil || c.virtual })
}

// readable returns the columns that a source gives: the physical ones and the metadata, with their declared types.
func (t *table) readable() (columns []cdc.Column) {
	for _, c := range t.columns {
		if c.computed == nil {
			columns = append(columns, c.Column)
		}
	}
	return columns
}

// columnIndex finds a column in any letter case, or returns -1.
func (t *table) columnIndex(name string) int { return indexOfColumn(t.columns, name) }

func indexOfColumn(columns []column, name string) int {
	return slices.IndexFunc(columns, func(c column) bool { return strings.EqualFold(c.Name, name) })
}

// refusesNull reports whether a column is NOT NULL, as those of the key are without saying so.
func (t *table) refusesNull(c column) bool { return c.NotNull || slices.Contains(t.key, c.Name) }
