package prune

import (
	"context"
	"slices"
	"sync"

	"github.com/apache/iceberg-go"

	"sidereal/lakehouse/internal/snapshot"
	"sidereal/lakehouse/internal/store"
)

// locationFieldID is that of the column in which a position delete file names data files.
const locationFieldID = 2147483546

// Files returns the data files of a snapshot's manifests that may hold a matching row, the delete files that may
// name one of those, and how many data files it left out.
func (p *Pruner) Files(ctx context.Context, folder store.Folder, manifests []iceberg.ManifestFile) (_ *snapshot.Inventory, skipped int, err error) {
	var mutex sync.Mutex
	reaches := map[string]reach{}
	inventory, err := snapshot.Select(ctx, folder, manifests, func(file iceberg.DataFile) bool {
		needed := p.NeedsFile(file)
		mutex.Lock()
		defer mutex.Unlock()
		if needed && file.ContentType() == iceberg.EntryContentPosDeletes {
			reaches[file.FilePath()] = reachOf(file)
		} else if !needed && file.ContentType() == iceberg.EntryContentData {
			skipped++
		}
		return needed
	})
	if err != nil {
		return nil, 0, err
	}
	locations := make([]string, len(inventory.Data))
	for i, file := range inventory.Data {
		locations[i] = file.FilePath()
	}
	slices.Sort(locations)
	deletes := slices.DeleteFunc(slices.Clone(inventory.Deletes), func(file snapshot.File) bool { return !reaches[file.FilePath()].includesAny(locations) })
	return &snapshot.Inventory{Data: inventory.Data, Deletes: deletes}, skipped, nil
}

// reach bounds the locations that a delete file names. An empty upper is no bound.
type reach struct{ lower, upper string }

func reachOf(file iceberg.DataFile) reach {
	if only := file.ReferencedDataFile(); only != nil {
		return reach{*only, *only}
	}
	return reach{string(file.LowerBoundValues()[locationFieldID]), string(file.UpperBoundValues()[locationFieldID])}
}

func (r reach) includesAny(sorted []string) bool {
	i, _ := slices.BinarySearch(sorted, r.lower)
	return i < len(sorted) && (r.upper == "" || sorted[i] <= r.upper)
}
