package tiers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/pulse"
	"sidereal/offload"
)

// lookTimeout is how long the lake is waited for when nothing proves that it is needed.
const lookTimeout = 10 * time.Second

// reader delivers all that its ranges need of the lake before anything of Pulsar, so that a batch seldom has to
// be cut between the two.
type reader struct {
	*source
	live  cdc.Reader
	names []string
	// waiting has the ranges that are not yet the live reader's.
	waiting []cdc.Range
	passage *passage
	unread  []cdc.Message
}

// passage is a reading of the lake that is under way.
type passage struct {
	windows chan []cdc.Message
	cancel  func()
	// err is set before windows is closed.
	err error
}

func (r *reader) Add(ctx context.Context, stretch cdc.Range) error {
	r.names = append(r.names, stretch.Partition.Name)
	if r.mayNeedLake(stretch) || len(r.waiting) > 0 {
		r.waiting = append(r.waiting, stretch)
		return nil
	}
	return r.suspect(r.live.Add(ctx, stretch))
}

// mayNeedLake spares the lake a look for the gaps that an idle topic leaves. A loss that Pulsar could not prove
// comes with a warning.
func (r *reader) mayNeedLake(stretch cdc.Range) bool {
	return r.needsLake(stretch) || r.acceptLoss || len(r.Warnings()) > 0
}

func (r *reader) needsLake(stretch cdc.Range) bool {
	_, isSuspect := r.suspects.Load(stretch.Partition.Name)
	return isSuspect || stretch.After.Proof == cdc.Offloaded
}

// suspect turns a loss into a reason to read again, which begins with a look at the lake. The second time it stands.
func (r *reader) suspect(err error) error {
	var loss *cdc.LossError
	if !errors.As(err, &loss) {
		return err
	}
	again := false
	for _, name := range r.names {
		if _, known := r.suspects.LoadOrStore(name, true); !known {
			again = true
		}
	}
	if !again {
		return err
	}
	return fault.Passing(fmt.Errorf("%s; looking for them in the lake", loss.What))
}

func (r *reader) Next(ctx context.Context, wake <-chan struct{}) (*cdc.Message, error) {
	for len(r.unread) == 0 && (r.passage != nil || len(r.waiting) > 0) {
		if r.passage == nil {
			if err := r.plan(ctx); err != nil {
				return nil, err
			}
		} else if woken, err := r.receive(ctx, wake); woken || err != nil {
			return nil, err
		}
	}
	if len(r.unread) > 0 {
		message := &r.unread[0]
		if r.unread = r.unread[1:]; len(r.unread) == 0 {
			r.unread = nil
		}
		return message, nil
	}
	message, err := r.live.Next(ctx, wake)
	if err != nil {
		err = r.suspect(err)
	}
	return message, err
}

func (r *reader) receive(ctx context.Context, wake <-chan struct{}) (woken bool, err error) {
	defer pulse.Wait(ctx)()
	select {
	case window, more := <-r.passage.windows:
		if r.unread = window; !more {
			r.passage.cancel()
			err, r.passage = r.passage.err, nil
		}
		return false, err
	case <-wake:
		return true, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

// plan starts a passage through the lake, or if none is needed, hands the waiting ranges to the live reader. It
// runs again after a passage, during which Pulsar may have dropped more.
func (r *reader) plan(ctx context.Context) error {
	needed, look := slices.ContainsFunc(r.waiting, r.needsLake), ctx
	if !needed {
		var cancel func()
		look, cancel = context.WithTimeout(ctx, lookTimeout)
		defer cancel()
	}
	gone, held, err := r.findGone(look)
	if err != nil && (needed || ctx.Err() != nil || errors.As(err, new(*cdc.LossError))) {
		return err
	} else if err != nil {
		r.logger.Warn("cannot look whether the lake has messages that Pulsar may have dropped", "topic", r.names[0], "error", err)
	} else if len(gone) > 0 {
		r.pass(ctx, gone, held)
		return nil
	}
	for waiting := r.waiting; len(waiting) > 0; waiting = waiting[1:] {
		r.waiting = nil
		if err := r.live.Add(ctx, waiting[0]); err != nil {
			return r.suspect(err)
		}
	}
	return nil
}

// findGone returns the parts of the waiting ranges that lie before their subscriptions, and are the lake's to give.
func (r *reader) findGone(ctx context.Context) (gone []cdc.Range, held *shelf, err error) {
	for _, stretch := range r.waiting {
		acknowledged, _, err := r.Bounds(ctx, stretch.Partition)
		if err != nil {
			return nil, nil, err
		}
		if stretch.Until == nil || acknowledged.Compare(*stretch.Until) < 0 {
			stretch.Until = &acknowledged
		}
		if stretch.After.Precedes(*stretch.Until) {
			gone = append(gone, stretch)
		}
	}
	if len(gone) == 0 {
		return nil, nil, nil
	}
	progress, err := r.lake.Progress(ctx)
	if err != nil {
		return nil, nil, err
	}
	// What lies between the lake's end and the subscription is for the live reader to account for.
	for i, stretch := range gone {
		if end, isRead := progress.Positions[stretch.Partition.Name]; !isRead {
			gone[i].Until = &stretch.After
		} else if end.Compare(*stretch.Until) < 0 {
			gone[i].Until = &end
		}
	}
	if gone = slices.DeleteFunc(gone, func(stretch cdc.Range) bool { return !stretch.After.Precedes(*stretch.Until) }); len(gone) == 0 {
		return nil, nil, nil
	}
	if held, err = r.lake.open(ctx, progress, gone); err != nil {
		return nil, nil, err
	}
	gone, err = r.checkGaps(gone, held)
	return gone, held, err
}

// checkGaps leaves out the ranges for which the lake cannot vouch. A job that starts takes whatever there is.
func (r *reader) checkGaps(gone []cdc.Range, held *shelf) (sound []cdc.Range, err error) {
	for _, stretch := range gone {
		name := stretch.Partition.Name
		gap, has := held.gaps[name]
		if !has || !stretch.After.Precedes(gap.Until) {
			sound = append(sound, stretch)
			continue
		}
		what := fmt.Sprintf("the lake may lack changes of %s %s", name, gap)
		switch {
		case stretch.After.Proof == cdc.Offloaded || r.acceptLoss:
			r.logger.Warn(what)
			sound = append(sound, stretch)
		case held.holds(stretch): // so the topic was not merely idle
			past := cdc.Positions{} // once accepted, the lake gives what it has
			for _, stretch := range gone {
				stretch.After.Proof = cdc.Offloaded
				past[stretch.Partition.Name] = stretch.After
			}
			return nil, fmt.Errorf("%w; to go on, run `sidereal accept-loss FILE`, or start once with --accept-loss", &cdc.LossError{
				What: fmt.Sprintf("Pulsar dropped unread messages of %s after entry %d:%d, and %s", name, stretch.After.Ledger, stretch.After.Entry, what),
				Past: past,
			})
		}
	}
	return sound, nil
}

// pass reads ranges from the lake, a window ahead. A last message for each has the job commit the range's end.
func (r *reader) pass(ctx context.Context, gone []cdc.Range, held *shelf) {
	var ends []cdc.Message
	for _, stretch := range gone {
		ends = append(ends, cdc.Message{Partition: stretch.Partition, Position: *stretch.Until, Stored: []cdc.Stored{}})
		i := slices.IndexFunc(r.waiting, func(w cdc.Range) bool { return w.Partition == stretch.Partition })
		if r.waiting[i].After = *stretch.Until; r.waiting[i].Until != nil && !stretch.Until.Precedes(*r.waiting[i].Until) {
			r.waiting = slices.Delete(r.waiting, i, i+1)
		}
		r.suspects.Delete(stretch.Partition.Name)
	}
	if gone = slices.DeleteFunc(gone, func(stretch cdc.Range) bool { return !held.holds(stretch) }); len(gone) == 0 {
		r.unread = ends
		return
	}
	for _, stretch := range gone {
		r.logger.Info("reading the lake, as Pulsar no longer has these messages", "topic", stretch.Partition.Name,
			"until", fmt.Sprintf("%d:%d", stretch.Until.Ledger, stretch.Until.Entry))
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	p := &passage{windows: make(chan []cdc.Message), cancel: cancel}
	r.passage = p
	go func() {
		defer close(p.windows)
		if p.err = r.readers.Acquire(ctx, 1); p.err != nil {
			return
		}
		defer r.readers.Release(1)
		send := func(window []cdc.Message) error {
			select {
			case p.windows <- window:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		for window, err := range offload.Stream(ctx, held.changelogs, gone, r.windowBytes) {
			if p.err = err; err == nil {
				p.err = send(window)
			}
			if p.err != nil {
				return
			}
		}
		p.err = send(ends)
	}()
}

// Acknowledge leaves out what the subscription never had. The live reader passes over the partitions that it has yet to be given.
func (r *reader) Acknowledge(ctx context.Context, upTo cdc.Positions) error {
	upTo = maps.Clone(upTo)
	maps.DeleteFunc(upTo, func(_ string, at cdc.Position) bool { return at.Proof == cdc.Offloaded })
	return r.live.Acknowledge(ctx, upTo)
}

func (r *reader) Shed() { r.live.Shed() }

// Behind reports whether there is more to read at once.
func (r *reader) Behind() bool {
	live, knows := r.live.(interface{ Behind() bool })
	return len(r.waiting) > 0 || knows && live.Behind()
}

func (r *reader) Close() {
	if r.passage != nil {
		r.passage.cancel()
	}
	r.live.Close()
}
