package offload

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/semaphore"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/lakehouse"
)

const (
	changelogSuffix = "_changelog"
	// commitAttempts is how many conflicts in a row are settled without the job's back-off.
	commitAttempts = 5
)

// changelog writes one changelog table.
type changelog struct {
	warehouse      *lakehouse.Warehouse
	database, name string
	identities     cdc.Identities

	turn *semaphore.Weighted
	// last is the version that this writer saw last, or nil when the table must be loaded.
	last *state
}

// state is a version of a changelog table with what its properties say.
type state struct {
	table *lakehouse.Table
	// stored is false for a table that the next commit creates.
	stored   bool
	holdings holdings
}

func newChangelog(warehouse *lakehouse.Warehouse, database, name string, identities cdc.Identities) *changelog {
	return &changelog{warehouse: warehouse, database: database, name: name, identities: identities, turn: semaphore.NewWeighted(1)}
}

// declare creates the table, or checks that it can take the source's rows.
func (c *changelog) declare(ctx context.Context, source *cdc.Table) error {
	return c.update(ctx, source, func(now *state) (*state, error) {
		if !now.stored {
			return now.commit(ctx, source, now.holdings, lakehouse.Change{})
		}
		if err := now.table.CheckColumns(changelogColumns(source)); err != nil {
			return nil, err
		}
		return now.confirm(ctx)
	})
}

// append commits the changes that the table does not hold yet.
func (c *changelog) append(ctx context.Context, changes *cdc.Changes) error {
	return c.update(ctx, changes.Table, func(now *state) (*state, error) {
		after, isNew, count := now.holdings.admit(changes.Origins)
		if count == 0 {
			return now.confirm(ctx)
		}
		return now.commit(ctx, changes.Table, after, lakehouse.Change{Rows: changelogRows(ctx, changes, isNew)})
	})
}

// update runs a step on the table's last known version, and after a conflict, again on its newest.
func (c *changelog) update(ctx context.Context, source *cdc.Table, step func(*state) (*state, error)) error {
	if err := c.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.turn.Release(1)
	var err error
	for range commitAttempts {
		if err = c.attempt(ctx, source, step); !errors.Is(err, lakehouse.ErrConflict) {
			return err
		}
	}
	return fault.Passing(fmt.Errorf("%w, %d times in a row: another process is writing it", err, commitAttempts))
}

func (c *changelog) attempt(ctx context.Context, source *cdc.Table, step func(*state) (*state, error)) (err error) {
	now := c.last
	// A step that fails may have committed, so the version is known again only once it succeeds.
	c.last = nil
	if now == nil {
		if now, err = c.load(ctx, source); err != nil {
			return err
		}
	}
	next, err := step(now)
	if err != nil {
		return err
	}
	if !now.stored {
		if err := c.checkIdentity(ctx, next.table.UUID()); err != nil {
			return err
		}
	}
	c.last = next
	return nil
}

// load returns the table's newest version, or a draft if the job has never known the table.
func (c *changelog) load(ctx context.Context, source *cdc.Table) (*state, error) {
	table, err := c.warehouse.Load(ctx, c.database, c.name)
	if errors.Is(err, lakehouse.ErrNoTable) {
		if err := c.checkIdentity(ctx, ""); err != nil {
			return nil, err
		}
		table, err = c.warehouse.Draft(c.database, c.name, changelogColumns(source))
		return &state{table: table}, err
	}
	if err != nil {
		return nil, err
	}
	held, err := readHoldings(table)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", label(c.database, c.name), err)
	}
	return &state{table: table, stored: true, holdings: held}, c.checkIdentity(ctx, table.UUID())
}

func (c *changelog) checkIdentity(ctx context.Context, identity string) error {
	return c.identities.Check(ctx, label(c.database, c.name), identity)
}

func label(database, table string) string { return "lake table " + database + "." + table }

// commit applies a change together with the source's shape and the holdings that result.
func (s *state) commit(ctx context.Context, source *cdc.Table, after holdings, change lakehouse.Change) (*state, error) {
	properties, err := tableProperties(source, after)
	if err != nil {
		return nil, err
	}
	change.Columns = changelogColumns(source)
	change.Properties = properties
	change.Summary = map[string]string{marksProperty: properties[marksProperty]}
	table, err := s.table.Commit(ctx, change)
	return &state{table: table, stored: true, holdings: after}, err
}

func (s *state) confirm(ctx context.Context) (*state, error) {
	table, err := s.table.Confirm(ctx)
	return &state{table: table, stored: true, holdings: s.holdings}, err
}
