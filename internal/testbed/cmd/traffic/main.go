// Command traffic publishes a shop's changing orders to a Pulsar topic, as
// keyed Debezium JSON, at a steady rate until it is stopped.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	pulsarlog "github.com/apache/pulsar-client-go/pulsar/log"

	"sidereal/internal/testbed/shop"
)

type settings struct {
	url, topic string
	rate       float64
	count      int64
	seed       uint64
	withSchema bool
}

func main() {
	var s settings
	flag.StringVar(&s.url, "url", "", "the broker, as pulsar://host:port (required)")
	flag.StringVar(&s.topic, "topic", "persistent://public/default/shop.orders", "the topic to publish to")
	flag.Float64Var(&s.rate, "rate", 20, "events per second")
	flag.Int64Var(&s.count, "count", 0, "stop after this many events; 0 is never")
	flag.Uint64Var(&s.seed, "seed", 1, "the same seed gives the same events")
	flag.BoolVar(&s.withSchema, "with-schema", false, "embed the schema in each event")
	flag.Parse()
	if s.url == "" || !(s.rate > 0) || s.count < 0 || flag.NArg() > 0 {
		fmt.Fprintln(os.Stderr, "traffic takes only flags: it needs -url, a -rate above 0 and a -count of 0 or more")
		flag.PrintDefaults()
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process, even while it waits for the broker.
	context.AfterFunc(ctx, stop)
	published, err := publish(ctx, s)
	fmt.Printf("Published %d events.\n", published)
	if err != nil {
		fmt.Fprintln(os.Stderr, "traffic:", err)
		os.Exit(1)
	}
}

// publish returns how many events the broker confirmed. It stops at the first
// failure, since later events would leave a gap in the changelog.
func publish(ctx context.Context, s settings) (int64, error) {
	client, err := pulsar.NewClient(pulsar.ClientOptions{URL: s.url, Logger: pulsarlog.DefaultNopLogger()})
	if err != nil {
		return 0, err
	}
	defer client.Close()
	// With no send timeout, events wait out a restart of the broker.
	producer, err := client.CreateProducer(pulsar.ProducerOptions{Topic: s.topic, SendTimeout: -1})
	if err != nil {
		return 0, fmt.Errorf("open %s at %s: %w", s.topic, s.url, err)
	}
	defer producer.Close()
	fmt.Printf("Publishing %g events a second to %s.\n", s.rate, s.topic)

	var options []shop.Option
	if s.withSchema {
		options = append(options, shop.WithSchema())
	}
	source := shop.New(s.seed, options...)

	ctx, fail := context.WithCancel(ctx)
	defer fail()
	var confirmed atomic.Int64
	var firstFailure atomic.Pointer[error]
	onReply := func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) {
		if err != nil {
			firstFailure.CompareAndSwap(nil, &err)
			fail()
			return
		}
		confirmed.Add(1)
	}
	started := time.Now()
	for sent := int64(0); s.count == 0 || sent < s.count; sent++ {
		if !sleepUntil(ctx, started.Add(time.Duration(float64(sent)/s.rate*float64(time.Second)))) {
			break
		}
		event := source.Next()
		producer.SendAsync(context.Background(), &pulsar.ProducerMessage{Key: event.Key, Payload: event.Value}, onReply)
	}

	err = producer.FlushWithCtx(context.Background())
	if failure := firstFailure.Load(); failure != nil {
		err = errors.Join(*failure, err)
	}
	return confirmed.Load(), err
}

// sleepUntil reports false if ctx ended first.
func sleepUntil(ctx context.Context, due time.Time) bool {
	if wait := time.Until(due); wait > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
	return ctx.Err() == nil
}
