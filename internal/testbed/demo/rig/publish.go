package rig

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/apache/pulsar-client-go/pulsar"

	"sidereal/internal/testbed/shop"
)

// pendingMessages is how many messages may await the broker's answer, over all topics.
const pendingMessages = 20_000

// Message is for the topic of that place in Names.
type Message struct {
	Topic   int
	Key     string
	Payload []byte
}

// Publish sends count events from next, keyed, batched and uncompressed, and waits until the broker has them.
func (t *Topic) Publish(ctx context.Context, count int, next func() shop.Event) error {
	return t.Send(ctx, pulsar.ProducerOptions{}, count, func() Message {
		event := next()
		return Message{Key: event.Key, Payload: event.Value}
	})
}

// Send is Publish for any messages, by producers with these options.
func (t *Topic) Send(ctx context.Context, options pulsar.ProducerOptions, count int, next func() Message) error {
	client, err := t.servers.Client()
	if err != nil {
		return err
	}
	defer client.Close()
	options.MaxPendingMessages = max(pendingMessages/len(t.Names), 2*int(options.BatchingMaxMessages), 1)
	producers := make([]pulsar.Producer, len(t.Names))
	if err := t.each(func(i int, name string) (err error) {
		own := options
		own.Topic = name
		producers[i], err = client.CreateProducer(own)
		return err
	}); err != nil {
		return fmt.Errorf("publish to %s: %w", t.Name, err)
	}

	var failure atomic.Pointer[error]
	onReply := func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) {
		if err != nil {
			failure.CompareAndSwap(nil, new(fmt.Errorf("publish to %s: %w", t.Name, err)))
		}
	}
	for sent := 0; sent < count && ctx.Err() == nil && failure.Load() == nil; sent++ {
		m := next()
		producers[m.Topic].SendAsync(ctx, &pulsar.ProducerMessage{Key: m.Key, Payload: m.Payload}, onReply)
	}
	err = t.each(func(i int, _ string) error {
		defer producers[i].Close()
		return producers[i].FlushWithCtx(ctx)
	})
	if first := failure.Load(); first != nil {
		return *first
	}
	return errors.Join(err, ctx.Err())
}
