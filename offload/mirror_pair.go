package offload

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/lakehouse"
)

// mirror returns a table's mirror. Its index outlasts Open, which spares a new owner building it.
func (s *sink) mirror(table *cdc.Table) mirror {
	target := s.target(table.Name, mirrorRole)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.indexes[table.Name] == nil {
		s.indexes[table.Name] = s.indexSpace.NewIndex()
	}
	return mirror{target, s.indexes[table.Name]}
}

func (s *sink) checkIndexDir() error {
	if s.config.NoMirror {
		return nil
	}
	return s.indexSpace.Check()
}

func (s *sink) closeIndexes() {
	s.mutex.Lock()
	indexes := s.indexes
	s.indexes = map[string]*lakehouse.KeyIndex{}
	s.mutex.Unlock()
	for _, index := range indexes {
		index.Close()
	}
}

// isMirrored reports whether a table can have a mirror. Without a key, that is its plain rows.
func isMirrored(table *cdc.Table) bool { return len(table.Key) > 0 || table.PlainRows }

// hasMirror says whether a table's changes go into a mirror. It fails if they would go nowhere, or leave a mirror behind.
func (s *sink) hasMirror(ctx context.Context, table *cdc.Table) (bool, error) {
	switch {
	case s.config.NoMirror:
		return false, nil
	case isMirrored(table):
		s.unmirrored.Delete(table.Name)
		return true, nil
	case s.config.NoChangelog:
		return false, fault.Setupf("table %s has no key, so the lake can keep only its changelog, which is off; "+
			"give it a `primary_key`, `skip` it, or set `plain_rows: true` or `changelog: true`", table.Name)
	case len(table.PartitionBy) > 0:
		return false, fault.Setupf("table %s has no key, and so no mirror for `partition_by` to partition; give it a `primary_key`, or remove `partition_by`", table.Name)
	}
	if _, known := s.unmirrored.Load(table.Name); known {
		return false, nil
	}
	found, held, err := s.peek(ctx, table.Name, mirrorRole)
	if err != nil && !fault.IsSetup(err) { // a table that is no mirror is none of this one's business
		return false, err
	} else if found != nil && len(held.key) == 0 {
		return false, fault.Setupf("%s has this table's plain rows, and would fall behind; set `plain_rows: true` again, or give the table a new `name`", label(s.database, table.Name))
	} else if found != nil {
		return false, errChangedKey(s.database, held.key, table)
	}
	s.unmirrored.Store(table.Name, true)
	return false, nil
}

// declare creates a table's changelog and mirror, or checks that they can take its rows.
func (s *sink) declare(ctx context.Context, table *cdc.Table) error {
	mirrored, err := s.hasMirror(ctx, table)
	if err == nil && !s.config.NoChangelog {
		err = s.changelog(table).declare(ctx, table)
	}
	if err != nil || !mirrored {
		return err
	}
	return s.mirror(table).declare(ctx, table)
}

// store commits changes to their table's changelog, and then to its mirror.
//
// A row that is refused becomes a dead letter, and comes again under another partition's name, by which no
// table could tell that it has it. So a *cdc.MessageError must mean that neither table has the row.
func (s *sink) store(ctx context.Context, changes *cdc.Changes) error {
	mirrored, err := s.hasMirror(ctx, changes.Table)
	switch {
	case err != nil:
		return err
	case !mirrored:
		return s.changelog(changes.Table).append(ctx, changes)
	case s.config.NoChangelog:
		return s.mirror(changes.Table).apply(ctx, changes)
	}
	mirror := s.mirror(changes.Table)
	if err := mirror.vet(ctx, changes); err != nil {
		return s.unlessLogged(ctx, changes.Table, err)
	}
	if err := s.changelog(changes.Table).append(ctx, changes); err != nil {
		return err
	}
	return s.unlessLogged(ctx, changes.Table, mirror.apply(ctx, changes))
}

// unlessLogged passes a mirror's error on, but makes a stop of the refusal of a row that the changelog has.
func (s *sink) unlessLogged(ctx context.Context, table *cdc.Table, err error) error {
	refused, ok := errors.AsType[*cdc.MessageError](err)
	if !ok {
		return err
	}
	_, logged, peekErr := s.peek(ctx, table.Name, changelogRole)
	if peekErr != nil {
		return peekErr
	}
	if !logged.holdings.covers(cdc.Origin{Partition: refused.Partition, Position: refused.Position}) {
		return err
	}
	return fault.Setupf("%s cannot take a change that its changelog has, and which therefore cannot be set aside: %s", label(s.database, table.Name), refused.Error())
}

// withOtherLoss has the job hear of both tables if both were deleted, so that an operator accepts that once.
func (s *sink) withOtherLoss(ctx context.Context, table *cdc.Table, err error) error {
	if !fault.IsSetup(err) || s.config.NoChangelog || s.config.NoMirror || !isMirrored(table) {
		return err
	}
	for _, r := range []*role{changelogRole, mirrorRole} {
		if _, other := s.target(table.Name, r).load(ctx, table); fault.IsSetup(other) && !strings.Contains(err.Error(), other.Error()) {
			err = errors.Join(err, other)
		}
	}
	return err
}

// peek loads the newest version of the lake table that has a role for one of the job's, or returns nil.
func (s *sink) peek(ctx context.Context, table string, r *role) (*lakehouse.Table, contents, error) {
	if err := acquire(ctx, s.commits); err != nil {
		return nil, contents{}, err
	}
	defer s.commits.Release(1)
	stored, err := r.load(ctx, s.warehouse, s.database, table+r.suffix)
	if errors.Is(err, lakehouse.ErrNoTable) {
		return nil, contents{}, nil
	} else if err != nil {
		return nil, contents{}, err
	}
	found, err := readContents(stored, r)
	if err != nil {
		return nil, contents{}, fmt.Errorf("%s: %w", label(s.database, table+r.suffix), err)
	}
	return stored, found, nil
}
