package lakehouse

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/lakefilter"
	"sidereal/lakehouse/internal/live"
	"sidereal/lakehouse/internal/schema"
	"sidereal/lakehouse/internal/snapshot"
)

// ScanOptions narrow a scan.
type ScanOptions struct {
	// Columns are the columns to read, in order and ignoring letter case. None means all.
	Columns []string
	// Filter is an SQL predicate over any of the table's columns. Empty means all rows.
	Filter string
}

// Scan reads a table as it is now, in the order of its commits. The records hold the returned columns
// in their cdc Arrow types, are never empty, and need no releasing. An error ends the sequence.
func (w *Warehouse) Scan(ctx context.Context, database, table string, options ScanOptions) ([]cdc.Column, iter.Seq2[arrow.RecordBatch, error], error) {
	t, err := w.Load(ctx, database, table)
	if errors.Is(err, ErrNoTable) {
		return nil, nil, fault.Setupf("%w; %s", err, w.describeTables(ctx, database))
	}
	if err != nil {
		return nil, nil, err
	}
	return t.Scan(ctx, options)
}

// Scan is Warehouse.Scan for this version of the table.
func (t *Table) Scan(ctx context.Context, options ScanOptions) ([]cdc.Column, iter.Seq2[arrow.RecordBatch, error], error) {
	plan, err := planScan(t.fields, options)
	if err != nil {
		return nil, nil, t.blame(fault.Setup(err))
	}
	manifests, err := t.currentManifests(ctx)
	if err != nil {
		return nil, nil, t.blame(err)
	}
	inventory, err := snapshot.Take(ctx, t.folder, manifests, nil)
	if err != nil {
		return nil, nil, t.blame(err)
	}
	rows, err := live.Of(ctx, t.folder, inventory, nil, nil)
	if err != nil {
		return nil, nil, t.blame(err)
	}
	return plan.columns, func(yield func(arrow.RecordBatch, error) bool) {
		for _, file := range rows.Data {
			for record, err := range rows.Read(ctx, file, plan.read) {
				if err == nil {
					record, err = plan.apply(ctx, record)
				}
				if err != nil {
					yield(nil, t.blame(err))
					return
				}
				if record.NumRows() > 0 && !yield(record, nil) {
					return
				}
			}
		}
	}, nil
}

// scanPlan says which fields to read, and how records of them become the scan's.
type scanPlan struct {
	// read starts with the filter's columns.
	read   schema.Fields
	filter *lakefilter.Filter
	// columns are the result's, and places their indexes in read.
	columns []cdc.Column
	places  []int
	schema  *arrow.Schema
}

func planScan(fields schema.Fields, options ScanOptions) (*scanPlan, error) {
	plan := &scanPlan{}
	all := fields.Columns()
	if strings.TrimSpace(options.Filter) != "" {
		var err error
		if plan.filter, err = lakefilter.Compile(options.Filter, all); err != nil {
			return nil, err
		}
		for _, i := range plan.filter.Columns() {
			plan.read = append(plan.read, fields[i])
		}
	}
	wanted := fields
	if len(options.Columns) > 0 {
		wanted = nil
	}
	for _, name := range options.Columns {
		i, err := lakefilter.FindColumn(all, name)
		if err != nil {
			return nil, err
		}
		if wanted.Index(name) >= 0 {
			return nil, fmt.Errorf("column %q is asked for twice", name)
		}
		wanted = append(wanted, fields[i])
	}
	for _, field := range wanted {
		place := slices.IndexFunc(plan.read, func(f schema.Field) bool { return f.ID == field.ID })
		if place < 0 {
			place, plan.read = len(plan.read), append(plan.read, field)
		}
		plan.places = append(plan.places, place)
	}
	plan.columns = wanted.Columns()
	plan.schema = (&cdc.Table{Columns: plan.columns}).ArrowSchema()
	return plan, nil
}

func (p *scanPlan) apply(ctx context.Context, record arrow.RecordBatch) (arrow.RecordBatch, error) {
	columns := make([]arrow.Array, len(p.places))
	for i, place := range p.places {
		columns[i] = record.Column(place)
	}
	result := array.NewRecordBatch(p.schema, columns, record.NumRows())
	if p.filter == nil {
		return result, nil
	}
	return compute.FilterRecordBatch(ctx, result, p.filter.Matches(record), compute.DefaultFilterOptions())
}

// describeTables names the tables that someone who missed one may have meant.
func (w *Warehouse) describeTables(ctx context.Context, database string) string {
	const mostNamed = 50
	names, err := w.qualifiedTables(ctx, database)
	if err == nil && len(names) == 0 {
		var databases []string
		if databases, err = w.folders(ctx, ""); err == nil {
			names, err = w.qualifiedTables(ctx, databases...)
		}
	}
	switch {
	case err != nil:
		return "listing the others failed: " + err.Error()
	case len(names) == 0:
		return w.store.URL("") + " holds no tables"
	case len(names) > mostNamed:
		names = append(names[:mostNamed], fmt.Sprintf("and %d more", len(names)-mostNamed))
	}
	return "the tables are " + strings.Join(names, ", ")
}

func (w *Warehouse) qualifiedTables(ctx context.Context, databases ...string) ([]string, error) {
	var names []string
	for _, database := range databases {
		if checkDatabaseName(database) != nil {
			continue
		}
		tables, err := w.Tables(ctx, database)
		if err != nil {
			return nil, err
		}
		for _, table := range tables {
			names = append(names, database+"."+table)
		}
	}
	return names, nil
}
