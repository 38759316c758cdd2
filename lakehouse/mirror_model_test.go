package lakehouse_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/google/go-cmp/cmp"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/fold/foldtest"
	"sidereal/internal/interop/laketest"
	"sidereal/internal/recast"
	"sidereal/internal/testbed/faultproxy"
	"sidereal/lakehouse"
	"sidereal/offload"
)

// mirrorRun takes a mirror and a map through the same random history.
type mirrorRun struct {
	*testing.T
	random *rand.Rand
	// warehouse is for checks and for the other engine, and writers' may fail.
	warehouse, writers *lakehouse.Warehouse
	sinks              [2]cdc.Sink
	policy             cdc.Policy
	// textKey has the key sent as a STRING, and so rewritten once.
	textKey bool

	log []foldtest.Change
	// ends has the lengths of the log at which a batch may start or end.
	ends  []int
	model foldtest.Rows
	// past has the model at each snapshot that can be rolled back to.
	past map[int64]foldtest.Rows
}

var partitionings = [][]string{nil, {"bucket(3, id)"}, {"truncate(2, a)"}, {"b"}, {"bucket(2, c)", "truncate(2, a)"}}

func (r *mirrorRun) restart(writer int) {
	if r.sinks[writer] != nil {
		laketest.Must(r, r.sinks[writer].Close())
	}
	config := offload.Config{Database: laketest.Database, NoChangelog: true, IndexDir: r.TempDir(), IndexBytes: []int{1, 200, 1 << 20}[r.random.IntN(3)]}
	r.sinks[writer] = offload.NewSink(r.writers, config)
	laketest.Must(r, persist(func() error { return r.sinks[writer].Open(r.Context(), nil, new(laketest.Identities)) }))
}

func persist(try func() error) error {
	for {
		if err := try(); !fault.IsPassing(err) {
			return err
		}
	}
}

// batch returns the changes of log[from:to].
func (r *mirrorRun) batch(from, to int) *cdc.Changes {
	changes := foldtest.Changes(foldtest.NewTable(r.policy), rebased(r.log[from:to], -from))
	for row := range changes.Origins {
		changes.Origins[row].Position.Entry += int64(from)
	}
	if r.textKey {
		key := &changes.Table.Columns[0]
		texts, err := recast.Column(changes.Record.Column(0), key.Type, cdc.Type{ID: cdc.String})
		laketest.Must(r, err)
		key.Type = cdc.Type{ID: cdc.String}
		changes.Record = array.NewRecordBatch(changes.Table.ArrowSchema(), append([]arrow.Array{texts}, changes.Record.Columns()[1:]...), changes.Record.NumRows())
	}
	return changes
}

func rebased(log []foldtest.Change, by int) []foldtest.Change {
	log = slices.Clone(log)
	for i := range log {
		if log[i].From >= 0 {
			log[i].From += by
		}
	}
	return log
}

// write has one writer or both store new changes, each after some that the table has.
func (r *mirrorRun) write() {
	done, doneEnds := len(r.log), len(r.ends)
	for range 1 + r.random.IntN(4) {
		events, firstKey := foldtest.Random(r.random, 5), 6*r.random.Int64N(4)-6
		for i := range events {
			events[i].Key += firstKey
		}
		r.log = append(r.log, rebased(events, len(r.log))...)
		r.ends = append(r.ends, len(r.log))
	}
	r.model, _ = r.model.Apply(rebased(r.log[done:], -done), r.policy.Deletes)
	var racing sync.WaitGroup
	var failures [2]error
	for _, writer := range [][]int{{0}, {0}, {1}, {0, 1}}[r.random.IntN(4)] {
		changes := r.batch(r.ends[max(doneEnds-1-r.random.IntN(3), 0)], len(r.log))
		racing.Go(func() {
			failures[writer] = persist(func() error { return laketest.Prepare(r, r.sinks[writer], changes) })
		})
	}
	racing.Wait()
	laketest.Must(r, errors.Join(failures[:]...))
}

func (r *mirrorRun) load() *lakehouse.Table {
	table, err := r.warehouse.Load(r.Context(), laketest.Database, "t")
	laketest.Must(r, err)
	return table
}

// interfere does what upkeep, another engine or an operator might.
func (r *mirrorRun) interfere() {
	switch r.random.IntN(16) {
	case 0:
		r.restart(r.random.IntN(2))
	case 1:
		r.policy.PartitionBy = partitionings[r.random.IntN(len(partitionings))]
	case 2:
		_, err := offload.Compact(r.Context(), r.warehouse, laketest.Database, "t", lakehouse.UpkeepPolicy{}, false)
		laketest.Must(r, err)
	case 3:
		_, err := r.load().Commit(r.Context(), lakehouse.Change{Amend: func(record arrow.RecordBatch) (arrow.RecordBatch, error) { return record, nil }})
		laketest.Must(r, err)
	case 4:
		log := []foldtest.Change{{Kind: cdc.Delete, Key: r.random.Int64N(6)}, {Kind: cdc.Insert, Key: r.random.Int64N(6), Values: [3]string{"x", "y", "z"}}}
		index := lakehouse.NewIndexSpace(1<<20, "").NewIndex()
		_, err := r.load().Merge(r.Context(), lakehouse.Change{}, foldtest.Changes(foldtest.NewTable(r.policy), log), index)
		laketest.Must(r, err)
		r.model, _ = r.model.Apply(log, r.policy.Deletes)
	case 5:
		table := r.load()
		ids := slices.DeleteFunc(slices.Collect(maps.Keys(r.past)), func(id int64) bool { return table.IcebergMetadata().SnapshotByID(id) == nil })
		slices.SortFunc(ids, func(a, b int64) int {
			return int(table.IcebergMetadata().SnapshotByID(b).SequenceNumber - table.IcebergMetadata().SnapshotByID(a).SequenceNumber)
		})
		id := ids[r.random.IntN(min(len(ids), 4))]
		laketest.Must(r, table.RollBack(r.Context(), id))
		r.model = r.past[id]
	case 6:
		if !r.textKey && r.random.IntN(2) == 0 {
			r.textKey = true
			r.write()
			clear(r.past) // their files lack the new field
		}
	}
}

func (r *mirrorRun) check() {
	r.Helper()
	got := foldtest.Rows{}
	for _, line := range laketest.Scan(r, r.warehouse, "t", lakehouse.ScanOptions{}) {
		var row struct {
			ID      json.Number
			A, B, C string
			Deleted bool `json:"_cdc_deleted"`
		}
		laketest.Must(r, json.Unmarshal([]byte(line), &row))
		id, err := strconv.ParseInt(row.ID.String(), 10, 64)
		laketest.Must(r, err)
		if _, twice := got[id]; twice {
			r.Fatalf("the key %d has two rows", id)
		}
		got[id] = foldtest.Row{Values: [3]string{row.A, row.B, row.C}, Deleted: row.Deleted}
	}
	if diff := cmp.Diff(r.model, got); diff != "" {
		r.Fatalf("after %d changes (-model +mirror):\n%s", len(r.log), diff)
	}
	r.past[r.load().CurrentSnapshotID()] = r.model
}

func runMirror(t *testing.T, seed uint64, steps int, warehouse, writers *lakehouse.Warehouse) {
	r := &mirrorRun{T: t, random: rand.New(rand.NewPCG(seed, 1)), warehouse: warehouse, writers: writers, ends: []int{0}, past: map[int64]foldtest.Rows{}}
	r.policy = cdc.Policy{Deletes: cdc.Deletes(seed % 3), NullIfUnavailable: true, PartitionBy: partitionings[seed%uint64(len(partitionings))]}
	r.restart(0)
	r.restart(1)
	for step := range steps {
		r.write()
		r.check()
		r.interfere()
		if r.check(); step%10 == 9 {
			laketest.Must(t, r.load().AuditPartitions(t.Context()))
		}
	}
}

var mirrorSeeds = flag.Uint64("mirror-seeds", 6, "how many random histories the mirror's model test runs")

func TestMirrorFollowsItsModel(t *testing.T) {
	for seed := range *mirrorSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			warehouse := laketest.Open(t, lakehouse.Config{URL: t.TempDir()})
			runMirror(t, seed, 20, warehouse, warehouse)
		})
	}
}

// An outage starts at any request or reply, and outlasts the client's own retries.
func TestMirrorFollowsItsModelOnAFailingStore(t *testing.T) {
	t.Parallel()
	config := laketest.S3(t)
	direct := laketest.Open(t, config)
	var mutex sync.Mutex
	random, outages, cutsLeft := rand.New(rand.NewPCG(2, 2)), 0, 0
	proxy, err := faultproxy.HTTP(config.S3.Endpoint, func(faultproxy.Request) faultproxy.Verdict {
		mutex.Lock()
		defer mutex.Unlock()
		if cutsLeft == 0 && random.IntN(60) == 0 {
			cutsLeft, outages = 8, outages+1
		}
		if cutsLeft == 0 {
			return faultproxy.Forward
		}
		cutsLeft--
		return faultproxy.Cut
	})
	laketest.Must(t, err)
	defer proxy.Close()
	config.S3.Endpoint = proxy.URL()
	runMirror(t, 6, 12, direct, laketest.Open(t, config))
	if mutex.Lock(); outages < 3 {
		t.Errorf("the store has failed only %d times", outages)
	}
	mutex.Unlock()
}
