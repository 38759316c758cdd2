package job

import (
	"context"
	"slices"

	"sidereal/cdc"
)

// unfit fails if a query does not suit the columns that the batch has brought. No message is to blame for that.
func (b *batch) unfit() error {
	for _, changes := range b.tables {
		if changes.Unfit != nil {
			return changes.Unfit
		}
	}
	return nil
}

// siftFaults is sift, once the rows that a query could not make are dead letters. They count as refused by the sink,
// but in all tables at once: nothing is committed that would have to be taken back.
func (t *term) siftFaults(ctx context.Context, b *batch) ([]*cdc.Changes, error) {
	if err := b.unfit(); err != nil {
		return nil, err
	}
	for {
		tables, err := t.sift(b)
		if err != nil {
			return nil, err
		}
		faulty := slices.DeleteFunc(slices.Clone(tables), func(c *cdc.Changes) bool { return len(c.Faults) == 0 })
		if b.answer == nil {
			if faulty, err = t.aboveFloors(faulty); err != nil {
				return nil, err
			}
		}
		blames := blamesOf(faulty)
		if len(blames) == 0 {
			return tables, nil
		} else if !t.DeadLetters.Enabled || b.answer != nil {
			return nil, blames[0]
		}
		if err := t.setAsideRefused(ctx, b, blames); err != nil {
			return nil, err
		}
	}
}

// blamesOf returns the first faults, in the order of each partition's messages.
func blamesOf(tables []*cdc.Changes) (blames []*cdc.MessageError) {
	for _, changes := range tables {
		for _, fault := range changes.Faults[:min(len(changes.Faults), MaxOpenLetters+1)] {
			blames = append(blames, changes.Blame(fault.Row, fault.Column, fault.Err))
		}
	}
	slices.SortStableFunc(blames, func(a, b *cdc.MessageError) int { return a.Position.Compare(b.Position) })
	return blames
}

// lacksKey reports whether a query could not make a row's key.
func lacksKey(changes *cdc.Changes, row int) bool {
	i, found := slices.BinarySearchFunc(changes.Faults, row, func(fault cdc.Fault, row int) int { return fault.Row - row })
	return found && changes.Faults[i].Keyless
}

// sameChange reports whether a query has made two rows of one change of the source.
func sameChange(a, b rowOf) bool {
	c := a.changes
	return c == b.changes && c.Numbers != nil && c.Numbers[a.row] == c.Numbers[b.row] && sameMessage(c, a.row, b.row)
}

// withSiblings adds the rows that a query has made of the same changes.
func withSiblings(c *cdc.Changes, rows []int) []int {
	for _, row := range rows {
		for _, step := range []int{-1, +1} {
			for other := row + step; other >= 0 && other < len(c.Kinds) && sameChange(rowOf{c, row}, rowOf{c, other}); other += step {
				rows = append(rows, other)
			}
		}
	}
	return rows
}

// leavesOldKey reports whether the first of a letter's rows is the retraction of a change of key, whose new row may
// need what is stored under it. Of a message that could not be decoded, the whole, only the keys are known.
func leavesOldKey(rows []rowOf, whole bool) bool {
	old := rows[0]
	if !old.kind().Retracts() {
		return false
	} else if old.changes.Numbers == nil {
		return len(rows) > 1 && !rows[1].kind().Retracts() && rows[1].key() != old.key()
	}
	// Each of a query's branches has keys of its own.
	rest := rows[1:]
	for len(rest) > 0 && rest[0].kind().Retracts() && sameChange(old, rest[0]) {
		rest = rest[1:]
	}
	for i, r := range rest {
		if r.kind().Retracts() || i > 0 && !sameChange(rest[0], r) {
			rest = rest[:i]
			break
		} else if r.key() == old.key() {
			return false
		}
	}
	return len(rest) > 0 && (whole || slices.ContainsFunc(old.changes.Partials, func(p cdc.Partial) bool { return p.From == old.row }))
}
