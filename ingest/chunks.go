package ingest

import (
	"fmt"
	"slices"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"sidereal/cdc"
)

const (
	// chunkPatience is how long the rest of a chunked message is waited for.
	chunkPatience = 10 * time.Minute
	// chunkExpiry is when the client acknowledges the chunks of an incomplete message. It cannot be
	// endless, since the client keeps a goroutine per chunked message for that long. So that it never
	// hits a message that is incomplete only because reading has paused, a reader that has paused for
	// chunkPatience closes its consumers.
	chunkExpiry = 3 * chunkPatience
)

// chunkTracker keeps a cumulative acknowledgement from covering the first chunks of a message that is
// not yet committed, which would lose it in a crash.
//
// The client does not say whose chunk an entry is, but it can acknowledge exactly the chunks of one
// message. So each run of undelivered entries holds the cumulative acknowledgement back, chunked
// messages are acknowledged one by one, and a hold ends when the broker's cursor has passed it by itself.
type chunkTracker struct {
	holds    []hold
	complete []chunkedMessage
}

// hold covers the entries after one position, up to the last.
type hold struct {
	after, last cdc.Position
	published   time.Time
}

type chunkedMessage struct {
	first, at cdc.Position
	id        pulsar.MessageID
}

// firstChunk returns the position of a chunked message's first entry, which only its id's text gives.
func firstChunk(id pulsar.MessageID) (first cdc.Position, err error) {
	_, err = fmt.Sscanf(id.String(), "%d:%d:", &first.Ledger, &first.Entry)
	return first, err
}

// takeCommitted returns the chunked messages that can be acknowledged.
func (t *chunkTracker) takeCommitted(upTo cdc.Position) (ids []pulsar.MessageID) {
	for len(t.complete) > 0 && t.complete[0].at.Compare(upTo) <= 0 {
		ids, t.complete = append(ids, t.complete[0].id), t.complete[1:]
	}
	return ids
}

// limit returns how far a cumulative acknowledgement may go.
func (t *chunkTracker) limit(upTo cdc.Position) (limit cdc.Position, held bool) {
	if len(t.holds) > 0 && t.holds[0].after.Compare(upTo) < 0 {
		return t.holds[0].after, true
	}
	return upTo, false
}

// release ends the holds that the cursor has passed, or else one that reading has left far behind.
func (t *chunkTracker) release(acknowledged cdc.Position, readTo time.Time) (released bool, abandoned *cdc.Position) {
	for len(t.holds) > 0 && t.holds[0].last.Compare(acknowledged) <= 0 {
		t.holds, released = t.holds[1:], true
	}
	if released || len(t.holds) == 0 {
		return released, nil
	}
	oldest := t.holds[0]
	// A message that is complete, but not yet committed, may own the entries.
	owned := slices.ContainsFunc(t.complete, func(m chunkedMessage) bool { return m.first.Compare(oldest.last) <= 0 })
	if owned || readTo.Sub(oldest.published) <= chunkPatience {
		return false, nil
	}
	t.holds = t.holds[1:]
	return true, &oldest.last
}
