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

// mergeCount returns how many of the newest manifests, which are all of one kind, join the manifest of one more commit.
func mergeCount(manifests []iceberg.ManifestFile) int {
	count := 0
	for size := mergeFanIn; size <= largestManifest; size *= mergeFanIn {
		end := count
		for end < len(manifests) && int(manifests[end].AddedDataFiles()+manifests[end].ExistingDataFiles()) < size {
			end++
		}
		if end-count < mergeFanIn-1 {
			break
		}
		count = end
	}
	return count
}

// Crowded returns the manifests that are less than half full, of each kind that has at least a number of them.
func Crowded(manifests []iceberg.ManifestFile, least int) []iceberg.ManifestFile {
	sparse := slices.DeleteFunc(withLiveFiles(manifests), func(m iceberg.ManifestFile) bool {
		return m.AddedDataFiles()+m.ExistingDataFiles() >= largestManifest/2
	})
	counts := map[manifestKind]int{}
	for _, manifest := range sparse {
		counts[kindOfManifest(manifest)]++
	}
	return slices.DeleteFunc(sparse, func(m iceberg.ManifestFile) bool { return counts[kindOfManifest(m)] < least })
}

// eachEntryOf visits the live entries of manifests, which come newest first, from the oldest manifest on.
func eachEntryOf(ctx context.Context, folder store.Folder, manifests []iceberg.ManifestFile, visit func(iceberg.ManifestEntry) error) error {
	manifests = slices.Clone(manifests)
	slices.Reverse(manifests)
	for some := range slices.Chunk(manifests, manifestsFetched) {
		contents := make([][]byte, len(some))
		fetches, ctx := errgroup.WithContext(ctx)
		for i, manifest := range some {
			fetches.Go(func() (err error) {
				contents[i], err = folder.Read(ctx, manifest.FilePath())
				return err
			})
		}
		if err := fetches.Wait(); err != nil {
			return err
		}
		for i, manifest := range some {
			if err := eachLiveEntry(manifest, contents[i], visit); err != nil {
				return err
			}
		}
	}
	return nil
}
