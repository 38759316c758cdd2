package job

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"sidereal/cdc"
	"sidereal/internal/fault"
)

// laggard is a cluster whose messages take long to decode. Those of its backlog are old, and later ones new.
type laggard struct {
	*cluster
	// busy counts the messages that are being decoded, and most is the greatest such count.
	busy, most atomic.Int32
}

const laggardsBacklog = 100

func newLaggard(seed uint64, parallelism int) *laggard {
	c := &laggard{cluster: newCluster(seed)}
	c.published = laggardsBacklog
	c.adapt = func(j *Job) {
		j.Parallelism, j.Flush.Rows, j.Flush.Interval, j.ShutdownTimeout = parallelism, 10, time.Second, time.Minute
	}
	c.deliver = func(m *cdc.Message) {
		if m.PublishTime = time.Now().UnixMilli(); m.Position.Entry <= laggardsBacklog {
			m.PublishTime -= time.Hour.Milliseconds()
		}
		for busy, most := c.busy.Add(1), c.most.Load(); busy > most && !c.most.CompareAndSwap(most, busy); {
			most = c.most.Load()
		}
		time.Sleep(50 * time.Millisecond)
		c.busy.Add(-1)
	}
	return c
}

func TestALaneSpreadsOnlyWhileItIsBehind(t *testing.T) {
	for parallelism, want := range map[int]int32{0: 1, 1: 1, 3: 3, 8: 5} {
		synctest.Test(t, func(t *testing.T) {
			c := newLaggard(1, parallelism)
			ctx, stop := context.WithCancel(t.Context())
			j, result := c.newJob(cdc.Shard{}, stop), make(chan error)
			go func() { result <- j.Run(ctx) }()
			time.Sleep(3 * time.Second)
			if lag := j.Status().LagSeconds; lag < time.Hour.Seconds() {
				t.Errorf("the lag is %v s, although the messages are an hour old", lag)
			}
			time.Sleep(time.Minute)
			equal(t, "lanes on the backlog", want, c.most.Swap(0))
			c.mutex.Lock()
			c.published += 20
			c.mutex.Unlock()
			time.Sleep(time.Minute)
			equal(t, "lanes on new messages", int32(1), c.most.Load())
			stop()
			must(t, <-result)
			c.verify(t, 0, fmt.Sprint("parallelism ", parallelism))
		})
	}
}

func TestACrewAppliesEachMessageOnceAndInOrder(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			c := newLaggard(seed, 3)
			c.mishaps = 0.01
			for range 6 {
				c.run(t, 0, time.Duration(3+seed%5)*time.Second)
			}
			c.verify(t, 0, fmt.Sprint("seed ", seed))
			equal(t, "lanes", true, c.most.Load() >= 3)
		})
	}
}

func TestABadMessageStopsAWholeCrew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newLaggard(1, 5)
		slowly, bad := c.deliver, place{c.partitions[3].Name, cdc.Position{Entry: 35}}
		c.deliver = func(m *cdc.Message) {
			if slowly(m); placeAt(m.Partition, m.Position) == bad {
				m.Value = []byte(`{"id":"x"}`)
			}
		}
		j := c.newJob(cdc.Shard{}, func() {})
		fails(t, j.Run(t.Context()), "t-partition-3, message 0:35:0")
		equal(t, "stops", 1, len(j.Status().Stops))
		equal(t, "rows before the bad message", 34, len(c.applied[bad.Partition]))
		if slices.ContainsFunc(c.partitions, func(p *cdc.Partition) bool { return len(c.applied[p.Name]) >= laggardsBacklog }) {
			t.Errorf("a partition was read on: %v", c.applied)
		}
		c.deliver = slowly
		c.verify(t, 0, "once it is mended")
	})
}

// fussySink sees each batch first, and may refuse it.
type fussySink struct {
	cdc.Sink
	look func(*cdc.Changes) error
}

func (s fussySink) Prepare(ctx context.Context, batch *cdc.Batch) ([]cdc.Token, error) {
	if err := s.look(batch.Tables[0]); err != nil {
		return nil, err
	}
	return s.Sink.Prepare(ctx, batch)
}

func TestARecalledLaneCommitsAllBeforeARefusedRow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newLaggard(1, 5)
		j, bad := c.newJob(cdc.Shard{}, func() {}), place{c.partitions[3].Name, cdc.Position{Entry: 35}}
		j.Sink = fussySink{j.Sink, func(changes *cdc.Changes) error {
			row := slices.IndexFunc(changes.Origins, func(o cdc.Origin) bool { return placeOf(&o) == bad })
			if row < 0 {
				return nil
			}
			time.Sleep(2 * crewTime)
			return changes.Blame(row, "id", errors.New("the sink refuses it"))
		}}
		fails(t, j.Run(t.Context()), "the sink refuses it")
		equal(t, "rows before the bad message", 34, len(c.applied[bad.Partition]))
	})
}

// crews runs a job for a while, and counts the crews that it has.
func crews(t *testing.T, j *Job, lifetime time.Duration) int {
	ctx, stop := context.WithTimeout(t.Context(), lifetime)
	defer stop()
	var log bytes.Buffer
	j.Logger = slog.New(slog.NewTextHandler(&log, nil))
	must(t, j.Run(ctx))
	return strings.Count(log.String(), "side by side")
}

func TestCrewDoesNotFollowCrewBehindASlowSink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newLaggard(1, 3).newJob(cdc.Shard{}, func() {})
		j.Sink = fussySink{j.Sink, func(*cdc.Changes) error { time.Sleep(3 * time.Second); return nil }}
		equal(t, "crews", 1, crews(t, j, 2*time.Minute))
	})
}

func TestACrewsOverloadSlowsItsLead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newLaggard(1, 3).newJob(cdc.Shard{}, func() {})
		var loads atomic.Int32
		var lead *lane
		j.Sink = fussySink{j.Sink, func(*cdc.Changes) error {
			switch loads.Add(1) {
			case 4:
				lead = j.watch.term.spreading.Load()
				return fault.Overload(errors.New("too many versions"))
			case 5:
				equal(t, "the lead is slowed", true, lead.pace.slowed())
			}
			return nil
		}}
		equal(t, "crews", 1, crews(t, j, 5*time.Second))
		equal(t, "the load was tried again", true, loads.Load() >= 5)
	})
}

func TestNoCrewFormsWhileTheSinkOrTheMemoryIsShort(t *testing.T) {
	for name, hinder := range map[string]func(*stream){
		"nothing":  func(*stream) {},
		"overload": func(s *stream) { s.pace.slowDown() },
		"a line":   func(s *stream) { s.admission.waiting.Add(1) },
	} {
		term := &term{ownership: &ownership{Job: &Job{Parallelism: 2}}}
		s := &stream{lane: term.newLane("t"), published: 1}
		s.reading = 2
		hinder(s)
		s.noteCut(true)
		equal(t, "recalled with "+name, name == "nothing", s.isRecalled())
	}
}

func TestALaneThatStopsAsItDrainsJoinsNoOther(t *testing.T) {
	owner, joiner := &lane{}, &lane{}
	var lanes laneSet
	lanes.init()
	lanes.byGroup["joiner"] = joiner
	must(t, lanes.claim(owner, "t"))
	fails(t, lanes.claim(joiner, "t"), errShared.Error())
	equal(t, "the owner reads the topic", true, lanes.readerOf("joiner") == owner)
	joiner.halt.Store(&halt{state: Stopped})
	equal(t, "the stopped lane has the topic", true, lanes.readerOf("joiner") == joiner)
}
