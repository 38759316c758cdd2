package e2e

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/google/go-cmp/cmp"

	"sidereal/internal/testbed/shop"
	"sidereal/internal/testbed/standin"
)

// traffic publishes changes, and is the model that the sinks are held to. One partitioned topic carries
// three tables, so that a batch has several loads: orders, hot, whose one row changes many times in each
// batch, and the keyless audit. A second topic feeds audit too.
type traffic struct {
	rig    *rig
	topics []string
	shop   *shop.Shop
	// published counts messages, audits the rows of audit, and changes each change of an order.
	published, audits int
	changes           map[string]int

	mutex sync.Mutex
	// revisions holds the latest revision that StarRocks has shown of each row.
	revisions map[string]int
	backwards []string
}

func newTraffic(r *rig, seed uint64) *traffic {
	t := &traffic{rig: r, topics: []string{r.topic("mixed", 2), r.topic("audit", 0)}, shop: shop.New(seed),
		changes: map[string]int{}, revisions: map[string]int{}}
	r.starrocks.OnCommit(t.observe)
	return t
}

func (t *traffic) observe(commit standin.Commit) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, row := range commit.Rows {
		if commit.Table == "audit" {
			return
		}
		id, revision := commit.Table+" "+*row.Values["id"], math.MaxInt // ids are not reused
		if !row.Delete {
			revision, _ = strconv.Atoi(*row.Values["revision"])
		}
		if revision < t.revisions[id] {
			t.backwards = append(t.backwards, fmt.Sprintf("%s in load %s", id, commit.Label))
		}
		t.revisions[id] = revision
	}
}

// start publishes until the function that it returns is called.
func (t *traffic) start() (stop func()) {
	r := t.rig
	var producers []pulsar.Producer
	for _, topic := range t.topics {
		producer, err := r.client.CreateProducer(pulsar.ProducerOptions{Topic: topic, BatchingMaxPublishDelay: 15 * time.Millisecond})
		r.must(err)
		producers = append(producers, producer)
	}
	var running sync.WaitGroup
	send := func(producer pulsar.Producer, m message) {
		t.published++
		running.Add(1)
		producer.SendAsync(r.Context(), &m, func(_ pulsar.MessageID, _ *message, err error) {
			defer running.Done()
			if err != nil {
				r.Errorf("publish: %v", err)
			}
		})
	}
	stopped := make(chan struct{})
	running.Go(func() {
		for {
			select {
			case <-stopped:
				return
			case <-time.After(10 * time.Millisecond):
			}
			for range 3 {
				send(producers[0], t.nextOrder())
			}
			t.audits++
			hot := event("hot", "u", "", fmt.Sprintf(`{"id":1,"revision":%d}`, t.audits))
			hot.Key = `{"id":1}`
			send(producers[0], hot)
			send(producers[t.audits%2], event("audit", "c", "", fmt.Sprintf(`{"n":%d}`, t.audits)))
		}
	})
	stop = sync.OnceFunc(func() { close(stopped); running.Wait() })
	r.Cleanup(stop)
	return stop
}

func (t *traffic) nextOrder() message {
	next := t.shop.Next()
	count := func(kind string, revision int32) { t.changes[fmt.Sprint(kind, " ", next.Order.ID, " ", revision)]++ }
	switch revision := next.Order.Revision; next.Op {
	case shop.Insert:
		count("+I", revision)
	case shop.Update:
		count("-U", revision-1)
		count("+U", revision)
	case shop.Delete:
		count("-D", revision)
	}
	return message{Key: next.Key, Payload: next.Value}
}

// violations compares the sinks with the model.
func (t *traffic) violations() (found []string) {
	r := t.rig
	tally := func(what string, want map[string]int, rows []row, columns ...string) {
		surplus := maps.Clone(want)
		for key := range surplus {
			surplus[key] = -surplus[key]
		}
		for _, values := range rows {
			var parts []string
			for _, column := range columns {
				parts = append(parts, values[column])
			}
			surplus[strings.Join(parts, " ")]++
		}
		by := map[string][]string{}
		for key, n := range surplus {
			if n != 0 {
				fault := map[bool]string{true: "repeats", false: "lacks"}[n > 0]
				by[fault] = append(by[fault], key)
			}
		}
		for fault, keys := range by {
			found = append(found, fmt.Sprintf("%s %s %d changes, such as %s", what, fault, len(keys), slices.Min(keys)))
		}
	}
	audits := map[string]int{}
	for _, n := range ids(1, t.audits) {
		audits[n] = 1
	}
	changelog := r.changelog("orders")
	tally("the append-only table", audits, r.table("audit"), "n")
	tally("the lake", audits, r.changelog("audit"), "n")
	tally("the lake", audits, r.changelog("hot"), "revision")
	tally("the hot table", map[string]int{strconv.Itoa(t.audits): 1}, r.table("hot"), "revision")
	tally("the lake", t.changes, changelog, "_cdc_kind", "id", "revision")
	tally("the hot mirror", map[string]int{strconv.Itoa(t.audits): 1}, r.lakeRows("hot"), "revision")
	want := r.sourceOrders(t.shop)
	for sink, rows := range map[string][]row{
		"the primary-key table": r.table("orders"), "the folded lake": valuesOf(folded(changelog, "id")), "the mirror": r.lakeRows("orders"),
	} {
		if got := r.orders(rows); len(rows) != len(want) || !maps.EqualFunc(want, got, maps.Equal) {
			found = append(found, fmt.Sprintf("%s has %d rows, and differs from the source (-want +got):\n%.600s", sink, len(rows), cmp.Diff(want, got)))
		}
	}
	for label, state := range r.starrocks.Transactions() {
		if state == "PREPARED" {
			found = append(found, "transaction "+label+" was left prepared")
		}
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if len(t.backwards) > 0 {
		found = append(found, fmt.Sprintf("%d rows went back to an older version, such as %s", len(t.backwards), t.backwards[0]))
	}
	return found
}
