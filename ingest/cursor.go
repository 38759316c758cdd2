package ingest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/pulse"
)

// cursor follows one partition. A consumer repeats messages, also with no crash, and silently leaves
// some entries out, so the cursor drops what it has seen and accounts for every entry that it has not.
type cursor struct {
	source    *pulsarSource
	partition *cdc.Partition
	until     *cdc.Position
	// stop may bring until forward.
	stop  cdc.End
	ended bool
	// taken is the last message handed on. seen is the last that this consumer has delivered, which
	// is behind taken while unacknowledged messages come again.
	taken, seen cdc.Position
	// last is the partition's last entry when the consumer was opened.
	last cdc.Position
	// busy is set while the cursor counts among the source's busy ones.
	busy atomic.Bool
	// stalls counts the idle checks since the last message, but for the first, which clears moved.
	stalls   int
	moved    bool
	discards discards
	// audited is seen as of the last audit, and cleared the subscription's position that one has found in order.
	audited, cleared cdc.Position
	auditsToSkip     int
	// lossAccepted is set when dropped messages have just been passed over.
	lossAccepted  bool
	queue         queueSizer
	schema        *topicSchema
	schemaVersion []byte

	// readTo is the publish time of the message at seen.
	readTo atomic.Int64
	// mutex guards what acknowledgements share with reading.
	mutex     sync.Mutex
	consumer  pulsar.Consumer
	committed cdc.Position
	chunks    chunkTracker
}

// covers reports whether nothing lies after position and at or before bound.
func covers(position, bound cdc.Position) bool {
	return position.Compare(bound) >= 0 || !position.Partial && position.Ledger == bound.Ledger && position.Entry == bound.Entry
}

// follows reports whether no message can lie between two positions.
func follows(last, next cdc.Position) bool {
	if last.Partial {
		return next.Ledger == last.Ledger && next.Entry == last.Entry && next.Index == last.Index+1
	}
	return next.Ledger == last.Ledger && next.Entry == last.Entry+1 && next.Index == 0
}

// look returns the partition's ledgers, and the position up to which the subscription has released everything.
func (c *cursor) look(ctx context.Context) (*storage, cdc.Position, error) {
	storage, err := c.source.admin.storage(ctx, c.partition.Name)
	if err != nil {
		return nil, cdc.Position{}, whileDeleted(err)
	}
	acknowledged, err := storage.acknowledged(c.source.subscription())
	return storage, acknowledged, err
}

// whileDeleted waits out a partition that is missing. The job's next look at its topics says what that means.
func whileDeleted(err error) error {
	if errors.Is(err, errNotFound) {
		return fault.Passing(err)
	}
	return err
}

func (c *cursor) open(ctx context.Context, options pulsar.ConsumerOptions) error {
	c.close()
	waited := pulse.Wait(ctx)
	err := c.source.subscribing.Acquire(ctx, 1)
	if waited(); err != nil {
		return err
	}
	defer c.source.subscribing.Release(1)
	storage, acknowledged, err := c.look(ctx)
	if err != nil {
		return err
	}
	if end := cdc.Position(storage.LastConfirmedEntry); c.taken.Entry >= 0 && c.taken.Compare(end) > 0 && c.taken.Compare(acknowledged) > 0 {
		if err := c.source.lost("the job has read to %d:%d, but the topic ends at %d:%d: Pulsar has lost or replaced its data",
			c.taken.Ledger, c.taken.Entry, end.Ledger, end.Entry); err != nil {
			return err
		}
		c.taken, c.committed = acknowledged, acknowledged
	}
	if c.seen, c.last = c.taken, storage.lastEntry(acknowledged); acknowledged.Compare(c.taken) < 0 {
		c.seen = acknowledged
	}
	if options.ReceiverQueueSize == 0 {
		options.ReceiverQueueSize = c.startingQueueSize()
	}
	c.queue = queueSizer{size: options.ReceiverQueueSize}
	if err := c.checkAcknowledged(ctx, storage, acknowledged); err != nil {
		return err
	}

	options.Topic, options.SubscriptionName = c.partition.Name, c.source.subscription()
	options.Type, options.SubscriptionInitialPosition = pulsar.Exclusive, pulsar.SubscriptionPositionEarliest
	options.AckWithResponse, options.AckGroupingOptions = true, &pulsar.AckGroupingOptions{}
	options.ExpireTimeOfIncompleteChunk = chunkExpiry
	connection := &link{}
	options.BackOffPolicyFunc = connection.reconnecting
	// Each of these is a timer that wakes for nothing: a partition has no partitions, and no message is ever given back.
	const never = math.MaxInt64 / 2
	options.AutoDiscoveryPeriod, options.NackRedeliveryDelay = never, never
	c.source.guard.consumers.Store(consumerName{options.Topic, options.SubscriptionName}, &c.discards)
	consumer, err := acquire(ctx, func() (pulsar.Consumer, error) { return c.source.client.Subscribe(options) })
	if err != nil {
		return classify(err)
	}
	connection.since.CompareAndSwap(0, time.Now().UnixNano())
	c.source.steady.links.Store(c.partition.Name, connection)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	// The holds stay, as a commit may be acknowledged before this consumer has come to them.
	c.consumer, c.chunks.complete = consumer, nil
	c.readTo.Store(0)
	return nil
}

func (c *cursor) behind() bool { return !c.ended && !covers(c.seen, c.last) }

func (c *cursor) close() {
	c.leaveBusy()
	c.mutex.Lock()
	consumer := c.consumer
	c.mutex.Unlock()
	if consumer != nil {
		c.source.steady.links.Delete(c.partition.Name)
		within(closeTimeout, consumer.Close)
	}
}

// advance moves past a delivered message, and reports whether it is new and within the range.
func (c *cursor) advance(ctx context.Context, message pulsar.Message) (isNew bool, err error) {
	id := message.ID()
	at := cdc.Position{Ledger: id.LedgerID(), Entry: id.EntryID(), Index: max(0, id.BatchIdx()), Partial: id.BatchIdx() < id.BatchSize()-1}
	if index := message.Index(); index != nil {
		at.Proof = int64(*index) + 1
	}
	if !c.stop.Never() {
		c.noteStop(at, message.PublishTime())
	}
	return c.moveTo(ctx, at, message)
}

// moveTo is advance by position. The message is nil if the client has discarded it.
func (c *cursor) moveTo(ctx context.Context, at cdc.Position, message pulsar.Message) (isNew bool, err error) {
	if at.Compare(c.seen) <= 0 {
		return false, c.catchUp(ctx, at) // the consumer has reconnected
	}
	isChunked := message != nil && message.ID().BatchIdx() < 0
	if isChunked {
		at.Partial = false
	}
	if isChunked || !follows(c.seen, at) {
		if err := c.crossGap(ctx, at, message, isChunked); err != nil {
			return false, err
		}
	}
	c.seen, c.stalls, c.moved = at, 0, true
	if at.Index == 0 && message != nil {
		c.readTo.Store(message.PublishTime().UnixMilli())
	}
	if at.Compare(c.taken) <= 0 {
		return false, c.catchUp(ctx, at)
	}
	if c.until != nil && at.Compare(*c.until) > 0 {
		return false, nil
	}
	c.taken = at
	return true, nil
}

// catchUp makes good an acknowledgement that was lost, once the messages that it covers have come again.
func (c *cursor) catchUp(ctx context.Context, at cdc.Position) error {
	c.mutex.Lock()
	committed := c.committed
	c.mutex.Unlock()
	if at.Compare(committed) > 0 || !covers(at, committed) {
		return nil
	}
	return fault.Passing(c.acknowledge(ctx, committed))
}

// acknowledge releases the whole entries up to a committed position, except chunks still in use.
func (c *cursor) acknowledge(ctx context.Context, upTo cdc.Position) error {
	c.mutex.Lock()
	if upTo.Compare(c.committed) > 0 { // catching up may be overtaken by a commit
		c.committed = upTo
	}
	consumer, complete := c.consumer, c.chunks.takeCommitted(upTo)
	c.mutex.Unlock()
	if consumer == nil {
		return nil // the next one catches up
	}
	for _, id := range complete {
		// The client does not wait for the acknowledgements of chunks, so the last is made again.
		last := pulsar.NewMessageID(id.LedgerID(), id.EntryID(), -1, 0)
		if err := await(ctx, func() error { return errors.Join(consumer.AckID(id), consumer.AckID(last)) }); err != nil {
			return err
		}
	}
	for {
		c.mutex.Lock()
		limit, held := c.chunks.limit(upTo)
		c.mutex.Unlock()
		if limit.Partial {
			limit.Entry-- // an id that was rebuilt acknowledges its whole entry
		}
		if limit.Entry >= 0 {
			id := pulsar.NewMessageID(limit.Ledger, limit.Entry, -1, 0)
			if err := await(ctx, func() error { return consumer.AckIDCumulative(id) }); err != nil {
				return err
			}
		}
		if !held {
			return nil
		}
		if released, err := c.releaseChunks(ctx); err != nil || !released {
			return err
		}
	}
}

// releaseChunks asks the broker whether the entries that hold back the acknowledgement still do.
func (c *cursor) releaseChunks(ctx context.Context) (released bool, err error) {
	_, acknowledged, err := c.look(ctx)
	if err != nil {
		return false, err
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	released, abandoned := c.chunks.release(acknowledged, time.UnixMilli(c.readTo.Load()))
	if abandoned != nil {
		c.source.Logger.Warn("giving up on a chunked message that its producer never finished",
			"topic", c.partition.Name, "near", fmt.Sprintf("%d:%d", abandoned.Ledger, abandoned.Entry))
	}
	return released, nil
}
