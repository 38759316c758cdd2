package replay

import (
	"context"
	"maps"
	"slices"
	"time"

	"sidereal/cdc"
	"sidereal/internal/errand"
	"sidereal/internal/fault"
	"sidereal/internal/job"
	"sidereal/offload"
)

const progressInterval = 10 * time.Second

// adaptFiller has the filler load the shadow, and nothing else.
func (r *Replay) adaptFiller() *source {
	s := &source{Source: r.Filler.Source, remember: r.remember}
	route, reach := r.Filler.Route, r.Filler.Reach
	r.Filler.Source, r.Filler.Declared, r.Filler.UntilCaughtUp = s, nil, true
	r.Filler.Route = func(table cdc.SourceTable) (cdc.Route, bool) {
		found, named := route(table)
		if found.Skip = found.Skip || found.Name != r.Table; found.OnDroppedColumn == cdc.Stop {
			found.OnDroppedColumn = cdc.Ignore // the shadow has columns that old messages lack; the owner stops for a real drop
		}
		found.Name = r.memo.Shadow
		return found, named
	}
	r.Filler.Reach = func(ctx context.Context, partition *cdc.Partition, subscribed cdc.Position) (cdc.Position, error) {
		switch start, isGiven := r.memo.Starts[partition.Name]; {
		case partition == mirrorPartition:
			return subscribed, nil
		case !isGiven:
			start, err := reach(ctx, partition, subscribed)
			if err == nil && start == cdc.Beginning && !r.memo.FromLake {
				r.memo.FromLake = true
				err = r.memo.save(ctx)
			}
			return start, err
		case subscribed.Precedes(start):
			return start, s.Seek(ctx, partition, start)
		default:
			return start, nil
		}
	}
	return s
}

// remember notes partitions before they are subscribed to, so that no subscription is ever left behind.
func (r *Replay) remember(ctx context.Context, partitions []*cdc.Partition) error {
	for _, partition := range partitions {
		if !slices.Contains(r.memo.Partitions, partition.Name) {
			r.memo.Partitions = append(r.memo.Partitions, partition.Name)
		}
	}
	return r.memo.save(ctx)
}

// findTopics goes by both jobs, either of which may be ahead.
func (r *Replay) findTopics(ctx context.Context) error {
	owner, err := r.Owner.Progress(ctx)
	if err != nil {
		return err
	} else if len(owner.Positions) == 0 {
		return fault.Setupf("job %s has never run; start it with `sidereal run`, and it reads the lake by itself", r.Owner.Name)
	}
	lake, err := r.Lake.Progress(ctx)
	if err != nil {
		return err
	}
	r.owned = owner.Positions
	r.sources = slices.Compact(slices.Sorted(slices.Values(slices.Concat(owner.Sources(r.Table), lake.Sources(r.Table)))))
	if r.source.topics = slices.Concat(owner.Feeds[r.Table], lake.Feeds[r.Table]); len(r.source.topics) == 0 {
		known := slices.AppendSeq(slices.Collect(maps.Keys(owner.Feeds)), maps.Keys(lake.Feeds))
		return fault.Setupf("the pipeline has loaded no table %q; it has loaded %s", r.Table, job.Listed(slices.Compact(slices.Sorted(slices.Values(known)))))
	}
	return nil
}

// catchUp is one round.
func (r *Replay) catchUp(ctx context.Context) error {
	if err := r.findTopics(ctx); err != nil {
		return err
	}
	return r.fill(ctx, false, nil)
}

func (r *Replay) fill(ctx context.Context, holdsBack bool, mirror *offload.Kept) error {
	r.source.holdsBack, r.source.mirror = holdsBack, mirror
	result := make(chan error, 1)
	go func() { result <- r.Filler.Run(ctx) }()
	for ticks := time.Tick(progressInterval); ; {
		select {
		case <-ticks:
			r.Say("%d changes loaded", r.Filler.Status().Changes)
		case err := <-result:
			if err == nil {
				err = context.Cause(ctx) // a job that is stopped has no error
			}
			return err
		}
	}
}

// loadMirror fills the shadow with a mirror's rows, and has the filler go on from where the lake's job was.
func (r *Replay) loadMirror(ctx context.Context, start *mirrorStart) error {
	r.Say("loading %s from the mirror, and then from Pulsar", r.memo.Shadow)
	if err := r.fill(ctx, true, start.Kept); err != nil {
		return err
	}
	r.memo.Starts = cdc.Positions{}
	for _, partition := range r.source.found {
		if position, isRead := start.positions[partition.Name]; isRead {
			r.memo.Starts[partition.Name] = position
		}
	}
	filler := &errand.Orders{Job: r.Filler, Patience: r.Patience}
	return filler.Give(ctx, job.Wish{Action: job.Adopt, Filled: &job.Filled{Table: r.memo.Shadow, UpTo: start.Marks()}})
}
