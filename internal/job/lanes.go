package job

import (
	"context"
	"errors"
	"maps"
	"sync"

	"sidereal/cdc"
)

// laneBytes is about what a lane keeps while it is idle: its consumer, decoder and goroutines. It comes out of
// the memory for batches, up to half of that.
const laneBytes = 80 << 10

// errShared makes a lane drain and join the one that already writes a table. One writer per table keeps
// its commits ordered, and their number independent of how many topics feed it.
var errShared = errors.New("another lane writes this table")

// laneSet knows which lane reads which partition and writes which table. Only the term's own
// goroutine uses it, except for what the mutex guards.
type laneSet struct {
	byGroup          map[string]*lane
	assigned         map[string]bool
	running, paused  int
	ended            chan *lane
	failures         []error
	failedBeforeStop int

	// mutex guards byTable, the changing of byGroup, and each lane's joined and partitions.
	mutex   sync.Mutex
	byTable map[string]*lane
}

func (s *laneSet) init() {
	s.byGroup, s.assigned, s.byTable = map[string]*lane{}, map[string]bool{}, map[string]*lane{}
	s.ended = make(chan *lane)
}

// successor follows the lanes that a lane has joined. One that has halted as it drained for that keeps its
// partitions and tables. The caller holds the mutex.
func (l *lane) successor() *lane {
	for l.joined != nil && l.halt.Load() == nil {
		l = l.joined
	}
	return l
}

// claim gives a lane a table, or tells it to join the table's lane.
func (s *laneSet) claim(l *lane, table string) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.byTable[table] == nil {
		s.byTable[table] = l
	}
	if owner := s.byTable[table].successor(); l.joined == nil && owner != l {
		l.joined = owner
	}
	if l.joined != nil {
		return errShared
	}
	return nil
}

// readers returns the lane that now reads each group, and each table.
func (s *laneSet) readers() (byGroup, byTable map[string]*lane) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	byGroup, byTable = maps.Clone(s.byGroup), maps.Clone(s.byTable)
	for _, lanes := range []map[string]*lane{byGroup, byTable} {
		for name, l := range lanes {
			lanes[name] = l.successor()
		}
	}
	return byGroup, byTable
}

// readerOf returns the lane that now reads a group, or nil.
func (s *laneSet) readerOf(group string) *lane {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if l := s.byGroup[group]; l != nil {
		return l.successor()
	}
	return nil
}

// partitionsFrom returns a lane's partitions from the given one on. They are only ever added to.
func (s *laneSet) partitionsFrom(l *lane, first int) []*cdc.Partition {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return l.partitions[first:]
}

// assign has the new partitions of a group read by the group's lane.
func (t *term) assign(ctx context.Context, group []*cdc.Partition) {
	var fresh []*cdc.Partition
	for _, partition := range group {
		if !t.lanes.assigned[partition.Name] {
			t.lanes.assigned[partition.Name], fresh = true, append(fresh, partition)
		}
	}
	if len(fresh) == 0 {
		return
	}
	l := t.lanes.byGroup[group[0].Topic]
	if l == nil {
		l = t.newLane(group[0].Topic)
		t.lanes.mutex.Lock()
		t.lanes.byGroup[l.name] = l
		t.lanes.mutex.Unlock()
		if len(t.lanes.byGroup)*laneBytes < t.BatchBytes/2 {
			t.memory.TryAcquire(laneBytes)
		}
	}
	t.extend(ctx, l, fresh)
}

// extend adds partitions to a lane, or to the lane that it has joined, and sees that they are read.
func (t *term) extend(ctx context.Context, l *lane, partitions []*cdc.Partition) {
	t.lanes.mutex.Lock()
	l = l.successor()
	l.partitions = append(l.partitions, partitions...)
	t.lanes.mutex.Unlock()
	switch {
	case l.running:
		l.poke()
	case l.halt.Load() != nil:
		t.Logger.Warn("not reading partitions that feed a "+string(l.halt.Load().state)+" table", "first", partitions[0].Name, "count", len(partitions))
	case t.stop.Err() == nil:
		l.running = true
		t.lanes.running++
		go func() {
			l.result = l.run(ctx)
			t.lanes.ended <- l
		}()
	}
}

// retire deals with a lane that has ended.
func (t *term) retire(ctx context.Context, l *lane) {
	l.running = false
	t.lanes.running--
	var paused pausedError
	switch {
	case ctx.Err() != nil:
	case errors.Is(l.result, errShared):
		t.extend(ctx, l, t.lanes.partitionsFrom(l, 0))
	case errors.As(l.result, &paused) && !t.UntilCaughtUp && !l.partitions[0].File: // a run that is meant to end cannot wait
		t.lanes.paused++
		l.halt.Store(&halt{Paused, problemOf(l.name, paused)})
		t.Logger.Info("paused", "table", string(paused), "topic", l.name)
	case l.result != nil:
		t.fail(ctx, l, l.result)
	case len(t.lanes.partitionsFrom(l, l.reading)) > 0: // they came as it was ending
		t.extend(ctx, l, nil)
	}
}

func (t *term) fail(ctx context.Context, l *lane, err error) {
	if !t.stillOwns(ctx) {
		return
	}
	t.noteGap(ctx, l, err)
	l.halt.Store(&halt{Stopped, problemOf(l.name, err)})
	t.watch.noteError(l.name, err)
	if t.lanes.failures = append(t.lanes.failures, err); t.stop.Err() == nil {
		t.lanes.failedBeforeStop++
	}
	t.Logger.Error("stopped reading; what follows stays unacknowledged until the cause is mended and sidereal resumed, reloaded or restarted",
		"topic", l.name, "error", err)
}
