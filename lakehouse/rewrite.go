package lakehouse

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/recast"
	"sidereal/lakehouse/internal/datafile"
	"sidereal/lakehouse/internal/live"
	"sidereal/lakehouse/internal/schema"
	"sidereal/lakehouse/internal/snapshot"
)

// joinedBytes is the size from which a run of files is not joined with the next file.
const joinedBytes = 8 << 20

// rewrite copies a table's rows into files of its next schema.
type rewrite struct {
	rows *live.Rows
	schema.Evolution
	amend func(arrow.RecordBatch) (arrow.RecordBatch, error)
}

// rewrite adds a snapshot that replaces all files, if the change needs one. It holds one new file at a time.
func (tx *transaction) rewrite(ctx context.Context, change Change) (err error) {
	if len(tx.base.Manifests) == 0 || len(tx.Replaced) == 0 && change.Amend == nil {
		return nil
	}
	r := rewrite{Evolution: tx.Evolution, amend: change.Amend}
	if r.rows, err = tx.rows(ctx, nil); err != nil {
		return err
	}
	edit := snapshot.Edit{
		Operation: table.OpReplace, Remove: slices.Concat(r.rows.Data, r.rows.Deletes),
		Summary: inherited(tx.base.Metadata.CurrentSnapshot(), change.Summary),
	}
	var written []iceberg.DataFile
	defer func() {
		if err != nil { // each further attempt would leave another copy of the table behind
			datafile.Discard(ctx, tx.base.Folder, written...)
		}
	}()
	runs, err := runsOf(tx.base.Metadata, r.rows.Data)
	if err != nil {
		return err
	}
	for _, run := range runs {
		file, err := datafile.Write(ctx, tx.base.Folder, run.partition, r.Fields, r.records(ctx, run.files))
		if err != nil {
			return err
		} else if file != nil {
			// The sequence number of the run's last commit keeps the file's place among the others.
			written, edit.Add = append(written, file), append(edit.Add, snapshot.File{DataFile: file, Sequence: run.files[len(run.files)-1].Sequence})
		}
	}
	return tx.add(ctx, edit)
}

// run is consecutive files of one partition.
type run struct {
	partition datafile.Partition
	files     []snapshot.File
	bytes     int64
}

func runsOf(metadata table.Metadata, files []snapshot.File) (runs []*run, err error) {
	open := map[string]*run{}
	for _, file := range files {
		partition, err := datafile.PartitionOf(metadata, file)
		if err != nil {
			return nil, err
		}
		last := open[partition.Key()]
		if last == nil || last.bytes >= joinedBytes {
			last = &run{partition: partition}
			open[partition.Key()], runs = last, append(runs, last)
		}
		last.files, last.bytes = append(last.files, file), last.bytes+file.FileSizeBytes()
	}
	return runs, nil
}

// inherited returns what a snapshot's summary has for the keys of another.
func inherited(from *table.Snapshot, keys map[string]string) map[string]string {
	if from.Summary == nil {
		return nil
	}
	summary := maps.Clone(from.Summary.Properties)
	maps.DeleteFunc(summary, func(key, _ string) bool { _, ok := keys[key]; return !ok })
	return summary
}

func (r rewrite) records(ctx context.Context, files []snapshot.File) iter.Seq2[arrow.RecordBatch, error] {
	stored := slices.Clone(r.Fields)
	for i, field := range stored {
		if old, ok := r.Replaced[field.ID]; ok {
			stored[i] = old
		}
	}
	arrowSchema := (&cdc.Table{Columns: r.Fields.Columns()}).ArrowSchema()
	return func(yield func(arrow.RecordBatch, error) bool) {
		for _, file := range files {
			for record, err := range r.rows.Read(ctx, file, stored) {
				if err == nil {
					record, err = r.convert(record, stored, arrowSchema)
				}
				if !yield(record, err) || err != nil {
					return
				}
			}
		}
	}
}

func (r rewrite) convert(record arrow.RecordBatch, stored schema.Fields, arrowSchema *arrow.Schema) (arrow.RecordBatch, error) {
	columns := make([]arrow.Array, len(stored))
	for i, field := range r.Fields {
		var err error
		if columns[i], err = recast.Column(record.Column(i), stored[i].Type, field.Type); err != nil {
			return nil, fault.Setupf("column %q is %s and cannot become %s, as a stored %w; make it STRING under `types`, "+
				"or give the table a new `name` to start a new lake table", field.Name, stored[i].Type, field.Type, err)
		}
	}
	record = array.NewRecordBatch(arrowSchema, columns, record.NumRows())
	if r.amend == nil {
		return record, nil
	}
	return r.amend(record)
}
