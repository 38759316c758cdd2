// Package foldtest makes random changelogs with partial rows, key changes and truncations, and applies
// them to a plain map one change at a time. It shares no code with the fold.
package foldtest

import (
	"fmt"
	"maps"
	"math/rand/v2"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"sidereal/cdc"
)

// Width is the number of columns beside the key, which comes first.
const Width = 3

// Row is a stored row. The empty string is NULL.
type Row struct {
	Values  [Width]string
	Deleted bool
}

// Rows is a table's content, by key.
type Rows map[int64]Row

// Change is a row of a batch.
type Change struct {
	Kind   cdc.Kind
	Key    int64
	Values [Width]string
	// Unchanged and From are those of a cdc.Partial, if there are unchanged columns.
	Unchanged []int
	From      int
}

// NewTable returns the table t, with the key id and the columns a, b and c.
func NewTable(policy cdc.Policy) *cdc.Table {
	text := cdc.Type{ID: cdc.String}
	return &cdc.Table{Name: "t", Key: []int{0}, Policy: policy, Columns: []cdc.Column{
		{Name: "id", Type: cdc.Type{ID: cdc.BigInt}}, {Name: "a", Type: text}, {Name: "b", Type: text}, {Name: "c", Type: text},
	}}
}

// Random returns up to size events on few keys. They need not make sense, like those that a connector repeats.
func Random(random *rand.Rand, size int) (log []Change) {
	const keys = 6
	write := func(kind cdc.Kind, key int64, from int) {
		change, whole := Change{Kind: kind, Key: key, From: from}, random.IntN(3) == 0
		for i := range Width {
			if !whole && random.IntN(2) == 0 {
				change.Unchanged = append(change.Unchanged, 1+i)
			} else if random.IntN(8) > 0 {
				change.Values[i] = fmt.Sprint("v", random.IntN(1000))
			}
		}
		log = append(log, change)
	}
	for range 1 + random.IntN(size) {
		key := random.Int64N(keys)
		other := (key + 1 + random.Int64N(keys-1)) % keys
		switch n := random.IntN(40); {
		case n == 0:
			log = append(log, Change{Kind: cdc.Truncate})
		case n < 5:
			log = append(log, Change{Kind: cdc.Delete, Key: key})
		case n < 9:
			log = append(log, Change{Kind: cdc.Delete, Key: key})
			write(cdc.Insert, other, len(log)-1)
		case n < 13:
			log = append(log, Change{Kind: cdc.UpdateBefore, Key: key})
			write(cdc.UpdateAfter, other, len(log)-1)
		case n < 18:
			log = append(log, Change{Kind: cdc.UpdateBefore, Key: key})
			write(cdc.UpdateAfter, key, -1)
		case n < 21: // it may have entered a filter
			write(cdc.UpdateAfter, key, len(log))
		default:
			write(cdc.UpdateAfter, key, -1)
		}
	}
	return log
}

// Changes makes a batch, in which each row's entry id is its index.
func Changes(table *cdc.Table, log []Change) *cdc.Changes {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, table.ArrowSchema())
	changes, partition := &cdc.Changes{Table: table}, &cdc.Partition{Name: "events", Topic: "events"}
	for row, change := range log {
		builder.Field(0).(*array.Int64Builder).AppendValues([]int64{change.Key}, []bool{change.Kind != cdc.Truncate})
		for i, value := range change.Values {
			builder.Field(1+i).(*array.StringBuilder).AppendValues([]string{value}, []bool{value != ""})
		}
		changes.Kinds = append(changes.Kinds, change.Kind)
		changes.Origins = append(changes.Origins, cdc.Origin{Partition: partition, Position: cdc.Position{Entry: int64(row)}})
		if change.Unchanged != nil {
			changes.Partials = append(changes.Partials, cdc.Partial{Row: row, Unchanged: change.Unchanged, From: change.From})
		}
	}
	changes.Record = builder.NewRecordBatch()
	return changes
}

// lost stands for a value that a key change has found under neither key.
const lost = "lost"

// Apply returns the rows after a batch, with NULL for the values that were lost, and whether there are any.
func (rows Rows) Apply(log []Change, deletes cdc.Deletes) (after Rows, anyLost bool) {
	after = Rows{}
	maps.Copy(after, rows)
	found := make([]Row, len(log))
	for i, change := range log {
		found[i] = after[change.Key]
		switch change.Kind {
		case cdc.Truncate:
			for key := range after {
				after.delete(key, deletes)
			}
		case cdc.Delete:
			after.delete(change.Key, deletes)
		case cdc.UpdateBefore:
			if log[i+1].Key != change.Key {
				delete(after, change.Key)
			}
		default:
			after.write(change, found)
		}
	}
	for key, row := range after {
		for i, value := range row.Values {
			if value == lost {
				row.Values[i], anyLost = "", true
			}
		}
		after[key] = row
	}
	return after, anyLost
}

func (rows Rows) delete(key int64, deletes cdc.Deletes) {
	switch deletes {
	case cdc.ApplyDeletes:
		delete(rows, key)
	case cdc.SoftDeletes:
		rows[key] = Row{Values: rows[key].Values, Deleted: true}
	case cdc.IgnoreDeletes:
	}
}

func (rows Rows) write(change Change, found []Row) {
	own, exists := rows[change.Key]
	row := Row{Values: change.Values}
	for _, column := range change.Unchanged {
		i := column - 1
		if row.Values[i] = own.Values[i]; change.From < 0 {
			continue
		}
		if old := found[change.From].Values[i]; old != "" && old != lost {
			row.Values[i] = old
		} else if !exists {
			row.Values[i] = lost
		}
	}
	rows[change.Key] = row
}
