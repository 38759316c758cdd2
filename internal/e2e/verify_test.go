package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"sidereal/internal/testbed"
	"sidereal/internal/testbed/standin"
	"sidereal/internal/verify"
)

// verified runs `verify --json`, and returns the tables' results by name.
func (r *rig) verified(status int, args ...string) map[string]*verify.Result {
	r.Helper()
	return r.order("verify", append(args, "--json")...).results(status)
}

func (p *process) results(status int) map[string]*verify.Result {
	p.rig.Helper()
	if got := p.wait(); got != status {
		p.rig.Fatalf("%v exited with %d, want %d:\n%s\n%.6000s", p.command.Args, got, status, p.log(), p.stdout.bytes())
	}
	var report struct{ Tables []*verify.Result }
	p.rig.must(json.Unmarshal(p.stdout.bytes(), &report))
	results := map[string]*verify.Result{}
	for _, result := range report.Tables {
		results[result.Table] = result
	}
	return results
}

func differences(result *verify.Result) (texts []string) {
	for _, d := range result.Differences {
		texts = append(texts, d.Kind+" "+d.String())
	}
	return texts
}

func (r *rig) exec(statements ...string) {
	r.Helper()
	for _, statement := range statements {
		r.must(r.starrocks.Exec(statement))
	}
}

// remove deletes a row behind the pipeline's back.
func (r *rig) remove(table string, id int) {
	r.Helper()
	before := len(r.table(table))
	request, err := http.NewRequest(http.MethodPut, r.starrocks.LoadURLs()[0]+"/api/db/"+table+"/_stream_load", strings.NewReader(fmt.Sprint(id, "\t1")))
	r.must(err)
	request.Header = http.Header{"Columns": {"id,__op"}, "Expect": {"100-continue"}}
	request.SetBasicAuth("root", "")
	response, err := http.DefaultClient.Do(request)
	r.must(err)
	defer response.Body.Close()
	reply, _ := io.ReadAll(response.Body)
	r.equal("rows after "+string(reply), before-1, len(r.table(table)))
}

func TestVerifyFindsDifferencesAndRepairsThem(t *testing.T) {
	r, topic := newTrimmingRig(t, testbed.Shared(t))
	r.configure(pipeline{topics: []string{topic}, tables: simple, starrocks: quick, lake: quick})
	r.publish(topic, oneBatch, inserts("t", 1, 20)...)
	r.catchUp().want(0)
	right := r.table("t")
	r.order("verify").prints(0, "t against lake table db.t: equal", "rows: 20; equal 20, missing 0, extra 0, different 0, still changing 0")

	r.remove("t", 2)
	r.exec("INSERT INTO db.t VALUES (10, 'bent'), (11, NULL), (99, 'private')")
	r.order("verify", "t", "--against", "topic", "--limit", "3").prints(1, "t against the topic: different", "missing    id=2\n",
		`different  id=10: v is "bent", not "v10"`, `id=11: v is NULL, not "v11"`, "and 1 more", "missing 1, extra 1, different 2", "by column: v 2")
	redacted := r.order("verify", "--redact-values", "--json").want(1, "differences in t")
	if out := string(redacted.stdout.bytes()); strings.Contains(out, "bent") || strings.Contains(out, "99") || !strings.Contains(out, "[redacted]") {
		t.Errorf("values are not redacted: %s", out)
	}

	// The pipeline is stopped, and has yet to load a change of one of the wrong rows.
	r.publish(topic, oneBatch, event("t", "u", "", `{"id":11,"v":"v11"}`), event("t", "u", "", `{"id":12,"v":"v12"}`))
	result := r.verified(0, "--repair", "--wait", "0s")["t"]
	r.equal("the repair", []string{"missing id=2: mended", `different id=10: v is "bent", not "v10"; mended`, "extra id=99: mended"}, differences(result))
	r.equal("its counts", []any{verify.Repaired, int64(1), int64(2)}, []any{result.Status, result.Changing, result.InFlight})
	r.catchUp().want(0)
	r.equal("the repaired table", right, r.table("t"))
	r.equal("subscriptions", []string{"sidereal-job-lake", "sidereal-job-starrocks"}, slices.Sorted(slices.Values(r.subscriptions(topic))))
}

func TestVerifyRepairsNothingOverANewerChange(t *testing.T) {
	r, topic := newTrimmingRig(t, testbed.Shared(t))
	r.publish(topic, oneBatch, inserts("t", 1, 3)...)
	run := r.daemon()
	r.eventually("the rows are committed", func() bool { return len(r.table("t")) == 3 && r.backlog(topic, "starrocks") == 0 })
	r.exec("INSERT INTO db.t VALUES (1, 'bent'), (2, 'bent')")
	// The owner cannot answer the repair, which comes after the comparison, before the change is published.
	run.signal(syscall.SIGSTOP)
	repair := r.order("verify", "--repair", "--json")
	r.eventually("the repair is asked for", func() bool {
		var stats struct{ MsgInCounter int }
		r.admin(http.MethodGet, "persistent://"+r.namespace+"/sidereal-job-starrocks-requests", "/stats", nil, &stats)
		return stats.MsgInCounter > 0
	})
	r.publish(topic, oneBatch, event("t", "u", "", `{"id":1,"v":"newer"}`))
	run.signal(syscall.SIGCONT)
	r.equal("the repair", []string{`different id=1: v is "bent", not "v1"; left, as it has changed since`, `different id=2: v is "bent", not "v2"; mended`},
		differences(repair.results(0)["t"]))
	r.eventually("the change is loaded", func() bool { return r.backlog(topic, "starrocks") == 0 })
	r.equal("the table", []string{"newer", "v2", "v3"}, r.column("t", "v"))
}

func TestVerifyClaimsOnlyWhatAPartialHistoryTells(t *testing.T) {
	r, topic := newTrimmingRig(t, testbed.Shared(t))
	r.publish(topic, oneBatch, inserts("t", 1, 3)...)
	r.catchUp().want(0)
	r.trim(topic)
	r.configure(pipeline{topics: []string{topic}, tables: simple, starrocks: quick, lake: quick})
	r.publish(topic, oneBatch, inserts("t", 4, 5)...)
	r.catchUp().want(0)
	r.remove("t", 4)

	r.order("verify", "--repair").want(2, "could destroy rows that are right", "the lake began there", "--assume-whole")
	r.order("verify", "--against", "topic", "--repair").prints(3, "incomplete", "id=4: mended", "unknown: 3", "still has its first message")
	r.equal("the table", ids(1, 5), r.column("t", "id"))
	r.order("verify").prints(1, "extra 3", "the reference may lack changes")
}

func TestVerifyPointsToDeadLetters(t *testing.T) {
	r, topic := newTrimmingRig(t, testbed.Shared(t))
	r.createNarrowTable("t")
	r.configureLetters(pipeline{topics: []string{topic}, tables: narrowRule, starrocks: quick, lake: quick}, "")
	// StarRocks refuses the second value of row 1, and both jobs that of row 2.
	r.publish(topic, unbatched, numbered("t", 1, 1, "a"), numbered("t", 2, 2, "b"), numbered("t", 3, 3, "c"),
		numbered("t", 1, 1, "too long"), numbered("t", 2, tooLarge, "b"))
	r.catchUp().wait()
	r.remove("t", 3)
	for against, want := range map[string][]string{"mirror": {"1", "3"}, "topic": {"1", "2", "3"}} {
		result := r.verified(1, "--against", against)["t"]
		var keys []string
		for _, d := range result.Differences {
			keys = append(keys, *d.Key[0].Value)
			r.equal("whether a letter explains "+d.String(), *d.Key[0].Value != "3", d.Letter != "" && d.Job == "job-starrocks")
		}
		r.equal("the keys that differ from the "+against, want, keys)
	}
	r.order("verify", "--repair").prints(1, "id=3: mended", "left: 1, as it has an open dead letter")
}

func TestVerifyFollowsRulesAndSaysWhatItCannotCompare(t *testing.T) {
	r, topic := newTrimmingRig(t, testbed.Shared(t))
	const columns = `columns: "id INT, v STRING", on_truncate: apply`
	tables := []string{"computed", "every", "ignored", "queried", "soft"}
	r.configure(pipeline{topics: []string{topic}, starrocks: quick, lake: quick, tables: strings.Join([]string{
		`{match: soft, primary_key: [id], deletes: soft, ` + columns + `}`,
		`{match: ignored, primary_key: [id], deletes: ignore, ` + columns + `}`,
		`{match: every, primary_key: [], ` + columns + `}`,
		`{match: computed, primary_key: [id], expressions: {users: to_bitmap(id), hashes: hll_hash(v)}, ` + columns + `}`,
		`{match: queried, source_key: [id], select: "id, v, NOW() AS loaded", where: "id <> 3", ` + columns + `}`,
	}, ", ")})
	for _, table := range tables {
		r.publish(topic, oneBatch, slices.Concat(inserts(table, 1, 2), []message{event(table, "t", "", "")}, inserts(table, 2, 6), []message{
			event(table, "d", `{"id":4}`, ""),
			event(table, "u", `{"id":5,"v":"v5"}`, `{"id":7,"v":"moved"}`),
			event(table, "u", `{"id":6}`, `{"id":6,"v":"__debezium_unavailable_value"}`),
			event(table, "u", `{"id":6}`, `{"id":8,"v":"__debezium_unavailable_value"}`),
		})...)
	}
	r.catchUp().want(0)
	r.exec("ALTER TABLE db.ignored ADD COLUMN own INT")
	right := map[string][]row{}
	for _, against := range []string{"auto", "topic"} {
		results := r.verified(0, "--against", against)
		for table, want := range map[string]string{"computed": "hashes users", "ignored": "own", "queried": "loaded", "soft": ""} {
			var skipped []string
			for _, c := range results[table].NotCompared {
				skipped = append(skipped, c.Column)
			}
			right[table] = r.table(table)
			r.equal(table+" against "+against, []any{want, int64(len(right[table])), int64(0)},
				[]any{strings.Join(slices.Sorted(slices.Values(skipped)), " "), results[table].Equal, results[table].Partly})
		}
		r.equal("the rows without a key", int64(len(r.table("every"))), results["every"].Equal)
	}

	r.remove("queried", 8)
	r.exec("TRUNCATE TABLE db.computed", "INSERT INTO db.ignored (id, v) VALUES (4, 'bent')",
		"INSERT INTO db.soft VALUES (4, 'v4', false), (2, 'v2', true), (5, 'v5', true)",
		"INSERT INTO db.every (id, v, _cdc_kind, _cdc_ledger, _cdc_entry, _cdc_index, _cdc_ordinal, _cdc_partition) VALUES (2, 'v2', '+I', 0, 0, 0, 0, 0)")
	results := r.verified(1, "--against", "topic", "--repair")
	r.equal("the row too many", []string{`extra _cdc_kind="+I" id=2 v="v2"`}, differences(results["every"]))
	for _, table := range []string{"computed", "ignored", "soft"} {
		r.equal("repaired table "+table, right[table], r.table(table))
	}
	r.equal("the rows with a time", 3, len(slices.DeleteFunc(r.column("queried", "loaded"), func(at string) bool { return at == "" })))
}

// wantCapturedValuesVerified has every row of a capture compared, and then made anew by a repair.
func wantCapturedValuesVerified(t *testing.T, capture, format, against string) {
	r := newRig(t, standin.Options{})
	var expected struct{ Tables []*capturedTable }
	r.corpusJSON("captured/"+capture+"/expected.json", &expected)
	var topics []string
	rules := ""
	for _, table := range expected.Tables {
		topics, rules = append(topics, r.republish("captured/"+capture, table.Topic, 0)), rules+table.rule(capture != "postgres-engine-text")
	}
	r.configure(pipeline{format: format, topics: topics, tables: rules, starrocks: quick, lake: quick})
	r.catchUp().want(0)
	results, right := r.verified(0, "--against", against), map[string][]row{}
	args := []string{"--against", against, "--repair"}
	for _, table := range expected.Tables {
		name := table.name()
		if r.equal("equal rows of "+name, int64(len(r.table(name))), results[name].Equal); len(table.Key) > 0 {
			r.equal("what is not compared in "+name, "0 []", fmt.Sprint(results[name].Partly, results[name].NotCompared))
			right[name], args = r.table(name), append(args, name)
			r.exec("TRUNCATE TABLE db." + name)
		}
	}
	r.verified(0, args...)
	for name, rows := range right {
		r.equal("repaired table "+name, rows, r.table(name))
	}
}

func TestVerifyKnowsEveryCapturedValue(t *testing.T) {
	wantCapturedValuesVerified(t, "postgres-io-json", "debezium-json", "mirror")
}

func TestVerifyComparesTablesThatNoTopicFeeds(t *testing.T) {
	r := newRig(t, standin.Options{BEs: 2})
	r.exec("CREATE DATABASE db")
	r.must(r.starrocks.Generate("db", "original", standin.Generated{Rows: 300}))
	r.must(r.starrocks.Generate("db", "t", standin.Generated{Rows: 300, Missing: []int64{7}, Changed: map[int64]string{9: "price"}}))
	r.configureOriginal("starrocks")
	want := func(results map[string]*verify.Result) {
		r.Helper()
		r.equal("the counts", "298 1 0 1 map[price:1]", fmt.Sprint(results["t"].Equal, results["t"].Missing, results["t"].Extra, results["t"].Different, results["t"].ByColumn))
	}
	want(r.verified(1))

	// A lost reply and a lost version have a tablet read again, and its rows count once.
	var calls atomic.Int64
	r.starrocks.SetHook(func(call standin.Call) standin.Action {
		if call.Op != standin.OpGetNext || call.Offset == 0 || call.After || calls.Add(1) > 5 {
			return standin.Action{}
		} else if calls.Load() == 1 {
			return standin.Action{Drop: true}
		}
		return standin.Action{Fail: "version already been compacted", Status: 45}
	})
	want(r.verified(1, "--against", "starrocks:db.original"))

	r.starrocks.SetHook(func(call standin.Call) standin.Action {
		if call.Op == standin.OpGetNext && !call.After {
			return standin.Action{Fail: "version already been compacted", Status: 45}
		}
		return standin.Action{}
	})
	r.equal("a table that cannot be read", verify.Failed, r.verified(3, "--against", "starrocks:db.original")["t"].Status)
	r.equal("open scanners", 0, r.starrocks.OpenScanners())
	r.order("verify", "--against", "starrocks:db").want(2, "names table t itself")
	r.order("verify", "--against", "mirror").want(2, "keeps no mirrors")
	r.order("verify", "T").want(2, "no table db.T")
}

// configureOriginal has db.original copied to the table t of some sinks.
func (r *rig) configureOriginal(sinks ...string) {
	cluster := fmt.Sprintf("load_url: [%q], query_url: %q, database: db", r.starrocks.LoadURLs()[0], r.starrocks.QueryAddr())
	text := "source: {starrocks: {" + cluster + ", table: original}}\ntables: [{name: t}]\nsinks:\n"
	for _, sink := range sinks {
		text += map[string]string{
			"starrocks": "  starrocks: {" + cluster + "}\n",
			"lake":      fmt.Sprintf("  lake: {url: %q, database: db, changelog: false}\n", filepath.Join(filepath.Dir(r.config), "lake")),
		}[sink]
	}
	r.must(os.WriteFile(r.config, []byte(text), 0o600))
}

func TestAKilledVerifyLeavesNoSubscriptionForGood(t *testing.T) {
	r, topic := newTrimmingRig(t, testbed.Shared(t))
	r.publish(topic, oneBatch, inserts("t", 1, 3)...)
	r.catchUp().want(0)
	r.exec("CREATE TABLE db.other LIKE db.t")
	r.order("verify", "--against", "starrocks:db.other").want(2, "--subscription", "--lag")
	waiting := r.order("verify", "--against", "starrocks:db.other", "--lag", "1h")
	r.eventually("verify has subscribed", func() bool { return len(r.subscriptions(topic)) == 2 })
	waiting.kill()
	r.catchUp().want(0)
	left := slices.DeleteFunc(r.subscriptions(topic), func(name string) bool { return name == "sidereal-job-starrocks" })
	r.equal("subscriptions within their lease", 1, len(left))

	var properties map[string]string
	path := "/subscription/" + left[0] + "/properties"
	r.admin(http.MethodGet, topic, path, nil, &properties)
	expiry, err := time.Parse(time.RFC3339, properties["sidereal.expires"])
	r.must(err)
	properties["sidereal.expires"] = expiry.Add(-verify.Lease).Format(time.RFC3339)
	r.admin(http.MethodPut, topic, path, properties, nil)
	r.eventually("the job has deleted it", func() bool { r.catchUp().want(0); return len(r.subscriptions(topic)) == 1 })
}

func TestVerifyRepairsWhatABoundedJobHasLoaded(t *testing.T) {
	r := newRig(t, standin.Options{})
	r.exec("CREATE DATABASE db")
	r.must(r.starrocks.Generate("db", "original", standin.Generated{Rows: 50}))
	r.configureOriginal("starrocks")
	r.editConfig(`name: t`, `name: t, select: "id, UPPER(name) AS name", where: "id < 30"`)
	wantRepaired := func() {
		r.Helper()
		r.daemon().want(0)
		right := r.table("t")
		r.remove("t", 1)
		r.exec("INSERT INTO db.t VALUES (2, 'bent'), (40, 'extra')")
		r.order("verify", "--repair", "--ignore", "nane").want(2, `--ignore names "nane"`)
		r.order("verify", "--repair", "--ignore", "name").prints(1, "id=1: left, as it would lack its value of column name", "mended: 0")
		r.order("verify", "--repair").prints(1, "id=40: left, as the reference has nothing of it", "mended: 2")
		r.order("verify", "--repair", "--assume-whole").prints(0, "t against the source: repaired", "mended: 1")
		r.equal("the repaired table", right, r.table("t"))
	}
	wantRepaired()

	r.exec("DROP TABLE db.t")
	file := filepath.Join(t.TempDir(), "t.jsonl")
	r.must(os.WriteFile(file, []byte("{\"id\":1,\"name\":\"a\"}\n{\"id\":2,\"name\":\"b\"}\n{\"id\":1,\"name\":\"c\"}\n"), 0o600))
	r.editConfig(`source: .*\ntables: .*`, "name: file\nsource: {file: {paths: ["+file+"]}, format: json}\ntables: [{name: t, primary_key: [id]}]")
	wantRepaired()
}

func TestVerifyRepairsNothingThatALateOrLostFileHasChanged(t *testing.T) {
	r, folder := newRig(t, standin.Options{}), t.TempDir()
	r.configureOriginal("starrocks")
	r.editConfig(`source: .*\ntables: .*`, "source: {file: {paths: ['"+folder+"']}, format: json}\ntables: [{name: t, primary_key: [id]}]")
	load := func(name, lines string) {
		r.must(os.WriteFile(filepath.Join(folder, name), []byte(lines), 0o600))
		r.daemon().want(0)
	}
	load("b.jsonl", `{"id":1,"v":"old"}`+"\n")
	load("a.jsonl", `{"id":1,"v":"new"}`+"\n"+`{"id":2,"v":"only"}`+"\n")
	r.order("verify", "--repair").prints(3, "equal 1,", "unknown: 1", "several partitions or files")
	r.must(os.Remove(filepath.Join(folder, "a.jsonl")))
	r.order("verify", "--repair").prints(3, "unknown 2", "are gone", "a.jsonl")
	r.equal("the table", []string{"new", "only"}, r.column("t", "v"))
}
