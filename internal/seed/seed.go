// Package seed gives a table's mirror the rows of the live StarRocks table, so that it is whole although the topics'
// early messages are gone.
//
// The table is paused in the lake's job. Once the StarRocks job is at or past that one, it is paused too, just for as
// long as it takes to note its positions and to pin a snapshot. The snapshot then replaces the mirror's rows in one
// commit, with marks at those positions. A memo in Pulsar says which pauses a second run has to end.
package seed

import (
	"context"
	"errors"
	"time"

	"sidereal/cdc"
	"sidereal/internal/errand"
	"sidereal/internal/fault"
	"sidereal/internal/job"
	"sidereal/internal/replay"
	"sidereal/internal/tiers"
	"sidereal/lakehouse"
	"sidereal/offload"
	"sidereal/starrocks"
)

const (
	memoLog     = "seed"
	memoVersion = 1
)

// notes say what a seed has done to the pipeline. Their JSON form is a stored format.
type notes struct {
	Version int `json:"version"`
	// PausedLake and PausedStarRocks are set if the seed may have paused the table in that job, and is to resume it.
	PausedLake      bool `json:"paused_lake,omitempty"`
	PausedStarRocks bool `json:"paused_starrocks,omitempty"`
	// IDs are those of the seeds that may be in the mirror, of which the lake's job has not been told.
	IDs []string `json:"ids,omitempty"`
}

// Seed is the seeding of one table's mirror.
type Seed struct {
	Table string
	// Owner, the StarRocks job, and the lake's job are only given orders. Keeper is the job whose logs hold a replay's memo.
	Owner, Keeper *job.Job
	Lake          *tiers.Lake
	// StarRocks is the sink's cluster and database.
	StarRocks starrocks.Config
	// Peek returns a source of some topics, under a name that has no subscription.
	Peek func(ctx context.Context, topics []string) (cdc.Source, error)
	Options

	notes       notes
	memo        *errand.Memo
	owner, lake *errand.Orders
}

// Options are the operator's choices.
type Options struct {
	// AcceptPartial goes on although the StarRocks table lacks its dead letters.
	AcceptPartial bool
	// Parallelism is how many tablets are read at once.
	Parallelism int
	// Backends is as starrocks.ScanConfig.BackendAddrs.
	Backends map[string]string
	// Patience is how long a job is given for each answer, and to get any further.
	Patience time.Duration
	// Say tells the operator of a step.
	Say func(format string, args ...any)
	// Show is told how many rows are written, and about how many there are.
	Show func(done, total int64)
}

// Close frees the connections.
func (s *Seed) Close() {
	s.Lake.Close()
	_ = errors.Join(s.Owner.Source.Close(), s.Keeper.Source.Close()) // the work is done
}

// Unfinished reports whether a pause, or a seed that the lake's job has not been told of, waits for another run.
func (s *Seed) Unfinished() bool {
	return s.notes.PausedLake || s.notes.PausedStarRocks || len(s.notes.IDs) > 0
}

// Run seeds the mirror anew, whatever an earlier run has done. If it fails, it leaves the pipeline as it has found it,
// as far as it can.
func (s *Seed) Run(ctx context.Context) error {
	if err := s.open(ctx); err != nil {
		return err
	}
	defer s.memo.Close()
	// A replay would take the seed's pause for an operator's, and lose changes when that ends.
	letIn, err := replay.KeepOut(ctx, s.Keeper, s.Table)
	if err != nil {
		return err
	}
	defer letIn()
	err = s.seed(ctx)
	_, unfinished := s.finish(context.WithoutCancel(ctx))
	return errors.Join(err, unfinished)
}

// Abort ends the pauses of an earlier run.
func (s *Seed) Abort(ctx context.Context) error {
	if err := s.open(ctx); err != nil {
		return err
	}
	defer s.memo.Close()
	if !s.Unfinished() {
		s.Say("no seed of %s is under way", s.Table)
		return nil
	}
	seeded, err := s.finish(ctx)
	if err == nil && seeded {
		s.Say("the mirror of %s is already seeded, so the seed is finished instead", s.Table)
	} else if err == nil {
		s.Say("aborted: the mirror of %s is as it was, and the seed's pauses have ended", s.Table)
	}
	return err
}

func (s *Seed) open(ctx context.Context) (err error) {
	if s.memo, err = errand.ClaimMemo(ctx, s.Keeper, memoLog, "seed", memoVersion, &s.notes); errors.Is(err, cdc.ErrOwned) {
		return fault.Setupf("another process is seeding the mirror of %s", s.Table)
	}
	s.owner = &errand.Orders{Job: s.Owner, Table: s.Table, Patience: s.Patience, Paused: &s.notes.PausedStarRocks, Save: s.save}
	s.lake = &errand.Orders{Job: s.Lake.Job, Table: s.Table, Patience: s.Patience, Paused: &s.notes.PausedLake, Save: s.save}
	return err
}

func (s *Seed) save(ctx context.Context) error {
	s.notes.Version = memoVersion
	return s.memo.Save(ctx, s.notes)
}

func (s *Seed) seed(ctx context.Context) error {
	if err := s.owner.Resume(ctx); err != nil { // an earlier run may have died while it pinned
		return err
	}
	t, err := s.examine(ctx)
	if err != nil {
		return err
	}
	lake, err := s.pauseLake(ctx, t)
	if err != nil {
		return err
	}
	if err := s.awaitOwner(ctx, lake); err != nil {
		return err
	}
	pinned, err := s.pin(ctx, t, lake)
	if err != nil {
		return err
	}
	defer pinned.scanner.Close()
	if err := s.owner.Resume(ctx); err != nil {
		return err
	}
	rows, err := s.write(ctx, t, pinned)
	if err != nil {
		return err
	}
	s.Say("the mirror of %s is seeded with %d rows", s.Table, rows)
	if !s.notes.PausedLake {
		s.Say("it was paused in %s before the seed, and stays so until `sidereal resume`", s.Lake.Job.Name)
	} else if !s.lake.Runs {
		s.Say("no process runs %s now; Pulsar keeps messages for it until sidereal is started or reloaded", s.Lake.Job.Name)
	}
	return nil
}

// finish ends the pauses, and has the lake's job take a mirror that a seed has created for the one that it knows.
func (s *Seed) finish(ctx context.Context) (seeded bool, err error) {
	err = s.owner.Resume(ctx)
	if len(s.notes.IDs) == 0 {
		return false, errors.Join(err, s.lake.Resume(ctx))
	}
	mirror, unread := s.openKept(ctx, offload.OpenMirror)
	if unread != nil {
		return false, errors.Join(err, unread, s.lake.Resume(ctx))
	}
	filled := &job.Filled{Table: s.Table, Resume: s.notes.PausedLake}
	for _, id := range s.notes.IDs {
		if seed := mirror.Seed(); seed != nil && seed.ID == id {
			name, identity := mirror.Identity()
			seeded, filled.Identities = true, map[string]string{name: identity}
		}
	}
	if refused := s.lake.Give(ctx, job.Wish{Action: job.Adopt, Filled: filled}); refused != nil {
		return seeded, errors.Join(err, refused)
	}
	s.notes.PausedLake, s.notes.IDs = false, nil
	return seeded, errors.Join(err, s.save(ctx))
}

func (s *Seed) openKept(ctx context.Context, open func(context.Context, *lakehouse.Warehouse, string, string) (*offload.Kept, error)) (kept *offload.Kept, err error) {
	err = s.Keeper.Retry(ctx, "open the lake's tables", func() (err error) {
		kept, err = open(ctx, s.Lake.Warehouse, s.Lake.Database, s.Table)
		return err
	})
	return kept, err
}
