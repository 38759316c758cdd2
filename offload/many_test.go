package offload_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"sidereal/cdc"
	"sidereal/internal/interop/laketest"
	"sidereal/internal/testbed/faultproxy"
)

// prepareEach gives the same changes to many tables at once, as their lanes would.
func prepareEach(t testing.TB, sink cdc.Sink, prefix string, tables int, changes *cdc.Changes) error {
	failures := make([]error, tables)
	var lanes sync.WaitGroup
	for i := range tables {
		own := *changes
		own.Table = &cdc.Table{Name: fmt.Sprint(prefix, i), Columns: changes.Table.Columns}
		lanes.Go(func() { _, failures[i] = sink.Prepare(t.Context(), &cdc.Batch{Tables: []*cdc.Changes{&own}}) })
	}
	lanes.Wait()
	return errors.Join(failures...)
}

func TestCommitsAreBoundedAndPassSlowTables(t *testing.T) {
	const hanging, rewriting, healthy, places, rewritePlaces = 3, 34, 60, 32, 2
	var (
		stuck, release = make(chan struct{}, 1000), make(chan struct{})
		mutex          sync.Mutex
		open           = map[string]bool{}
		mostOpen       atomic.Int64
	)
	warehouse := behindProxy(t, laketest.S3(t), func(r faultproxy.Request) faultproxy.Verdict {
		table, file, _ := strings.Cut(r.Path, "_changelog/")
		isData := strings.HasSuffix(file, ".parquet")
		switch {
		case r.After:
		case isData && (strings.Contains(table, "hanging") || r.Method == http.MethodGet):
			stuck <- struct{}{}
			<-release
		case strings.Contains(table, "healthy") && r.Method == http.MethodPut:
			// A commit is open from its data file to its hint.
			mutex.Lock()
			defer mutex.Unlock()
			if open[table] = true; strings.HasSuffix(file, ".text") {
				delete(open, table)
			}
			mostOpen.Store(max(mostOpen.Load(), int64(len(open))))
		}
		return faultproxy.Forward
	})
	sink, first, wider := changelogSink(t, warehouse), entries(t, 0, 1), inserts(t, laketest.Shape(t, "id STRING"), 1, `{"id":"a"}`)
	laketest.Must(t, prepareEach(t, sink, "rewriting", rewriting, first))
	slow := make(chan error, 2)
	go func() { slow <- prepareEach(t, sink, "hanging", hanging, first) }()
	go func() { slow <- prepareEach(t, sink, "rewriting", rewriting, wider) }()
	for range hanging + rewritePlaces {
		<-stuck
	}
	err := prepareEach(t, sink, "healthy", healthy, first)
	moreRewrites := len(stuck)
	close(release)
	laketest.Must(t, errors.Join(err, <-slow, <-slow))
	if mostOpen.Load() > places-hanging || moreRewrites > 0 {
		t.Fatalf("%d commits and %d rewrites ran at once", mostOpen.Load()+hanging, rewritePlaces+moreRewrites)
	}
}
