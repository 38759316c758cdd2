package job

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"sidereal/cdc"
)

// rowOf is one change of a batch.
type rowOf struct {
	changes *cdc.Changes
	row     int
}

func (r rowOf) origin() *cdc.Origin { return &r.changes.Origins[r.row] }
func (r rowOf) kind() cdc.Kind      { return r.changes.Kinds[r.row] }
func (r rowOf) key() string         { return string(keyTexts(r.changes)(nil, r.row)) }

// sourcePosition is empty where it is unknown.
func (r rowOf) sourcePosition() string {
	if r.changes.SourcePositions == nil || r.changes.SourcePositions.IsNull(r.row) {
		return ""
	}
	return r.changes.SourcePositions.Value(r.row)
}

// setAsideUndecoded makes dead letters of the batch's bad messages that are none yet.
func (t *term) setAsideUndecoded(ctx context.Context, b *batch) error {
	if len(b.undecoded) == 0 {
		return nil
	}
	d := t.newDraft()
	for _, bad := range b.undecoded {
		if i := findAside(d.asides, placeAt(bad.blame.Partition, bad.blame.Position)); i >= 0 && d.asides[i].Whole {
			continue
		}
		var rows, halves []rowOf
		for _, keys := range bad.keys {
			for row := range keys.Kinds {
				rows = append(rows, rowOf{keys, row})
			}
			halves = append(halves, b.halfBefore(keys)...)
		}
		if len(rows) > 0 && !slices.ContainsFunc(rows, func(r rowOf) bool { return !b.omits(r.changes, r.row) }) {
			continue // a repeat
		}
		if len(rows) > maxKeysOfMessage {
			rows = nil
		}
		if err := d.add(bad.blame, bad.published, true, append(halves, rows...)); err != nil {
			return err
		}
	}
	return d.store(ctx)
}

// halfBefore finds the retractions that an earlier message gave for a bad message's first change: the -U of
// a +U, or the -D of a +I at the same source position, as which Debezium sends a change of key.
func (b *batch) halfBefore(keys *cdc.Changes) []rowOf {
	second := rowOf{keys, 0}
	for _, changes := range b.tables {
		if changes.Table.Name != keys.Table.Name {
			continue
		}
		for row := len(changes.Kinds) - 1; row >= 0; row-- {
			first := rowOf{changes, row}
			if first.origin().Partition != second.origin().Partition || first.origin().Position.Compare(second.origin().Position) > 0 {
				continue
			}
			updates := first.kind() == cdc.UpdateBefore && second.kind() == cdc.UpdateAfter
			moves := first.kind() == cdc.Delete && second.kind() == cdc.Insert && first.sourcePosition() == cmp.Or(second.sourcePosition(), "none")
			if (updates || moves) && !b.omits(changes, row) {
				return inOrder(changes, withSiblings(changes, []int{row}))
			}
			break
		}
	}
	return nil
}

// setAsideRefused makes dead letters of the blamed changes.
func (t *term) setAsideRefused(ctx context.Context, b *batch, blames []*cdc.MessageError) error {
	d := t.newDraft()
	for _, blame := range blames {
		blamed, found := b.find(blame.Table, placeAt(blame.Partition, blame.Position), blame.Ordinal)
		if !found {
			return blame
		}
		if i := findAside(d.asides, placeOf(blamed.origin())); i >= 0 && d.asides[i].holds(blame.Table, changeNumbers(blamed.changes)[blamed.row]) {
			continue // it has gone with its other half, or for another of its columns
		}
		rows := slices.DeleteFunc(withOtherHalf(blamed), func(r rowOf) bool { return b.omits(r.changes, r.row) })
		if err := d.add(blame, blamed.origin().PublishTime, false, rows); err != nil {
			return err
		}
	}
	if len(d.changed) == 0 {
		return blames[0] // or the batch would be tried for ever
	}
	return d.store(ctx)
}

// find leads from a row that the sink was given back to the row as it was decoded.
func (b *batch) find(table string, message place, ordinal int32) (rowOf, bool) {
	for _, changes := range b.tables {
		if changes.Table.Name == table {
			row := slices.IndexFunc(changes.Origins, func(o cdc.Origin) bool { return o.Ordinal == ordinal && placeOf(&o) == message })
			return rowOf{changes, row}, row >= 0 && !b.omits(changes, row)
		}
	}
	return rowOf{}, false
}

// withOtherHalf returns, in order, the rows of the update or change of key that a row is part of.
// The retraction alone would take away a row that the source still has.
func withOtherHalf(r rowOf) []rowOf {
	c, rows := r.changes, updateOf(r.changes, r.row)
	for _, partial := range c.Partials {
		if partial.From >= 0 && (slices.Contains(rows, partial.Row) || slices.Contains(rows, partial.From)) {
			rows = append(rows, partial.From, partial.Row)
		}
	}
	return inOrder(c, withSiblings(c, rows))
}

// inOrder returns each of some rows once.
func inOrder(c *cdc.Changes, rows []int) (ordered []rowOf) {
	slices.Sort(rows)
	for _, row := range slices.Compact(rows) {
		ordered = append(ordered, rowOf{c, row})
	}
	return ordered
}

// updateOf returns the rows of the change that a row is part of, with the other half if that is an update. Each branch
// of a query may have a row in each half.
func updateOf(c *cdc.Changes, row int) []int {
	has := func(rows []int, kind cdc.Kind) bool {
		return slices.ContainsFunc(rows, func(row int) bool { return c.Kinds[row] == kind })
	}
	rows := withSiblings(c, []int{row})
	own, wanted, next := cdc.UpdateAfter, cdc.UpdateBefore, -1
	switch before, after := has(rows, cdc.UpdateBefore), has(rows, cdc.UpdateAfter); {
	case before && !after:
		own, wanted, next = wanted, own, neighbour(c, slices.Max(rows), +1)
	case after && !before:
		next = neighbour(c, slices.Min(rows), -1)
	}
	if next >= 0 {
		if others := withSiblings(c, []int{next}); has(others, wanted) && !has(others, own) {
			return append(rows, others...)
		}
	}
	return rows
}

// neighbour returns the next or the last row of the same partition, or -1.
func neighbour(c *cdc.Changes, row, step int) int {
	for other := row + step; other >= 0 && other < len(c.Origins); other += step {
		if c.Origins[other].Partition == c.Origins[row].Partition {
			return other
		}
	}
	return -1
}

// draft gathers dead letters, so that none is stored unless all are within the limits.
type draft struct {
	*term
	// asides are those of the commit log, with the changed ones in their places.
	asides, changed []*aside
	// unstored has the messages that the LetterStore lacks, and reasons what they are blamed for.
	unstored map[*cdc.Partition][]cdc.Position
	reasons  map[place]string
}

func (t *term) newDraft() *draft {
	return &draft{term: t, asides: t.journal.asides(), unstored: map[*cdc.Partition][]cdc.Position{}, reasons: map[place]string{}}
}

// add sets rows aside for one error, in one letter. Its own error is the blame, with why it stands.
func (d *draft) add(blame *cdc.MessageError, published int64, whole bool, rows []rowOf) error {
	if why := d.objection(blame.Partition.Topic, published, rows); why != "" {
		stands := *blame
		stands.Err = fmt.Errorf("%w; it is no dead letter, as %s", blame.Err, why)
		return &stands
	}
	blamed := d.edit(blame.Partition, blame.Position, published)
	if blamed.Errors++; blamed.Reason == "" {
		d.reasons[blamed.place] = reasonOf(blame)
		blamed.Reason = abridge(reasonOf(blame), maxReasonBytes)
	}
	if whole {
		blamed.Whole, blamed.Changes = true, nil
	}
	numbers := map[*cdc.Changes][]int{}
	for i, r := range rows {
		a := d.edit(r.origin().Partition, r.origin().Position, r.origin().PublishTime)
		if numbers[r.changes] == nil {
			numbers[r.changes] = changeNumbers(r.changes)
		}
		a.Changes = append(a.Changes, Change{
			Table: r.changes.Table.Name, Number: numbers[r.changes][r.row], Kind: r.kind().String(), Key: r.key(),
			OldKey: leavesOldKey(rows[i:], whole),
		})
		if joining := a.Letter; joining != blamed.Letter {
			for i, other := range d.asides {
				if other.Letter == joining {
					d.editAt(i).Letter = blamed.Letter
				}
			}
		}
	}
	return nil
}

// objection says why there can be no further letter, if there cannot.
func (d *draft) objection(topic string, published int64, rows []rowOf) string {
	const wayOut = "mend the cause and restart; `sidereal dlq retry` and `sidereal dlq discard` make room"
	recent, changes := 0, len(rows)
	for _, a := range d.asides {
		changes += len(a.Changes)
		if a.Topic == topic && max(published-a.Published, a.Published-published) <= d.DeadLetters.ErrorWindow.Milliseconds() {
			recent += a.Errors
		}
	}
	switch {
	case !d.DeadLetters.Enabled:
		return "`on_error` is stop"
	case slices.ContainsFunc(rows, func(r rowOf) bool { return r.kind() == cdc.Truncate }):
		return "a truncation cannot be made up for later"
	case recent >= d.DeadLetters.ErrorLimit:
		return fmt.Sprintf("the topic has reached `dead_letters.error_limit`, %d errors within %s; %s", d.DeadLetters.ErrorLimit, d.DeadLetters.ErrorWindow, wayOut)
	case len(d.asides) >= MaxOpenLetters || changes > maxOpenChanges:
		return fmt.Sprintf("a job holds at most %d letters with %d changes; %s", MaxOpenLetters, maxOpenChanges, wayOut)
	}
	return ""
}

// edit returns a message's entry, which may be new, for modification.
func (d *draft) edit(partition *cdc.Partition, at cdc.Position, published int64) *aside {
	if i := findAside(d.asides, placeAt(partition, at)); i >= 0 {
		return d.editAt(i)
	}
	a := &aside{
		Letter: letterID(partition, at), place: placeAt(partition, at), Topic: partition.Topic, File: partition.File,
		Published: published, Time: time.Now().UTC().Truncate(time.Second),
	}
	d.asides, d.changed, d.unstored[partition] = append(d.asides, a), append(d.changed, a), append(d.unstored[partition], at)
	return a
}

func (d *draft) editAt(i int) *aside {
	if !slices.Contains(d.changed, d.asides[i]) {
		d.asides[i] = d.asides[i].clone()
		d.changed = append(d.changed, d.asides[i])
	}
	return d.asides[i]
}

// store writes the messages, and then their entries. A crash in between leaves copies that no entry
// points to. Both come before the sink is given the rest of the batch: the lake commits as it prepares,
// and would ever after take the missing changes for loaded.
func (d *draft) store(ctx context.Context) error {
	for partition, positions := range d.unstored {
		slices.SortFunc(positions, cdc.Position.Compare)
		if err := d.Retry(ctx, "store a dead letter", func() error {
			return d.Source.Originals(ctx, partition, positions, func(at cdc.Position, original *cdc.Original) error {
				a := d.asides[findAside(d.asides, placeAt(partition, at))]
				text, err := json.Marshal(StoredMessage{
					Version: letterVersion, Letter: a.Letter, Job: d.Name, place: a.place, Original: *original,
					Reason: cmp.Or(d.reasons[a.place], "it is the other half of the letter's change"),
				})
				if err != nil {
					return err
				}
				if a.Address, err = d.Source.StoreLetter(ctx, a.Letter, text); err == nil {
					positions = slices.DeleteFunc(slices.Clone(positions), func(p cdc.Position) bool { return p == at })
				}
				return err
			})
		}); err != nil {
			return err
		}
	}
	if len(d.changed) == 0 {
		return nil
	}
	if err := d.journal.append(ctx, record{Asides: d.changed}); err != nil {
		return err
	}
	for _, a := range d.changed {
		if reason, isNew := d.reasons[a.place]; isNew {
			d.watch.count(func(s *Status) { s.Letters++ })
			d.Logger.Warn("set aside as a dead letter; see `sidereal dlq list`", "letter", a.Letter, "from", a.locate(), "error", reason)
		}
	}
	return nil
}
