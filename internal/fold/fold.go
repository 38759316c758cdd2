// Package fold reduces a table's changes to one operation per key.
package fold

import (
	"errors"
	"slices"
	"strings"

	"sidereal/cdc"
)

// Result is what a batch does to a table that keeps each key's latest row.
type Result struct {
	// Ops has one element per key, in the order in which the keys are first met.
	Ops []Op
	// Others is what becomes of the stored rows whose keys have no Op: Delete or Mark after a truncation,
	// and otherwise 0.
	Others Action
	// Repeatable is set if folding and applying the changes a second time would change nothing. That needs
	// the deletes to be applied atomically with the ops that have Moved cells.
	Repeatable bool
	cells      [][]Cell
}

// Op is what becomes of one key.
type Op struct {
	// Row is the key's last change, though for a Mark it may be the last write.
	Row int32
	// merged is 0, or one more than an index in Result.cells.
	merged int32
	Action Action
}

// Action is the kind of an Op.
type Action uint8

// The actions.
const (
	Upsert Action = iota + 1
	Delete
	// Mark is an Upsert of a row that counts as deleted, under cdc.SoftDeletes.
	Mark
)

// Cell says where one column of a written row gets its value.
type Cell struct {
	Source Source
	Row    int32
}

// Source is the kind of a Cell.
type Source uint8

// The sources.
const (
	// Kept is the value that the row's own key had before the batch, or NULL if it had no row.
	Kept Source = iota
	// Given is the value in the cell's Row of the batch.
	Given
	// Moved is the value, not NULL, that the key of the cell's Row had before the batch.
	Moved
	Null
	// unavailable is a value that the key change in the cell's Row has found under neither key.
	unavailable
)

// Cells returns a Cell per column. It returns nil for a Delete, and where all values are those of op.Row.
func (r *Result) Cells(op Op) []Cell {
	if op.merged == 0 {
		return nil
	}
	return r.cells[op.merged-1]
}

// Stored tells what a table held before the batch, under the key of one of the batch's rows: whether it
// had a row, and whether that had a value other than NULL in a column. Only partial rows with a From ask.
//
// A caller that must fetch the answers can fold twice. Nothing is asked the second time that was not asked
// the first, if that was always answered with no.
type Stored func(row, column int) (hasRow, hasValue bool)

var errUnavailable = errors.New("the row has changed its key, and its unchanged value is stored under neither the old key nor the new; " +
	"go on by `unavailable_values: null`, which stores NULL; for the future, give the source table REPLICA IDENTITY FULL, " +
	"or set `drop_repeats` if the connector publishes old changes again")

var errEntered = errors.New("the change leaves this column as it was, and the table has no row to take its value from, as when the row " +
	"has just come to meet `where`; go on by `unavailable_values: null`, which stores NULL; for the future, give the source table " +
	"REPLICA IDENTITY FULL, or set `drop_repeats` if the connector publishes old changes again")

// Fold folds changes by the given key columns, under the table's policy. Its error is a *cdc.MessageError.
//
// A partial row takes its unchanged values from its key's earlier rows, and has NULLs after a delete or a
// truncation. After a key change it takes them from the old key. Where that has none, as when a connector
// publishes old changes again, the new key keeps its own.
//
// A -U deletes its key under every policy, unless its +U has the same key: the row lives on under another.
//
// Changes count in (partition, position) order, so that the same range folds alike however it arrived.
func Fold(changes *cdc.Changes, key []int, stored Stored) (*Result, error) {
	if len(changes.Partials) > 0 || changes.Table.Deletes != cdc.ApplyDeletes || slices.Contains(changes.Kinds, cdc.Truncate) {
		return newMerger(changes, key, stored).run()
	}
	rows := LastPerKey(changes, key)
	result := &Result{Ops: make([]Op, len(rows)), Repeatable: true}
	for i, row := range rows {
		if result.Ops[i] = (Op{Row: row, Action: Upsert}); changes.Kinds[row].Retracts() {
			result.Ops[i].Action = Delete
		}
	}
	return result, nil
}

// comparePartitions leaves files in their order of arrival, as they are read one after another.
func comparePartitions(a, b *cdc.Partition) int {
	if a == b || b.File {
		return 0
	}
	return strings.Compare(a.Name, b.Name)
}
