package verify

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/job"
)

const (
	// subscriptionLag is how long a writer is given to commit what it has acknowledged. Flink does both at once.
	subscriptionLag = 5 * time.Second
	pollInterval    = 250 * time.Millisecond
)

// standing has the positions up to which each side has every change, from a time on.
type standing struct {
	table, lake, other cdc.Positions
	taken, holdsFrom   time.Time
}

// atRest is the standing of a side that nothing is known to change.
var atRest = cdc.Positions{"": endOfAll}

// earlier returns the earlier position on each partition.
func earlier(a, b cdc.Positions) cdc.Positions {
	both := cdc.Positions{}
	for _, positions := range []cdc.Positions{a, b} {
		for partition := range positions {
			x, y := positionOn(a, partition), positionOn(b, partition)
			if both[partition] = x; y.Precedes(x) || x == endOfAll {
				both[partition] = y
			}
		}
	}
	return both
}

// of returns what both a table and its reference have.
func (s *standing) of(t *table) cdc.Positions {
	switch t.against {
	case Mirror:
		return earlier(s.table, s.lake)
	case OtherTable:
		return earlier(s.table, s.other)
	}
	return s.table
}

// progressOf fails for a job that has gone back, as its table may then be behind what an earlier look has relied on.
func (s *session) progressOf(ctx context.Context, j *job.Job) (progress *job.Progress, err error) {
	if err := j.Retry(ctx, "read the commit log", func() (err error) {
		progress, err = j.Progress(ctx)
		return err
	}); err != nil {
		return nil, err
	}
	for partition, at := range progress.Positions {
		if before, known := s.lastSeen[j][partition]; known && at.Precedes(before) {
			return nil, fmt.Errorf("job %s was rewound meanwhile; verify again", j.Name)
		} else if at.Proof == cdc.Offloaded && s.Follows {
			return nil, fmt.Errorf("job %s is still reading %s from the lake; verify once it has reached Pulsar", j.Name, partition)
		}
	}
	s.lastSeen[j], s.isRetired = progress.Positions, s.isRetired || progress.Retired
	return progress, nil
}

// stand notes where the sides are, and which topics feed the tables.
func (s *session) stand(ctx context.Context) (err error) {
	now := standing{table: atRest, lake: atRest, other: atRest, taken: time.Now()}
	if s.progress, err = s.progressOf(ctx, s.Job); err != nil {
		return err
	}
	all := []*job.Progress{s.progress}
	if !s.Follows {
		if s.Counts && len(s.progress.Positions) > 0 {
			now.table = s.progress.Positions
		}
		s.standing = now
		return nil
	}
	now.table, now.other = s.progress.Positions, nil
	for _, j := range s.writers[1:] {
		progress, err := s.progressOf(ctx, j)
		if err != nil {
			return err
		}
		if all = append(all, progress); s.Other != nil {
			now.other = progress.Positions
		} else {
			now.lake = progress.Positions
		}
	}
	hasStranger := len(now.table) == 0 || s.Other != nil && len(now.other) == 0
	for _, t := range s.tables {
		if t.Error == "" {
			s.feed.choose(t.findTopics(all, hasStranger))
		}
	}
	if hasStranger {
		if err := s.standStrangers(ctx, &now); err != nil {
			return err
		}
	}
	s.standing = now
	return nil
}

// findTopics goes by the jobs, which record a topic before they load its first change. Other writers may be ahead of them.
func (t *table) findTopics(all []*job.Progress, hasStranger bool) []string {
	for _, progress := range all {
		for _, topic := range progress.Feeds[t.Table] {
			if !slices.Contains(t.topics, topic) {
				t.topics = append(t.topics, topic)
			}
		}
	}
	if hasStranger {
		return nil
	}
	return t.topics
}

// standStrangers places the sides whose writer has no commit log. Waiting out its lag takes no clock but this one, and
// no message that Pulsar may have trimmed.
func (s *session) standStrangers(ctx context.Context, now *standing) error {
	lag := subscriptionLag
	if s.Lag != nil {
		lag = *s.Lag
	} else if s.Subscription == "" && len(now.table) == 0 {
		return fault.Setupf("job %s has never run; if another program loads its tables, %s", s.Job.Name, howToPlace)
	} else if s.Subscription == "" {
		return fault.Setupf("nothing tells how far the other table is loaded; name its pipeline's file as --against, or %s", howToPlace)
	}
	partitions, err := s.feed.discover(ctx)
	if err != nil {
		return err
	}
	positions := cdc.Positions{}
	for _, partition := range partitions {
		err := s.Reader.Retry(ctx, "look at "+partition.Name, func() (err error) {
			positions[partition.Name], err = s.Reader.Source.Locate(ctx, partition, cdc.Start{Subscription: s.Subscription, Latest: s.Subscription == ""})
			return err
		})
		if errors.Is(err, cdc.ErrNoSubscription) {
			return fault.Setupf("--subscription: %w; `pulsar-admin topics subscriptions` lists them", err)
		} else if err != nil {
			return err
		}
	}
	if now.holdsFrom = time.Now().Add(lag); len(now.table) == 0 {
		now.table = positions
	}
	if len(now.other) == 0 {
		now.other = maps.Clone(positions)
	}
	return nil
}

const howToPlace = "name its writer's subscription as --subscription, or give the most that it lags as --lag, which is 0s for a table at rest"

// awaitSides reports whether the sides have come to hold the changes of the keys that are to be looked at again.
func (s *session) awaitSides(ctx context.Context, awaited cdc.Positions, giveUp time.Time) (bool, error) {
	for {
		if err := s.stand(ctx); err != nil {
			return false, err
		}
		var behind []string
		for _, t := range s.tables {
			both := s.standing.of(t)
			for partition, at := range awaited {
				if t.isActive() && positionOn(both, partition).Precedes(at) {
					behind = append(behind, t.Table)
					break
				}
			}
		}
		if len(behind) == 0 {
			return true, nil
		} else if time.Now().After(giveUp) {
			s.Say("not waiting any longer for the changes of %s to be loaded; see --wait", strings.Join(behind, ", "))
			return false, nil
		} else if err := sleep(ctx, pollInterval); err != nil {
			return false, err
		}
	}
}
