// Package snapshot writes and reads the manifests that say which files an Iceberg snapshot holds.
//
// It appends with iceberg-go's manifest writers rather than its transactions, which read the parent's
// manifest list on every commit and merge all small manifests into one that keeps growing.
package snapshot

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"sidereal/internal/pulse"
	"sidereal/lakehouse/internal/store"
)

// formatVersion is the Iceberg format of everything written here.
const formatVersion = 2

// Base is the table that a snapshot is added to.
type Base struct {
	Folder store.Folder
	// Metadata is the table before the snapshot, with the schema that the new files are written in.
	Metadata table.Metadata
	// Manifests are those of the current snapshot, newest first.
	Manifests []iceberg.ManifestFile
}

// Edit is what one snapshot does. It may do nothing.
type Edit struct {
	Operation table.Operation
	// Add has new files. One whose Sequence is 0 gets the snapshot's.
	Add []File
	// Remove has files from an Inventory of the base.
	Remove []File
	// Merge has manifests of the base whose files move to new ones.
	Merge []iceberg.ManifestFile
	// Summary is added to the snapshot's.
	Summary map[string]string
}

// manifestKind is what all files of one manifest share.
type manifestKind struct {
	content iceberg.ManifestContent
	spec    int32
}

func kindOf(file File) manifestKind {
	if file.ContentType() == iceberg.EntryContentData {
		return manifestKind{iceberg.ManifestContentData, file.SpecID()}
	}
	return manifestKind{iceberg.ManifestContentDeletes, file.SpecID()}
}

func kindOfManifest(m iceberg.ManifestFile) manifestKind {
	return manifestKind{m.ManifestContent(), m.PartitionSpecID()}
}

// Apply stores the manifests of an edit. It returns the snapshot to commit, and its manifests.
func (b Base) Apply(ctx context.Context, edit Edit) (*table.Snapshot, []iceberg.ManifestFile, error) {
	snapshot := b.newSnapshot()
	snapshot.Summary = b.summary(edit)
	var kinds []manifestKind
	for _, file := range slices.Concat(edit.Add, edit.Remove) {
		if !slices.Contains(kinds, kindOf(file)) {
			kinds = append(kinds, kindOf(file))
		}
	}
	for _, manifest := range edit.Merge {
		if !slices.Contains(kinds, kindOfManifest(manifest)) {
			kinds = append(kinds, kindOfManifest(manifest))
		}
	}
	manifests := withLiveFiles(b.Manifests)
	for _, kind := range kinds {
		written, replaced, err := b.editKind(ctx, snapshot, kind, edit, manifests)
		if err != nil {
			return nil, nil, err
		}
		manifests = append(written, slices.DeleteFunc(manifests, func(m iceberg.ManifestFile) bool { return replaced[m.FilePath()] })...)
	}
	return b.writeList(ctx, snapshot, manifests)
}

// editKind returns the new manifests of one kind, newest first, and the locations of those that they replace.
func (b Base) editKind(ctx context.Context, snapshot *table.Snapshot, kind manifestKind, edit Edit, manifests []iceberg.ManifestFile) ([]iceberg.ManifestFile, map[string]bool, error) {
	replaced, toRemove := map[string]bool{}, map[string]bool{}
	for _, file := range edit.Remove {
		if kindOf(file) == kind {
			replaced[file.manifest], toRemove[file.FilePath()] = true, true
		}
	}
	old := slices.DeleteFunc(slices.Clone(manifests), func(m iceberg.ManifestFile) bool { return kindOfManifest(m) != kind })
	for _, manifest := range slices.Concat(old[:mergeCount(old)], edit.Merge) {
		if kindOfManifest(manifest) == kind {
			replaced[manifest.FilePath()] = true
		}
	}
	old = slices.DeleteFunc(old, func(m iceberg.ManifestFile) bool { return !replaced[m.FilePath()] })
	out := &manifestSeries{Base: b, snapshot: snapshot, kind: kind}
	if err := eachEntryOf(ctx, b.Folder, old, func(entry iceberg.ManifestEntry) error {
		if location := entry.DataFile().FilePath(); toRemove[location] {
			delete(toRemove, location)
			return out.write(ctx, (*iceberg.ManifestWriter).Delete, entry)
		}
		return out.write(ctx, (*iceberg.ManifestWriter).Existing, entry)
	}); err != nil {
		return nil, nil, err
	}
	for location := range toRemove {
		return nil, nil, fmt.Errorf("file %s is to be removed, but is not where its inventory says", location)
	}
	for _, file := range edit.Add {
		if kindOf(file) != kind {
			continue
		}
		var sequence *int64
		if file.Sequence > 0 {
			sequence = &file.Sequence
		}
		if err := out.write(ctx, (*iceberg.ManifestWriter).Add, iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &snapshot.SnapshotID, sequence, nil, file.DataFile)); err != nil {
			return nil, nil, err
		}
	}
	err := out.finish(ctx)
	return out.done, replaced, err
}

func (b Base) newSnapshot() *table.Snapshot {
	snapshot := &table.Snapshot{
		SnapshotID:     1 + rand.Int64N(math.MaxInt64),
		SequenceNumber: b.Metadata.LastSequenceNumber() + 1,
		// Iceberg refuses a history that runs backwards, as it would after a host with a fast clock.
		TimestampMs: max(time.Now().UnixMilli(), b.Metadata.LastUpdatedMillis()),
		SchemaID:    new(b.Metadata.CurrentSchema().ID),
	}
	if parent := b.Metadata.CurrentSnapshot(); parent != nil {
		snapshot.ParentSnapshotID = new(parent.SnapshotID)
	}
	return snapshot
}

// manifestSeries writes entries into as many manifests as they need.
type manifestSeries struct {
	Base
	snapshot *table.Snapshot
	kind     manifestKind
	// done has the newest first.
	done []iceberg.ManifestFile

	writer  *iceberg.ManifestWriter
	content bytes.Buffer
	entries int
}

func (s *manifestSeries) write(ctx context.Context, add func(*iceberg.ManifestWriter, iceberg.ManifestEntry) error, entry iceberg.ManifestEntry) (err error) {
	if s.writer == nil {
		spec := s.Metadata.PartitionSpecByID(int(s.kind.spec))
		if spec == nil {
			return fmt.Errorf("file %s has the partition spec %d, which its table lacks", entry.DataFile().FilePath(), s.kind.spec)
		}
		if s.writer, err = iceberg.NewManifestWriter(formatVersion, &s.content, *spec, s.Metadata.CurrentSchema(), s.snapshot.SnapshotID,
			iceberg.WithManifestWriterContent(s.kind.content)); err != nil {
			return err
		}
	}
	if err := add(s.writer, entry); err != nil {
		return err
	}
	if s.entries++; s.entries < largestManifest {
		return nil
	}
	return s.finish(ctx)
}

// finish stores the manifest that is open, if one is.
func (s *manifestSeries) finish(ctx context.Context) error {
	if s.writer == nil {
		return nil
	}
	if err := s.writer.Close(); err != nil {
		return err
	}
	location, err := s.Folder.Write(ctx, "metadata/"+uuid.NewString()+"-m0.avro", s.content.Bytes())
	if err != nil {
		return err
	}
	manifest, err := s.writer.ToManifestFile(location, int64(s.content.Len()), iceberg.WithManifestFileContent(s.kind.content))
	s.done, s.writer, s.content, s.entries = slices.Insert(s.done, 0, manifest), nil, bytes.Buffer{}, 0
	pulse.Beat(ctx)
	return err
}

// writeList completes a snapshot.
func (b Base) writeList(ctx context.Context, snapshot *table.Snapshot, manifests []iceberg.ManifestFile) (*table.Snapshot, []iceberg.ManifestFile, error) {
	for i, manifest := range manifests {
		manifests[i] = withEmptyBounds(manifest)
	}
	var list bytes.Buffer
	err := iceberg.WriteManifestList(formatVersion, &list, snapshot.SnapshotID, snapshot.ParentSnapshotID, &snapshot.SequenceNumber, 0, manifests)
	if err != nil {
		return nil, nil, err
	}
	name := fmt.Sprintf("metadata/snap-%d.avro", snapshot.SnapshotID)
	if snapshot.ManifestList, err = b.Folder.Write(ctx, name, list.Bytes()); err != nil {
		return nil, nil, err
	}
	// Only the list as written has the new manifests' sequence numbers.
	manifests, err = iceberg.ReadManifestList(&list)
	return snapshot, manifests, err
}
