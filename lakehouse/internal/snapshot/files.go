package snapshot

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"

	"sidereal/internal/pulse"
	"sidereal/lakehouse/internal/store"
)

// Manifests returns the manifests of a snapshot, and none for nil.
func Manifests(ctx context.Context, folder store.Folder, snapshot *table.Snapshot) ([]iceberg.ManifestFile, error) {
	if snapshot == nil {
		return nil, nil
	}
	list, err := folder.Read(ctx, snapshot.ManifestList)
	if err != nil {
		return nil, err
	}
	manifests, err := iceberg.ReadManifestList(bytes.NewReader(list))
	if err != nil {
		return nil, fmt.Errorf("manifest list %s: %w", snapshot.ManifestList, err)
	}
	return manifests, nil
}

// withLiveFiles returns a new slice without the manifests that only record deletions.
func withLiveFiles(manifests []iceberg.ManifestFile) []iceberg.ManifestFile {
	return slices.DeleteFunc(slices.Clone(manifests), func(m iceberg.ManifestFile) bool { return !m.HasAddedFiles() && !m.HasExistingFiles() })
}

// File is a data file or a delete file of a snapshot.
type File struct {
	iceberg.DataFile
	// Sequence is the data sequence number: that of the commit which brought the file's rows.
	Sequence int64
	manifest string
}

// Inventory lists a snapshot's live files, without column statistics. It is never modified.
type Inventory struct {
	// Data and Deletes are in the order of their commits, and within one, of their locations.
	Data, Deletes []File
	byManifest    map[string][]File
}

// Take makes the inventory of a snapshot's manifests. It reads only those that are not in an earlier one, which may be nil.
func Take(ctx context.Context, folder store.Folder, manifests []iceberg.ManifestFile, earlier *Inventory) (*Inventory, error) {
	return take(ctx, folder, manifests, earlier, func(iceberg.DataFile) bool { return true })
}

// Select makes an inventory of only the files that pass a test, which sees their statistics and is called concurrently.
// It must not serve as an earlier one.
func Select(ctx context.Context, folder store.Folder, manifests []iceberg.ManifestFile, wanted func(iceberg.DataFile) bool) (*Inventory, error) {
	return take(ctx, folder, manifests, nil, wanted)
}

func take(ctx context.Context, folder store.Folder, manifests []iceberg.ManifestFile, earlier *Inventory, wanted func(iceberg.DataFile) bool) (*Inventory, error) {
	manifests = withLiveFiles(manifests)
	files := make([][]File, len(manifests))
	fetches, ctx := errgroup.WithContext(ctx)
	fetches.SetLimit(manifestsFetched)
	for i, manifest := range manifests {
		if earlier != nil && earlier.byManifest[manifest.FilePath()] != nil {
			files[i] = earlier.byManifest[manifest.FilePath()]
			continue
		}
		fetches.Go(func() error {
			pulse.Beat(ctx)
			content, err := folder.Read(ctx, manifest.FilePath())
			if err != nil {
				return err
			}
			return eachLiveEntry(manifest, content, func(entry iceberg.ManifestEntry) error {
				if wanted(entry.DataFile()) {
					files[i] = append(files[i], File{iceberg.DataFileWithoutColumnStats(entry.DataFile()), entry.SequenceNum(), manifest.FilePath()})
				}
				return nil
			})
		})
	}
	if err := fetches.Wait(); err != nil {
		return nil, err
	}
	inventory := &Inventory{byManifest: make(map[string][]File, len(manifests))}
	for i, manifest := range manifests {
		if inventory.byManifest[manifest.FilePath()] = files[i]; manifest.ManifestContent() == iceberg.ManifestContentData {
			inventory.Data = append(inventory.Data, files[i]...)
		} else {
			inventory.Deletes = append(inventory.Deletes, files[i]...)
		}
	}
	for _, files := range [][]File{inventory.Data, inventory.Deletes} {
		slices.SortFunc(files, func(a, b File) int {
			return cmp.Or(cmp.Compare(a.Sequence, b.Sequence), cmp.Compare(a.FilePath(), b.FilePath()))
		})
	}
	return inventory, nil
}

func eachLiveEntry(manifest iceberg.ManifestFile, content []byte, visit func(iceberg.ManifestEntry) error) error {
	reader, err := iceberg.NewManifestReader(manifest, bytes.NewReader(content))
	if err != nil {
		return fmt.Errorf("manifest %s: %w", manifest.FilePath(), err)
	}
	defer func() { _ = reader.Close() }()
	var live int32
	for {
		entry, err := reader.ReadEntry()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return fmt.Errorf("manifest %s: %w", manifest.FilePath(), err)
		}
		if entry.Status() == iceberg.EntryStatusDELETED {
			continue
		}
		live++
		if err := visit(entry); err != nil {
			return err
		}
	}
	// Avro has no end marker, so a file that was cut short can look complete.
	if listed := manifest.AddedDataFiles() + manifest.ExistingDataFiles(); live < listed {
		return fmt.Errorf("manifest %s holds %d of its %d files", manifest.FilePath(), live, listed)
	}
	return nil
}
