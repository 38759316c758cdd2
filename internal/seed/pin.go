package seed

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sidereal/cdc"
	"sidereal/ingest"
	"sidereal/internal/errand"
	"sidereal/internal/fault"
	"sidereal/internal/job"
	"sidereal/offload"
	"sidereal/starrocks"
)

// pausedLake is the lake's job while the table is paused there.
type pausedLake struct {
	*job.Progress
	// passed are the positions up to which the job or the mirror has had the table's changes. Those are not brought
	// again, so the snapshot must have them.
	passed cdc.Positions
}

// pauseLake also subscribes a job that has never run, or Pulsar could drop what follows the snapshot.
func (s *Seed) pauseLake(ctx context.Context, t *table) (*pausedLake, error) {
	if err := s.Lake.Job.Subscribe(ctx); err != nil {
		return nil, err
	}
	s.Say("pausing %s in %s", s.Table, s.Lake.Job.Name)
	progress, err := s.lake.Pause(ctx)
	if err != nil {
		return nil, err
	}
	mirror, err := s.openKept(ctx, offload.OpenMirror)
	if err != nil {
		return nil, err
	}
	lake, marks := &pausedLake{progress, cdc.Positions{}}, mirror.Marks()
	topics := slices.Concat(t.topics, progress.Feeds[s.Table])
	for partition, at := range progress.Positions {
		if !slices.Contains(topics, cdc.TopicOf(partition)) && !slices.Contains(topics, partition) {
			continue
		}
		if mark, has := marks[partition]; has && at.Precedes(mark) {
			at = mark
		}
		lake.passed[partition] = at
	}
	return lake, nil
}

// reached returns the StarRocks job's positions on the table's partitions, and on those that the lake has passed.
func (s *Seed) reached(owner *job.Progress, lake *pausedLake) cdc.Positions {
	positions, _ := owner.Reached(s.Table)
	for partition := range lake.passed {
		if _, feeds := positions[partition]; !feeds {
			if at, isRead := owner.Positions[partition]; isRead {
				positions[partition] = at
			}
		}
	}
	return positions
}

// awaitOwner returns once the StarRocks job has every message that the lake has passed.
func (s *Seed) awaitOwner(ctx context.Context, lake *pausedLake) error {
	var last cdc.Positions
	behind := slices.Sorted(maps.Keys(lake.passed))
	for began, moved, told := time.Now(), time.Now(), false; ; time.Sleep(errand.PollInterval) {
		owner, err := s.Owner.Progress(ctx)
		if err != nil {
			return err
		}
		reached, now := s.reached(owner, lake), cdc.Positions{}
		for _, partition := range behind {
			if has, err := s.hasPassed(ctx, partition, reached, lake.passed[partition]); err != nil {
				return err
			} else if !has {
				now[partition] = reached[partition]
			}
		}
		if behind = slices.Sorted(maps.Keys(now)); len(behind) == 0 {
			return nil
		} else if !maps.Equal(now, last) {
			last, moved = now, time.Now()
		}
		if time.Since(moved) > s.Patience || owner.IsPaused(s.Table) {
			return fmt.Errorf("job %s is behind the lake's on %s, and gets no further; run or resume it until it has caught up", s.Owner.Name, job.Listed(behind))
		} else if !told && time.Since(began) > 2*time.Second {
			told = true
			s.Say("waiting for %s to catch up with it", s.Owner.Name)
		}
	}
}

func (s *Seed) hasPassed(ctx context.Context, partition string, reached cdc.Positions, lake cdc.Position) (has bool, err error) {
	at, isRead := reached[partition]
	if !isRead || !at.Precedes(lake) || lake.Entry >= 0 {
		return isRead && !at.Precedes(lake), nil
	}
	// The lake stands before the first message of a ledger, which on an idle topic no other job reaches.
	err = s.Owner.Retry(ctx, "look at a topic", func() error {
		backlog, err := s.Owner.Source.Backlog(ctx, &cdc.Partition{Name: partition, Topic: cdc.TopicOf(partition)})
		has = backlog.Messages == 0
		return err
	})
	return has, err
}

// snapshot is the StarRocks table as it was at some positions.
type snapshot struct {
	scanner *starrocks.Scanner
	plan    *starrocks.ScanPlan
	seed    offload.Seed
}

// pin leaves the table paused in the StarRocks job.
func (s *Seed) pin(ctx context.Context, t *table, lake *pausedLake) (_ *snapshot, err error) {
	s.Say("pausing it in %s, to take a snapshot", s.Owner.Name)
	owner, err := s.owner.Pause(ctx)
	if err != nil {
		return nil, err
	}
	pinned := &snapshot{}
	if pinned.seed, err = s.seedAt(owner, lake); err != nil {
		return nil, err
	}
	stored, err := s.describe(ctx, owner)
	if err != nil {
		return nil, err
	}
	if pinned.scanner, err = s.newScanner(t.wanted(stored)); err != nil {
		return nil, err
	}
	err = s.Owner.Retry(ctx, "take a snapshot", func() (err error) {
		if err = pinned.scanner.AwaitVisible(ctx); err == nil {
			pinned.plan, err = pinned.scanner.Plan(ctx)
		}
		return err
	})
	if err == nil {
		if owner, err = s.Owner.Progress(ctx); err == nil && !owner.IsPaused(s.Table) {
			err = fmt.Errorf("table %s was resumed in job %s while the snapshot was taken", s.Table, s.Owner.Name)
		}
	}
	if err != nil {
		pinned.scanner.Close()
		return nil, err
	}
	return pinned, nil
}

// seedAt says what a snapshot of the paused table holds.
func (s *Seed) seedAt(owner *job.Progress, lake *pausedLake) (seed offload.Seed, err error) {
	if _, settled := owner.Reached(s.Table); !settled {
		return seed, fmt.Errorf("job %s has not finished a commit to table %s; let `sidereal run` finish it, and see its log if it cannot", s.Owner.Name, s.Table)
	}
	seed = offload.Seed{ID: rand.Text(), Positions: s.reached(owner, lake), Identities: map[string]string{}}
	for partition, at := range seed.Positions {
		name := ingest.IdentityName(partition)
		passed, isRead := lake.passed[partition]
		switch seed.Identities[partition] = owner.Identity(name); {
		case !isRead:
			continue // the pipeline no longer reads it, or the lake's job is about to find it
		case lake.Identity(name) != owner.Identity(name):
			return seed, fault.Setupf("%s was created again, and only one of the two jobs has gone on with it; see `sidereal accept-loss`", name)
		case at.Precedes(passed) && passed.Entry >= 0:
			return seed, fmt.Errorf("job %s was rewound meanwhile", s.Owner.Name)
		case at.Precedes(passed): // with no message between them
			seed.Positions[partition] = passed
		}
	}
	seed.Gaps, err = s.checkLetters(owner, seed.Positions)
	return seed, err
}

// checkLetters returns as gaps the open dead letters that may be the table's, if they are accepted.
func (s *Seed) checkLetters(owner *job.Progress, on cdc.Positions) (cdc.Gaps, error) {
	gaps := maps.Clone(owner.Letters[""].With(owner.Letters[s.Table]))
	maps.DeleteFunc(gaps, func(partition string, _ cdc.Gap) bool { _, feeds := on[partition]; return !feeds })
	if len(gaps) == 0 || s.AcceptPartial {
		return gaps, nil
	}
	var reasons []string
	for _, partition := range slices.Sorted(maps.Keys(gaps)) {
		reasons = append(reasons, gaps[partition].Why)
	}
	return nil, fault.Setupf("table %s may lack changes, as %s; retry or discard its letters with `sidereal dlq`, or add --accept-partial",
		s.Table, strings.Join(reasons[:min(len(reasons), 3)], ", and "))
}
