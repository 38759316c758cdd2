// Package ingest provides the sources of messages, Pulsar and files, each with its commit log.
package ingest

import (
	"cmp"
	"context"
	"log/slog"
	"regexp"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	pulsarlog "github.com/apache/pulsar-client-go/pulsar/log"
	"golang.org/x/sync/semaphore"

	"sidereal/cdc"
	"sidereal/ingest/internal/envelope"
	"sidereal/internal/fault"
)

// operationTimeout bounds each call to the broker.
const operationTimeout = 15 * time.Second

// maxConnections bounds those of one source to one broker.
const maxConnections = 16

// namePrefix starts the names of subscriptions and commit logs.
const namePrefix = "sidereal-"

// PulsarConfig describes a job's topics.
type PulsarConfig struct {
	URL, AdminURL string
	Security      PulsarSecurity
	// Topics are full names, as in persistent://public/default/orders.
	Topics []string
	// Pattern, if set, adds the topics of Namespace whose own name it matches.
	Pattern *regexp.Regexp
	// Namespace is tenant/name. The commit log lives there.
	Namespace string
	// Job names the subscription and the commit log.
	Job string
	// Lease, unless 0, is how long the subscriptions last after each Discover. Any job's Discover deletes those that have expired.
	Lease time.Duration
	// LetterTopic, a full name, takes the dead letters in place of the job's own topic.
	LetterTopic string
	// QueueBytes is the memory for messages that are received but not yet read.
	QueueBytes int
	// Parallelism is how many readers may be busy at once, and 0 for the default. See Readers.
	Parallelism int
	// AcceptLoss turns the errors for messages that Pulsar has dropped into warnings.
	AcceptLoss bool
	// Verbatim gives each message its Envelope, and leaves its payload whole, whatever its schema.
	Verbatim bool
	// Envelopes gives each message its Envelope, but for the schema, and changes nothing else.
	Envelopes bool
	Logger    *slog.Logger
}

// Readers returns Parallelism, whose default is half of the cores: the client, decoding and loading keep two busy for each.
func (c *PulsarConfig) Readers() int { return cmp.Or(c.Parallelism, max(1, runtime.GOMAXPROCS(0)/2)) }

type pulsarSource struct {
	PulsarConfig
	client  pulsar.Client
	guard   discardGuard
	admin   *admin
	schemas *schemaCache
	// cursors counts the partitions that are being read, which share QueueBytes, and readers what reads them.
	cursors, readers atomic.Int64
	// busy counts the cursors of a crowd that have started with more than the least queue, and are still behind.
	busy atomic.Int64
	// subscribing has a place per consumer that is being opened. All at once, they would fetch faster than
	// their readers can take or shed.
	subscribing *semaphore.Weighted
	steady      steadiness
	warnings    warnings
	letters     letterProducer
}

// NewPulsar returns the source of a job that reads Pulsar topics. It does not connect yet.
func NewPulsar(config PulsarConfig) (cdc.Source, error) {
	admin := newAdmin(&config)
	handshakes := newHandshakes(config.URL, admin.credentials)
	options := clientOptions(config.URL, handshakes, config.Logger)
	guard := discardGuard{Logger: options.Logger, consumers: &sync.Map{}}
	if config.Verbatim || config.Envelopes {
		guard.Logger = envelope.Tap{Logger: guard.Logger}
	}
	// The client unpacks all messages of a connection on one goroutine.
	options.Logger, options.MaxConnectionsPerBroker = guard, min(config.Readers(), maxConnections)
	client, err := pulsar.NewClient(options)
	if err != nil {
		return nil, fault.Setupf("Pulsar url %q: %w", config.URL, err)
	}
	client = explainingClient{client, handshakes}
	return &pulsarSource{PulsarConfig: config, client: client, guard: guard, subscribing: semaphore.NewWeighted(crowd / 2), admin: admin, schemas: &schemaCache{admin: admin}}, nil
}

// clientOptions are those that a source and a publisher share.
func clientOptions(url string, handshakes *handshakes, logger *slog.Logger) pulsar.ClientOptions {
	return pulsar.ClientOptions{
		URL:                url,
		ListenerName:       handshakes.credentials.ListenerName,
		TLSConfig:          handshakes.credentials.TLS.Config(),
		Authentication:     handshakes.provider(),
		OperationTimeout:   operationTimeout,
		ConnectionTimeout:  operationTimeout / 3,
		Logger:             handshakeLogger{Logger: clientLogger(logger), handshakes: handshakes},
		MetricsCardinality: pulsar.MetricsCardinalityNone,
	}
}

func (s *pulsarSource) subscription() string { return namePrefix + s.Job }

func (s *pulsarSource) Close() error {
	within(closeTimeout, s.client.Close)
	s.admin.client.CloseIdleConnections()
	return nil
}

// clientLogger is silent unless the log is at debug level, as even the fields of a line that is not written cost much.
func clientLogger(logger *slog.Logger) pulsarlog.Logger {
	if !logger.Enabled(context.Background(), slog.LevelDebug) {
		return pulsarlog.DefaultNopLogger()
	}
	return pulsarlog.NewLoggerWithSlog(slog.New(clientLogHandler{logger.Handler()}))
}

// clientLogHandler shows the Pulsar client's warnings at debug level. What matters comes back as errors.
type clientLogHandler struct{ slog.Handler }

func (h clientLogHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, slog.LevelDebug)
}

func (h clientLogHandler) Handle(ctx context.Context, record slog.Record) error {
	record.Level, record.Message = slog.LevelDebug, "Pulsar client: "+record.Message
	return h.Handler.Handle(ctx, record)
}

func (h clientLogHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return clientLogHandler{h.Handler.WithAttrs(attrs)}
}
