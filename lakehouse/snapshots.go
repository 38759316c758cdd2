package lakehouse

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/apache/iceberg-go/table"
)

// Snapshot is a state of a table that can be scanned.
type Snapshot struct {
	ID, Sequence int64
	Time         time.Time
	Current      bool
	// Operation is Iceberg's word for the commit: append, overwrite, delete, or replace where no row changed.
	Operation string
	// AddedRows counts the rows of the data files that the commit added, RemovedRows those of the ones that it removed,
	// and AddedDeletes the rows that its new delete files name.
	AddedRows, RemovedRows, AddedDeletes int64
}

// Snapshots returns the current snapshot and those that were committed at a time or later, the oldest first.
// They include the ones that upkeep has moved out of the metadata.
func (t *Table) Snapshots(ctx context.Context, since time.Time) ([]Snapshot, error) {
	var snapshots []Snapshot
	current := t.version.Metadata.CurrentSnapshot()
	add := func(stored table.Snapshot) {
		s := Snapshot{ID: stored.SnapshotID, Sequence: stored.SequenceNumber, Time: time.UnixMilli(stored.TimestampMs).UTC()}
		if stored.Summary != nil {
			s.Operation = string(stored.Summary.Operation)
		}
		// A summary leaves out what is 0.
		s.AddedRows, _ = summaryCount(&stored, "added-records")
		s.RemovedRows, _ = summaryCount(&stored, "deleted-records")
		s.AddedDeletes, _ = summaryCount(&stored, "added-position-deletes")
		if s.Current = current != nil && current.SnapshotID == s.ID; s.Current || stored.TimestampMs >= since.UnixMilli() {
			snapshots = append(snapshots, s)
		}
	}
	for past, err := range t.pastSnapshots(ctx, time.UnixMilli(max(since.UnixMilli()-1, 0))) {
		if err != nil {
			return nil, t.blame(err)
		}
		add(past.Snapshot)
	}
	for _, stored := range t.version.Metadata.Snapshots() {
		add(stored)
	}
	slices.SortFunc(snapshots, func(a, b Snapshot) int {
		return cmp.Or(cmp.Compare(a.Sequence, b.Sequence), a.Time.Compare(b.Time), cmp.Compare(a.ID, b.ID))
	})
	return slices.Compact(snapshots), nil
}

func summaryCount(s *table.Snapshot, key string) (count int64, known bool) {
	if s.Summary == nil {
		return 0, false
	}
	count, err := strconv.ParseInt(s.Summary.Properties[key], 10, 64)
	return count, err == nil
}
