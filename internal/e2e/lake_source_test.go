package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sidereal/internal/testbed/faultproxy"
	"sidereal/internal/testbed/standin"
)

// fromLake is the section `source` for a table of the rig's lake.
func (r *rig) fromLake(table, settings string) string {
	return fmt.Sprintf("source: {lake: {url: \"s3://%s/lake\", s3: {endpoint: %q}, database: db, table: %s, %s}}", r.bucket, r.s3URL, table, settings)
}

// withoutRepeats drops what a restart has sent again, and fails if that left a gap or another order.
func (r *rig) withoutRepeats(want, got []string) {
	r.Helper()
	next := 0
	for _, line := range got {
		i := slices.Index(want, line)
		if i < 0 || i > next {
			r.Fatalf("%s comes where %s is due", line, want[min(next, len(want)-1)])
		}
		next = i + 1
	}
	r.equal("messages up to the end", len(want), next)
}

func TestTheLakeIsReplayedToATopicThroughAKill(t *testing.T) {
	for _, table := range []string{"t", "t_changelog"} {
		t.Run(table, func(t *testing.T) {
			r := newRig(t, standin.Options{})
			in, out := r.topic("app.t", 0), r.topic("out", 0)
			r.configure(pipeline{topics: []string{in}, tables: simple, lake: quick})
			r.publish(in, oneBatch, append(inserts("t", 1, 300), event("t", "u", `{"id":1,"v":"v1"}`, `{"id":1,"v":"one"}`), event("t", "d", `{"id":2,"v":"v2"}`, ""))...)
			r.catchUp().want(0)
			var want []string
			for _, change := range r.lakeRows(table) {
				kind := change["_cdc_kind"]
				if kind == "" {
					kind = "+I"
				}
				want = append(want, fmt.Sprintf(`{"data":{"id":%s,"v":%q},"op":%q}`, change["id"], change["v"], kind))
			}
			r.equal("rows in the lake", map[string]int{"t": 299, "t_changelog": 303}[table], len(want))

			var receipts atomic.Int64
			url := r.sinkProxy(func(frame faultproxy.Frame) faultproxy.Verdict {
				if frame.Type == faultproxy.SendReceipt && receipts.Add(1) == 3 {
					<-t.Context().Done()
				}
				return faultproxy.Forward
			})
			replay := r.save("replay.yaml", "%s\nsinks: {pulsar: {url: %q, topics: [%q], format: changelog-json, flush: {rows: 50, interval: 1h}}}", r.fromLake(table, ""), url, out)
			first := r.sidereal("run", replay)
			r.eventually("two batches are committed, and a third is stored", func() bool { return receipts.Load() >= 3 })
			first.kill()
			r.publish(in, unbatched, event("t", "d", `{"id":200,"v":"v200"}`, ""), inserts("t", 999, 999)[0])
			r.catchUp().want(0)

			r.sidereal("run", replay).want(0)
			got := r.published(out)
			r.withoutRepeats(want, got)
			r.equal("messages, with the batch that was in flight", len(want)+50, len(got))
			r.sidereal("run", replay).want(0, "an earlier run has read all")
			r.equal("messages after another run", len(got), len(r.published(out)))
		})
	}
}

func TestTheLakeFeedsEverySinkThroughAQuery(t *testing.T) {
	r := newRig(t, standin.Options{})
	in := r.topic("app.t", 2)
	r.configure(pipeline{topics: []string{in}, tables: `{primary_key: [id], columns: "id INT, n BIGINT, v STRING"}`, lake: quick})
	at := func(id, n int) string { return fmt.Sprintf(`{"id":%d,"n":%d,"v":"v%[1]d"}`, id, n) }
	r.publish(in+"-partition-0", unbatched, event("t", "c", "", at(1, 1)), event("t", "c", "", at(3, 3)))
	r.catchUp().want(0)
	then := time.Now().UTC().Format(time.RFC3339Nano)
	r.publish(in+"-partition-0", unbatched, event("t", "u", at(1, 1), at(1, -1)))
	r.publish(in+"-partition-1", unbatched, event("t", "c", "", at(2, tooLarge)), event("t", "c", "", at(4, 4)),
		event("t", "u", "", `{"id":4,"n":44,"v":"`+unchangedValue+`"}`))
	r.catchUp().want(0)

	past := r.save("past.yaml", "%s\nsinks: {print: {identifier: then}}", r.fromLake("t", "as_of: '"+then+"'"))
	r.equal("what is printed", "then> +I[1, 1, v1]\nthen> +I[3, 3, v3]\n", string(r.sidereal("run", past).want(0).stdout.bytes()))
	r.edit(past, "as_of: '"+then+"'", "")
	r.sidereal("run", past).want(2, "has begun to read db.t as of", "to read the table anew")

	inSQL := r.save("rows.sql", `CREATE CATALOG lake WITH ('type' = 'iceberg', 'catalog-type' = 'hadoop', 'warehouse' = 's3://%s/lake', 's3.endpoint' = '%s');
CREATE TABLE IF NOT EXISTS lake.db.t (id INT, v STRING);
CREATE TABLE shown (id INT, v STRING) WITH ('connector' = 'print');
INSERT INTO shown SELECT id, UPPER(v) FROM lake.db.t WHERE id = 4`, r.bucket, r.s3URL)
	r.equal("what the job file prints", "+I[4, V4]\n", string(r.sidereal("run", inSQL).want(0).stdout.bytes()))

	r.save("job.yaml", `name: copy
%s
tables: [{name: kept, columns: "id INT, n SMALLINT, v STRING", select: "id, n + 1 AS m, v", where: "n > 0"}]
on_error: dead-letter
sinks:
  starrocks: {load_url: [%q], query_url: %q, database: db}
  lake: {url: "s3://%s/lake", s3: {endpoint: %q}, database: db}
`, r.fromLake("t_changelog", ""), r.starrocks.LoadURLs()[0], r.starrocks.QueryAddr(), r.bucket, r.s3URL)
	r.check(0).notes("warning", "does not fit SMALLINT")
	r.daemon().want(0)
	want := []row{{"id": "3", "m": "4", "v": "v3"}, {"id": "4", "m": "45", "v": "v4"}}
	r.equal("StarRocks", want, r.table("kept"))
	r.equal("the mirror", byKey(want, "id"), byKey(r.lakeRows("kept"), "id"))
	letters := r.letters("starrocks")
	if len(letters) != 1 || !strings.Contains(letters[0].Reason, "does not fit SMALLINT") {
		t.Fatalf("the letters are %+v", letters)
	}
	r.editConfig("SMALLINT", "INT")
	r.dlq("retry", "--all", "--sink", "starrocks").want(0)
	r.equal("StarRocks after the retry", append([]row{{"id": "2", "m": fmt.Sprint(tooLarge + 1), "v": "v2"}}, want...), r.table("kept"))
}
