package job

import (
	"context"
	"errors"
	"slices"
	"strings"

	"sidereal/cdc"
)

// addition is the columns that a batch brings to a table whose dropped columns matter. A sink may have them
// before the batch is done. Decoders are not told of them until it is: reading it again, they would take
// its first messages for a drop.
type addition struct {
	Table   string        `json:"table"`
	Columns []string      `json:"columns"`
	To      cdc.Positions `json:"to"`
}

func (s *state) applyToAdditions(r *record) {
	s.Additions = slices.DeleteFunc(append(s.Additions, r.Additions...), func(a *addition) bool {
		for partition, position := range a.To {
			if !s.committed(place{partition, position}) {
				return false
			}
		}
		return true
	})
}

func (t *term) isBeingAdded(table, column string) bool {
	return view(t.journal, func(s *state) bool {
		return slices.ContainsFunc(s.Additions, func(a *addition) bool {
			return a.Table == table && slices.ContainsFunc(a.Columns, func(name string) bool { return strings.EqualFold(name, column) })
		})
	})
}

// noteAdditions comes before the sink is given a batch.
func (t *term) noteAdditions(ctx context.Context, b *batch) error {
	var additions []*addition
	for _, changes := range b.tables {
		table := changes.Table
		if noted, watched := t.watchingDrops.Load(table.Name); !watched || noted == table {
			continue
		}
		target, err := t.describe(ctx, table.Name)
		if err != nil {
			return err
		}
		added := &addition{Table: table.Name, To: b.to}
		for _, column := range table.Columns {
			if !hasColumn(target, column.Name, table.Renames) && !t.isBeingAdded(table.Name, column.Name) {
				added.Columns = append(added.Columns, column.Name)
			}
		}
		if t.watchingDrops.Store(table.Name, table); added.Columns != nil {
			additions = append(additions, added)
		}
	}
	if additions == nil {
		return nil
	}
	return t.journal.append(ctx, record{Additions: additions})
}

// hasColumn reports whether a target, which may be nil, has a column under its name or an old one.
func hasColumn(target *cdc.Table, name string, renames map[string]string) bool {
	if target == nil {
		return false
	}
	for old, now := range renames {
		if strings.EqualFold(now, name) && target.ColumnIndex(old) >= 0 {
			return true
		}
	}
	return target.ColumnIndex(name) >= 0
}

// describe returns a target without the columns that are being added, unless they are of its key.
func (t *term) describe(ctx context.Context, table string) (*cdc.Table, error) {
	var stored *cdc.Table
	if err := t.Retry(ctx, "describe table "+table, func() (err error) {
		stored, err = t.Sink.Describe(ctx, table)
		return err
	}); err != nil || stored == nil {
		return nil, asOwn(err)
	}
	described := &cdc.Table{Name: stored.Name}
	for i, column := range stored.Columns {
		if slices.Contains(stored.Key, i) || !t.isBeingAdded(table, column.Name) {
			described.Columns = append(described.Columns, column)
		}
	}
	for _, i := range stored.Key {
		described.Key = append(described.Key, described.ColumnIndex(stored.Columns[i].Name))
	}
	return described, nil
}

// errStartsBatch has a message decoded again as the first of a batch.
var errStartsBatch = errors.New("the message has to start a batch")

func (s *stream) startBatch() error {
	if s.taken == 0 {
		return nil
	}
	return errStartsBatch
}
