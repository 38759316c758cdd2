package scan

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sidereal/cdc"
	"sidereal/internal/progress"
	"sidereal/starrocks"
)

// idleInterval is how often a reading that waits for a tablet lets the job look up.
const idleInterval = 50 * time.Millisecond

// reading is one Read. Its fetchers each go through a split at a time, and spool no further tablet until the last is
// being handed over. Tablets are handed over one after another, as they become whole.
type reading struct {
	*tablets
	yield   func([]cdc.Message, error) bool
	spooled chan spooled
	// failure is the first fetcher's error. The others finish their tablets, which may have taken long.
	failure atomic.Pointer[error]

	// meter is nil for a reading of a part.
	meter *progress.Meter
	// done counts the rows that any run has handed over, and fetched those that this reading has.
	done    int64
	fetched atomic.Int64
}

// spooled is a tablet that is ready to be handed over.
type spooled struct {
	cdc.Range
	tablet starrocks.Tablet
	spool  *spoolReader
}

// errDeclined says that the caller of Read wants no more.
var errDeclined = errors.New("declined")

func (s *tablets) Read(ctx context.Context, ranges []cdc.Range) iter.Seq2[[]cdc.Message, error] {
	if s.spools == nil {
		return s.look(ctx, ranges)
	}
	return func(yield func([]cdc.Message, error) bool) {
		r := &reading{tablets: s, yield: yield, spooled: make(chan spooled)}
		if err := r.run(ctx, ranges); err != nil && !errors.Is(err, errDeclined) {
			yield(nil, err)
		}
	}
}

// run returns once every scanner is closed.
func (r *reading) run(ctx context.Context, ranges []cdc.Range) error {
	for _, stretch := range ranges {
		if _, begun := r.spools.lookUp(stretch.After.Ledger); !begun && stretch.After.Ledger != beforeAll.Ledger {
			return startAfresh{fmt.Errorf("%s lacks tablet %d, so it is not known which rows the target has; put it back", r.spools.list.Name(), stretch.After.Ledger)}
		}
	}
	if !slices.ContainsFunc(ranges, func(stretch cdc.Range) bool { return *stretch.Until != afterAll }) {
		r.startMeter(ranges)
		defer r.meter.End()
	}
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		for unwanted := range r.spooled {
			unwanted.spool.close()
		}
	}()
	r.startFetchers(ctx, ranges)
	for idle := time.Tick(idleInterval); ; {
		select {
		case next, more := <-r.spooled:
			if failure := r.failure.Load(); !more && failure != nil {
				return *failure
			} else if !more {
				return nil
			} else if err := r.handOver(next); err != nil {
				return err
			}
		case <-idle:
			if err := r.give(nil); err != nil {
				return err
			}
		}
	}
}

// startFetchers closes spooled when all have ended. Unless there is a failure by then, it has had every tablet.
func (r *reading) startFetchers(ctx context.Context, ranges []cdc.Range) {
	var fetchers sync.WaitGroup
	var taken atomic.Int64
	for range min(max(r.Parallelism, 1), len(ranges)) {
		fetchers.Go(func() {
			for n := taken.Add(1); n <= int64(len(ranges)); n = taken.Add(1) {
				if err := r.fetchSplit(ctx, ranges[n-1]); err != nil {
					r.failure.CompareAndSwap(nil, &err)
					return
				}
			}
		})
	}
	go func() {
		fetchers.Wait()
		close(r.spooled)
	}()
}

func (r *reading) fetchSplit(ctx context.Context, stretch cdc.Range) error {
	for _, tablet := range r.within(stretch) {
		if failure := r.failure.Load(); failure != nil {
			return *failure
		} else if ctx.Err() != nil {
			return ctx.Err()
		}
		spool, err := r.fetch(ctx, tablet, &r.fetched)
		if err != nil {
			return err
		}
		r.spooled <- spooled{stretch, tablet, spool}
	}
	return nil
}

func (r *reading) handOver(t spooled) error {
	defer t.spool.close()
	id, rows := t.tablet.ID, t.spool.rows
	if err := r.spools.begin(id, t.spool.spoolHeader); err != nil {
		return err
	}
	r.noteVersion(t.tablet, t.spool.version)
	for next, last := rowsUpTo(t.After, id, rows)+1, rowsUpTo(*t.Until, id, rows); next <= last; {
		record, first, err := t.spool.recordWith(next)
		if err != nil {
			return r.spools.errLost(id, err)
		}
		if count := record.NumRows(); next > first || last < first+count-1 {
			record = record.NewSlice(next-first, min(last-first+1, count))
		}
		if err := r.give(r.messages(t.Partition, id, next, record)); err != nil {
			return err
		}
		next, r.done = next+record.NumRows(), r.done+record.NumRows()
	}
	if !isPast(*t.Until, id) {
		return nil
	}
	return r.give([]cdc.Message{{Partition: t.Partition, Position: endOf(id, rows), Stored: []cdc.Stored{}}})
}

func (r *reading) give(messages []cdc.Message) error {
	if r.showProgress(); !r.yield(messages, nil) {
		return errDeclined
	}
	return nil
}

// startMeter takes the ranges of all splits that are not done.
func (r *reading) startMeter(ranges []cdc.Range) {
	r.meter = r.use.Display.Meter(r.Logger, "copying")
	_, r.done = r.spools.counts()
	for _, stretch := range ranges {
		for _, tablet := range r.within(stretch) {
			begun, _ := r.spools.lookUp(tablet.ID)
			r.done -= begun.Rows - rowsUpTo(stretch.After, tablet.ID, begun.Rows)
		}
	}
	r.showProgress()
}

// showProgress takes the server's estimate while that may be right, and otherwise judges by the tablets so far.
func (r *reading) showProgress() {
	if r.meter == nil {
		return
	}
	begun, total := r.spools.counts()
	if left := len(r.plan.Tablets) - begun; left > 0 && !r.filters && r.plan.Rows > total {
		total = r.plan.Rows
	} else if begun > 0 {
		total += total * int64(left) / int64(begun)
	}
	r.meter.Show(progress.Count{Done: r.done, Total: total, Ahead: r.fetched.Load()})
}
