package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"sidereal/internal/testbed"
	"sidereal/internal/testbed/standin"
)

// ledger is a source of two tables on one topic: stock has a key, and audit gets each of its rows once.
type ledger struct {
	*rig
	topic      string
	partitions []string
	producer   pulsar.Producer
	random     *rand.Rand
	stock      map[string]row
	audits     int
}

const ledgerTables = `{match: stock, primary_key: [id], columns: "id INT, v STRING"}, {match: audit, primary_key: [], columns: "id INT, v STRING"}`

func newLedger(t *testing.T) *ledger {
	r, _ := newTrimmingRig(t, testbed.Shared(t))
	l := &ledger{rig: r, topic: r.topic("ledger", 2), random: rand.New(rand.NewPCG(1, 2)), stock: map[string]row{}}
	l.partitions = []string{l.topic + "-partition-0", l.topic + "-partition-1"}
	var err error
	l.producer, err = r.client.CreateProducer(pulsar.ProducerOptions{Topic: l.topic, BatchingMaxMessages: 7})
	r.must(err)
	t.Cleanup(l.producer.Close)
	l.sinks(quick, quick)
	return l
}

func (l *ledger) sinks(starrocks, lake string) {
	l.configure(pipeline{topics: []string{l.topic}, tables: ledgerTables, starrocks: starrocks, lake: lake})
}

func (l *ledger) write(changes int) {
	var sent sync.WaitGroup
	send := func(key string, m message) {
		m.Key = key
		sent.Add(1)
		l.producer.SendAsync(l.Context(), &m, func(_ pulsar.MessageID, _ *message, err error) {
			if sent.Done(); err != nil {
				l.Errorf("publish: %v", err)
			}
		})
	}
	for range changes {
		l.audits++
		id, v := strconv.Itoa(l.random.IntN(400)), fmt.Sprint("v", l.audits)
		key, after := keyOf(row{"id": id}, []string{"id"}), fmt.Sprintf(`{"id":%s,"v":%q}`, id, v)
		switch old, exists := l.stock[key]; {
		case !exists:
			send(id, event("stock", "c", "", after))
			l.stock[key] = row{"id": id, "v": v}
		case l.random.IntN(4) == 0:
			send(id, event("stock", "d", fmt.Sprintf(`{"id":%s}`, id), ""))
			delete(l.stock, key)
		default:
			send(id, event("stock", "u", fmt.Sprintf(`{"id":%s,"v":%q}`, id, old["v"]), after))
			l.stock[key] = row{"id": id, "v": v}
		}
		send(v, inserts("audit", l.audits, l.audits)[0])
	}
	sent.Wait()
}

// keepWriting writes until the result is called.
func (l *ledger) keepWriting() (stop func()) {
	var stopped atomic.Bool
	var writer sync.WaitGroup
	writer.Go(func() {
		for ; !stopped.Load(); time.Sleep(20 * time.Millisecond) {
			l.write(3)
		}
	})
	stop = func() { stopped.Store(true); writer.Wait() }
	l.Cleanup(stop)
	return stop
}

// offload has all that is written so far leave Pulsar.
func (l *ledger) offload(changes int) {
	l.catchUp().want(0)
	l.write(changes)
	l.catchUp().want(0)
	for _, partition := range l.partitions {
		l.trim(partition)
		var stats struct{ NumberOfEntries int }
		l.admin(http.MethodGet, partition, "/internalStats", nil, &stats)
		l.equal("entries left in "+partition, 0, stats.NumberOfEntries)
	}
}

func (l *ledger) wantSource() {
	l.Helper()
	l.equal("stock", l.stock, byKey(l.table("stock"), "id"))
	l.equal("audit", slices.Sorted(slices.Values(ids(1, l.audits))), slices.Sorted(slices.Values(l.column("audit", "id"))))
}

func (l *ledger) wantNoReplayLeft() {
	l.Helper()
	for _, partition := range l.partitions {
		l.equal("subscriptions", []string{"sidereal-job-lake", "sidereal-job-starrocks"}, slices.Sorted(slices.Values(l.subscriptions(partition))))
	}
}

func TestReplayRebuildsADroppedTableWhileTheProducerWrites(t *testing.T) {
	for _, from := range []string{"mirror", "changelog"} {
		t.Run(from, func(t *testing.T) {
			l := newLedger(t)
			l.offload(3000)
			run := l.bothStarted()
			stop := l.keepWriting()
			l.must(l.starrocks.Exec("DROP TABLE db.stock"))
			run.logs("StarRocks table db.stock was deleted")
			l.order("replay", "stock", "--from", from).prints(0, "from the "+from, "table stock is rebuilt")
			stop()
			run.kill()
			l.catchUp().want(0)
			l.wantSource()
			l.wantNoReplayLeft()
		})
	}
}

func TestReplaySwapsUnderARunningPipeline(t *testing.T) {
	l := newLedger(t)
	l.offload(500)
	l.must(l.starrocks.Exec("INSERT INTO db.stock VALUES (1000, 'not from the source')"))
	runs := l.shards(2)
	stop := l.keepWriting()
	l.order("replay", "stock").prints(0, "from the mirror", "the old table is now stock__replay_")
	l.order("replay", "audit", "--from", "mirror").want(2, "no mirror of table audit")
	l.order("replay", "audit").prints(0, "from the changelog", "the old table is now audit__replay_")
	stop()
	l.write(50)
	l.awaitAcknowledged(l.partitions[0])
	l.awaitAcknowledged(l.partitions[1])
	l.wantSource()
	l.wantNoReplayLeft()
	for _, run := range runs {
		if run.stop(); strings.Contains(run.log(), "ERROR") {
			t.Error(run.log())
		}
	}
}

func TestReplayGoesOnAfterAKillAtEachStep(t *testing.T) {
	l := newLedger(t)
	l.offload(300)
	isSQL := func(fragment string, after bool) func(standin.Call) bool {
		return func(c standin.Call) bool { return c.After == after && strings.Contains(c.SQL, fragment) }
	}
	killAt := func(step func(standin.Call) bool) {
		reached, killed := make(chan struct{}), make(chan struct{})
		reach := sync.OnceFunc(func() { close(reached) })
		l.starrocks.SetHook(func(c standin.Call) standin.Action {
			if !step(c) {
				return standin.Action{}
			}
			reach()
			<-killed
			return standin.Action{Drop: true}
		})
		replay := l.order("replay", "audit")
		select {
		case <-reached:
		case <-replay.exited:
			t.Fatalf("the replay has ended before its step:\n%s", replay.log())
		}
		l.order("replay", "audit").want(2, "another process is replaying")
		replay.kill()
		close(killed)
		l.starrocks.SetHook(nil)
		l.write(20)
	}
	killAt(isSQL(" LIKE ", true))
	killAt(func(c standin.Call) bool { return c.Op == standin.OpCommit && !c.After })
	killAt(isSQL("SWAP WITH", false))
	l.order("replay", "audit", "--abort").prints(0, "aborted")
	l.catchUp().want(0)
	l.wantSource()
	l.wantNoReplayLeft()

	killAt(func(c standin.Call) bool { return c.Op == standin.OpCommit && c.After })
	killAt(isSQL("SWAP WITH", true))
	l.order("replay", "audit").prints(0, "table audit is rebuilt", "no process runs job-starrocks")
	l.catchUp().want(0)
	l.wantSource()
	l.wantNoReplayLeft()
}

func TestReplayRefusesWithoutTheWholeHistory(t *testing.T) {
	l := newLedger(t)
	l.order("replay", "stock").want(2, "has never run")
	l.sinks(quick, "")
	l.order("replay", "stock").want(2, "needs a Pulsar source and a lake sink")
	l.offload(200)
	l.sinks(quick, quick)
	l.order("replay", "stock").want(2, "the lake has never read it")
	before := l.audits
	l.offload(200)
	l.order("replay", "stocks").want(2, `no table "stocks"; it has loaded audit, stock`)
	l.order("replay", "stock").want(2, "may not be at hand", "the lake began there", "--accept-partial")
	l.wantSource()
	l.wantNoReplayLeft()

	l.order("replay", "audit", "--accept-partial").prints(0, "may lack changes", "is rebuilt")
	l.equal("audit", slices.Sorted(slices.Values(ids(before+1, l.audits))), slices.Sorted(slices.Values(l.column("audit", "id"))))
}

func TestReplayRefusesATableThatTheLakeOnceSkipped(t *testing.T) {
	l := newLedger(t)
	l.editConfig(`match: stock,`, "match: stock, skip: true,")
	l.offload(50)
	l.sinks(quick, quick)
	l.offload(50)
	l.order("replay", "stock").want(2, "after the first changes of its source")
	l.order("replay", "audit").want(0)
	l.equal("audit", l.audits, len(l.table("audit")))
}

func TestANewJobReadsTheLakeAndThenTheTopic(t *testing.T) {
	l := newLedger(t)
	l.sinks("", quick)
	l.offload(3000)
	l.write(300)
	l.sinks("flush: {interval: 50ms, rows: 100}", quick)
	// Each process dies at another step of a commit, and some loads expire, so that ranges are read again.
	for commits := int32(9); commits <= 14; commits++ {
		var seen atomic.Int32
		due := make(chan struct{})
		l.starrocks.SetHook(func(c standin.Call) standin.Action {
			if c.Op != standin.OpCommit {
				return standin.Action{}
			}
			n := seen.Add(1)
			if n == commits {
				close(due)
			}
			return standin.Action{Drop: n >= commits}
		})
		run := l.daemon().logs("reading the lake")
		<-due
		run.kill()
		if l.starrocks.SetHook(nil); commits%2 == 0 {
			l.starrocks.ExpirePrepared()
		}
	}
	l.sinks(quick, "")
	l.catchUp().want(1, "no lake leads on from there")
	l.sinks(quick, quick)
	l.catchUp().want(0, "reading the lake")
	l.wantSource()

	l.must(l.starrocks.Exec("TRUNCATE TABLE db.stock"))
	l.must(l.starrocks.Exec("TRUNCATE TABLE db.audit"))
	l.order("rewind", "--sink", "starrocks", "--to", "earliest", "--yes").prints(0, "the lake's beginning")
	l.catchUp().want(0)
	l.wantSource()
}

func TestMessagesThatPulsarHasDroppedComeFromTheLake(t *testing.T) {
	l := newLedger(t)
	l.write(50)
	l.catchUp().want(0)
	l.sinks("", quick)
	l.write(50)
	l.catchUp().want(0)
	for _, partition := range l.partitions {
		l.admin(http.MethodPost, partition, "/subscription/sidereal-job-starrocks/skip_all", nil, nil)
	}
	l.write(50)
	l.sinks(quick, quick)
	l.catchUp().want(0, "reading the lake")
	l.wantSource()
}

func TestAMirrorThatIsSwitchedOnLateIsFilledFromItsChangelog(t *testing.T) {
	l := newLedger(t)
	for _, lake := range []string{"mirror: false", "mirror: true", "mirror: false", "mirror: true"} {
		l.sinks(quick, quick+", "+lake)
		l.write(1500)
		l.catchUp().want(0)
	}
	l.sinks(quick, quick+", mirror: false")
	l.order("replay", "stock", "--from", "mirror").want(2, "`mirror: false`")
	l.sinks(quick, quick)
	l.offload(1)
	l.must(l.starrocks.Exec("TRUNCATE TABLE db.stock"))
	l.order("replay", "stock", "--from", "mirror").want(0)
	l.wantSource()
}
