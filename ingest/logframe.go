package ingest

import (
	"encoding/json"
	"errors"
	"fmt"

	"sidereal/internal/fault"
)

// logVersion is the format of commit logs: of the frames, and of the job's records inside them.
const logVersion = 4

// frame wraps each record of a commit log. An owner's frame number 0 is its claim, and holds no record.
type frame struct {
	Version  int             `json:"version"`
	Claim    string          `json:"claim"`
	Number   int64           `json:"number"`
	Snapshot bool            `json:"snapshot,omitempty"`
	Record   json.RawMessage `json:"record,omitempty"`
}

// logHistory reduces a log's frames to the records that count. Frames repeat, and a fenced owner's
// may come late: only those of the latest claim count, each once.
type logHistory struct {
	claim   string
	claims  map[string]bool
	last    int64
	records [][]byte
	// broken is set while records are missing that no later snapshot replaces.
	broken bool
}

func (h *logHistory) add(payload []byte) error {
	var f frame
	if err := json.Unmarshal(payload, &f); f.Version > logVersion {
		return fault.Setupf("its format is version %d, and this release reads up to %d; run a newer release", f.Version, logVersion)
	} else if err != nil || f.Version < 1 || f.Claim == "" {
		return fault.Setupf("it is not one of sidereal's; give the job another `name`")
	}
	// The log may start in the middle of an owner's frames.
	if h.claims == nil || f.Number == 0 && !h.claims[f.Claim] {
		if h.claims == nil {
			h.claims = map[string]bool{}
		}
		h.claim, h.claims[f.Claim], h.last = f.Claim, true, max(0, f.Number-1)
	}
	if f.Claim != h.claim || f.Number <= h.last {
		return nil
	}
	if f.Snapshot {
		h.records, h.broken = nil, false
	} else if f.Number != h.last+1 || h.records == nil {
		h.broken = true
	}
	h.records, h.last = append(h.records, f.Record), f.Number
	return nil
}

func (h *logHistory) result() ([][]byte, error) {
	if h.broken {
		return nil, fmt.Errorf("%w; delete the log, and start once with --accept-loss to go on from the last acknowledgement", errLogBroken)
	}
	return h.records, nil
}

var errLogBroken = errors.New("records are missing, so what was committed last is unknown")
