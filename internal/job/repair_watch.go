package job

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"sidereal/cdc"
)

const (
	// watchLifetime is how long a watch waits for its command's next request, and loadLifetime a prepared load,
	// which holds up a change of the table's schema.
	watchLifetime = 15 * time.Minute
	loadLifetime  = 2 * time.Minute
	// maxWatches bounds their memory. A further one ends the one that has waited longest.
	maxWatches = 4
	// repairMark is in the batch id of a repair, and in no other.
	repairMark = "-r"
)

func isRepair(batchID string) bool { return strings.Contains(batchID, repairMark) }

// keyWatches are the watches of a term. None outlasts it.
type keyWatches struct {
	mutex sync.Mutex
	byID  map[string]*keyWatch
}

// keyWatch notices which of a repair's keys the job changes.
type keyWatch struct {
	table string
	key   []keyColumn
	// end has it forgotten.
	end context.CancelFunc

	// These are guarded by the keyWatches' mutex.
	keys    keySet
	guarded *guardedLoad
	used    time.Time

	// serving is held for each step, and guards the rest: the load that is being sent.
	serving gate
	load    int
	packed  []byte
}

// guardedLoad is a repair's prepared load. It is rolled back before any of its keys changes, so that the sink has it
// before that change or never, whoever commits it and however late.
type guardedLoad struct {
	batch string
	keys  []keyDigest
	// tokens are known to the shard that has prepared it.
	tokens []cdc.Token
	// overtaken is set once one of the keys is about to change. The keyWatches' mutex guards it.
	overtaken bool
}

// noteChanges comes before the sink is given any of a batch.
func (t *term) noteChanges(ctx context.Context, b *batch) error {
	overtaken := map[*keyWatch]*guardedLoad{}
	t.watches.mutex.Lock()
	for _, w := range t.watches.byID {
		for _, changes := range b.decoded() {
			if changes.Table.Name != w.table {
				continue
			}
			if w.keys.note(changes, w.key) && w.guarded != nil && slices.ContainsFunc(w.guarded.keys, w.keys.changed) {
				w.guarded.overtaken = true
			}
			if w.guarded != nil && w.guarded.overtaken {
				overtaken[w] = w.guarded
			}
		}
	}
	t.watches.mutex.Unlock()
	for w, load := range overtaken {
		if err := t.rollBack(ctx, w, load); err != nil {
			return err
		}
	}
	return nil
}

// rollBack returns once a load, which may be nil, is committed or never can be.
func (t *term) rollBack(ctx context.Context, w *keyWatch, load *guardedLoad) error {
	if load == nil {
		return nil
	}
	if err := t.rollBackRepair(ctx, load.batch); err != nil {
		return err
	}
	t.watches.unguard(w, load)
	return nil
}

// rollBackRepair, unlike abandon, is no courtesy: a repair has no intent, and its last owner may yet commit it.
func (t *term) rollBackRepair(ctx context.Context, batchID string) error {
	if err := t.Retry(ctx, "roll back a repair", func() error { return t.Sink.Abandon(ctx, batchID) }); err != nil {
		return err
	}
	return t.journal.append(ctx, record{End: batchID})
}

// guard returns the load's keys that have changed. If there are none, it guards the load.
func (ws *keyWatches) guard(w *keyWatch, load *guardedLoad) (changed rowSet) {
	ws.mutex.Lock()
	defer ws.mutex.Unlock()
	if changed = w.changedOf(load.keys); changed == nil {
		w.guarded = load
	}
	return changed
}

func (ws *keyWatches) unguard(w *keyWatch, load *guardedLoad) {
	ws.mutex.Lock()
	defer ws.mutex.Unlock()
	if w.guarded == load {
		w.guarded = nil
	}
}

func (ws *keyWatches) guardedBy(w *keyWatch) *guardedLoad {
	ws.mutex.Lock()
	defer ws.mutex.Unlock()
	return w.guarded
}

func (ws *keyWatches) changed(w *keyWatch, keys []keyDigest) rowSet {
	ws.mutex.Lock()
	defer ws.mutex.Unlock()
	return w.changedOf(keys)
}

func (w *keyWatch) changedOf(keys []keyDigest) (changed rowSet) {
	for i, key := range keys {
		if w.keys.changed(key) {
			changed.add(i)
		}
	}
	return changed
}

// use returns nil for a watch that has ended.
func (ws *keyWatches) use(id string) *keyWatch {
	ws.mutex.Lock()
	defer ws.mutex.Unlock()
	w := ws.byID[id]
	if w != nil {
		w.used = time.Now()
	}
	return w
}

// startWatch returns the id of a watch of no keys.
func (t *term) startWatch(step *repairStep) (id string, err error) {
	if isPaused(t.paused(), step.Table) {
		return "", fmt.Errorf("table %s is paused; run `sidereal resume` first", step.Table)
	} else if t.AtLeastOnce && t.shard.Count > 1 {
		return "", errors.New("with `delivery: at-least-once`, shards cannot keep a repair from overwriting each other's changes; " +
			"run the job with `exactly-once` or without shards, or rebuild the table with `sidereal replay`")
	}
	if _, route, known := t.routeFrom(t.fact(firstSource+step.Table), step.Table); !known {
		return "", fmt.Errorf("it loads no table %q", step.Table)
	} else if step.Stored && len(route.Expressions) > 0 {
		return "", fmt.Errorf("table %s has `expressions`, which need the source's rows; repair it from the lake or the topic", step.Table)
	}
	ended, end := context.WithCancel(t.stop)
	id, w := rand.Text(), &keyWatch{table: step.Table, key: step.Key, end: end, used: time.Now(), serving: newGate()}
	t.watches.mutex.Lock()
	defer t.watches.mutex.Unlock()
	if others := slices.Collect(maps.Values(t.watches.byID)); len(others) >= maxWatches {
		slices.MinFunc(others, func(a, b *keyWatch) int { return a.used.Compare(b.used) }).end()
	}
	t.watches.byID = merged(t.watches.byID, map[string]*keyWatch{id: w})
	t.helpers.Go(func() { t.tend(ended, id, w) })
	return id, nil
}

// tend clears up after a command that has gone. What is left at the term's end is the next one's to roll back.
func (t *term) tend(ended context.Context, id string, w *keyWatch) {
	for t.stop.Err() == nil {
		sleep(ended, loadLifetime/8)
		leave := w.serving.enter(t.stop)
		t.watches.mutex.Lock()
		idle := time.Since(w.used)
		t.watches.mutex.Unlock()
		over := ended.Err() != nil || idle > watchLifetime
		var err error
		if t.stop.Err() == nil && (over || idle > loadLifetime) {
			w.load, w.packed = w.load+1, nil
			err = t.rollBack(t.stop, w, t.watches.guardedBy(w))
		}
		t.watches.mutex.Lock()
		if over = over && w.guarded == nil; over {
			w.keys = keySet{all: true} // for a step that has been waiting
			delete(t.watches.byID, id)
		}
		t.watches.mutex.Unlock()
		if leave(); over {
			w.end()
			return
		} else if err != nil {
			sleep(t.stop, maxDelay)
		}
	}
}

// watchKeys adds keys between two commits, and returns the positions after which it sees their changes.
func (t *term) watchKeys(ctx context.Context, w *keyWatch, keys []keyDigest) (cdc.Positions, error) {
	topics, err := t.topicsOf(ctx, w.table)
	if err != nil {
		return nil, err
	}
	reached := func(s *state) cdc.Positions { return reachedBy(w.table, topics, s.Positions, s.Floors) }
	// A commit that is half done may have loaded the table, and name only others.
	touched := scope{to: view(t.journal, reached), tables: []string{w.table}}
	endTurn, err := t.turns.await(ctx, touched)
	if err != nil {
		return nil, err
	}
	defer endTurn()
	if _, intents := t.journal.unfinished(); slices.ContainsFunc(intents, func(i *intent) bool { return i.scope().overlaps(touched) }) {
		return nil, errors.New("an earlier commit to the table is unfinished; see what `sidereal run` says of that")
	}
	t.watches.mutex.Lock()
	w.keys.add(keys)
	watched := len(w.keys.exact)
	t.watches.mutex.Unlock()
	if watched > MaxRepairRows {
		return nil, fmt.Errorf("a repair has at most %d rows", MaxRepairRows)
	}
	// A topic may have fed the table for the first time while the turn was awaited.
	topics = view(t.commons.known(), func(s *state) []string { return s.Feeds[w.table] })
	return view(t.journal, reached), nil
}
