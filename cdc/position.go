package cdc

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// Partition is one ordered stream of messages: a Pulsar partition, a plain topic or a file.
type Partition struct {
	// Name is unique within a source, as in "persistent://public/default/orders-partition-3".
	Name string
	// Topic is Name without its partition suffix.
	Topic string
	// Number is the partition's number, or -1 where the topic has no partitions.
	Number int
	// Identity changes when the stream is deleted and created again under the same name.
	// Positions compare only within one Name and Identity.
	Identity string
	// File is set for a file, whose positions hold a line number in Entry.
	File bool
}

// TableScheme starts the name of a partition that is a table's rows. It counts as a File, with a row for a line.
// A Ledger, unless it is 0, is the tablet within which the rows are counted.
const TableScheme = "table://"

// TopicOf returns a partition's name without its suffix.
func TopicOf(partition string) string { return partitionSuffix.ReplaceAllString(partition, "") }

var partitionSuffix = regexp.MustCompile(`-partition-\d+$`)

// Locate names a message for an operator.
func (p *Partition) Locate(at Position) string {
	if table, is := strings.CutPrefix(p.Name, TableScheme); is && at.Ledger > 0 {
		return fmt.Sprintf("table %s, tablet %d, row %d", TopicOf(table), at.Ledger, at.Entry)
	} else if is {
		return fmt.Sprintf("table %s, row %d", table, at.Entry)
	} else if p.File {
		return fmt.Sprintf("file %s, line %d", p.Name, at.Entry)
	}
	return fmt.Sprintf("topic %s, message %s", p.Name, at)
}

// Position is a message's place in its partition. Its JSON form is part of the commit log's format.
type Position struct {
	Ledger int64 `json:"ledger"`
	Entry  int64 `json:"entry"`
	// Index counts the messages of a batched entry from 0.
	Index int32 `json:"index"`
	// Partial is set when more messages follow in the same entry.
	Partial bool `json:"partial,omitempty"`
	// Proof lets a source that resumes here prove that nothing changed or went missing. Only the
	// source reads it; 0 means none.
	Proof int64 `json:"proof,omitempty"`
}

// Compare orders two positions of one partition.
func (p Position) Compare(q Position) int {
	switch {
	case p.Ledger != q.Ledger:
		return cmp.Compare(p.Ledger, q.Ledger)
	case p.Entry != q.Entry:
		return cmp.Compare(p.Entry, q.Entry)
	}
	return cmp.Compare(p.Index, q.Index)
}

// Before returns a bound that admits every earlier message, and not this one.
func (p Position) Before() Position {
	return Position{Ledger: p.Ledger, Entry: p.Entry, Index: p.Index - 1, Partial: true}
}

// Precedes reports whether a message may lie after p, and at or before q.
func (p Position) Precedes(q Position) bool {
	return p.Compare(q) < 0 && (p.Partial || p.Ledger != q.Ledger || p.Entry != q.Entry)
}

// String spells the position as a Pulsar message id, ledger:entry:index.
func (p Position) String() string { return fmt.Sprintf("%d:%d:%d", p.Ledger, p.Entry, p.Index) }

// Positions holds a position per partition name.
type Positions map[string]Position
