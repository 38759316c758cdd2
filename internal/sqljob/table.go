// Package sqljob turns a Flink SQL job file into drafts of pipelines: one for each pair of sink table and source table.
package sqljob

import (
	"slices"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
	"sidereal/internal/translate"
)

// table is a declared table, with whatever it has from another by LIKE. It is never modified.
type table struct {
	at translate.Place
	// catalog is nil for Flink's own, which is in memory.
	catalog        *catalog
	database, name string
	columns        []column
	// key is nil for a table without one. Like partitionedBy, it spells names as the columns do.
	key           []string
	partitionedBy []string
	pairs         []translate.Pair
}

// catalog is a declared catalog.
type catalog struct {
	at    translate.Place
	name  string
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
