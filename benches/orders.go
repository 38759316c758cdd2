package main

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"sidereal/benches/internal/dataset"
	"sidereal/cdc"
	"sidereal/internal/flinksql"
	"sidereal/internal/testbed/demo/rig"
	"sidereal/internal/testbed/shop"
	"sidereal/lakehouse"
	"sidereal/offload"
)

// rowsPerLoad makes files of about the size that upkeep aims for.
const rowsPerLoad = 400_000

func ordersTable() (*cdc.Table, error) {
	columns, err := flinksql.ParseColumns(shop.Columns)
	return &cdc.Table{Name: rig.Table, Columns: columns, Key: []int{0}}, err
}

// recordsOf yields orders in the columns of ordersTable.
func recordsOf(table *cdc.Table, orders iter.Seq[shop.Order]) iter.Seq[arrow.RecordBatch] {
	return func(yield func(arrow.RecordBatch) bool) {
		b := array.NewRecordBuilder(memory.DefaultAllocator, table.ArrowSchema())
		for o := range orders {
			b.Field(0).(*array.Int64Builder).Append(o.ID)
			b.Field(1).(*array.Int64Builder).Append(int64(o.CustomerID))
			b.Field(2).(*array.StringBuilder).Append(o.Product)
			b.Field(3).(*array.Int64Builder).Append(int64(o.Quantity))
			b.Field(4).(*array.Decimal128Builder).Append(decimal128.FromI64(o.TotalCents))
			b.Field(5).(*array.Float64Builder).Append(o.WeightKG)
			b.Field(6).(*array.BooleanBuilder).Append(o.Gift)
			b.Field(7).(*array.StringBuilder).Append(o.Status)
			b.Field(8).(*array.Date32Builder).Append(arrow.Date32FromTime(o.DeliverOn))
			b.Field(9).(*array.TimestampBuilder).Append(arrow.Timestamp(o.PlacedAt.UnixMicro()))
			if o.Note == nil {
				b.Field(10).AppendNull()
			} else {
				b.Field(10).(*array.StringBuilder).Append(*o.Note)
			}
			b.Field(11).(*array.Int64Builder).Append(int64(o.Revision))
			if b.Field(0).Len() == rowsPerLoad && !yield(b.NewRecordBatch()) {
				return
			}
		}
		if b.Field(0).Len() > 0 {
			yield(b.NewRecordBatch())
		}
	}
}

func digestOf(orders iter.Seq[shop.Order]) (d dataset.Digest) {
	var row dataset.Row
	for order := range orders {
		row = dataset.AppendOrder(row[:0], &order)
		d.Add(0, row)
	}
	return d
}

type anyIdentity struct{}

func (anyIdentity) Check(context.Context, string, string) error { return nil }

// loadMirror has the lake's own sink store orders as the inserts of a topic that no contestant reads.
func (h *harness) loadMirror(ctx context.Context, lake *rig.Lake, orders iter.Seq[shop.Order]) (err error) {
	table, err := ordersTable()
	if err != nil {
		return err
	}
	warehouse, err := lakehouse.Open(ctx, lakehouse.Config{URL: lake.URL(), S3: lakehouse.S3Config{
		Endpoint: h.Servers.S3Endpoint, Region: h.Servers.S3Region, AccessKey: h.Servers.S3AccessKey, SecretKey: h.Servers.S3SecretKey,
	}})
	if err != nil {
		return err
	}
	sink := offload.NewSink(warehouse, offload.Config{Database: rig.Database, NoChangelog: true, IndexBytes: 1 << 30})
	defer func() { err = errors.Join(err, sink.Close()) }()
	if err := sink.Open(ctx, nil, anyIdentity{}); err != nil {
		return err
	}
	origin := cdc.Origin{Partition: &cdc.Partition{Name: "stock", Topic: "stock", Number: -1}, Source: &cdc.SourceTable{Name: rig.Table}}
	for record := range recordsOf(table, orders) {
		changes := &cdc.Changes{Table: table, Record: record, Kinds: make([]cdc.Kind, record.NumRows()), Origins: make([]cdc.Origin, record.NumRows())}
		for i := range changes.Origins {
			origin.Position.Entry++
			changes.Origins[i] = origin
		}
		if _, err := sink.Prepare(ctx, &cdc.Batch{ID: fmt.Sprint("stock-", origin.Position.Entry), Tables: []*cdc.Changes{changes}}); err != nil {
			return err
		}
	}
	return nil
}
