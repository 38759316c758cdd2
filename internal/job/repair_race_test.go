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
	rows, newest map[int64]int64
	loads        map[string]map[int64]int64
	listeners    map[*func([]byte)]bool
	// echoes deliver requests again, and late.
	echoes sync.WaitGroup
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
	if isRepair(token.Label) && len(token.Label)%2 == int(token.Label[0]%2) { // a slow commit gives others the time to overtake it
		s.mutex.Lock()
		if s.random.IntN(4) == 0 {
			s.disconnect()
		}
		s.mutex.Unlock()
		time.Sleep(4 * time.Second)
	}
	err = s.call(func() error {
		if rows := s.track.loads[token.Label]; s.settled[token.Label] == 0 {
			if s.settled[token.Label] = cdc.Absent; rows != nil && s.random.IntN(10) > 0 { // or it has expired
				s.settled[token.Label] = cdc.Committed
				for key, value := range rows {
					if value < s.track.newest[key] {
						s.track.t.Errorf("load %s takes key %d back from %d to %d", token.Label, key, s.track.newest[key], value)
					}
					s.track.rows[key], s.track.newest[key] = value, value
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

// repair does what `sidereal verify --repair` would if every row differed.
func (r *racetrack) repair(ctx context.Context, think time.Duration) ([]Fate, error) {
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
		if value := valueAt(key, since[partitionOf(key)].Entry); value > 0 {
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

// Owners and commands die, or wake after they were replaced; requests get lost, or come again much later; loads expire.
func TestARepairTakesNoRowBack(t *testing.T) {
	outcomes := map[string]int{}
	for seed := range uint64(24) {
		synctest.Test(t, func(t *testing.T) {
			random, count := rand.New(rand.NewPCG(seed, 0)), []int{0, 2, 3}[seed%3]
			r := &racetrack{
				cluster: newCluster(seed), t: t, rows: map[int64]int64{}, newest: map[int64]int64{},
				loads: map[string]map[int64]int64{}, listeners: map[*func([]byte)]bool{},
			}
			r.published, r.mishaps = keysPerPartition, 0.002*float64(seed%2)
			ctx, cancel := context.WithCancel(t.Context())
			var running sync.WaitGroup
			for index := range 2 * max(1, count) { // each has a standby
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
					r.mutex.Lock()
					r.published++
					r.mutex.Unlock()
				}
			})
			time.Sleep(10 * time.Second)
			for range 6 {
				fates, err := r.repair(ctx, time.Duration(random.IntN(3000))*time.Millisecond)
				if errors.Is(err, ErrRepairLost) {
					outcomes["lost"]++
				}
				if slices.ContainsFunc(fates, func(f Fate) bool { return f.Loaded }) && slices.Contains(fates, fateChanged) {
					outcomes[fmt.Sprint("raced, in shards: ", count > 0)]++
				}
			}
			cancel()
			running.Wait()
			r.echoes.Wait()
			time.Sleep(time.Minute) // for the timers
		})
	}
	if t.Log(outcomes); len(outcomes) != 3 {
		t.Error("want repairs that are lost, and that load some rows and leave out others, with shards and without")
	}
}
