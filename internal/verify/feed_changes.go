package verify

import (
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"sidereal/cdc"
)

// take sorts some changes under their keys. Its error is the disk's; any other fails only their table.
func (f *feed) take(changes *cdc.Changes, flags int64) error {
	t := f.byName[changes.Table.Name]
	if t.fail(changes.Unfit); t.Error != "" {
		return nil
	} else if !t.canKey(changes.Table) {
		t.fail(fmt.Errorf("the messages lack a column of the table's key, as at %s", changes.Origins[0].Partition.Locate(changes.Origins[0].Position)))
		return nil
	}
	// A truncation borrows the table's own columns.
	if flags == 0 && slices.ContainsFunc(changes.Kinds, func(kind cdc.Kind) bool { return kind != cdc.Truncate }) {
		for _, c := range t.columns {
			c.fed = c.fed || changes.Table.ColumnIndex(c.Name) >= 0
		}
		if t.against == Source {
			t.fail(t.learn(changes.Table, f.Repair))
		}
	}
	var entries []byte
	var e entry
	s, all := t.speller(changes.Table, changes.Record, changes.Kinds), f.changesOf(changes, flags)
	partials, faults := changes.Partials, changes.Faults
	for row := range all {
		c, origin := &all[row], &changes.Origins[row]
		var kept []int
		if len(partials) > 0 && partials[0].Row == row {
			kept, partials = partials[0].Unchanged, partials[1:]
		}
		isKeyless := false
		for ; len(faults) > 0 && faults[0].Row == row; faults = faults[1:] {
			if c.flags |= unreadable; (faults[0].Keyless || !t.keyed()) && !isKeyless {
				isKeyless = true
				f.noteLost(changes.Blame(row, faults[0].Column, faults[0].Err))
			}
		}
		isPlain := !t.keyed() && !t.hasKinds
		if isKeyless || isPlain && (c.kind.Retracts() || c.kind == cdc.Truncate) || !positionOn(t.floor, origin.Partition.Name).Precedes(c.position) {
			continue
		}
		if c.kind == cdc.Truncate && t.keyed() {
			if t.rule.OnTruncate != cdc.Apply {
				c.flags |= unsure
			}
			t.truncations = append(t.truncations, truncation{change: *c})
			f.mending.truncated(t)
			continue
		}
		e.key = s.appendKey(e.key[:0], row)
		e.rank, e.class = xxh3.Hash(e.key), changed
		if f.mending.touch(e.rank); !f.look.keys.mayHold(e.rank) {
			continue
		}
		if (c.donor != 0 || c.flags&gives != 0) && len(f.look.moving) < maxMoving {
			f.look.moving[e.rank] = true
		}
		if e.value = c.append(e.value[:0]); !c.kind.Retracts() && c.flags&unreadable == 0 {
			e.value = s.appendRow(e.value, row, kept)
		}
		entries = e.append(entries)
	}
	return f.look.entries.add(entries)
}

func (t *table) canKey(shape *cdc.Table) bool {
	return !slices.ContainsFunc(t.key, func(i int) bool { return shape.ColumnIndex(t.columns[i].Name) < 0 })
}

// changesOf numbers some changes, and links those between which values move.
func (f *feed) changesOf(changes *cdc.Changes, flags int64) []change {
	all := make([]change, len(changes.Kinds))
	for row, origin := range changes.Origins {
		all[row] = change{
			kind: changes.Kinds[row], flags: flags, number: f.taken.Add(1), partition: f.numbers[origin.Partition.Name],
			position: origin.Position, sourceTime: origin.SourceTime,
		}
	}
	for _, partial := range changes.Partials {
		if partial.From >= 0 && partial.From != partial.Row && len(partial.Unchanged) > 0 {
			all[partial.Row].donor = all[partial.From].number
			all[partial.From].flags |= gives
		}
	}
	return all
}
