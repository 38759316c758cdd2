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

	"sidereal/internal/pulse"
	"sidereal/lakehouse/internal/schema"
	"sidereal/lakehouse/internal/store"
)

const (
	// rowGroupBytes bounds what the writer and any reader hold of a file, counted before compression.
	rowGroupBytes = 16 << 20
	pageBytes     = 128 << 10
)

// Write stores records, whose columns are the fields, as one data file. It returns nil for no rows.
func Write(ctx context.Context, folder store.Folder, partition Partition, fields schema.Fields, records iter.Seq2[arrow.RecordBatch, error]) (iceberg.DataFile, error) {
	var out chunkedBuffer
	// Version 1 pages and plain encoding are what every engine's fast reader takes.
	writer := parquet.NewWriter(&out, parquet.NewSchema("table", parquetGroup(fields)), parquet.Compression(new(pageCodec)), parquet.DataPageVersion(1),
		parquet.DefaultEncoding(&parquet.Plain), parquet.DataPageStatistics(false), parquet.PageBufferSize(pageBytes))
	scratch := new(valueBuffer)
	var columns []*columnWriter
	for i, leaf := range leavesOf(fields) {
		columns = append(columns, &columnWriter{leaf: leaf, out: writer.ColumnWriters()[i], index: i, buffer: scratch})
	}
	types := make([]arrow.DataType, len(fields))
	for i, field := range fields {
		types[i] = field.Type.Arrow()
	}
	var rows int64
	for record, err := range records {
		if err != nil {
			return nil, err
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		pulse.Beat(ctx)
		for i, want := range types {
			if have := record.Column(i).DataType(); !arrow.TypeEqual(have, want) {
				return nil, fmt.Errorf("column %q is %s, and its values are an Arrow array of %s", fields[i].Name, fields[i].Type, have)
			}
		}
		for _, column := range columns {
			top := column.path[0]
			if err := column.write(record.Column(top)); err != nil {
				return nil, fmt.Errorf("encoding column %q: %w", fields[top].Name, err)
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
	stats := collectStats(writer.File(), columns)
	data := out.take()
	location, err := folder.Write(ctx, "data/"+uuid.NewString()+".parquet", data)
	if err != nil {
		return nil, err
	}
	return stats.describe(partition, location, rows, int64(len(data)))
}

// Discard tries to delete files that no commit has named. It gives up at the first failure, which costs only space.
func Discard(ctx context.Context, folder store.Folder, files ...iceberg.DataFile) {
	for _, file := range files {
		if key, err := folder.KeyOf(file.FilePath()); err != nil || folder.Store.Delete(ctx, key) != nil {
			return
		}
		pulse.Beat(ctx)
	}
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
