package snapshot

import (
	"context"
	"slices"

	"github.com/apache/iceberg-go"
	"golang.org/x/sync/errgroup"

	"sidereal/lakehouse/internal/store"
)

// Manifests merge as the digits of a counter carry: 16 of one file become one of 16, and 16 of those
// one of 256. An entry is so rewritten at most three times, however many commits follow.
const (
	mergeFanIn       = 16
	largestManifest  = mergeFanIn * mergeFanIn * mergeFanIn
	manifestsFetched = 8
)

// mergeCount returns how many of the newest manifests join the manifest of one more file.
func mergeCount(manifests []iceberg.ManifestFile, specID int) int {
	count := 0
	for size := mergeFanIn; size <= largestManifest; size *= mergeFanIn {
		end := count
		for end < len(manifests) && mergeable(manifests[end], specID, size) {
			end++
		}
		if end-count < mergeFanIn-1 {
			break
		}
		count = end
	}
	return count
}

func mergeable(m iceberg.ManifestFile, specID, belowFiles int) bool {
	return m.ManifestContent() == iceberg.ManifestContentData && int(m.PartitionSpecID()) == specID &&
		int(m.AddedDataFiles()+m.ExistingDataFiles()) < belowFiles
}

// copyEntries writes the live entries of manifests, which come newest first, in the order of their commits.
func copyEntries(ctx context.Context, folder store.Folder, manifests []iceberg.ManifestFile, to *iceberg.ManifestWriter) error {
	contents := make([][]byte, len(manifests))
	fetches, ctx := errgroup.WithContext(ctx)
	fetches.SetLimit(manifestsFetched)
	for i, manifest := range manifests {
		fetches.Go(func() (err error) {
			contents[i], err = folder.Read(ctx, manifest.FilePath())
			return err
		})
	}
	if err := fetches.Wait(); err != nil {
		return err
	}
	for i, manifest := range slices.Backward(manifests) {
		if err := eachLiveEntry(manifest, contents[i], to.Existing); err != nil {
			return err
		}
	}
	return nil
}
