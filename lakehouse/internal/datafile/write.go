// Package datafile writes and reads the Parquet files of an Iceberg table.
package datafile

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"
	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"

	"sidereal/cdc"
	"sidereal/lakehouse/internal/schema"
	"sidereal/lakehouse/internal/store"
)

const (
	// rowGroupBytes bounds what the writer and any reader hold of a file, counted before compression.
	rowGroupBytes = 16 << 20
	pageBytes     = 128 << 10
)

// Write stores records, whose columns are the fields, as one data file. It returns nil for no rows.
// A column may have a narrower type than its field.
func Write(ctx context.Context, folder store.Folder, fields schema.Fields, records iter.Seq2[arrow.RecordBatch, error]) (iceberg.DataFile, error) {
	var out chunkedBuffer
	// Version 1 pages and plain encoding are what every engine's fast reader takes.
	writer := parquet.NewWriter(&out, parquetSchema(fields), parquet.Compression(new(pageCodec)), parquet.DataPageVersion(1),
		parquet.DefaultEncoding(&parquet.Plain), parquet.DataPageStatistics(false), parquet.PageBufferSize(pageBytes))
	columns := make([]*columnWriter, len(fields))
	scratch := new(valueBuffer)
	for i, field := range fields {
		columns[i] = &columnWriter{out: writer.ColumnWriters()[i], index: i, fieldType: field.Type, buffer: scratch}
	}
	var rows int64
	for record, err := range records {
		if err != nil {
			return nil, err
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		for i, column := range columns {
			if err := column.write(record.Column(i)); err != nil {
				return nil, fmt.Errorf("encoding column %q: %w", fields[i].Name, err)
			}
		}
		rows += record.NumRows()
		if scratch.groupBytes >= rowGroupBytes {
			scratch.groupBytes = 0
			if err := writer.Flush(); err != nil {
				return nil, err
			}
		}
	}
	if rows == 0 {
		return nil, nil
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	stats := collectStats(writer.File(), fields, columns)
	data := out.take()
	location, err := folder.Write(ctx, "data/"+uuid.NewString()+".parquet", data)
	if err != nil {
		return nil, err
	}
	return stats.describe(location, rows, int64(len(data)))
}

// chunkedBuffer collects a file without the garbage of a buffer that doubles.
type chunkedBuffer struct{ chunks [][]byte }

func (b *chunkedBuffer) Write(p []byte) (int, error) {
	b.chunks = append(b.chunks, bytes.Clone(p))
	return len(p), nil
}

func (b *chunkedBuffer) take() []byte {
	data := slices.Concat(b.chunks...)
	b.chunks = nil
	return data
}

// orderedGroup keeps its fields in the table's order, where parquet.Group sorts them by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

// parquetSchema has exactly one leaf column per field.
func parquetSchema(fields schema.Fields) *parquet.Schema {
	root := orderedGroup{Group: parquet.Group{}}
	for _, field := range fields {
		node := parquetNode(field.Type, field.ID, field.ElementIDs)
		root.Group[field.Name] = node
		root.fields = append(root.fields, parquet.Group{field.Name: node}.Fields()[0])
	}
	return parquet.NewSchema("table", root)
}

func parquetNode(t cdc.Type, id int, elementIDs []int) parquet.Node {
	var node parquet.Node
	switch t.ID {
	case cdc.Boolean:
		node = parquet.Leaf(parquet.BooleanType)
	case cdc.TinyInt, cdc.SmallInt, cdc.Int, cdc.BigInt, cdc.Time:
		node = parquet.Leaf(parquet.Int64Type)
	case cdc.Float:
		node = parquet.Leaf(parquet.FloatType)
	case cdc.Double:
		node = parquet.Leaf(parquet.DoubleType)
	case cdc.Decimal:
		node = parquet.Decimal(t.Scale, t.Precision, decimalStorage(t.Precision))
	case cdc.Numeric, cdc.String, cdc.JSON:
		node = parquet.String()
	case cdc.Bytes:
		node = parquet.Leaf(parquet.ByteArrayType)
	case cdc.Date:
		node = parquet.Date()
	case cdc.Timestamp, cdc.TimestampLTZ:
		node = parquet.TimestampAdjusted(parquet.Microsecond, t.ID == cdc.TimestampLTZ)
	case cdc.Array:
		node = parquet.List(parquetNode(*t.Element, elementIDs[0], elementIDs[1:]))
	}
	return parquet.FieldID(parquet.Optional(node), id)
}
