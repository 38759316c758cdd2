package datafile

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/iceberg-go"

	"sidereal/cdc"
	"sidereal/lakehouse/internal/schema"
	"sidereal/lakehouse/internal/store"
)

// Read yields the rows of a data file as records of the fields, which it finds by id. A field that the
// file lacks is NULL. It holds one row group at a time, and nobody needs to release the records.
func Read(ctx context.Context, folder store.Folder, data iceberg.DataFile, fields schema.Fields) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		groups, err := Open(ctx, folder, data, fields)
		if err != nil {
			yield(nil, err)
		}
		for _, group := range groups {
			for record, err := range group.Read(ctx) {
				if !yield(record, err) || err != nil {
					return
				}
			}
		}
	}
}

// RowGroup is a stretch of a data file's rows. Those of one file may be read concurrently.
type RowGroup struct {
	// First is the number of its first row in the file.
	First, Rows int64
	file        *openFile
	index       int
}

// openFile is a data file whose footer has been read.
type openFile struct {
	source
	location string
	footer   *metadata.FileMetaData
	// columns are the file's top-level ones. places has each field's index among them, or -1.
	columns []pqarrow.SchemaField
	fields  schema.Fields
	places  []int
	// leaves has, for each field, the Parquet columns that hold it.
	leaves [][]int
	schema *arrow.Schema
}

// Open returns the row groups of a data file, which give the fields as Read does. It mostly takes one request.
func Open(ctx context.Context, folder store.Folder, data iceberg.DataFile, fields schema.Fields) (groups []RowGroup, err error) {
	f := &openFile{location: data.FilePath(), fields: fields, schema: (&cdc.Table{Columns: fields.Columns()}).ArrowSchema()}
	defer f.blame(&err)
	if data.FileFormat() != iceberg.ParquetFile {
		return nil, fmt.Errorf("it is %s, and only Parquet is read", data.FileFormat())
	}
	f.source = source{store: folder.Store, size: data.FileSizeBytes()}
	if f.key, err = folder.KeyOf(data.FilePath()); err != nil {
		return nil, err
	}
	if err := f.readFooter(ctx); err != nil {
		return nil, err
	}
	if err := f.findFields(); err != nil {
		return nil, err
	}
	var rows int64
	for i, group := range f.footer.RowGroups {
		if len(group.Columns) != f.footer.Schema.NumColumns() || group.NumRows < 0 {
			return nil, errors.New("its footer is damaged")
		}
		for _, chunk := range group.Columns {
			if chunk.MetaData == nil {
				return nil, errors.New("its footer is damaged")
			}
		}
		if group.NumRows > 0 {
			groups, rows = append(groups, RowGroup{rows, group.NumRows, f, i}), rows+group.NumRows
		}
	}
	if rows != data.Count() {
		return nil, fmt.Errorf("it holds %d of its %d rows", rows, data.Count())
	}
	return groups, nil
}

// blame, when deferred, names the file in an error. Arrow's reader panics on some damage, which becomes one too.
func (f *openFile) blame(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("it is damaged: %v", cause)
	}
	if *err != nil {
		*err = fmt.Errorf("data file %s: %w", f.location, *err)
	}
}

func (f *openFile) readFooter(ctx context.Context) error {
	if err := f.fetchTail(ctx); err != nil {
		return err
	}
	end := f.tail.bytes[max(len(f.tail.bytes)-footerEndLength, 0):]
	if len(end) < footerEndLength || string(end[4:]) != "PAR1" {
		return errors.New("it is damaged or encrypted: it does not end as a Parquet file does")
	}
	footer := span{f.size - footerEndLength - int64(binary.LittleEndian.Uint32(end)), f.size - footerEndLength}
	holder, err := f.fetch(ctx, footer)
	if err != nil {
		return err
	}
	if f.footer, err = metadata.NewFileMetaData(holder.slice(footer), nil); err != nil {
		return err
	}
	f.footer.SetSourceFileSize(f.size)
	return nil
}

func (f *openFile) findFields() error {
	// An Arrow schema that a writer has left in the footer could ask for other types than Parquet's own.
	f.footer.FileMetaData.KeyValueMetadata = nil
	manifest, err := pqarrow.NewSchemaManifest(f.footer.Schema, nil, &pqarrow.ArrowReadProperties{})
	if err != nil {
		return err
	}
	f.columns, f.places, f.leaves = manifest.Fields, make([]int, len(f.fields)), make([][]int, len(f.fields))
	root := f.footer.Schema.Root()
	byID := make(map[int]int, root.NumFields())
	for i := range root.NumFields() {
		byID[int(root.Field(i).FieldID())] = i + 1
	}
	if byID[-1] > 0 {
		return errors.New("its columns have no Iceberg field ids")
	}
	for i, field := range f.fields {
		if f.places[i] = byID[field.ID] - 1; f.places[i] >= 0 {
			f.leaves[i] = appendLeaves(nil, &f.columns[f.places[i]])
		}
	}
	return nil
}

func appendLeaves(leaves []int, column *pqarrow.SchemaField) []int {
	if len(column.Children) == 0 {
		return append(leaves, column.ColIndex)
	}
	for i := range column.Children {
		leaves = appendLeaves(leaves, &column.Children[i])
	}
	return leaves
}
