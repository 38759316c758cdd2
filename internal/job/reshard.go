package job

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	"sidereal/cdc"
)

// reshard moves the job into the seat's number of shards. The caller holds the main log, whose new snapshot
// is the one step that makes it so. Up to then the old logs count; the new ones are sealed until their
// owners have seen that snapshot.
func (s *seat) reshard(ctx, stop context.Context, main *journal) error {
	old := main.copyState().Layout
	whole, release, err := s.sealShards(ctx, stop, main)
	defer release()
	if err != nil {
		return err
	}
	whole.Layout, whole.Homes = nil, nil
	next := whole
	if s.shard.Count > 0 {
		whole.Layout = &layout{Count: s.shard.Count, Epoch: rand.Text(), Twin: old.count() == s.shard.Count && !old.Twin}
		whole.deal(s.WholeTables)
		for index := range s.shard.Count {
			if err := s.seed(ctx, stop, main, whole, index); err != nil {
				return err
			}
		}
		next = newState(whole.LogID)
		next.Layout, next.Homes, next.Facts, next.Feeds = whole.Layout, whole.Homes, whole.Facts, whole.Feeds
	}
	if err := main.replace(stop, next); err != nil {
		return err
	}
	s.Logger.Info("resharded: the job now runs "+inShards(s.shard.Count), "before", max(1, old.count()), "partitions", len(whole.Positions))
	return nil
}

// sealShards claims, settles and seals every log of the present layout, and returns their sum.
func (s *seat) sealShards(ctx, stop context.Context, main *journal) (whole *state, release func(), err error) {
	var logs []*journal
	release = func() {
		for _, log := range logs {
			log.close()
		}
	}
	known := main.copyState()
	if known.Layout == nil {
		err := (&ownership{Job: s.Job, journal: main, commons: main}).finishCommits(stop)
		return main.copyState(), release, err
	}
	for index := range known.Layout.Count {
		name := known.Layout.logOf(index)
		log, err := s.hold(ctx, stop, name)
		if errors.Is(err, cdc.ErrOwned) {
			err = s.waitFor(name, fmt.Sprintf("shard %d/%d", index, known.Layout.Count))
		}
		if err != nil {
			return nil, release, err
		}
		logs = append(logs, log)
	}
	// Only while nobody else has had the main log are these the layout's logs.
	if err := main.append(stop, record{}); err != nil {
		return nil, release, err
	}
	for index, log := range logs {
		if err := s.checkShardLog(stop, log, known, index); err != nil {
			return nil, release, err
		}
		owner := &ownership{Job: s.Job, shard: cdc.Shard{Index: index, Count: len(logs)}, journal: log, commons: main}
		if err := owner.finishCommits(stop); err != nil {
			return nil, release, err
		}
	}
	whole, opened := main.copyState(), true
	for _, log := range logs {
		if err := log.append(stop, record{Sealed: new(true)}); err != nil {
			return nil, release, err
		}
		part := log.copyState()
		whole.absorb(part, func(string) bool { return true })
		opened = opened && part.Opened
	}
	whole.Opened = opened // `start` still holds for the partitions of a shard that never ran
	return whole, release, nil
}

// finishCommits keeps the log's intents, whose partitions may go to different shards.
func (o *ownership) finishCommits(stop context.Context) error {
	if _, intents := o.journal.unfinished(); len(intents) == 0 {
		return nil
	}
	return o.term(stop, func(t *term, ctx context.Context) error {
		if _, err := t.start(t.untilStop(ctx)); err != nil {
			return err
		}
		return t.awaitRecoveries(ctx)
	})
}

// seed writes the log of one of the new shards.
func (s *seat) seed(ctx, stop context.Context, main *journal, whole *state, index int) error {
	log, err := s.hold(ctx, stop, whole.Layout.logOf(index))
	if err != nil {
		return err
	}
	defer log.close()
	// A process that was paused might otherwise overwrite the log of a later layout.
	if err := main.append(stop, record{}); err != nil {
		return err
	}
	if view(log, func(found *state) bool { return found.Layout != nil && !found.Sealed }) && !s.AcceptLoss {
		return errLogDeleted("the job's main commit log")
	}
	seed := newState(whole.LogID)
	seed.absorb(whole, func(partition string) bool { return whole.shardOf(partition) == index })
	if seed.Layout, seed.Sealed = whole.Layout, true; index > 0 {
		// One shard rolls back the batches, but each must know that a repair is over before it loads.
		seed.Begun = slices.DeleteFunc(seed.Begun, func(id string) bool { return !isRepair(id) })
	}
	return log.replace(stop, seed)
}

// absorb adds what a settled log holds of the job as a whole, and of the chosen partitions.
func (s *state) absorb(other *state, chosen func(partition string) bool) {
	s.Begun = append(s.Begun, other.Begun...)
	s.Opened, s.Retired = s.Opened || other.Opened, s.Retired || other.Retired
	s.Paused = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Paused, other.Paused))))
	maps.Copy(s.Positions, only(other.Positions, chosen))
	s.Marks.update(only(other.Marks, chosen))
	s.Gaps = s.Gaps.With(only(other.Gaps, chosen))
	s.Firsts = merged(s.Firsts, only(other.Firsts, func(table string) bool { return chosen(other.Firsts[table].Partition) }))
	for table, floors := range other.Floors {
		if floors = merged(only(floors, chosen), s.Floors[table]); len(floors) > 0 {
			s.Floors = merged(s.Floors, map[string]cdc.Positions{table: floors})
		}
	}
	s.Runs = merged(s.Runs, only(other.Runs, chosen))
	for _, partition := range other.Subscribed {
		if chosen(partition) {
			s.Subscribed = append(s.Subscribed, partition)
		}
	}
	for _, a := range other.Asides {
		if chosen(a.Partition) {
			s.Asides = append(s.Asides, a)
		}
	}
	for _, a := range other.Additions {
		if to := only(a.To, chosen); len(to) > 0 {
			s.Additions = append(s.Additions, &addition{a.Table, a.Columns, to})
		}
	}
}

// only returns a copy with the chosen keys.
func only[M ~map[string]V, V any](all M, chosen func(string) bool) M {
	some := maps.Clone(all)
	maps.DeleteFunc(some, func(key string, _ V) bool { return !chosen(key) })
	return some
}
