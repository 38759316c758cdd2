package flinksources

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"sidereal/internal/testbed"
)

// patience only ends a test that is failing anyway.
const patience = 5 * time.Minute

type topic struct {
	Partitions int       `json:"partitions,omitempty"`
	Messages   []message `json:"messages"`
}

type message struct {
	Key string `json:"key,omitempty"`
	// BinaryKey is sent in base64, and marked so, as Flink sends every key.
	BinaryKey []byte `json:"binary_key,omitempty"`
	// The value is null if neither is given.
	Value      *string           `json:"value,omitempty"`
	Bytes      []byte            `json:"bytes,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`
	EventTime  int64             `json:"event_time,omitempty"`
	Partition  int               `json:"partition,omitempty"`
	// Batched puts the message into one entry with the next.
	Batched bool `json:"batched,omitempty"`
}

// describe appends what a message has of its own, by the fields of MessageMetadata, or in a batch of SingleMessageMetadata.
func (m message) describe(p testbed.Proto, sequence int, batched bool) (metadata testbed.Proto, payload []byte) {
	field := func(alone, inBatch protowire.Number) protowire.Number {
		return map[bool]protowire.Number{false: alone, true: inBatch}[batched]
	}
	for name, value := range m.Properties {
		p = p.Bytes(field(4, 1), testbed.Proto{}.Bytes(1, []byte(name)).Bytes(2, []byte(value)))
	}
	if m.BinaryKey != nil {
		p = p.Bytes(field(6, 2), base64.StdEncoding.AppendEncode(nil, m.BinaryKey)).Number(field(17, 6), 1)
	} else if m.Key != "" {
		p = p.Bytes(field(6, 2), []byte(m.Key))
	}
	if m.EventTime != 0 {
		p = p.Number(field(12, 5), int(m.EventTime))
	}
	if payload = m.Bytes; m.Value != nil {
		payload = []byte(*m.Value)
	} else if payload == nil {
		p = p.Number(field(25, 9), 1)
	}
	return p.Number(field(2, 8), sequence).Number(field(9, 3), len(payload)), payload
}

// entryOf writes a topic's n-th entry as the Java client does. It was published n seconds after firstPublished.
func entryOf(n int, messages []message) testbed.Entry {
	metadata, body := testbed.Proto{}.Bytes(1, []byte("prodücer")).Number(3, firstPublished+1000*n), []byte(nil)
	if len(messages) == 1 {
		metadata, body = messages[0].describe(metadata, 10*n, false)
		return testbed.Checksummed(1, append(testbed.AppendSized(nil, metadata), body...))
	}
	for i, m := range messages {
		own, payload := m.describe(nil, 10*n+i, true)
		body = append(testbed.AppendSized(body, own), payload...)
	}
	metadata = metadata.Number(2, 10*n).Number(11, len(messages)).Number(9, len(body))
	return testbed.Checksummed(len(messages), append(testbed.AppendSized(nil, metadata), body...))
}

// firstPublished is 2026-03-01T08:00:00Z.
const firstPublished = 1_772_352_000_000

// broker is a stage's namespace.
type broker struct {
	*testbed.Servers
	namespace string
	// ledgers has each partition's.
	ledgers map[string]int64
}

func (b *broker) full(name string) string { return "persistent://" + b.namespace + "/" + name }
func (b *broker) path(name string) string { return "persistent/" + b.namespace + "/" + name }

func (g *stage) connect(t *testing.T) *broker {
	if g.broker != nil {
		return g.broker
	}
	b := &broker{Servers: testbed.Shared(t), ledgers: map[string]int64{}}
	var err error
	b.namespace, err = b.NewNamespace(t.Context())
	must(t, err)
	g.broker, g.masks = b, append(g.masks, b.namespace, "${NAMESPACE}")
	g.variables["NAMESPACE"], g.variables["ADMIN_URL"] = b.namespace, b.AdminURL
	g.variables["TOPIC"] = fmt.Sprintf("'service-url' = '%s', 'topics' = 'persistent://%s", b.PulsarURL, b.namespace)
	// Flink's job ends only if it looks for no new partitions.
	g.variables["BOUNDED"] = "'pulsar.source.partitionDiscoveryIntervalMs' = '-1', 'pulsar.source.maxFetchTime' = '1000'"
	g.variables["TO_THE_END"] = g.variables["BOUNDED"] + ", 'source.stop.at-message-id' = 'latest'"
	return b
}

// publish sets the variable LEDGER_name for each topic, or for its first partition. Entries count from 0.
func (g *stage) publish(t *testing.T, name string, content *topic) {
	b := g.connect(t)
	must(t, b.CreateTopic(t.Context(), b.full(name), content.Partitions))
	entries := make([][]testbed.Entry, max(1, content.Partitions))
	for start, i := 0, 0; i < len(content.Messages); i++ {
		if m := content.Messages[i]; !m.Batched {
			entries[m.Partition] = append(entries[m.Partition], entryOf(len(entries[m.Partition]), content.Messages[start:i+1]))
			start = i + 1
		}
	}
	for number := range entries {
		partition := name
		if content.Partitions > 0 {
			partition += fmt.Sprint("-partition-", number)
		}
		ledger := b.stats(t, partition).Ledgers[0].LedgerID // which loads the partition
		must(t, b.Store(b.full(partition), patience, entries[number]...))
		if b.ledgers[partition] = ledger; number == 0 {
			g.variables["LEDGER_"+name] = fmt.Sprint(ledger)
		}
		printed := "[8"
		for _, c := range binary.AppendUvarint(nil, uint64(ledger)) {
			printed += fmt.Sprint(", ", int8(c))
		}
		g.masks = append(g.masks, printed+", 16,", "[8, ledger of "+partition+", 16,")
	}
}

type internalStats struct {
	Ledgers []struct{ LedgerID int64 }
	Cursors map[string]struct{ MarkDeletePosition string }
}

func (b *broker) stats(t *testing.T, partition string) (stats internalStats) {
	must(t, b.Admin(t.Context(), http.MethodGet, b.path(partition)+"/internalStats", nil, &stats))
	return stats
}

// subscribe makes a subscription that has acknowledged a partition's first entries.
func (b *broker) subscribe(t *testing.T, partition, subscription, count string) {
	n, err := strconv.ParseInt(count, 10, 64)
	must(t, err)
	must(t, b.Admin(t.Context(), http.MethodPut, b.path(partition)+"/subscription/"+subscription, map[string]int64{"ledgerId": b.ledgers[partition], "entryId": n}, nil))
}
