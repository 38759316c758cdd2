package datafile

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/iceberg-go"

	"sidereal/cdc"
	"sidereal/internal/pulse"
	"sidereal/lakehouse/internal/schema"
	"sidereal/lakehouse/internal/store"
)

const (
	recordBytes = 4 << 20
	recordRows  = 8192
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
	// leaves are the Parquet columns that hold the fields.
	leaves map[int]bool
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
	manifest, err := pqarrow.NewSchemaManifest(f.footer.Schema, nil, &pqarrow.ArrowReadProperties{})
	if err != nil {
		return err
	}
	f.columns, f.leaves = manifest.Fields, map[int]bool{}
	root := f.footer.Schema.Root()
	byID := make(map[int]int, root.NumFields())
	for i := range root.NumFields() {
		byID[int(root.Field(i).FieldID())] = i + 1
	}
	if byID[-1] > 0 {
		return errors.New("its columns have no Iceberg field ids")
	}
	for _, field := range f.fields {
		place := byID[field.ID] - 1
		if f.places = append(f.places, place); place >= 0 {
			f.addLeaves(f.columns[place])
		}
	}
	return nil
}

func (f *openFile) addLeaves(column pqarrow.SchemaField) {
	if len(column.Children) == 0 {
		f.leaves[column.ColIndex] = true
	}
	for _, child := range column.Children {
		f.addLeaves(child)
	}
}

// chunk returns where the pages of a Parquet column lie.
func (g RowGroup) chunk(leaf int) span {
	chunk := g.file.footer.RowGroups[g.index].Columns[leaf].MetaData
	start := chunk.DataPageOffset
	if dictionary := chunk.GetDictionaryPageOffset(); dictionary > 0 {
		start = min(start, dictionary)
	}
	return span{start, start + chunk.TotalCompressedSize}
}

// spans returns the requests that fetch the fields.
func (g RowGroup) spans() []span {
	// Arrow's reader looks this far past a column of a file whose writer it takes for an early parquet-mr.
	const overshoot = 100
	var spans []span
	for leaf := range g.file.leaves {
		chunk := g.chunk(leaf)
		spans = append(spans, span{chunk.start, max(chunk.end, min(chunk.end+overshoot, g.file.size))})
	}
	return joined(spans)
}

// FetchedBytes returns how much of the file is in memory while the row group is read.
func (g RowGroup) FetchedBytes() (bytes int64) {
	for _, s := range g.spans() {
		bytes += s.end - s.start
	}
	return bytes
}

// Read yields the rows in records that are not empty. An error ends the sequence.
func (g RowGroup) Read(ctx context.Context) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		reader := groupReader{RowGroup: g}
		for left := g.Rows; left > 0; {
			record, err := reader.next(ctx, left)
			if !yield(record, err) || err != nil {
				return
			}
			left -= record.NumRows()
		}
	}
}

type groupReader struct {
	RowGroup
	// columns has a reader per field, which is nil where the file lacks it.
	columns []*pqarrow.ColumnReader
	step    int64
}

func (r *groupReader) start(ctx context.Context) error {
	parts, err := r.file.fetchAll(ctx, r.spans())
	if err != nil {
		return err
	}
	var size int64
	for leaf := range r.file.leaves {
		size += r.file.footer.RowGroups[r.index].Columns[leaf].MetaData.TotalUncompressedSize
	}
	r.step = min(max(r.Rows*recordBytes/max(size, 1), 1), recordRows)
	parquetFile, err := file.NewParquetReader(parts, file.WithMetadata(r.file.footer))
	if err != nil {
		return err
	}
	reader, err := pqarrow.NewFileReader(parquetFile, pqarrow.ArrowReadProperties{BatchSize: r.step}, memory.DefaultAllocator)
	if err != nil {
		return err
	}
	r.columns = make([]*pqarrow.ColumnReader, len(r.file.fields))
	for i, place := range r.file.places {
		if place < 0 {
			continue
		}
		if r.columns[i], err = reader.GetFieldReader(ctx, place, r.file.leaves, []int{r.index}); err != nil {
			return err
		}
	}
	return nil
}

func (r *groupReader) next(ctx context.Context, left int64) (_ arrow.RecordBatch, err error) {
	defer r.file.blame(&err)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if r.step == 0 {
		if err := r.start(ctx); err != nil {
			return nil, err
		}
	}
	pulse.Beat(ctx)
	count := min(left, r.step)
	columns := make([]arrow.Array, len(r.columns))
	for i, field := range r.file.fields {
		if columns[i], err = readColumn(ctx, r.columns[i], field, count); err != nil {
			return nil, fmt.Errorf("column %q: %w", field.Name, err)
		}
	}
	return array.NewRecordBatch(r.file.schema, columns, count), nil
}

func readColumn(ctx context.Context, reader *pqarrow.ColumnReader, field schema.Field, rows int64) (arrow.Array, error) {
	if reader == nil {
		return nulls(field, int(rows)), nil
	}
	chunked, err := reader.NextBatch(rows)
	if err != nil {
		return nil, err
	}
	if int64(chunked.Len()) != rows {
		return nil, fmt.Errorf("found %d values for %d rows", chunked.Len(), rows)
	}
	column := chunked.Chunk(0)
	if len(chunked.Chunks()) > 1 {
		if column, err = array.Concatenate(chunked.Chunks(), memory.DefaultAllocator); err != nil {
			return nil, err
		}
	}
	data, err := promote(ctx, column.Data(), field)
	if err != nil {
		return nil, err
	}
	return array.MakeFromData(data), nil
}
