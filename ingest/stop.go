package ingest

import (
	"context"
	"time"

	"sidereal/cdc"
)

// stopGrace is how long after its time of stop a silent partition may still get a message that was published before it.
const stopGrace = 15 * time.Second

// noteStop ends the range at the last message that was taken, if the one that has come is not to be read.
func (c *cursor) noteStop(at cdc.Position, published time.Time) {
	isLate := !c.stop.Time.IsZero() && !published.Before(c.stop.Time)
	if (isLate || c.stop.Entry != nil && at.Compare(*c.stop.Entry) >= 0) && at.Compare(c.taken) > 0 {
		c.endAt(c.taken)
	}
}

// noteLastEntry ends the range as soon as the entry before that of the stop has been seen, as no other may come.
func (c *cursor) noteLastEntry() {
	if entry := c.stop.Entry; entry != nil && covers(c.seen, wholeEntry(entry.Ledger, entry.Entry-1)) {
		c.endAt(c.seen)
	}
}

// notePastStop ends the range at the partition's present end, once the time of the stop has passed.
func (c *cursor) notePastStop(ctx context.Context) error {
	if c.until != nil || c.stop.Time.IsZero() || time.Since(c.stop.Time) < stopGrace {
		return nil
	}
	_, end, err := c.source.Bounds(ctx, c.partition)
	if err == nil {
		c.endAt(end)
	}
	return whileDeleted(err)
}

func (c *cursor) endAt(last cdc.Position) {
	if c.until == nil || last.Compare(*c.until) < 0 {
		c.until = &last
	}
}
