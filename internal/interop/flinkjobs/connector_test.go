//go:build interop

package flinkjobs

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"sidereal/internal/testbed/engine"
	"sidereal/internal/testbed/standin"
)

// connectorMode is a way in which StarRocks' Flink connector loads. Each has a keyed and an append-only table.
type connectorMode struct {
	name, format, options string
	// protocol is the call that carries its rows.
	protocol standin.Op
}

// connectorRun is a job that loads in every mode at once, and the model of its tables.
type connectorRun struct {
	*rig
	modes    []connectorMode
	calls    *callLog
	job      string
	versions map[int]int
	events   int
}

func newConnectorRun(t *testing.T, semantic string, modes []connectorMode) *connectorRun {
	r := &connectorRun{rig: newFlinkRig(t), modes: modes, calls: &callLog{seen: map[string]bool{}}, versions: map[int]int{}}
	r.starrocks.SetHook(r.calls.hook)
	r.variables["SEMANTIC"] = semantic
	r.createTopic("specimens", 0)
	r.createTopic("events", 0)
	flinkColumns, starrocksColumns := specimenDDL()
	const source = `'connector' = 'pulsar', 'service-url' = '${PULSAR_URL}', 'topics' = 'persistent://${NAMESPACE}/`
	r.job = `SET 'execution.checkpointing.interval' = '1s';
		SET 'restart-strategy.type' = 'fixed-delay';
		SET 'restart-strategy.fixed-delay.attempts' = '2';
		SET 'table.exec.sink.upsert-materialize' = 'NONE';
		CREATE TABLE specimens (` + flinkColumns + `) WITH (` + source + `specimens', 'format' = 'debezium-json');
		CREATE TABLE events (id INT, note STRING) WITH (` + source + `events', 'format' = 'json');`
	inserts := ""
	for _, mode := range modes {
		keyed, appended := mode.name, mode.name+"_events"
		r.must(r.starrocks.Exec(fmt.Sprintf("CREATE TABLE shop.%s (%s) PRIMARY KEY (id) DISTRIBUTED BY HASH (id)", keyed, starrocksColumns)))
		r.must(r.starrocks.Exec(fmt.Sprintf("CREATE TABLE shop.%s (id INT, note STRING) DUPLICATE KEY (id) DISTRIBUTED BY HASH (id)", appended)))
		separators := ""
		if mode.format == "csv" {
			separators = `'sink.properties.column_separator' = '\x01', 'sink.properties.row_delimiter' = '\x02',`
		}
		r.job += mode.sink(keyed, flinkColumns+", PRIMARY KEY (id) NOT ENFORCED", separators) + mode.sink(appended, "id INT, note STRING", "")
		inserts += fmt.Sprintf("INSERT INTO %s SELECT * FROM specimens; INSERT INTO %s SELECT * FROM events;\n", keyed, appended)
	}
	r.job += "BEGIN STATEMENT SET;\n" + inserts + "END;"
	return r
}

func (m connectorMode) sink(table, columns, options string) string {
	if m.format == "json" {
		options += "'sink.properties.format' = 'json', 'sink.properties.strip_outer_array' = 'true',"
	}
	return fmt.Sprintf(`
		CREATE TABLE %s (%s) WITH ('connector' = 'starrocks', 'jdbc-url' = '${JDBC_URL}', 'load-url' = '${LOAD_URL}',
			'database-name' = 'shop', 'table-name' = '%[1]s', 'username' = 'root', 'password' = '${STARROCKS_PASSWORD}', %[3]s %s
			'sink.semantic' = '${SEMANTIC}', 'sink.label-prefix' = 'flink', 'sink.properties.strict_mode' = 'true');`,
		table, columns, options, m.options)
}

// advance inserts, updates and deletes keyed rows, some of them twice, and appends events.
func (r *connectorRun) advance() {
	var changes, events []message
	for step := range 60 {
		r.events++
		events = append(events, message{Payload: fmt.Appendf(nil, `{"id":%d,"note":"é %[1]d"}`, r.events)})
		id, before, after := step*7%40, "", ""
		version, exists := r.versions[id]
		if delete(r.versions, id); exists {
			before = specimenRow{id, version}.json()
		}
		if !exists || r.events%3 != 0 {
			r.versions[id], after = r.events, specimenRow{id, r.events}.json()
		}
		changes = append(changes, change(id, before, after))
	}
	r.publish("specimens", changes)
	r.publish("events", events)
}

// check compares every table with the model.
func (r *connectorRun) check() error {
	var events []row
	for id := 1; id <= r.events; id++ {
		events = append(events, row{"id": fmt.Sprint(id), "note": fmt.Sprint("é ", id)})
	}
	for _, mode := range r.modes {
		var specimens []row
		for id, version := range r.versions {
			specimens = append(specimens, specimenRow{id, version}.stored(mode.format))
		}
		appended := r.stored("shop." + mode.name + "_events")
		if err := errors.Join(difference(mode.name, specimens, r.stored("shop."+mode.name)), difference(mode.name+"_events", events, appended)); err != nil {
			return err
		}
	}
	return nil
}

// callLog notes the calls of the connector, and strands one transaction.
type callLog struct {
	sync.Mutex
	// seen holds a table and a call, as in "orders load".
	seen map[string]bool
	// The next call strandAt on strandIn fails, and so does each commit or rollback of its label, until the
	// restarted sink asks for a label's state.
	strandAt           standin.Op
	strandIn, stranded string
	restarted          bool
	// outcomes holds what was done to the stranded label after the restart.
	outcomes []standin.Op
}

func (c *callLog) hook(call standin.Call) standin.Action {
	c.Lock()
	defer c.Unlock()
	c.seen[call.Table+" "+string(call.Op)] = true
	settles := call.Op == standin.OpCommit || call.Op == standin.OpRollback
	switch {
	case c.stranded == "" && call.Table == c.strandIn && call.Op == c.strandAt && call.Op == standin.OpCommit:
		c.stranded = call.Label
		return standin.Action{Fail: "the FE is too busy"}
	case c.stranded == "" && call.Table == c.strandIn && call.Op == c.strandAt && call.After:
		c.stranded = call.Label
		return standin.Action{Halve: true}
	case call.Op == standin.OpState && c.stranded != "" && strings.HasPrefix(call.Label, "flink-"+c.strandIn+"-"):
		// The sink that failed to commit asks for that label, and its successor for the next.
		c.restarted = c.restarted || c.strandAt != standin.OpCommit || call.Label != c.stranded
	case settles && call.Label == c.stranded && !c.restarted:
		return standin.Action{Fail: "the FE is too busy"}
	case settles && call.Label == c.stranded && call.After:
		c.outcomes = append(c.outcomes, call.Op)
	}
	return standin.Action{}
}

func (c *callLog) strand(at standin.Op, table string) {
	c.Lock()
	defer c.Unlock()
	c.strandAt, c.strandIn, c.stranded, c.restarted, c.outcomes = at, table, "", false, nil
}

func (c *callLog) wantOutcomes(t *testing.T, want ...standin.Op) {
	t.Helper()
	c.Lock()
	defer c.Unlock()
	if !slices.Equal(c.outcomes, want) {
		t.Errorf("after the restart, label %q got %v, want %v", c.stranded, c.outcomes, want)
	}
}

// loadAndResume takes a job through changes, a stop with a savepoint while rows are on their way, and more changes.
func (r *connectorRun) loadAndResume() *engine.Job {
	r.advance()
	job := r.submit(r.job, "")
	r.until(job, r.check)
	r.advance()
	savepoint, err := job.Stop(r.Context())
	r.must(err)
	r.advance()
	job = r.submit(r.job, savepoint)
	r.until(job, r.check)
	return job
}

func (r *connectorRun) finish(job *engine.Job) {
	_, err := job.Stop(r.Context())
	r.must(err)
	r.must(r.check())
	r.calls.Lock()
	defer r.calls.Unlock()
	for _, mode := range r.modes {
		if !r.calls.seen[mode.name+" "+string(mode.protocol)] {
			r.Errorf("%s did not load by %s", mode.name, mode.protocol)
		}
	}
}

// No call fails here: after a failure, this mode of the connector may wait for ever to flush.
func TestStarRocksConnectorLoadsAtLeastOnce(t *testing.T) {
	r := newConnectorRun(t, "at-least-once", []connectorMode{
		{"v2_csv", "csv", "", standin.OpLoad},
		{"v2_json", "json", "", standin.OpLoad},
		{"v2_unified", "csv", "'sink.use.new-sink-api' = 'true',", standin.OpLoad},
		{"v2_plain", "json", "'sink.at-least-once.use-transaction-stream-load' = 'false', 'sink.properties.compression' = 'lz4_frame',", standin.OpStreamLoad},
		{"v1_csv", "csv", "'sink.version' = 'V1',", standin.OpStreamLoad},
		{"v1_json", "json", "'sink.version' = 'V1',", standin.OpStreamLoad},
	})
	r.finish(r.loadAndResume())
}

// With sink.use.new-sink-api, this mode of the connector cannot read its own savepoints.
func TestStarRocksConnectorLoadsExactlyOnce(t *testing.T) {
	r := newConnectorRun(t, "exactly-once", []connectorMode{
		{"v2_csv", "csv", "", standin.OpLoad},
		{"v2_json", "json", "", standin.OpLoad},
		{"v1_csv", "csv", "'sink.version' = 'V1',", standin.OpStreamLoad},
		{"v1_json", "json", "'sink.version' = 'V1',", standin.OpStreamLoad},
	})
	job := r.loadAndResume()

	t.Log("A commit fails after its checkpoint, and the restarted job makes it.")
	r.calls.strand(standin.OpCommit, "v2_csv_events")
	r.advance()
	r.until(job, r.check)
	r.calls.wantOutcomes(t, standin.OpCommit)

	t.Log("A prepare loses its reply. The restarted job rolls the transaction back, and uses its label again.")
	r.calls.strand(standin.OpPrepare, "v2_json_events")
	r.advance()
	r.until(job, r.check)
	r.calls.wantOutcomes(t, standin.OpRollback, standin.OpCommit)
	r.finish(job)
}
