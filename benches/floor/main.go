// Command floor is the least that a Go consumer of Pulsar can do: it receives a number of messages,
// acknowledges them cumulatively, and prints how many payload bytes it saw. It links only the Pulsar client.
//
// The defaults are the best settings found within 256 MiB; docs/performance.md says how.
package main

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"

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
	flag.StringVar(&s.topic, "topic", "", "the topics, separated by commas, which are read from their start")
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
	messages := make(chan pulsar.ConsumerMessage, s.channel)
	// latest has each partition's last message that is not acknowledged.
	latest := map[pulsar.Consumer][]pulsar.MessageID{}
	for topic := range strings.SplitSeq(s.topic, ",") {
		partitions, err := client.TopicPartitions(topic)
		if err != nil {
			return 0, err
		}
		consumer, err := client.Subscribe(pulsar.ConsumerOptions{
			Topic: topic, SubscriptionName: s.subscription, Type: pulsar.Exclusive,
			SubscriptionInitialPosition: pulsar.SubscriptionPositionEarliest,
			ReceiverQueueSize:           s.queue, MessageChannel: messages, AckWithResponse: true,
		})
		if err != nil {
			return 0, err
		}
		defer consumer.Close()
		latest[consumer] = make([]pulsar.MessageID, len(partitions))
	}

	var consumer pulsar.Consumer
	var partitions []pulsar.MessageID
	for received := 1; received <= s.count; received++ {
		message := <-messages
		if message.Consumer != consumer {
			consumer, partitions = message.Consumer, latest[message.Consumer]
		}
		payloadBytes += int64(len(message.Payload()))
		id := message.ID()
		partitions[max(0, id.PartitionIdx())] = id
		if received%acknowledgeEvery == 0 || received == s.count {
			if err := acknowledge(latest); err != nil {
				return 0, err
			}
		}
	}
	return payloadBytes, nil
}

// acknowledge covers each partition up to its entry in latest, which it clears.
func acknowledge(latest map[pulsar.Consumer][]pulsar.MessageID) error {
	for consumer, partitions := range latest {
		for _, id := range partitions {
			if id == nil {
				continue
			}
			if err := consumer.AckIDCumulative(id); err != nil {
				return err
			}
		}
		clear(partitions)
	}
	return nil
}
