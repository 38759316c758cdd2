package ingest

import (
	"context"
	"fmt"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/pulse"
)

// crossGap accounts for the entries between the last delivered message and the one at hand, which is nil
// if the client has discarded it.
func (c *cursor) crossGap(ctx context.Context, at cdc.Position, message pulsar.Message, isChunked bool) error {
	storage, acknowledged, err := c.look(ctx)
	if err != nil {
		return err
	}
	start := at
	if isChunked {
		if start, err = firstChunk(message.ID()); err != nil {
			return err
		}
	}
	if at.Compare(c.taken) > 0 && !follows(c.taken, at) {
		if err := c.checkNothingMissed(ctx, storage, acknowledged, start, isChunked); err != nil {
			return err
		}
	}

	c.mutex.Lock()
	defer c.mutex.Unlock()
	if isChunked {
		c.chunks.complete = append(c.chunks.complete, chunkedMessage{start, at, message.ID()})
	}
	unseen := hold{after: c.seen, last: acknowledged, published: time.Now()}
	if message != nil {
		unseen.published = message.PublishTime()
	}
	if acknowledged.Compare(c.seen) > 0 {
		unseen.after = acknowledged
	}
	for unseen.last = range storage.entriesBetween(unseen.after, at) {
		continue
	}
	if unseen.last != acknowledged {
		c.chunks.holds = append(c.chunks.holds, unseen)
	}
	return nil
}

// checkNothingMissed fails if a message lies between the last one taken and the start of the next.
func (c *cursor) checkNothingMissed(ctx context.Context, storage *storage, acknowledged, next cdc.Position, isChunked bool) error {
	last := c.taken
	if c.seen.Compare(last) > 0 {
		last = c.seen
	}
	if last.Partial || next.Index > 0 {
		return c.missed(last, acknowledged, last, next)
	}
	var explained int64
	for at := range storage.entriesBetween(last, next) {
		found, err := c.inspect(ctx, storage, at)
		switch {
		case err != nil:
			return err
		case found.kind == kafkaBatch && (at.Compare(acknowledged) > 0 || !c.source.AcceptLoss):
			return errKafkaEntry(c.partition, at)
		case found.kind == lastChunk: // the client saw it, but no longer had the first chunks
			return c.missed(at, at, last, next)
		// Nobody acknowledges the chunks of a message that is still coming.
		case found.kind >= realMessage, found.kind == unreadable && at.Compare(acknowledged) <= 0:
			return c.missed(at, acknowledged, last, next)
		}
		explained += found.indexed
	}
	if storage.reachesBackTo(last) {
		return nil
	}
	if isChunked {
		next.Proof = 0 // it is that of the last chunk
	}
	return c.checkTrimmed(ctx, storage, gap{last, next, explained})
}

// inspect counts a chunk that was sent twice as no message.
func (c *cursor) inspect(ctx context.Context, storage *storage, at cdc.Position) (entry, error) {
	pulse.Beat(ctx) // a gap may hold any number of entries
	found, err := c.source.admin.inspect(ctx, c.partition.Name, at)
	if err != nil || found.kind != lastChunk {
		return found, err
	}
	resent, err := c.source.admin.isResent(ctx, c.partition.Name, storage, at, found)
	if resent {
		found.kind = noMessage
	}
	return found, err
}

// missed explains a message that was not delivered. If the subscription still holds it, a new consumer gets it.
func (c *cursor) missed(entry, acknowledged, after, before cdc.Position) error {
	if entry.Compare(acknowledged) > 0 {
		return fault.Passing(fmt.Errorf("entry %d:%d of %s was not delivered", entry.Ledger, entry.Entry, c.partition.Name))
	}
	err := c.source.lostUpTo(cdc.Positions{c.partition.Name: entry},
		"Pulsar dropped unread messages of %s (by TTL, eviction or a skip, or as corrupt), after entry %d:%d and before entry %d:%d",
		c.partition.Name, after.Ledger, after.Entry, before.Ledger, before.Entry)
	c.lossAccepted = err == nil
	return err
}

// checkAcknowledged fails if the subscription has moved past a message that was not taken. If that loss is
// accepted, the cursor moves there too.
func (c *cursor) checkAcknowledged(ctx context.Context, storage *storage, acknowledged cdc.Position) error {
	c.lossAccepted = false
	if covers(c.taken, acknowledged) {
		return nil
	} else if c.taken.Proof == cdc.Offloaded {
		err := c.source.lost("the job was reading %s from the lake, after %s, and no lake leads on from there", c.partition.Name, c.taken)
		if c.lossAccepted = err == nil; c.lossAccepted {
			c.taken, c.seen = acknowledged, acknowledged
		}
		return err
	}
	next := cdc.Position{Ledger: acknowledged.Ledger, Entry: acknowledged.Entry + 1, Proof: proofToCome}
	if err := c.checkNothingMissed(ctx, storage, acknowledged, next, false); err != nil {
		return err
	}
	if c.lossAccepted {
		c.taken, c.seen = acknowledged, acknowledged
	}
	return nil
}

// audit looks whether the subscription was moved past unread messages, which no later one has come to show.
// It leaves a cursor alone that has moved since the last audit.
func (c *cursor) audit(ctx context.Context) error {
	c.lossAccepted = false
	if _, waits := c.discards.firstAfter(c.seen); waits || c.seen != c.audited {
		c.audited = c.seen
		return nil
	}
	if c.source.readers.Load() > crowd && c.skipsAudit() {
		return nil
	}
	storage, acknowledged, err := c.look(ctx)
	if err == nil && acknowledged != c.cleared {
		if err = c.checkAcknowledged(ctx, storage, acknowledged); err == nil {
			c.cleared = acknowledged
		}
	}
	if fault.IsPassing(err) {
		return nil // the next audit asks again
	}
	return err
}

// maxStalls is how many idle checks in a row a chunk is waited for at the end of a range.
const maxStalls = 6

// skipToEnd moves a waiting cursor to the end of its range if no message is left to come before it.
func (c *cursor) skipToEnd(ctx context.Context) error {
	storage, acknowledged, err := c.look(ctx)
	if err != nil {
		return err
	}
	beyond := cdc.Position{Ledger: c.until.Ledger, Entry: c.until.Entry + 1}
	if c.until.Index < 0 {
		beyond.Entry--
	}
	next, found := c.seen, entry{}
	if c.seen.Partial {
		found.kind = realMessage
	}
	for at := range storage.entriesBetween(c.seen, beyond) {
		if found.kind > leadingChunk {
			break
		}
		if found, err = c.inspect(ctx, storage, at); err != nil {
			return err
		}
		next = at
	}
	switch c.stalls++; {
	case found.kind <= leadingChunk:
		c.seen = *c.until
	case found.kind == kafkaBatch && next.Compare(acknowledged) > 0:
		return errKafkaEntry(c.partition, next)
	case next.Compare(acknowledged) <= 0: // so it will not come, and a new consumer says why
		return fault.Passing(fmt.Errorf("the subscription to %s was moved past entry %d:%d", c.partition.Name, next.Ledger, next.Entry))
	case found.kind != realMessage && c.stalls >= maxStalls:
		return fault.Passing(fmt.Errorf("%s ends in a chunked message that is incomplete, at entry %d:%d", c.partition.Name, next.Ledger, next.Entry))
	}
	return nil
}
