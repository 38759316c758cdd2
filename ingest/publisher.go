package ingest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/apache/pulsar-client-go/pulsar"
	pulsarlog "github.com/apache/pulsar-client-go/pulsar/log"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/survey"
)

// PublisherConfig says where and how a job publishes.
type PublisherConfig struct {
	// AdminURL may be empty. Only Probe uses it.
	URL, AdminURL string
	Security      PulsarSecurity
	// Compression is one of Compressions, or empty for the first.
	Compression string
	// Unbatched gives each message an entry of its own.
	Unbatched bool
	// Job names the producers, with its shard if it has one.
	Job   string
	Shard cdc.Shard
	// Reads, unless nil, is the job's source, to whose topics nothing may be published.
	Reads  *PulsarConfig
	Logger *slog.Logger
}

// Publisher opens topics for writing. It is safe for concurrent use.
type Publisher struct {
	config     PublisherConfig
	client     pulsar.Client
	admin      *admin
	handshakes *handshakes
	heard      *brokerNews
}

// NewPublisher does not connect yet.
func NewPublisher(config PublisherConfig) (*Publisher, error) {
	p := &Publisher{config: config, admin: newAdmin(&PulsarConfig{AdminURL: config.AdminURL, Security: config.Security}), heard: &brokerNews{}}
	p.handshakes = newHandshakes(config.URL, p.admin.credentials)
	p.heard.maxBytes.Store(defaultMaxMessageBytes)
	options := clientOptions(config.URL, p.handshakes, config.Logger)
	// An outlet's window bounds the memory. The client's own count would keep what a lost producer has held.
	options.Logger, options.MemoryLimitBytes = newsLogger{options.Logger, p.heard}, -1
	client, err := pulsar.NewClient(options)
	if err != nil {
		return nil, fault.Setupf("Pulsar url %q: %w", config.URL, err)
	}
	p.client = explainingClient{client, p.handshakes}
	return p, nil
}

// Close frees the connections.
func (p *Publisher) Close() {
	within(closeTimeout, p.client.Close)
	p.admin.client.CloseIdleConnections()
}

func (p *Publisher) producerName() string {
	if p.config.Shard.Count > 0 {
		return fmt.Sprintf("%s%s.%d", namePrefix, p.config.Job, p.config.Shard.Index)
	}
	return namePrefix + p.config.Job
}

// names is a result that needs no closing.
type names []string

func (names) Close() {}

// lookUp returns a topic's partitions, and has the broker create it if that is its custom.
func (p *Publisher) lookUp(ctx context.Context, topic string) ([]string, error) {
	found, err := acquire(ctx, func() (names, error) {
		return explain(p.handshakes, permission{"produce", topic}, func() (names, error) { return p.client.TopicPartitions(topic) })
	})
	if err != nil {
		return nil, p.judge(topic, err)
	}
	return found, nil
}

// judge marks the client's error about a topic.
func (p *Publisher) judge(topic string, err error) error {
	has := func(texts ...string) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(err.Error(), text) })
	}
	switch {
	case errors.Is(err, context.Canceled):
		return err
	case has("TopicNotFound", "Namespace not found", "Namespace does not exist", "Policies not found"):
		return fault.Setupf("topic %s does not exist, and the broker does not create it (%w); create it, or correct the sink's `topics`", topic, err)
	case has("TopicTerminated"):
		return fault.Setupf("topic %s is terminated, and takes no more messages; name another", topic)
	case has("IncompatibleSchema"):
		return fault.Setupf("topic %s takes only messages with a schema, and sidereal, like Flink SQL, sends none (%w); "+
			"turn off its namespace's schema validation, or name another topic", topic, err)
	case has("is already connected to topic"):
		return fault.Passing(fmt.Errorf("topic %s still has the producer %s, as of this job's last owner; if this lasts, another job "+
			"has the same `name`, and one of them needs another", topic, p.producerName()))
	}
	return classify(fmt.Errorf("publish to %s: %w", topic, err))
}

// Reads reports whether a source takes the messages of a topic or partition of that name.
func (c *PulsarConfig) Reads(name string) bool {
	topic := cdc.TopicOf(name)
	own, inNamespace := strings.CutPrefix(topic, topicScheme+c.Namespace+"/")
	return c.Pattern != nil && inNamespace && c.Pattern.MatchString(own) ||
		slices.ContainsFunc(c.Topics, func(read string) bool { return read == name || read == topic || cdc.TopicOf(read) == name })
}

// checkNotRead looks for the producer at the source's cluster, as two URLs do not tell whether they lead to one.
func (p *Publisher) checkNotRead(ctx context.Context, partition string) error {
	if p.config.Reads == nil || !p.config.Reads.Reads(partition) {
		return nil
	}
	source := newAdmin(p.config.Reads)
	defer source.client.CloseIdleConnections()
	var stats struct {
		Publishers []struct{ ProducerName string }
	}
	if err := source.get(ctx, topicPath(partition)+"/stats", &stats); err != nil && !errors.Is(err, errNotFound) {
		return err
	}
	for _, publisher := range stats.Publishers {
		if publisher.ProducerName == p.producerName() {
			return fault.Setupf("the job reads %s, which it also writes, so its messages would go round for ever; write to another topic", cdc.TopicOf(partition))
		}
	}
	return nil
}

// Probe reports whether a broker takes the credentials. It creates nothing, as no broker does for a partition's name.
func (p *Publisher) Probe(ctx context.Context, r *survey.Report, topic string) bool {
	subject := "the sink's Pulsar " + p.config.URL
	err := survey.Try(ctx, r, func(ctx context.Context) error {
		_, err := p.lookUp(ctx, cdc.TopicOf(topic)+"-partition-0")
		if err != nil && strings.Contains(err.Error(), "TopicNotFound") {
			return nil
		}
		return err
	})
	if r.Fail(subject, err, "start Pulsar, or correct `sinks.pulsar.url`") {
		return false
	}
	r.Add(survey.OK, subject, "answers, and takes the credentials", "")
	return true
}

// ProbeTopic reports whether a topic exists.
func (p *Publisher) ProbeTopic(ctx context.Context, r *survey.Report, topic string) {
	subject := "topic " + topic
	if p.config.AdminURL == "" {
		r.Add(survey.Unchecked, subject, "whether it exists is not known without the admin API", "set `sinks.pulsar.admin_url`")
		return
	}
	partitions, err := survey.Ask(ctx, r, func(ctx context.Context) ([]*cdc.Partition, error) { return p.admin.partitionsOf(ctx, topic) })
	switch {
	case errors.Is(err, errNotFound):
		r.Add(survey.Warning, subject, "it does not exist, so the job needs the broker to create it", "create it, with the partitions and the retention that its readers need")
	case err != nil:
		r.Add(survey.Unchecked, subject, "whether it exists is not known: "+err.Error(), "correct `sinks.pulsar.admin_url`, which only check uses")
	default:
		r.Add(survey.OK, subject, "the job would write to its "+survey.Count(len(partitions), "partition"), "")
	}
}

const defaultMaxMessageBytes = 5 << 20

// brokerNews is what the client tells only its logger.
type brokerNews struct {
	// maxBytes is the limit of the broker that was last connected to.
	maxBytes atomic.Int64
	// sending holds the outlets that wait for receipts.
	sending sync.Map
}

// refused notes a broker's answer. The client does not say whose message it was, and fails none. So unless just one
// outlet waits, the one that is meant finds out by its time limit.
func (n *brokerNews) refused(answer string) {
	var waiting []*Outlet
	for outlet := range n.sending.Range {
		outlet.(*Outlet).refusal.Store(&answer)
		waiting = append(waiting, outlet.(*Outlet))
	}
	if len(waiting) == 1 {
		waiting[0].end(errNotStored)
	}
}

type newsLogger struct {
	pulsarlog.Logger
	news *brokerNews
}

func (l newsLogger) SubLogger(fields pulsarlog.Fields) pulsarlog.Logger {
	return newsLogger{l.Logger.SubLogger(fields), l.news}
}

// Debug passes nothing on. The client calls it for each message, with the payload.
func (l newsLogger) Debug(args ...any) {
	if len(args) == 2 && args[0] == "Got MaxMessageSize from handshake response:" {
		if bytes, ok := args[1].(int32); ok {
			l.news.maxBytes.Store(int64(bytes))
		}
	}
}

func (l newsLogger) Warnf(format string, args ...any) {
	if strings.HasPrefix(format, "Received send error from server") && len(args) == 2 {
		l.news.refused(fmt.Sprintf("%v: %v", args...))
	}
	l.Logger.Warnf(format, args...)
}
