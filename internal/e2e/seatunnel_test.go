package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"sidereal/internal/testbed/standin"
)

// conf saves a SeaTunnel job, which finds the servers by variables.
func (r *rig) conf(text string) {
	r.config = filepath.Join(filepath.Dir(r.config), "job.conf")
	r.variables = []string{
		"STARROCKS_HTTP=" + strings.TrimPrefix(r.starrocks.LoadURLs()[0], "http://"), "STARROCKS_MYSQL=" + r.starrocks.QueryAddr(), "STARROCKS_PASSWORD=",
		"PULSAR=" + r.pulsarURL, "PULSAR_ADMIN=" + r.AdminURL, "NAMESPACE=" + r.namespace,
	}
	r.must(os.WriteFile(r.config, []byte(text), 0o600))
}

func TestTheSeaTunnelExample(t *testing.T) {
	r := newRig(t, standin.Options{BEs: 3})
	example := func(name string) string {
		content, err := os.ReadFile("../../examples/seatunnel/" + name)
		r.must(err)
		return string(content)
	}
	for statement := range strings.SplitSeq(strings.TrimSuffix(example("tables.sql"), ";\n"), ";\n") {
		r.must(r.starrocks.Exec(statement))
	}
	var loads, asJSON atomic.Int64
	r.starrocks.SetHook(func(call standin.Call) standin.Action {
		if call.Op == standin.OpLoad && !call.After {
			if loads.Add(1); call.Header.Get("format") == "json" {
				asJSON.Add(1)
			}
		}
		return standin.Action{}
	})
	r.conf(example("customer.conf"))
	r.sidereal("check", r.config).want(0)
	r.daemon().want(0)

	rows, err := r.starrocks.Rows("tpch", "customer_2")
	r.must(err)
	var got []string
	for _, values := range rows {
		got = append(got, *values["id"]+" "+*values["name"])
	}
	r.equal("customer_2", []string{"1 000000001", "2 000000002", "3 000000003", "4 000000004", "5 000000005", "6 000000006"}, got)
	if loads.Load() == 0 || asJSON.Load() != loads.Load() {
		t.Errorf("%d of %d loads were JSON", asJSON.Load(), loads.Load())
	}
	for _, query := range r.starrocks.PlannedSQL() {
		if !strings.Contains(query, "c_name") || strings.Contains(query, "c_city") || strings.Contains(query, "*") {
			t.Errorf("more or less than two columns are asked for: %s", query)
		}
	}
}

const confSink = `sink { StarRocks {
  nodeUrls = [${STARROCKS_HTTP}], base-url = "jdbc:mysql://${STARROCKS_MYSQL}", username = root, password = "", database = db, table = target
  %s
} }
`

func confFromPulsar(transform, sink string) string {
	return `env { job.mode = STREAMING, checkpoint.interval = 50 }
source { Pulsar {
  client.service-url = ${PULSAR}, admin.service-url = ${PULSAR_ADMIN}, topic = "persistent://${NAMESPACE}/events"
  cursor.startup.mode = EARLIEST
  schema { fields { id = int, v = string }, primaryKey { name = k, columnNames = [id] } }
} }
transform { ` + transform + " }\n" + fmt.Sprintf(confSink, sink)
}

func bareRows(first, last int) (messages []message) {
	for id := first; id <= last; id++ {
		messages = append(messages, message{Payload: fmt.Appendf(nil, `{"id":%d,"v":"x%[1]d"}`, id)})
	}
	return messages
}

// withOldRow creates the table db.target, with the row 99.
func (r *rig) withOldRow() {
	for _, statement := range []string{
		"CREATE DATABASE db", "CREATE TABLE db.target (id INT NOT NULL, v STRING, old INT) PRIMARY KEY (id) DISTRIBUTED BY HASH (id)", "INSERT INTO db.target VALUES (99, 'old', 1)",
	} {
		r.must(r.starrocks.Exec(statement))
	}
}

func TestASeaTunnelJobFromPulsarEmptiesItsTableOnce(t *testing.T) {
	r := newRig(t, standin.Options{})
	topic := r.topic("events", 0)
	r.withOldRow()
	job := confFromPulsar(`Sql { query = "select id, upper(v) || null as v from dual where v <> 'x2'" }`, "data_save_mode = DROP_DATA")
	r.conf(job)
	r.publish(topic, unbatched, append(bareRows(1, 3), message{Payload: []byte(`{"id":4}`)})...)
	if report := string(r.sidereal("check", r.config).want(0).stdout.bytes()); !strings.Contains(report, "a new job takes all of its rows away") {
		t.Errorf("check does not warn:\n%s", report)
	}

	s := r.service(r.config).ready()
	r.eventually("the rows are loaded", func() bool { return len(r.table("target")) == 3 })
	r.must(os.WriteFile(r.config, []byte(strings.Replace(job, "upper(v)", "v", 1)), 0o600))
	s.reload().status("^STATUS=Jobs: 1 running$")
	r.equal("starts of the job", 2, s.starts("job-target-events-starrocks"))
	r.sidereal("pause", r.config).want(0)
	r.sidereal("resume", r.config).want(0)
	s.kill()

	r.publish(topic, unbatched, bareRows(5, 5)...)
	r.catchUp().want(0, "this one has run before")
	r.equal("the table", []row{{"id": "1", "v": "X1"}, {"id": "3", "v": "X3"}, {"id": "4", "v": ""}, {"id": "5", "v": "x5"}}, r.table("target"))
}

func TestASaveModeThatIsAddedLaterTakesNothingAway(t *testing.T) {
	r := newRig(t, standin.Options{})
	r.publish(r.topic("events", 0), unbatched, bareRows(1, 2)...)
	r.withOldRow()
	for _, run := range []struct {
		sink, says string
		status     int
	}{
		{"table = missing, schema_save_mode = ERROR_WHEN_SCHEMA_NOT_EXIST, sidereal.name = other", "db.missing does not exist", 2},
		{"data_save_mode = ERROR_WHEN_DATA_EXISTS", "db.target has rows", 2},
		{"data_save_mode = APPEND_DATA", "", 0},
		{"schema_save_mode = RECREATE_SCHEMA", "this one has run before", 0},
	} {
		r.conf(confFromPulsar("", run.sink))
		r.catchUp().want(run.status, run.says)
	}
	r.equal("the ids", []string{"1", "2", "99"}, r.column("target", "id"))
}

func TestShardsWaitForTheFirstToRecreateTheirTable(t *testing.T) {
	r := newRig(t, standin.Options{})
	topic := r.topic("events", 2)
	r.publish(topic+"-partition-0", unbatched, bareRows(1, 2)...)
	r.publish(topic+"-partition-1", unbatched, bareRows(3, 4)...)
	r.withOldRow()
	r.conf(confFromPulsar("", `max_retries = 0, schema_save_mode = RECREATE_SCHEMA, data_save_mode = CUSTOM_PROCESSING, custom_sql = "INSERT INTO target VALUES (0, 'first')"`))
	second := r.daemon("--shard", "1/2").logs("shard 0 does that").logs("a new job; trying again")
	r.catchUp("--shard", "0/2").want(0)
	r.eventually("both shards have loaded", func() bool { return len(r.table("target")) == 5 })
	second.stop()
	r.equal("the ids", ids(0, 4), r.column("target", "id"))
	r.equal("the column that only the old table had", make([]string, 5), r.column("target", "old"))
}

func TestACopyThatGivesUpGoesOnWithoutRecreatingItsTable(t *testing.T) {
	r := newRig(t, standin.Options{BEs: 2})
	r.withOldRow()
	r.must(r.starrocks.Generate("db", "origin", standin.Generated{Rows: 60}))
	r.conf(`source { StarRocks {
  nodeUrls = [${STARROCKS_HTTP}], username = root, password = "", database = db, table = origin, scan_filter = "id < 50", scan_batch_rows = 5
  schema.fields { id = bigint, price = "decimal(12, 2)", updated_at = timestamp }
} }
` + fmt.Sprintf(confSink, "batch_max_rows = 10, max_retries = 2, retry_backoff_multiplier_ms = 1, schema_save_mode = RECREATE_SCHEMA\n"+
		"save_mode_create_template = \"CREATE TABLE `${database}`.`${table}` (id, ${rowtype_fields}) DUPLICATE KEY (id) DISTRIBUTED BY HASH (id)\""))
	var commits atomic.Int64
	r.starrocks.SetHook(func(call standin.Call) standin.Action {
		if call.Op == standin.OpCommit && call.After {
			commits.Add(1)
		}
		return standin.Action{Drop: call.Op == standin.OpBegin && commits.Load() > 0}
	})
	r.daemon().want(1, "cannot load a batch after 3 tries")
	if loaded := len(r.table("target")); loaded == 0 || loaded >= 50 {
		t.Fatalf("%d rows were loaded before the outage, want some of 50", loaded)
	}
	r.starrocks.SetHook(nil)
	for range 2 {
		r.daemon().want(0)
		r.equal("the ids", ids(0, 49), r.column("target", "id"))
	}
}
