package job

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"sidereal/cdc"
	"sidereal/internal/fault"
)

// lane reads a set of partitions that share target tables. Its commits are ordered; a slow or stopped
// lane holds up no other.
type lane struct {
	*term
	name string
	// wake interrupts the wait for a message.
	wake chan struct{}
	// pace is shared with the lane's crew.
	pace *pacer
	// stop is the term's, for calls on this lane's behalf.
	stop context.Context
	// delays are those between failures to read.
	delays   backoff
	progress progress
	// halt is set once the lane is paused or has failed. It stays so for the term.
	halt atomic.Pointer[halt]
	// crew is the one that the lane is of, and relief the one that reads in its place.
	crew     *crew
	relief   atomic.Pointer[crew]
	recalled atomic.Bool
	hadCrew  bool

	// partitions and joined are guarded by the laneSet's mutex.
	partitions []*cdc.Partition
	joined     *lane

	// reading counts the partitions that the last stream took up.
	reading int
	running bool
	result  error
}

type halt struct {
	state State
	Problem
}

func (t *term) newLane(name string) *lane {
	return &lane{term: t, name: name, wake: make(chan struct{}, 1), pace: &pacer{}, delays: backoff{Retries: t.SourceRetries}}
}

func (l *lane) poke() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// rejection is a batch that was given up before any of it was promised. Its lane reads it again up to
// some positions, commits that, and stops for the cause.
type rejection struct {
	cause error
	until cdc.Positions
}

func (r *rejection) Error() string { return r.cause.Error() }
func (r *rejection) Unwrap() error { return r.cause }

// reject moves the bounds before the retractions at which they end. Each may be half of the change that has
// failed, whose unchanged values would be gone with the old row.
func (b *batch) reject(cause error, until cdc.Positions) *rejection {
	last := map[string]rowOf{}
	for _, changes := range b.tables {
		for row, origin := range changes.Origins {
			name := origin.Partition.Name
			other, found := last[name]
			if origin.Position.Compare(until[name]) <= 0 &&
				(!found || cmp.Or(origin.Position.Compare(other.origin().Position), cmp.Compare(origin.Ordinal, other.origin().Ordinal)) > 0) {
				last[name] = rowOf{changes, row}
			}
		}
	}
	for name, r := range last {
		if r.kind().Retracts() {
			until[name] = r.origin().Position.Before()
		}
	}
	return &rejection{cause, until}
}

// run streams until the partitions end, the term stops, or a message cannot be applied.
func (l *lane) run(ctx context.Context) error {
	ctx, end := l.loop(context.WithValue(ctx, laneKey{}, l.lead()), "the reading of "+l.name)
	defer end()
	defer l.watch.endRetry(&l.delays)
	l.stop = l.untilStop(ctx)
	var rejected *rejection
	for {
		err := l.newStream(rejected).run(ctx)
		if l.spreading.Load() == l {
			again := false
			if l.recalled.Store(false); err == nil && l.stop.Err() == nil {
				again, err = l.spread(ctx)
			}
			if l.spreading.Store(nil); again {
				continue
			}
		}
		if errors.As(err, &rejected) {
			continue // to commit what came before the message
		}
		if err == nil && rejected != nil {
			return rejected.cause
		}
		if fault.IsPassing(err) {
			l.delays.forgive()
			var again bool
			if again, err = l.tryAgain(l.stop, "read "+l.name, err, &l.delays); again {
				continue
			}
		}
		if errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	}
}

func (l *lane) newStream(rejected *rejection) *stream {
	s := &stream{lane: l, until: l.ends, reader: l.Source.NewReader(), to: cdc.Positions{}, unsent: map[string][]cdc.Drop{}}
	if rejected != nil {
		s.until, s.repeating = rejected.until, true
	}
	s.intake = l.newIntake(func(source cdc.SourceTable) (cdc.Route, error) {
		defer s.beginWait()() // for the commit log
		route, err := l.route(l.stop, source)
		if err != nil || route.Skip {
			return route, err
		}
		describe := route.Describe
		route.StartBatch, route.Describe = s.startBatch, func() (*cdc.Table, error) {
			defer s.beginWait()()
			return describe()
		}
		if err = l.lanes.claim(l.lead(), route.Name); err == nil && isPaused(l.paused(), route.Name) {
			err = pausedError(route.Name)
		}
		return route, err
	})
	l.reading = 0
	return s
}
