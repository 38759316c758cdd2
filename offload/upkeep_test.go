package offload_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sidereal/cdc"
	"sidereal/internal/interop/laketest"
	"sidereal/lakehouse"
	"sidereal/offload"
)

var keptShape = &cdc.Table{Name: "kept", Columns: []cdc.Column{{Name: "id", Type: cdc.Type{ID: cdc.BigInt}}}, Key: []int{0}}

func keepingSink(ctx context.Context, t *testing.T, warehouse *lakehouse.Warehouse, upkeep offload.Upkeep) cdc.Sink {
	sink := offload.NewSink(warehouse, offload.Config{Database: laketest.Database, Upkeep: upkeep})
	laketest.Must(t, sink.Open(ctx, nil, new(laketest.Identities)))
	t.Cleanup(func() { _ = sink.Close() })
	return sink
}

// commitEach commits the entries one by one, each to one of five keys.
func commitEach(t *testing.T, sink cdc.Sink, from, to int64) {
	for entry := from; entry < to; entry++ {
		laketest.Must(t, laketest.Prepare(t, sink, laketest.Inserts(keptShape, entry, laketest.Record(t, keptShape, fmt.Sprintf(`{"id":%d}`, entry%5)))))
	}
}

func wantKept(t *testing.T, warehouse *lakehouse.Warehouse, entries int64) {
	t.Helper()
	var want []int64
	for entry := range entries {
		want = append(want, entry%5)
	}
	wantEqual(t, laketest.IDs(t, warehouse, "kept_changelog", ""), want)
	wantEqual(t, slices.Sorted(slices.Values(laketest.IDs(t, warehouse, "kept", ""))), want[:min(entries, 5)])
}

func changelogFiles(t *testing.T, warehouse *lakehouse.Warehouse) (files int) {
	laketest.Scan(t, warehouse, "kept_changelog", lakehouse.ScanOptions{Progress: func(p lakehouse.ScanProgress) { files = p.Files }})
	return files
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never came true that", what)
		}
	}
}

func TestUpkeepRunsBesideCommitsAndDeletesOnceTheyStop(t *testing.T) {
	laketest.OnEachStore(t, func(t *testing.T, config lakehouse.Config) {
		warehouse, policy := laketest.Open(t, config), lakehouse.DefaultUpkeep
		policy.Snapshots, policy.History, policy.SafeAge = 4, time.Second, time.Second
		sink := keepingSink(t.Context(), t, warehouse, offload.Upkeep{UpkeepPolicy: policy})
		commitEach(t, sink, 0, 20)
		for _, name := range []string{"kept", "kept_changelog"} {
			await(t, name+" is swept", func() bool {
				table, err := warehouse.Load(t.Context(), laketest.Database, name)
				return err == nil && table.Property("sidereal.swept") != ""
			})
		}
		commitEach(t, sink, 15, 22)
		laketest.Must(t, sink.Close())
		if wantKept(t, warehouse, 22); changelogFiles(t, warehouse) > 7 {
			t.Error("the changelog was not compacted")
		}
	})
}

// Short runs, as from cron, find the job's tables even if they write none, and leave those of other jobs alone.
func TestARunThatEndsByItselfDoesItsUpkeepAtTheEnd(t *testing.T) {
	warehouse := laketest.Open(t, lakehouse.Config{URL: t.TempDir()})
	run := func(job string, retention time.Duration, from, to int64) {
		upkeep := offload.Upkeep{UpkeepPolicy: lakehouse.DefaultUpkeep, Job: job, FinishUntil: t.Context()}
		upkeep.Retention = retention
		owned, release := context.WithCancel(t.Context())
		sink := keepingSink(owned, t, warehouse, upkeep)
		commitEach(t, sink, from, to)
		release()
		laketest.Must(t, sink.Close())
	}
	run("ours", 0, 0, 8)
	run("ours", 0, 8, 16)
	wantKept(t, warehouse, 16)
	wantEqual(t, changelogFiles(t, warehouse), 1)
	run("theirs", time.Nanosecond, 0, 0)
	wantKept(t, warehouse, 16)
	run("ours", time.Nanosecond, 0, 0)
	wantEqual(t, changelogFiles(t, warehouse), 0)
	table, err := warehouse.Load(t.Context(), laketest.Database, "kept_changelog")
	if laketest.Must(t, err); !strings.Contains(table.Property(lakehouse.TrimmedProperty), `"rows":16`) {
		t.Error("the trim is recorded as", table.Property(lakehouse.TrimmedProperty))
	}
	run("ours", 0, 10, 17) // the marks have outlived the rows
	wantEqual(t, laketest.IDs(t, warehouse, "kept_changelog", ""), []int64{1})
}

// A version that is registered under a second name has the job's properties, and the files of the job's table.
func TestUpkeepLeavesASecondNameAlone(t *testing.T) {
	config := laketest.REST(t, lakehouse.Config{URL: t.TempDir()})
	warehouse := laketest.Open(t, config)
	run := func(retention time.Duration, to int64) {
		upkeep := offload.Upkeep{UpkeepPolicy: lakehouse.DefaultUpkeep, FinishUntil: t.Context()}
		upkeep.Retention = retention
		sink := keepingSink(t.Context(), t, warehouse, upkeep)
		commitEach(t, sink, 0, to)
		laketest.Must(t, sink.Close())
	}
	run(0, 2)
	laketest.Register(t, config, "kept_changelog", "earlier")
	run(time.Nanosecond, 0)
	wantEqual(t, laketest.IDs(t, warehouse, "kept_changelog", ""), []int64{})
	wantEqual(t, laketest.IDs(t, warehouse, "earlier", ""), []int64{0, 1})
	_, err := offload.Compact(t.Context(), warehouse, laketest.Database, "earlier", lakehouse.UpkeepPolicy{}, false)
	laketest.WantSetup(t, err, "shares its files with shop.kept_changelog")
}

func TestFailingUpkeepWarnsAndStopsNoCommit(t *testing.T) {
	root := t.TempDir()
	warehouse, policy := laketest.Open(t, lakehouse.Config{URL: root}), lakehouse.DefaultUpkeep
	policy.History = time.Second
	sink := keepingSink(t.Context(), t, warehouse, offload.Upkeep{UpkeepPolicy: policy})
	warnings := sink.(interface{ Warnings() []string }).Warnings
	commitEach(t, sink, 0, 1)
	files, err := filepath.Glob(filepath.Join(root, laketest.Database, "kept_changelog", "data", "*"))
	laketest.Must(t, err)
	laketest.Must(t, os.Rename(files[0], files[0]+".away"))
	commitEach(t, sink, 1, 17)
	await(t, "a warning names the file", func() bool { return strings.Contains(fmt.Sprint(warnings()), filepath.Base(files[0])) })
	commitEach(t, sink, 17, 18)
	laketest.Must(t, os.Rename(files[0]+".away", files[0]))
	await(t, "the warning ends", func() bool { return len(warnings()) == 0 })
	wantKept(t, warehouse, 18)
}

func TestCompactKeepsWhatTheTablesJobKeeps(t *testing.T) {
	root := t.TempDir()
	warehouse, policy := laketest.Open(t, lakehouse.Config{URL: root}), lakehouse.DefaultUpkeep
	policy.History = 30 * 24 * time.Hour
	sink := keepingSink(t.Context(), t, warehouse, offload.Upkeep{UpkeepPolicy: policy, FinishUntil: t.Context()})
	commitEach(t, sink, 0, 1)
	laketest.Must(t, sink.Close())
	laketest.Must(t, os.WriteFile(filepath.Join(root, laketest.Database, "kept", "data", "orphan.parquet"), nil, 0o600))
	laketest.Must(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
		return os.Chtimes(path, time.Time{}, time.Now().AddDate(0, 0, -7))
	}))
	for deleted, history := range []time.Duration{0, time.Hour} {
		report, err := offload.Compact(t.Context(), warehouse, laketest.Database, "kept", lakehouse.UpkeepPolicy{History: history}, false)
		laketest.Must(t, err)
		wantEqual(t, report.FilesDeleted, deleted)
	}
	wantKept(t, warehouse, 1)
}
