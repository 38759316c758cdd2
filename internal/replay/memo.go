package replay

import (
	"context"
	"errors"

	"sidereal/cdc"
	"sidereal/internal/errand"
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
	*errand.Memo
}

func claimMemo(ctx context.Context, filler *job.Job, table string) (_ *memo, err error) {
	m := &memo{}
	if m.Memo, err = errand.ClaimMemo(ctx, filler, memoLog, "replay", memoVersion, &m.notes); errors.Is(err, cdc.ErrOwned) {
		return nil, fault.Setupf("another process is replaying table %s, or seeding its mirror", table)
	} else if err != nil {
		return nil, err
	}
	return m, nil
}

func (m *memo) save(ctx context.Context) error {
	m.Version = memoVersion
	return m.Save(ctx, m.notes)
}

// KeepOut fails if a replay of a table is under way, and otherwise lets none begin until the result is called.
// The job has the name of the replay's.
func KeepOut(ctx context.Context, filler *job.Job, table string) (letIn func(), err error) {
	m, err := claimMemo(ctx, filler, table)
	if err != nil {
		return nil, err
	} else if m.Shadow != "" {
		m.Close()
		return nil, fault.Setupf("a replay of table %s is unfinished; run `sidereal replay` again, or with --abort", table)
	}
	return m.Close, nil
}
