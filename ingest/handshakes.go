package ingest

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/auth"
	pulsarlog "github.com/apache/pulsar-client-go/pulsar/log"

	"sidereal/internal/fault"
	"sidereal/internal/tlsclient"
)

// handshakes learns why connections to brokers fail. The client tells only its logger: it tries again until the
// operation's time is up, and then returns "connection error", for a bad token as for a broker that is down.
type handshakes struct {
	credentials *credentials
	peer        *tlsclient.Peer
	useTLS      bool
	// accepted is set once a broker has taken the credentials.
	accepted atomic.Bool
	// permitted holds each permission that a broker has honoured.
	permitted sync.Map

	mutex sync.Mutex
	// last is the latest failure, and lastAt its time.
	last   error
	lastAt time.Time
	next   *refusal
}

// refusal is a failure that trying again at once cannot mend. err is set before came is closed.
type refusal struct {
	came chan struct{}
	err  error
}

func newHandshakes(url string, credentials *credentials) *handshakes {
	return &handshakes{
		credentials: credentials, useTLS: strings.HasPrefix(url, "pulsar+ssl:"), next: &refusal{came: make(chan struct{})},
		peer: &tlsclient.Peer{
			Settings: credentials.TLS, Section: credentials.section() + ".tls",
			UsePlain: "give the broker's TLS port (usually 6651) in `url`, or write pulsar://",
			UseTLS:   "write pulsar+ssl:// in `url`",
		},
	}
}

func (h *handshakes) provider() auth.Provider {
	switch {
	case h.credentials.usesToken():
		return lazyProvider{auth.NewAuthenticationTokenFromSupplier(func() (string, error) { return h.credentials.token(context.Background()) })}
	case h.credentials.TLS.CertFile != "":
		// This only names the method. The certificate comes from the TLS config.
		return auth.NewAuthenticationFromTLSCertSupplier(func() (*tls.Certificate, error) { return nil, nil })
	}
	return auth.NewAuthDisabled()
}

// lazyProvider gets no token before the first connection, so that an issuer that is down is waited for.
type lazyProvider struct{ auth.Provider }

func (lazyProvider) Init() error { return nil }

// note records a failure, and if it is a refusal ends the calls in flight.
func (h *handshakes) note(err error, isRefusal bool) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.last, h.lastAt = err, time.Now()
	if isRefusal {
		h.next.err = err
		close(h.next.came)
		h.next = &refusal{came: make(chan struct{})}
	}
}

// A broker answers a ping also before the handshake.
var pingFrame, pongFrame = []byte("\x00\x00\x00\x09\x00\x00\x00\x05\x08\x12\x92\x01\x00"), []byte("\x00\x00\x00\x09\x00\x00\x00\x05\x08\x13")

func (h *handshakes) broke(address string, err error) {
	speaksPulsar := func(connection net.Conn) bool { return tlsclient.Replies(connection, pingFrame, pongFrame) }
	cause := h.peer.Diagnose(context.Background(), address, h.useTLS, err, speaksPulsar)
	// Netty's OpenSSL engine has only this alert for a client certificate that it does not trust.
	if cause == nil && h.peer.CertFile != "" && strings.HasSuffix(err.Error(), "remote error: tls: internal error") {
		cause = h.peer.IdentityRefused(address, "internal error")
	}
	if cause != nil {
		h.note(h.credentials.markConnection(&h.accepted, cause), true)
	} else {
		h.note(fault.Passing(fmt.Errorf("connect to %s: %s", address, err.Error())), false)
	}
}

// turnedAway takes the text of a broker's error, whose code the client does not log.
func (h *handshakes) turnedAway(address, reason string) {
	h.peer.Answered(address)
	if lower := strings.ToLower(reason); strings.Contains(lower, "authenticat") || strings.Contains(lower, "anonymous role") {
		h.note(h.credentials.refused(&h.accepted, address+": "+reason, h.peer), true)
	} else {
		h.note(fault.Passing(fmt.Errorf("%s refuses the connection: %s", address, reason)), false)
	}
}

// handshakeLogger poses as the client's logger. address is set in that of a connection.
type handshakeLogger struct {
	pulsarlog.Logger
	*handshakes
	address string
}

func (l handshakeLogger) SubLogger(fields pulsarlog.Fields) pulsarlog.Logger {
	if remote, ok := fields["remote_addr"].(*url.URL); ok {
		l.address = remote.Host
	}
	if l.Logger = l.Logger.SubLogger(fields); l.address == "" {
		return l.Logger
	}
	return l
}

func (l handshakeLogger) Info(args ...any) {
	if len(args) == 1 && args[0] == "Connection is ready" {
		l.peer.Answered(l.address)
		l.accepted.Store(true)
	}
	l.Logger.Info(args...)
}

func (l handshakeLogger) Warnf(format string, args ...any) {
	if strings.HasPrefix(format, "Failed to establish connection with broker") {
		l.turnedAway(l.address, fmt.Sprint(args...))
	}
	l.Logger.Warnf(format, args...)
}

func (l handshakeLogger) WithError(err error) pulsarlog.Entry {
	return handshakeEntry{l.Logger.WithError(err), l, err}
}

type handshakeEntry struct {
	pulsarlog.Entry
	connection handshakeLogger
	err        error
}

func (e handshakeEntry) Warn(args ...any) {
	switch fmt.Sprint(args...) {
	case "Failed to connect to broker.", "Failed to perform initial handshake":
		e.connection.broke(e.connection.address, e.err)
	case "Failed to load auth credentials":
		e.connection.note(e.err, true)
	}
	e.Entry.Warn(args...)
}

// explainingClient replaces the client's "connection error" with its cause.
type explainingClient struct {
	pulsar.Client
	handshakes *handshakes
}

func (c explainingClient) CreateProducer(options pulsar.ProducerOptions) (pulsar.Producer, error) {
	return explain(c.handshakes, permission{"produce", options.Topic}, func() (pulsar.Producer, error) { return c.Client.CreateProducer(options) })
}

func (c explainingClient) Subscribe(options pulsar.ConsumerOptions) (pulsar.Consumer, error) {
	return explain(c.handshakes, permission{"consume", options.Topic}, func() (pulsar.Consumer, error) { return c.Client.Subscribe(options) })
}

func (c explainingClient) CreateReader(options pulsar.ReaderOptions) (pulsar.Reader, error) {
	return explain(c.handshakes, permission{"consume", options.Topic}, func() (pulsar.Reader, error) { return c.Client.CreateReader(options) })
}

type permission struct{ action, topic string }

// judge takes the outcome of using a permission. A broker that cannot read its permissions, as while it shuts down,
// denies with the same code, and the client often drops the text. So one that has been honoured is waited for.
func (h *handshakes) judge(used permission, err error) error {
	if err == nil {
		h.permitted.Store(used, nil)
	} else if _, honoured := h.permitted.Load(used); honoured && isDenial(err) {
		return fault.Passing(fmt.Errorf("%w; if this lasts, grant the role %s on the topic again", err, used.action))
	} else if listener := h.credentials.ListenerName; listener != "" && strings.Contains(err.Error(), "ServiceNotReady") {
		// The client drops the broker's words, and one that is starting gives the same code.
		return fmt.Errorf("%w; if this lasts, the brokers advertise no listener %q, so correct `%s.listener_name`", err, listener, h.credentials.section())
	}
	return err
}

func explain[T interface{ Close() }](h *handshakes, needs permission, open func() (T, error)) (T, error) {
	start := time.Now()
	h.mutex.Lock()
	refused := h.next
	h.mutex.Unlock()
	handle, opened, err := race(refused.came, open)
	if !opened {
		return handle, refused.err
	} else if err == nil || !strings.Contains(err.Error(), "connection error") {
		return handle, h.judge(needs, err)
	}
	// The client closes a connection before it logs why, so the reason may still be on its way.
	select {
	case <-refused.came:
		return handle, refused.err
	case <-time.After(reasonDelay):
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.lastAt.After(start) {
		err = h.last
	}
	return handle, err
}

const reasonDelay = 200 * time.Millisecond
