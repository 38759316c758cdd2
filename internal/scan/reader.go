package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"slices"

	"sidereal/cdc"
	"sidereal/internal/celltext"
	"sidereal/internal/fault"
	"sidereal/internal/pulse"
	"sidereal/internal/survey"
)

// reader takes all its ranges before it reads.
type reader struct {
	source   *source
	snapshot Snapshot
	// rowByRow cuts every run into its rows.
	rowByRow bool
	// ranges each have as After the last position that has been delivered.
	ranges []cdc.Range
	// hadFinished is set if a range was found read to its end.
	hadFinished bool

	next   func() ([]cdc.Message, error, bool)
	stop   func()
	unread []cdc.Message
	// given is the last message, as its decoder has left it. It is a copy of the first unread one, and latest is its range.
	given  cdc.Message
	latest *cdc.Range
	ended  bool
	// failure stays, lest the end of a sequence that has failed pass for the end of the rows.
	failure error
}

func (r *reader) Add(ctx context.Context, stretch cdc.Range) error {
	if stretch.Until == nil {
		stretch.Until = &afterAll
	}
	// A crash may have come before an acknowledgement. The next one covers a failure.
	_ = r.Acknowledge(ctx, cdc.Positions{stretch.Partition.Name: stretch.After})
	if stretch.After.Proof == finished {
		r.hadFinished = true
	} else {
		r.ranges = append(r.ranges, stretch)
	}
	return nil
}

// A run is a message of several inserts, each of which has a position of its own, and so counts as a message wherever
// one is blamed. The run has that of its last. Whoever is given a run may cut it short, and then gets the rest next.
func isRun(m *cdc.Message) bool {
	return len(m.Stored) == 1 && m.Stored[0].Origins[m.Stored[0].From].Position != m.Stored[0].Origins[m.Stored[0].To-1].Position
}

// cutRun keeps the rows before one of the run's record.
func cutRun(m *cdc.Message, to int) {
	part := m.Stored[0]
	part.To = to
	m.Stored, m.Position = []cdc.Stored{part}, part.Origins[to-1].Position
}

func (r *reader) Next(ctx context.Context, wake <-chan struct{}) (*cdc.Message, error) {
	if r.given.Partition != nil {
		if whole := &r.unread[0]; r.given.Position == whole.Position {
			r.unread = r.unread[1:]
		} else {
			whole.Stored[0].From = r.given.Stored[0].To
		}
		r.latest.After, r.given.Partition = r.given.Position, nil
	}
	for len(r.unread) == 0 {
		if err := r.fill(ctx); err != nil {
			return nil, err
		} else if len(r.unread) == 0 && len(wake) > 0 {
			<-wake
			return nil, nil
		}
	}
	if r.given = r.unread[0]; r.rowByRow && isRun(&r.given) {
		cutRun(&r.given, r.given.Stored[0].From+1)
	}
	if r.latest == nil || r.latest.Partition != r.given.Partition {
		r.latest = &r.ranges[slices.IndexFunc(r.ranges, func(stretch cdc.Range) bool { return stretch.Partition == r.given.Partition })]
	}
	return &r.given, nil
}

func (r *reader) fill(ctx context.Context) error {
	switch {
	case r.failure != nil || ctx.Err() != nil:
		return cmp.Or(r.failure, ctx.Err())
	case len(r.ranges) == 0 && r.hadFinished:
		r.source.warnOfEarlierRun()
		return io.EOF
	case r.ended || len(r.ranges) == 0:
		return io.EOF
	case r.next == nil:
		r.next, r.stop = iter.Pull2(r.snapshot.Read(ctx, slices.Clone(r.ranges)))
	}
	defer pulse.Wait(ctx)()
	messages, err, more := r.next()
	if r.failure = cmp.Or(r.source.explain(err), ctx.Err()); r.failure != nil {
		return r.failure
	} else if r.unread, r.ended = messages, !more; more {
		return nil
	}
	// A last message has the job record that a split is done, which spares a later run the table.
	for _, stretch := range r.ranges {
		if end := stretch.After; *stretch.Until == afterAll {
			end.Partial, end.Proof = false, finished
			r.unread = append(r.unread, cdc.Message{Partition: stretch.Partition, Position: end, Stored: []cdc.Stored{}})
		}
	}
	return nil
}

func (r *reader) Acknowledge(_ context.Context, upTo cdc.Positions) (err error) {
	if f, is := r.snapshot.(fleeting); is {
		for split, position := range upTo {
			err = errors.Join(err, f.Release(split, position))
		}
	}
	return err
}

func (*reader) Shed() {}

func (r *reader) Close() {
	if r.stop != nil {
		r.stop()
	}
}

// reread hands over the messages at some positions, which are in order.
func (s *source) reread(ctx context.Context, partition *cdc.Partition, at []cdc.Position, take func(*cdc.Message) error) error {
	if len(at) == 0 {
		return nil
	}
	r := &reader{source: s, snapshot: s.opened.Load().Snapshot, rowByRow: true}
	if r.ranges = []cdc.Range{{Partition: partition, After: at[0].Before(), Until: &at[len(at)-1]}}; r.snapshot == nil {
		return fault.Setupf("it is not known what version of %s the job has read; run the job first", s.table)
	}
	defer r.Close()
	for len(at) > 0 {
		message, err := r.Next(ctx, nil)
		if err == io.EOF { //nolint:errorlint // a connection's error may wrap it
			return fmt.Errorf("%s is not there any more", partition.Locate(at[0]))
		} else if err != nil {
			return err
		} else if message.Position.Compare(at[0]) != 0 {
			continue
		} else if err := take(message); err != nil {
			return err
		}
		at = at[1:]
	}
	return nil
}

// Originals spells each message's changes as lines of JSON, for an operator to see. A retry reads the table again,
// unless that is fleeting.
func (s *source) Originals(ctx context.Context, partition *cdc.Partition, at []cdc.Position, take func(cdc.Position, *cdc.Original) error) error {
	taken := 0
	return s.reread(ctx, partition, at, func(message *cdc.Message) (err error) {
		original := &cdc.Original{PublishTime: message.PublishTime, EventTime: message.EventTime}
		for _, part := range message.Stored {
			spell := celltext.Object(part.Table.Columns, part.Record)
			for row := part.From; row < part.To; row++ {
				original.Payload = append(spell(fmt.Appendf(original.Payload, `{"kind":"%s","row":`, part.Kinds[row]), row), "}\n"...)
			}
		}
		if f, is := s.opened.Load().Snapshot.(fleeting); is {
			if original.Properties, err = f.Pack(message); err != nil {
				return err
			}
		}
		taken++
		return take(at[taken-1], original)
	})
}

func (s *source) Revive(ctx context.Context, partition *cdc.Partition, at cdc.Position, original *cdc.Original) (revived *cdc.Message, err error) {
	if f, is := s.opened.Load().Snapshot.(fleeting); is {
		return f.Unpack(partition, at, original.Properties)
	}
	err = s.reread(ctx, partition, []cdc.Position{at}, func(message *cdc.Message) error {
		revived = message
		return nil
	})
	return revived, err
}

// Sample reads the start of the version that a new job would.
func (s *source) Sample(ctx context.Context, report *survey.Report, request survey.Request) *survey.Sample {
	pin, err := survey.Ask(ctx, report, s.table.Pin)
	if report.Fail(s.table.String(), err, "") {
		return &survey.Sample{}
	}
	for _, gap := range pin.Gaps {
		report.Add(survey.Warning, s.table.String(), gap, "")
	}
	for _, note := range pin.Notes {
		report.Add(survey.OK, s.table.String(), note, "")
	}
	look := opened{Pin: pin}
	if look.Snapshot, err = s.table.Open(pin, nil); report.Fail(s.table.String(), err, "") {
		return &survey.Sample{}
	}
	defer look.close()
	r, topic := &reader{source: s, snapshot: look.Snapshot, rowByRow: true}, survey.Topic{Name: s.table.String(), Partitions: 1}
	defer r.Close()
	for _, partition := range partitionsOf(pin, "") {
		r.ranges = append(r.ranges, cdc.Range{Partition: partition, After: beforeAll, Until: &afterAll})
	}
	for bytes := 0; len(topic.Messages) < request.PerPartition && bytes < request.Bytes; {
		message, err := r.Next(ctx, nil)
		if err != nil || len(message.Stored) == 0 {
			topic.Skipped = err != io.EOF && report.Fail(topic.Name, err, "") //nolint:errorlint // a connection's error may wrap it
			break
		}
		topic.Messages, bytes = append(topic.Messages, survey.Message{Message: *message}), bytes+message.Stored[0].RowBytes
	}
	return &survey.Sample{Listed: true, Topics: []survey.Topic{topic}}
}

func (s *source) CheckKeeping(_ context.Context, report *survey.Report, _ []string) {
	report.Fail("state_dir", survey.CheckFolder(filepath.Dir(s.logPath)), "")
}
