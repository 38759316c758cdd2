package e2e

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"sidereal/cdc"
	"sidereal/internal/config"
	"sidereal/internal/interop/laketest"
	"sidereal/internal/job"
	"sidereal/internal/plan"
	"sidereal/internal/testbed/standin"
)

// beginRepair takes a kind and a JSON object for each row.
func (r *rig) beginRepair(table, columns string, lines ...string) *job.Repair {
	pipelines, err := config.Load(r.config)
	r.must(err)
	env := plan.Environment{Logger: slog.New(slog.DiscardHandler)}
	env.BatchBytes, env.QueueBytes = 8<<20, 1<<20
	j, err := pipelines[0].StarRocksJob(r.Context(), env)
	r.must(err)
	r.Cleanup(func() { _, _ = j.Source.Close(), j.Sink.Close() })
	changes := &cdc.Changes{Table: laketest.Shape(r.T, columns)}
	changes.Table.Name = table
	var rows []string
	for _, line := range lines {
		kind, object, _ := strings.Cut(line, " ")
		changes.Kinds, rows = append(changes.Kinds, cdc.Kind(slices.Index([]string{"+I", "-U", "+U", "-D"}, kind))), append(rows, object)
	}
	changes.Record = laketest.Record(r.T, changes.Table, rows...)
	repair, err := j.BeginRepair(r.Context(), job.RepairOrder{Changes: changes, Patience: patience})
	r.must(err)
	return repair
}

// Keys change after the watch has begun, and again between the repair's prepare and its commit.
func TestRepairOverwritesNoRacingChange(t *testing.T) {
	l := newLedger(t)
	l.sinks(quick, "")
	l.write(600)
	l.shards(2)
	awaitLoaded := func() {
		l.eventually("all is loaded", func() bool {
			return l.backlog(l.partitions[0], "starrocks")+l.backlog(l.partitions[1], "starrocks") == 0
		})
	}
	l.eventually("the job has subscribed", func() bool { return len(l.subscriptions(l.partitions[0]))+len(l.subscriptions(l.partitions[1])) == 2 })
	awaitLoaded()
	var wrong, right []string
	for id := range 400 {
		if wrong = append(wrong, fmt.Sprintf("(%d, 'wrong')", id)); l.stock[keyOf(row{"id": fmt.Sprint(id)}, []string{"id"})] == nil {
			right = append(right, fmt.Sprintf(`-D {"id":%d}`, id))
		}
	}
	for _, row := range slices.Collect(maps.Values(l.stock)) {
		right = append(right, fmt.Sprintf(`+I {"id":%s,"v":%q}`, row["id"], row["v"]))
	}
	l.must(l.starrocks.Exec("INSERT INTO db.stock VALUES " + strings.Join(wrong, ", ")))

	repair := l.beginRepair("stock", "id INT, v STRING", right...)
	defer repair.Close()
	l.write(40)
	awaitLoaded()
	var race sync.Once
	l.starrocks.SetHook(func(c standin.Call) standin.Action {
		if c.Op == standin.OpCommit && !c.After && strings.Contains(strings.TrimPrefix(c.Label, "sidereal-job-"), "-r") {
			race.Do(func() { l.write(40); awaitLoaded() })
		}
		return standin.Action{}
	})
	fates, err := repair.Load(nil, repair.From(), repair.From())
	l.must(err)
	l.wantSource()
	changed := len(slices.DeleteFunc(fates, func(f job.Fate) bool { return f.Loaded }))
	if changed <= 40 || changed > 80 {
		t.Errorf("%d keys are left out, after 80 changes", changed)
	}
}

func TestRepairLoadsAsThePipelineWould(t *testing.T) {
	r := newRig(t, standin.Options{})
	topic := r.topic("t", 0)
	r.define("CREATE DATABASE db", "CREATE TABLE db.t (id INT NOT NULL, v VARCHAR(8), loud VARCHAR(8), kind VARCHAR(8)) PRIMARY KEY (id) DISTRIBUTED BY HASH (id)")
	r.configure(pipeline{topics: []string{topic}, starrocks: quick,
		tables: `{primary_key: [id], columns: "id INT, v STRING", deletes: soft, expressions: {loud: "ifnull(v,'none')"}, metadata_columns: {kind: kind}}`})
	r.publish(topic, unbatched, inserts("t", 1, 5)...)
	r.catchUp().want(0)
	repair := r.beginRepair("t", "id BIGINT, v STRING",
		`+I {"id":1,"v":"a"}`, `-D {"id":2}`, `-U {"id":3}`, `+I {"id":4,"v":"b"}`, `-D {"id":4}`, `+I {"id":5,"v":"far too long"}`, `+I {"id":6}`)
	defer repair.Close()
	fates, err := repair.Load(nil, nil, repair.From())
	r.must(err)
	if fates = slices.DeleteFunc(fates, func(f job.Fate) bool { return f.Loaded }); len(fates) != 1 || !strings.Contains(fates[0].Why, `column "v"`) {
		t.Errorf("left out: %+v", fates)
	}
	r.equal("rows", []row{
		{"id": "1", "v": "a", "loud": "a", "kind": "+I", "_cdc_deleted": "0"},
		{"id": "2", "v": "v2", "loud": "v2", "kind": "+I", "_cdc_deleted": "1"},
		{"id": "4", "v": "b", "loud": "b", "kind": "+I", "_cdc_deleted": "1"},
		{"id": "5", "v": "v5", "loud": "v5", "kind": "+I", "_cdc_deleted": "0"},
		{"id": "6", "loud": "none", "_cdc_deleted": "0"},
	}, r.table("t"))
}
