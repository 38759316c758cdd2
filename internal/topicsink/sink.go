// Package topicsink is the Pulsar sink. It writes a message for each change, as Flink's connectors pulsar and
// upsert-pulsar do, at least once.
//
// Messages cannot be taken back, so a batch is checked whole before any of it is sent. Whoever sends a change again
// also sends all that followed it, so each key ends at its latest change. An owner that has been replaced sends
// nothing after its successor has: see ingest.Outlet, and connect.
package topicsink

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"sidereal/cdc"
	"sidereal/ingest"
	"sidereal/internal/encode"
	"sidereal/internal/fault"
	"sidereal/internal/pulse"
)

const (
	// A window of messages is sent and awaited at once. With the client's copies it takes about four times its bytes.
	windowBytes   = 1 << 20
	windowsAtOnce = 4
	// maxBlamed is the most bad messages that one look at a batch reports.
	maxBlamed = 100
)

// TablePlaceholder stands for a table's name in that of a topic.
const TablePlaceholder = "{table}"

// Config describes the sink.
type Config struct {
	ingest.PublisherConfig
	// Topics are full names. A table's messages are spread over all their partitions.
	Topics []string
	Value  encode.Config
	// Key is nil for messages without one.
	Key *Key
	// Upsert writes a tombstone for a delete, and nothing for the old row of an update that keeps its key.
	Upsert bool
	// HashKeys chooses a partition by the message key, with Murmur3 unless JavaHash is set.
	HashKeys, JavaHash bool
	// Delay holds each message back from Shared subscriptions.
	Delay time.Duration
	// EventTimeColumn and PropertiesColumn, unless empty, go into a message's metadata and not into its value.
	EventTimeColumn, PropertiesColumn string
	// KeyOnlyOldRows lets a changelog format write an old row that is known to hold only its key.
	KeyOnlyOldRows bool
}

// Key is how a message key is written. Its columns are left out of the value.
type Key struct {
	encode.Config
	// Columns are nil for the table's key.
	Columns []string
}

type sink struct {
	config    Config
	publisher *ingest.Publisher
	windows   *semaphore.Weighted

	mutex sync.Mutex
	// targets are by the first of their topics.
	targets map[string]*target
}

// target is the topics of one table. The job gives it one batch at a time.
type target struct {
	table  string
	topics []string
	outlet *ingest.Outlet
	// written counts the changes of earlier batches.
	written int
	// stored counts the changes of a batch that a try has got through. The next one goes on from there.
	batch  string
	stored int
}

// New returns the sink. It does not connect yet.
func New(config Config) (cdc.Sink, error) {
	publisher, err := ingest.NewPublisher(config.PublisherConfig)
	if err != nil {
		return nil, err
	}
	return &sink{config: config, publisher: publisher, windows: semaphore.NewWeighted(windowsAtOnce), targets: map[string]*target{}}, nil
}

// PerTable reports whether each table has topics of its own.
func (c *Config) PerTable() bool { return strings.Contains(c.Topics[0], TablePlaceholder) }

// Open tries the topics that are known, so that a refusal comes at the start.
func (s *sink) Open(ctx context.Context, declared []*cdc.Table, _ cdc.Identities) error {
	for _, table := range declared {
		if err := s.config.Check(table); err != nil {
			return err
		}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, t := range s.targets {
		t.disconnect()
	}
	if s.config.PerTable() {
		return nil
	}
	outlet, err := s.publisher.Connect(ctx, inFlinksOrder(s.config.Topics))
	if err == nil {
		outlet.Close()
	}
	return err
}

func (t *target) disconnect() {
	if t.outlet != nil {
		t.outlet.Close()
	}
	t.outlet = nil
}

var fitsTopic = regexp.MustCompile(`^[\pL\pN_.=:$-]+$`)

func (s *sink) targetOf(table string) (*target, error) {
	topics := slices.Clone(s.config.Topics)
	for i := range topics {
		topics[i] = strings.ReplaceAll(topics[i], TablePlaceholder, table)
	}
	if s.config.PerTable() && (!fitsTopic.MatchString(table) || cdc.TopicOf(table) != table) {
		return nil, fault.Setupf("the table's name %q cannot be part of a topic's; give it a `name` under `tables`, of letters, digits, -, _ and dots", table)
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.targets[topics[0]] == nil {
		s.targets[topics[0]] = &target{table: table, topics: inFlinksOrder(topics)}
	}
	t := s.targets[topics[0]]
	if t.table != table {
		return nil, fault.Setupf("tables %s and %s would both be written to %s, whose messages name no table; put %s in the sink's `topics`, "+
			"or give both one `name` under `tables`", t.table, table, topics[0], TablePlaceholder)
	}
	return t, nil
}

// Prepare returns once the broker has stored the whole batch.
func (s *sink) Prepare(ctx context.Context, batch *cdc.Batch) ([]cdc.Token, error) {
	targets, writers := make([]*target, len(batch.Tables)), make([]*writer, len(batch.Tables))
	for i, changes := range batch.Tables {
		var err error
		if writers[i], err = s.config.newWriter(changes); err != nil {
			return nil, err
		} else if targets[i], err = s.targetOf(changes.Table.Name); err != nil {
			return nil, err
		}
	}
	if err := s.connect(ctx, targets, batch); err != nil {
		return nil, err
	}
	var blamed []error
	for _, w := range writers {
		for blame := range s.refusals(w) {
			if blamed = append(blamed, blame); len(blamed) >= maxBlamed {
				break
			}
		}
		pulse.Beat(ctx)
	}
	if len(blamed) > 0 {
		return nil, errors.Join(blamed...)
	}
	for i, t := range targets {
		if t.batch != batch.ID {
			t.batch, t.written, t.stored = batch.ID, t.written+t.stored, 0
		}
		for t.stored < len(writers[i].Kinds) {
			if err := s.sendWindow(ctx, t, writers[i]); err != nil {
				return nil, err
			}
		}
	}
	return nil, nil
}

// connect gives each target an outlet that this process has held while it was the job's owner. Any later owner
// gets its own only after this one has ended.
func (s *sink) connect(ctx context.Context, targets []*target, batch *cdc.Batch) (err error) {
	var fresh []*target
	defer func() {
		for _, t := range fresh {
			if err != nil {
				t.disconnect()
			}
		}
	}()
	for _, t := range targets {
		if t.outlet != nil && t.outlet.Works() {
			continue
		}
		t.disconnect()
		if t.outlet, err = s.publisher.Connect(ctx, t.topics); err != nil {
			return err
		}
		fresh = append(fresh, t)
	}
	if len(fresh) == 0 || batch.Confirm == nil {
		return nil
	}
	return batch.Confirm(ctx)
}

// refusals yields the changes that cannot be written.
func (s *sink) refusals(w *writer) func(yield func(*cdc.MessageError) bool) {
	return func(yield func(*cdc.MessageError) bool) {
		var payload []byte
		for row := range w.Kinds {
			if w.skips(row) {
				continue
			}
			var m ingest.Outgoing
			var blame *cdc.MessageError
			if payload, blame = w.write(&m, payload[:0], row); blame == nil {
				if err := s.publisher.CheckSize(len(m.Payload), len(m.Key), m.Properties); err != nil {
					blame = w.Blame(row, "", err)
				}
			}
			if blame != nil && !yield(blame) {
				return
			}
		}
	}
}

// sendWindow encodes the rows a second time, since a whole batch's messages could be many times its size.
func (s *sink) sendWindow(ctx context.Context, t *target, w *writer) error {
	endWait := pulse.Wait(ctx)
	err := s.windows.Acquire(ctx, 1)
	if endWait(); err != nil {
		return err
	}
	defer s.windows.Release(1)
	row, bytes := t.stored, 0
	messages, payloads := make([]ingest.Outgoing, 0, min(ingest.MaxSent, len(w.Kinds)-row)), []byte{}
	for ; row < len(w.Kinds) && len(messages) < ingest.MaxSent && bytes < windowBytes; row++ {
		if w.skips(row) {
			continue
		}
		var m ingest.Outgoing
		payloads, _ = w.write(&m, payloads, row) // it has been checked
		m.Partition = w.partition(&m, row, t.written+row, t.outlet.Partitions())
		messages, bytes = append(messages, m), bytes+len(m.Payload)+len(m.Key)
		for name, value := range m.Properties {
			bytes += len(name) + len(value)
		}
	}
	if len(messages) > 0 {
		if err := t.outlet.Send(ctx, messages); err != nil {
			return err
		}
	}
	t.stored = row
	return nil
}

// Describe knows no table, as a topic has no columns.
func (s *sink) Describe(context.Context, string) (*cdc.Table, error) { return nil, nil }

func (s *sink) Commit(context.Context, cdc.Token) (cdc.Outcome, error) { return cdc.Unknown, nil }
func (s *sink) Abandon(context.Context, string) error                  { return nil }

func (s *sink) Close() error {
	s.publisher.Close()
	return nil
}
