package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sidereal/cdc"
	"sidereal/internal/job"
)

const (
	// settlePatience is how long another job is given to finish a commit.
	settlePatience = 30 * time.Second
	pollInterval   = 100 * time.Millisecond
)

func (r *Replay) pause(ctx context.Context) error {
	owner, err := r.Owner.Progress(ctx)
	if err != nil {
		return err
	}
	r.memo.Paused = r.memo.Paused || !slices.Contains(owner.Paused, r.Table)
	if err := r.memo.save(ctx); err != nil {
		return err
	}
	r.Say("pausing %s for the last changes", r.Table)
	if err := r.order(ctx, r.Owner, job.Wish{Action: job.Pause, Tables: []string{r.Table}, Force: true}); err != nil {
		return err
	}
	// A commit that stays unfinished is harmless later: its tokens are the old table's, and its changes below the floors.
	for giveUp := time.Now().Add(settlePatience); r.ownerRuns && time.Now().Before(giveUp); time.Sleep(pollInterval) {
		if owner, err = r.Owner.Progress(ctx); err != nil || !slices.Contains(owner.Committing, r.Table) {
			break
		}
	}
	return err
}

func (r *Replay) resume(ctx context.Context) error {
	if !r.memo.Paused {
		return nil
	}
	// Adopting nothing ends just this pause, also while the whole job is paused.
	if err := r.order(ctx, r.Owner, job.Wish{Action: job.Adopt, Filled: &job.Filled{Table: r.Table, Resume: true}}); err != nil {
		return err
	}
	r.memo.Paused = false
	return r.memo.save(ctx)
}

// handOver has the owner go on with the new table.
func (r *Replay) handOver(ctx context.Context) error {
	shadow, stillPaused := r.memo.Shadow, !r.memo.Paused
	if err := r.order(ctx, r.Owner, job.Wish{Action: job.Adopt, Filled: &job.Filled{
		Table: r.Table, UpTo: r.memo.UpTo, Partial: r.memo.Partial, Resume: r.memo.Paused,
		Identities: map[string]string{r.Shadows.IdentityName(r.Table): r.memo.ShadowID},
	}}); err != nil {
		return err
	}
	old, err := r.tableID(ctx, shadow)
	if err == nil {
		err = r.forget(ctx)
	}
	if err != nil {
		return err
	}
	r.Say("table %s is rebuilt", r.Table)
	if old != "" {
		r.Say("the old table is now %s; drop it once you are content", shadow)
	}
	if stillPaused {
		r.Say("it was paused before the replay, and stays so until `sidereal resume`")
	}
	if !r.ownerRuns {
		r.Say("no process runs %s now; it goes on once sidereal is started or reloaded", r.Owner.Name)
	}
	return nil
}

func (r *Replay) order(ctx context.Context, j *job.Job, wish job.Wish) error {
	var refusals []error
	err := j.Submit(ctx, job.Order{Wish: wish, Patience: r.Patience, Report: func(answer *job.Answer, _ cdc.Shard, remote bool) {
		if j == r.Owner {
			r.ownerRuns = remote
		}
		if answer.Failed {
			refusals = append(refusals, fmt.Errorf("job %s refuses: %s", j.Name, answer.Text))
		}
	}})
	return errors.Join(append(refusals, err)...)
}
