package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"

	"sidereal/internal/testbed/shop"
	"sidereal/internal/testbed/standin"
)

const ordersRule = `{match: shop.orders, primary_key: [id], columns: "` + shop.Columns + `"}`

var orderColumns = func() (columns []corpusColumn) {
	types := map[string]string{"gift": "boolean", "placed_at": "timestamp"}
	for _, name := range shop.ColumnNames() {
		columns = append(columns, corpusColumn{name, types[name]})
	}
	return columns
}()

func (r *rig) orders(rows []row) map[string]row {
	return byKey(r.canonical(orderColumns, rows...), "id")
}

func (r *rig) sourceOrders(source *shop.Shop) map[string]row {
	var rows []row
	for _, order := range source.Orders() {
		rows = append(rows, order.Text())
	}
	return r.orders(rows)
}

func orderMessages(source *shop.Shop, count int) (messages []message) {
	for range count {
		next := source.Next()
		messages = append(messages, message{Key: next.Key, Payload: next.Value})
	}
	return messages
}

func TestEveryWayOfPublishing(t *testing.T) {
	for name, partitions := range map[string]int{"plain": 0, "partitioned": 3} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, standin.Options{})
			topic, source := r.topic("orders", partitions), shop.New(1, shop.WithSchema())
			for _, compression := range []pulsar.CompressionType{pulsar.NoCompression, pulsar.LZ4, pulsar.ZLib, pulsar.ZSTD} {
				r.publish(topic, pulsar.ProducerOptions{CompressionType: compression, BatchingMaxMessages: 37}, orderMessages(source, 500)...)
				r.publish(topic, pulsar.ProducerOptions{CompressionType: compression, DisableBatching: true}, orderMessages(source, 50)...)
				r.publish(topic, pulsar.ProducerOptions{CompressionType: compression, DisableBatching: true,
					EnableChunking: true, ChunkMaxMessageSize: 300}, orderMessages(source, 10)...)
			}
			r.configure(pipeline{topics: []string{topic}, starrocks: "flush: {rows: 300}", lake: "flush: {bytes: 100KiB}"})
			r.catchUp().want(0, "messages=2240")
			r.equal("StarRocks", r.sourceOrders(source), r.orders(r.table("orders")))
			r.equal("lake", r.sourceOrders(source), r.orders(valuesOf(folded(r.changelog("orders"), "id"))))
			for i := range max(partitions, 1) {
				partition := topic
				if partitions > 0 {
					partition = fmt.Sprintf("%s-partition-%d", topic, i)
				}
				r.equal("backlogs", []int{0, 0}, []int{r.backlog(partition, "starrocks"), r.backlog(partition, "lake")})
			}
		})
	}
}

func TestTombstonesThatTheClientDropsAreNoLoss(t *testing.T) {
	r := newRig(t, standin.Options{})
	topic, empty := r.topic("t", 0), message{Payload: []byte{}}
	r.publish(topic, unbatched, empty, inserts("t", 1, 1)[0], empty, message{Key: "null value"}, empty, inserts("t", 2, 2)[0], empty, empty)
	r.configure(pipeline{topics: []string{topic}, tables: simple, starrocks: quick})
	r.catchUp().want(0)
	r.equal("ids", ids(1, 2), r.column("t", "id"))
	r.publish(topic, unbatched, inserts("t", 3, 3)...)
	r.catchUp().want(0, "messages=1")
	r.equal("ids", ids(1, 3), r.column("t", "id"))
}

// The receiver queue is resized for the small messages and again for the large, in one entry that
// cannot be acknowledged in between.
func TestMessagesOfChangingSize(t *testing.T) {
	r := newRig(t, standin.Options{})
	topic, messages := r.topic("t", 8), inserts("t", 1, 200)
	for id := 201; id <= 235; id++ {
		messages = append(messages, event("t", "c", "", fmt.Sprintf(`{"id":%d,"v":"%0100000d"}`, id, 0)))
	}
	r.publish(topic+"-partition-0", oneBatch, messages...)
	r.configure(pipeline{topics: []string{topic}, tables: simple, starrocks: quick})
	r.catchUp().want(0)
	r.equal("ids", ids(1, 235), r.column("t", "id"))
}

func TestUnloadsRepeatNothing(t *testing.T) {
	r := newRig(t, standin.Options{})
	topic := r.topic("t", 0)
	r.configure(pipeline{topics: []string{topic}, tables: `{primary_key: [], columns: "id INT"}`, starrocks: "flush: {interval: 700ms}"})
	run := r.daemon().logs("started")
	for round := range 5 {
		r.publish(topic, pulsar.ProducerOptions{BatchingMaxMessages: 7}, inserts("t", 100*round+1, 100*round+100)...)
		r.admin(http.MethodPut, topic, "/unload", nil, nil)
		r.admin(http.MethodPut, "persistent://"+r.namespace+"/sidereal-job-starrocks-log", "/unload", nil, nil)
	}
	r.eventually("all is acknowledged", func() bool { return len(r.table("t")) >= 500 && r.backlog(topic, "starrocks") == 0 })
	run.stop()
	r.equal("ids", ids(1, 500), r.column("t", "id"))
}

func TestDroppedMessagesStopTheJob(t *testing.T) {
	for name, skipped := range map[string]int{"in the middle": 2, "at the end": 3} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, standin.Options{})
			topic := r.topic("t", 0)
			r.configure(pipeline{topics: []string{topic}, tables: simple, starrocks: quick})
			first := r.publish(topic, unbatched, inserts("t", 1, 2)...)[0]
			r.catchUp().want(0)
			r.publish(topic, unbatched, inserts("t", 3, 5)...)
			r.admin(http.MethodPost, topic, fmt.Sprint("/subscription/sidereal-job-starrocks/skip/", skipped), nil, nil)
			r.catchUp().want(1, "dropped unread messages of "+topic, "--accept-loss",
				fmt.Sprintf("after entry %d:1 and before entry %[1]d:%d", first.LedgerID(), 2+skipped))
			r.equal("ids", ids(1, 2), r.column("t", "id"))

			r.catchUp("--accept-loss").want(0, "going on")
			r.publish(topic, unbatched, inserts("t", 6, 6)...)
			r.catchUp().want(0)
			r.equal("ids", append(ids(1, 2), ids(3+skipped, 6)...), r.column("t", "id"))
		})
	}
}

func TestReplacedThingsStopTheJob(t *testing.T) {
	for name, c := range map[string]struct {
		replace func(r *rig, topic string)
		says    string
	}{
		"topic": {func(r *rig, topic string) {
			r.admin(http.MethodDelete, topic, "?force=true", nil, nil)
			r.topic("t", 0)
		}, "/t was deleted and created again"},
		"subscription": {func(r *rig, topic string) {
			r.admin(http.MethodDelete, topic, "/subscription/sidereal-job-starrocks", nil, nil)
		}, "subscription sidereal-job-starrocks of"},
		"commit log": {func(r *rig, _ string) {
			r.admin(http.MethodDelete, r.namespace+"/sidereal-job-starrocks-log", "?force=true", nil, nil)
		}, "belongs to another commit log"},
		"table": {func(r *rig, _ string) { r.must(r.starrocks.Exec("DROP TABLE db.t")) }, "StarRocks table db.t was deleted"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, standin.Options{})
			topic := r.topic("t", 0)
			r.configure(pipeline{topics: []string{topic}, tables: simple, starrocks: quick})
			r.publish(topic, unbatched, inserts("t", 1, 1)...)
			r.catchUp().want(0)
			c.replace(r, topic)
			r.publish(topic, unbatched, inserts("t", 2, 2)...)
			r.catchUp().want(2, c.says, "--accept-loss")
			r.catchUp("--accept-loss").want(0, "messages=1")
			r.publish(topic, unbatched, inserts("t", 3, 3)...)
			r.catchUp().want(0, "messages=1")
		})
	}
}

func TestPatternAndNewPartitionsAreFoundWhileRunning(t *testing.T) {
	r := newRig(t, standin.Options{})
	grown := r.topic("app.grown", 1)
	r.publish(r.topic("other", 0), unbatched, message{Payload: []byte("not for this job")})
	r.configure(pipeline{source: "topic_pattern: persistent://" + r.namespace + "/(app|sidereal).*", tables: simple, starrocks: quick})
	run := r.daemon().logs("started")
	r.admin(http.MethodPost, grown, "/partitions", 2, nil)
	r.publish(grown+"-partition-1", unbatched, inserts("grown", 1, 2)...)
	r.publish(r.topic("app.late", 0), unbatched, inserts("late", 1, 3)...)
	r.eventually("both have arrived", func() bool { return len(r.table("grown")) == 2 && len(r.table("late")) == 3 })
	if run.stop(); strings.Contains(run.log(), "ERROR") {
		t.Fatal(run.log())
	}
}

func TestMissingTopicIsRefusedAtStart(t *testing.T) {
	r := newRig(t, standin.Options{})
	r.configure(pipeline{topics: []string{r.namespace + "/typo"}, tables: simple, starrocks: quick})
	r.daemon().want(2, "/typo does not exist", "topic_pattern")
}

func TestPausedOwnerWakesAfterAStandbyTookOver(t *testing.T) {
	r := newRig(t, standin.Options{})
	topic := r.topic("t", 0)
	r.configure(pipeline{topics: []string{topic}, tables: `{primary_key: [], columns: "id INT"}`, starrocks: quick, lake: quick})
	owner := r.daemon().logs("started job=job-starrocks").logs("started job=job-lake")
	standby := r.daemon().logs("standing by")
	var paused atomic.Bool
	r.starrocks.SetHook(func(call standin.Call) standin.Action {
		if call.Op == standin.OpPrepare && call.After && paused.CompareAndSwap(false, true) {
			owner.signal(syscall.SIGSTOP)
		}
		return standin.Action{}
	})
	r.publish(topic, oneBatch, inserts("t", 1, 10)...)
	standby.logs("started job=job-starrocks").logs("started job=job-lake")
	r.publish(topic, oneBatch, inserts("t", 11, 20)...)
	r.eventually("the standby has caught up", func() bool { return r.backlog(topic, "starrocks")+r.backlog(topic, "lake") == 0 })
	owner.signal(syscall.SIGCONT).logs(`owns this job" job=job-starrocks`).logs(`owns this job" job=job-lake`)

	standby.kill()
	r.publish(topic, oneBatch, inserts("t", 21, 30)...)
	r.eventually("the first has taken over again", func() bool { return r.backlog(topic, "starrocks")+r.backlog(topic, "lake") == 0 })
	owner.stop()
	r.equal("StarRocks", ids(1, 30), r.column("t", "id"))
	r.equal("changes in the lake", 30, len(r.changelog("t")))
	for label, state := range r.starrocks.Transactions() {
		if strings.HasPrefix(state, "PREPARE") {
			t.Errorf("%s was left %s", label, state)
		}
	}
}

func TestCommitLogStaysShort(t *testing.T) {
	r := newRig(t, standin.Options{})
	topic := r.topic("t", 0)
	r.publish(topic, oneBatch, inserts("t", 1, 400)...)
	r.configure(pipeline{topics: []string{topic}, tables: simple, starrocks: "flush: {rows: 1}"})
	r.catchUp().want(0)
	var stats struct {
		MsgInCounter  int
		Subscriptions map[string]struct{ MsgBacklog int }
	}
	r.admin(http.MethodGet, r.namespace+"/sidereal-job-starrocks-log", "/stats?getPreciseBacklog=true", nil, &stats)
	if kept := stats.Subscriptions["owner"].MsgBacklog; stats.MsgInCounter < 1200 || kept == 0 || kept > 502 {
		t.Errorf("the log keeps %d of %d records", kept, stats.MsgInCounter)
	}
	r.catchUp().want(0, "messages=0")
}

func TestOpenLedgersAreOffloaded(t *testing.T) {
	r := newRig(t, standin.Options{})
	topic := r.topic("t", 0)
	r.configure(pipeline{topics: []string{topic}, tables: simple, lake: "flush: {interval: 1s}"})
	segments := func() (rows []row) {
		for line := range bytes.Lines(r.sidereal("lake", "segments", "--output", "jsonl", r.config).want(0).stdout.bytes()) {
			rows = append(rows, r.parseRow(line))
			delete(rows[len(rows)-1], "bytes")
		}
		return rows
	}
	closed := fmt.Sprint(r.publish(topic, unbatched, inserts("t", 1, 3)...)[0].LedgerID())
	r.equal("before the job", []row{{"partition": topic, "ledger": closed, "state": "open", "entries": "3", "offloaded_rows": "0"}}, segments())

	run := r.daemon().logs("started")
	r.admin(http.MethodPut, topic, "/unload", nil, nil)
	open := fmt.Sprint(r.publish(topic, unbatched, inserts("t", 4, 5)...)[0].LedgerID())
	r.eventually("all is offloaded", func() bool { return r.backlog(topic, "lake") == 0 })
	r.equal("rows", []row{{"id": "4", "_cdc_ledger": open}, {"id": "5", "_cdc_ledger": open}},
		r.changelog("t", "--columns", "id,_cdc_ledger", "--filter", "id > 3"))
	run.stop()

	r.publish(topic, unbatched, inserts("t", 6, 6)...)
	r.equal("segments", []row{
		{"partition": topic, "ledger": closed, "state": "closed", "entries": "3", "first_offloaded_entry": "0", "last_offloaded_entry": "2", "offloaded_rows": "3"},
		{"partition": topic, "ledger": open, "state": "open", "entries": "3", "first_offloaded_entry": "0", "last_offloaded_entry": "1", "offloaded_rows": "2"},
	}, segments())
	if table := r.sidereal("lake", "segments", r.config).want(0).stdout.bytes(); !bytes.Contains(table, []byte(" 0-1 ")) {
		t.Errorf("the table lacks the offloaded range:\n%s", table)
	}
}
