package job

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"sidereal/cdc"
)

// supersession says that one of a letter's changes is out of date, or with no By that it is not after all.
// It is recorded before the sink sees the later change, since the lake commits as it prepares. One that a
// crash leaves behind does no harm: the later change is read again, and replaces the whole row.
type supersession struct {
	place
	Change int    `json:"change"`
	By     string `json:"by,omitempty"`
	table  string
}

// watched is a change of an open letter that nothing has superseded yet.
type watched struct {
	*aside
	change     int
	superseded bool
	// lends is set on an old key whose new row is still to be loaded.
	lends bool
}

// review finds the changes of open letters that a batch's rows supersede.
//
// A row that leaves columns as they were supersedes nothing, and cannot be loaded either: the values that
// it relies on are in the letter. It is a bad message in turn, and the two are retried in their order.
// So is a row that would overwrite the values which a letter relies on.
func (t *term) review(b *batch, tables []*cdc.Changes) (found []supersession, err error) {
	asides, awaitsRow := t.journal.asides(), map[string]bool{}
	for _, a := range asides {
		if slices.ContainsFunc(a.Changes, func(c Change) bool { return !c.OldKey && c.SupersededBy == "" }) {
			awaitsRow[a.Letter] = true
		}
	}
	for _, changes := range tables {
		byKey := map[string][]*watched{}
		for _, a := range asides {
			for i, change := range a.Changes {
				if change.Table == changes.Table.Name && change.SupersededBy == "" && (b.answer == nil || a.Letter != b.answer.Letter) {
					byKey[change.Key] = append(byKey[change.Key], &watched{aside: a, change: i, lends: change.OldKey && awaitsRow[a.Letter]})
				}
			}
		}
		if len(byKey) == 0 {
			continue
		}
		more, err := t.reviewTable(b, changes, byKey)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return found, nil
}

func (t *term) reviewTable(b *batch, changes *cdc.Changes, byKey map[string][]*watched) (found []supersession, err error) {
	// reliant leads from a row to the partial row that needs the stored values of its key.
	reliant := map[int]int{}
	for _, partial := range changes.Partials {
		if reliant[partial.Row] = partial.Row; partial.From >= 0 {
			reliant[partial.From] = partial.Row
		}
	}
	deletes := cdc.ApplyDeletes
	if t.KeepsRows && len(changes.Table.Key) > 0 {
		deletes = changes.Table.Deletes
	}
	appendKey := keyTexts(changes)
	var key []byte
	for row, kind := range changes.Kinds {
		var concerned []*watched
		if kind == cdc.Truncate {
			for _, all := range byKey {
				concerned = append(concerned, all...)
			}
		} else if key = appendKey(key[:0], row); len(key) > 0 {
			concerned = byKey[string(key)]
		}
		if len(concerned) == 0 {
			continue
		}
		partial, relies := reliant[row]
		if changes.Table.PartialUpdate && !kind.Retracts() && kind != cdc.Truncate || kind == cdc.Delete && deletes == cdc.SoftDeletes && !relies {
			partial, relies = row, true
		}
		if kind == cdc.UpdateBefore {
			if slices.ContainsFunc(append(updateOf(changes, row), neighbour(changes, row, +1)), func(next int) bool {
				return next > row && bytes.Equal(key, appendKey(nil, next))
			}) {
				continue // its +U decides
			}
		} else if (kind == cdc.Delete || kind == cdc.Truncate) && !relies && deletes == cdc.IgnoreDeletes {
			continue
		}
		origin := &changes.Origins[row]
		for _, w := range concerned {
			if w.superseded || !t.isLater(b, origin, w) {
				continue
			}
			if relies {
				return nil, changes.Blame(partial, "", fmt.Errorf(
					"the change leaves some columns as they were, and their values are in dead letter %s; retry or discard that first", w.Letter))
			}
			if w.lends && kind != cdc.Truncate {
				return nil, changes.Blame(row, "", fmt.Errorf(
					"dead letter %s moves the row of this key to another, and may need its values; retry or discard that first", w.Letter))
			}
			w.superseded = true
			found = append(found, supersession{w.place, w.change, origin.Partition.Locate(origin.Position), changes.Table.Name})
		}
	}
	return found, nil
}

// isLater reports whether a change comes after a letter's.
func (t *term) isLater(b *batch, origin *cdc.Origin, w *watched) bool {
	switch at := placeOf(origin); {
	case at == w.place:
		change := &w.Changes[w.change]
		decoded, _ := b.find(change.Table, at, origin.Ordinal)
		return changeNumbers(decoded.changes)[decoded.row] > change.Number
	case at.Partition == w.Partition:
		return at.Position.Compare(w.Position) > 0
	case b.answer == nil && t.journal.committed(w.place):
		return true
	case w.File: // files are read one after another
		partitions := *t.partitions.Load()
		return slices.IndexFunc(partitions, named(at.Partition)) > slices.IndexFunc(partitions, named(w.Partition))
	}
	return origin.PublishTime >= w.Published
}

func named(name string) func(*cdc.Partition) bool {
	return func(p *cdc.Partition) bool { return p.Name == name }
}

// withdraw takes back the supersessions in the tables that the sink has refused.
func (t *term) withdraw(ctx context.Context, made []supersession, blames []*cdc.MessageError) error {
	var undo []supersession
	for _, s := range made {
		if s.By = ""; slices.ContainsFunc(blames, func(blame *cdc.MessageError) bool { return blame.Table == s.table }) {
			undo = append(undo, s)
		}
	}
	if undo == nil {
		return nil
	}
	return t.journal.append(ctx, record{Superseded: undo})
}
