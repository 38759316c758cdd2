package main

import (
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"sidereal/cdc"
)

const (
	// sourceTypeKey names a column's source type in its field's metadata, since several share an Arrow type.
	sourceTypeKey = "sidereal.type"
	// exportGroupBytes of values make a Parquet row group, which is all that the writer holds.
	exportGroupBytes = 32 << 20
)

func exportSchema(columns []cdc.Column) *arrow.Schema {
	fields := (&cdc.Table{Columns: columns}).ArrowSchema().Fields()
	for i, column := range columns {
		fields[i].Metadata = arrow.NewMetadata([]string{sourceTypeKey}, []string{column.Type.String()})
	}
	return arrow.NewSchema(fields, nil)
}

func printScanArrow(out io.Writer, columns []cdc.Column, records scanRecords) error {
	schema := exportSchema(columns)
	writer := ipc.NewWriter(out, ipc.WithSchema(schema))
	for record, err := range records {
		if err != nil {
			// Readers take a stream that stops between messages for complete, so this one stops within one.
			_, _ = io.WriteString(out, "\xff\xff\xff\xff\x08\x00\x00\x00\x00")
			return err
		}
		if err := writer.Write(array.NewRecordBatch(schema, record.Columns(), record.NumRows())); err != nil {
			return err
		}
	}
	return writer.Close()
}

// printScanParquet writes no footer after an error, so that no reader takes the rows before it for all.
func printScanParquet(out io.Writer, columns []cdc.Column, records scanRecords) error {
	schema := exportSchema(columns)
	writer, err := pqarrow.NewFileWriter(schema, out,
		parquet.NewWriterProperties(parquet.WithCompression(compress.Codecs.Zstd), parquet.WithCompressionLevel(1)),
		pqarrow.NewArrowWriterProperties(pqarrow.WithStoreSchema()))
	if err != nil {
		return err
	}
	var groupBytes uint64
	for record, err := range records {
		if err != nil {
			return err
		}
		if groupBytes >= exportGroupBytes {
			if err := writer.NewBufferedRowGroupChecked(); err != nil {
				return err
			}
			groupBytes = 0
		}
		if err := writer.WriteBuffered(array.NewRecordBatch(schema, record.Columns(), record.NumRows())); err != nil {
			return err
		}
		for _, column := range record.Columns() {
			groupBytes += column.Data().SizeInBytes()
		}
	}
	return writer.Close()
}
