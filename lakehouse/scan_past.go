package lakehouse

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"sidereal/internal/fault"
	"sidereal/lakehouse/internal/schema"
	"sidereal/lakehouse/internal/snapshot"
)

// state returns the fields and manifests of the snapshot that a scan asks for.
func (t *Table) state(ctx context.Context, options ScanOptions) (fields schema.Fields, manifests []iceberg.ManifestFile, err error) {
	if options.Snapshot == 0 && options.AsOf.IsZero() {
		manifests, err = t.currentManifests(ctx)
		return t.fields, manifests, err
	}
	chosen, err := t.chooseSnapshot(ctx, options)
	if err != nil {
		return nil, nil, err
	}
	if fields, err = schema.AsOf(t.version.Metadata, chosen); err != nil {
		return nil, nil, err
	}
	manifests, err = snapshot.Manifests(ctx, t.folder, chosen)
	return fields, manifests, err
}

// SnapshotID returns the id of the snapshot that a scan would read, and 0 if the table has none.
func (t *Table) SnapshotID(ctx context.Context, options ScanOptions) (int64, error) {
	chosen, err := t.chooseSnapshot(ctx, options)
	if chosen == nil {
		return 0, t.blame(err)
	}
	return chosen.SnapshotID, nil
}

func (t *Table) chooseSnapshot(ctx context.Context, options ScanOptions) (*table.Snapshot, error) {
	switch {
	case options.Snapshot != 0:
		return t.snapshotByID(ctx, options.Snapshot)
	case !options.AsOf.IsZero():
		return t.snapshotAsOf(ctx, options.AsOf)
	}
	return t.version.Metadata.CurrentSnapshot(), nil
}

func (t *Table) snapshotByID(ctx context.Context, id int64) (*table.Snapshot, error) {
	if found := t.version.Metadata.SnapshotByID(id); found != nil {
		return found, nil
	}
	for past, err := range t.pastSnapshots(ctx, time.UnixMilli(0)) {
		if err != nil {
			return nil, err
		} else if past.Snapshot.SnapshotID == id {
			return &past.Snapshot, nil
		}
	}
	oldest, err := t.oldestSnapshot(ctx)
	return nil, cmp.Or(err, fault.Setupf("snapshot %d has expired, or never was one of this table; %s", id, describeOldest(oldest)))
}

// snapshotAsOf returns the snapshot that was the current one at a time.
func (t *Table) snapshotAsOf(ctx context.Context, at time.Time) (*table.Snapshot, error) {
	found, next := loggedAt(t.version.Metadata, at)
	if found != nil {
		return found, nil
	}
	for past, err := range t.pastSnapshots(ctx, at) {
		if err != nil {
			return nil, err
		} else if past.From <= at.UnixMilli() {
			return &past.Snapshot, nil
		}
		next = &past.Snapshot
		break
	}
	switch oldest, err := t.oldestSnapshot(ctx); {
	case err != nil:
		return nil, err
	case oldest == nil, oldest.SequenceNumber <= 1 && oldest.ParentSnapshotID == nil && at.UnixMilli() < oldest.TimestampMs:
		return nil, fault.Setupf("it had no snapshot yet at %s; %s", snapshotTime(at), describeOldest(oldest))
	case next != nil && oldest.TimestampMs <= at.UnixMilli():
		return nil, fault.Setupf("its snapshot of %s has expired; the next one left is %s, and %s", snapshotTime(at), describeSnapshot(next), describeOldest(oldest))
	default:
		return nil, fault.Setupf("its snapshot of %s has expired; %s; `upkeep.history` says how long snapshots stay", snapshotTime(at), describeOldest(oldest))
	}
}

// loggedAt returns what a table's own log knows of the snapshot that was current at a time, and of the one after it. Either may be nil.
func loggedAt(metadata table.Metadata, at time.Time) (found, next *table.Snapshot) {
	log := slices.Collect(metadata.SnapshotLogs())
	// Writers' clocks differ, so the times need not ascend.
	last := len(log) - 1
	for last >= 0 && log[last].TimestampMs > at.UnixMilli() {
		last--
	}
	if last >= 0 {
		found = metadata.SnapshotByID(log[last].SnapshotID)
	}
	if last+1 < len(log) {
		next = metadata.SnapshotByID(log[last+1].SnapshotID)
	}
	// Expiry can leave an old snapshot, such as a tagged one, and take those after it out of the log.
	if found != nil && next != nil && next.SequenceNumber > found.SequenceNumber+1 && log[last].TimestampMs < at.UnixMilli() &&
		(next.ParentSnapshotID == nil || metadata.SnapshotByID(*next.ParentSnapshotID) == nil) {
		return nil, next
	}
	return found, next
}

// oldestSnapshot returns the oldest that can be read, or nil.
func (t *Table) oldestSnapshot(ctx context.Context) (*table.Snapshot, error) {
	snapshots := slices.Clone(t.version.Metadata.Snapshots())
	for past, err := range t.pastSnapshots(ctx, time.UnixMilli(0)) {
		if err != nil {
			return nil, err
		}
		snapshots = append(snapshots, past.Snapshot)
		break
	}
	if len(snapshots) == 0 {
		return nil, nil
	}
	return new(slices.MinFunc(snapshots, func(a, b table.Snapshot) int {
		return cmp.Or(cmp.Compare(a.SequenceNumber, b.SequenceNumber), cmp.Compare(a.TimestampMs, b.TimestampMs))
	})), nil
}

func describeOldest(oldest *table.Snapshot) string {
	if oldest == nil {
		return "the table has none"
	}
	return "the oldest one left is " + describeSnapshot(oldest)
}

func describeSnapshot(s *table.Snapshot) string {
	return fmt.Sprintf("%d, of %s", s.SnapshotID, snapshotTime(time.UnixMilli(s.TimestampMs)))
}

// SnapshotTimeLayout spells a snapshot's time in UTC so exactly that a scan as of it finds that snapshot.
const SnapshotTimeLayout = "2006-01-02T15:04:05.000Z"

func snapshotTime(at time.Time) string { return at.UTC().Format(SnapshotTimeLayout) }
