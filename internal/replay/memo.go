package replay

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/job"
)

const (
	// memoLog names the filler's second commit log, which holds the memo. Holding it keeps other replays of the table out.
	memoLog     = "memo"
	memoVersion = 1
)

// notes say how far a replay has come. Their JSON form is a stored format.
type notes struct {
	Version int `json:"version"`
	// Shadow is empty unless a replay is under way.
	Shadow string `json:"shadow,omitempty"`
	// Partitions may have a subscription.
	Partitions []string `json:"partitions,omitempty"`
	// Begun is set once the filler can go on by its commit log. Starts are where it does so after a mirror, or where
	// the lake has more than a topic that looks whole.
	Begun  bool          `json:"begun,omitempty"`
	Starts cdc.Positions `json:"starts,omitempty"`
	// FromLake is set if the filler starts some partition in the changelog.
	FromLake bool `json:"from_lake,omitempty"`
	// Partial is set once the operator has accepted that changes may be missing.
	Partial bool `json:"partial,omitempty"`
	// Paused is set if the replay may have paused the table, and is to resume it.
	Paused bool `json:"paused,omitempty"`
	// ShadowID and UpTo are set just before the swap.
	ShadowID string        `json:"shadow_id,omitempty"`
	UpTo     cdc.Positions `json:"up_to,omitempty"`
}

// memo keeps the notes in Pulsar.
type memo struct {
	notes
	filler *job.Job
	log    cdc.Log
	stored []byte
}

func claimMemo(ctx context.Context, filler *job.Job) (*memo, error) {
	m := &memo{filler: filler}
	err := filler.Retry(ctx, "claim the replay", func() (err error) {
		m.stored, err = m.claim(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	if m.stored != nil {
		err = json.Unmarshal(m.stored, &m.notes)
	}
	if err != nil || m.Version > memoVersion {
		m.close()
		return nil, fault.Setupf("a newer release has begun this replay; finish it with that one")
	}
	return m, nil
}

func (m *memo) claim(ctx context.Context) (last []byte, err error) {
	log, records, err := m.filler.Source.Claim(ctx, memoLog)
	if err != nil {
		return nil, err
	}
	if m.log = log; len(records) > 0 {
		last = records[len(records)-1]
	}
	return last, nil
}

// save claims the log again if it was lost, as when the broker restarts, provided that nobody else has written to it.
func (m *memo) save(ctx context.Context) error {
	m.Version = memoVersion
	text, err := json.Marshal(m.notes)
	if err != nil {
		return err
	}
	return m.filler.Retry(ctx, "note the replay's progress", func() error {
		if m.log == nil {
			found, err := m.claim(ctx)
			if errors.Is(err, cdc.ErrOwned) {
				return fault.Passing(err) // the broker may not have dropped this process's own producer yet
			} else if err != nil {
				return err
			} else if !bytes.Equal(found, m.stored) && !bytes.Equal(found, text) {
				m.close()
				return errors.New("another process has taken over the replay")
			}
		}
		if err := m.log.Snapshot(ctx, text); err != nil {
			m.close()
			return fault.Passing(err)
		}
		m.stored = text
		return nil
	})
}

func (m *memo) close() {
	if m.log != nil {
		m.log.Close()
		m.log = nil
	}
}
