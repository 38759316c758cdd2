package rows

import (
	"bytes"
	"slices"

	"sidereal/cdc"
)

// partialBytes is about what a partial row costs, if it shares its Gaps with no other.
const partialBytes = 256

// Gaps names the columns that a row leaves as they were.
type Gaps struct {
	Columns []*Vector
	// AllBut is set when Columns are the ones that the row gives. The gaps then include columns that
	// the table gains later.
	AllBut bool
}

func (g *Gaps) covers(column *Vector) bool {
	return g != nil && slices.Contains(g.Columns, column) != g.AllBut
}

type partial struct {
	row, from int
	gaps      *Gaps
}

// MarkPartial notes the gaps of the last change. If the change before it has retracted its old row, they are
// to be filled from that.
func (t *Table) MarkPartial(gaps *Gaps, retracted bool) {
	p := partial{row: len(t.kinds) - 1, from: -1}
	if retracted {
		// A flattened delete may come twice, as a row and as a tombstone. The first finds the values.
		if p.from = p.row - 1; t.repeatsDelete(p.from) {
			p.from--
		}
	}
	if n := len(t.partials); n > 0 {
		p.gaps = t.partials[n-1].gaps
	}
	if p.gaps == nil || p.gaps.AllBut != gaps.AllBut || !slices.Equal(p.gaps.Columns, gaps.Columns) {
		p.gaps = &Gaps{slices.Clone(gaps.Columns), gaps.AllBut}
	}
	t.partials = append(t.partials, p)
}

// repeatsDelete reports whether a row and the one before it delete the same key.
func (t *Table) repeatsDelete(row int) bool {
	return row > 0 && len(t.shape.Key) > 0 && t.kinds[row] == cdc.Delete && t.kinds[row-1] == cdc.Delete && t.origins[row].Partition == t.origins[row-1].Partition &&
		!slices.ContainsFunc(t.shape.Key, func(column int) bool {
			v := t.vectors[column]
			return t.shape.Columns[column].Type.Nested() || !bytes.Equal(v.bytesAt(row), v.bytesAt(row-1))
		})
}

func (t *Table) finishPartials() (partials []cdc.Partial) {
	var last *Gaps
	var unchanged []int
	listed := map[*Vector]bool{}
	for _, p := range t.partials {
		if p.gaps != last {
			last, unchanged = p.gaps, nil
			clear(listed)
			for _, vector := range last.Columns {
				listed[vector] = true
			}
			for i, vector := range t.vectors {
				if listed[vector] != last.AllBut {
					unchanged = append(unchanged, i)
				}
			}
		}
		if unchanged != nil {
			partials = append(partials, cdc.Partial{Row: p.row, Unchanged: unchanged, From: p.from})
		}
	}
	return partials
}
