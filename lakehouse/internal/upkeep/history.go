package upkeep

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"
	"time"

	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"sidereal/internal/fault"
	"sidereal/lakehouse/internal/snapshot"
	"sidereal/lakehouse/internal/store"
)

const (
	historyFormat = 1
	historyPrefix = "history-"
)

// Expirable returns the snapshots that a table can do without. It keeps an unbroken line of at most count
// from the current one back to horizon, what tags and branches name, and what only a branch leads to.
func Expirable(metadata table.Metadata, count int, horizon time.Time) (ids []int64) {
	kept, inMain := map[int64]bool{}, map[int64]bool{}
	keeping := true
	for s := range snapshot.Lineage(metadata, metadata.CurrentSnapshot()) {
		kept[s.SnapshotID], inMain[s.SnapshotID] = keeping, true
		// Its parent was current until it came.
		keeping = keeping && len(inMain) < count && s.TimestampMs > horizon.UnixMilli()
	}
	for _, ref := range metadata.Refs() {
		kept[ref.SnapshotID] = true
		for s := range snapshot.Lineage(metadata, metadata.SnapshotByID(ref.SnapshotID)) {
			if ref.SnapshotRefType != table.BranchRef || inMain[s.SnapshotID] {
				break
			}
			kept[s.SnapshotID] = true
		}
	}
	for _, s := range metadata.Snapshots() {
		// One outside the main line may be staged, and is given its time.
		if !kept[s.SnapshotID] && (inMain[s.SnapshotID] || s.TimestampMs <= horizon.UnixMilli()) {
			ids = append(ids, s.SnapshotID)
		}
	}
	return ids
}

// Past is a snapshot with the span in which it was current, in Unix milliseconds. Until is not part of it.
type Past struct {
	From     int64          `json:"from"`
	Until    int64          `json:"until"`
	Snapshot table.Snapshot `json:"snapshot"`
}

// historyFile holds snapshots that have left a table's metadata, where each would slow every commit.
type historyFile struct {
	Format    int       `json:"format"`
	Table     uuid.UUID `json:"table-uuid"`
	Snapshots []Past    `json:"snapshots"`
}

// historyName sorts files by the end of their last snapshot's span.
func historyName(until int64) string { return fmt.Sprintf("%s%015d", historyPrefix, until) }

// SaveHistory stores the part of the snapshot log that is lost when snapshots expire. It says only what has
// happened, so it does no harm if they then do not.
func SaveHistory(ctx context.Context, folder store.Folder, metadata table.Metadata, expiring map[int64]bool) error {
	log := slices.Collect(metadata.SnapshotLogs())
	file, lost := historyFile{Format: historyFormat, Table: metadata.TableUUID()}, 0
	for i := range len(log) - 1 {
		if s := metadata.SnapshotByID(log[i].SnapshotID); s != nil {
			if file.Snapshots = append(file.Snapshots, Past{log[i].TimestampMs, log[i+1].TimestampMs, *s}); expiring[s.SnapshotID] {
				lost = len(file.Snapshots)
			}
		}
	}
	if file.Snapshots = file.Snapshots[:lost]; lost == 0 {
		return nil
	}
	data, err := json.Marshal(file)
	if err != nil {
		return err
	}
	_, err = folder.Write(ctx, "metadata/"+historyName(file.Snapshots[lost-1].Until)+"-"+uuid.NewString()+".json", data)
	return err
}

// History yields the saved snapshots that were current at a time or later, the oldest first.
func History(ctx context.Context, folder store.Folder, id uuid.UUID, since time.Time) iter.Seq2[Past, error] {
	return func(yield func(Past, error) bool) {
		names, err := folder.Store.List(ctx, folder.Sub("metadata"), historyPrefix)
		if err != nil {
			yield(Past{}, err)
			return
		}
		first, _ := slices.BinarySearch(names, historyName(max(since.UnixMilli(), 0)+1))
		seen := map[[2]int64]bool{} // files overlap after a commit that failed
		for _, name := range names[first:] {
			file, err := readHistory(ctx, folder.Store, folder.Sub("metadata/"+name))
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				yield(Past{}, err)
				return
			}
			for _, past := range file.Snapshots {
				key := [2]int64{past.Snapshot.SnapshotID, past.From}
				if file.Table != id || past.Until <= since.UnixMilli() || seen[key] {
					continue
				} else if seen[key] = true; !yield(past, nil) {
					return
				}
			}
		}
	}
}

func readHistory(ctx context.Context, s store.Store, key string) (file historyFile, err error) {
	data, err := s.Get(ctx, key)
	if err != nil {
		return file, err
	}
	if err := json.Unmarshal(data, &file); err != nil {
		return file, fault.Setupf("%s is damaged (%w); delete it, which loses only reads as of its snapshots", s.URL(key), err)
	}
	if file.Format != historyFormat {
		return file, fault.Setupf("%s has format %d, and this sidereal knows only format %d; upgrade sidereal", s.URL(key), file.Format, historyFormat)
	}
	return file, nil
}
