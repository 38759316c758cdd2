package job

import (
	"context"
	"errors"
	"maps"
	"slices"

	"sidereal/cdc"
)

// Filled is a table that a replay has filled.
type Filled struct {
	Table string `json:"table"`
	// UpTo are the positions up to which it holds every change.
	UpTo cdc.Positions `json:"up_to"`
	// Partial is set if it may lack some all the same, so that its dead letters are still of use.
	Partial bool `json:"partial,omitempty"`
	// Identities replace those on record.
	Identities map[string]string `json:"identities,omitempty"`
	// Resume ends the table's pause.
	Resume bool `json:"resume,omitempty"`
}

// planAdopt has the job leave out the table's changes that it holds already. Doing it twice is harmless.
func (t *term) planAdopt(_ context.Context, r *request) (effect, error) {
	filled := r.Filled
	if filled == nil {
		return effect{}, errors.New("the request names no table")
	}
	text := "going on with table " + filled.Table
	if len(filled.UpTo) > 0 {
		text += " as a replay has filled it"
	}
	return effect{text, func(ctx context.Context) (record, error) {
		adopted := record{Losses: map[string]*loss{}}
		if len(filled.UpTo) > 0 { // or else those of an earlier replay would end
			adopted.Floors = map[string]cdc.Positions{filled.Table: filled.UpTo}
			if err := t.forgoPrelude(ctx); err != nil {
				return record{}, err
			}
		}
		if filled.Resume {
			adopted.Paused = new(slices.DeleteFunc(append([]string{}, t.paused()...), func(table string) bool { return table == filled.Table }))
		}
		// Until the floors are stored, the old identity keeps this shard from loading the new table.
		if err := t.journal.append(ctx, record{Floors: adopted.Floors, Superseded: t.lettersIn(filled)}); err != nil {
			return record{}, err
		}
		for name, identity := range filled.Identities {
			if _, err := t.establish(ctx, name, identity, true); err != nil {
				return record{}, err
			}
			adopted.Losses[name] = nil
		}
		return adopted, nil
	}}, nil
}

// lettersIn returns the changes of dead letters that a replay has loaded. A retry would double a row, or take it back.
func (t *term) lettersIn(filled *Filled) (loaded []supersession) {
	for _, a := range t.journal.asides() {
		floor, has := filled.UpTo[a.Partition]
		if filled.Partial || !has || floor.Precedes(a.Position) {
			continue
		}
		for i, change := range a.Changes {
			if change.Table == filled.Table && change.SupersededBy == "" {
				loaded = append(loaded, supersession{place: a.place, Change: i, By: "a replay of table " + filled.Table})
			}
		}
	}
	return loaded
}

// applyToFloors comes before the record's positions apply. A floor ends once it is reached, and with a rewind,
// which is meant to load changes again.
func (s *state) applyToFloors(r *record) {
	s.Floors = merged(s.Floors, r.Floors)
	for table, floors := range s.Floors {
		s.Floors[table] = only(floors, func(partition string) bool {
			now, isRead := s.Positions[partition]
			next, moves := r.Done[partition]
			if !moves {
				return !isRead || now.Precedes(floors[partition])
			}
			return next.Precedes(floors[partition]) && (!isRead || next.Compare(now) >= 0)
		})
	}
	maps.DeleteFunc(s.Floors, func(_ string, floors cdc.Positions) bool { return len(floors) == 0 })
}

// reachedBy returns the positions up to which a table holds every change, on the partitions of some topics.
// Files are on no record, so without topics it takes all.
func reachedBy(table string, topics []string, positions cdc.Positions, floors map[string]cdc.Positions) cdc.Positions {
	reached := only(positions, func(partition string) bool {
		return len(topics) == 0 || slices.Contains(topics, cdc.TopicOf(partition)) || slices.Contains(topics, partition)
	})
	for partition, floor := range floors[table] {
		if at, isRead := reached[partition]; isRead && at.Precedes(floor) {
			reached[partition] = floor
		}
	}
	return reached
}

// aboveFloors leaves out the changes that a replay has loaded.
func (t *term) aboveFloors(tables []*cdc.Changes) (left []*cdc.Changes, err error) {
	for _, changes := range tables {
		if floors := view(t.journal, func(s *state) cdc.Positions { return s.Floors[changes.Table.Name] }); floors != nil {
			isLoaded := func(origin cdc.Origin) bool {
				floor, has := floors[origin.Partition.Name]
				return has && !floor.Precedes(origin.Position)
			}
			omit := make([]bool, len(changes.Origins))
			for row, origin := range changes.Origins {
				omit[row] = isLoaded(origin)
			}
			for _, partial := range changes.Partials { // a row that has changed its key must not pass for one that has not
				if partial.From >= 0 && !omit[partial.Row] {
					omit[partial.From] = false
				}
			}
			if changes, err = changes.Without(omit); err != nil {
				return nil, err
			}
			changes = new(*changes)
			changes.Drops = slices.DeleteFunc(slices.Clone(changes.Drops), func(d cdc.Drop) bool { return isLoaded(d.Origin) })
		}
		if len(changes.Kinds) > 0 {
			left = append(left, changes)
		}
	}
	return left, nil
}

// Erase leaves nothing of a job that nobody runs, so that its name can start afresh: no subscription to the given
// partitions or to those that it has read, no dead letter, and an empty commit log. It is not for a job with shards.
func (j *Job) Erase(ctx context.Context, partitions []string) error {
	log, err := j.hold(ctx, ctx, mainLog)
	if err != nil {
		return err
	}
	defer log.close()
	s := log.copyState()
	for _, partition := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(partitions), maps.Keys(s.Positions))))) {
		if err := j.Retry(ctx, "delete a subscription", func() error { return j.Source.Unsubscribe(ctx, partition) }); err != nil {
			return err
		}
	}
	(&term{ownership: &ownership{Job: j, journal: log}}).release(ctx, s.Asides)
	return log.replace(ctx, newState(s.LogID))
}
