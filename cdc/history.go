package cdc

import (
	"fmt"
	"maps"
)

// Gap says that changes may be missing from a partition's history, at or before a position. Its JSON form is
// part of the commit log's format, and of the lake's.
type Gap struct {
	Until Position `json:"until"`
	// Why is for an operator.
	Why string `json:"why"`
}

func (g Gap) String() string {
	if g.Until.Entry < 0 {
		return fmt.Sprintf("before ledger %d: %s", g.Until.Ledger, g.Why)
	}
	return fmt.Sprintf("up to entry %d:%d: %s", g.Until.Ledger, g.Until.Entry, g.Why)
}

// Gaps holds each partition's latest gap. They are never modified.
type Gaps map[string]Gap

// With returns the later gap of each partition.
func (g Gaps) With(more Gaps) Gaps {
	joined, copied := g, false
	for partition, gap := range more {
		if known, has := g[partition]; has && known.Until.Compare(gap.Until) >= 0 {
			continue
		} else if !copied {
			joined, copied = Gaps{}, true
			maps.Copy(joined, g)
		}
		joined[partition] = gap
	}
	return joined
}

// Past is what a job had done before a batch, for a sink that keeps history.
type Past interface {
	// Positions are those up to which all is committed.
	Positions() Positions
	// Gaps are what the job itself has not read.
	Gaps() Gaps
	// Began reports whether the job has gone past a change that belongs in the table.
	Began(table string) bool
}

// Offloaded is the Proof of a position that lies before all that the source holds. Only a reader of the lake
// can go on from there.
const Offloaded = -3

// Beginning is the position before every message.
var Beginning = Position{Ledger: -1, Entry: -1, Proof: Offloaded}

// Stored are the changes [From, To) of a table, as they were decoded earlier and kept in the lake.
type Stored struct {
	*Changes
	From, To int
	// MovedFrom has, by row, the old key of each partial row that has changed its key, as a JSON object.
	// The Partials themselves have no From.
	MovedFrom map[int]string
	// RowBytes is the memory that an average row takes.
	RowBytes int
}
