package datafile

import (
	"context"
	"fmt"
	"iter"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"sidereal/internal/pulse"
	"sidereal/lakehouse/internal/chunks"
)

const (
	recordBytes = 4 << 20
	recordRows  = 8192
)

var readScratch = sync.Pool{New: func() any { return new(chunks.Scratch) }}

// spanOf returns where the pages of a Parquet column lie.
func (g RowGroup) spanOf(leaf int) span {
	// Early versions of parquet-mr gave too small a size, so Arrow's reader may look this much further.
	const overshoot = 100
	described := g.file.footer.RowGroups[g.index].Columns[leaf].MetaData
	start := described.DataPageOffset
	if dictionary := described.GetDictionaryPageOffset(); dictionary > 0 {
		start = min(start, dictionary)
	}
	return span{start, min(start+described.TotalCompressedSize+overshoot, g.file.size)}
}

// spans returns the requests that fetch the fields.
func (g RowGroup) spans() []span {
	var spans []span
	for _, leaves := range g.file.leaves {
		for _, leaf := range leaves {
			spans = append(spans, g.spanOf(leaf))
		}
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
		reader := groupReader{RowGroup: g, scratch: readScratch.Get().(*chunks.Scratch)}
		defer readScratch.Put(reader.scratch)
		for left := g.Rows; left > 0; {
			record, err := reader.next(ctx, left)
			if !yield(record, err) || err != nil {
				return
			}
			left -= record.NumRows()
		}
	}
}

// columnReader gives a field's next values, in the type that the file has for them.
type columnReader func(rows int) (arrow.ArrayData, error)

type groupReader struct {
	RowGroup
	scratch *chunks.Scratch
	parts   fetched
	columns []columnReader
	// step is the rows of a record, and 0 until the reading has started.
	step int64
	// general reads what package chunks does not decode. It is made when first needed.
	general *pqarrow.FileReader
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
	rows := min(left, r.step)
	columns := make([]arrow.Array, len(r.columns))
	for i, field := range r.file.fields {
		data, err := r.columns[i](int(rows))
		if err == nil {
			data, err = promote(ctx, data, field)
		}
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", field.Name, err)
		}
		columns[i] = array.MakeFromData(data)
	}
	return array.NewRecordBatch(r.file.schema, columns, rows), nil
}

func (r *groupReader) start(ctx context.Context) (err error) {
	if r.parts, err = r.file.fetchAll(ctx, r.spans()); err != nil {
		return err
	}
	var size int64
	r.columns = make([]columnReader, len(r.file.fields))
	for i, field := range r.file.fields {
		var bytes int64
		if r.columns[i], bytes, err = r.openColumn(ctx, i); err != nil {
			return fmt.Errorf("column %q: %w", field.Name, err)
		}
		size += bytes
	}
	r.step = min(max(r.Rows*recordBytes/max(size, 1), 1), recordRows)
	return nil
}

// openColumn checks a field's pages, and also estimates the size of its values.
func (r *groupReader) openColumn(ctx context.Context, field int) (_ columnReader, bytes int64, err error) {
	place := r.file.places[field]
	if place < 0 {
		return func(rows int) (arrow.ArrayData, error) { return nulls(r.file.fields[field], rows).Data(), nil }, 0, nil
	}
	var pages *chunks.Chunk
	for _, leaf := range r.file.leaves[field] {
		if pages, err = r.split(leaf); err != nil {
			return nil, 0, err
		}
		bytes += pages.DecodedBytes
	}
	if stored := &r.file.columns[place]; len(stored.Children) == 0 {
		if decoder := pages.Decoder(r.file.footer.Schema.Column(stored.ColIndex), stored.Field.Type, r.scratch); decoder != nil {
			return decoder.Next, bytes, nil
		}
	}
	reader, err := r.generalReader(ctx, field)
	return reader, bytes, err
}

func (r *groupReader) split(leaf int) (*chunks.Chunk, error) {
	described, err := r.file.footer.RowGroup(r.index).ColumnChunk(leaf)
	if err != nil {
		return nil, err
	}
	stored, err := r.parts.slice(r.spanOf(leaf))
	if err != nil {
		return nil, err
	}
	return chunks.Split(stored, described)
}

func (r *groupReader) generalReader(ctx context.Context, field int) (columnReader, error) {
	if r.general == nil {
		parquetFile, err := file.NewParquetReader(r.parts, file.WithMetadata(r.file.footer))
		if err != nil {
			return nil, err
		}
		properties := pqarrow.ArrowReadProperties{BatchSize: min(r.Rows, recordRows)}
		if r.general, err = pqarrow.NewFileReader(parquetFile, properties, memory.DefaultAllocator); err != nil {
			return nil, err
		}
	}
	leaves := map[int]bool{}
	for _, leaf := range r.file.leaves[field] {
		leaves[leaf] = true
	}
	reader, err := r.general.GetFieldReader(ctx, r.file.places[field], leaves, []int{r.index})
	return func(rows int) (arrow.ArrayData, error) {
		chunked, err := reader.NextBatch(int64(rows))
		if err != nil {
			return nil, err
		}
		if chunked.Len() != rows {
			return nil, fmt.Errorf("found %d values for %d rows", chunked.Len(), rows)
		}
		column := chunked.Chunk(0)
		if len(chunked.Chunks()) > 1 {
			if column, err = array.Concatenate(chunked.Chunks(), memory.DefaultAllocator); err != nil {
				return nil, err
			}
		}
		return column.Data(), nil
	}, err
}
