package lakehouse

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/apache/iceberg-go/table"

	"sidereal/lakehouse/internal/upkeep"
)

// mayForget is false for a table that says that its files are shared, by Iceberg's own property.
func (u *upkeeper) mayForget() bool {
	return u.table.version.Metadata.Properties().GetBool("gc.enabled", true)
}

// expire moves old snapshots from the metadata to a history file. It deletes nothing.
func (u *upkeeper) expire(ctx context.Context) error {
	horizon := time.Now().Add(-u.History)
	ids := upkeep.Expirable(u.table.version.Metadata, u.Snapshots, horizon)
	if len(ids) == 0 || !u.mayForget() || len(ids) < u.Snapshots/4 && !u.Thorough && !u.Sweep {
		return nil
	}
	if !u.DryRun {
		saved := map[int64]bool{}
		for _, id := range ids {
			saved[id] = true
		}
		if err := upkeep.SaveHistory(ctx, u.table.folder, u.table.version.Metadata, saved); err != nil {
			return err
		}
		if err := u.commit(ctx, func(tx *transaction) error {
			// One may have been tagged since.
			ids = slices.DeleteFunc(upkeep.Expirable(tx.base.Metadata, u.Snapshots, horizon), func(id int64) bool { return !saved[id] })
			if len(ids) == 0 {
				return upkeep.ErrOvertaken
			}
			tx.update(table.NewRemoveSnapshotsUpdate(ids, false))
			return nil
		}); err != nil {
			return err
		}
	}
	u.report.SnapshotsExpired += len(ids)
	return nil
}

// pastSnapshots yields the expired snapshots that still have their files and were current at a time or later, the oldest first.
// The metadata may have one of them too.
func (t *Table) pastSnapshots(ctx context.Context, since time.Time) iter.Seq2[upkeep.Past, error] {
	var last swept
	if err := readRecord(t.version.Metadata, sweptProperty, &last); err != nil {
		return func(yield func(upkeep.Past, error) bool) { yield(upkeep.Past{}, err) }
	}
	return upkeep.History(ctx, t.folder, t.version.Metadata.TableUUID(), later(since, last.Horizon))
}
