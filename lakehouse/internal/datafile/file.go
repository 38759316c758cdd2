package datafile

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	// rowGroupBytes bounds what any reader holds of a file, counted before encoding.
	rowGroupBytes = 16 << 20
	magic         = "PAR1"
	// createdBy has the form that Java's readers parse. Its version is that of the encoding here.
	createdBy = "sidereal version 1.0.0 (build datafile)"
)

// fileWriter builds a Parquet file in memory. It puts the pages together itself, from parquet-go's structures
// and run-length encoder: that library's writer takes a boxed value per cell, at several times the cost.
type fileWriter struct {
	columns []*columnWriter
	footer  format.FileMetaData
	// parts are the file so far, of size bytes.
	parts [][]byte
	size  int64
	// These measure the open row group.
	groupRows  int64
	groupBytes int
}

// newFileWriter takes a schema and its leaves.
func newFileWriter(root parquet.Node, leaves []leaf) (*fileWriter, error) {
	layout := parquet.NewSchema("table", root)
	empty := parquet.NewWriter(io.Discard, layout, parquet.WriteBufferSize(0))
	if err := empty.Close(); err != nil {
		return nil, err
	}
	blank := empty.File().Metadata()
	f := &fileWriter{footer: format.FileMetaData{Version: blank.Version, Schema: blank.Schema, ColumnOrders: blank.ColumnOrders, CreatedBy: createdBy}}
	f.append([]byte(magic))
	shared := new(scratch)
	for i, path := range layout.Columns() {
		found, _ := layout.Lookup(path...)
		column := &columnWriter{
			leaf: leaves[i], parquetPath: path, storage: found.Node.Type(), scratch: shared,
			maxRepetition: found.MaxRepetitionLevel, maxDefinition: found.MaxDefinitionLevel,
		}
		column.startChunk()
		f.columns = append(f.columns, column)
	}
	return f, nil
}

func (f *fileWriter) append(parts ...[]byte) {
	for _, part := range parts {
		f.parts, f.size = append(f.parts, part), f.size+int64(len(part))
	}
}

// write adds a record of the schema's types, and keeps nothing of its memory.
func (f *fileWriter) write(record arrow.RecordBatch) error {
	for _, column := range f.columns {
		size, err := column.write(record.Column(column.path[0]))
		if err != nil {
			return column.blame(err)
		}
		f.groupBytes += size
	}
	if f.groupRows += record.NumRows(); f.groupBytes < rowGroupBytes {
		return nil
	}
	return f.endRowGroup()
}

func (w *columnWriter) blame(err error) error {
	return fmt.Errorf("encoding column %q: %w", w.parquetPath[0], err)
}

func (f *fileWriter) endRowGroup() error {
	if f.groupRows == 0 {
		return nil
	}
	group := format.RowGroup{NumRows: f.groupRows, FileOffset: f.size, Ordinal: int16(len(f.footer.RowGroups))}
	for _, column := range f.columns {
		pages, described, err := column.endChunk(f.size)
		if err != nil {
			return column.blame(err)
		}
		f.append(pages...)
		group.Columns = append(group.Columns, format.ColumnChunk{MetaData: described})
		group.TotalByteSize += described.TotalUncompressedSize
		group.TotalCompressedSize += described.TotalCompressedSize
	}
	f.footer.RowGroups, f.footer.NumRows = append(f.footer.RowGroups, group), f.footer.NumRows+f.groupRows
	f.groupRows, f.groupBytes = 0, 0
	return nil
}

// finish returns the file, or nil if it has no rows.
func (f *fileWriter) finish() ([]byte, error) {
	if err := f.endRowGroup(); err != nil || f.footer.NumRows == 0 {
		return nil, err
	}
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), &f.footer)
	if err != nil {
		return nil, err
	}
	f.append(footer, binary.LittleEndian.AppendUint32(nil, uint32(len(footer))), []byte(magic))
	data := slices.Concat(f.parts...)
	f.parts = nil
	return data, nil
}
