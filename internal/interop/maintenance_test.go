//go:build interop

package interop

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/interop/laketest"
	"sidereal/internal/testbed/engine"
	"sidereal/lakehouse"
	"sidereal/offload"
)

// compact does what `sidereal lake compact` does, and keeps only the newest snapshot and its files.
func (l *lake) compact(t *testing.T, table string) {
	t.Helper()
	policy := lakehouse.UpkeepPolicy{Snapshots: 1, History: time.Nanosecond, SafeAge: time.Nanosecond}
	report, err := offload.Compact(t.Context(), l.warehouse, laketest.Database, table, policy, false)
	laketest.Must(t, err)
	if report.DataFilesWritten == 0 || report.SnapshotsExpired == 0 || report.FilesDeleted == 0 {
		t.Fatalf("compacting %s did too little: %+v", table, report)
	}
}

// wantDeleteFiles makes sure that a check is of the case that it is meant for.
func (l *lake) wantDeleteFiles(t *testing.T, table string, want bool) {
	t.Helper()
	files := l.session(t, engine.Spark).run(t, fmt.Sprintf("SELECT file_path FROM %s.shop.%s.delete_files", l.catalog, table)).Rows
	if (len(files) > 0) != want {
		t.Fatalf("%s has %d delete files", table, len(files))
	}
}

// procedure is one of Iceberg's maintenance procedures on one table.
type procedure struct {
	name, table, arguments string
	// effect names the result's column that counts what was done.
	effect string
}

// overtaken matches Spark's errors for a procedure that has lost to another commit.
var overtaken = regexp.MustCompile(`CommitFailedException|ValidationException: (Cannot commit|Missing required files|Cannot determine history|Deleted manifest)`)

// call reports whether the procedure has committed a change.
func (p procedure) call(ctx context.Context, l *lake, spark *session) (bool, error) {
	result, err := spark.Run(ctx, fmt.Sprintf("CALL %s.system.%s(table => 'shop.%s'%s)", l.catalog, p.name, p.table, p.arguments))
	if err != nil {
		return false, err
	}
	return result.Rows[0][p.effect].(json.Number) != "0", nil
}

// traffic commits random changes with every type, as a job does.
type traffic struct {
	*history
	random  *rand.Rand
	batches []*cdc.Changes
	nextKey int
}

// commit inserts rows, and unless onlyNew is set, updates, deletes and inserts again any of those before.
func (w *traffic) commit(onlyNew bool) {
	var changes []change
	specimen := func(key int) string {
		nth := w.random.IntN(len(laketest.SpecimenRows))
		return strings.Replace(laketest.SpecimenRows[nth], fmt.Sprint(`"id":`, nth+1), fmt.Sprintf(`"id":%d,"batch":%d`, key, len(w.batches)), 1)
	}
	for range 2 {
		changes = append(changes, insert(specimen(w.nextKey)))
		w.nextKey++
	}
	if !onlyNew {
		key := func() int { return w.random.IntN(w.nextKey) }
		changes = append(changes, update(specimen(key())), remove(fmt.Sprintf(`{"id":%d}`, key())))
		if partial := key(); w.current[fmt.Sprintf(`"%d"`, partial)] != nil {
			changes = append(changes, update(fmt.Sprintf(`{"id":%d,"tiny":7}`, partial), "wide", "text", "blob", "wall"))
		}
	}
	batch := w.batch(w.columns, changes...)
	w.batches = append(w.batches, batch)
	w.store(batch)
}

func (w *traffic) store(batch *cdc.Changes) {
	err := laketest.Prepare(w.t, w.sink, batch)
	for tries := 1; fault.IsPassing(err) && tries < 10; tries++ {
		err = laketest.Prepare(w.t, w.sink, batch)
	}
	laketest.Must(w.t, err)
}

// during commits while do runs, at most so often, and returns how many commits began before its end.
func (w *traffic) during(most int, onlyNew bool, do func()) (commits int) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		do()
	}()
	for ; commits < most; commits++ {
		select {
		case <-done:
			return commits
		case <-time.After(time.Duration(commits) * 100 * time.Millisecond):
			w.commit(onlyNew)
		}
	}
	<-done
	return commits
}

func TestSparkMaintainsTablesWhileTheSinkWrites(t *testing.T) {
	l := newLake(t, "rest")
	spark := l.session(t, engine.Spark)
	upkeep := lakehouse.DefaultUpkeep
	upkeep.Snapshots = 20
	owned, disown := context.WithCancel(t.Context())
	defer disown()
	sink := offload.NewSink(l.warehouse, offload.Config{Database: laketest.Database, Upkeep: offload.Upkeep{UpkeepPolicy: upkeep, Job: "job"}})
	laketest.Must(t, sink.Open(owned, nil, new(laketest.Identities)))
	w := &traffic{history: &history{newModel(t, "specimen", laketest.Specimen.Columns), sink}, random: rand.New(rand.NewPCG(1, 2))}
	// Iceberg 1.10 cannot rewrite the delete files of a table with a list or a map, so those come after that procedure.
	w.columns = slices.DeleteFunc(w.columns, func(c cdc.Column) bool { return c.Type.Nested() })
	w.expect(w.parseColumns("batch INT")...)
	w.policy.PartitionBy = []string{"flag"}

	const all = ", options => map('rewrite-all', 'true')"
	procedures := []procedure{{"rewrite_position_delete_files", w.name, all, "rewritten_delete_files_count"}}
	for _, table := range []string{w.name, w.changelog().name} {
		procedures = append(procedures,
			procedure{"rewrite_manifests", table, "", "rewritten_manifests_count"},
			procedure{"rewrite_data_files", table, all, "rewritten_data_files_count"},
			procedure{"expire_snapshots", table, ", older_than => TIMESTAMP '9999-01-01 00:00:00', retain_last => 2", "deleted_manifest_lists_count"})
	}

	// Each procedure runs against deletes. If it loses, it runs again against fewer commits, which only insert.
	for _, p := range procedures {
		won := false
		for attempt := 0; !won; attempt++ {
			if attempt == 10 {
				t.Fatalf("%s of %s never won", p.name, p.table)
			}
			for range 2 {
				w.commit(false)
			}
			var err error
			commits := w.during(max(1, 6>>attempt), attempt > 0, func() { won, err = p.call(t.Context(), l, spark) })
			if err != nil && !overtaken.MatchString(err.Error()) {
				t.Fatal(err)
			}
			t.Logf("%s of %s beside %d commits: won %t, error %.400v", p.name, p.table, commits, won, err)
			won = won && commits > 0
		}
		w.expect(laketest.Specimen.Columns...)
	}
	for range 3 {
		w.commit(false)
	}
	disown()
	laketest.Must(t, sink.Close())
	for _, table := range []string{w.name, w.changelog().name} {
		stored, err := l.warehouse.Load(t.Context(), laketest.Database, table)
		if laketest.Must(t, err); stored.Property("sidereal.upkeep") == "" {
			t.Errorf("the sink's upkeep never came to %s", table)
		}
	}

	tables := []contents{w.mirror(), w.changelog()}
	for _, table := range tables {
		l.check(t, "maintained", allReaders, table, nil)
	}
	// A new process knows the tables only by what they hold, and Spark has had the last word on that.
	for _, p := range procedures {
		if p.name != "rewrite_manifests" && p.name != "rewrite_position_delete_files" {
			_, err := p.call(t.Context(), l, spark)
			laketest.Must(t, err)
		}
	}
	w.sink = laketest.Sink(t, l.warehouse)
	for _, batch := range slices.Backward(w.batches) {
		w.store(batch)
	}
	w.commit(false)
	for _, table := range []contents{w.mirror(), w.changelog()} {
		l.check(t, "repeated", []engine.Kind{ownScan, engine.Spark}, table, nil)
		l.compact(t, table.name)
		l.check(t, "compacted", []engine.Kind{ownScan, engine.Spark}, table, nil)
	}
}
