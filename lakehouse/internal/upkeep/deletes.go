package upkeep

import (
	"context"
	"slices"

	"github.com/apache/iceberg-go/table"

	"sidereal/lakehouse/internal/datafile"
	"sidereal/lakehouse/internal/live"
	"sidereal/lakehouse/internal/snapshot"
	"sidereal/lakehouse/internal/store"
)

// MergeDeletes writes what a run of delete files says of the data files that a table still has.
func (r Run) MergeDeletes(ctx context.Context, folder store.Folder, metadata table.Metadata, rows *live.Rows) (Replacement, error) {
	read, err := live.Of(ctx, folder, &snapshot.Inventory{Deletes: r.Files}, nil, nil)
	if err != nil {
		return Replacement{}, err
	}
	named := read.Deleted
	// Engines apply a delete file only to data files of its own partition.
	groups, err := byPartition(metadata, slices.DeleteFunc(slices.Clone(rows.Data), func(file snapshot.File) bool {
		return named[file.FilePath()] == nil
	}), snapshot.File.FileSizeBytes)
	if err != nil {
		return Replacement{}, err
	}
	merged, kept := Replacement{Old: r.Files}, map[string]bool{}
	for _, group := range groups {
		positions := datafile.Positions{}
		for _, file := range group.files {
			positions[file.FilePath()], kept[file.FilePath()] = named[file.FilePath()], true
		}
		file, err := datafile.WriteDeletes(ctx, folder, group.partition, positions)
		if err != nil {
			Discard(ctx, folder, merged)
			return Replacement{}, err
		} else if file != nil {
			// With a newer sequence number, engines that compact meanwhile would take these for new deletes.
			merged.New = append(merged.New, snapshot.File{DataFile: file, Sequence: r.sequence()})
		}
	}
	dropped := map[string]bool{}
	for location := range named {
		dropped[location] = !kept[location]
	}
	merged.rebase = func(_ context.Context, now *live.Rows) ([]snapshot.File, error) {
		if slices.ContainsFunc(now.Data, func(file snapshot.File) bool { return dropped[file.FilePath()] }) {
			return nil, ErrOvertaken // a rollback has brought back a file whose deletes were left out
		}
		return nil, nil
	}
	return merged, nil
}
