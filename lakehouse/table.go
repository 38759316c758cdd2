package lakehouse

import (
	"context"
	"fmt"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"sidereal/cdc"
	"sidereal/lakehouse/internal/catalog"
	"sidereal/lakehouse/internal/schema"
	"sidereal/lakehouse/internal/store"
)

var (
	// ErrNoTable says that a table does not exist.
	ErrNoTable = catalog.ErrNoTable
	// ErrConflict says that a table was changed, created or deleted since it was loaded.
	ErrConflict = catalog.ErrConflict
)

// Table is one version of a table. It is never modified: a commit returns the next one.
type Table struct {
	// label names the table in errors.
	label   string
	folder  store.Folder
	version *catalog.Version
	fields  schema.Fields
	// manifests are those of the current snapshot if this process committed it, and otherwise nil.
	manifests []iceberg.ManifestFile
	// reload returns the newest version.
	reload func(context.Context) (*Table, error)
}

// Load returns a table's newest version, or ErrNoTable.
func (w *Warehouse) Load(ctx context.Context, database, name string) (*Table, error) {
	t, err := w.locate(database, name)
	if err != nil {
		return nil, err
	}
	if t.version, err = catalog.Load(ctx, w.store, t.folder.Key); err != nil {
		return nil, t.blame(err)
	}
	t.folder.Location = t.version.Metadata.Location()
	if t.fields, err = schema.Of(t.version.Metadata); err != nil {
		return nil, t.blame(err)
	}
	return t, nil
}

// Draft returns a table that does not exist until its first commit.
func (w *Warehouse) Draft(database, name string, columns []cdc.Column) (*Table, error) {
	t, err := w.locate(database, name)
	if err != nil {
		return nil, err
	}
	first, err := t.fields.Evolve(columns, 0)
	if err != nil {
		return nil, t.blame(err)
	}
	metadata, err := table.NewMetadata(first.Fields.Iceberg(), iceberg.UnpartitionedSpec, table.UnsortedSortOrder, t.folder.Location,
		iceberg.Properties{
			table.PropertyFormatVersion:          "2",
			table.MetadataPreviousVersionsMaxKey: "20",
			table.ParquetCompressionKey:          "zstd",
		})
	if err != nil {
		return nil, t.blame(err)
	}
	// iceberg-go numbers the fields of a new table in its own way.
	numbered, err := schema.Of(metadata)
	if err != nil {
		return nil, t.blame(err)
	}
	for i := range numbered {
		numbered[i].Type = first.Fields[i].Type
	}
	t.fields, t.version = numbered, catalog.Draft(w.store, t.folder.Key, metadata)
	return t, nil
}

func (w *Warehouse) locate(database, name string) (*Table, error) {
	key, err := tableFolder(database, name)
	if err != nil {
		return nil, err
	}
	return &Table{
		label:  "lake table " + database + "." + name,
		folder: store.Folder{Store: w.store, Key: key, Location: w.store.URL(key)},
		reload: func(ctx context.Context) (*Table, error) { return w.Load(ctx, database, name) },
	}, nil
}

// UUID differs between tables that had the same name.
func (t *Table) UUID() string { return t.version.Metadata.TableUUID().String() }

// Property returns a table property, or "".
func (t *Table) Property(name string) string { return t.version.Metadata.Properties()[name] }

// Columns returns the table's columns in a new slice.
func (t *Table) Columns() []cdc.Column { return t.fields.Columns() }

// MetadataBytes returns the size of the version's file, with which the memory that it holds grows.
func (t *Table) MetadataBytes() int { return t.version.Bytes }

func (t *Table) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", t.label, err)
}
