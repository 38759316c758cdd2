package rows

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"sidereal/cdc"
)

// ColumnError blames one column of a row.
type ColumnError struct {
	Column string
	Err    error
}

func (e *ColumnError) Error() string { return fmt.Sprintf("column %q: %v", e.Column, e.Err) }
func (e *ColumnError) Unwrap() error { return e.Err }

// Table gathers one target table's changes. After Touch, a change is added by appending to the Vectors,
// and calling EndRow and then Label.
type Table struct {
	builder *Builder
	layout
	// generation changes whenever the layout does.
	generation int

	// rows counts the ended rows, of which len(kinds) have their labels.
	rows            int
	kinds           []cdc.Kind
	origins         []cdc.Origin
	sourcePositions *Vector
	partials        []partial
	drops           []cdc.Drop

	// committed and bytes describe the table as of the last committed message. before is its layout
	// then, and nil unless that has changed. fresh is set if it did not exist.
	committed      extent
	bytes          int
	before         *savedLayout
	touched, fresh bool
	// finished is when the last batch was.
	finished time.Time
}

// A batch that soon follows a large one gets buffers of that size at once. No budget knows of them, so they
// are not for each of a thousand small or idle tables.
const (
	largeRows = 4096
	recently  = 10 * time.Second
)

type extent struct{ rows, partials, drops int }

func newTable(builder *Builder, name string, key []string, policy cdc.Policy) *Table {
	return &Table{
		builder: builder, fresh: true, layout: layout{key: key, shape: &cdc.Table{Name: name, Policy: policy}},
		sourcePositions: NewVector(cdc.Type{ID: cdc.String}),
	}
}

// Touch makes the table part of the current message.
func (t *Table) Touch() {
	if t.touched {
		return
	}
	t.touched, t.builder.touched = true, append(t.builder.touched, t)
	if t.kinds == nil && t.sourcePositions.lastRows >= largeRows && time.Since(t.finished) < recently {
		t.reserve()
	}
}

// Rows returns the number of ended rows, which is the length of each Vector between rows.
func (t *Table) Rows() int { return t.rows }

// EndRow ends a row to which the given number of distinct columns were appended; the others are NULL.
// Unless it is nil, gaps says which of the NULLs stand for values that stay as they are.
func (t *Table) EndRow(filled int, retracts bool, gaps *Gaps) error {
	if err := t.builder.pad(len(t.vectors) - filled); err != nil {
		return err
	}
	t.fill(filled)
	if len(t.shape.Key) < len(t.key) {
		return t.errKeyColumn()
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
		case !retracts && !gaps.covers(t.vectors[column]):
			return &ColumnError{name, errors.New("the value is NULL or missing, but the config says NOT NULL")}
		}
	}
	return nil
}

// EndEmptyRow ends a row that is NULL throughout, as a truncation's is.
func (t *Table) EndEmptyRow() { t.fill(0) }

func (t *Table) fill(filled int) {
	if t.rows++; filled < len(t.vectors) {
		for _, vector := range t.vectors {
			if vector.length < t.rows {
				vector.AppendNull()
			}
		}
	}
}

// Label says what the first row without a label is.
func (t *Table) Label(kind cdc.Kind, origin *cdc.Origin, sourcePosition []byte) {
	origin.Ordinal = t.builder.ordinal
	t.builder.ordinal, t.builder.lastKind = t.builder.ordinal+1, kind
	t.kinds, t.origins = append(t.kinds, kind), append(t.origins, *origin)
	if len(sourcePosition) == 0 {
		t.sourcePositions.AppendNull()
	} else {
		t.sourcePositions.AppendBytes(sourcePosition)
	}
}

// Discard takes back the rows that have no label.
func (t *Table) Discard() {
	t.rows = len(t.kinds)
	for _, vector := range t.vectors {
		vector.truncate(t.rows)
	}
}

// FollowsItsDelete reports whether the last change comes right after a delete from the same place in the
// same source table's log, which is how a change of key is written. Where the place is unknown, only a topic
// without partitions has surely kept the two together.
func (t *Table) FollowsItsDelete() bool {
	last := len(t.kinds) - 1
	if last < 1 || t.kinds[last-1] != cdc.Delete {
		return false
	}
	then, now := &t.origins[last-1], &t.origins[last]
	position := t.sourcePositions.bytesAt(last)
	return then.Partition == now.Partition && *then.Source == *now.Source && bytes.Equal(t.sourcePositions.bytesAt(last-1), position) &&
		(len(position) > 0 || now.Partition.Name == now.Partition.Topic)
}

func (t *Table) rollback() {
	t.restoreLayout()
	t.kinds, t.origins = t.kinds[:t.committed.rows], t.origins[:t.committed.rows]
	t.partials, t.drops = t.partials[:t.committed.partials], t.drops[:t.committed.drops]
	t.sourcePositions.truncate(t.committed.rows)
	t.Discard()
	t.touched = false
}

func (t *Table) size() int {
	size := t.rows*int(1+unsafe.Sizeof(cdc.Origin{})) + t.sourcePositions.ownSize() + len(t.partials)*partialBytes
	for _, vector := range t.vectors {
		if vector.elements == nil && vector.fields == nil { // spares a call per column and message
			size += vector.ownSize()
		} else {
			size += vector.Size()
		}
	}
	return size
}

func (t *Table) reserve() {
	expected := withSlack(t.sourcePositions.lastRows)
	t.kinds, t.origins = make([]cdc.Kind, 0, expected), make([]cdc.Origin, 0, expected)
	t.sourcePositions.reserve()
	for _, vector := range t.vectors {
		vector.reserve()
	}
}

func (t *Table) finish() *cdc.Changes {
	columns := make([]arrow.Array, len(t.vectors))
	for i, vector := range t.vectors {
		columns[i] = vector.Finish()
	}
	changes := &cdc.Changes{
		Table:           t.shape,
		Record:          array.NewRecordBatch(t.shape.ArrowSchema(), columns, int64(t.rows)),
		Kinds:           t.kinds,
		Origins:         t.origins,
		SourcePositions: t.sourcePositions.Finish().(*array.String),
		Partials:        t.finishPartials(),
		Drops:           t.drops,
	}
	t.kinds, t.origins, t.partials, t.drops, t.rows, t.bytes, t.committed = nil, nil, nil, nil, 0, 0, extent{}
	t.finished = time.Now()
	return changes
}
