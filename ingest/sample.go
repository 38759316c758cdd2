package ingest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"math"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/apache/pulsar-client-go/pulsar"
	"golang.org/x/sync/errgroup"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/survey"
)

const (
	// sampleQueueSize bounds what is fetched beyond the sample.
	sampleQueueSize = 16
	// leastShare is the fewest messages worth opening a partition for.
	leastShare = 5
	// newestEntries is how far back a partition is read that has nothing unread.
	newestEntries = 20

	adminFix  = "correct `admin_url`, or start the broker"
	brokerFix = "correct `url`, or start the broker; the addresses that brokers advertise must be in reach too"
)

// sampler reads a source's topics with readers, which hold no message back and leave no subscription.
type sampler struct {
	*pulsarSource
	survey.Request
	report *survey.Report
	// messages and bytes count what has been taken.
	messages, bytes atomic.Int64
	// stalled is set once the broker has left a call unanswered.
	stalled atomic.Bool
}

func (s *pulsarSource) Sample(ctx context.Context, r *survey.Report, request survey.Request) *survey.Sample {
	var brokerAnswers bool
	var probe sync.WaitGroup
	probe.Go(func() { brokerAnswers = s.probeBroker(ctx, r) })
	names, listed := s.surveyTopics(ctx, r)
	x := &sampler{pulsarSource: s, Request: request, report: r}
	groups := x.findPartitions(ctx, names)
	probe.Wait()
	if !listed || !brokerAnswers {
		r.Add(survey.Unchecked, "the messages", "they cannot be read, so only tables that the config declares are looked at", "")
	}

	sample, total := &survey.Sample{Listed: listed}, len(slices.Concat(groups...))
	parts := make([][]survey.Topic, len(groups))
	var reads errgroup.Group
	reads.SetLimit(parallelCalls)
	for i, partitions := range groups {
		parts[i] = make([]survey.Topic, len(partitions))
		for n, partition := range partitions {
			if parts[i][n].Skipped = !brokerAnswers; brokerAnswers {
				reads.Go(func() error { parts[i][n] = x.take(ctx, partition, total); return nil })
			}
		}
	}
	_ = reads.Wait()
	for i, name := range names {
		topic := survey.Topic{Name: name, Partitions: len(groups[i])}
		for _, part := range parts[i] {
			topic.Messages, topic.Skipped = append(topic.Messages, part.Messages...), topic.Skipped || part.Skipped
		}
		if topic.Partitions > 0 {
			sample.Topics = append(sample.Topics, topic)
		}
	}
	return sample
}

// probeBroker asks after a partition, since a broker may create any other topic that it is asked about.
func (s *pulsarSource) probeBroker(ctx context.Context, r *survey.Report) bool {
	subject := "Pulsar broker " + s.URL
	if r.Fail(subject, survey.Try(ctx, r, func(ctx context.Context) error {
		if err := dialAny(ctx, s.URL); err != nil {
			return err
		}
		_, err := explain(s.client.(explainingClient).handshakes, permission{}, func() (noHandle, error) {
			_, err := s.client.TopicPartitions(s.logTopic("") + "-partition-0")
			return noHandle{}, err
		})
		// A refusal of that one topic is an answer too.
		if err == nil || strings.Contains(err.Error(), "TopicNotFound") || strings.Contains(err.Error(), "AuthorizationError") {
			return nil
		}
		return classify(err)
	}), brokerFix) {
		return false
	}
	r.Add(survey.OK, subject, "answers", "")
	return true
}

type noHandle struct{}

func (noHandle) Close() {}

// dialAny says at once, and why, that none of a URL's brokers takes connections. The client would say neither.
func dialAny(ctx context.Context, url string) (err error) {
	_, hosts, _ := strings.Cut(url, "://")
	hosts, _, _ = strings.Cut(hosts, "/")
	for host := range strings.FieldsFuncSeq(hosts, func(r rune) bool { return r == ',' || r == ';' }) {
		if _, _, noPort := net.SplitHostPort(host); noPort != nil {
			return nil // the client knows which it takes
		}
		var connection net.Conn
		if connection, err = new(net.Dialer).DialContext(ctx, "tcp", host); err == nil {
			return connection.Close()
		}
	}
	return fault.Passing(err)
}

func (s *pulsarSource) adminSubject() string { return "Pulsar admin API " + s.AdminURL }

// surveyTopics lists the topics, and reports whether the admin API could be used.
func (s *pulsarSource) surveyTopics(ctx context.Context, r *survey.Report) (topics []string, listed bool) {
	_, err := s.namespaceTopics(ctx, r)
	switch {
	case errors.Is(err, errNotFound):
		r.Add(survey.Error, "namespace "+s.Namespace, "it does not exist at "+s.AdminURL,
			"correct `topics`, `topic_pattern` or `admin_url`, or run: pulsar-admin namespaces create "+shellWord(s.Namespace))
		return nil, false
	case errors.Is(err, errDenied): // a role may read topics that it may not list
		err = nil
	}
	if err == nil {
		topics, err = survey.Ask(ctx, r, func(ctx context.Context) ([]string, error) { return listTopics(ctx, s.admin, &s.PulsarConfig) })
	}
	if r.Fail(s.adminSubject(), err, adminFix) {
		return nil, false
	}
	r.Add(survey.OK, s.adminSubject(), "answers", "")
	if s.Pattern != nil && !slices.ContainsFunc(topics, s.isMatched) {
		r.Add(survey.Warning, "topic_pattern", "no topic of namespace "+s.Namespace+" matches, so the job would wait for one",
			"the pattern must match a topic's whole name; see what there is with: pulsar-admin topics list "+shellWord(s.Namespace))
	}
	return topics, true
}

func (s *pulsarSource) isMatched(topic string) bool {
	name, inNamespace := strings.CutPrefix(topic, topicScheme+s.Namespace+"/")
	return inNamespace && s.Pattern.MatchString(name)
}

func (s *pulsarSource) namespaceTopics(ctx context.Context, r *survey.Report) ([]string, error) {
	return askAdmin[[]string](ctx, r, s.admin, "persistent/"+topicName(s.Namespace))
}

func askAdmin[T any](ctx context.Context, r *survey.Report, a *admin, path string) (T, error) {
	return survey.Ask(ctx, r, func(ctx context.Context) (reply T, err error) {
		err = a.get(ctx, path, &reply)
		return reply, err
	})
}

func grantCommand(namespace string) string {
	return "pulsar-admin namespaces grant-permission " + shellWord(namespace) + " --role ROLE --actions produce,consume"
}

func namespaceOf(topic string) string {
	return strings.TrimPrefix(topic[:strings.LastIndex(topic, "/")], topicScheme)
}

// findPartitions leaves a topic without partitions if it cannot be looked at.
func (x *sampler) findPartitions(ctx context.Context, topics []string) [][]*cdc.Partition {
	groups := make([][]*cdc.Partition, len(topics))
	var calls errgroup.Group
	calls.SetLimit(parallelCalls)
	for i, topic := range topics {
		calls.Go(func() (err error) {
			if x.gaveUp(ctx, topic) {
				return nil
			}
			groups[i], err = survey.Ask(ctx, x.report, func(ctx context.Context) ([]*cdc.Partition, error) { return x.admin.partitionsOf(ctx, topic) })
			if errors.Is(err, errNotFound) {
				x.report.Add(survey.Error, "topic "+topic, "it does not exist", "correct `topics` or create the topic, or use `topic_pattern` to wait for it")
			} else {
				x.fail(topic, err, adminFix)
			}
			return nil
		})
	}
	_ = calls.Wait()
	return groups
}

func (x *sampler) fail(topic string, err error, fix string) bool {
	if errors.As(err, new(survey.NoAnswer)) {
		x.stalled.Store(true)
	} else if errors.Is(err, errDenied) {
		x.report.Add(survey.Error, "topic "+topic, "the role may not read it", grantCommand(namespaceOf(topic)))
		return true
	}
	return x.report.Fail("topic "+topic, err, fix)
}

func (x *sampler) gaveUp(ctx context.Context, topic string) bool {
	switch {
	case x.stalled.Load():
		x.report.Add(survey.Unchecked, "topic "+topic, "Pulsar has stopped answering", "")
	case ctx.Err() != nil:
		x.report.OutOfTime("topic " + topic)
	case x.messages.Load() >= int64(x.Messages) || x.bytes.Load() >= int64(x.Bytes):
		x.report.Add(survey.Unchecked, "topic "+topic, "the sample is full", "check a config that names fewer topics")
	default:
		return false
	}
	return true
}

// take reads one of so many partitions.
func (x *sampler) take(ctx context.Context, partition *cdc.Partition, partitions int) (part survey.Topic) {
	if x.gaveUp(ctx, partition.Topic) {
		return survey.Topic{Skipped: true}
	}
	ledgers, err := survey.Ask(ctx, x.report, func(ctx context.Context) (*storage, error) { return x.admin.storage(ctx, partition.Name) })
	if errors.Is(err, errNotFound) { // a reader would create it
		x.report.Add(survey.Error, "topic "+partition.Topic, "some of its partitions do not exist",
			"pulsar-admin topics create-missed-partitions "+shellWord(partition.Topic))
		return survey.Topic{Skipped: true}
	} else if x.fail(partition.Topic, err, adminFix) {
		return survey.Topic{Skipped: true}
	}
	w := x.windowOf(partition, ledgers)
	if w.empty && partition.Number > 0 { // opening the first shows whether the role may read them
		return part
	}
	w.messages, w.bytes = min(x.PerPartition, max(leastShare, x.Messages/partitions)), x.Bytes/partitions
	part.Messages, err = x.read(ctx, partition, w)
	part.Skipped = x.fail(partition.Topic, err, brokerFix)
	return part
}

// window is the stretch of a partition that is read, as far as its share of messages and bytes goes.
type window struct {
	first, last     cdc.Position
	empty           bool
	messages, bytes int
	// passed says, by the time of publication, whether the job would leave a message unread.
	passed func(publishTime int64) bool
}

// windowOf starts at the job's next message, or if there is none, shortly before the end.
func (x *sampler) windowOf(partition *cdc.Partition, ledgers *storage) window {
	w := window{empty: true, passed: func(int64) bool { return false }}
	wanted := int64(newestEntries)
	for _, ledger := range slices.Backward(ledgers.Ledgers) {
		if ledger.Entries > 0 && wanted > 0 {
			if w.empty {
				w.last, w.empty = wholeEntry(ledger.ID, ledger.Entries-1), false
			}
			w.first, wanted = wholeEntry(ledger.ID, max(0, ledger.Entries-wanted)), wanted-ledger.Entries
		}
	}
	after, err := ledgers.acknowledged(x.subscription())
	if err != nil { // the job is new
		start := x.Start
		standing, subscribed := ledgers.standing(start.Subscription)
		if !subscribed && start.Otherwise != nil {
			start = *start.Otherwise
		}
		named := cmp.Or(start.Messages[partition.Name], start.Messages[""], *cmp.Or(start.From, &cdc.Position{}))
		if after = wholeEntry(named.Ledger, named.Entry-1); subscribed {
			after = standing
		} else if start.Latest {
			after = w.last
		} else if !start.Time.IsZero() {
			w.passed = func(publishTime int64) bool { return publishTime < start.Time.UnixMilli() }
			return w
		}
	}
	for next := range ledgers.entriesBetween(after, cdc.Position{Ledger: math.MaxInt64}) {
		w.first = next
		return w
	}
	w.passed = func(int64) bool { return true }
	return w
}

func (x *sampler) read(ctx context.Context, partition *cdc.Partition, w window) (messages []survey.Message, err error) {
	options := pulsar.ReaderOptions{Topic: partition.Name, StartMessageID: pulsar.LatestMessageID(), ReceiverQueueSize: sampleQueueSize}
	if !w.empty {
		options.StartMessageID, options.StartMessageIDInclusive = pulsar.NewMessageID(w.first.Ledger, w.first.Entry, -1, 0), true
	}
	reader, err := survey.Ask(ctx, x.report, func(ctx context.Context) (pulsar.Reader, error) { return x.newPeeker(ctx, options) })
	if err != nil {
		return nil, err
	}
	defer within(closeTimeout, reader.Close)
	converter, c := &pulsarReader{source: x.pulsarSource}, &cursor{source: x.pulsarSource, partition: partition}
	for ended := w.empty; !ended; {
		// The last entries may never come: they may be a transaction's, or empty.
		quiet, cancel := context.WithTimeout(ctx, x.report.Patience/2)
		received, err := reader.Next(quiet)
		if cancel(); err != nil && len(messages) > 0 {
			break
		} else if err != nil {
			x.report.Add(survey.Unchecked, "topic "+partition.Topic, "it holds entries, but no message came in time", "raise --timeout")
			break
		}
		id := received.ID()
		at := cdc.Position{Ledger: id.LedgerID(), Entry: id.EntryID(), Index: max(0, id.BatchIdx()), Partial: id.BatchIdx() < id.BatchSize()-1 && id.BatchIdx() >= 0}
		if len(messages) > 0 && at.Compare(c.taken) <= 0 { // a reader repeats itself after a reconnect
			continue
		}
		c.taken = at
		taken := survey.Message{Message: cdc.Message{Partition: partition, Position: at}, Passed: w.passed(received.PublishTime().UnixMilli())}
		converted, err := survey.Ask(ctx, x.report, func(ctx context.Context) (*cdc.Message, error) { return converter.convert(ctx, c, received) })
		if errors.As(err, new(*cdc.MessageError)) {
			taken.Unreadable = err
		} else if err != nil {
			return messages, err
		} else {
			taken.Message = detached(converted)
		}
		size := len(taken.Key) + len(taken.Value)
		messages, w.bytes = append(messages, taken), w.bytes-size
		x.messages.Add(1)
		ended = x.bytes.Add(int64(size)) >= int64(x.Bytes) || covers(at, w.last) || len(messages) == w.messages || w.bytes <= 0
	}
	return messages, nil
}

// detached returns a copy of a message that outlives its reader's next call.
func detached(m *cdc.Message) cdc.Message {
	kept := *m
	kept.Key, kept.Value = bytes.Clone(m.Key), bytes.Clone(m.Value)
	return kept
}
