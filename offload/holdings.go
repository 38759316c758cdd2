package offload

import (
	"slices"
	"strings"

	"sidereal/cdc"
)

// stream is a partition for as long as its positions compare.
type stream struct {
	Partition string `json:"partition"`
	Identity  string `json:"identity"`
}

// streamOf spells a partition so that it survives JSON unchanged; a file's name need not be UTF-8.
func streamOf(p *cdc.Partition) stream {
	return stream{strings.ToValidUTF8(p.Name, "\uFFFD"), strings.ToValidUTF8(p.Identity, "\uFFFD")}
}

// ledgerRange is what a table holds of one ledger.
type ledgerRange struct {
	Ledger     int64 `json:"ledger"`
	FirstEntry int64 `json:"first"`
	LastEntry  int64 `json:"last"`
	Rows       int64 `json:"rows"`
}

// holding is what a table holds of one stream.
type holding struct {
	// mark is the position of the last message.
	mark    cdc.Position
	ledgers []ledgerRange
}

// holdings are never modified once they belong to a version.
type holdings map[stream]*holding

// covers reports whether a message is at or before its stream's mark.
func (h holdings) covers(origin cdc.Origin) bool {
	held := h[streamOf(origin.Partition)]
	return held != nil && origin.Position.Compare(held.mark) <= 0
}

// admit says which changes lie after their stream's mark and how many, and what is held with them.
func (h holdings) admit(origins []cdc.Origin) (after holdings, isNew []bool, count int) {
	after = make(holdings, len(h))
	for key, held := range h {
		after[key] = &holding{held.mark, slices.Clone(held.ledgers)}
	}
	isNew = make([]bool, len(origins))
	var (
		partition   *cdc.Partition
		before, now *holding
	)
	for row := range origins {
		origin := &origins[row]
		if origin.Partition != partition {
			partition = origin.Partition
			key := streamOf(partition)
			if after[key] == nil {
				after[key] = &holding{}
			}
			before, now = h[key], after[key]
		}
		// The mark from before the batch decides, since the changes of one message share a position.
		if before == nil || origin.Position.Compare(before.mark) > 0 {
			now.add(origin.Position)
			isNew[row] = true
			count++
		}
	}
	return after, isNew, count
}

func (h *holding) add(at cdc.Position) {
	h.mark = at
	if len(h.ledgers) == 0 || h.ledgers[len(h.ledgers)-1].Ledger != at.Ledger {
		h.ledgers = append(h.ledgers, ledgerRange{Ledger: at.Ledger, FirstEntry: at.Entry})
	}
	last := &h.ledgers[len(h.ledgers)-1]
	last.LastEntry = at.Entry
	last.Rows++
}

// retrySuffix follows a partition's name in its alias.
const retrySuffix = "#retry-"

// isRetry reports whether a stream is the alias under which dead letters of a partition were retried.
func (s stream) isRetry() bool { return strings.Contains(s.Partition, retrySuffix) }

// marks returns each partition's latest mark, of any identity.
func (h holdings) marks() cdc.Positions {
	marks := cdc.Positions{}
	for s, held := range h {
		if known, has := marks[s.Partition]; !s.isRetry() && (!has || known.Compare(held.mark) < 0) {
			marks[s.Partition] = bound(held.mark)
		}
	}
	return marks
}

// bound returns a stored position as one after which its entry may go on, which the lake does not record.
func bound(at cdc.Position) cdc.Position {
	return cdc.Position{Ledger: at.Ledger, Entry: at.Entry, Index: at.Index, Partial: true}
}
