package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"
	"golang.org/x/sync/errgroup"

	"sidereal/internal/testbed/standin"
)

// Cutting a batch at so many tables would make a load of every row.
func TestATopicOfManyTablesCommitsInWavesThroughAKill(t *testing.T) {
	const tables, rows = 12, 5
	r := newRig(t, standin.Options{MaxRunningTxns: 4})
	topic := r.topic("t", 0)
	var messages []message
	for id := 1; id <= rows; id++ {
		for i := range tables {
			messages = append(messages, inserts(fmt.Sprint("t", i), id, id)...)
		}
	}
	r.publish(topic, oneBatch, messages...)
	r.configure(pipeline{topics: []string{topic}, tables: "{primary_key: []}", starrocks: "max_open_transactions: 4, flush: {interval: 1h}"})
	var commits atomic.Int64
	third, killed := make(chan struct{}), make(chan struct{})
	r.starrocks.SetHook(func(call standin.Call) standin.Action {
		if call.Op == standin.OpCommit && !call.After && commits.Add(1) == 5 {
			close(third)
			<-killed
			return standin.Action{Drop: true}
		}
		return standin.Action{}
	})
	run := r.catchUp()
	select {
	case <-third:
	case <-run.exited:
		t.Fatalf("no third wave:\n%s", run.log())
	}
	run.kill()
	close(killed)
	r.equal("backlog after two waves", 1, r.backlog(topic, "starrocks"))
	r.catchUp().want(0, "finished the last owner's commit")
	for i := range tables {
		r.equal("ids", ids(1, rows), slices.Sorted(slices.Values(r.column(fmt.Sprint("t", i), "id"))))
	}
	r.equal("loads", tables, len(r.starrocks.Transactions()))
}

func TestManyWaitingTopicsGiveUpWhatTheyHaveFetched(t *testing.T) {
	const tables, rows, mayWait = 40, 12, 16
	r := newRig(t, standin.Options{})
	var topics []string
	for i := range tables {
		topics = append(topics, r.topic(fmt.Sprint("t", i), 0))
		r.publish(topics[i], pulsar.ProducerOptions{BatchingMaxMessages: 5}, inserts(fmt.Sprint("t", i), 1, rows)...)
	}
	var waiting atomic.Int64
	stuck := make(chan struct{})
	release := sync.OnceFunc(func() { close(stuck) })
	defer release()
	r.starrocks.SetHook(func(call standin.Call) standin.Action {
		if call.Op == standin.OpPrepare && !call.After {
			waiting.Add(1)
			<-stuck
		}
		return standin.Action{}
	})
	r.configure(pipeline{topics: topics, tables: "{primary_key: []}", starrocks: "flush: {rows: 4, interval: 1h}"})
	run := r.daemon()
	r.eventually("every table waits", func() bool { return waiting.Load() == tables })
	r.eventually("few consumers are left", func() bool {
		consumers := 0
		for _, topic := range topics {
			var stats struct {
				Subscriptions map[string]struct{ Consumers []struct{} }
			}
			r.admin(http.MethodGet, topic, "/stats", nil, &stats)
			consumers += len(stats.Subscriptions["sidereal-job-starrocks"].Consumers)
		}
		return consumers <= mayWait
	})
	release()
	for i, topic := range topics {
		r.eventually("all is acknowledged", func() bool { return r.backlog(topic, "starrocks") == 0 })
		r.equal("ids", slices.Sorted(slices.Values(ids(1, rows))), slices.Sorted(slices.Values(r.column(fmt.Sprint("t", i), "id"))))
	}
	run.stop()
}

// Table 0 is first slow, and then broken. The other 299 flow throughout, and cost no loads while idle.
func TestOneSlowOrBrokenTableOf300HoldsUpNoOther(t *testing.T) {
	const count = 300
	r := newRig(t, standin.Options{})
	name := func(i int) string { return fmt.Sprint("t", i) }
	topics := make([]string, count)
	inAll := func(do func(i int)) {
		var group errgroup.Group
		group.SetLimit(8)
		for i := range count {
			group.Go(func() error { do(i); return nil })
		}
		_ = group.Wait()
	}
	othersHave := func(rows int) {
		r.Helper()
		for i := 1; i < count; i++ {
			r.eventually(name(i)+" has its rows", func() bool { return slices.Equal(ids(1, rows), r.column(name(i), "id")) })
		}
	}
	inAll(func(i int) {
		topics[i] = r.topic(name(i), 0)
		r.publish(topics[i], oneBatch, inserts(name(i), 1, 2)...)
	})

	var loads atomic.Int64
	stuck := make(chan struct{})
	release := sync.OnceFunc(func() { close(stuck) })
	defer release()
	r.starrocks.SetHook(func(call standin.Call) standin.Action {
		if call.Op == standin.OpPrepare && !call.After {
			if loads.Add(1); call.Table == name(0) {
				<-stuck
			}
		}
		return standin.Action{}
	})
	r.configure(pipeline{source: "topic_pattern: " + r.namespace + "/t.*", tables: simple, starrocks: "max_loads_per_second: 1000, " + quick})
	run := r.daemon()
	othersHave(2)
	r.equal("rows of the slow table", 0, len(r.table(name(0))))

	release()
	r.publish(topics[0], unbatched, event(name(0), "c", "", `{"id":"bad"}`))
	run.logs("stopped reading")
	inAll(func(i int) { r.publish(topics[i], oneBatch, inserts(name(i), 3, 4)...) })
	othersHave(4)
	r.equal("rows and backlog of the broken table", []int{2, 2}, []int{len(r.table(name(0))), r.backlog(topics[0], "starrocks")})

	before := loads.Load()
	for id := 5; id <= 7; id++ {
		r.publish(topics[1], unbatched, inserts(name(1), id, id)...)
		r.eventually("the busy table has its row", func() bool { return len(r.table(name(1))) == id })
	}
	r.equal("loads while one table is busy", int64(3), loads.Load()-before)
	run.stop()
}
