package ingest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"sidereal/cdc"
	"sidereal/internal/fault"
)

// entryKind is what an entry that no consumer delivered turns out to be.
type entryKind uint8

const (
	// noMessage is an empty payload, a transaction's marker, or a message of an aborted transaction.
	noMessage entryKind = iota
	// leadingChunk is any chunk but a message's last.
	leadingChunk
	// unreadable is most likely a compressed chunk. The admin API tries to decompress it by itself,
	// and then fails or never answers.
	unreadable
	realMessage
)

// inspectTimeout is how long the admin API is given for one entry.
const inspectTimeout = 2 * time.Second

// inspect returns an entry's kind, and the number of messages that the broker's index counts for it.
func (a *admin) inspect(ctx context.Context, partition string, at cdc.Position) (kind entryKind, indexed int64, err error) {
	if kind, indexed, err = a.inspectOnce(ctx, partition, at); kind == unreadable { // or the broker had a bad moment
		return a.inspectOnce(ctx, partition, at)
	}
	return kind, indexed, err
}

func (a *admin) inspectOnce(ctx context.Context, partition string, at cdc.Position) (kind entryKind, indexed int64, err error) {
	limited, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	response, err := a.send(limited, http.MethodGet, fmt.Sprintf("%s/ledger/%d/entry/%d", topicPath(partition), at.Ledger, at.Entry), nil)
	switch {
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil, err != nil && strings.Contains(err.Error(), "Other exception"):
		return unreadable, 1, nil
	case err != nil:
		return 0, 0, fault.Passing(err) // also if the ledger was trimmed a moment ago
	}
	defer response.Body.Close()
	number := func(name string) int64 { n, _ := strconv.ParseInt(response.Header.Get(name), 10, 64); return n }
	indexed = max(1, number("X-Pulsar-num-batch-message"))
	start, err := io.ReadAll(io.LimitReader(response.Body, 1))
	switch {
	case err != nil:
		return 0, 0, fault.Passing(err)
	case len(start) == 0, response.Header.Get("X-Pulsar-marker-type") != "", response.Header.Get("X-Pulsar-txn-aborted") == "true":
		return noMessage, indexed, nil
	case number("X-Pulsar-chunk-id") < number("X-Pulsar-num-chunks-from-msg")-1:
		return leadingChunk, indexed, nil
	}
	return realMessage, indexed, nil
}

// crossGap accounts for the entries between the last delivered message and the one at hand.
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
		c.chunks.complete = append(c.chunks.complete, chunkedMessage{at, message.ID()})
	}
	unseen := hold{after: c.seen, last: acknowledged, published: message.PublishTime()}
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
	for entry := range storage.entriesBetween(last, next) {
		kind, indexed, err := c.source.admin.inspect(ctx, c.partition.Name, entry)
		if err != nil {
			return err
		}
		// Nobody acknowledges the chunks of a message that is still coming.
		if kind == realMessage || kind == unreadable && entry.Compare(acknowledged) <= 0 {
			return c.missed(entry, acknowledged, last, next)
		}
		explained += indexed
	}
	// Only the broker's index knows of entries whose ledger is gone.
	if count := next.Proof - last.Proof - 1 - explained; last.Proof > 0 && !isChunked && count > 0 {
		return c.source.lost("Pulsar dropped %d unread messages of %s, after %s and before %s", count, c.partition.Name, last, next)
	}
	return nil
}

// missed explains a message that was not delivered. If the subscription still holds it, a new consumer gets it.
func (c *cursor) missed(entry, acknowledged, after, before cdc.Position) error {
	if entry.Compare(acknowledged) > 0 {
		return fault.Passing(fmt.Errorf("entry %d:%d of %s was not delivered", entry.Ledger, entry.Entry, c.partition.Name))
	}
	err := c.source.lost("Pulsar dropped unread messages of %s (by TTL, eviction or a skip, or as corrupt), after entry %d:%d and before entry %d:%d",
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
	}
	next := cdc.Position{Ledger: acknowledged.Ledger, Entry: acknowledged.Entry + 1}
	if err := c.checkNothingMissed(ctx, storage, acknowledged, next, false); err != nil || !c.lossAccepted {
		return err
	}
	c.taken, c.seen = acknowledged, acknowledged
	return nil
}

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
	next, kind := c.seen, noMessage
	if c.seen.Partial {
		kind = realMessage
	}
	for entry := range storage.entriesBetween(c.seen, beyond) {
		if kind >= unreadable {
			break
		}
		if kind, _, err = c.source.admin.inspect(ctx, c.partition.Name, entry); err != nil {
			return err
		}
		next = entry
	}
	switch {
	case kind < unreadable:
		c.seen = *c.until
	case next.Compare(acknowledged) <= 0: // so it will not come, and a new consumer says why
		return fault.Passing(fmt.Errorf("the subscription to %s was moved past entry %d:%d", c.partition.Name, next.Ledger, next.Entry))
	}
	return nil
}
