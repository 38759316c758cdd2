package job

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"sidereal/internal/fault"
	"sidereal/internal/pulse"
)

const (
	firstDelay = 100 * time.Millisecond
	maxDelay   = 15 * time.Second
)

// backoff doubles the delay after each of a run of failures.
type backoff struct {
	failures int
	last     time.Time
}

// wait reports whether the delay passed before ctx was done.
func (b *backoff) wait(ctx context.Context) bool {
	delay := min(firstDelay<<min(b.failures, 16), maxDelay)
	b.failures++
	defer func() { b.last = time.Now() }()
	return sleep(ctx, delay/2+rand.N(delay/2))
}

// forgive ends the run of failures if the work has gone well for a while since the last.
func (b *backoff) forgive() {
	if time.Since(b.last) > 4*maxDelay {
		b.failures = 0
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	defer pulse.Wait(ctx)()
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// Retry calls f until it returns anything but a passing error. Its own error is never a passing one.
func (j *Job) Retry(ctx context.Context, what string, f func() error) error {
	var delays backoff
	defer j.watch.endRetry(&delays)
	for {
		if again, err := j.tryAgain(ctx, what, f(), &delays); !again {
			return err
		}
	}
}

// tryAgain waits out a passing error. For any other it returns the error to give up with. The status shows
// the wait until the caller ends it with endRetry.
func (j *Job) tryAgain(ctx context.Context, what string, err error, delays *backoff) (bool, error) {
	switch {
	case err == nil:
		return false, nil
	case ctx.Err() != nil:
		return false, context.Cause(ctx)
	case !fault.IsPassing(err):
		return false, err
	case j.RetryLimit > 0 && delays.failures >= j.RetryLimit:
		return false, fault.Final(fmt.Errorf("cannot %s after %d tries: %w", what, delays.failures+1, err))
	}
	l, _ := ctx.Value(laneKey{}).(*lane)
	j.watch.noteRetry(delays, l, fmt.Errorf("cannot %s: %w", what, err))
	j.Logger.Warn("cannot "+what+"; trying again", "try", delays.failures+1, "error", err)
	if !delays.wait(ctx) {
		return false, context.Cause(ctx)
	}
	return true, nil
}
