// Package starrocks applies changes to StarRocks tables by Stream Load.
//
// A batch (prepare.go) is taken table by table (part.go). The target is described (describe.go), created
// (create.go) or altered (evolution.go, alter.go) over MySQL (catalog.go, queryport.go), and the changes are
// bound to its columns (binding.go, expression.go, fixed.go), checked (values.go) and folded to one operation per key.
// Each load is streamed (body.go, writer.go, upload.go), with what it needs of the stored rows (stored.go),
// in a transaction (transaction.go) or as a plain load (streamload.go), within a budget (budget.go). A row
// that the server rejects is tracked down (rejected.go).
//
// A Scanner reads a table (scan.go). It gets a plan from an FE (scanplan.go), and the tablets from the BEs (scanread.go)
// or, with a BITMAP, over MySQL (scansql.go).
package starrocks

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"sidereal/cdc"
	"sidereal/internal/tlsclient"
)

// Config says where and how to load.
type Config struct {
	// LoadURLs are the FEs' HTTP addresses, and QueryAddrs their MySQL host:port. Each is tried in turn.
	LoadURLs, QueryAddrs []string
	User, Password       string
	Database             string
	// TLS serves https URLs, and the MySQL port if QueryTLS is set.
	TLS      tlsclient.Settings
	QueryTLS bool
	// AllowHTTPRedirect lets a call that began over https go on over http, with its password and rows.
	AllowHTTPRedirect bool
	// LabelPrefix starts every label. It consists of letters, digits, '-' and '_'.
	LabelPrefix string
	// AtLeastOnce uses plain Stream Load in place of transactions.
	AtLeastOnce bool
	// JSON sends every body as JSON. Otherwise it is CSV wherever CSV carries every value.
	JSON bool
	// TimeZone is that of the functions in load expressions. The empty one is UTC, and ServerZone the server's default.
	TimeZone string
	// LoadTimeout bounds one load. PreparedTimeout is how long a prepared one waits for its commit.
	LoadTimeout, PreparedTimeout time.Duration
	// MaxLoadsPerSecond and MaxOpenTransactions leave room for the cluster's other users. 0 is no limit.
	MaxLoadsPerSecond, MaxOpenTransactions int
	// TableProperties are given to the tables that the sink creates.
	TableProperties map[string]string
	// NeverCreates stops at a table that is missing.
	NeverCreates bool
	// FirstStart is carried out by RunFirstStart, and not by the sink.
	FirstStart FirstStart
	Logger     *slog.Logger
	// Section is where a config has these settings, for errors to name. The default is sinks.starrocks.
	Section string
}

func (c Config) section() string { return cmp.Or(c.Section, "sinks.starrocks") }

// ServerZone is a Config.TimeZone.
const ServerZone = "server"

type sink struct {
	Config
	client  *client
	catalog *catalog
	budget  atomic.Pointer[budget]
	// batches holds the *progress of each batch that is being prepared, by id.
	batches sync.Map
}

// NewSink returns a sink that does not connect until it is opened.
func NewSink(config Config) (cdc.Sink, error) {
	catalog, err := newCatalog(config)
	if err != nil {
		return nil, err
	}
	s := &sink{Config: config, client: newClient(config), catalog: catalog}
	s.budget.Store(newBudget(config))
	return s, nil
}

func (s *sink) Open(ctx context.Context, declared []*cdc.Table, identities cdc.Identities) error {
	// What was held in an earlier term is the next owner's to settle, like the tokens of another process.
	s.batches.Clear()
	s.budget.Store(newBudget(s.Config))
	if err := s.catalog.open(ctx, identities); err != nil {
		return err
	}
	// Asking after a label that nobody uses proves the address and the account.
	if _, err := s.state(ctx, s.LabelPrefix); err != nil {
		return err
	}
	for _, table := range declared {
		if err := s.catalog.check(ctx, table); err != nil {
			return err
		}
	}
	return nil
}

// label returns a batch's n-th label. The numbers are dense, so that Abandon can find them.
func (s *sink) label(batchID string, n int) string {
	return fmt.Sprintf("%s-%s-%d", s.LabelPrefix, batchID, n)
}

// abandonProbes is how many labels in a row must be unknown for Abandon to conclude that no later one
// is known. Some are taken but never begun, or forgotten in a restart.
const abandonProbes = 2 * parallelLoads

func (s *sink) Abandon(ctx context.Context, batchID string) error {
	taken := 0
	if p, ours := s.batches.LoadAndDelete(batchID); ours {
		taken = int(p.(*progress).labels.Load())
	}
	defer s.budget.Load().release(batchID)
	for n, unknown := 0, 0; n < taken || unknown < abandonProbes; n++ {
		label := s.label(batchID, n)
		state, err := s.state(ctx, label)
		if err != nil {
			return err
		}
		if unknown++; state != stateUnknown {
			unknown = 0
		}
		if state == statePrepare || state == statePrepared {
			if err := s.rollBack(ctx, label); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sink) Close() error {
	s.client.http.CloseIdleConnections()
	_ = s.catalog.db.pool.Close() // it fails to take leave on a connection that has broken, which loses nothing
	return nil
}
