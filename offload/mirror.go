package offload

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/lakehouse"
)

var mirrorRole = &role{noun: "mirror", columns: slices.Clone[[]cdc.Column]}

// mirror keeps each key's latest row in its table.
type mirror struct {
	*target
	index *lakehouse.KeyIndex
}

// declare creates the table, or checks that it can take the source's rows.
func (m mirror) declare(ctx context.Context, source *cdc.Table) error {
	return m.update(ctx, source, func(now *state, _ bool) (*state, error) {
		change, _, err := m.plan(now, source, nil)
		if err != nil {
			return nil, err
		} else if now.stored {
			return now.confirm(ctx)
		}
		return m.merge(ctx, now, change, &cdc.Changes{Table: source}, contents{key: keyNames(source, source.Columns)})
	})
}

// apply commits the changes that lie after the table's marks, together with what they do to its schema.
func (m mirror) apply(ctx context.Context, changes *cdc.Changes) error {
	return m.updateSurely(ctx, changes.Table, func(now *state, mayRewrite bool) (*state, error) {
		held, unseen, err := now.unseen(changes)
		if err != nil {
			return nil, err
		} else if unseen == nil {
			return now.confirm(ctx)
		}
		change, plan, err := m.plan(now, changes.Table, changes.Drops)
		if err != nil {
			return nil, err
		} else if (plan.Rewrites || plan.AddsDeleted && now.stored) && !mayRewrite {
			return nil, errRewrites
		}
		return m.merge(ctx, now, change, unseen, contents{key: keyNames(changes.Table, plan.Columns), holdings: held})
	})
}

// errOnlyDraft ends a step that has left a table uncreated.
var errOnlyDraft = errors.New("the table is not created yet")

// vet returns the error with which apply would refuse the changes or one of their rows. It commits nothing.
func (m mirror) vet(ctx context.Context, changes *cdc.Changes) error {
	err := m.updateSurely(ctx, changes.Table, func(now *state, _ bool) (*state, error) {
		err := m.vetOn(ctx, now, changes)
		if err == nil && !now.stored {
			err = errOnlyDraft
		}
		return now, err
	})
	if errors.Is(err, errOnlyDraft) {
		return nil
	}
	return err
}

func (m mirror) vetOn(ctx context.Context, now *state, changes *cdc.Changes) error {
	_, unseen, err := now.unseen(changes)
	if err != nil || unseen == nil {
		return err
	}
	change, _, err := m.plan(now, changes.Table, changes.Drops)
	if err != nil {
		return err
	}
	return now.table.CheckMerge(ctx, change, unseen, m.index)
}

// updateSurely is update for a step that reads rows. What it has missed in the last known version may be in the newest.
func (m mirror) updateSurely(ctx context.Context, source *cdc.Table, do step) error {
	err := m.update(ctx, source, do)
	if _, refused := errors.AsType[*cdc.MessageError](err); refused || errors.Is(err, fs.ErrNotExist) {
		err = m.update(ctx, source, do) // a failed step leaves no known version
	}
	return err
}

// unseen returns the changes after the table's marks, or nil, and what a mirror holds with them.
func (s *state) unseen(changes *cdc.Changes) (holdings, *cdc.Changes, error) {
	changes, err := s.history.Seed.omitSeeded(changes)
	if err != nil {
		return nil, nil, err
	}
	held, isNew, count := s.holdings.admit(changes.Origins)
	if count == 0 {
		return nil, nil, nil
	}
	for _, h := range held {
		h.ledgers = nil // a mirror is no copy of any
	}
	for row := range isNew {
		isNew[row] = !isNew[row]
	}
	changes, err = changes.Without(isNew)
	return held, changes, err
}

// plan returns the change that gives the table the source's shape.
func (m mirror) plan(now *state, source *cdc.Table, drops []cdc.Drop) (lakehouse.Change, lakehouse.MergePlan, error) {
	change := alteration(now.table, source, slices.DeleteFunc(slices.Clone(drops), func(d cdc.Drop) bool { return now.holdings.covers(d.Origin) }))
	plan, err := now.planMerge(m.sink.database, change, source)
	return change, plan, err
}

func (s *state) planMerge(database string, change lakehouse.Change, source *cdc.Table) (lakehouse.MergePlan, error) {
	if s.stored && !s.keepsKey(change, source) {
		return lakehouse.MergePlan{}, errChangedKey(database, s.key, source)
	}
	return s.table.PlanMerge(change, source)
}

// keepsKey reports whether the columns of the table's key are, after a change, those of the source's, in any order.
func (s *state) keepsKey(change lakehouse.Change, source *cdc.Table) bool {
	key, stored := keyNames(source, source.Columns), &cdc.Table{Columns: s.table.Columns()}
	return len(key) == len(s.key) && !slices.ContainsFunc(s.key, func(name string) bool {
		if stored.ColumnIndex(name) < 0 || slices.Contains(change.Drops, name) {
			return true
		}
		if renamed, ok := change.Renames[name]; ok {
			name = renamed
		}
		return indexOfName(key, name) < 0
	})
}

func errChangedKey(database string, stored []string, source *cdc.Table) error {
	was, now := strings.Join(stored, ", "), strings.Join(keyNames(source, source.Columns), ", ")
	problem := fmt.Sprintf("has its rows by the key (%s), and the source's key is now (%s)", was, now)
	if len(stored) == 0 {
		problem = fmt.Sprintf("has plain rows with no key, and the source's key is now (%s)", now)
	} else if len(source.Key) == 0 {
		problem = fmt.Sprintf("has its rows by the key (%s), and the source has no key any more", was)
	} else if strings.EqualFold(was, now) {
		problem = fmt.Sprintf("would be left without a column of its key (%s)", was)
	}
	return fault.Setupf("%s: %w", label(database, source.Name), fmt.Errorf("it %s; keep the old key by `primary_key` or `rename_columns`, or give the table a new `name` to start a new mirror", problem))
}

func (m mirror) merge(ctx context.Context, now *state, change lakehouse.Change, changes *cdc.Changes, after contents) (*state, error) {
	return now.commitBy(change, after, func(change lakehouse.Change) (*lakehouse.Table, error) {
		return now.table.Merge(ctx, change, changes, m.index)
	})
}
