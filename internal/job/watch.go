package job

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"sidereal/cdc"
	"sidereal/internal/secret"
)

// maxProblemBytes is the longest error that a status shows.
const maxProblemBytes = 4000

// watch gathers what a job's status is made of. Its mutex is never held while waiting for anything.
type watch struct {
	mutex sync.Mutex
	// status has the counts, the last error, and the state as it is without retries.
	status Status
	// term is the one whose lanes are shown.
	term    *term
	tables  map[string]*TableStatus
	retries map[*backoff]outage
}

// outage is a call that is being tried again.
type outage struct {
	lane  *lane
	since time.Time
	text  string
}

func problemOf(topic string, err error) Problem {
	return Problem{Time: time.Now(), Topic: topic, Text: abridge(secret.Scrub(err.Error()), maxProblemBytes)}
}

func (w *watch) count(change func(*Status)) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	change(&w.status)
}

func (w *watch) enter(state State, detail string, t *term) {
	w.count(func(s *Status) {
		if s.State != state {
			s.State, s.Since = state, time.Now()
		}
		s.Detail, w.term = detail, t
	})
}

// end keeps the lanes of a job that has failed in view.
func (w *watch) end(err error) {
	w.count(func(s *Status) {
		if err != nil {
			s.State, s.Since, s.LastError = Stopped, time.Now(), new(problemOf("", err))
			s.Detail = s.LastError.Text
		} else if s.State != Ended {
			s.State, s.Since, s.Detail, w.term = Ended, time.Now(), "", nil
		}
	})
}

func (w *watch) noteError(topic string, err error) {
	w.count(func(s *Status) { s.LastError = new(problemOf(topic, err)) })
}

// noteRetry lasts until the same run of failures is given to endRetry.
func (w *watch) noteRetry(run *backoff, l *lane, err error) {
	problem := problemOf("", err)
	if l != nil {
		problem.Topic = l.name
	}
	w.count(func(s *Status) {
		s.Retries, s.LastError = s.Retries+1, &problem
		w.retries = merged(w.retries, map[*backoff]outage{run: {l, cmp.Or(w.retries[run].since, problem.Time), problem.Text}})
	})
}

func (w *watch) endRetry(run *backoff) {
	if run.failures > 0 {
		w.count(func(*Status) { delete(w.retries, run) })
	}
}

func (c *RowCounts) add(kinds *kindCounts) {
	c.Insert += kinds[cdc.Insert]
	c.UpdateBefore += kinds[cdc.UpdateBefore]
	c.UpdateAfter += kinds[cdc.UpdateAfter]
	c.Delete += kinds[cdc.Delete]
	c.Truncate += kinds[cdc.Truncate]
}

type kindCounts [cdc.Truncate + 1]int64

func countKinds(kinds []cdc.Kind) *kindCounts {
	var counts kindCounts
	for _, kind := range kinds {
		counts[kind]++
	}
	return &counts
}

func (w *watch) noteRows(loaded map[string]*kindCounts) {
	w.count(func(*Status) {
		for name, kinds := range loaded {
			if w.tables[name] == nil {
				w.tables = merged(w.tables, map[string]*TableStatus{name: {}})
			}
			w.tables[name].Rows.add(kinds)
			w.tables[name].LastCommit = time.Now()
		}
	})
}

// Status may be called at any time. It waits for no server and no loop.
func (j *Job) Status() Status {
	w, tables := &j.watch, map[string]*TableStatus{}
	w.mutex.Lock()
	status, t := w.status, w.term
	outages := slices.SortedFunc(maps.Values(w.retries), func(a, b outage) int { return a.since.Compare(b.since) })
	for name, table := range w.tables {
		tables[name] = new(*table)
	}
	w.mutex.Unlock()

	status.Job, status.Shard, status.State, status.BatchBudget = j.Name, j.Shard.String(), cmp.Or(status.State, Starting), int64(j.BatchBytes)
	if len(outages) > 0 && status.State != Stopped && status.State != Ended {
		status.State, status.Since, status.Detail = Retrying, outages[0].since, outages[0].text
	}
	status.Tables = []TableStatus{}
	if t != nil {
		t.describeLanes(&status, tables, outages)
		status.Warnings = j.Source.Warnings()
		if sink, warns := j.Sink.(interface{ Warnings() []string }); warns {
			status.Warnings = append(status.Warnings, sink.Warnings()...)
		}
	}
	return status
}
