package ingest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/backoff"
	"golang.org/x/sync/errgroup"

	"sidereal/internal/fault"
	"sidereal/internal/pulse"
)

const (
	// MaxSent is the most messages of one Send.
	MaxSent = 2000
	// maxEntryBytes is the size at which a batch of messages is full, as in Pulsar's clients.
	maxEntryBytes = 128 << 10
)

// Outgoing is a message to publish.
type Outgoing struct {
	// Partition indexes those of the outlet.
	Partition int
	// Key is the base64 of the key's bytes, and marked as such. It is empty for none.
	Key string
	// Payload is nil for a tombstone.
	Payload    []byte
	Properties map[string]string
	EventTime  time.Time
	Delay      time.Duration
}

// Outlet holds a producer on each partition of some topics.
//
// It is a lock as well. A broker takes only one producer of a name, and these never reconnect. So all that an
// outlet has stored comes before all that the job's next outlet does, whichever process has that.
type Outlet struct {
	publisher *Publisher
	topics    string
	producers []pulsar.Producer
	// alive ends when a producer is lost, or the outlet is closed.
	alive context.Context
	end   context.CancelCauseFunc
	// using keeps Close from a producer that is being given a message, on which the client would panic.
	using sync.Mutex
	// refusal is the latest answer of a broker that did not store a message, if it came during the last Send and that failed.
	refusal atomic.Pointer[string]
}

var (
	errDisconnected = errors.New("the connection was lost, or the topic has moved to another broker")
	errNoReceipt    = fmt.Errorf("no receipt from Pulsar in %s", 2*operationTimeout)
	errNotStored    = errors.New("a message was not stored")
	errDropped      = errors.New("the broker took a new message for a duplicate")
)

// Connect returns an outlet that lasts until ctx ends, at the most. Its partitions are in the order of the topics.
func (p *Publisher) Connect(ctx context.Context, topics []string) (*Outlet, error) {
	var partitions []string
	for _, topic := range topics {
		found, err := p.lookUp(ctx, topic)
		if err != nil {
			return nil, err
		}
		partitions = append(partitions, found...)
	}
	o := &Outlet{publisher: p, topics: strings.Join(topics, ", "), producers: make([]pulsar.Producer, len(partitions))}
	o.alive, o.end = context.WithCancelCause(ctx)
	var opening errgroup.Group
	opening.SetLimit(parallelCalls)
	for i, partition := range partitions {
		opening.Go(func() error {
			producer, err := acquire(o.alive, func() (pulsar.Producer, error) { return p.client.CreateProducer(o.options(partition)) })
			if err == nil {
				o.producers[i], err = producer, p.checkNotRead(o.alive, partition)
			} else {
				err = p.judge(partition, err)
			}
			if err != nil {
				o.end(err)
			}
			return err
		})
	}
	if opening.Wait() != nil {
		o.Close()
		return nil, o.failure(ctx)
	}
	context.AfterFunc(o.alive, o.Close)
	return o, nil
}

func (o *Outlet) options(partition string) pulsar.ProducerOptions {
	return pulsar.ProducerOptions{
		Topic: partition, Name: o.publisher.producerName(),
		// The client asks for a back-off as soon as it has lost a producer.
		MaxReconnectToBroker: new(uint),
		BackOffPolicyFunc:    func() backoff.Policy { o.end(errDisconnected); return backoff.NewDefaultBackoff() },
		// The client's own time limit would give up one message and go on with the next.
		SendTimeout: -1, MaxPendingMessages: MaxSent,
		DisableBatching: o.publisher.config.Unbatched, BatchingMaxPublishDelay: time.Hour,
		BatchingMaxSize:                 uint(min(maxEntryBytes, o.publisher.heard.maxBytes.Load()/4)),
		PartitionsAutoDiscoveryInterval: 24 * time.Hour,
		Encryption:                      finishEntries(o.publisher.config.Compression),
	}
}

// Partitions counts them.
func (o *Outlet) Partitions() int { return len(o.producers) }

// Works reports whether the outlet can still send.
func (o *Outlet) Works() bool { return o.alive.Err() == nil }

// Close frees the producers' name, if the broker answers.
func (o *Outlet) Close() {
	o.end(pulsar.ErrProducerClosed)
	o.using.Lock()
	defer o.using.Unlock()
	var closing sync.WaitGroup
	for _, producer := range o.producers {
		if producer != nil {
			closing.Go(producer.Close)
		}
	}
	within(closeTimeout, closing.Wait)
}

// CheckSize fails for a message that the broker would not take. It allows for the headers, which repeat a batch's
// first key and properties, and for a compression that gains nothing.
func (p *Publisher) CheckSize(payload, key int, properties map[string]string) error {
	headers := key
	for name, value := range properties {
		headers += len(name) + len(value) + 12
	}
	limit := int(p.heard.maxBytes.Load())
	if room := limit - limit/128 - 1024 - 2*headers; payload > room {
		return fmt.Errorf("the message would have %d bytes, and the broker's limit of %d leaves %d beside the headers; "+
			"leave out the large columns, or raise the broker's maxMessageSize", payload, limit, max(room, 0))
	}
	return nil
}

// Send returns once the broker has stored all the messages, in their order on each partition. After an error any of
// them may be stored, their bytes may still be in use, and the outlet no longer works.
func (o *Outlet) Send(ctx context.Context, messages []Outgoing) (err error) {
	defer pulse.Wait(ctx)()
	defer context.AfterFunc(ctx, func() { o.end(ctx.Err()) })()
	defer time.AfterFunc(2*operationTimeout, func() { o.end(errNoReceipt) }).Stop()
	o.using.Lock()
	defer o.using.Unlock()
	if !o.Works() {
		return o.failure(ctx)
	}
	o.publisher.heard.sending.Store(o, nil)
	defer func() {
		if o.publisher.heard.sending.Delete(o); err == nil {
			o.refusal.Store(nil) // it was another's
		}
	}()
	var awaited atomic.Int64
	awaited.Store(int64(len(messages)))
	stored := make(chan struct{})
	receive := func(id pulsar.MessageID, _ *pulsar.ProducerMessage, err error) {
		switch {
		case err != nil:
			o.end(err)
		case id.LedgerID() < 0:
			o.end(errDropped)
		case awaited.Add(-1) == 0:
			close(stored)
		}
	}
	used := make([]bool, len(o.producers))
	for _, m := range messages {
		used[m.Partition] = true
		o.producers[m.Partition].SendAsync(o.alive, &pulsar.ProducerMessage{
			Key: m.Key, Payload: m.Payload, Properties: m.Properties, EventTime: m.EventTime, DeliverAfter: m.Delay,
		}, receive)
	}
	var flushing sync.WaitGroup
	defer flushing.Wait()
	for i, producer := range o.producers {
		if used[i] {
			flushing.Go(func() { _ = producer.FlushWithCtx(o.alive) }) // the receipts tell
		}
	}
	select {
	case <-stored:
		return nil
	case <-o.alive.Done():
		return o.failure(ctx)
	}
}

// failure says why the outlet has ended.
func (o *Outlet) failure(ctx context.Context) error {
	err := context.Cause(o.alive)
	if ctx.Err() != nil {
		return ctx.Err()
	} else if fault.IsSetup(err) || fault.IsPassing(err) {
		return err
	} else if errors.Is(err, context.Canceled) {
		err = pulsar.ErrProducerClosed // the term in which it was opened is over
	}
	if refusal := o.refusal.Load(); refusal != nil && strings.HasPrefix(*refusal, "NotAllowedError") {
		return fault.Setupf("Pulsar refuses a message to %s (%s); raise the topic's own limit on a message's size or delay", o.topics, *refusal)
	} else if refusal != nil {
		err = fmt.Errorf("%w, after the broker said %s", err, *refusal)
	}
	return o.publisher.judge(o.topics, err)
}
