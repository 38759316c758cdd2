package errand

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
	// settlePatience is how long a job is given to finish a commit.
	settlePatience = 30 * time.Second
	// PollInterval is how often an errand looks at what it waits for.
	PollInterval = 100 * time.Millisecond
)

// Orders are an errand's orders to one job, about one table.
type Orders struct {
	Job   *job.Job
	Table string
	// Patience is how long the job's owner is given for each answer.
	Patience time.Duration
	// Paused is the note that the errand may have paused the table, and is to resume it. Save stores the notes.
	Paused *bool
	Save   func(context.Context) error
	// Runs is set if another process has answered the last order, for any shard.
	Runs bool
}

// Give fails unless every shard carries out the order.
func (o *Orders) Give(ctx context.Context, wish job.Wish) error {
	var refusals []error
	o.Runs = false
	err := o.Job.Submit(ctx, job.Order{Wish: wish, Patience: o.Patience, Report: func(answer *job.Answer, _ cdc.Shard, remote bool) {
		if o.Runs = o.Runs || remote; answer.Failed {
			refusals = append(refusals, fmt.Errorf("job %s refuses: %s", o.Job.Name, answer.Text))
		}
	}})
	return errors.Join(append(refusals, err)...)
}

// Pause pauses the table, and gives a running job some time to finish its commits. It returns the job's progress after that.
func (o *Orders) Pause(ctx context.Context) (*job.Progress, error) {
	progress, err := o.Job.Progress(ctx)
	if err != nil {
		return nil, err
	}
	*o.Paused = *o.Paused || !slices.Contains(progress.Paused, o.Table)
	if err := o.Save(ctx); err != nil {
		return nil, err
	}
	if err := o.Give(ctx, job.Wish{Action: job.Pause, Tables: []string{o.Table}, Force: true}); err != nil {
		return nil, err
	}
	for giveUp := time.Now().Add(settlePatience); ; time.Sleep(PollInterval) {
		if progress, err = o.Job.Progress(ctx); err != nil {
			return nil, err
		} else if _, settled := progress.Reached(o.Table); settled || !o.Runs || time.Now().After(giveUp) {
			return progress, nil
		}
	}
}

// Resume ends the errand's own pause, if there is one.
func (o *Orders) Resume(ctx context.Context) error {
	if !*o.Paused {
		return nil
	}
	// Adopting nothing ends just this pause, also while the whole job is paused.
	if err := o.Give(ctx, job.Wish{Action: job.Adopt, Filled: &job.Filled{Table: o.Table, Resume: true}}); err != nil {
		return err
	}
	*o.Paused = false
	return o.Save(ctx)
}
