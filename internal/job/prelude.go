package job

import (
	"context"
	"errors"

	"sidereal/internal/fault"
)

// preludeFact is recorded once a job's Prelude has succeeded, or must no longer run.
const preludeFact = "first start"

// awaitsPrelude reports whether the job is still new. A table is on record before anything is loaded into it, so
// a prelude that is added to an older job's config never takes rows away that the job would not read again.
func (s *state) awaitsPrelude() bool { return s.Facts[preludeFact] == "" && len(s.targets()) == 0 }

// runPrelude comes after the source has answered, and before the sink is opened. Of shards, the first runs it and the others wait.
func (t *term) runPrelude(ctx context.Context) error {
	if t.Prelude == nil || !t.reads {
		return nil
	}
	retries := t.SinkRetries
	if t.shard.Index > 0 { // its wait is no failure of the sink, whose limit may be over in a moment
		retries = Retries{}
	}
	return t.retryAs(ctx, retries, "make the target ready for a new job", func() error {
		if err := t.commons.refresh(ctx); err != nil {
			return err
		} else if !view(t.commons.known(), (*state).awaitsPrelude) {
			if !t.startedBefore {
				t.Logger.Info("leaving the target as it is: `first_start` is for a new job, and this one has run before")
			}
			return nil
		} else if t.shard.Index > 0 {
			return fault.Passing(errors.New("shard 0 does that, and has not yet; start it"))
		}
		// The prelude is not fenced. This proves the ownership as late as can be.
		if err := t.journal.append(ctx, record{}); err != nil {
			return err
		}
		replaced, err := t.Prelude(ctx)
		if err != nil {
			return err
		}
		facts := map[string]string{preludeFact: "done"}
		for _, name := range replaced {
			facts[name] = ""
		}
		return t.commons.update(ctx, func(*state) *record { return &record{Facts: facts} })
	})
}

// forgoPrelude is for a job whose table a replay has filled before its first message. It would not read those rows again.
func (t *term) forgoPrelude(ctx context.Context) error {
	return t.commons.update(ctx, func(s *state) *record {
		if !s.awaitsPrelude() {
			return nil
		}
		return &record{Facts: map[string]string{preludeFact: "forgone"}}
	})
}
