package lakehouse

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/recast"
	"sidereal/lakehouse/internal/datafile"
	"sidereal/lakehouse/internal/partition"
	"sidereal/lakehouse/internal/schema"
	"sidereal/lakehouse/internal/snapshot"
)

// Refill replaces all rows of a mirror in one commit, however many they are. Until then its files are part of no
// table, so what a kill leaves behind is swept like any other orphan.
type Refill struct {
	base   *Table
	change Change
	source *cdc.Table
	fields schema.Fields
	layout *partition.Layout

	mutex sync.Mutex
	files []iceberg.DataFile
	// tried is set once the files may be the table's.
	tried bool
}

// BeginRefill takes the columns and the partitioning from a source, as Merge does. It writes nothing.
func (t *Table) BeginRefill(change Change, source *cdc.Table) (*Refill, error) {
	change = t.mirrorChange(change, source)
	change.Amend = nil // no stored row stays
	next, layout, err := t.planMirror(change, source)
	if err != nil {
		return nil, t.blame(err)
	}
	return &Refill{base: t, change: change, source: source, fields: next.Fields, layout: layout}, nil
}

// RefillPart is some of a refill's rows, which can be taken back. Parts may be written concurrently.
type RefillPart struct {
	refill *Refill
	out    *mirrorWriter
}

// NewPart returns a part that holds a bounded amount of its rows in memory.
func (r *Refill) NewPart() *RefillPart {
	out := &mirrorWriter{base: snapshot.Base{Folder: r.base.folder}, fields: r.fields, sorter: r.layout.NewSorter(), limit: math.MaxInt}
	return &RefillPart{r, out}
}

// Add adds rows with keys that no others have. The record has the source's columns, and deleted, which may be nil,
// says which of them count as deleted.
func (p *RefillPart) Add(ctx context.Context, record arrow.RecordBatch, deleted arrow.Array) (err error) {
	r, rows := p.refill, int(record.NumRows())
	defer func() { err = r.base.blame(err) }()
	values := make([]arrow.Array, len(r.fields))
	for i, field := range r.fields {
		switch column := r.source.ColumnIndex(field.Name); {
		case column >= 0:
			if values[i], err = recast.Column(record.Column(column), r.source.Columns[column].Type, field.Type); err != nil {
				return fault.Setupf("column %q: %w, which is the lake column's type; make it STRING under `types`", field.Name, err)
			}
		case field.Name == DeletedColumn && deleted != nil:
			values[i] = deleted
		case field.Name == DeletedColumn:
			values[i] = booleans(rows, 0)
		default:
			values[i] = array.MakeArrayOfNull(memory.DefaultAllocator, field.Type.Arrow(), rows)
		}
	}
	record = recordOf(r.fields.Columns(), values, rows)
	if _, field, err := r.layout.FirstUnfit(record, func(int) bool { return true }); err != nil {
		return fault.Setupf("column %q: %w", r.fields[field].Name, err)
	}
	return p.out.addAll(ctx, record)
}

// Finish makes the part's rows the refill's.
func (p *RefillPart) Finish(ctx context.Context) error {
	if err := p.out.flush(ctx); err != nil {
		return p.refill.base.blame(err)
	}
	p.refill.mutex.Lock()
	defer p.refill.mutex.Unlock()
	p.refill.files, p.out.data = append(p.refill.files, p.out.data...), nil
	return nil
}

// Discard deletes the files of a part that is not finished.
func (p *RefillPart) Discard(ctx context.Context) { p.out.discard(ctx) }

// Discard deletes the refill's files, unless a commit was tried.
func (r *Refill) Discard(ctx context.Context) {
	if !r.tried {
		datafile.Discard(ctx, r.base.folder, r.files...)
	}
}

// Commit makes the finished parts all the rows of a version: the one that the refill began on, or a later one.
// Its errors are those of Table.Commit, and it may be called again on the newest version.
func (r *Refill) Commit(ctx context.Context, now *Table, properties, summary map[string]string) (*Table, error) {
	change := r.change
	change.Properties = properties
	return now.transact(ctx, change, func(tx *transaction) error {
		layout, err := partition.Plan(now.version.Metadata, tx.Fields, r.source.Policy)
		if err != nil {
			return err
		}
		tx.update(layout.Updates...)
		if err := r.checkStillFits(now, tx); err != nil {
			return fmt.Errorf("%w while its new rows were written", err)
		}
		stored, err := snapshot.Take(ctx, tx.base.Folder, tx.base.Manifests, nil)
		if err != nil {
			return err
		}
		edit := snapshot.Edit{Operation: table.OpOverwrite, Remove: slices.Concat(stored.Data, stored.Deletes), Summary: summary}
		if len(edit.Remove) == 0 {
			edit.Operation = table.OpAppend
		}
		for _, file := range r.files {
			edit.Add = append(edit.Add, snapshot.File{DataFile: file})
		}
		r.tried = true
		return tx.add(ctx, edit)
	})
}

func (r *Refill) checkStillFits(now *Table, tx *transaction) error {
	then := r.base.version.Metadata
	switch {
	case now.UUID() != r.base.UUID():
		return errors.New("another process has created or replaced it")
	case now.Property(sweptProperty) != r.base.Property(sweptProperty):
		return errors.New("upkeep has deleted unused files") // and may be deleting these
	case !tx.Fields.Iceberg().Equals(r.fields.Iceberg()),
		len(now.version.Metadata.PartitionSpecs()) != len(then.PartitionSpecs()):
		return errors.New("its columns or its partitions have changed")
	}
	return nil
}
