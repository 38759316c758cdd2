package job

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"sidereal/cdc"
	"sidereal/internal/pulse"
)

const (
	// snapshotEvery is the number of records after which the log is replaced by a snapshot.
	snapshotEvery     = 500
	heartbeatInterval = 5 * time.Second
)

var errDeposed = errors.New("this process may no longer own the job")

// journal keeps the state in step with the commit log. It is safe for concurrent use.
type journal struct {
	// ctx is the ownership's: an append is never given up for a lesser reason, since that ends the ownership.
	ctx    context.Context
	depose context.CancelCauseFunc

	// appending is held for the whole of an append.
	appending     gate
	log           cdc.Log
	sinceSnapshot int
	lastAppend    time.Time

	// Changing the state takes both locks, so that reading it need not wait for the broker.
	mutex sync.RWMutex
	state state
}

func replay(records [][]byte) (*state, error) {
	s := newState(rand.Text())
	for _, text := range records {
		var r record
		if err := json.Unmarshal(text, &r); err != nil {
			return s, fmt.Errorf("read the commit log: %w", err)
		}
		s.apply(&r)
	}
	s.upgrade()
	return s, nil
}

// readState reads a commit log without taking ownership.
func (j *Job) readState(ctx context.Context, name string) (*state, error) {
	var records [][]byte
	if err := j.Retry(ctx, "read the commit log", func() (err error) {
		records, err = j.Source.ReadLog(ctx, name)
		return err
	}); err != nil {
		return &state{}, err
	}
	return replay(records)
}

func (j *Job) claim(ctx context.Context, name string) (log cdc.Log, records [][]byte, err error) {
	err = j.Retry(ctx, "claim the job", func() (err error) {
		log, records, err = j.Source.Claim(ctx, name)
		return err
	})
	return log, records, err
}

// hold claims a commit log, trying for as long as stop allows, and keeps it until it is closed or ctx is done.
func (j *Job) hold(ctx, stop context.Context, name string) (*journal, error) {
	log, records, err := j.claim(stop, name)
	if err != nil {
		return nil, err
	}
	defer pulse.Wait(stop)()
	return openJournal(ctx, log, records)
}

// openJournal takes over a claimed log. The first append that fails ends the journal's context.
func openJournal(ctx context.Context, log cdc.Log, records [][]byte) (*journal, error) {
	state, err := replay(records)
	j := &journal{appending: newGate(), log: log, state: *state}
	j.ctx, j.depose = context.WithCancelCause(unwatched(ctx))
	if err == nil {
		err = j.store(&record{Snapshot: &j.state}, j.log.Snapshot)
	}
	if err != nil {
		j.close()
		return nil, err
	}
	go func() {
		for sleep(j.ctx, heartbeatInterval/2) {
			j.heartbeat(heartbeatInterval / 2)
		}
	}()
	return j, nil
}

// close gives up the log. The state can still be looked at.
func (j *journal) close() {
	j.depose(fmt.Errorf("%w: it has closed the commit log", errDeposed))
	defer j.appending.enter(j.ctx)()
	if j.log != nil {
		j.log.Close()
		j.log = nil
	}
}

func (j *journal) store(r *record, write func(context.Context, []byte) error) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if err := write(j.ctx, text); err != nil {
		j.depose(fmt.Errorf("%w: cannot write the commit log: %w", errDeposed, err))
		return context.Cause(j.ctx)
	}
	j.lastAppend = time.Now()
	return nil
}

// append returns once the record is stored, which proves that this process still owned the job.
// Like the journal's other writes it does not end with ctx, which only says which loop is waiting.
func (j *journal) append(ctx context.Context, r record) error {
	return j.update(ctx, func(*state) *record { return &r })
}

// update appends the record, if any, that decide makes of the current state.
func (j *journal) update(ctx context.Context, decide func(*state) *record) error {
	if view(j, decide) == nil {
		return nil
	}
	defer j.appending.enter(ctx)()
	if r := decide(&j.state); r != nil {
		return j.appendLocked(*r)
	}
	return nil
}

// replace makes another state the log's.
func (j *journal) replace(ctx context.Context, next *state) error {
	defer j.appending.enter(ctx)()
	if j.ctx.Err() != nil {
		return context.Cause(j.ctx)
	}
	if err := j.store(&record{Snapshot: next}, j.log.Snapshot); err != nil {
		return err
	}
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.state = *next
	return nil
}

func (j *journal) appendLocked(r record) error {
	if j.ctx.Err() != nil {
		return context.Cause(j.ctx)
	}
	if j.sinceSnapshot++; j.sinceSnapshot > snapshotEvery {
		if err := j.store(&record{Snapshot: &j.state}, j.log.Snapshot); err != nil {
			return err
		}
		j.sinceSnapshot = 0
	}
	if err := j.store(&r, j.log.Append); err != nil {
		return err
	}
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.state.apply(&r)
	return nil
}

// heartbeat appends if nothing else has for a while: an idle owner learns in no other way that it was fenced.
func (j *journal) heartbeat(idle time.Duration) {
	defer j.appending.enter(j.ctx)()
	if time.Since(j.lastAppend) >= idle {
		_ = j.appendLocked(record{}) // a failure ends the term
	}
}

// view looks at the state, whose own maps and slices must not be kept.
func view[T any](j *journal, look func(*state) T) T {
	j.mutex.RLock()
	defer j.mutex.RUnlock()
	return look(&j.state)
}

// copyState returns a state that shares nothing with the journal's.
func (j *journal) copyState() *state {
	return view(j, func(s *state) (copied *state) {
		text, _ := json.Marshal(s) // it has been stored like this
		_ = json.Unmarshal(text, &copied)
		return copied
	})
}

func (j *journal) position(partition string) (cdc.Position, bool) {
	j.mutex.RLock()
	defer j.mutex.RUnlock()
	position, ok := j.state.Positions[partition]
	return position, ok
}

func (j *journal) asides() []*aside {
	return view(j, func(s *state) []*aside { return slices.Clone(s.Asides) })
}

func (j *journal) letter(id string) []*aside {
	return view(j, func(s *state) []*aside { return s.letter(id) })
}

func (j *journal) committed(p place) bool {
	return view(j, func(s *state) bool { return s.committed(p) })
}

// unfinished returns the batches and the commits that are not done.
func (j *journal) unfinished() (begun []string, intents []*intent) {
	j.mutex.RLock()
	defer j.mutex.RUnlock()
	return slices.Clone(j.state.Begun), slices.Clone(j.state.Intents)
}
