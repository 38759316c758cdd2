// Package expr type-checks Flink SQL expressions and evaluates them on Arrow columns, with the results of
// Flink 1.20. docs/expressions.md lists the functions, and each deliberate difference.
package expr

import (
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
)

// Options are the settings of a session.
type Options struct {
	// Zone is Flink's table.local-time-zone. Nil is UTC.
	Zone *time.Location
	// Progress, unless nil, is called during an evaluation: for each operator, and within one every few rows.
	Progress func()
}

// Expr is a compiled expression. It is safe for concurrent use.
type Expr struct {
	root     *node
	at       flinksql.Pos
	progress func()
}

// RowError is why an expression has no value for a row. Err is a *flinksql.Error.
type RowError struct {
	Row int
	Err error
}

// Compile binds an expression to columns, whose names ignore letter case. Its errors are *flinksql.Error.
func Compile(e flinksql.Expr, columns []cdc.Column, o Options) (*Expr, error) {
	root, err := newCompiler(columns, o).compile(e)
	if err != nil {
		return nil, err
	} else if err := storable(root.Type); err != nil {
		return nil, &flinksql.Error{Pos: e.Position(), Err: err}
	}
	if _, declared := e.(*flinksql.Cast); !declared && root.path == nil {
		root = root.as(unsized(root.Type))
	}
	return finish(root, e, o)
}

// CompileAs is Compile for a value that an INSERT puts into a column of some type.
func CompileAs(e flinksql.Expr, to cdc.Type, columns []cdc.Column, o Options) (*Expr, error) {
	compiler := newCompiler(columns, o)
	root, err := compiler.compile(e)
	if err != nil {
		return nil, err
	} else if !assignable(root.Type, to) {
		return nil, e.Position().Errorf("this is of type %s, which does not go into a column of type %s; write CAST(… AS %[2]s)", spell(root.Type), to)
	}
	c := &call{compiler: compiler, Pos: e.Position(), name: "CAST"}
	if root = c.convert(root, to); c.err != nil {
		return nil, c.err
	}
	return finish(root, e, o)
}

func finish(root *node, e flinksql.Expr, o Options) (*Expr, error) {
	if root.fault != nil {
		return nil, root.fault
	}
	return &Expr{root, e.Position(), o.Progress}, nil
}

// Type returns the type of the values.
func (e *Expr) Type() cdc.Type { return e.root.Type }

// Columns returns the indexes of the columns that the expression reads, in order.
func (e *Expr) Columns() []int { return slices.Clone(e.root.reads) }

// Column reports whether the expression is just one column, perhaps in a type that holds all its values.
func (e *Expr) Column() (int, bool) {
	if !e.root.lossless {
		return 0, false
	}
	return e.root.reads[0], true
}

// Deterministic reports whether a row always gives the same value, which it does unless a clock or chance has a say.
func (e *Expr) Deterministic() bool { return !e.root.volatile }

// Eval returns a value for each row of a record whose first fields are the columns, and the rows that have none, in
// order. Skip may be nil. A skipped row never fails. Its value, like that of a failed row, is NULL or any other.
func (e *Expr) Eval(record arrow.RecordBatch, skip []bool) (arrow.Array, []RowError) {
	if path := e.root.path; len(path) == 1 && arrow.TypeEqual(record.Column(path[0]).DataType(), e.root.Arrow()) {
		column := record.Column(path[0])
		column.Retain()
		return column, nil
	}
	b := &batch{record: record, rows: int(record.NumRows()), progress: e.progress}
	values := b.withinLimit(e.at, e.root.Type, e.root.eval(b, skip), skip)
	return toArrow(e.root.Type, values, b.rows), b.rowErrors()
}
