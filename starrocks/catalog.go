package starrocks

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"sidereal/cdc"
	"sidereal/internal/pulse"
)

const (
	// describeInterval is how long a table's description is trusted, and so how soon a replaced table is
	// noticed. It is longer among so many tables that descriptions would come closer than describeSpacing.
	describeInterval = 30 * time.Second
	describeSpacing  = 100 * time.Millisecond
	// The pauses between two looks at something that takes a while. All tables share pollsPerSecond.
	firstPollPause = 100 * time.Millisecond
	lastPollPause  = 2 * time.Second
	pollsPerSecond = 50
)

// catalog reads and changes the definitions of tables, over MySQL.
type catalog struct {
	Config
	db      *queryPort
	session atomic.Pointer[session]
	// tables holds a *tableState by name.
	tables     sync.Map
	tableCount atomic.Int64
	polls      *rate.Limiter
}

// session is what the last Open was given and found.
type session struct {
	identities cdc.Identities
	version    version
}

type tableState struct {
	mutex     sync.Mutex
	binding   *binding
	described time.Time
	// warned is set once the log has said that rows are left out.
	warned atomic.Bool
}

// lock may have to wait for a schema change that another loop is seeing through.
func (s *tableState) lock(ctx context.Context) {
	defer pulse.Wait(ctx)()
	s.mutex.Lock()
}

func newCatalog(config Config) (*catalog, error) {
	db, err := newQueryPort(config)
	if err != nil {
		return nil, err
	}
	return &catalog{Config: config, db: db, polls: rate.NewLimiter(pollsPerSecond, pollsPerSecond)}, nil
}

func (c *catalog) open(ctx context.Context, identities cdc.Identities) error {
	c.tables.Clear()
	c.tableCount.Store(0)
	if err := checkPathName("database", c.Database); err != nil {
		return err
	}
	versions, err := c.db.query(ctx, "ask StarRocks for its version", "SELECT current_version() AS version")
	if err != nil {
		return err
	}
	opened := &session{identities: identities}
	for _, row := range versions {
		opened.version = parseVersion(row["version"])
	}
	c.session.Store(opened)
	// An account may load into a database that it could not create.
	what := "open StarRocks database " + c.Database
	found, err := c.db.query(ctx, what, "SELECT SCHEMA_NAME FROM information_schema.schemata WHERE SCHEMA_NAME = ?", c.Database)
	if err != nil || len(found) > 0 || c.NeverCreates {
		return err
	}
	return c.db.exec(ctx, what, "CREATE DATABASE IF NOT EXISTS "+quote(c.Database))
}

// checkIdentity fails for a table that was dropped or replaced.
func (c *catalog) checkIdentity(ctx context.Context, table string) error {
	described, err := c.describe(ctx, table)
	if described == nil {
		return err
	}
	return c.session.Load().identities.Check(ctx, c.identityName(table), described.id)
}

func (c *catalog) identityName(table string) string {
	return "StarRocks table " + c.Database + "." + table
}

func (c *catalog) stateOf(table string) *tableState {
	state, known := c.tables.LoadOrStore(table, &tableState{})
	if !known {
		c.tableCount.Add(1)
	}
	return state.(*tableState)
}

// doubt has a table described again before its next load.
func (c *catalog) doubt(ctx context.Context, table string) {
	state := c.stateOf(table)
	state.lock(ctx)
	defer state.mutex.Unlock()
	state.described = time.Time{}
}

// bind returns how a table's rows are loaded, after creating the target or altering it to hold them.
func (c *catalog) bind(ctx context.Context, table *cdc.Table, needs *needs) (*binding, error) {
	state := c.stateOf(table.Name)
	state.lock(ctx)
	defer state.mutex.Unlock()
	trustedFor := max(describeInterval, time.Duration(c.tableCount.Load())*describeSpacing)
	if b := state.binding; b != nil && b.declared == table && time.Since(state.described) < trustedFor && needs.metBy(b) {
		return b, nil
	}
	state.binding = nil
	plan, err := c.inspect(ctx, table, needs)
	if err == nil && len(plan.steps) > 0 {
		plan, err = c.alter(ctx, table, needs)
	}
	if err != nil {
		return nil, err
	}
	needs.drops = nil
	state.binding, state.described = plan.binding, time.Now()
	return plan.binding, nil
}

// check is bind without altering. A schema change waits for the table's prepared transactions, and
// those of an earlier owner are settled only after Open.
func (c *catalog) check(ctx context.Context, table *cdc.Table) error {
	_, err := c.inspect(ctx, table, &needs{})
	return err
}

// inspect creates a missing target, or checks an existing one before its identity is recorded.
func (c *catalog) inspect(ctx context.Context, table *cdc.Table, needs *needs) (*evolution, error) {
	if err := checkNames(table); err != nil {
		return nil, err
	}
	session := c.session.Load()
	described, err := c.describe(ctx, table.Name)
	if err == nil && described == nil {
		if err = session.version.checkFractions(table, &target{}); err == nil {
			described, err = c.create(ctx, table)
			needs.drops = nil
		}
	}
	if err != nil {
		return nil, err
	}
	plan, err := planEvolution(c.Database, session.version, table, described, needs)
	if err != nil {
		return nil, err
	}
	return plan, session.identities.Check(ctx, c.identityName(table.Name), described.id)
}

// poll calls done until it says so, less and less often, and reports whether that was within callTimeout.
func (c *catalog) poll(ctx context.Context, done func() (bool, error)) (bool, error) {
	giveUp := time.Now().Add(callTimeout)
	for pause := firstPollPause; ; pause = min(pause*3/2, lastPollPause) {
		if finished, err := done(); finished || err != nil || time.Now().After(giveUp) {
			return finished, err
		}
		if err := sleep(ctx, max(pause, c.polls.Reserve().Delay())); err != nil {
			return false, err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	defer pulse.Wait(ctx)()
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
