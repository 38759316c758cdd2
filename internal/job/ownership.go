package job

import (
	"context"
	"crypto/rand"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"sidereal/cdc"
	"sidereal/internal/pulse"
)

// drainTimeout is how long an order waits for the commits in flight. Cutting them short is no worse than a crash.
const drainTimeout = 10 * time.Second

var errInterrupted = errors.New("an operator's order has interrupted it")

// ownership is one spell of holding a commit log.
type ownership struct {
	*Job
	shard   cdc.Shard
	journal *journal
	commons commons
	// order is the request for which the running term is ending.
	order atomic.Pointer[request]
}

func (o *ownership) close() {
	o.commons.close()
	o.journal.close()
}

// run reads in one term after another. An order that changes what or where to read is carried out between two,
// when nothing is in flight. It returns errDeposed if the process should stand by and claim again.
func (o *ownership) run(stop context.Context) error {
	o.watch.count(func(c *Status) { c.Terms++ })
	for {
		err := o.term(stop, (*term).run)
		order := o.order.Swap(nil)
		if order == nil || stop.Err() != nil || o.journal.ctx.Err() != nil {
			return err
		}
		if err := o.term(stop, func(t *term, ctx context.Context) error {
			_, err := t.serve(ctx, order)
			return err
		}); err != nil && stop.Err() == nil {
			return err
		}
	}
}

// term runs some work in a new term.
func (o *ownership) term(stop context.Context, work func(*term, context.Context) error) error {
	ctx, abort := context.WithCancelCause(pulse.Share(o.journal.ctx, stop))
	defer abort(nil)
	stop, drain := context.WithCancel(unwatched(stop))
	defer context.AfterFunc(ctx, drain)()

	t := &term{ownership: o, id: rand.Text()[:16], stop: stop, drain: drain, abort: abort, memory: semaphore.NewWeighted(int64(o.BatchBytes))}
	t.lanes.init()
	t.admission.line = newGate()
	err := work(t, ctx)
	drain()
	endWait := pulse.Wait(ctx)
	t.helpers.Wait()
	if endWait(); o.journal.ctx.Err() != nil || err != nil && !o.stillOwns(ctx) {
		return context.Cause(o.journal.ctx)
	}
	return err
}

// stillOwns comes before any failure is believed: to an owner that was replaced unawares, its successor's work
// looks like lost messages or forgotten loads. If it reports false, the ownership is over.
func (o *ownership) stillOwns(ctx context.Context) bool {
	return o.journal.append(ctx, record{}) == nil
}

// interrupt ends the term for an order. If another came first, this one's command asks again.
func (t *term) interrupt(r *request) {
	if t.order.CompareAndSwap(nil, r) {
		t.Logger.Info("interrupting for `sidereal " + string(r.Action) + "`")
		t.drain()
		time.AfterFunc(drainTimeout, func() { t.abort(errInterrupted) })
	}
}
