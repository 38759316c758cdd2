package lakehouse

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"sidereal/cdc"
	"sidereal/internal/fold"
	"sidereal/internal/recast"
	"sidereal/lakehouse/internal/partition"
	"sidereal/lakehouse/internal/schema"
	"sidereal/lakehouse/internal/snapshot"
)

// DeletedColumn marks the rows of a mirror that the source has deleted, under cdc.SoftDeletes.
const DeletedColumn = cdc.MetadataPrefix + "deleted"

// ParsePartitionBy checks the syntax of a cdc.Policy's PartitionBy, and spells it in one way, a term per element.
func ParsePartitionBy(items []string) ([]string, error) {
	terms, err := partition.Parse(items)
	return spell(terms), err
}

func spell(terms []partition.Term) (texts []string) {
	for _, term := range terms {
		texts = append(texts, term.String())
	}
	return texts
}

// MergePlan is what a merge does besides changing rows.
type MergePlan struct {
	// Plan's columns start with the source's.
	Plan
	// AddsDeleted is set if the table gets its DeletedColumn, for which the commit copies all rows.
	AddsDeleted bool
	// PartitionBy is how new rows are partitioned, and Repartitions is set if that is a change.
	PartitionBy  []string
	Repartitions bool
}

// PlanMerge returns the plan of a Merge of a source's changes, or the error that it would give whatever the rows.
func (t *Table) PlanMerge(change Change, source *cdc.Table) (MergePlan, error) {
	change = t.mirrorChange(change, source)
	next, layout, err := t.planMirror(change, source)
	if err != nil {
		return MergePlan{}, t.blame(err)
	}
	return MergePlan{
		Plan:        Plan{Columns: next.Fields.Select(change.Columns).Columns(), Rewrites: len(next.Replaced) > 0},
		AddsDeleted: t.addsDeleted(source),
		PartitionBy: spell(layout.Terms), Repartitions: len(layout.Updates) > 0,
	}, nil
}

func (t *Table) planMirror(change Change, source *cdc.Table) (schema.Evolution, *partition.Layout, error) {
	next, err := t.evolve(change)
	if err != nil {
		return next, nil, err
	}
	layout, err := partition.Plan(t.version.Metadata, next.Fields, source.Policy)
	return next, layout, err
}

// mirrorChange gives a change the columns that a mirror has for a source's.
func (t *Table) mirrorChange(change Change, source *cdc.Table) Change {
	change.Columns = source.Columns
	if t.addsDeleted(source) {
		change.Columns = append(slices.Clip(source.Columns), cdc.Column{Name: DeletedColumn, Type: cdc.Type{ID: cdc.Boolean}})
		// Were it NULL in the older rows, WHERE NOT _cdc_deleted would lose them.
		change.Amend = func(record arrow.RecordBatch) (arrow.RecordBatch, error) {
			return record.SetColumn(record.Schema().FieldIndices(DeletedColumn)[0], booleans(int(record.NumRows()), 0))
		}
	}
	return change
}

func (t *Table) addsDeleted(source *cdc.Table) bool {
	return source.Deletes == cdc.SoftDeletes && len(source.Key) > 0 && t.fields.Index(DeletedColumn) < 0
}

// Merge is Commit for a table that holds each key's latest row. It takes the columns, the rows and the partitioning
// from the changes, and folds them under their table's policy; without a key, it appends their new rows.
// Changes without rows make no snapshot.
// The index serves this table only. A row that the table cannot take is a *cdc.MessageError.
func (t *Table) Merge(ctx context.Context, change Change, changes *cdc.Changes, index *KeyIndex) (*Table, error) {
	index.mutex.Lock()
	defer index.mutex.Unlock()
	change = t.mirrorChange(change, changes.Table)
	return t.transact(ctx, change, func(tx *transaction) error {
		layout, err := partition.Plan(t.version.Metadata, tx.Fields, changes.Table.Policy)
		if err != nil {
			return err
		}
		if tx.update(layout.Updates...); len(changes.Kinds) == 0 {
			return tx.rewrite(ctx, change)
		}
		m, err := newMerge(changes, tx.Fields, layout)
		if err != nil {
			return err
		}
		if err := tx.rewrite(ctx, change); err != nil {
			return err
		}
		write := m.append
		if len(m.key) > 0 {
			write = m.write
			if m.stored, err = index.follow(ctx, tx.base.Folder, tx.base.Manifests, schema.Evolution{Fields: tx.Fields}, m.key); err != nil {
				return err
			}
		}
		base, err := tx.current()
		if err != nil {
			return err
		}
		edit, err := write(ctx, base)
		if err != nil {
			return err
		}
		edit.Summary = change.Summary
		return tx.add(ctx, edit)
	})
}

// CheckMerge returns the *cdc.MessageError that Merge would, and writes nothing. It reads the table only for
// rows that change their key and leave values as they were.
func (t *Table) CheckMerge(ctx context.Context, change Change, changes *cdc.Changes, index *KeyIndex) (err error) {
	defer func() { err = t.blame(err) }()
	next, layout, err := t.planMirror(t.mirrorChange(change, changes.Table), changes.Table)
	if err != nil {
		return err
	}
	m, err := newMerge(changes, next.Fields, layout)
	if err != nil || changes.Table.NullIfUnavailable || !slices.ContainsFunc(changes.Partials, func(p cdc.Partial) bool { return p.From >= 0 }) {
		return err
	}
	index.mutex.Lock()
	defer index.mutex.Unlock()
	manifests, err := t.currentManifests(ctx)
	if err != nil {
		return err
	}
	if m.stored, err = index.follow(ctx, t.folder, manifests, next, m.key); err != nil {
		return err
	}
	return m.fold(ctx)
}

// merge applies one batch.
type merge struct {
	// changes have the table's types.
	changes *cdc.Changes
	fields  schema.Fields
	layout  *partition.Layout
	// columns has each field's column in the changes, or -1, and key the fields of the key, by id.
	columns, key []int
	// given has the changes' values, with a column per field.
	given  arrow.RecordBatch
	stored *storedRows

	folded *fold.Result
	// keepsOthers is set for the ops that leave the fields which the changes lack as they were. It may be nil.
	keepsOthers []bool
	moved       *movedValues
}

// newMerge checks the rows by themselves.
func newMerge(changes *cdc.Changes, fields schema.Fields, layout *partition.Layout) (_ *merge, err error) {
	if len(changes.Table.Key) == 0 {
		if changes, err = changes.NewRows(); err != nil {
			return nil, err
		}
	}
	source, rows := changes.Table, len(changes.Kinds)
	m := &merge{changes: new(*changes), fields: fields, layout: layout, columns: slices.Repeat([]int{-1}, len(fields))}
	m.changes.Table = new(*source)
	m.changes.Table.Columns = slices.Clone(source.Columns)
	converted, given := make([]arrow.Array, len(source.Columns)), make([]arrow.Array, len(fields))
	for i, column := range source.Columns {
		field := fields.Index(column.Name)
		values, err := recast.Column(changes.Record.Column(i), column.Type, fields[field].Type)
		if misfit, ok := errors.AsType[*recast.Misfit](err); ok {
			return nil, changes.Blame(misfit.Row, column.Name, fmt.Errorf("%w, which is the lake column's type; make it STRING under `types`", err))
		} else if err != nil {
			return nil, err
		}
		m.columns[field], m.changes.Table.Columns[i].Type, converted[i], given[field] = i, fields[field].Type, values, values
		if slices.Contains(source.Key, i) {
			m.key = append(m.key, field)
		}
	}
	slices.SortFunc(m.key, func(a, b int) int { return fields[a].ID - fields[b].ID })
	for i, field := range fields {
		if given[i] == nil {
			given[i] = array.MakeArrayOfNull(memory.DefaultAllocator, field.Type.Arrow(), rows)
		}
	}
	m.changes.Record, m.given = recordOf(m.changes.Table.Columns, converted, rows), recordOf(fields.Columns(), given, rows)
	row, field, err := layout.FirstUnfit(m.given, func(row int) bool {
		return !changes.Kinds[row].Retracts() || changes.Kinds[row] == cdc.Delete && source.Deletes == cdc.SoftDeletes
	})
	if err != nil {
		return nil, changes.Blame(row, fields[field].Name, err)
	}
	return m, nil
}

// write stores the files of the merge, and returns the edit that adds them.
func (m *merge) write(ctx context.Context, base snapshot.Base) (edit snapshot.Edit, err error) {
	if err := m.fold(ctx); err != nil {
		return edit, err
	}
	out := newMirrorWriter(base, m)
	defer func() {
		if err != nil {
			out.discard(ctx)
		}
	}()
	replaced, err := m.writeOps(ctx, out)
	if err != nil {
		return edit, err
	}
	if m.folded.Others == fold.Mark {
		out.limit = math.MaxInt // no smaller batch would make these rows fewer
		if err := m.markOthers(ctx, replaced, out); err != nil {
			return edit, err
		}
	}
	if err := out.flush(ctx); err != nil {
		return edit, err
	}
	if m.folded.Others != 0 {
		return out.edit(slices.Concat(m.stored.rows.Data, m.stored.rows.Deletes)), nil
	}
	err = out.writeDeletes(ctx, replaced)
	return out.edit(nil), err
}

// append is write for a table without a key.
func (m *merge) append(ctx context.Context, base snapshot.Base) (snapshot.Edit, error) {
	out := newMirrorWriter(base, m)
	err := out.addAll(ctx, m.given)
	if err == nil {
		err = out.flush(ctx)
	}
	if err != nil {
		out.discard(ctx)
	}
	return out.edit(nil), err
}

func recordOf(columns []cdc.Column, values []arrow.Array, rows int) arrow.RecordBatch {
	return array.NewRecordBatch((&cdc.Table{Columns: columns}).ArrowSchema(), values, int64(rows))
}

// booleans returns values whose bits are all those of a byte.
func booleans(rows int, bits byte) *array.Boolean {
	return array.NewBoolean(rows, memory.NewBufferBytes(slices.Repeat([]byte{bits}, int(bitutil.BytesForBits(int64(rows))))), nil, 0)
}
