package offload

import (
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// commitsPerVisit is how many commits make a visit due at once.
	commitsPerVisit = 16
	// longestDelay is how long fewer commits wait for theirs.
	longestDelay = 10 * time.Minute
	// retryDelay follows a visit that failed.
	retryDelay = time.Minute
)

// keeper knows when each of a sink's tables is due for upkeep.
type keeper struct {
	// stopWork ends the goroutines of the last Open, and waits for them.
	stopWork func()

	mutex sync.Mutex
	// tables is nil while upkeep is off.
	tables        map[string]*keptTable
	sweepInterval time.Duration
	// wake tells the scheduler that a table may be due.
	wake chan struct{}
	// warnings has the last failure by table, and that of looking for idle ones under "".
	warnings map[string]string
}

type keptTable struct {
	// writer is nil for a table that this process has not written.
	writer *target
	// commits counts those since the last visit began.
	commits int
	// due is the time of the next visit, unless it has to wait for retry.
	due, retry, nextSweep time.Time
	busy                  bool
}

// visit is one round of upkeep for one table.
type visit struct {
	name   string
	writer *target
	sweep  bool
}

func (k *keeper) reset(sweepInterval time.Duration) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	k.tables, k.warnings, k.sweepInterval, k.wake = map[string]*keptTable{}, map[string]string{}, sweepInterval, make(chan struct{}, 1)
}

func (k *keeper) delay() time.Duration { return min(longestDelay, k.sweepInterval) }

func (k *keeper) signal() {
	select {
	case k.wake <- struct{}{}:
	default:
	}
}

// written notes a commit.
func (k *keeper) written(writer *target) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if k.tables == nil {
		return
	}
	now, table := time.Now(), k.tables[writer.name]
	if table == nil {
		table = &keptTable{due: now.Add(k.delay())}
		k.tables[writer.name] = table
	}
	table.writer = writer
	if table.commits++; table.commits == commitsPerVisit {
		table.due = now
		k.signal()
	} else if soon := now.Add(k.delay()); soon.Before(table.due) {
		table.due = soon
	}
}

// writes reports whether this process has written a table.
func (k *keeper) writes(name string) bool {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	return k.tables[name] != nil && k.tables[name].writer != nil
}

// adopt has an idle table visited once.
func (k *keeper) adopt(name string) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if k.tables[name] == nil {
		k.tables[name] = &keptTable{}
		k.signal()
	}
}

// next starts the visit that has been due longest.
func (k *keeper) next() (v visit, ok bool) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	now := time.Now()
	var first *keptTable
	for name, table := range k.tables {
		if !table.busy && !table.due.After(now) && !table.retry.After(now) && (first == nil || table.due.Before(first.due)) {
			first, v.name = table, name
		}
	}
	if first == nil {
		return v, false
	}
	if v.writer, v.sweep = first.writer, !first.nextSweep.After(now); v.sweep {
		first.nextSweep = now.Add(k.sweepInterval)
	}
	first.busy, first.commits, first.due = true, 0, first.nextSweep
	return v, true
}

// done ends a visit. One that did not finish is due again.
func (k *keeper) done(v visit, finished bool) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	table := k.tables[v.name]
	if table.busy = false; table.writer == nil && finished {
		delete(k.tables, v.name)
	} else if !finished {
		table.due, table.retry = time.Now(), time.Now().Add(min(retryDelay, k.delay()))
		if v.sweep {
			table.nextSweep = time.Time{}
		}
	}
	k.signal()
}

// hurry makes every table due, for visits that do not take its writer's turn.
func (k *keeper) hurry() {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	for _, table := range k.tables {
		table.writer, table.due, table.retry = nil, time.Time{}, time.Time{}
	}
}

// warn sets or clears a warning, and reports whether it has changed.
func (k *keeper) warn(subject string, failure error) (changed bool) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	before := k.warnings[subject]
	if delete(k.warnings, subject); failure != nil {
		k.warnings[subject] = "upkeep fails, so files pile up: " + failure.Error()
	}
	return k.warnings[subject] != before
}

// Warnings returns the failures of upkeep that last.
func (s *sink) Warnings() []string {
	s.keeper.mutex.Lock()
	defer s.keeper.mutex.Unlock()
	return slices.Sorted(maps.Values(s.keeper.warnings))
}
