// Package starrocks applies changes to StarRocks tables by Stream Load.
//
// A table's changes are bound to the target's columns (binding.go), checked (values.go), folded to one
// operation per key and streamed as a body (body.go, format.go), in a transaction (transaction.go) or a
// plain load (streamload.go). Tables are described and changed over MySQL (catalog.go, ddl.go, queryport.go).
package starrocks

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"sidereal/cdc"
)

// parallelLoads is how many of a batch's tables are loaded at once.
const parallelLoads = 4

// Config says where and how to load.
type Config struct {
	// LoadURLs are the FEs' HTTP addresses, and QueryAddrs their MySQL host:port. Each is tried in turn.
	LoadURLs, QueryAddrs []string
	User, Password       string
	Database             string
	// LabelPrefix starts every label. It consists of letters, digits, '-' and '_'.
	LabelPrefix string
	// AtLeastOnce uses plain Stream Load in place of transactions.
	AtLeastOnce bool
	// JSON sends every body as JSON. Otherwise it is CSV wherever CSV carries every value.
	JSON bool
	// LoadTimeout bounds one load. PreparedTimeout is how long a prepared one waits for its commit.
	LoadTimeout, PreparedTimeout time.Duration
	// TableProperties are given to the tables that the sink creates.
	TableProperties map[string]string
	Logger          *slog.Logger
}

type sink struct {
	Config
	client  *client
	catalog *catalog
	// batches holds the *progress of each batch that is being prepared, by id.
	batches sync.Map
}

// NewSink returns a sink that does not connect until it is opened.
func NewSink(config Config) (cdc.Sink, error) {
	catalog, err := newCatalog(config)
	if err != nil {
		return nil, err
	}
	return &sink{Config: config, client: newClient(config), catalog: catalog}, nil
}

func (s *sink) Open(ctx context.Context, declared []*cdc.Table, identities cdc.Identities) error {
	s.batches.Clear()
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

// progress is how far a batch has come, so that another try repeats only what failed.
type progress struct {
	loads []*load
	// labels counts the labels that have been taken.
	labels atomic.Int64
}

// load is one table's part of a batch.
type load struct {
	table string
	body  *body
	// label is empty until the first try. unsettled is set while it may name an open transaction
	// that is not going to be committed.
	label     string
	unsettled bool
	finished  bool
	token     cdc.Token
}

// label returns a batch's n-th label. The numbers are dense, so that Abandon can find them.
func (s *sink) label(batchID string, n int) string {
	return fmt.Sprintf("%s-%s-%d", s.LabelPrefix, batchID, n)
}

func (s *sink) Prepare(ctx context.Context, batch *cdc.Batch) ([]cdc.Token, error) {
	stored, _ := s.batches.LoadOrStore(batch.ID, &progress{loads: make([]*load, len(batch.Tables))})
	p := stored.(*progress)
	// Every table is checked before any is loaded.
	for i, changes := range batch.Tables {
		if p.loads[i] == nil {
			p.loads[i] = &load{table: changes.Table.Name}
		}
		if err := s.plan(ctx, p.loads[i], changes); err != nil {
			return nil, err
		}
	}
	nextLabel := func() string { return s.label(batch.ID, int(p.labels.Add(1))-1) }
	var loads errgroup.Group
	loads.SetLimit(parallelLoads)
	// No load starts after one has failed, so an outage leaves few labels taken but not begun.
	var failed, atCap atomic.Bool
	for _, l := range p.loads {
		loads.Go(func() error {
			if l.finished || failed.Load() {
				return nil
			}
			err := s.send(ctx, l, nextLabel)
			if err != nil {
				failed.Store(true)
			}
			if errors.Is(err, errTooManyTransactions) {
				atCap.Store(true)
			}
			return err
		})
	}
	if err := loads.Wait(); err != nil {
		if atCap.Load() {
			s.release(ctx, p)
		}
		return nil, err
	}
	s.batches.Delete(batch.ID)
	var tokens []cdc.Token
	for _, l := range p.loads {
		if !s.AtLeastOnce {
			tokens = append(tokens, l.token)
		}
	}
	return tokens, nil
}

// plan makes a load's body, unless the one from the last try still fits the table.
func (s *sink) plan(ctx context.Context, l *load, changes *cdc.Changes) error {
	if l.finished {
		return nil
	}
	binding, err := s.catalog.bind(ctx, changes.Table)
	if err != nil || l.body != nil && l.body.binding == binding {
		return err
	}
	l.body, err = newBody(binding, changes, s.JSON)
	return err
}

func (s *sink) send(ctx context.Context, l *load, nextLabel func() string) (err error) {
	if s.AtLeastOnce {
		err = s.streamLoad(ctx, l, nextLabel)
	} else {
		err = s.prepareTransaction(ctx, l, nextLabel)
	}
	if err == nil {
		l.finished = true
		return nil
	}
	if errors.As(err, new(*refusal)) {
		s.catalog.doubt(l.table)
	}
	if errors.Is(err, errKeyTooLong) {
		return l.body.blameLongestKey(err)
	}
	return fmt.Errorf("load %s.%s (%s): %w", s.Database, l.table, l.body.describe(), err)
}

// release rolls back a batch's prepared transactions. At the cap on running transactions, batches that
// each held some would wait for each other for ever.
func (s *sink) release(ctx context.Context, p *progress) {
	for _, l := range p.loads {
		if l.finished && !s.AtLeastOnce {
			l.finished, l.unsettled = false, true
			_ = s.rollBackUnsettled(ctx, l) // or else the next try does
		}
	}
}

// abandonProbes is how many labels in a row must be unknown for Abandon to conclude that no later one
// is known. Some are taken but never begun, or forgotten in a restart.
const abandonProbes = 2 * parallelLoads

func (s *sink) Abandon(ctx context.Context, batchID string) error {
	taken := 0
	if p, ours := s.batches.LoadAndDelete(batchID); ours {
		taken = int(p.(*progress).labels.Load())
	}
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
	return s.catalog.db.pool.Close()
}
