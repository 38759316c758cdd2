// Command floor is the least that a Go consumer of Pulsar can do: it receives a number of messages,
// acknowledges them cumulatively, and prints how many payload bytes it saw. It links only the Pulsar client.
//
// The defaults are the best settings found within 256 MiB; docs/benchmarks.md says how.
package main

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/apache/pulsar-client-go/pulsar"
	pulsarlog "github.com/apache/pulsar-client-go/pulsar/log"
)

// acknowledgeEvery is rare enough to cost nothing.
const acknowledgeEvery = 100_000

type settings struct {
	url, topic, subscription string
	count, queue, channel    int
}

func main() {
	var s settings
	flag.StringVar(&s.url, "url", "", "the broker, as pulsar://host:port")
	flag.StringVar(&s.topic, "topic", "", "the topic, which is read from its start")
	flag.StringVar(&s.subscription, "subscription", "", "the name of a new subscription")
	flag.IntVar(&s.count, "count", 0, "how many messages to receive")
	flag.IntVar(&s.queue, "queue", 5000, "each partition's receiver queue, in messages")
	flag.IntVar(&s.channel, "channel", 1000, "the channel from the client, in messages")
	gcPercent := flag.Int("gc-percent", -1, "as GOGC; -1 collects only at the memory limit")
	memoryLimit := flag.Int64("memory-limit", 120, "as GOMEMLIMIT, in MiB")
	procs := flag.Int("procs", 1, "as GOMAXPROCS; 0 is every core")
	flag.Parse()
	debug.SetGCPercent(*gcPercent)
	debug.SetMemoryLimit(*memoryLimit << 20)
	runtime.GOMAXPROCS(*procs)

	payloadBytes, err := drain(s)
	if err != nil {
		fmt.Fprintln(os.Stderr, "floor:", err)
		os.Exit(1)
	}
	fmt.Println(payloadBytes)
}

func drain(s settings) (payloadBytes int64, err error) {
	client, err := pulsar.NewClient(pulsar.ClientOptions{
		URL: s.url, Logger: pulsarlog.DefaultNopLogger(), MetricsCardinality: pulsar.MetricsCardinalityNone,
	})
	if err != nil {
		return 0, err
	}
	defer client.Close()
	partitions, err := client.TopicPartitions(s.topic)
	if err != nil {
		return 0, err
	}
	messages := make(chan pulsar.ConsumerMessage, s.channel)
	consumer, err := client.Subscribe(pulsar.ConsumerOptions{
		Topic: s.topic, SubscriptionName: s.subscription, Type: pulsar.Exclusive,
		SubscriptionInitialPosition: pulsar.SubscriptionPositionEarliest,
		ReceiverQueueSize:           s.queue, MessageChannel: messages, AckWithResponse: true,
	})
	if err != nil {
		return 0, err
	}
	defer consumer.Close()

	latest := make([]pulsar.MessageID, len(partitions))
	for received := 1; received <= s.count; received++ {
		message := <-messages
		payloadBytes += int64(len(message.Payload()))
		id := message.ID()
		latest[id.PartitionIdx()] = id
		if received%acknowledgeEvery == 0 || received == s.count {
			if err := acknowledge(consumer, latest); err != nil {
				return 0, err
			}
		}
	}
	return payloadBytes, nil
}

// acknowledge covers each partition up to its entry in latest, which it clears.
func acknowledge(consumer pulsar.Consumer, latest []pulsar.MessageID) error {
	defer clear(latest)
	for _, id := range latest {
		if id == nil {
			continue
		}
		if err := consumer.AckIDCumulative(id); err != nil {
			return err
		}
	}
	return nil
}
