package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"sidereal/cdc"
	"sidereal/cdc/format"
)

// keysPerPartition take turns, so each changes at every so manieth entry.
const keysPerPartition = 8

// racetrack is a cluster with a keyed table, whose value is the entry that wrote it, and with a request topic.
type racetrack struct {
	*cluster
	t *testing.T
	// newest is the most that each key has ever had.
	newest    map[int64]int64
	loads     map[string]map[int64]int64
	listeners map[*func([]byte)]bool
	// echoes deliver requests again, and late.
	echoes sync.WaitGroup
	// beforeCommit delays that of a repair. expiries lets some prepared loads expire.
	beforeCommit func()
	expiries     bool
}

func keyAt(partition int, entry int64) int64 {
	return int64(partition)*keysPerPartition + entry%keysPerPartition
}

// valueAt returns a key's value once its partition is read up to an entry, and 0 or less before its first change.
func valueAt(key, entry int64) int64 {
	return entry - (entry-key%keysPerPartition+keysPerPartition)%keysPerPartition
}

type raceSource struct {
	memberSource
	track *racetrack
}

func (s raceSource) Listen(ctx context.Context, take func([]byte)) error {
	s.mutex.Lock()
	s.track.listeners[&take] = true
	s.mutex.Unlock()
	<-ctx.Done()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.track.listeners, &take)
	return ctx.Err()
}

func (s raceSource) Ask(_ context.Context, request []byte) error {
	deliver := func() {
		for take := range s.track.listeners {
			(*take)(request)
		}
	}
	return s.call(func() error {
		if delay := time.Duration(s.random.IntN(40_000)) * time.Millisecond; s.random.IntN(3) == 0 {
			s.track.echoes.Go(func() {
				time.Sleep(delay)
				s.mutex.Lock()
				defer s.mutex.Unlock()
				deliver()
			})
		}
		if s.random.IntN(10) > 0 {
			deliver()
		}
		return nil
	})
}

func (s raceSource) NewReader() cdc.Reader { return raceReader{s.memberSource.NewReader()} }

type raceReader struct{ cdc.Reader }

func (r raceReader) Next(ctx context.Context, wake <-chan struct{}) (*cdc.Message, error) {
	message, err := r.Reader.Next(ctx, wake)
	if message != nil {
		entry := message.Position.Entry
		message.Value = fmt.Appendf(nil, `{"id":%d,"n":%d}`, keyAt(message.Partition.Number, entry), entry)
	}
	return message, err
}

type raceSink struct {
	memberSink
	track *racetrack
}

var raceColumns = []cdc.Column{{Name: "id", Type: cdc.Type{ID: cdc.Int}}, {Name: "n", Type: cdc.Type{ID: cdc.Int}}}

func (raceSink) Describe(context.Context, string) (*cdc.Table, error) {
	return &cdc.Table{Name: "t", Columns: raceColumns, Key: []int{0}}, nil
}

func (s raceSink) Prepare(_ context.Context, batch *cdc.Batch) ([]cdc.Token, error) {
	return []cdc.Token{{Table: "t", Label: batch.ID, Repeatable: true}}, s.call(func() error {
		record, rows := batch.Tables[0].Record, map[int64]int64{}
		for row := range int(record.NumRows()) {
			rows[record.Column(0).(*array.Int64).Value(row)] = record.Column(1).(*array.Int64).Value(row)
		}
		s.track.loads[batch.ID] = rows
		return nil
	})
}

func (s raceSink) Abandon(_ context.Context, batchID string) error {
	return s.call(func() error { delete(s.track.loads, batchID); return nil })
}

func (s raceSink) Commit(_ context.Context, token cdc.Token) (outcome cdc.Outcome, err error) {
	if isRepair(token.Label) {
		s.track.beforeCommit()
	}
	err = s.call(func() error {
		if rows := s.track.loads[token.Label]; s.settled[token.Label] == 0 {
			if s.settled[token.Label] = cdc.Absent; rows != nil && (s.random.IntN(10) > 0 || !s.track.expiries) {
				s.settled[token.Label] = cdc.Committed
				for key, value := range rows {
					if value < s.track.newest[key] {
						s.track.t.Errorf("load %s takes key %d back from %d to %d", token.Label, key, s.track.newest[key], value)
					}
					s.track.newest[key] = value
				}
			}
		}
		outcome = s.settled[token.Label]
		return nil
	})
	return outcome, err
}

func (r *racetrack) process(shard cdc.Shard, kill func()) *Job {
	m := &member{cluster: r.cluster, kill: kill}
	return &Job{
		Name: "job", Source: raceSource{memberSource{member: m}, r}, Sink: raceSink{memberSink{member: m}, r}, NewDecoder: (&format.Config{Name: "json"}).NewDecoder,
		Route: func(cdc.SourceTable) (cdc.Route, bool) {
			return cdc.Route{Name: "t", Key: []string{"id"}, Columns: raceColumns}, true
		},
		Flush: Flush{Interval: 300 * time.Millisecond, Rows: 1000, Bytes: 1 << 20, Tables: 10}, BatchBytes: 64 << 20,
		Logger: slog.New(slog.DiscardHandler), Options: Options{Shard: shard},
	}
}

// repair does what `sidereal verify --repair` would if every row of some partitions differed.
func (r *racetrack) repair(ctx context.Context, of []*cdc.Partition, think time.Duration) ([]Fate, error) {
	ctx, kill := context.WithCancel(ctx)
	defer kill()
	j := r.process(cdc.Shard{}, kill)
	progress, err := j.Progress(ctx)
	if err != nil {
		return nil, err
	}
	since := progress.Positions
	partitionOf := func(key int64) string { return r.partitions[key/keysPerPartition].Name }
	var keys []int64
	var rows []string
	for key := range int64(len(r.partitions) * keysPerPartition) {
		if value := valueAt(key, since[partitionOf(key)].Entry); value > 0 && slices.Contains(of, r.partitions[key/keysPerPartition]) {
			keys, rows = append(keys, key), append(rows, fmt.Sprintf(`+I {"id":%d,"n":%d}`, key, value))
		}
	}
	if len(keys) == 0 {
		return nil, io.EOF
	}
	time.Sleep(think)
	repair, err := j.BeginRepair(ctx, RepairOrder{Changes: repairRows(r.t, raceColumns, rows...), Patience: 10 * time.Second})
	if err != nil {
		return nil, err
	}
	defer repair.Close()
	from, skip := repair.From(), make([]bool, len(keys))
	for row, key := range keys {
		skip[row] = valueAt(key, from[partitionOf(key)].Entry) != valueAt(key, since[partitionOf(key)].Entry)
	}
	time.Sleep(think)
	return repair.Load(skip, since, from)
}

// runRace runs shards, each with a standby, beside a producer, until the result is called.
func runRace(t *testing.T, seed uint64, count int) (r *racetrack, end func()) {
	r = &racetrack{
		cluster: newCluster(seed), t: t, newest: map[int64]int64{},
		loads: map[string]map[int64]int64{}, listeners: map[*func([]byte)]bool{},
	}
	r.published, r.expiries = keysPerPartition, true
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	for index := range 2 * max(1, count) {
		running.Go(func() {
			for ctx.Err() == nil {
				stop, kill := context.WithCancel(ctx)
				_ = r.process(cdc.Shard{Index: index % max(1, count), Count: count}, kill).Run(stop)
				kill()
			}
		})
	}
	running.Go(func() {
		for sleep(ctx, 2500*time.Millisecond) {
			r.locked(func() { r.published++ })
		}
	})
	time.Sleep(10 * time.Second)
	return r, func() {
		cancel()
		running.Wait()
		r.echoes.Wait()
		time.Sleep(time.Minute) // for the timers
	}
}

func (r *racetrack) locked(f func()) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	f()
}

// Owners and commands die, or wake after they were replaced; requests get lost, or come again much later; loads expire.
func TestARepairTakesNoRowBack(t *testing.T) {
	outcomes := map[bool]int{}
	for seed := range uint64(6) {
		synctest.Test(t, func(t *testing.T) {
			random, count := rand.New(rand.NewPCG(seed, 0)), []int{0, 2, 3}[seed%3]
			r, end := runRace(t, seed, count)
			defer end()
			r.locked(func() { r.mishaps = 0.002 * float64(seed%2) })
			r.beforeCommit = func() {
				var delay time.Duration
				r.locked(func() { delay = time.Duration(r.random.IntN(3)/2) * 4 * time.Second })
				time.Sleep(delay)
			}
			for range 5 {
				fates, _ := r.repair(t.Context(), r.partitions, time.Duration(random.IntN(3000))*time.Millisecond)
				if slices.Contains(fates, Fate{Loaded: true}) && slices.Contains(fates, fateChanged) {
					outcomes[count > 0]++
				}
			}
		})
	}
	if t.Log(outcomes); len(outcomes) != 2 {
		t.Error("want repairs that load some rows and leave out others, with shards and without")
	}
}

// The keys are those of one shard, whose new owner is thus all that can stop a commit that comes late.
func TestANewOwnerRollsBackARepairBeforeItLoads(t *testing.T) {
	for log, count := range map[string]int{mainLog: 0, "1of2": 2} {
		synctest.Test(t, func(t *testing.T) {
			r, end := runRace(t, 1, count)
			defer end()
			r.beforeCommit = sync.OnceFunc(func() {
				r.locked(func() { r.logs[log].holder, r.expiries = nil, false })
				time.Sleep(8 * time.Second)
			})
			if _, err := r.repair(t.Context(), r.partitions[1:2], 0); !errors.Is(err, ErrRepairLost) {
				t.Errorf("with %d shards: %v", count, err)
			}
		})
	}
}
