package snapshot

import (
	"iter"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/apache/iceberg-go/table"
)

const (
	// ownPrefix starts the keys that sidereal's writers put in a summary.
	ownPrefix = "sidereal."
	// writtenKey has LastWritten in upkeep's snapshots.
	writtenKey = ownPrefix + "written-ms"
)

// Lineage yields a snapshot, which may be nil, and then those of its ancestors that a table still has.
func Lineage(metadata table.Metadata, from *table.Snapshot) iter.Seq[*table.Snapshot] {
	return func(yield func(*table.Snapshot) bool) {
		seen := map[int64]bool{}
		for s := from; s != nil && !seen[s.SnapshotID] && yield(s) && s.ParentSnapshotID != nil; s = metadata.SnapshotByID(*s.ParentSnapshotID) {
			seen[s.SnapshotID] = true
		}
	}
}

// Inherited returns the summary of a snapshot that brings no new rows: what sidereal's writers last said in one, and when
// rows last came. It looks past the snapshots of other engines, which carry nothing over.
func Inherited(metadata table.Metadata) map[string]string {
	own := map[string]string{}
	for s := range Lineage(metadata, metadata.CurrentSnapshot()) {
		if s.Summary != nil {
			maps.Copy(own, s.Summary.Properties)
		}
		if maps.DeleteFunc(own, func(key, _ string) bool { return !strings.HasPrefix(key, ownPrefix) }); len(own) > 0 {
			break
		}
	}
	if written, known := LastWritten(metadata); known {
		own[writtenKey] = strconv.FormatInt(written.UnixMilli(), 10)
	}
	return own
}

// LastWritten returns the time of the last commit that was not upkeep, also if its snapshot has expired.
func LastWritten(metadata table.Metadata) (_ time.Time, known bool) {
	for s := range Lineage(metadata, metadata.CurrentSnapshot()) {
		if s.Summary != nil {
			if ms, err := strconv.ParseInt(s.Summary.Properties[writtenKey], 10, 64); err == nil {
				return time.UnixMilli(ms), true
			} else if s.Summary.Operation == table.OpReplace {
				continue
			}
		}
		return time.UnixMilli(s.TimestampMs), true
	}
	return time.Time{}, false
}
