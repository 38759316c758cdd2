package job

import (
	"cmp"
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

// Retries says how passing errors are waited out. The zero value doubles the delay, up to maxDelay, within Options.RetryLimit.
type Retries struct {
	// Limit, unless nil, holds in the place of Options.RetryLimit. Here 0 means that there is no second try.
	Limit *int
	// Step, unless 0, is what each delay adds to the one before. The first retry then comes at once.
	Step     time.Duration
	MaxDelay time.Duration
}

// delay returns the wait before a retry, of which the first is number 0.
func (r Retries) delay(number int) time.Duration {
	longest := cmp.Or(r.MaxDelay, maxDelay)
	if r.Step > 0 {
		return min(r.Step*time.Duration(min(number, 1<<20)), longest)
	}
	delay := min(firstDelay<<min(number, 16), longest)
	return delay/2 + rand.N(delay/2)
}

// backoff counts a run of failures.
type backoff struct {
	Retries
	failures int
	last     time.Time
}

// wait reports whether the delay passed before ctx was done.
func (b *backoff) wait(ctx context.Context) bool {
	delay := b.delay(b.failures)
	b.failures++
	defer func() { b.last = time.Now() }()
	return sleep(ctx, delay)
}

// exhausted takes the limit of the run, which is 0 for none.
func (b *backoff) exhausted(usual int) bool {
	if b.Limit != nil {
		return b.failures >= *b.Limit
	}
	return usual > 0 && b.failures >= usual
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
	return j.retryAs(ctx, Retries{}, what, f)
}

// retryAs is Retry for a call whose retries the config may set.
func (j *Job) retryAs(ctx context.Context, retries Retries, what string, f func() error) error {
	delays := backoff{Retries: retries}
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
	case delays.exhausted(j.RetryLimit):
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
