package flinksql

// Statement is a *Set, *Reset, *CreateTable, *CreateView, *CreateCatalog, *CreateDatabase, *Use, *Drop, *Insert,
// *Idle or *Faulty.
type Statement interface{ Position() Pos }

// Ident is a name with its place.
type Ident struct {
	Pos
	Name string
}

// Path names a table or a view by up to three parts, or a database by up to two.
type Path struct {
	Pos
	Parts []string
}

// Option is a key and its value, at the key's place.
type Option struct {
	Pos
	Key, Value string
}

// Set is SET, with a key and a value.
type Set struct{ Option }

// Reset is RESET. Its Key is empty for all keys.
type Reset struct {
	Pos
	Key string
}

// Creation is what CREATE statements have in common. Its place is the name's.
type Creation struct {
	Path
	Temporary, IfNotExists bool
}

// CreateTable is CREATE TABLE.
type CreateTable struct {
	Creation
	Columns []ColumnDefinition
	// Key is nil without a PRIMARY KEY.
	Key           []Ident
	PartitionedBy []Ident
	Options       []Option
	// Watermark, which is the column, and Like may be nil.
	Watermark *Ident
	Like      *Like
}

// ColumnDefinition is a physical column, unless it has Computed or Metadata.
type ColumnDefinition struct {
	Ident
	// Type is the zero value for a computed column.
	Type     Type
	Computed Expr
	// Metadata is the key, which may be the column's name.
	Metadata string
	Virtual  bool
}

// Like is the LIKE clause of a table.
type Like struct {
	Path
	// Merging has INCLUDING, EXCLUDING or OVERWRITING for each of CONSTRAINTS, GENERATED, METADATA, OPTIONS,
	// PARTITIONS and WATERMARKS, with the defaults filled in.
	Merging map[string]string
}

// CreateView is CREATE VIEW.
type CreateView struct {
	Creation
	// Columns, unless nil, rename the query's.
	Columns []Ident
	Query   *Query
}

// CreateCatalog is CREATE CATALOG.
type CreateCatalog struct {
	Creation
	Options []Option
}

// CreateDatabase is CREATE DATABASE.
type CreateDatabase struct {
	Creation
	Options []Option
}

// Use is USE, or USE CATALOG.
type Use struct {
	Path
	Catalog bool
}

// Drop is DROP TABLE, VIEW, DATABASE or CATALOG, which its Kind says.
type Drop struct {
	Path
	Kind                string
	Temporary, IfExists bool
}

// Insert is INSERT INTO, alone or in a statement set. Its place is the table's.
type Insert struct {
	Path
	Hints []Option
	// Columns is nil without a list.
	Columns []Ident
	Query   *Query
	// Set is the place of its statement set, or zero.
	Set Pos
}

// Idle is a statement or a hint that changes no row.
type Idle struct {
	Pos
	// What is its first words, and Why says why it does nothing.
	What, Why string
}

// Faulty is a statement that cannot be read, or cannot be run without Flink.
type Faulty struct {
	Err *Error
	// Declares is the table or view that it would create, if that is known.
	Declares *Creation
}

// Position returns the place of the fault.
func (f *Faulty) Position() Pos { return f.Err.Pos }

// Query is the UNION ALL of one or more selects.
type Query struct {
	With    []*CreateView
	Selects []*Select
}

// Select reads one table, view or query.
type Select struct {
	Pos
	Items []Item
	From  From
	// Where may be nil.
	Where Expr
}

// From is a table or a view, or else a Query. Its Path has a place either way.
type From struct {
	Path
	Hints []Option
	Query *Query
	// Alias may be empty. Columns, unless nil, rename those of the table.
	Alias   string
	Columns []Ident
}
