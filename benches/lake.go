package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"sidereal/benches/internal/dataset"
	"sidereal/internal/testbed/demo/rig"
)

// checkMirror reads sidereal's tables of current rows.
func checkMirror(ctx context.Context, lake *rig.Lake, spec dataset.Spec, want dataset.Digest) error {
	var got dataset.Digest
	for table, name := range spec.TableNames() {
		if err := scan(ctx, lake, name, spec.Columns(), func(row dataset.Row) { got.Add(table, row) }); err != nil {
			return err
		}
	}
	return got.Check(want)
}

// checkChangelog counts the changes by kind, and folds them in the order of their commits.
func checkChangelog(ctx context.Context, lake *rig.Lake, spec dataset.Spec, want dataset.Digest, published tally) error {
	fold, rowsByKind := make(dataset.Fold, want.Rows), map[string]int64{}
	columns := append(spec.Columns(), dataset.Column{Name: rig.KindColumn, Kind: dataset.Text})
	last := len(columns) - 1
	for table, name := range spec.TableNames() {
		if err := scan(ctx, lake, name+"_changelog", columns, func(row dataset.Row) {
			kind := row[last].Text
			rowsByKind[kind]++
			fold.Apply(table, row[:last], kind == rig.Delete || kind == rig.UpdateBefore)
		}); err != nil {
			return err
		}
	}
	return errors.Join(fold.Digest().Check(want), published.checkChangelog(rowsByKind))
}

// scan visits a table's rows as `sidereal lake scan` gives them. A row is the visitor's until the next.
func scan(ctx context.Context, lake *rig.Lake, table string, columns []dataset.Column, visit func(dataset.Row)) error {
	flags := []string{"--output", "arrow", "--columns", dataset.List(columns, func(c dataset.Column) string { return c.Name })}
	return lake.Read(ctx, table, flags, func(stream io.Reader) error {
		records, err := ipc.NewReader(stream)
		if err != nil {
			return err
		}
		defer records.Release()
		for records.Next() {
			if err := visitRows(records.RecordBatch(), visit); err != nil {
				return err
			}
		}
		return records.Err()
	})
}

func visitRows(record arrow.RecordBatch, visit func(dataset.Row)) (err error) {
	row := make(dataset.Row, record.NumCols())
	for i := range int(record.NumRows()) {
		for c, column := range record.Columns() {
			if row[c], err = valueAt(column, i); err != nil {
				return err
			}
		}
		visit(row)
	}
	return nil
}

func valueAt(column arrow.Array, i int) (v dataset.Value, err error) {
	if column.IsNull(i) {
		return dataset.Value{Null: true}, nil
	}
	switch column := column.(type) {
	case *array.String:
		v.Text = column.Value(i)
	case *array.Int64:
		v.Number = column.Value(i)
	case *array.Int32:
		v.Number = int64(column.Value(i))
	case *array.Date32:
		v.Number = int64(column.Value(i))
	case *array.Timestamp:
		v.Number = int64(column.Value(i))
	case *array.Float64:
		v.Number = int64(math.Float64bits(column.Value(i)))
	case *array.Decimal128:
		if v.Number = int64(column.Value(i).LowBits()); column.Value(i).HighBits() != 0 {
			err = fmt.Errorf("the decimal %s was never published", column.ValueStr(i))
		}
	case *array.Boolean:
		if column.Value(i) {
			v.Number = 1
		}
	default:
		err = fmt.Errorf("the orders have no column of type %s", column.DataType())
	}
	return v, err
}
