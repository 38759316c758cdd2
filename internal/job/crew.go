package job

import (
	"cmp"
	"context"
	"errors"
	"time"

	"sidereal/internal/pulse"
)

const (
	// A lane is behind if it cuts a full batch, or one of busyMessages, whose last message is older than behindAge.
	behindAge, busyMessages = 5 * time.Second, 10_000
	// crewTime is how long a crew stays together after any of its lanes was last behind.
	crewTime = 10 * time.Second
)

// crew is lanes that read the partitions of another, their lead, side by side while it is behind. A partition
// stays with one of them, so each key keeps its order, and they take turns at a table. It is not for good,
// as each loads its tables once per interval. Whatever ends one lane recalls the others, and then befalls the lead.
type crew struct {
	lead  *lane
	lanes []*lane
	// lease recalls the lanes.
	lease *time.Timer
}

// noteCut is told of each batch that was cut without a wait for the last commit. Only then would more lanes be quicker.
func (s *stream) noteCut(full bool) {
	if !full && s.taken < busyMessages || s.published == 0 || time.Since(time.UnixMilli(s.published)) < behindAge {
		return
	}
	switch {
	case s.pace.slowed(), s.admission.waiting.Load() > 0: // the sink wants fewer loads, or there is no memory for more
	case s.hadCrew && !s.hasCut: // a first batch waits for no commit, so behind a slow sink, crew would follow crew
	case s.crew != nil:
		s.crew.lease.Reset(crewTime)
	case min(s.Parallelism, s.reading) > 1 && !s.repeating && s.spreading.CompareAndSwap(nil, s.lane):
		s.recall()
	}
}

// isRecalled lets a stream that repeats go on to its end, so that all before the bad message is committed.
func (s *stream) isRecalled() bool { return s.recalled.Load() && !s.repeating }

// recall has a lane commit what it has, and end its stream.
func (l *lane) recall() {
	l.recalled.Store(true)
	l.poke()
}

// spread has a crew read the lane's partitions, and reports whether the lane is to go on by itself.
func (l *lane) spread(ctx context.Context) (again bool, err error) {
	partitions := l.lanes.partitionsFrom(l, 0)
	c := &crew{lead: l, lanes: make([]*lane, min(l.Parallelism, len(partitions)))}
	for i, partition := range partitions {
		member := &c.lanes[i%len(c.lanes)]
		if *member == nil {
			*member = l.newLane(l.name)
			(*member).crew, (*member).pace = c, l.pace
		}
		(*member).partitions = append((*member).partitions, partition)
	}
	l.reading, l.hadCrew, c.lease = len(partitions), true, time.AfterFunc(crewTime, c.recall)
	defer c.lease.Stop()
	l.relief.Store(c)
	defer l.relief.Store(nil)
	l.Logger.Info("reading partitions side by side, to catch up", "topic", l.name, "lanes", len(c.lanes))

	results := make(chan error)
	for _, member := range c.lanes {
		go func() { results <- member.run(ctx) }()
	}
	defer pulse.Wait(ctx)()
	var failure, interruption error
	for running := len(c.lanes); running > 0; {
		select {
		case <-l.wake:
			if len(l.lanes.partitionsFrom(l, l.reading)) > 0 {
				c.recall()
			}
		case err := <-results:
			if running--; err == nil {
				continue
			} else if c.recall(); errors.Is(err, errShared) || errors.As(err, new(pausedError)) {
				interruption = cmp.Or(interruption, err)
			} else {
				failure = cmp.Or(failure, err) // it may have left an intent, so nobody may read on
			}
		}
	}
	err = cmp.Or(failure, interruption)
	return err == nil && c.lanes[0].recalled.Load(), err
}

func (c *crew) recall() {
	for _, member := range c.lanes {
		member.recall()
	}
}

// lead returns the lane that the term knows: the lead of its crew, or itself.
func (l *lane) lead() *lane {
	if l.crew != nil {
		return l.crew.lead
	}
	return l
}

// peers counts the lanes that share what one would have of the memory.
func (l *lane) peers() int {
	if l.crew != nil {
		return len(l.crew.lanes)
	}
	return 1
}

// workers returns the lanes that read a lane's partitions now.
func (l *lane) workers() []*lane {
	if c := l.relief.Load(); c != nil {
		return c.lanes
	}
	return []*lane{l}
}
