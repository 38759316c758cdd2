package job

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"sidereal/cdc"
)

const (
	// backlogInterval is the least time between two looks at a topic's backlog. backlogPace keeps those of many
	// topics from burdening the broker.
	backlogInterval, backlogPace = 2 * time.Second, 50 * time.Millisecond
	// restTime is the longest that a topic goes without such a look.
	restTime = 10 * time.Minute
	// delayLifetime is how long a connector's delay is taken to stay the same.
	delayLifetime = time.Minute
)

// backlog is a topic's, over the partitions that this process reads.
type backlog struct {
	cdc.Backlog
	measured time.Time
}

// measureBacklogs also works while the sink cannot be opened, and for lanes that have stopped.
func (t *term) measureBacklogs() {
	for pause := backlogPace; sleep(t.stop, pause); {
		partitions := t.partitions.Load()
		if partitions == nil {
			continue
		}
		pause = backlogInterval
		var sum *backlog
		failed := false
		for i, partition := range *partitions { // a topic's are next to each other
			if sum == nil && t.rests(partition.Topic) {
				continue
			}
			if sum == nil {
				sum, failed = &backlog{measured: time.Now()}, false
			}
			one, err := t.Source.Backlog(t.stop, partition)
			if sum.Messages, failed = sum.Messages+one.Messages, failed || err != nil; sum.Oldest.IsZero() || !one.Oldest.IsZero() && one.Oldest.Before(sum.Oldest) {
				sum.Oldest = one.Oldest
			}
			if i+1 == len(*partitions) || (*partitions)[i+1].Topic != partition.Topic {
				if !failed {
					t.backlogs.Store(partition.Topic, sum)
				}
				sum = nil
			}
			if !sleep(t.stop, backlogPace) {
				return
			}
		}
	}
}

// rests reports whether a topic of a crowd is not worth a look: it had no backlog lately, and its lane waits for a message.
func (t *term) rests(topic string) bool {
	last, measured := t.backlogs.Load(topic)
	if !measured || !t.admission.crowded.Load() || last.(*backlog).Messages > 0 || time.Since(last.(*backlog).measured) > restTime {
		return false
	}
	l := t.lanes.readerOf(topic)
	return l != nil && l.progress.listening.Load() && l.progress.committing.Load() == 0
}

// progress has the times, in Unix milliseconds, from which a lane's lag is told.
type progress struct {
	// filling and committing are those of each batch's oldest change, and 0 while there is no such batch.
	filling, committing atomic.Int64
	acknowledged        atomic.Int64
	// listening is set while the lane waits for a batch's first message.
	listening atomic.Bool
	// delay is how long after its commit in the source the message of the time delayAt was published. It stands
	// in for that of messages which are not decoded yet.
	delay, delayAt atomic.Int64
}

func (p *progress) sourceTime(published int64) int64 {
	if published-p.delayAt.Load() > delayLifetime.Milliseconds() {
		return published
	}
	return published - p.delay.Load()
}

// cut notes that the filling batch is now committing.
func (p *progress) cut(b *batch) {
	oldest := p.filling.Load()
	for _, changes := range b.tables {
		if first := &changes.Origins[0]; first.SourceTime > 0 && first.PublishTime > 0 {
			last := &changes.Origins[len(changes.Origins)-1]
			oldest = min(oldest, first.SourceTime)
			p.delay.Store(max(0, last.PublishTime-cmp.Or(last.SourceTime, last.PublishTime)))
			p.delayAt.Store(last.PublishTime)
		}
	}
	p.committing.Store(oldest)
	p.filling.Store(0)
}

// lagOf takes the lane that reads a topic, or nil.
func (t *term) lagOf(topic string, l *lane) (lag Lag) {
	measured := &backlog{}
	if last, ok := t.backlogs.Load(topic); ok {
		measured = last.(*backlog)
	}
	if l == nil {
		return new(progress).lag(measured)
	}
	for _, worker := range l.workers() {
		own := worker.progress.lag(measured)
		lag = Lag{max(lag.LagMessages, own.LagMessages), max(lag.LagSeconds, own.LagSeconds)}
	}
	return lag
}

func (p *progress) lag(measured *backlog) (lag Lag) {
	oldest := cmp.Or(p.committing.Load(), p.filling.Load())
	// A measurement from before the last commit may count what that has taken.
	current := measured.measured.UnixMilli() > p.acknowledged.Load()
	if oldest == 0 && current && !measured.Oldest.IsZero() {
		oldest = p.sourceTime(measured.Oldest.UnixMilli())
	}
	if oldest > 0 {
		lag.LagSeconds = max(0, time.Since(time.UnixMilli(oldest)).Seconds())
	}
	if current || oldest > 0 {
		lag.LagMessages = measured.Messages
	}
	return lag
}

func (l *Lag) include(other Lag) {
	l.LagMessages, l.LagSeconds = l.LagMessages+other.LagMessages, max(l.LagSeconds, other.LagSeconds)
}

// describeLanes adds to a status what only the running term knows. The tables come with their counts.
func (t *term) describeLanes(status *Status, tables map[string]*TableStatus, outages []outage) {
	byTopic, byTable := t.lanes.readers()
	feeds := view(t.commons.known(), func(s *state) map[string][]string { return maps.Clone(s.Feeds) })
	paused := view(t.journal, func(s *state) []string { status.OpenLetters = s.openLetters(); return s.Paused })

	lags := map[string]Lag{}
	if partitions := t.partitions.Load(); partitions != nil {
		for _, partition := range *partitions {
			if _, counted := lags[partition.Topic]; !counted {
				lags[partition.Topic] = t.lagOf(partition.Topic, byTopic[partition.Topic])
				status.include(lags[partition.Topic])
			}
		}
	}
	for topic, l := range byTopic {
		if halt := l.halt.Load(); halt != nil && halt.state == Stopped && l.name == topic {
			status.Stops = append(status.Stops, halt.Problem)
		}
	}
	slices.SortFunc(status.Stops, func(a, b Problem) int { return strings.Compare(a.Topic, b.Topic) })

	for name, l := range byTable {
		if feeds[name] == nil { // it has yet to commit
			feeds = merged(feeds, map[string][]string{name: {l.name}})
		}
	}
	retrying := map[*lane]string{}
	for _, o := range outages {
		retrying[o.lane] = o.text
	}
	for _, name := range slices.Sorted(maps.Keys(feeds)) {
		table, ours := cmp.Or(tables[name], &TableStatus{}), byTable[name] != nil
		table.Name, table.State = name, Running
		for _, topic := range feeds[name] {
			if lag, read := lags[topic]; read {
				ours = true
				table.include(lag)
				table.follow(byTopic[topic], retrying)
			}
		}
		if table.follow(byTable[name], retrying); isPaused(paused, name) && table.State != Stopped {
			table.State, table.Error = Paused, ""
		}
		if ours {
			status.Tables = append(status.Tables, *table)
		}
	}
}

// follow gives a running table the state of one of its lanes. Without a lane, it is that of the job's own calls.
func (s *TableStatus) follow(l *lane, retrying map[*lane]string) {
	if s.State != Running {
		return
	}
	if l != nil && l.halt.Load() != nil {
		s.State, s.Error = l.halt.Load().state, l.halt.Load().Text
	} else if text, retries := retrying[l]; retries {
		s.State, s.Error = Retrying, text
	}
}
