package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"sidereal/internal/testbed"
	"sidereal/internal/testbed/faultproxy"
	"sidereal/internal/testbed/standin"
)

const (
	// patience only ends a run that is failing anyway.
	patience  = 4 * time.Minute
	memoryMiB = 256
)

// setup is what differs between rigs.
type setup struct {
	model
	// starrocks and lake are the sinks' settings beside their addresses.
	starrocks, lake string
	// catalog is the address of a REST catalog, or empty for none.
	catalog string
	// binary is the product's unless it is set.
	binary string
}

// rig is a pipeline of both sinks under traffic, with wires across its connections and the oracle behind its
// sinks. Its methods may be called from any goroutine, but for must and conclude.
type rig struct {
	t *testing.T
	*testbed.Servers
	setup
	// ctx ends at the first failure, and every wait with it.
	ctx  context.Context
	fail context.CancelCauseFunc

	// namespace has the traffic. home has the pipeline's first topic, which stays idle, and so the commit logs.
	namespace, home string
	// compactConfig differs from config in that it goes past the wires.
	config, compactConfig string
	// folder has the processes' logs and the timeline. It stays if the test fails.
	folder   string
	timeline *os.File

	standIn *standin.Server
	wires   wires
	oracle  *oracle
	lakes   []*lakeTable
	signs   signs
	traffic *traffic
	fleet   *fleet
	// stopWatching ends the goroutines that follow the lake and look for stopped jobs.
	stopWatching func()
}

func newRig(t *testing.T, servers *testbed.Servers, s setup) *rig {
	r := &rig{t: t, Servers: servers, setup: s, oracle: newOracle(s.model)}
	if r.signs.reset(); r.binary == "" {
		r.binary = testbed.Binary(t)
	}
	r.ctx, r.fail = context.WithCancelCause(t.Context())
	if deadline, limited := t.Deadline(); limited { // a test that times out would leave its processes running
		timer := time.AfterFunc(time.Until(deadline)-time.Minute, func() { r.fail(errors.New("go test's -timeout is near")) })
		t.Cleanup(func() { timer.Stop() })
	}
	var err error
	r.folder, err = os.MkdirTemp("", "sidereal-chaos-")
	r.must(err)
	r.timeline, err = os.Create(filepath.Join(r.folder, "timeline.log"))
	r.must(err)
	t.Cleanup(func() {
		if _ = r.timeline.Close(); t.Failed() {
			t.Logf("seed %d; the timeline and the processes' logs are in %s", r.seed, r.folder)
		} else {
			_ = os.RemoveAll(r.folder)
		}
	})

	r.namespace, r.home = r.trimmingNamespace(), r.trimmingNamespace()
	r.must(r.CreateTopic(r.ctx, r.home+"/idle", 0))
	r.traffic = newTraffic(r)
	store := &bucket{ctx: t.Context(), client: r.S3Client()}
	store.name, err = r.NewBucket(r.ctx)
	r.must(err)
	for table := range tables {
		if r.addLake(store, table, lake); tables[table].keyed {
			r.addLake(store, table, mirror)
		}
	}
	r.standIn, err = standin.Start(standin.Options{DiscardAppends: true})
	r.must(err)
	t.Cleanup(r.standIn.Close)
	r.standIn.SetHook(r.wires.onStarRocks)
	r.standIn.OnCommit(r.observe)
	r.configure(store)

	r.fleet = &fleet{rig: r}
	t.Cleanup(func() {
		for _, p := range r.fleet.all() {
			r.fleet.end(p, map[bool]syscall.Signal{false: syscall.SIGKILL, true: syscall.SIGQUIT}[t.Failed()]) // which logs its stacks
		}
	})
	r.watch()
	return r
}

// trimmingNamespace keeps nothing that has been acknowledged.
func (r *rig) trimmingNamespace() string {
	namespace, err := r.NewNamespace(r.ctx)
	r.must(err)
	r.admin(http.MethodPost, "namespaces/"+namespace+"/retention", map[string]int{"retentionTimeInMinutes": 0, "retentionSizeInMB": 0}, nil)
	return namespace
}

func (r *rig) addLake(store *bucket, table int, s sink) {
	l := &lakeTable{bucket: store, oracle: r.oracle, signs: &r.signs, table: table, sink: s, traces: traces{doomed: map[string]string{}}}
	if l.newest = l.versionFiles(); r.catalog != "" {
		l.newest = l.fromCatalog(r.catalog)
	}
	r.lakes = append(r.lakes, l)
}

func (r *rig) configure(store *bucket) {
	through := func(proxy *faultproxy.Proxy, err error) string {
		r.must(err)
		r.t.Cleanup(proxy.Close)
		return proxy.URL()
	}
	var rules []string
	for i, t := range tables {
		rules = append(rules, fmt.Sprintf(`{match: %s, primary_key: [%s], columns: "id BIGINT, version BIGINT, value STRING"%s}`, t.name,
			map[bool]string{true: "id"}[t.keyed], map[bool]string{true: fmt.Sprintf(`, partition_by: ["bucket(%d, version)"]`, partitions)}[i == partitionedTable]))
	}
	r.must(os.Mkdir(r.indexFolder(), 0o700))
	lakeSettings := fmt.Sprintf("index_memory: 1KiB, index_dir: %q, %s", r.indexFolder(), r.lake)
	var catalogURL string
	if r.catalog != "" {
		catalogURL = through(faultproxy.HTTP(r.catalog, r.wires.onCatalog))
		lakeSettings += fmt.Sprintf(", catalog: {type: rest, uri: %q, warehouse: %q}", catalogURL, store.location("lake"))
	}
	config := fmt.Sprintf(`source:
  format: debezium-json
  pulsar: {url: %q, admin_url: %q, topics: [%q, %q, %q], parallelism: 3}
tables: [%s]
sinks:
  starrocks: {load_url: ["%s"], query_url: %q, database: db, %s}
  lake: {url: %q, database: db, s3: {endpoint: %q}, %s}
`, through(faultproxy.Pulsar(r.PulsarURL, r.wires.onFrame)), through(faultproxy.HTTP(r.AdminURL, r.wires.onAdmin)),
		"persistent://"+r.home+"/idle", r.topicName(0), r.topicName(1),
		strings.Join(rules, ", "), strings.Join(r.standIn.LoadURLs(), `", "`), r.standIn.QueryAddr(), r.starrocks,
		store.location("lake"), through(faultproxy.HTTP(r.S3Endpoint, r.wires.onS3)), lakeSettings)
	r.config, r.compactConfig = filepath.Join(r.folder, "job.yaml"), filepath.Join(r.folder, "compact.yaml")
	r.must(os.WriteFile(r.config, []byte(config), 0o600))
	r.must(os.WriteFile(r.compactConfig, []byte(strings.Replace(config, strconv.Quote(catalogURL), strconv.Quote(r.catalog), 1)), 0o600))
}

// must ends the test at an error, or if the run has failed.
func (r *rig) must(err error) {
	r.t.Helper()
	if r.ctx.Err() != nil {
		err = context.Cause(r.ctx)
	}
	if err != nil {
		r.t.Fatal(err)
	}
}

// note adds to the timeline, in the form of the processes' logs, so that sorting merges them.
func (r *rig) note(format string, args ...any) {
	_, _ = fmt.Fprintf(r.timeline, "time=%s %s\n", time.Now().Format("2006-01-02T15:04:05.000Z07:00"), fmt.Sprintf(format, args...))
}

func (r *rig) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-r.ctx.Done():
	}
}

// within reports whether something came to hold in time.
func (r *rig) within(limit time.Duration, holds func() bool) bool {
	for deadline, pause := time.Now().Add(limit), 10*time.Millisecond; r.ctx.Err() == nil && time.Now().Before(deadline); pause = min(2*pause, 100*time.Millisecond) {
		if holds() {
			return true
		}
		r.sleep(pause)
	}
	return false
}

// await fails the run if something never comes to hold.
func (r *rig) await(what string, holds func() bool) bool {
	held := r.within(patience, holds)
	if !held {
		r.fail(fmt.Errorf("gave up waiting until %s", what))
	}
	return held
}

// admin calls the broker past the wires, until it answers.
func (r *rig) admin(method, path string, in, out any) bool {
	var err error
	answered := r.within(patience, func() bool { err = r.Admin(r.ctx, method, path, in, out); return err == nil })
	if !answered {
		r.fail(err)
	}
	return answered
}

func (r *rig) observe(commit standin.Commit) {
	changes := make([]change, len(commit.Rows))
	for i, row := range commit.Rows {
		if changes[i] = changeOf(row.Values); row.Delete {
			changes[i].kind = deletion
		}
	}
	r.oracle.load(slices.IndexFunc(tables[:], func(t table) bool { return t.name == commit.Table }), "load "+commit.Label, changes)
}

func changeOf(values map[string]*string) change {
	text := func(column string) string { return *cmp.Or(values[column], new("")) }
	number := func(column string) int {
		if n, err := strconv.Atoi(text(column)); err == nil {
			return n
		}
		return -1
	}
	return change{text("_cdc_kind"), number("id"), number("version"), text("value")}
}

func (r *rig) watch() {
	ctx, cancel := context.WithCancel(r.ctx)
	var watching sync.WaitGroup
	every := func(pause time.Duration, look func()) {
		watching.Go(func() {
			for ; ctx.Err() == nil; r.sleep(pause) {
				look()
			}
		})
	}
	for _, table := range r.lakes {
		looked := time.Now()
		every(150*time.Millisecond, func() {
			err := table.follow()
			if time.Since(looked) > 3*time.Second {
				err, looked = errors.Join(err, table.checkPresent(), table.noteRemovals()), time.Now()
			}
			r.failToRead(err)
		})
	}
	every(2*time.Second, func() {
		r.noteIndexes()
		if r.fleet.checkNoneStopped(); len(r.oracle.soFar()) > 0 {
			r.fail(fmt.Errorf("a commit broke a promise: %q", r.oracle.soFar()))
		}
	})
	r.stopWatching = func() { cancel(); watching.Wait() }
	r.t.Cleanup(r.stopWatching)
}

func (r *rig) failToRead(err error) {
	if err != nil {
		r.fail(fmt.Errorf("read the lake: %w", err))
	}
}

// begin starts the traffic once both jobs have subscribed, as Pulsar keeps nothing for them before that. It returns
// when every table has rows, or the run has failed.
func (r *rig) begin(rate int) {
	r.await("both jobs have subscribed", func() bool { _, all := r.backlog(); return all })
	r.traffic.start(rate)
	r.await("every table has an event", func() bool { return !slices.Contains(r.oracle.now()[:], [ids]int{}) })
	r.catchUp(sinks...)
	r.signs.reset()
}

// catchUp waits until sinks have committed all that has been published by now.
func (r *rig) catchUp(which ...sink) bool {
	mark := r.oracle.now()
	for _, s := range which {
		if !r.within(patience, func() bool { return len(r.oracle.behind(s, mark)) == 0 }) {
			r.fail(fmt.Errorf("the %s tables %v do not catch up", s, r.oracle.behind(s, mark)))
		}
	}
	return r.ctx.Err() == nil
}

// backlog counts the entries that the jobs have not acknowledged, and says whether they have all their subscriptions.
func (r *rig) backlog() (entries int, subscribed bool) {
	subscribed = true
	for _, partition := range r.traffic.partitionNames() {
		var stats struct {
			Subscriptions map[string]struct{ MsgBacklog int }
		}
		r.admin(http.MethodGet, topicPath(partition)+"/stats?getPreciseBacklog=true", nil, &stats)
		for _, s := range sinks {
			subscription, exists := stats.Subscriptions["sidereal-"+jobName(s)]
			entries, subscribed = entries+subscription.MsgBacklog, subscribed && exists
		}
	}
	return entries, subscribed
}

// drain waits, as an operator would once the producers have stopped, until the jobs have no backlog.
func (r *rig) drain() bool {
	return r.await("the broker has stored every event", func() bool { return r.traffic.stored.Load() == r.traffic.sent.Load() }) &&
		r.await("the jobs have no backlog", func() bool { entries, subscribed := r.backlog(); return entries == 0 && subscribed })
}

// conclude ends the traffic and the processes, and gives the oracle's verdict, also on a run that has failed.
// It returns how often the processes logged each message.
func (r *rig) conclude() (logged map[string]int) {
	r.t.Helper()
	if r.traffic.stop(); r.drain() {
		r.fleet.checkNoneStopped()
		var ending sync.WaitGroup
		for _, p := range r.fleet.all() {
			ending.Go(func() { r.fleet.end(p, syscall.SIGTERM) })
		}
		ending.Wait()
	}
	r.stopWatching()
	stored := map[sink]map[int][]change{starrocks: {}, mirror: {}}
	for _, table := range r.lakes {
		rows, err := table.finalRows()
		if r.failToRead(err); table.sink == mirror {
			stored[mirror][table.table] = rows
		}
	}
	for i, table := range tables {
		rows, _ := r.standIn.Rows("db", table.name) // a missing table has lost its rows
		for _, row := range rows {
			stored[starrocks][i] = append(stored[starrocks][i], changeOf(row))
		}
	}
	found := r.oracle.conclude(stored)
	r.t.Logf("%d events; StarRocks committed %d rows in %d loads, the changelogs %d in %d snapshots, and the mirrors %d snapshots: %v", r.traffic.sent.Load(),
		r.oracle.rows[starrocks], r.oracle.commits[starrocks], r.oracle.rows[lake], r.oracle.commits[lake], r.oracle.commits[mirror], found)
	if r.ctx.Err() != nil {
		r.t.Errorf("the run was cut short, so what was on its way counts as lost: %v", context.Cause(r.ctx))
	}
	for _, example := range found.examples {
		r.t.Error(example)
	}
	return r.fleet.readLogs()
}
