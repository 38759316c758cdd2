package upkeep

import (
	"context"
	"encoding/binary"
	"sync"
	"time"

	"github.com/apache/iceberg-go"

	"sidereal/lakehouse/internal/snapshot"
	"sidereal/lakehouse/internal/store"
)

// periods is how many spans a retention is cut into. Only files of one span are joined, so rows outstay it by at most one.
const periods = 8

// Ages knows when the newest row of each data file came.
type Ages struct {
	now       time.Time
	retention time.Duration
	byFile    map[string]age
}

type age struct {
	time.Time
	// ofFile is set if the time is only that of the file, which a copy would not keep.
	ofFile bool
}

// ReadAges takes a file's time from the upper bound of a timestamp field. Where a row lacks that, or the bound
// lies in the future, it takes the time at which the file was written.
func ReadAges(ctx context.Context, folder store.Folder, manifests []iceberg.ManifestFile, fieldID int, retention time.Duration) (*Ages, error) {
	ages := &Ages{now: time.Now(), retention: retention, byFile: map[string]age{}}
	var mutex sync.Mutex
	undated, err := snapshot.Select(ctx, folder, manifests, func(file iceberg.DataFile) bool {
		bound := file.UpperBoundValues()[fieldID]
		if nulls, counted := file.NullValueCounts()[fieldID]; !counted || nulls > 0 || len(bound) != 8 {
			return true
		}
		newest := time.UnixMicro(int64(binary.LittleEndian.Uint64(bound)))
		if newest.After(ages.now) {
			return true
		}
		mutex.Lock()
		defer mutex.Unlock()
		ages.byFile[file.FilePath()] = age{Time: newest}
		return false
	})
	if err != nil || len(undated.Data) == 0 {
		return ages, err
	}
	locations := map[string]string{}
	for _, file := range undated.Data {
		if key, err := folder.KeyOf(file.FilePath()); err == nil {
			locations[key] = file.FilePath()
		}
	}
	return ages, folder.Store.Walk(ctx, folder.Sub("data"), func(object store.Object) bool {
		if location, ok := locations[object.Key]; ok {
			ages.byFile[location] = age{object.Written, true}
		}
		return true
	})
}

// Cutoff is the time before which rows have had their retention.
func (a *Ages) Cutoff() time.Time { return a.now.Add(-a.retention) }

// Expired returns the first files, as far as all have had their retention. So what is left has no gap.
func (a *Ages) Expired(files []snapshot.File) []snapshot.File {
	for i, file := range files {
		if age, known := a.byFile[file.FilePath()]; !known || !age.Before(a.Cutoff()) {
			return files[:i]
		}
	}
	return files
}

func (a *Ages) period(t time.Time) int64 {
	return t.UnixMilli() / max(a.retention.Milliseconds()/periods, 1)
}

// apart reports whether joining two files would keep the rows of one for too long.
func (a *Ages) apart(one, other snapshot.File) bool {
	return a != nil && a.period(a.byFile[one.FilePath()].Time) != a.period(a.byFile[other.FilePath()].Time)
}

// pinned reports whether a copy of a file would look younger than it is, or its age is not known.
func (a *Ages) pinned(file snapshot.File) bool {
	if a == nil {
		return false
	}
	age, known := a.byFile[file.FilePath()]
	return !known || age.ofFile && a.period(age.Time) < a.period(a.now)
}
