package daemon

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"sidereal/internal/job"
	"sidereal/internal/plan"
	"sidereal/internal/pulse"
)

const (
	// boundedRetryLimit makes a run that is meant to end give up on an outage, after about half a minute.
	boundedRetryLimit = 8
	// closingTime is what a job is given beyond its shutdown timeout, to close its connections.
	closingTime = 15 * time.Second
)

// runner is one run of one job.
type runner struct {
	recipe recipe
	job    *job.Job
	// cancel is nil until the job is started.
	cancel func()
	// err may be read once done is closed.
	done chan struct{}
	err  error

	// handled is set once the loop has dealt with the job's end.
	handled bool
}

func (r *runner) active() bool { return !r.handled }

func (r *runner) hasEnded() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// needsRestart reports whether the job has failed, or any of its topics.
func (r *runner) needsRestart() bool {
	if r.hasEnded() {
		return r.err != nil
	}
	return len(r.job.Status().Stops) > 0
}

// build returns a runner for each recipe: one of the old if that can go on as it is, and else a new one.
func (d *Daemon) build(recipes []recipe, old []*runner) (runners []*runner, err error) {
	for _, recipe := range recipes {
		if r := findRunner(old, recipe); r != nil && r.recipe.share == recipe.share && !r.needsRestart() {
			runners = append(runners, r)
			continue
		}
		env := plan.Environment{Options: d.config.Options, Logger: d.config.Logger, Display: d.config.Display, Share: recipe.share}
		if env.UntilCaughtUp || recipe.pipeline.Bounded() {
			env.RetryLimit = boundedRetryLimit
		}
		jobs, jobErr := recipe.pipeline.Jobs(d.stop, env)
		for _, j := range jobs {
			runners = append(runners, &runner{recipe: recipe, job: j, done: make(chan struct{})})
		}
		if err = jobErr; err != nil {
			discard(without(runners, old))
			return nil, err
		}
	}
	return runners, nil
}

// findRunner returns the runner that has a recipe's settings, or nil.
func findRunner(runners []*runner, recipe recipe) *runner {
	for _, r := range runners {
		if r.recipe.sameSettings(recipe) {
			return r
		}
	}
	return nil
}

// named returns the runner of a job, or nil.
func named(runners []*runner, jobName string) *runner {
	for _, r := range runners {
		if r.job.Name == jobName {
			return r
		}
	}
	return nil
}

func without(runners, others []*runner) []*runner {
	return slices.DeleteFunc(slices.Clone(runners), func(r *runner) bool { return slices.Contains(others, r) })
}

// discard releases jobs that were never started, and so have nothing to lose.
func discard(runners []*runner) {
	for _, r := range runners {
		_ = r.close()
	}
}

// close also takes a job that was only half built.
func (r *runner) close() (err error) {
	if r.job.Sink != nil {
		err = r.job.Sink.Close()
	}
	if r.job.Source != nil {
		err = errors.Join(err, r.job.Source.Close())
	}
	return err
}

func (d *Daemon) start(r *runner) {
	stop, cancel := context.WithCancel(d.stop)
	r.cancel = cancel
	go func() {
		defer cancel()
		r.err = errors.Join(r.job.Run(stop), r.close())
		close(r.done)
		select {
		case d.ended <- struct{}{}:
		default:
		}
	}()
}

// stopLimit is the longest that jobs should take to stop.
func (d *Daemon) stopLimit() time.Duration { return d.config.Options.ShutdownTimeout + closingTime }

// halt lets jobs commit what they have read, and waits for their end. Past stopLimit the wait is a hang.
func (d *Daemon) halt(ctx context.Context, runners []*runner) {
	endWait := sync.OnceFunc(pulse.Wait(ctx))
	defer endWait()
	defer time.AfterFunc(d.stopLimit(), endWait).Stop()
	for _, r := range runners {
		r.cancel()
	}
	for _, r := range runners {
		<-r.done
	}
}
