package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"sidereal/cdc"
	"sidereal/cdc/format"
)

// cluster is a broker and a transactional sink that several processes share. At any call a process may die, or
// pause for so long that it loses its logs.
type cluster struct {
	mutex  sync.Mutex
	random *rand.Rand
	// mishaps is the chance of either at each call.
	mishaps    float64
	partitions []*cdc.Partition
	published  int64
	logs       map[string]*clusterLog
	prepared   map[string][]place
	// calls counts those of all processes. The one of the number pauseAt waits for as long as meanwhile takes.
	calls, pauseAt int
	meanwhile      func()
	applied        map[string][]int64
	settled        map[string]cdc.Outcome
	// adapt and deliver, unless nil, see each job and each message first.
	adapt   func(*Job)
	deliver func(*cdc.Message)
}

type clusterLog struct {
	records [][]byte
	holder  *heldLog
}

// member is one process's view of the cluster.
type member struct {
	*cluster
	dead bool
	kill func()
}

var errDead = errors.New("the process is dead")

// call runs f under the cluster's lock, after whatever befalls the process.
func (m *member) call(f func() error) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	delay := time.Duration(m.random.IntN(20)) * time.Millisecond
	if !m.dead && m.random.Float64() < m.mishaps {
		if delay = time.Duration(m.random.IntN(8000)) * time.Millisecond; m.random.IntN(2) == 0 {
			m.dead = true
			m.kill()
		}
		m.disconnect()
	}
	m.calls++
	pauses := m.calls == m.pauseAt
	if pauses {
		m.disconnect()
	}
	if m.mutex.Unlock(); pauses {
		m.meanwhile()
	}
	time.Sleep(delay)
	if m.mutex.Lock(); m.dead {
		return errDead
	}
	return f()
}

func (m *member) disconnect() {
	for _, log := range m.logs {
		if log.holder != nil && log.holder.member == m {
			log.holder = nil
		}
	}
}

type memberSource struct {
	cdc.Source
	*member
}

type heldLog struct {
	*member
	log *clusterLog
}

func (s memberSource) Claim(_ context.Context, name string) (log cdc.Log, records [][]byte, err error) {
	err = s.call(func() error {
		if s.logs[name] == nil {
			s.logs[name] = &clusterLog{}
		} else if s.logs[name].holder != nil {
			return cdc.ErrOwned
		}
		s.logs[name].holder = &heldLog{s.member, s.logs[name]}
		log, records = s.logs[name].holder, slices.Clone(s.logs[name].records)
		return nil
	})
	return log, records, err
}

func (l *heldLog) write(record []byte, replaces bool) error {
	err := l.call(func() error {
		if l.log.holder != l {
			return errors.New("fenced")
		} else if replaces {
			l.log.records = nil
		}
		l.log.records = append(l.log.records, record)
		return nil
	})
	return errors.Join(err, l.call(func() error { return nil })) // the receipt may come late, or never
}

func (l *heldLog) Append(_ context.Context, record []byte) error   { return l.write(record, false) }
func (l *heldLog) Snapshot(_ context.Context, record []byte) error { return l.write(record, true) }

func (l *heldLog) Close() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.log.holder == l {
		l.log.holder = nil
	}
}

func (s memberSource) ReadLog(_ context.Context, name string) (records [][]byte, err error) {
	err = s.call(func() error {
		if s.logs[name] != nil {
			records = slices.Clone(s.logs[name].records)
		}
		return nil
	})
	return records, err
}

func (s memberSource) Discover(ctx context.Context, job cdc.Subscriber) ([][]*cdc.Partition, error) {
	ours, err := job.Share(ctx, slices.Clone(s.partitions))
	if len(ours) == 0 {
		return nil, err
	}
	return [][]*cdc.Partition{ours}, err
}

func (memberSource) Bounds(context.Context, *cdc.Partition) (start, end cdc.Position, err error) {
	return start, end, nil
}

func (memberSource) Backlog(context.Context, *cdc.Partition) (cdc.Backlog, error) {
	return cdc.Backlog{}, nil
}

func (memberSource) Warnings() []string { return nil }

func (memberSource) Listen(ctx context.Context, _ func([]byte)) error {
	<-ctx.Done()
	return ctx.Err()
}

func (s memberSource) NewReader() cdc.Reader { return &memberReader{cluster: s.cluster} }

type memberReader struct {
	memoryReader
	*cluster
	ranges []*cdc.Range
}

func (r *memberReader) Add(_ context.Context, stretch cdc.Range) error {
	r.ranges = append(r.ranges, &stretch)
	return nil
}

func (r *memberReader) Next(ctx context.Context, wake <-chan struct{}) (*cdc.Message, error) {
	for {
		r.mutex.Lock()
		published := r.published
		r.mutex.Unlock()
		if r.ranges = slices.DeleteFunc(r.ranges, func(s *cdc.Range) bool {
			return s.Until != nil && s.Until.Compare(cdc.Position{Entry: s.After.Entry + 1}) < 0
		}); len(r.ranges) == 0 {
			return nil, io.EOF
		}
		for _, stretch := range r.ranges {
			if stretch.After.Entry < published {
				stretch.After.Entry++
				message := &cdc.Message{Partition: stretch.Partition, Position: stretch.After, Value: []byte(`{"id":1}`)}
				if r.deliver != nil {
					r.deliver(message)
				}
				return message, nil
			}
		}
		select {
		case <-time.After(200 * time.Millisecond):
		case <-wake:
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

type memberSink struct {
	cdc.Sink
	*member
}

func (memberSink) Open(context.Context, []*cdc.Table, cdc.Identities) error { return nil }
func (memberSink) Describe(context.Context, string) (*cdc.Table, error)     { return nil, nil }

func (s memberSink) Abandon(_ context.Context, batchID string) error {
	return s.call(func() error { delete(s.prepared, batchID); return nil })
}

func (s memberSink) Prepare(_ context.Context, batch *cdc.Batch) ([]cdc.Token, error) {
	return []cdc.Token{{Table: "t", Label: batch.ID}}, s.call(func() error {
		for _, origin := range batch.Tables[0].Origins {
			s.prepared[batch.ID] = append(s.prepared[batch.ID], placeOf(&origin))
		}
		return nil
	})
}

func (s memberSink) Commit(_ context.Context, token cdc.Token) (outcome cdc.Outcome, err error) {
	err = s.call(func() error {
		if s.settled[token.Label] == 0 {
			if s.settled[token.Label] = cdc.Absent; s.random.IntN(10) > 0 { // or it has expired
				s.settled[token.Label] = cdc.Committed
				for _, p := range s.prepared[token.Label] {
					s.applied[p.Partition] = append(s.applied[p.Partition], p.Position.Entry)
				}
			}
		}
		outcome = s.settled[token.Label]
		return nil
	})
	return outcome, err
}

func (c *cluster) newJob(shard cdc.Shard, kill func()) *Job {
	m := &member{cluster: c, kill: kill}
	j := &Job{
		Name: "job", Source: memberSource{member: m}, Sink: memberSink{member: m}, NewDecoder: (&format.Config{Name: "json"}).NewDecoder,
		Route: func(cdc.SourceTable) (cdc.Route, bool) {
			return cdc.Route{Name: "t", Key: []string{}, Columns: []cdc.Column{{Name: "id", Type: cdc.Type{ID: cdc.Int}}}}, true
		},
		Flush: Flush{Interval: 300 * time.Millisecond, Rows: 1000, Bytes: 1 << 20, Tables: 10}, BatchBytes: 64 << 20,
		Logger: slog.New(slog.DiscardHandler), Options: Options{Shard: shard},
	}
	if c.adapt != nil {
		c.adapt(j)
	}
	return j
}

// supervise runs a shard, again after each death, until ctx is done.
func (c *cluster) supervise(ctx context.Context, t *testing.T, shard cdc.Shard) {
	for ctx.Err() == nil {
		stop, kill := context.WithCancel(ctx)
		if err := c.newJob(shard, kill).Run(stop); stop.Err() == nil {
			t.Errorf("shard %s ended by itself: %v", shard, err)
			return
		}
		kill()
	}
}

func newCluster(seed uint64) *cluster {
	c := &cluster{
		random: rand.New(rand.NewPCG(seed, 1)), logs: map[string]*clusterLog{},
		prepared: map[string][]place{}, applied: map[string][]int64{}, settled: map[string]cdc.Outcome{},
	}
	for i := range 5 {
		c.partitions = append(c.partitions, &cdc.Partition{Name: "t-partition-" + strconv.Itoa(i), Topic: "t", Number: i})
	}
	return c
}

// run publishes a message to each partition, and runs so many shards for a while.
func (c *cluster) run(t *testing.T, count int, lifetime time.Duration) {
	c.mutex.Lock()
	c.published++
	c.mutex.Unlock()
	ctx, cancel := context.WithTimeout(t.Context(), lifetime)
	defer cancel()
	var running sync.WaitGroup
	for index := range max(1, count) {
		running.Go(func() { c.supervise(ctx, t, cdc.Shard{Index: index, Count: count}) })
	}
	running.Wait()
}

// verify lets the job catch up in peace.
func (c *cluster) verify(t *testing.T, count int, what string) {
	c.mutex.Lock()
	c.mishaps, c.pauseAt = 0, 0
	c.mutex.Unlock()
	c.run(t, count, 20*time.Second)
	time.Sleep(time.Minute) // for the timers
	var want []int64
	for entry := range c.published {
		want = append(want, entry+1)
	}
	for _, partition := range c.partitions {
		if got := c.applied[partition.Name]; !slices.Equal(got, want) {
			t.Errorf("%s: of %s, the sink has %v", what, partition.Name, got)
		}
	}
}

// Processes of several numbers of shards run at once, so that each reshards whenever the others let it.
func TestReshardingAppliesEachMessageOnceAndInOrder(t *testing.T) {
	counts := []int{0, 2, 3}
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			random, c := rand.New(rand.NewPCG(seed, 0)), newCluster(seed)
			c.mishaps = 0.02
			var running sync.WaitGroup
			for range 25 {
				count, lifetime := counts[random.IntN(3)], time.Duration(1+random.IntN(10))*time.Second
				running.Go(func() { c.run(t, count, lifetime) })
				time.Sleep(time.Duration(random.IntN(5000)) * time.Millisecond)
			}
			running.Wait()
			c.verify(t, counts[seed%3], fmt.Sprint("seed ", seed))
		})
	}
}

func TestAProcessThatSleepsThroughReshardingsDoesNoHarm(t *testing.T) {
	for _, others := range [][]int{{0}, {3, 2}, {2, 3}} {
		for call := 1; call <= 70; call++ {
			synctest.Test(t, func(t *testing.T) {
				c := newCluster(1)
				c.run(t, 3, 5*time.Second)
				c.pauseAt, c.meanwhile = c.calls+call, func() {
					for _, count := range others {
						c.run(t, count, 5*time.Second)
					}
				}
				ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
				defer cancel()
				c.supervise(ctx, t, cdc.Shard{Index: 0, Count: 2})
				c.verify(t, 2, fmt.Sprint("a pause at call ", call, " while the shards were ", others))
			})
		}
	}
}

func TestDealingIsEvenAndKeepsTablesWhole(t *testing.T) {
	s := newState("")
	s.Layout = &layout{Count: 3}
	for topic := range 7 {
		for number := range 2 {
			s.Positions[fmt.Sprintf("t%d-partition-%d", topic, number)] = cdc.Position{}
		}
	}
	s.Feeds = map[string][]string{"x": {"t5", "t6"}, "y": {"t0", "t6"}, "z": {"t2"}}
	for whole, want := range map[bool][3]int{false: {5, 5, 4}, true: {8, 4, 2}} {
		s.deal(whole)
		var got [3]int
		for partition := range s.Positions {
			got[s.shardOf(partition)]++
		}
		if got != want || s.splitsATable() == whole {
			t.Errorf("whole %v: the shards have %v partitions, want %v; a table is split: %v", whole, got, want, s.splitsATable())
		}
	}
}
