package catalog

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/apache/iceberg-go/table"

	"sidereal/lakehouse/internal/store"
)

// retired replaces a version that has left the metadata log. Keeping them all takes space that grows
// with the square of the commits, and deleting one would let a writer that slept take its number again.
var retired = []byte(`{"retired":"newer versions replace this one; the file keeps its number taken"}` + "\n")

// headLength is enough of a version file to include the table's UUID.
const headLength = 512

// serverless is the catalog that needs no server. A table's versions are the files
// metadata/v1.metadata.json, v2 and so on, as in Iceberg's Hadoop catalog. Whoever creates the next
// one has committed; version-hint.text only says where to start looking.
type serverless struct{ store store.Store }

func (c serverless) String() string { return c.store.URL("") }

func (serverless) CheckName(Name) error { return nil }

func (serverless) Close() {}

func (c serverless) Databases(ctx context.Context) ([]string, error) { return c.folders(ctx, "") }

func (c serverless) Tables(ctx context.Context, database string) ([]string, error) {
	folders, err := c.folders(ctx, database)
	if err != nil {
		return nil, err
	}
	var tables []string
	for _, name := range folders {
		number, _, err := c.files(Name{database, name}).newest(ctx)
		if err != nil {
			return nil, err
		}
		if number > 0 {
			tables = append(tables, name)
		}
	}
	return tables, nil
}

func (c serverless) folders(ctx context.Context, parent string) ([]string, error) {
	entries, err := c.store.List(ctx, parent, "")
	var names []string
	for _, entry := range entries {
		if name, isFolder := strings.CutSuffix(entry, "/"); isFolder && name != claimsFolder && fs.ValidPath(name) && name != "." {
			names = append(names, name)
		}
	}
	return names, err
}

func (c serverless) files(name Name) versionFiles {
	return versionFiles{c.store, name.Database + "/" + name.Table}
}

func (c serverless) Draft(name Name, at func(location string) (table.Metadata, error)) (*Version, error) {
	files := c.files(name)
	metadata, err := at(c.store.URL(files.folder))
	if err != nil {
		return nil, err
	}
	return numbered{files: files}.version(metadata, nil), nil
}

func (c serverless) Load(ctx context.Context, name Name) (*Version, error) {
	if err := (claims{store: c.store}).check(ctx, name); err != nil {
		return nil, err
	}
	files := c.files(name)
	number, hinted, err := files.newest(ctx)
	if err != nil {
		return nil, err
	}
	if number == 0 {
		return nil, cmp.Or(files.checkUnused(ctx), ErrNoTable)
	}
	key := files.key(number)
	data, err := c.store.Get(ctx, key)
	if errors.Is(err, fs.ErrNotExist) || bytes.Equal(data, retired) {
		return nil, files.explainLoss(ctx, number)
	}
	if err != nil {
		return nil, err
	}
	metadata, err := table.ParseMetadataBytes(data)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", c.store.URL(key), err)
	}
	return numbered{files: files, number: number, hinted: hinted}.version(metadata, data), nil
}

// numbered is a version's place in the serverless catalog.
type numbered struct {
	files versionFiles
	// number is 0 for a table that is not stored yet.
	number int
	head   []byte
	hinted bool
}

func (v numbered) version(metadata table.Metadata, data []byte) *Version {
	v.head = bytes.Clone(data[:min(len(data), headLength)])
	version := &Version{Metadata: metadata, Bytes: len(data), place: v,
		Folder: store.Folder{Store: v.files.store, Key: v.files.folder, Location: metadata.Location()}}
	if v.number > 0 {
		version.File = v.files.store.URL(v.files.key(v.number))
	}
	return version
}

func (numbered) stage(_ context.Context, draft *Version) (*Version, error) { return draft, nil }

// commit asserts all of a version at once, since only one successor of it can ever be stored.
func (v numbered) commit(ctx context.Context, base *Version, updates []table.Update) (*Version, error) {
	metadata, err := table.UpdateTableMetadata(base.Metadata, updates, base.File)
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(metadata)
	if err != nil {
		return nil, err
	}
	next := numbered{files: v.files, number: v.number + 1, hinted: true}
	if err := v.claimSuccessor(ctx, data); err != nil {
		return nil, err
	}
	if err := v.files.advanceHint(ctx, next.number); err != nil {
		return nil, err
	}
	logged := metadata.Properties().GetInt(table.MetadataPreviousVersionsMaxKey, table.MetadataPreviousVersionsMaxDefault)
	if oldest := next.number - max(logged, 1); oldest > 1 {
		// A failure costs only the space of one version.
		_ = v.files.store.Put(ctx, v.files.key(oldest-1), retired)
	}
	return next.version(metadata, data), nil
}

// claimSuccessor creates the next version file. Its number is also free when the table has been
// deleted, so v must be there before, and still be there afterwards.
func (v numbered) claimSuccessor(ctx context.Context, data []byte) error {
	if err := v.checkStored(ctx); err != nil {
		return err
	}
	key := v.files.key(v.number + 1)
	if err := v.files.store.Create(ctx, key, data); errors.Is(err, fs.ErrExist) {
		return ErrConflict
	} else if err != nil {
		return err
	}
	err := v.checkStored(ctx)
	if errors.Is(err, ErrConflict) {
		if err := v.files.store.Delete(ctx, key); err != nil {
			return err
		}
	}
	return err
}

// confirm completes the work of a writer that died between its version file and the hint.
func (v numbered) confirm(ctx context.Context, base *Version) (*Version, error) {
	if err := v.checkStored(ctx); err != nil {
		return nil, err
	}
	if v.hinted {
		return base, nil
	}
	if err := v.files.advanceHint(ctx, v.number); err != nil {
		return nil, err
	}
	confirmed := *base
	v.hinted = true
	confirmed.place = v
	return &confirmed, nil
}

// checkStored returns ErrConflict if v's file is missing, or belongs to another table of the same name.
func (v numbered) checkStored(ctx context.Context) error {
	if v.number == 0 {
		return nil
	}
	head, err := v.files.head(ctx, v.number)
	if err == nil && !bytes.Equal(head, v.head) && !bytes.Equal(head, retired) {
		return ErrConflict
	}
	return err
}
