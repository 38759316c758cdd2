package rows

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"sidereal/cdc"
)

// MaxColumns is the most columns of a table.
const MaxColumns = 4096

// ColumnError blames one column of a row.
type ColumnError struct {
	Column string
	Err    error
}

func (e *ColumnError) Error() string { return fmt.Sprintf("column %q: %v", e.Column, e.Err) }
func (e *ColumnError) Unwrap() error { return e.Err }

// Table gathers one target table's changes. Accepted columns are never removed, so their indexes last.
//
// A message is added by appending to the Vectors and calling EndRow for each of its rows, and then
// either Builder.Accept or Discard.
type Table struct {
	shape *cdc.Table
	// accepted is the shape as of the last accepted message.
	accepted *cdc.Table
	vectors  []*Vector
	// required lists the columns that are keys or NOT NULL.
	required        []int
	kinds           []cdc.Kind
	origins         []cdc.Origin
	sourcePositions *Vector
	// rows counts the ended rows, of which len(kinds) are accepted.
	rows, bytes int
}

// Shape returns the table as it is now.
func (t *Table) Shape() *cdc.Table { return t.shape }

// Vector returns a column's values.
func (t *Table) Vector(column int) *Vector { return t.vectors[column] }

// Column returns the index of the column of this name. A new one is added, and is NULL in earlier rows.
func (t *Table) Column(column cdc.Column) (int, error) {
	if i := t.shape.ColumnIndex(column.Name); i >= 0 {
		return i, nil
	}
	if len(t.vectors) == MaxColumns {
		return 0, fmt.Errorf("the table has more than %d columns; list the ones to load under `columns`", MaxColumns)
	}
	if strings.HasPrefix(strings.ToLower(column.Name), cdc.MetadataPrefix) {
		return 0, &ColumnError{column.Name, fmt.Errorf(
			"names that start with %s are reserved; leave it out by `exclude_columns` or `columns`", cdc.MetadataPrefix)}
	}
	vector := NewVector(column.Type)
	for range t.rows {
		vector.AppendNull()
	}
	index := len(t.vectors)
	t.vectors = append(t.vectors, vector)
	t.shape = &cdc.Table{Name: t.shape.Name, Columns: append(slices.Clip(t.shape.Columns), column), Key: t.shape.Key}
	if column.NotNull {
		t.required = append(t.required, index)
	}
	return index, nil
}

func (t *Table) setKey(names []string) error {
	key := make([]int, len(names))
	for i, name := range names {
		if key[i] = t.shape.ColumnIndex(name); key[i] < 0 {
			return &ColumnError{name, errors.New("the key names this column, but the table has none such; correct `primary_key` or `columns`")}
		}
	}
	t.shape = &cdc.Table{Name: t.shape.Name, Columns: t.shape.Columns, Key: key}
	t.required = append(t.required, key...)
	return nil
}

// Rows returns the number of ended rows, which is the length of each Vector between rows.
func (t *Table) Rows() int { return t.rows }

// EndRow ends a row to which the given number of distinct columns were appended; the others are NULL.
func (t *Table) EndRow(filled int, retracts bool) error {
	t.rows++
	if filled < len(t.vectors) {
		for _, vector := range t.vectors {
			if vector.length < t.rows {
				vector.AppendNull()
			}
		}
	}
	for _, column := range t.required {
		if !t.vectors[column].lastIsNull() {
			continue
		}
		name := t.shape.Columns[column].Name
		switch isKey := slices.Contains(t.shape.Key, column); {
		case isKey && retracts:
			return &ColumnError{name, errors.New("the old row lacks this key column; on Postgres, set REPLICA IDENTITY FULL")}
		case isKey:
			return &ColumnError{name, errors.New("the key column is NULL or missing; correct `primary_key`")}
		case !retracts:
			return &ColumnError{name, errors.New("the value is NULL or missing, but `columns` says NOT NULL")}
		}
	}
	return nil
}

// Discard takes back whatever was added since the last accepted message.
func (t *Table) Discard() {
	t.rows = len(t.kinds)
	for _, vector := range t.vectors {
		vector.truncate(t.rows)
	}
}

func (t *Table) revert() {
	columns := len(t.accepted.Columns)
	t.shape, t.vectors = t.accepted, t.vectors[:columns]
	t.required = slices.DeleteFunc(t.required, func(column int) bool { return column >= columns })
}

func (t *Table) size() int {
	size := t.rows*int(1+unsafe.Sizeof(cdc.Origin{})) + t.sourcePositions.Size()
	for _, vector := range t.vectors {
		size += vector.Size()
	}
	return size
}

func (t *Table) reserve() {
	expected := withSlack(t.sourcePositions.lastRows)
	t.kinds, t.origins = slices.Grow(t.kinds, expected), slices.Grow(t.origins, expected)
	t.sourcePositions.reserve()
	for _, vector := range t.vectors {
		vector.reserve()
	}
}

func (t *Table) finish() *cdc.Changes {
	columns := make([]arrow.Array, len(t.vectors))
	for i, vector := range t.vectors {
		columns[i] = array.MakeFromData(vector.finish())
	}
	changes := &cdc.Changes{
		Table:           t.shape,
		Record:          array.NewRecordBatch(t.shape.ArrowSchema(), columns, int64(t.rows)),
		Kinds:           t.kinds,
		Origins:         t.origins,
		SourcePositions: array.NewStringData(t.sourcePositions.finish()),
	}
	t.kinds, t.origins, t.rows, t.bytes = nil, nil, 0, 0
	return changes
}
