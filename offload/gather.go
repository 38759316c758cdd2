package offload

import (
	"cmp"
	"errors"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"sidereal/cdc"
	"sidereal/internal/celltext"
	"sidereal/internal/fault"
)

// Gathering joins stored changes of one shape into those of a batch.
type Gathering struct {
	// Table has the columns and key of the stored changes.
	Table    *cdc.Table
	runs     []cdc.Stored
	rows     int
	partials []cdc.Partial
}

var errMoveParted = errors.New("the row has changed its key and kept values, and the old key's delete is too far before it in the changelog; " +
	"replay with --from mirror, or go on by `unavailable_values: null`, which stores NULL")

// Add fails for a change of key whose first half is not among the changes so far.
func (g *Gathering) Add(part cdc.Stored) error {
	first, _ := slices.BinarySearchFunc(part.Partials, part.From, func(p cdc.Partial, row int) int { return cmp.Compare(p.Row, row) })
	for _, partial := range part.Partials[first:] {
		if partial.Row >= part.To {
			break
		}
		if oldKey, moved := part.MovedFrom[partial.Row]; moved {
			// An update that keeps its key may have no -U. It then needs no more than a row under that key.
			var within *cdc.Origin
			if part.Kinds[partial.Row] == cdc.UpdateAfter && string(g.keys(part)(nil, partial.Row)) == oldKey {
				within = &part.Origins[partial.Row]
			}
			if partial.From = g.findRetraction(oldKey, within); partial.From < 0 && within != nil {
				partial.From = partial.Row + g.rows - part.From
			} else if partial.From < 0 && !g.Table.NullIfUnavailable {
				return fault.Setup(part.Blame(partial.Row, "", errMoveParted))
			}
		}
		partial.Row += g.rows - part.From
		g.partials = append(g.partials, partial)
	}
	g.rows += part.To - part.From
	if last := len(g.runs) - 1; last >= 0 && g.runs[last].Changes == part.Changes && g.runs[last].To == part.From {
		g.runs[last].To = part.To
	} else {
		g.runs = append(g.runs, part)
	}
	return nil
}

// Checkpoint returns the function that takes back all that is added from now on.
func (g *Gathering) Checkpoint() (undo func()) {
	before, lastTo := *g, 0
	if len(g.runs) > 0 {
		lastTo = g.runs[len(g.runs)-1].To
	}
	return func() {
		if *g = before; len(g.runs) > 0 {
			g.runs[len(g.runs)-1].To = lastTo
		}
	}
}

// keys spells the keys of stored rows as their MovedFrom does.
func (g *Gathering) keys(run cdc.Stored) celltext.Appender {
	var columns []cdc.Column
	for _, i := range g.Table.Key {
		columns = append(columns, g.Table.Columns[i])
	}
	return celltext.Fields(columns, func(k int) celltext.Appender {
		return celltext.JSON(columns[k].Type, run.Record.Column(g.Table.Key[k]))
	})
}

// findRetraction returns the last row that takes a key away, or -1. Given an origin, it looks only at that message.
func (g *Gathering) findRetraction(key string, within *cdc.Origin) int {
	var text []byte
	number := g.rows
	for _, run := range slices.Backward(g.runs) {
		spell := g.keys(run)
		for row := run.To - 1; row >= run.From; row-- {
			if at := &run.Origins[row]; within != nil && (at.Partition != within.Partition || at.Position != within.Position) {
				return -1
			}
			if number--; !run.Kinds[row].Retracts() {
				continue
			}
			if text = spell(text[:0], row); string(text) == key {
				return number
			}
		}
	}
	return -1
}

// Changes returns all that was added, which must be something.
func (g *Gathering) Changes() *cdc.Changes {
	changes := &cdc.Changes{Table: g.Table, Partials: g.partials, Kinds: make([]cdc.Kind, 0, g.rows), Origins: make([]cdc.Origin, 0, g.rows)}
	for _, run := range g.runs {
		changes.Kinds, changes.Origins = append(changes.Kinds, run.Kinds[run.From:run.To]...), append(changes.Origins, run.Origins[run.From:run.To]...)
	}
	columns, pieces := make([]arrow.Array, len(g.Table.Columns)), make([]arrow.Array, len(g.runs))
	for column := range columns {
		for i, run := range g.runs {
			pieces[i] = array.NewSlice(run.Record.Column(column), int64(run.From), int64(run.To))
		}
		var err error
		if columns[column], err = array.Concatenate(pieces, memory.DefaultAllocator); err != nil {
			panic(err) // the types are equal, and a batch is too small for the offsets to overflow
		}
	}
	changes.Record = array.NewRecordBatch(g.Table.ArrowSchema(), columns, int64(g.rows))
	return changes
}

// batchesOf makes a batch of each window of one changelog. A batch does not end in a retraction, which may be half of a change of key.
func batchesOf(windows iter.Seq2[[]cdc.Message, error], shape *cdc.Table) iter.Seq2[*cdc.Changes, error] {
	return func(yield func(*cdc.Changes, error) bool) {
		g, due, held := &Gathering{Table: shape}, false, 0
		for window, err := range windows {
			for i := 0; err == nil && i < len(window); i++ {
				var last cdc.Kind
				for _, part := range window[i].Stored {
					err, last = cmp.Or(err, g.Add(part)), part.Kinds[part.To-1]
				}
				if due = due || i == len(window)-1; !due || err != nil {
					continue
				}
				if held++; !last.Retracts() || held > len(window) {
					if !yield(g.Changes(), nil) {
						return
					}
					g, due, held = &Gathering{Table: shape}, false, 0
				}
			}
			if err != nil {
				yield(nil, err)
				return
			}
		}
		if g.rows > 0 {
			yield(g.Changes(), nil)
		}
	}
}
