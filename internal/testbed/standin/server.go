// Package standin is a strict stand-in for a StarRocks cluster, for tests. It speaks Stream Load, the
// transaction API, MySQL and the Thrift scan service on 127.0.0.1, refuses and corrupts where the server does, and
// takes scripted faults.
//
// A load travels frontend.go, backend*.go, internal/load, transactions.go, internal/storage. A statement travels
// mysql.go, internal/sqlparse, then statements.go or query.go. A scan travels scan_plan.go, then scan_service.go,
// scanner.go and internal/tablets. One lock guards the cluster's state; bodies are read and parsed, batches made,
// and hooks called, outside it. docs/starrocks-stand-in.md says what is and is not modelled.
package standin

import (
	"cmp"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"
)

// Options configures a Server. The zero value is a shared-nothing cluster with default settings.
type Options struct {
	// User (default root) and Password are the only account.
	User, Password string
	// FEs is the number of FE HTTP listeners (default 2). The first leads.
	FEs int
	// BEs is the number of BEs that hold tablets and serve scans (default 1). They are numbered from 0.
	// Loads go to one HTTP listener, however many there are.
	BEs int
	// AdvertiseElsewhere has plans name each BE by a port that hangs up on everyone. See ScanAddrMapping.
	AdvertiseElsewhere bool
	// HTTPPort (of the first FE), QueryPort and BEPort fix a port; zero takes any.
	HTTPPort, QueryPort, BEPort int
	// RedirectAcrossHosts names the BE "localhost", so that a client must resend its credentials on purpose.
	RedirectAcrossHosts bool
	// TLS is offered on the MySQL port, and gives each FE an https port beside its http one. As on a real
	// cluster, the BE has none and every redirect is to http.
	TLS *tls.Config

	// MaxVersions (default 1000) is how many commits a table takes between compactions.
	MaxVersions int
	// CompactionInterval (default 1 s) is how often every table's version count falls back to zero.
	CompactionInterval time.Duration
	// MaxRunningTxns (default 1000) caps the unfinished transactions of a database.
	MaxRunningTxns int
	// LabelKeepMax (default 1000) is how many labels a database remembers. The oldest finished ones go at
	// once, which is the earliest that a real cleaning pass could take them.
	LabelKeepMax int
	// PublishTimeout, if set, caps how long a commit waits to become visible. See SetPublishDelay.
	PublishTimeout time.Duration
	// MaxJSONBytes (default 100 MiB) and MaxBodyBytes (default 10 GiB) cap the bodies of a transaction.
	MaxJSONBytes, MaxBodyBytes int64
	// AlterDelay (default 50 ms) is the least time that a schema change takes.
	AlterDelay time.Duration

	// SharedData applies the deletes of a load after its upserts, and allows more characters in column names.
	SharedData bool
	// TxnLoadIgnoresCSVOptions makes the transaction API ignore enclose, escape, trim_space and skip_header,
	// as a 3.x revision does.
	TxnLoadIgnoresCSVOptions bool
	// OldInformationSchema describes columns as an early 3.x revision does: no nullability, no defaults, and
	// "unknown" for nested and binary types.
	OldInformationSchema bool
	// EmptyPlanFails refuses to plan the scan of a table that was never loaded, as early 3.1 and 3.2 releases do.
	EmptyPlanFails bool
	// Version (default "4.0.0-standin") is what current_version() returns. It changes no behaviour.
	Version string

	// DiscardRows is for benchmarks: the protocol is whole, but rows are only counted. See LoadedRows.
	DiscardRows bool
	// CopyBodies, if set, is called at a transaction's first body. The writer gets a copy of all its bodies.
	CopyBodies func(label string, header http.Header) io.Writer
	// DiscardAppends is for long runs: only OnCommit sees the rows of a duplicate-key table, which stays empty.
	DiscardAppends bool
}

func (o Options) withDefaults() Options {
	o.User = cmp.Or(o.User, "root")
	o.FEs = cmp.Or(o.FEs, 2)
	o.BEs = cmp.Or(o.BEs, 1)
	o.MaxVersions = cmp.Or(o.MaxVersions, 1000)
	o.CompactionInterval = cmp.Or(o.CompactionInterval, time.Second)
	o.MaxRunningTxns = cmp.Or(o.MaxRunningTxns, 1000)
	o.LabelKeepMax = cmp.Or(o.LabelKeepMax, 1000)
	o.MaxJSONBytes = cmp.Or(o.MaxJSONBytes, 100<<20)
	o.MaxBodyBytes = cmp.Or(o.MaxBodyBytes, 10<<30)
	o.AlterDelay = cmp.Or(o.AlterDelay, 50*time.Millisecond)
	o.Version = cmp.Or(o.Version, "4.0.0-standin")
	return o
}

// Server is a running stand-in. Its methods are safe for concurrent use, also from a hook.
type Server struct {
	options   Options
	frontends []*node
	// https holds the FEs' TLS listeners, which faults leave alone.
	https   []*node
	backend *node
	mysql   *node
	scanBEs []*scanBE

	closing   chan struct{}
	closeOnce sync.Once
	clock     sync.WaitGroup

	// delivery keeps OnCommit calls in commit order. It is taken before mu.
	delivery sync.Mutex

	mu        sync.Mutex
	lastID    int64
	leader    int
	databases map[string]*database
	// grants is nil while the account has the role root.
	grants []Grant
	// publishing holds the COMMITTED transactions in commit order.
	publishing   []*transaction
	publishDelay time.Duration
	// streams holds the BE's side of open transactions, by label alone as on a real BE.
	streams     map[string]*stream
	errorLogs   map[string]string
	hook        func(Call) Action
	onCommit    func(Commit)
	undelivered []*transaction
	// plans holds every plan by its opaque form. They never expire: a real one needs nothing of the FE.
	plans      map[string]*scanPlan
	plannedSQL []string
	scans      []*Scan
}

// Start starts a cluster with no databases.
func Start(options Options) (*Server, error) {
	s := &Server{
		options:   options.withDefaults(),
		closing:   make(chan struct{}),
		lastID:    10000,
		databases: map[string]*database{},
		streams:   map[string]*stream{},
		errorLogs: map[string]string{},
		plans:     map[string]*scanPlan{},
	}
	s.backend = newHTTPNode(options.BEPort, s.backendRoutes())
	s.mysql = &node{port: options.QueryPort, serve: s.serveMySQL}
	for i := range max(1, s.options.FEs) {
		s.frontends = append(s.frontends, newHTTPNode(0, s.frontendRoutes(i)))
		if options.TLS != nil {
			s.https = append(s.https, newHTTPSNode(options.TLS, s.frontendRoutes(i)))
		}
	}
	s.frontends[0].port = options.HTTPPort
	for i := range max(1, s.options.BEs) {
		s.scanBEs = append(s.scanBEs, s.newScanBE(i))
	}

	var err error
	for _, n := range s.nodes() {
		err = errors.Join(err, n.start())
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	s.clock.Go(s.runClock)
	return s, nil
}

func (s *Server) nodes() []*node {
	nodes := slices.Concat([]*node{s.backend, s.mysql}, s.frontends, s.https)
	for _, be := range s.scanBEs {
		nodes = append(nodes, be.service, be.advertised)
	}
	return nodes
}

// Close stops the listeners and closes every connection. It does not wait for a hook that blocks.
func (s *Server) Close() {
	s.closeOnce.Do(func() { close(s.closing) })
	for _, n := range s.nodes() {
		n.stop()
	}
	s.clock.Wait()
}

// LoadURLs returns the base URL of each FE.
func (s *Server) LoadURLs() []string {
	urls := make([]string, len(s.frontends))
	for i, frontend := range s.frontends {
		urls[i] = "http://" + frontend.address()
	}
	return urls
}

// QueryAddr returns the host and port of the MySQL listener.
func (s *Server) QueryAddr() string { return s.mysql.address() }

// runClock does what the cluster's daemons do: expire, publish, change schemas and compact.
func (s *Server) runClock() {
	tick, compaction := time.NewTicker(10*time.Millisecond), time.NewTicker(s.options.CompactionInterval)
	defer tick.Stop()
	defer compaction.Stop()
	for {
		select {
		case <-s.closing:
			return
		case <-compaction.C:
			s.Compact()
		case now := <-tick.C:
			s.mu.Lock()
			s.expire(now)
			s.collectScanners(func(c *scanner) bool { return c.idle(now) })
			s.publish()
			s.advanceSchemaChanges(now)
			s.mu.Unlock()
		}
	}
}

// locked runs f under the server's lock.
func locked[T any](s *Server, f func() T) T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return f()
}

func (s *Server) nextID() int64 {
	s.lastID++
	return s.lastID
}
