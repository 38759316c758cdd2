// Package snapshot writes and reads the manifests that say which files an Iceberg snapshot holds.
//
// It appends with iceberg-go's manifest writers rather than its transactions, which read the parent's
// manifest list on every commit and merge all small manifests into one that keeps growing.
package snapshot

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"sidereal/lakehouse/internal/store"
)

// formatVersion is the Iceberg format of everything written here.
const formatVersion = 2

// Append describes a snapshot that adds one file to an unpartitioned table.
type Append struct {
	Folder store.Folder
	// Metadata is the table before the snapshot, with the schema that the file was written in.
	Metadata table.Metadata
	// Manifests are those of the current snapshot, newest first.
	Manifests []iceberg.ManifestFile
	File      iceberg.DataFile
	Summary   map[string]string
}

// Write stores the manifests and their list. It returns the snapshot to commit, and its manifests.
func (a Append) Write(ctx context.Context) (*table.Snapshot, []iceberg.ManifestFile, error) {
	parent := a.Metadata.CurrentSnapshot()
	snapshot := &table.Snapshot{
		SnapshotID:     1 + rand.Int64N(math.MaxInt64),
		SequenceNumber: a.Metadata.LastSequenceNumber() + 1,
		// Iceberg refuses a history that runs backwards, as it would after a host with a fast clock.
		TimestampMs: max(time.Now().UnixMilli(), a.Metadata.LastUpdatedMillis()),
		SchemaID:    new(a.Metadata.CurrentSchema().ID),
		Summary:     a.summary(parent),
	}
	if parent != nil {
		snapshot.ParentSnapshotID = &parent.SnapshotID
	}
	merged := mergeCount(a.Manifests, a.Metadata.DefaultPartitionSpec())
	manifest, err := a.writeManifest(ctx, snapshot.SnapshotID, a.Manifests[:merged])
	if err != nil {
		return nil, nil, err
	}
	var list bytes.Buffer
	err = iceberg.WriteManifestList(formatVersion, &list, snapshot.SnapshotID, snapshot.ParentSnapshotID,
		&snapshot.SequenceNumber, 0, append([]iceberg.ManifestFile{manifest}, a.Manifests[merged:]...))
	if err != nil {
		return nil, nil, err
	}
	name := fmt.Sprintf("metadata/snap-%d.avro", snapshot.SnapshotID)
	if snapshot.ManifestList, err = a.Folder.Write(ctx, name, list.Bytes()); err != nil {
		return nil, nil, err
	}
	// Only the list as written has the new manifest's sequence numbers.
	manifests, err := iceberg.ReadManifestList(&list)
	return snapshot, manifests, err
}

// writeManifest stores one manifest with the live files of the merged ones, and then the new file.
func (a Append) writeManifest(ctx context.Context, snapshotID int64, merged []iceberg.ManifestFile) (iceberg.ManifestFile, error) {
	var out bytes.Buffer
	writer, err := iceberg.NewManifestWriter(formatVersion, &out, a.Metadata.PartitionSpec(), a.Metadata.CurrentSchema(), snapshotID)
	if err != nil {
		return nil, err
	}
	if err := copyEntries(ctx, a.Folder, merged, writer); err != nil {
		return nil, err
	}
	if err := writer.Add(iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &snapshotID, nil, nil, a.File)); err != nil {
		return nil, err
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	location, err := a.Folder.Write(ctx, "metadata/"+uuid.NewString()+"-m0.avro", out.Bytes())
	if err != nil {
		return nil, err
	}
	return writer.ToManifestFile(location, int64(out.Len()))
}

// summary has the counts that engines show and plan by.
func (a Append) summary(parent *table.Snapshot) *table.Summary {
	properties := iceberg.Properties{}
	maps.Copy(properties, a.Summary)
	for name, added := range map[string]int64{
		"data-files": 1, "records": a.File.Count(), "files-size": a.File.FileSizeBytes(),
		"delete-files": 0, "position-deletes": 0, "equality-deletes": 0,
	} {
		if added > 0 {
			properties["added-"+name] = strconv.FormatInt(added, 10)
		}
		if before, known := total(parent, "total-"+name); known {
			properties["total-"+name] = strconv.FormatInt(before+added, 10)
		}
	}
	return &table.Summary{Operation: table.OpAppend, Properties: properties}
}

func total(snapshot *table.Snapshot, name string) (count int64, known bool) {
	if snapshot == nil {
		return 0, true
	}
	if snapshot.Summary == nil {
		return 0, false
	}
	count, err := strconv.ParseInt(snapshot.Summary.Properties[name], 10, 64)
	return count, err == nil
}
