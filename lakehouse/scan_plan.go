package lakehouse

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"sidereal/cdc"
	"sidereal/internal/lakefilter"
	"sidereal/lakehouse/internal/live"
	"sidereal/lakehouse/internal/schema"
)

// scanPlan says which fields to read, and how records of them become the scan's.
type scanPlan struct {
	// read starts with the filter's columns.
	read schema.Fields
	// filter may be nil. filtered are the fields of its columns.
	filter   *lakefilter.Filter
	filtered schema.Fields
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
			plan.filtered = append(plan.filtered, fields[i])
		}
		plan.read = slices.Clone(plan.filtered)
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

// apply takes a record that starts at the row first of its file, and the deleted rows of that file.
func (p *scanPlan) apply(ctx context.Context, record arrow.RecordBatch, first int64, deleted *roaring.Bitmap) (arrow.RecordBatch, error) {
	columns := make([]arrow.Array, len(p.places))
	for i, place := range p.places {
		columns[i] = record.Column(place)
	}
	var matches *array.Boolean
	if p.filter != nil {
		matches = p.filter.Matches(record)
	}
	return live.Keep(ctx, array.NewRecordBatch(p.schema, columns, record.NumRows()), first, deleted, matches)
}
