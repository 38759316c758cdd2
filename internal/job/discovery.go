package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/pulse"
)

// discover lists the partitions, and records where reading starts on those that are new.
func (t *term) discover(ctx context.Context) ([][]*cdc.Partition, error) {
	endWait := pulse.Wait(ctx)
	t.discovering.Lock()
	defer t.discovering.Unlock()
	endWait()
	groups, err := t.Source.Discover(ctx, t)
	if err != nil {
		return nil, err
	}
	// What appears after the job's first look is read from its start, whatever `start` says.
	first := !view(t.journal, func(s *state) bool { return s.Opened })
	starts, ends, partitions := cdc.Positions{}, cdc.Positions{}, slices.Concat(groups...)
	var from cdc.Start
	gaps := cdc.Gaps{}
	if first && !t.Start.Earliest() { // should `start` be refused, the job can still be retired
		var subscribed []string
		for _, partition := range partitions {
			subscribed = append(subscribed, partition.Name)
		}
		if err := t.journal.append(ctx, record{Subscribed: subscribed}); err != nil {
			return nil, err
		}
		if from, err = t.agreedStart(ctx, t.Start); err != nil {
			return nil, err
		}
	}
	for _, partition := range partitions {
		_, known := t.journal.position(partition.Name)
		if known && !t.UntilCaughtUp {
			continue
		}
		start, end, err := t.Source.Bounds(ctx, partition)
		if err == nil && !known && !from.Earliest() {
			start, err = t.seekStart(ctx, partition, from)
		} else if err == nil && !known && t.Reach != nil {
			start, err = t.Reach(ctx, partition, start)
		}
		if err == nil && !known {
			err = t.findGapBefore(ctx, partition, start, gaps)
		}
		if err != nil {
			return nil, err
		}
		if ends[partition.Name] = end; !known {
			starts[partition.Name] = start
		}
	}
	if t.UntilCaughtUp && t.ends == nil {
		t.ends = ends
	}
	if first || len(starts) > 0 {
		err = t.journal.append(ctx, record{Done: starts, Opened: first, Gaps: gaps})
	}
	t.partitions.Store(&partitions)
	t.admission.crowded.Store(len(groups) > crowd)
	return groups, err
}

// agreedStart makes `latest` mean the moment of the first look, also for a shard or a try that comes later.
func (t *term) agreedStart(ctx context.Context, start cdc.Start) (cdc.Start, error) {
	if start.Otherwise != nil {
		otherwise, err := t.agreedStart(ctx, *start.Otherwise)
		start.Otherwise = &otherwise
		return start, err
	} else if !start.Latest {
		return start, nil
	}
	now := time.Now().UTC().Format(time.RFC3339Nano)
	first, err := t.establish(ctx, "time of the latest start", now, false)
	if err != nil || first == now {
		return start, err
	}
	at, err := time.Parse(time.RFC3339Nano, first)
	return cdc.Start{Time: at}, err
}

func (t *term) seekStart(ctx context.Context, partition *cdc.Partition, from cdc.Start) (cdc.Position, error) {
	start, err := t.Source.Locate(ctx, partition, from)
	if errors.Is(err, cdc.ErrNoSubscription) && from.Otherwise != nil {
		t.Logger.Warn("not going on from another's subscription, as the topic has none of that name", "topic", partition.Name, "subscription", from.Subscription)
		return t.seekStart(ctx, partition, *from.Otherwise)
	} else if errors.Is(err, cdc.ErrNoSubscription) {
		return start, fmt.Errorf("`start`: %w; correct it, or say what holds then, as in {subscription: %s, otherwise: earliest}", err, from.Subscription)
	} else if errors.Is(err, cdc.ErrNoMessage) {
		return start, fmt.Errorf("`start`: %w; name a message of each partition, as in {orders-partition-0: \"12:345\", orders-partition-1: \"14:7\"}, or give a time", err)
	} else if err != nil {
		return start, err
	}
	if from.Subscription != "" {
		t.Logger.Info("going on from another's subscription, which stays as it is", "topic", partition.Name, "subscription", from.Subscription, "after", spell(start))
	}
	return start, t.Source.Seek(ctx, partition, start)
}

// ID implements cdc.Subscriber.
func (t *term) ID() string { return view(t.journal, func(s *state) string { return s.LogID }) }

// Share implements cdc.Subscriber. The first shard to see a topic gives it its home.
func (t *term) Share(ctx context.Context, partitions []*cdc.Partition) ([]*cdc.Partition, error) {
	if len(partitions) > 1 {
		t.partitioned.Store(partitions[0].Topic, true)
	}
	if t.shard.Count == 0 {
		return partitions, nil
	}
	topic := cdc.TopicOf(partitions[0].Name)
	if err := t.commons.update(ctx, func(s *state) *record {
		if _, placed := s.Homes[topic]; placed {
			return nil
		}
		return &record{Homes: map[string]home{topic: s.nextHome(len(partitions), t.WholeTables)}}
	}); err != nil {
		return nil, err
	}
	return view(t.commons.known(), func(s *state) []*cdc.Partition {
		return slices.DeleteFunc(partitions, func(p *cdc.Partition) bool { return s.shardOf(p.Name) != t.shard.Index })
	}), nil
}

// Check implements cdc.Identities.
func (t *term) Check(ctx context.Context, name, identity string) error {
	if was := t.fact(name); t.AcceptLoss && was != "" && was != identity {
		if err := t.noteGaps(ctx, t.gapsOfReplaced(name)); err != nil {
			return err
		}
	}
	known, err := t.establish(ctx, name, identity, t.AcceptLoss)
	if err == nil && known != identity {
		if err = t.commons.refresh(ctx); err == nil { // another shard may have accepted the loss
			known, err = t.establish(ctx, name, identity, false)
		}
	}
	if err != nil {
		return err
	} else if known == identity {
		return t.noteLoss(ctx, name, nil)
	}
	what := name + " was deleted and created again"
	if identity == "" {
		what = name + " was deleted"
		if _, again := t.doubted.LoadOrStore(name, true); !again && t.shard.Count > 0 {
			return fault.Passing(fmt.Errorf("%s, or another shard has only just created it", what))
		}
	}
	if err := t.noteLoss(ctx, name, &loss{What: what, Identity: known}); err != nil {
		return err
	}
	return fault.Setupf("%s, so changes may be missing; to go on from the last commit, run `sidereal accept-loss FILE`, or start once with --accept-loss; "+
		"to rebuild a StarRocks table from the lake, run `sidereal replay FILE TABLE`; to fill a new table from all that the source still holds, run `sidereal rewind FILE --to earliest` first", what)
}
