package cdc

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// Kind is a change's row kind, as in Flink.
type Kind uint8

// The row kinds.
const (
	Insert Kind = iota
	UpdateBefore
	UpdateAfter
	Delete
)

// String returns +I, -U, +U or -D.
func (k Kind) String() string { return [...]string{"+I", "-U", "+U", "-D"}[k] }

// Retracts reports whether the change takes a row away.
func (k Kind) Retracts() bool { return k == UpdateBefore || k == Delete }

// Origin says where a change came from.
type Origin struct {
	Partition *Partition
	Position  Position
	// Ordinal counts the changes of one message from 0.
	Ordinal int32
	// PublishTime, EventTime and SourceTime (the commit in the source database) are Unix
	// milliseconds, and 0 where unknown.
	PublishTime, EventTime, SourceTime int64
}

// Changes are one table's changes in a batch, in the order of arrival, which is position order
// within each partition. All fields have one element per row. The Arrow memory belongs to the Go
// collector, so nobody needs to release it.
type Changes struct {
	Table   *Table
	Record  arrow.RecordBatch
	Kinds   []Kind
	Origins []Origin
	// SourcePositions holds each change's place in the source database's log, or NULL.
	SourcePositions *array.String
}

// Batch is what travels from a decoder to a sink: every change of a range of messages.
// A message is never split between batches. A batch may hold no changes.
type Batch struct {
	// ID is never used twice, by any job. It consists of letters, digits, '-' and '_'.
	ID string
	// Tables has at most one element per table name, and none without rows.
	Tables []*Changes
}

// MessageError blames one message. Nothing at or after that message may be committed.
type MessageError struct {
	Partition *Partition
	Position  Position
	// Column is empty when the message as a whole is at fault.
	Column string
	Err    error
}

func (e *MessageError) Error() string {
	if e.Column == "" {
		return fmt.Sprintf("%s: %v", e.Partition.Locate(e.Position), e.Err)
	}
	return fmt.Sprintf("%s, column %q: %v", e.Partition.Locate(e.Position), e.Column, e.Err)
}

func (e *MessageError) Unwrap() error { return e.Err }

// Blame returns the error for a value that a sink cannot store.
func (c *Changes) Blame(row int, column string, err error) *MessageError {
	origin := &c.Origins[row]
	return &MessageError{Partition: origin.Partition, Position: origin.Position, Column: column, Err: err}
}
