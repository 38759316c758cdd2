package lakehouse

import (
	"context"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"sidereal/lakehouse/internal/schema"
	"sidereal/lakehouse/internal/snapshot"
	"sidereal/lakehouse/internal/store"
)

// AddFile commits a change's columns, and a data or delete file that a test writes as another engine would.
func (t *Table) AddFile(ctx context.Context, change Change, write func(store.Folder, schema.Fields) iceberg.DataFile) (*Table, error) {
	return t.transact(ctx, change, func(tx *transaction) error {
		return tx.add(ctx, snapshot.Edit{Operation: table.OpOverwrite, Add: []snapshot.File{{DataFile: write(t.folder, tx.Fields)}}})
	})
}

// DropSnapshots expires snapshots as another engine would, without saving them.
func (t *Table) DropSnapshots(ctx context.Context, ids ...int64) (*Table, error) {
	return t.transactAsIs(ctx, func(tx *transaction) error {
		tx.update(table.NewRemoveSnapshotsUpdate(ids, false))
		return nil
	})
}

// Through returns the table with its store wrapped.
func (t *Table) Through(wrap func(store.Store) store.Store) *Table {
	wrapped := *t
	wrapped.folder.Store = wrap(t.folder.Store)
	return &wrapped
}
