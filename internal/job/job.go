// Package job is the loop that serves every source and sink: fill a batch, commit it with its
// positions, acknowledge. It alone writes the commit log and acknowledges.
//
// A Job waits in a seat until it owns its commit log, or that of its shard. The owner works in terms: each
// settles what the last one left and then runs lanes, until an operator's order or the end of the ownership.
// A lane is a set of partitions whose batches commit in order.
package job

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"sidereal/cdc"
	"sidereal/internal/pulse"
)

// Job moves one source's changes into one sink.
type Job struct {
	Name       string
	Source     cdc.Source
	Sink       cdc.Sink
	NewDecoder func(cdc.Router) cdc.Decoder
	// Route also says whether the config chose the target's name. Only then may source tables share it.
	Route func(cdc.SourceTable) (route cdc.Route, named bool)
	// KeepsRows is set for a sink that keeps the latest row of each key, and Upsert if it keeps nothing else.
	KeepsRows, Upsert bool
	// AtLeastOnce is set for a sink that keeps rows, and whose Prepare cannot be taken back.
	AtLeastOnce bool
	// WholeOldRows is as in cdc.Target.
	WholeOldRows bool
	// WholeTables is set for a sink whose tables should each be written by one shard.
	WholeTables bool
	// KeepsHistory is set for a sink that records whether its tables hold all changes ever made.
	KeepsHistory bool
	// Start is where a new job begins to read.
	Start cdc.Start
	// Stop is where reading ends. Its Latest is left to UntilCaughtUp.
	Stop cdc.End
	// Reach, if set, may have a new partition begin elsewhere than at its subscription, where Start says nothing.
	Reach func(ctx context.Context, partition *cdc.Partition, subscribed cdc.Position) (cdc.Position, error)
	// Declared are the tables whose shape is known before any message.
	Declared    []*cdc.Table
	Flush       Flush
	DeadLetters DeadLetters
	// SourceRetries are for listing and reading partitions, and SinkRetries for opening, loading and committing.
	SourceRetries, SinkRetries Retries
	// Prelude, if set, makes the targets ready for a new job. It runs until it has succeeded, and never once a message has been
	// read. It returns the names, as for cdc.Identities, of the tables that it may have replaced.
	Prelude func(context.Context) (replaced []string, err error)
	// BatchBytes is the memory for all batches that are filling or committing.
	BatchBytes int
	// Parallelism is how many lanes may read one's partitions while that is behind.
	Parallelism int
	Logger      *slog.Logger
	Options

	startedBefore bool
	pulses        pulse.Monitor
	watch         watch
}

// Options are the operator's choices for one run.
type Options struct {
	// Shard is the part of the job that this process runs.
	Shard cdc.Shard
	// UntilCaughtUp ends the job once all that existed at its start is committed.
	UntilCaughtUp bool
	// RetryLimit is how often a passing error is tried again, and 0 for no limit.
	RetryLimit int
	// ShutdownTimeout is how long the changes in flight may take to commit after a stop.
	ShutdownTimeout time.Duration
	// AcceptLoss goes on with a topic or table that was dropped or created again.
	AcceptLoss bool
	// Settle says what became of labels that the sink has forgotten.
	Settle map[string]cdc.Outcome
}

// ErrCannotStart marks the failure of a job that never got as far as reading.
var ErrCannotStart = errors.New("cannot start")

var errShutdownTimeout = errors.New("the changes in flight could not be committed in time; the next start loads them")

// Run returns when the source has ended, when every table has stopped, when the job is retired, or, after
// committing what is in flight, when stop is done.
func (j *Job) Run(stop context.Context) (err error) {
	stop, unwatch := j.pulses.Watch(stop, "job "+j.Name)
	defer unwatch()
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(stop))
	defer cancel(nil)
	defer context.AfterFunc(stop, func() {
		time.AfterFunc(j.ShutdownTimeout, func() { cancel(errShutdownTimeout) })
	})()
	j.watch.enter(Starting, "", nil)
	defer func() { j.watch.end(err) }()

	seat := &seat{Job: j, shard: j.Shard}
	var deposed backoff
	for {
		owner, err := seat.standBy(ctx, stop)
		switch {
		case err == nil:
			err = owner.run(stop)
			owner.close()
		case stop.Err() != nil:
			return nil // a standby has nothing in flight
		case !errors.Is(err, errDeposed):
			return j.failedToStart(err)
		}
		if errors.Is(err, errRegroup) && stop.Err() == nil {
			continue
		} else if !errors.Is(err, errDeposed) || stop.Err() != nil {
			return err
		}
		j.watch.enter(Starting, "", nil) // it is a standby only once the broker has named another owner
		j.watch.noteError("", err)
		j.Logger.Warn("standing by", "error", err)
		deposed.forgive()
		if !deposed.wait(stop) {
			return nil
		}
		if j.RetryLimit > 0 && deposed.failures > j.RetryLimit {
			return fmt.Errorf("giving up after %d tries: %w", deposed.failures, err)
		}
	}
}

func (j *Job) failedToStart(err error) error {
	if j.startedBefore {
		return err
	}
	return fmt.Errorf("%w: %w", ErrCannotStart, err)
}
