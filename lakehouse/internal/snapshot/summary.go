package snapshot

import (
	"maps"
	"strconv"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// removalNames has, for each thing that a summary counts, the key of how many were removed.
var removalNames = map[string]string{
	"data-files": "deleted-data-files", "records": "deleted-records", "files-size": "removed-files-size",
	"delete-files": "removed-delete-files", "position-deletes": "removed-position-deletes", "equality-deletes": "removed-equality-deletes",
}

// summary has the counts that engines show and plan by.
func (b Base) summary(edit Edit) *table.Summary {
	properties := iceberg.Properties{}
	maps.Copy(properties, edit.Summary)
	added, removed := counts(edit.Add), counts(edit.Remove)
	for name, removalName := range removalNames {
		if added[name] > 0 {
			properties["added-"+name] = strconv.FormatInt(added[name], 10)
		}
		if removed[name] > 0 {
			properties[removalName] = strconv.FormatInt(removed[name], 10)
		}
		if before, known := total(b.Metadata.CurrentSnapshot(), "total-"+name); known {
			properties["total-"+name] = strconv.FormatInt(before+added[name]-removed[name], 10)
		}
	}
	return &table.Summary{Operation: edit.Operation, Properties: properties}
}

func counts(files []File) map[string]int64 {
	sums := map[string]int64{}
	for _, file := range files {
		sums["files-size"] += file.FileSizeBytes()
		switch file.ContentType() {
		case iceberg.EntryContentData:
			sums["data-files"]++
			sums["records"] += file.Count()
		case iceberg.EntryContentPosDeletes:
			sums["delete-files"]++
			sums["position-deletes"] += file.Count()
		default:
			sums["delete-files"]++
			sums["equality-deletes"] += file.Count()
		}
	}
	return sums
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
