package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"sidereal/cdc"
	"sidereal/cdc/format"
	"sidereal/internal/celltext"
)

// memorySource is one partition, with its commit log and its dead letters. Nobody else owns it.
type memorySource struct {
	cdc.Source
	partition *cdc.Partition
	log       memoryLog
	// crashes is asked before and after each append.
	crashes func() bool
	// outages fail the next reading of an entry, or of its original.
	outages, originalOutages map[int64]error
	// batched says of each message that more follow in its entry.
	batched bool

	mutex    sync.Mutex
	messages []string
	letters  [][]byte
	grown    chan struct{}
}

func (s *memorySource) publish(messages ...string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.messages = append(s.messages, messages...)
	select {
	case s.grown <- struct{}{}:
	default:
	}
}

func (s *memorySource) payload(at cdc.Position) ([]byte, bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if int(at.Entry) > len(s.messages) {
		return nil, false
	}
	return []byte(s.messages[at.Entry-1]), true
}

type crashingLog struct {
	*memoryLog
	crashes func() bool
}

func (l crashingLog) Append(ctx context.Context, record []byte) error {
	if l.crashes() || l.memoryLog.Append(ctx, record) != nil || l.crashes() {
		return errors.New("crashed")
	}
	return nil
}

func (s *memorySource) Claim(context.Context, string) (cdc.Log, [][]byte, error) {
	return crashingLog{&s.log, s.crashes}, s.log.records, nil
}

func (s *memorySource) ReadLog(context.Context, string) ([][]byte, error) { return s.log.records, nil }

func (s *memorySource) Listen(ctx context.Context, _ func([]byte)) error {
	<-ctx.Done()
	return ctx.Err()
}

func (s *memorySource) Discover(context.Context, cdc.Subscriber) ([][]*cdc.Partition, error) {
	return [][]*cdc.Partition{{s.partition}}, nil
}

func (s *memorySource) Bounds(context.Context, *cdc.Partition) (start, end cdc.Position, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return start, cdc.Position{Entry: int64(len(s.messages))}, nil
}

func (s *memorySource) Backlog(context.Context, *cdc.Partition) (cdc.Backlog, error) {
	return cdc.Backlog{}, nil
}

func (s *memorySource) Warnings() []string { return nil }

func (s *memorySource) Originals(_ context.Context, _ *cdc.Partition, at []cdc.Position, take func(cdc.Position, *cdc.Original) error) (err error) {
	for _, position := range slices.Backward(slices.Clone(at)) { // no order is promised
		if outage := s.originalOutages[position.Entry]; outage != nil {
			delete(s.originalOutages, position.Entry)
			return outage
		}
		payload, _ := s.payload(position)
		err = errors.Join(err, take(position, &cdc.Original{Payload: payload}))
	}
	return err
}

func (s *memorySource) Revive(_ context.Context, _ *cdc.Partition, at cdc.Position, original *cdc.Original) (*cdc.Message, error) {
	return &cdc.Message{Partition: s.partition, Position: at, Value: original.Payload}, nil
}

func (s *memorySource) StoreLetter(_ context.Context, _ string, letter []byte) (string, error) {
	s.letters = append(s.letters, letter)
	return strconv.Itoa(len(s.letters) - 1), nil
}

func (s *memorySource) LoadLetter(_ context.Context, address string) ([]byte, error) {
	i, err := strconv.Atoi(address)
	return s.letters[i], err
}

func (s *memorySource) OpenLetters(context.Context) error           { return nil }
func (s *memorySource) ReleaseLetter(context.Context, string) error { return nil }
func (s *memorySource) NewReader() cdc.Reader                       { return &memoryReader{source: s} }
func (s *memorySource) Close() error                                { return nil }

type memoryReader struct {
	source *memorySource
	cdc.Range
}

func (r *memoryReader) Add(_ context.Context, stretch cdc.Range) error {
	r.Range = stretch
	return nil
}

func (r *memoryReader) Next(ctx context.Context, wake <-chan struct{}) (*cdc.Message, error) {
	for at := (cdc.Position{Entry: r.After.Entry + 1}); r.Until == nil || at.Compare(*r.Until) <= 0; {
		if outage := r.source.outages[at.Entry]; outage != nil {
			delete(r.source.outages, at.Entry)
			return nil, outage
		}
		if payload, ok := r.source.payload(at); ok {
			r.After, at.Partial = at, r.source.batched
			return &cdc.Message{Partition: r.Partition, Position: at, Value: payload}, nil
		}
		select {
		case <-r.source.grown:
		case <-wake:
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, io.EOF
}

func (r *memoryReader) Shed() {}

func (r *memoryReader) Acknowledge(context.Context, cdc.Positions) error { return nil }
func (r *memoryReader) Close()                                           {}

// values maps columns to their text.
type values = map[string]string

// change is what a memorySink keeps of a row.
type change struct {
	kind   cdc.Kind
	entry  int64
	values values
	// unchanged values are to be found under the key from.
	unchanged []string
	from      string
}

// memorySink logs the changes of one table. It has tokens like StarRocks, or else marks like the lake.
type memorySink struct {
	cdc.Sink
	lake bool
	// refused is a text that no value of an upsert may have, and loses says whether a prepared load expires.
	refused string
	loses   func() bool

	shape    atomic.Pointer[cdc.Table]
	changes  []change
	batches  [][]change
	prepared map[string][]change
	outcomes map[string]cdc.Outcome
	marks    map[string]int64
}

func (s *memorySink) Open(context.Context, []*cdc.Table, cdc.Identities) error { return nil }
func (s *memorySink) Describe(context.Context, string) (*cdc.Table, error) {
	return s.shape.Load(), nil
}
func (s *memorySink) Abandon(context.Context, string) error { return nil }

func (s *memorySink) Prepare(_ context.Context, batch *cdc.Batch) ([]cdc.Token, error) {
	c := batch.Tables[0]
	var rows []change
	var blames []error
	for row, kind := range c.Kinds {
		rows = append(rows, change{kind: kind, entry: c.Origins[row].Position.Entry, values: values{}})
		for i, column := range c.Table.Columns {
			if c.Record.Column(i).IsNull(row) {
				continue
			}
			text := string(celltext.Plain(column.Type, c.Record.Column(i))(nil, row))
			if rows[row].values[column.Name] = text; s.refused != "" && strings.Contains(text, s.refused) && !kind.Retracts() {
				blames = append(blames, c.Blame(row, column.Name, errors.New("the sink refuses it")))
			}
		}
	}
	if len(blames) > 0 {
		return nil, fmt.Errorf("load: %w", errors.Join(blames[:min(len(blames), 2)]...))
	}
	for _, partial := range c.Partials {
		row := &rows[partial.Row]
		if row.from = row.values["id"]; partial.From >= 0 {
			row.from = rows[partial.From].values["id"]
		}
		for _, column := range partial.Unchanged {
			row.unchanged = append(row.unchanged, c.Table.Columns[column].Name)
		}
	}
	s.shape.Store(c.Table)
	s.batches = append(s.batches, rows)
	if !s.lake {
		s.prepared[batch.ID] = rows
		return []cdc.Token{{Table: c.Table.Name, Label: batch.ID}}, nil
	}
	stream := c.Origins[0].Partition.Name
	s.changes = append(s.changes, slices.DeleteFunc(slices.Clone(rows), func(c change) bool { return c.entry <= s.marks[stream] })...)
	s.marks[stream] = max(s.marks[stream], rows[len(rows)-1].entry)
	return nil, nil
}

func (s *memorySink) Commit(_ context.Context, token cdc.Token) (cdc.Outcome, error) {
	if s.outcomes[token.Label] == 0 {
		if s.outcomes[token.Label] = cdc.Absent; !s.loses() {
			s.outcomes[token.Label], s.changes = cdc.Committed, append(s.changes, s.prepared[token.Label]...)
		}
	}
	return s.outcomes[token.Label], nil
}

// table folds the changes by id.
func (s *memorySink) table() map[string]values {
	rows := map[string]values{}
	var retracted values
	for i, c := range s.changes {
		id := c.values["id"]
		switch {
		case c.kind == cdc.Truncate:
			clear(rows)
		case c.kind.Retracts():
			retracted = rows[id]
			delete(rows, id)
		default:
			old, row := rows[c.from], values{}
			if i > 0 && s.changes[i-1].kind.Retracts() && s.changes[i-1].values["id"] == c.from {
				old = retracted
			}
			for column, value := range c.values {
				row[column] = value
			}
			for _, column := range c.unchanged {
				row[column] = old[column]
			}
			rows[id] = row
		}
	}
	return rows
}

// bench is a job over a memorySource and a memorySink, with one table.
type bench struct {
	*Job
	source *memorySource
	sink   *memorySink
	rule   cdc.Route
}

func never() bool { return false }

func newBench(formatName string, lake bool) *bench {
	text := cdc.Type{ID: cdc.String}
	b := &bench{
		source: &memorySource{partition: &cdc.Partition{Name: "t", Topic: "t", Number: -1}, crashes: never, grown: make(chan struct{}, 1)},
		sink:   &memorySink{lake: lake, loses: never, prepared: map[string][]change{}, outcomes: map[string]cdc.Outcome{}, marks: map[string]int64{}},
		rule: cdc.Route{Name: "t", Key: []string{"id"}, OnTruncate: cdc.Apply, Columns: []cdc.Column{
			{Name: "id", Type: cdc.Type{ID: cdc.Int}}, {Name: "n", Type: cdc.Type{ID: cdc.SmallInt}}, {Name: "v", Type: text},
		}},
	}
	b.Job = &Job{
		Name: "job", Source: b.source, Sink: b.sink, NewDecoder: (&format.Config{Name: formatName}).NewDecoder, KeepsRows: !lake, Upsert: !lake,
		Route: func(cdc.SourceTable) (cdc.Route, bool) { return b.rule, true },
		Flush: Flush{Interval: time.Second, Rows: 1000, Bytes: 1 << 20, Tables: 10}, BatchBytes: 64 << 20, Logger: slog.New(slog.DiscardHandler),
		DeadLetters: DeadLetters{Enabled: true, ErrorLimit: MaxOpenLetters, ErrorWindow: time.Hour},
		Options:     Options{UntilCaughtUp: true, ShutdownTimeout: time.Minute},
	}
	return b
}

// mend widens the types and the sink, as an operator would.
func (b *bench) mend() {
	b.rule.Columns = slices.Clone(b.rule.Columns)
	b.rule.Columns[0].Type, b.rule.Columns[1].Type = cdc.Type{ID: cdc.Decimal, Precision: 20}, cdc.Type{ID: cdc.BigInt}
	b.sink.refused = ""
}

// order carries out an action on the given letters, or else on all, and returns the answers' texts.
func (b *bench) order(ctx context.Context, action Action, force bool, ids ...string) (texts []string, err error) {
	if ids == nil {
		letters, err := b.Letters(ctx)
		if err != nil {
			return nil, err
		}
		for _, letter := range letters {
			ids = append(ids, letter.ID)
		}
	}
	err = b.Submit(ctx, Order{Wish: Wish{Action: action, Force: force}, Letters: ids, Patience: time.Hour, Report: func(answer *Answer, _ cdc.Shard, _ bool) {
		texts = append(texts, answer.Text)
	}})
	return texts, err
}

const toasted = "__debezium_unavailable_value"

// event is a message of Debezium's Postgres connector. Its source block may have more members.
func event(op, before, after, source string) string {
	return fmt.Sprintf(`{"before":%s,"after":%s,"source":{"connector":"postgresql","db":"app","table":"t"%s},"op":%q}`, before, after, source, op)
}

func rowText(id, n any, v string) string { return fmt.Sprintf(`{"id":%v,"n":%v,"v":%q}`, id, n, v) }

func upsert(id, n any, v string) string { return event("u", "null", rowText(id, n, v), "") }
