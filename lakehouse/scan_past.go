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
	metadata := t.version.Metadata
	var chosen *table.Snapshot
	switch {
	case options.Snapshot != 0:
		if chosen = metadata.SnapshotByID(options.Snapshot); chosen == nil {
			return nil, nil, fault.Setupf("it has no snapshot %d, which has expired or never was one of this table; %s", options.Snapshot, describeOldest(metadata))
		}
	case !options.AsOf.IsZero():
		if chosen, err = snapshotAsOf(metadata, options.AsOf); err != nil {
			return nil, nil, err
		}
	default:
		manifests, err = t.currentManifests(ctx)
		return t.fields, manifests, err
	}
	if fields, err = schema.AsOf(metadata, chosen); err != nil {
		return nil, nil, err
	}
	manifests, err = snapshot.Manifests(ctx, t.folder, chosen)
	return fields, manifests, err
}

// snapshotAsOf returns the snapshot that was the current one at a time.
func snapshotAsOf(metadata table.Metadata, at time.Time) (*table.Snapshot, error) {
	log := slices.Collect(metadata.SnapshotLogs())
	// Writers' clocks differ, so the times need not ascend.
	last := len(log) - 1
	for last >= 0 && log[last].TimestampMs > at.UnixMilli() {
		last--
	}
	var found, next *table.Snapshot
	if last >= 0 {
		found = metadata.SnapshotByID(log[last].SnapshotID)
	}
	if last+1 < len(log) {
		next = metadata.SnapshotByID(log[last+1].SnapshotID)
	}
	// Expiry can leave an old snapshot, such as a tagged one, and take those after it out of the log.
	gap := next != nil && next.ParentSnapshotID != nil && metadata.SnapshotByID(*next.ParentSnapshotID) == nil
	switch {
	case found != nil && (!gap || log[last].TimestampMs == at.UnixMilli()):
		return found, nil
	case found != nil:
		return nil, fault.Setupf("its snapshot of %s has expired; the next one left is %s", snapshotTime(at), describeSnapshot(next))
	case last < 0 && (len(log) == 0 || next != nil && next.SequenceNumber <= 1):
		return nil, fault.Setupf("it had no snapshot yet at %s; %s", snapshotTime(at), describeOldest(metadata))
	}
	return nil, fault.Setupf("its snapshots up to %s have expired; %s", snapshotTime(at), describeOldest(metadata))
}

func describeOldest(metadata table.Metadata) string {
	snapshots := metadata.Snapshots()
	if len(snapshots) == 0 {
		return "it has none"
	}
	oldest := slices.MinFunc(snapshots, byAge)
	return "the oldest one left is " + describeSnapshot(&oldest)
}

func byAge(a, b table.Snapshot) int {
	return cmp.Or(cmp.Compare(a.SequenceNumber, b.SequenceNumber), cmp.Compare(a.TimestampMs, b.TimestampMs))
}

func describeSnapshot(s *table.Snapshot) string {
	return fmt.Sprintf("%d, of %s", s.SnapshotID, snapshotTime(time.UnixMilli(s.TimestampMs)))
}

func snapshotTime(at time.Time) string { return at.UTC().Format("2006-01-02T15:04:05.000Z") }
