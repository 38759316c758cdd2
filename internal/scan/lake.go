package scan

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/lakehouse"
	"sidereal/offload"
)

const (
	// readerBytes is about what each of a scan's readers holds.
	readerBytes = 32 << 20
	maxReaders  = 4
	// A changelog is put in order a window at a time.
	minWindowBytes = 4 << 20
)

// LakeConfig names a snapshot of a lake table.
type LakeConfig struct {
	lakehouse.Config
	Database, Table string
	// Snapshot, or else AsOf, is as in lakehouse.ScanOptions. With neither, it is the current one.
	Snapshot int64
	AsOf     time.Time
}

// lake gives a changelog's changes, with its partitions as the splits, and any other table's rows as inserts.
type lake struct {
	LakeConfig
	warehouse *lakehouse.Warehouse
	// batchBytes is the job's, of which reading takes a part on top.
	batchBytes int
}

// OpenLake returns a lake table. It reads nothing yet.
func OpenLake(ctx context.Context, config LakeConfig, batchBytes int) (Table, error) {
	warehouse, err := lakehouse.Open(ctx, config.Config)
	if err != nil {
		return nil, err
	}
	return &lake{config, warehouse, batchBytes}, nil
}

func (l *lake) Close() { l.warehouse.Close() }

func (l *lake) String() string {
	name := l.Database + "." + l.Table
	if l.Snapshot != 0 {
		return fmt.Sprintf("%s at snapshot %d", name, l.Snapshot)
	} else if !l.AsOf.IsZero() {
		return name + " as of " + l.AsOf.UTC().Format(lakehouse.SnapshotTimeLayout)
	}
	return name
}

// versionForm holds the table's UUID and the snapshot's id.
const versionForm = "%s %d"

func (l *lake) open(ctx context.Context, table *lakehouse.Table, snapshot int64) (*offload.Kept, error) {
	return offload.OpenAt(ctx, table, l.Database, l.Table, snapshot, min(max(l.batchBytes/4/readerBytes, 1), maxReaders))
}

func (l *lake) Pin(ctx context.Context) (*Pin, error) {
	table, err := l.warehouse.Find(ctx, l.Database, l.Table)
	if err != nil {
		return nil, err
	}
	snapshot, err := table.SnapshotID(ctx, lakehouse.ScanOptions{Snapshot: l.Snapshot, AsOf: l.AsOf})
	pin := &Pin{Version: fmt.Sprintf(versionForm, table.UUID(), snapshot)}
	if snapshot == 0 {
		return pin, err
	}
	kept, err := l.open(ctx, table, snapshot)
	if err != nil {
		return nil, err
	} else if !kept.IsChangelog() {
		pin.Splits = []string{cdc.TableScheme + l.Database + "." + l.Table}
		return pin, nil
	}
	gaps, err := kept.Gaps(ctx)
	if err != nil {
		return nil, err
	}
	for _, partition := range slices.Sorted(maps.Keys(gaps)) {
		pin.Gaps = append(pin.Gaps, fmt.Sprintf("%s may lack changes of %s %s", kept, partition, gaps[partition]))
	}
	pin.Splits, err = kept.Partitions()
	return pin, err
}

func errGone(cause error) error {
	return startAfresh{fmt.Errorf("what the job has begun to read is gone: %w", cause)}
}

func (l *lake) reopen(ctx context.Context, pin *Pin) (*offload.Kept, error) {
	var uuid string
	var snapshot int64
	if _, err := fmt.Sscanf(pin.Version, versionForm, &uuid, &snapshot); err != nil {
		return nil, errGone(fmt.Errorf("%q is no version of a lake table", pin.Version))
	}
	table, err := l.warehouse.Find(ctx, l.Database, l.Table)
	if err != nil {
		return nil, err
	} else if table.UUID() != uuid {
		return nil, errGone(fmt.Errorf("lake table %s.%s is another one by now", l.Database, l.Table))
	}
	if _, err := table.SnapshotID(ctx, lakehouse.ScanOptions{Snapshot: snapshot}); fault.IsSetup(err) {
		return nil, errGone(err)
	}
	return l.open(ctx, table, snapshot)
}

// lakeSnapshot finds its table anew for each reading.
type lakeSnapshot struct {
	*lake
	pin *Pin
}

func (l *lake) Open(pin *Pin, _ *State) (Snapshot, error) { return lakeSnapshot{l, pin}, nil }

func (l lakeSnapshot) Read(ctx context.Context, ranges []cdc.Range) iter.Seq2[[]cdc.Message, error] {
	kept, err := l.reopen(ctx, l.pin)
	switch {
	case err != nil:
		return func(yield func([]cdc.Message, error) bool) { yield(nil, err) }
	case kept.IsChangelog():
		return offload.Stream(ctx, []*offload.Kept{kept}, ranges, max(l.batchBytes/6, minWindowBytes))
	}
	return kept.Current(ctx, ranges[0])
}
