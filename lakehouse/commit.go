package lakehouse

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"maps"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/lakehouse/internal/datafile"
	"sidereal/lakehouse/internal/schema"
	"sidereal/lakehouse/internal/snapshot"
)

// Change is what one commit does to a table.
type Change struct {
	// Columns are added to the table, or widen its columns of the same name, ignoring letter case.
	Columns []cdc.Column
	// Rows, which may be nil, yields records of Columns to append. The table's other columns are NULL.
	Rows iter.Seq2[arrow.RecordBatch, error]
	// Properties are set on the table.
	Properties map[string]string
	// Summary is added to the summary of the rows' snapshot.
	Summary map[string]string
}

// Commit applies a change at once and as a whole, provided that t is still the newest version, and
// otherwise returns ErrConflict. After any error the change may have been applied: load the table to see.
func (t *Table) Commit(ctx context.Context, change Change) (*Table, error) {
	next, err := t.commit(ctx, change)
	if errors.Is(err, fs.ErrNotExist) {
		// Missing files are a conflict if the whole table went with them.
		if _, gone := t.version.Confirm(ctx); gone != nil {
			err = gone
		} else {
			err = fault.Setupf("some of its files were deleted (%w); restore them, or delete the whole table", err)
		}
	}
	return next, t.blame(err)
}

// Confirm is for a writer that finds its rows committed already. It returns ErrConflict if the table
// has been deleted, and otherwise makes sure that every engine sees this version or a newer one.
func (t *Table) Confirm(ctx context.Context) (*Table, error) {
	version, err := t.version.Confirm(ctx)
	if err != nil {
		return nil, t.blame(err)
	}
	confirmed := *t
	confirmed.version = version
	return &confirmed, nil
}

func (t *Table) commit(ctx context.Context, change Change) (*Table, error) {
	metadata := t.version.Metadata
	if metadata.Version() != 2 || !metadata.PartitionSpec().IsUnpartitioned() {
		return nil, fault.Setupf("only unpartitioned tables of Iceberg format 2 are written; give the table a new name to start a new one")
	}
	fields, changed, err := t.fields.Evolve(change.Columns, metadata.LastColumnID())
	if err != nil {
		return nil, err
	}
	properties := iceberg.Properties{}
	maps.Copy(properties, change.Properties)
	if properties[schema.TypesProperty], err = fields.Types(); err != nil {
		return nil, err
	}
	updates := []table.Update{table.NewSetPropertiesUpdate(properties)}
	if changed && !fields.Iceberg().Equals(metadata.CurrentSchema()) {
		updates = append(updates, table.NewAddSchemaUpdate(fields.Iceberg()), table.NewSetCurrentSchemaUpdate(-1))
		if metadata, err = table.UpdateTableMetadata(metadata, updates, ""); err != nil {
			return nil, err
		}
	}
	next := *t
	next.fields = fields
	appended, err := next.appendRows(ctx, metadata, change)
	if err != nil {
		return nil, err
	}
	if next.version, err = t.version.Commit(ctx, append(updates, appended...)); err != nil {
		return nil, err
	}
	return &next, nil
}

// appendRows writes the files of the change's snapshot into a version that is being built, and
// returns the updates that make the snapshot current.
func (t *Table) appendRows(ctx context.Context, metadata table.Metadata, change Change) ([]table.Update, error) {
	if change.Rows == nil {
		return nil, nil
	}
	written := make(schema.Fields, len(change.Columns))
	for i, column := range change.Columns {
		written[i] = t.fields[t.fields.Index(column.Name)]
	}
	file, err := datafile.Write(ctx, t.folder, written, change.Rows)
	if err != nil || file == nil {
		return nil, err
	}
	manifests, err := t.currentManifests(ctx)
	if err != nil {
		return nil, err
	}
	added, manifests, err := snapshot.Append{
		Folder: t.folder, Metadata: metadata, Manifests: manifests, File: file, Summary: change.Summary,
	}.Write(ctx)
	if err != nil {
		return nil, err
	}
	t.manifests = manifests
	return []table.Update{
		table.NewAddSnapshotUpdate(added),
		table.NewSetSnapshotRefUpdate(table.MainBranch, added.SnapshotID, table.BranchRef, 0, 0, 0),
	}, nil
}

func (t *Table) currentManifests(ctx context.Context) ([]iceberg.ManifestFile, error) {
	if t.manifests != nil {
		return t.manifests, nil
	}
	return snapshot.Manifests(ctx, t.folder, t.version.Metadata.CurrentSnapshot())
}
