package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"sidereal/benches/internal/dataset"
	"sidereal/internal/testbed/demo/rig"
)

// job is one run of a contestant, into an empty destination.
type job struct {
	// name is new to the backlog's topic.
	name string
	*backlog
	destination
	// interval, unless zero, is the time between commits to StarRocks.
	interval time.Duration
	database *database
	lake     *rig.Lake
}

// withJob gives use a job, and then checks what was delivered. An empty cluster stands for the receiver.
func (h *harness) withJob(ctx context.Context, b *backlog, to destination, cluster rig.Cluster, use func(*job) error) (err error) {
	h.jobs++
	j := &job{name: fmt.Sprint("run", h.jobs), backlog: b, destination: to}
	if to.starRocks {
		if j.database, err = newDatabase(ctx, cluster, b.spec.TableNames(), j.columns()); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, j.database.close()) }()
	}
	if to.changelog || to.mirror || to.upserts {
		if j.lake, err = h.NewLake(ctx); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, j.lake.Delete()) }()
	}
	runtime.GC() // now, and not beside the contestant
	if err := use(j); err != nil {
		return err
	}
	return j.check(ctx)
}

// columns are those of the destination.
func (j *job) columns() []dataset.Column {
	if j.query {
		return queryColumns()
	}
	return j.spec.Columns()
}

func (j *job) check(ctx context.Context) (err error) {
	want := j.final
	if j.query {
		want = j.queried
	}
	if j.starRocks {
		err = j.database.check(ctx, want, j.tally)
	}
	if j.mirror {
		err = errors.Join(err, checkMirror(ctx, j.lake, j.spec, want))
	}
	if j.upserts {
		err = checkUpserted(ctx, j.lake, j.spec, want)
	}
	if j.changelog {
		err = errors.Join(err, checkChangelog(ctx, j.lake, j.spec, want, j.tally))
	}
	return err
}

// awaitDelivered waits until a follower has acknowledged all that was published, and has committed it.
// Flink may acknowledge just before it commits.
func (j *job) awaitDelivered(ctx context.Context, f *follower) error {
	if err := j.topic.AwaitDrained(ctx, f.subscription, patience, f.failed); err != nil {
		return err
	}
	return await(ctx, "the last commit", func() (bool, error) { return !j.database.receiver.HasOpenLoads(), f.failed() })
}

// awaitBacklog is awaitDelivered for a new follower. Its subscription begins at the topic's end, and so at first shows no backlog.
func (j *job) awaitBacklog(ctx context.Context, f *follower) error {
	if err := j.awaitDelivered(ctx, f); err != nil {
		return err
	}
	return await(ctx, "the right rows", func() (bool, error) { return j.check(ctx) == nil, f.failed() })
}

// awaitConsumers waits until a follower reads every partition.
func (j *job) awaitConsumers(ctx context.Context, f *follower) error {
	return j.topic.AwaitConsumers(ctx, f.subscription, f.readerName, patience, f.failed)
}
