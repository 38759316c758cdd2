//go:build interop

package flinkjobs

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sidereal/internal/testbed"
	"sidereal/internal/testbed/engine"
)

// These tests follow docs/flink-handover.md.

func (g guide) stopFlink(job *engine.Job) {
	g.Helper()
	_, err := sharedFlink(g.T).RunFile(g.Context(), strings.ReplaceAll(g.block("flink: stop"), "JOB_ID", job.ID))
	g.must(err)
}

func TestHandOverOfStarRocksTables(t *testing.T) {
	r := newFlinkRig(t)
	g := r.readGuide()
	r.execInStarRocks(`
		CREATE TABLE shop.paid_orders (id INT NOT NULL, customer STRING, total DECIMAL(12,2)) PRIMARY KEY (id) DISTRIBUTED BY HASH (id);
		CREATE TABLE shop.clicks (id BIGINT, page STRING) DUPLICATE KEY (id) DISTRIBUTED BY HASH (id)`)
	r.write("orders.sql", g.block("file: orders.sql"))
	r.sidereal("check", "--offline", "orders.sql")
	producer := r.startTraffic(true)
	job := r.submit(g.block("file: orders.sql"), "")
	inFlink := func(check func() error) { r.until(job, check) }

	t.Log("The shadow run.")
	r.execInStarRocks(g.block("starrocks: shadow"))
	shadow := g.daemon("shadow")
	if repeats := producer.settle(shadow.until, r.stored, "shadow") + producer.settle(inFlink, r.stored, "shop"); repeats != 0 {
		t.Errorf("%d clicks were loaded twice before the cut-over", repeats)
	}
	shadow.stop()
	g.shell("retire-shadow")

	t.Log("The cut-over.")
	g.stopFlink(job)
	for label, state := range r.starrocks.Transactions() {
		if strings.HasPrefix(state, "PREPARE") {
			t.Errorf("the stop has left %s in the state %s", label, state)
		}
	}
	loader := g.daemon("run")
	repeats := producer.settle(loader.until, r.stored, "shop")
	if most := trafficPartitions * (trafficBatch - 1); repeats > most {
		t.Errorf("the cut-over has repeated %d clicks, and parts of one batch on each partition are at most %d", repeats, most)
	}

	t.Log("The way back.")
	loader.stop()
	g.shell("back")
	back, err := os.ReadFile(filepath.Join(r.folder, "back.sql"))
	r.must(err)
	job = r.submit(string(back), "")
	if now := producer.settle(inFlink, r.stored, "shop"); now != repeats {
		t.Errorf("the way back has repeated %d clicks", now-repeats)
	}
	g.shell("retire")
	for _, topic := range []string{"orders", "clicks"} {
		var subscriptions []string
		r.must(r.Admin(t.Context(), http.MethodGet, "persistent/"+r.variables["NAMESPACE"]+"/"+topic+"/subscriptions", nil, &subscriptions))
		if fmt.Sprint(subscriptions) != "[flink]" {
			t.Errorf("%s is left with the subscriptions %v", topic, subscriptions)
		}
	}
}

func TestHandOverOfIcebergTables(t *testing.T) {
	r := newFlinkRig(t)
	g := r.readGuide()
	sources, _, _ := strings.Cut(g.block("file: orders.sql"), "CREATE TABLE paid_orders")
	file := sources + g.block("file: lake.sql")
	r.write("lake.sql", file)
	producer := r.startTraffic(false)
	job := r.submit(file, "")
	if report, err := r.command(t.Context(), testbed.Binary(t), "check", "lake.sql").CombinedOutput(); err == nil || !strings.Contains(string(report), "that sidereal wrote") {
		t.Errorf("check has not refused Flink's tables: %v\n%s", err, report)
	}

	t.Log("The new tables fill beside Flink's, and go on without it.")
	loader := g.daemon("lake")
	read := func(table string) []row {
		if _, err := os.Stat(filepath.Join(r.folder, "warehouse", strings.ReplaceAll(table, ".", "/"), "metadata/version-hint.text")); err != nil {
			return nil
		}
		return r.scan(table)
	}
	repeats := producer.settle(loader.until, read, "shop2")
	// inFlinksTables stops the job once it has all that was published.
	inFlinksTables := func() (savepoint string) {
		producer.writing.Lock()
		defer producer.writing.Unlock()
		for _, topic := range []string{"orders", "clicks"} {
			r.until(job, func() error { return r.acknowledged(topic, trafficPartitions) })
		}
		savepoint, err := job.Stop(t.Context())
		r.must(err)
		twice, err := producer.compare(func(table string) []row { return r.readInFlink(table).Rows }, "shop")
		r.must(err)
		repeats += twice
		return savepoint
	}
	savepoint := inFlinksTables()
	repeats += producer.settle(loader.until, read, "shop2")

	t.Log("The way back.")
	loader.stop()
	r.sidereal("retire", "lake2.sql", "--yes")
	job = r.submit(file, savepoint)
	if inFlinksTables(); repeats != 0 {
		t.Errorf("%d clicks were loaded twice", repeats)
	}
}
