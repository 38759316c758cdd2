package ingest

import (
	"strings"
	"testing"

	"sidereal/cdc"
)

// Ledger 4 is trimmed, so only the broker's index can tell whether it held more than was read.
func TestIndexShowsLossInATrimmedLedger(t *testing.T) {
	for _, c := range []struct {
		last, next int64
		want       string
	}{{7, 8, ""}, {7, 13, "dropped 5 unread messages"}, {0, 13, ""}, {0, 0, ""}} {
		taken := cdc.Position{Ledger: 4, Entry: 6, Proof: c.last}
		cursor := &cursor{source: &pulsarSource{}, partition: &cdc.Partition{Name: "t"}, taken: taken, seen: taken}
		err := cursor.checkNothingMissed(t.Context(), &storage{}, wholeEntry(9, -1), cdc.Position{Ledger: 9, Proof: c.next}, false)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("from %d to %d: got %v, want %q", c.last, c.next, err, c.want)
		}
	}
}
