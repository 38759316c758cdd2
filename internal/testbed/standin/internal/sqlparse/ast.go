// Package sqlparse parses the part of StarRocks' SQL that the stand-in serves, and a load's columns header.
// Anything else is a syntax error.
package sqlparse

import "sidereal/internal/testbed/standin/internal/types"

// Statement is one of the statement types of this package.
type Statement any

// TableName names a table. Database is empty if the session's is meant.
type TableName struct{ Database, Table string }

// CreateDatabase is CREATE DATABASE.
type CreateDatabase struct {
	Name        string
	IfNotExists bool
}

// DropDatabase is DROP DATABASE.
type DropDatabase struct {
	Name     string
	IfExists bool
}

// Use is USE.
type Use struct{ Database string }

// ShowGrants is SHOW GRANTS, for the session's user unless it names a role.
type ShowGrants struct{ Role string }

// Sync is SYNC.
type Sync struct{}

// Set is SET, reduced to the names of the variables that it assigns.
type Set struct{ Variables []string }

// ColumnDef is a column of CREATE TABLE or ALTER TABLE.
type ColumnDef struct {
	Name string
	Type types.Type
	// Null and NotNull are both false if the definition says neither.
	Null, NotNull bool
	Default       *string
	DefaultNow    bool
	Comment       string
}

// CreateTable is CREATE TABLE.
type CreateTable struct {
	Name        TableName
	IfNotExists bool
	Columns     []ColumnDef
	// Model is PRIMARY, UNIQUE or DUPLICATE.
	Model                             string
	Key, PartitionBy, HashBy, OrderBy []string
	// PartitionBound, unless nil, is the upper bound of the last range partition.
	PartitionBound *string
	Buckets        int
	Properties     map[string]string
}

// CreateTableLike is CREATE TABLE … LIKE.
type CreateTableLike struct {
	Name, Like  TableName
	IfNotExists bool
}

// RenameTable is ALTER TABLE … RENAME, or with Swap, ALTER TABLE … SWAP WITH. The other name has no database.
type RenameTable struct {
	Name  TableName
	Other string
	Swap  bool
}

// DropTable is DROP TABLE.
type DropTable struct {
	Name     TableName
	IfExists bool
}

// TruncateTable is TRUNCATE TABLE.
type TruncateTable struct{ Name TableName }

// AlterTable is ALTER TABLE with column clauses.
type AlterTable struct {
	Name        TableName
	Add, Modify []ColumnDef
	Drop        []string
}

// RenameColumn is ALTER TABLE … RENAME COLUMN.
type RenameColumn struct {
	Name     TableName
	Old, New string
}

// Insert is INSERT INTO … VALUES.
type Insert struct {
	Name    TableName
	Columns []string
	Rows    [][]Expr
}

// Select is a query of at most one table.
type Select struct {
	// Items is nil for *.
	Items []SelectItem
	From  *TableName
	// Tablets, unless nil, are the only ones to read.
	Tablets []int
	// Grouped and Nested note a GROUP BY and a query in FROM, of which no more is kept.
	Grouped, Nested bool
	Filter
}

// SelectItem is an output column.
type SelectItem struct {
	Expr Expr
	Name string
}

// ShowAlterColumn is SHOW ALTER TABLE COLUMN.
type ShowAlterColumn struct {
	Database string
	Filter
}

// Filter is the WHERE, ORDER BY and LIMIT of a query.
type Filter struct {
	// Where is nil if there is none.
	Where   Condition
	OrderBy []Ordering
	// Limit is negative if there is none.
	Limit int
}

// Condition is an And, Or, Not, Comparison, IsNull or Like.
type Condition any

// And joins conditions with AND.
type And []Condition

// Or joins conditions with OR.
type Or []Condition

// Not negates a condition.
type Not struct{ Condition Condition }

// Comparison compares an expression with another, or for IN with each of several by =.
type Comparison struct {
	Left     Expr
	Operator string
	Right    []Expr
}

// IsNull is IS NULL.
type IsNull struct{ Value Expr }

// Like is LIKE with a constant pattern.
type Like struct {
	Value   Expr
	Pattern string
}

// Ordering is a term of ORDER BY.
type Ordering struct {
	Column     string
	Descending bool
}

// Expr is a Literal, ColumnRef, Variable, Call or CountRows.
type Expr any

// Literal is a constant.
type Literal struct {
	Text         string
	Null, Number bool
}

// ColumnRef names a column or a field of a load.
type ColumnRef string

// Variable is a session variable, in lower case and without its scope.
type Variable string

// Call is a function call. Function is in lower case.
type Call struct {
	Function string
	Args     []Expr
}

// CountRows is COUNT(*).
type CountRows struct{}

// LoadColumn is an item of a columns header: a field of the body, or with Expr a computed column.
type LoadColumn struct {
	Name string
	Expr Expr
}
