package cdc

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// Kind is a change's row kind, as in Flink.
type Kind uint8

// The row kinds: Flink's four, and truncation.
const (
	Insert Kind = iota
	UpdateBefore
	UpdateAfter
	Delete
	// Truncate takes away all rows of its table. Its own row is NULL throughout, even in the key.
	Truncate
)

// String returns +I, -U, +U, -D or -T.
func (k Kind) String() string { return [...]string{"+I", "-U", "+U", "-D", "-T"}[k] }

// Retracts reports whether the change takes one row away.
func (k Kind) Retracts() bool { return k == UpdateBefore || k == Delete }

// Origin says where a change came from.
type Origin struct {
	Partition *Partition
	Position  Position
	// Ordinal counts the changes of one message from 0, across its tables.
	Ordinal int32
	// Unordered is set where the change's source position does not tell its place in the order of commits,
	// as for a row of a snapshot.
	Unordered bool
	// Old and Reading are set under a Watch, for its query.
	Old     OldRow
	Reading uint16
	// Source is the source table.
	Source *SourceTable
	// PublishTime, EventTime and SourceTime (the commit in the source database) are Unix
	// milliseconds, and 0 where unknown.
	PublishTime, EventTime, SourceTime int64
}

// Changes are one table's changes in a batch, in the order of arrival, which is position order
// within each partition. Record, Kinds, Origins and SourcePositions have one element per row.
// The Arrow memory belongs to the Go
// collector, so nobody needs to release it.
type Changes struct {
	Table   *Table
	Record  arrow.RecordBatch
	Kinds   []Kind
	Origins []Origin
	// SourcePositions holds each change's place in the source database's log, or NULL. Several changes
	// may share one. Two that differ only in their runs of digits compare by those numbers, left to right.
	SourcePositions *array.String
	// Partials lists, in row order, the +I and +U rows that leave columns as they were.
	Partials []Partial
	// Drops lists the columns that the source has dropped, and that the target is to drop before it takes
	// any of these changes. One that the table has all the same was added again later.
	Drops []Drop

	// A query sets the rest, and no sink is given changes with Faults or Unfit.

	// Numbers has, for each row, which of its message's changes of the table it was made from. They count from 0,
	// and an update is one. It is nil if the rows are those changes themselves.
	Numbers []int32
	// Incidental lists the columns that depend on the message or on a clock, and so may differ when a change is published again.
	Incidental []int
	// Faults lists, in order, the rows that the query could not make.
	Faults []Fault
	// Unfit says why the query does not suit the source's columns. The table then has none.
	Unfit error
}

// Fault is a row whose values are not to be relied on.
type Fault struct {
	Row int
	// Column is empty if no one column is at fault.
	Column string
	// Keyless is set if not even the row's key is known.
	Keyless bool
	Err     error
}

// Partial is a row that does not give all its columns.
type Partial struct {
	Row int
	// Unchanged lists, in order, the columns that keep their values. They are NULL in the record, and none
	// is of the key. Rows may share the slice.
	Unchanged []int
	// From is -1, unless the row has just changed its key. It is then the earlier -D or -U row of the
	// old key, under which the unchanged values are to be found. It is Row itself for a +U that may just have
	// entered a query's filter, and so is in error unless its key has a row.
	From int
}

// Drop is a column that the source table no longer has.
type Drop struct {
	Column string
	// Origin is the first message without it.
	Origin Origin
}

// Batch is what travels from a decoder to a sink: every change of a range of messages.
// A message is never split between batches. A batch may hold no changes.
type Batch struct {
	// ID is never used twice, by any job. It consists of letters, digits, '-' and '_'.
	ID string
	// Tables has at most one element per table name, and none without rows.
	Tables []*Changes
	// Past may be nil.
	Past Past
	// Confirm, unless nil, fails if the job has got another owner by now. A sink without labels calls it once it
	// holds its target, before it writes.
	Confirm func(context.Context) error
}

// MessageError blames one message. Nothing at or after that message may be committed, unless the
// message is stored as a dead letter.
type MessageError struct {
	Partition *Partition
	Position  Position
	// Column is empty when the message as a whole is at fault.
	Column string
	// Table and Ordinal name the change that a sink has refused. Table is empty in a decoder's error.
	Table   string
	Ordinal int32
	Err     error
}

func (e *MessageError) Error() string {
	if e.Column == "" {
		return fmt.Sprintf("%s: %v", e.Partition.Locate(e.Position), e.Err)
	}
	return fmt.Sprintf("%s, column %q: %v", e.Partition.Locate(e.Position), e.Column, e.Err)
}

func (e *MessageError) Unwrap() error { return e.Err }

// Blame returns the error for a value that a sink cannot store, or that a query could not make.
func (c *Changes) Blame(row int, column string, err error) *MessageError {
	origin := &c.Origins[row]
	return &MessageError{Partition: origin.Partition, Position: origin.Position, Column: column, Table: c.Table.Name, Ordinal: origin.Ordinal, Err: err}
}
