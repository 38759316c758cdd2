package lakehouse

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/lakehouse/internal/live"
	"sidereal/lakehouse/internal/prune"
)

// ScanOptions narrow a scan.
type ScanOptions struct {
	// Columns are the columns to read, in order and ignoring letter case. None means all.
	Columns []string
	// Filter is an SQL predicate over any of the table's columns. Empty means all rows.
	Filter string
	// Snapshot, or else AsOf, chooses a snapshot by its id or as the current one of a time. The scan then has the columns
	// of that snapshot. With both zero, it has the table's present rows and columns.
	Snapshot int64
	AsOf     time.Time
	// Readers is how many row groups are decoded at once, each ahead of the consumer by at most 12 MiB.
	// Zero means one per processor, but from 2 to 8.
	Readers int
	// Progress, unless nil, is called by the loop over the records: at its start, and whenever it has moved on.
	Progress func(ScanProgress)
}

// ScanProgress says how far a scan is.
type ScanProgress struct {
	// Files counts the data files to read, and SkippedFiles the snapshot's others, which hold no row for the scan.
	Files, SkippedFiles int
	// Rows counts the rows stored in Files. Done are those that the scan has passed, and Skipped those of Done that it did not decode.
	Rows, Done, Skipped int64
}

// Scan reads a table in the order of its commits, which is the same for every scan of one snapshot. The records hold
// the returned columns in their cdc Arrow types, are never empty, and need no releasing. An error ends the sequence.
// Files are read ahead only while a loop over the sequence runs.
func (w *Warehouse) Scan(ctx context.Context, database, table string, options ScanOptions) ([]cdc.Column, iter.Seq2[arrow.RecordBatch, error], error) {
	t, err := w.Find(ctx, database, table)
	if err != nil {
		return nil, nil, err
	}
	return t.Scan(ctx, options)
}

// Scan is Warehouse.Scan for this version of the table.
func (t *Table) Scan(ctx context.Context, options ScanOptions) ([]cdc.Column, iter.Seq2[arrow.RecordBatch, error], error) {
	s, err := t.startScan(ctx, options)
	if err != nil {
		return nil, nil, t.blameScan(err)
	}
	return s.plan.columns, func(yield func(arrow.RecordBatch, error) bool) {
		progress, report := s.extent, options.Progress
		if report == nil {
			report = func(ScanProgress) {}
		}
		report(progress)
		for step, err := range s.steps(ctx, options.Readers) {
			if err != nil {
				yield(nil, t.blameScan(err))
				return
			}
			if progress.Done += step.rows; step.record == nil {
				progress.Skipped += step.rows
			}
			if report(progress); step.record != nil && step.record.NumRows() > 0 && !yield(step.record, nil) {
				return
			}
		}
	}, nil
}

func (t *Table) startScan(ctx context.Context, options ScanOptions) (*scan, error) {
	fields, manifests, err := t.state(ctx, options)
	if err != nil {
		return nil, err
	}
	s := &scan{folder: t.folder}
	if s.plan, err = planScan(fields, options); err != nil {
		return nil, fault.Setup(err)
	}
	if err := refuseDefaults(t.version.Metadata); err != nil {
		return nil, err
	}
	s.pruner = prune.New(t.version.Metadata, s.plan.filter, s.plan.filtered)
	inventory, skipped, err := s.pruner.Files(ctx, t.folder, manifests)
	if err != nil {
		return nil, err
	}
	if s.rows, err = live.Of(ctx, t.folder, inventory, nil, nil); err != nil {
		return nil, err
	}
	for _, file := range inventory.Data {
		if s.rows.Count(file) > 0 {
			s.files, s.extent.Rows = append(s.files, file), s.extent.Rows+file.Count()
		}
	}
	s.extent.Files, s.extent.SkippedFiles = len(s.files), skipped+len(inventory.Data)-len(s.files)
	return s, nil
}

// refuseDefaults keeps a column that older files lack from reading as NULL where Iceberg format 3 gives it another value.
func refuseDefaults(metadata table.Metadata) error {
	if metadata.Version() < 3 {
		return nil
	}
	for _, version := range metadata.Schemas() {
		fields, err := iceberg.IndexByID(version)
		if err != nil {
			return err
		}
		for _, field := range fields {
			if field.InitialDefault != nil {
				return fault.Setupf("column %q has a default value for older rows, which sidereal does not apply; use another engine", field.Name)
			}
		}
	}
	return nil
}

func (t *Table) blameScan(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w; if the snapshot has expired since the scan began, scan again", err)
	}
	return t.blame(err)
}
