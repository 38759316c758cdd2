// Package errand has what the commands share that work on one table beside its running pipeline: a memo by which
// a second run finishes the first, and orders to the pipeline's jobs.
package errand

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/job"
)

// Memo keeps an errand's notes in a commit log. Holding it keeps other runs out.
type Memo struct {
	keeper *job.Job
	// name is the log's, and noun names the errand.
	name, noun string
	log        cdc.Log
	stored     []byte
}

// ClaimMemo reads the notes that one of a job's logs holds, if any, or returns cdc.ErrOwned. They are a JSON object
// with a member `version`.
func ClaimMemo(ctx context.Context, keeper *job.Job, name, noun string, version int, notes any) (*Memo, error) {
	m := &Memo{keeper: keeper, name: name, noun: noun}
	err := keeper.Retry(ctx, "claim the "+noun, func() (err error) {
		m.stored, err = m.claim(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	var found struct{ Version int }
	if m.stored != nil {
		err = errors.Join(json.Unmarshal(m.stored, &found), json.Unmarshal(m.stored, notes))
	}
	if err != nil || found.Version > version {
		m.Close()
		return nil, fault.Setupf("a newer release has begun this %s; finish it with that one", noun)
	}
	return m, nil
}

func (m *Memo) claim(ctx context.Context) (last []byte, err error) {
	log, records, err := m.keeper.Source.Claim(ctx, m.name)
	if err != nil {
		return nil, err
	}
	if m.log = log; len(records) > 0 {
		last = records[len(records)-1]
	}
	return last, nil
}

// Save claims the log again if it was lost, as when the broker restarts, provided that nobody else has written to it.
func (m *Memo) Save(ctx context.Context, notes any) error {
	text, err := json.Marshal(notes)
	if err != nil {
		return err
	}
	return m.keeper.Retry(ctx, "note the "+m.noun+"'s progress", func() error {
		if m.log == nil {
			found, err := m.claim(ctx)
			if errors.Is(err, cdc.ErrOwned) {
				return fault.Passing(err) // the broker may not have dropped this process's own producer yet
			} else if err != nil {
				return err
			} else if !bytes.Equal(found, m.stored) && !bytes.Equal(found, text) {
				m.Close()
				return errors.New("another process has taken over the " + m.noun)
			}
		}
		if err := m.log.Snapshot(ctx, text); err != nil {
			m.Close()
			return fault.Passing(err)
		}
		m.stored = text
		return nil
	})
}

// Close lets other runs in.
func (m *Memo) Close() {
	if m.log != nil {
		m.log.Close()
		m.log = nil
	}
}
