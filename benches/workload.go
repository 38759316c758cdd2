package main

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"sidereal/benches/internal/dataset"
	"sidereal/internal/testbed/demo/rig"
)

const (
	seed           = 1
	bareWorkload   = "bare"
	schemaWorkload = "schema"
	// tableBatch is the size of a batch where each table has a topic, and so little traffic.
	tableBatch = 50
)

// workload is a changelog, and the way in which it is published.
type workload struct {
	name string
	// spec's Tables is only a mark: the settings have their number.
	spec dataset.Spec
	// divisor scales the number of events down, so that each workload takes about as long.
	divisor   int
	unbatched bool
	// notInFlink, unless empty, says why Flink cannot run it.
	notInFlink string
}

var (
	bare      = workload{name: bareWorkload, divisor: 1}
	workloads = []workload{
		bare,
		{name: schemaWorkload, spec: dataset.Spec{Format: dataset.DebeziumWithSchema}, divisor: 2},
		{name: "avro", spec: dataset.Spec{Format: dataset.Avro}, divisor: 2,
			notInFlink: "Flink SQL reads Debezium's Avro only by Confluent's registry, and not by Pulsar's KeyValue schemas"},
		{name: "canal", spec: dataset.Spec{Format: dataset.Canal}, divisor: 3},
		{name: "wide", spec: dataset.Spec{Wide: true}, divisor: 20},
		{name: "hot", spec: dataset.Spec{Hot: true}, divisor: 3},
		{name: "unbatched", unbatched: true, divisor: 4},
		{name: "tables", spec: dataset.Spec{Tables: 1}, divisor: 2},
	}
)

// unbatchedTail is enough events to end every partition with a message of its own. A Flink job that stops at the
// latest message drops it if it is a batch of one.
func (w workload) unbatchedTail(events int) int {
	if w.notInFlink != "" {
		return 0
	}
	return min(events/2, 64+2*w.spec.Tables)
}

// backlog is a workload's topic, and what was published to it.
type backlog struct {
	workload
	topic *rig.Topic
	tally
	// final is of the rows that the events leave, and queried of what the query makes of them.
	final, queried dataset.Digest
}

// generate visits a new stream's events, and notes what they leave.
func (b *backlog) generate(use func(next func() dataset.Event) error) error {
	stream := dataset.New(b.spec, seed)
	err := use(func() dataset.Event {
		event := stream.Next()
		b.add(event.Op, event.Payload)
		return event
	})
	for table, row := range stream.Rows() {
		b.final.Add(table, row)
		b.queried.Add(table, applyQuery(row))
	}
	return err
}

func messageOf(event dataset.Event) rig.Message {
	return rig.Message{Topic: event.Table, Key: event.Key, Payload: event.Payload}
}

// withBacklog publishes events to a new topic, which it deletes after use.
func (h *harness) withBacklog(ctx context.Context, w workload, events int, use func(*backlog) error) (err error) {
	events = max(1, events)
	fmt.Fprintf(h.progress, "%s: publishing %d events\n", w.name, events)
	b := &backlog{workload: w}
	// Batches end by size and not by time, so that they do not follow the machine's speed.
	options := pulsar.ProducerOptions{Schema: w.spec.PulsarSchema(), DisableBatching: w.unbatched, BatchingMaxPublishDelay: 10 * time.Second}
	if w.spec.Tables > 0 {
		options.BatchingMaxMessages = tableBatch
		b.topic, err = h.NewTableTopics(ctx, w.spec.TableNames())
	} else {
		b.topic, err = h.NewTopic(ctx)
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.topic.Delete()) }()
	if err := b.generate(func(next func() dataset.Event) error {
		message, tail := func() rig.Message { return messageOf(next()) }, w.unbatchedTail(events)
		if err := b.topic.Send(ctx, options, events-tail, message); err != nil || tail == 0 {
			return err
		}
		return b.topic.Send(ctx, pulsar.ProducerOptions{DisableBatching: true}, tail, message)
	}); err != nil {
		return err
	}
	debug.FreeOSMemory() // collect the stream now, and not beside a contestant
	return use(b)
}
