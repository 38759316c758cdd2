package cdc

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Without returns the changes but for the marked rows, and may leave no row. It modifies nothing, and
// returns c itself if none is marked. The Drops stay. A Partial that loses the row of its old key has
// no From any more.
func (c *Changes) Without(omit []bool) (*Changes, error) {
	if !slices.Contains(omit, true) {
		return c, nil
	}
	kept := &Changes{Table: c.Table, Drops: c.Drops, Incidental: c.Incidental, Unfit: c.Unfit}
	var runs [][2]int64
	newRow := make([]int, len(omit))
	for row, omitted := range omit {
		if omitted {
			newRow[row] = -1
			continue
		}
		if row == 0 || omit[row-1] {
			runs = append(runs, [2]int64{int64(row), int64(row)})
		}
		runs[len(runs)-1][1]++
		newRow[row] = len(kept.Kinds)
		kept.Kinds, kept.Origins = append(kept.Kinds, c.Kinds[row]), append(kept.Origins, c.Origins[row])
		if c.Numbers != nil {
			kept.Numbers = append(kept.Numbers, c.Numbers[row])
		}
	}
	for _, fault := range c.Faults {
		if fault.Row = newRow[fault.Row]; fault.Row >= 0 {
			kept.Faults = append(kept.Faults, fault)
		}
	}
	for _, partial := range c.Partials {
		if partial.From >= 0 {
			partial.From = newRow[partial.From]
		}
		if partial.Row = newRow[partial.Row]; partial.Row >= 0 {
			kept.Partials = append(kept.Partials, partial)
		}
	}
	columns := slices.Clone(c.Record.Columns())
	if c.SourcePositions != nil {
		columns = append(columns, c.SourcePositions)
	}
	for i, column := range columns {
		var err error
		if columns[i], err = joinRuns(column, runs); err != nil {
			return nil, fmt.Errorf("leave out rows of table %s: %w", c.Table.Name, err)
		}
	}
	width := c.Record.NumCols()
	kept.Record = array.NewRecordBatch(c.Record.Schema(), columns[:width], int64(len(kept.Kinds)))
	if c.SourcePositions != nil {
		kept.SourcePositions = columns[width].(*array.String)
	}
	return kept, nil
}

// joinRuns copies stretches of a column. Arrow's own filter does not take maps.
func joinRuns(column arrow.Array, runs [][2]int64) (arrow.Array, error) {
	if len(runs) == 0 {
		return array.NewSlice(column, 0, 0), nil
	}
	parts := make([]arrow.Array, len(runs))
	for i, run := range runs {
		parts[i] = array.NewSlice(column, run[0], run[1])
	}
	return array.Concatenate(parts, memory.DefaultAllocator)
}
