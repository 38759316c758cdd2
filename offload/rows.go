package offload

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"sidereal/cdc"
	"sidereal/internal/recast"
)

const (
	// rowsPerRecord keeps the metadata columns of a large batch from existing all at once.
	rowsPerRecord = 4096
	// The bounds of cdc's timestamps, the years 0 to 9999, in Unix milliseconds.
	earliestMillis = -62_167_219_200_000
	latestMillis   = 253_402_300_799_999
)

var (
	textType    = cdc.Type{ID: cdc.String}
	intType     = cdc.Type{ID: cdc.Int}
	bigIntType  = cdc.Type{ID: cdc.BigInt}
	instantType = cdc.Type{ID: cdc.TimestampLTZ, Precision: 3}
)

// rows are changes on their way into a table.
type rows struct {
	*cdc.Changes
	// columns are the changelogColumns of the changes, with the names and types that the table has for them.
	columns []cdc.Column
}

// columnBuilder makes a column for the rows [from, to).
type columnBuilder func(r *rows, b *buffers, from, to int) (arrow.Array, error)

// metadataColumn is a column that the changelog adds.
type metadataColumn struct {
	name       string
	columnType cdc.Type
	build      columnBuilder
}

var metadataColumns = []metadataColumn{
	{"_cdc_kind", textType, texts(func(c *cdc.Changes, row int) string { return c.Kinds[row].String() })},
	{"_cdc_topic", textType, texts(func(c *cdc.Changes, row int) string {
		partition := c.Origins[row].Partition
		return cmp.Or(partition.Topic, partition.Name)
	})},
	{"_cdc_partition", intType, integers(func(o *cdc.Origin) int64 { return int64(o.Partition.Number) })},
	{"_cdc_ledger", bigIntType, integers(func(o *cdc.Origin) int64 { return o.Position.Ledger })},
	{"_cdc_entry", bigIntType, integers(func(o *cdc.Origin) int64 { return o.Position.Entry })},
	{"_cdc_index", intType, integers(func(o *cdc.Origin) int64 { return int64(o.Position.Index) })},
	{"_cdc_ordinal", intType, integers(func(o *cdc.Origin) int64 { return int64(o.Ordinal) })},
	{"_cdc_publish_time", instantType, instants(func(o *cdc.Origin) int64 { return o.PublishTime })},
	{"_cdc_event_time", instantType, instants(func(o *cdc.Origin) int64 { return o.EventTime })},
	{"_cdc_source_position", textType, sourcePositions},
	{"_cdc_source_time", instantType, instants(func(o *cdc.Origin) int64 { return o.SourceTime })},
	{unchangedColumn, namesType, unchangedNames},
	{movedFromColumn, textType, oldKeys},
}

func changelogColumns(source []cdc.Column) []cdc.Column {
	columns := slices.Clone(source)
	for _, c := range metadataColumns {
		columns = append(columns, cdc.Column{Name: c.name, Type: c.columnType})
	}
	return columns
}

// records yields the wanted rows. A record's metadata columns are valid only until the next is asked for.
func (r *rows) records(wanted []bool) iter.Seq2[arrow.RecordBatch, error] {
	schema := (&cdc.Table{Columns: r.columns}).ArrowSchema()
	return func(yield func(arrow.RecordBatch, error) bool) {
		reused := make([]buffers, len(metadataColumns))
		for from, to := 0, 0; from < len(wanted); from = to {
			for to < len(wanted) && to-from < rowsPerRecord && wanted[to] == wanted[from] {
				to++
			}
			if wanted[from] && !yield(r.record(schema, reused, from, to)) {
				return
			}
		}
	}
}

func (r *rows) record(schema *arrow.Schema, reused []buffers, from, to int) (_ arrow.RecordBatch, err error) {
	columns := make([]arrow.Array, len(r.columns))
	for i := range columns {
		if own := len(r.Table.Columns); i < own {
			columns[i], err = r.values(i, from, to)
		} else {
			columns[i], err = metadataColumns[i-own].build(r, &reused[i-own], from, to)
		}
		if err != nil {
			return nil, err
		}
	}
	return array.NewRecordBatch(schema, columns, int64(to-from)), nil
}

// values returns the rows [from, to) of a source column in the table's type, which may be wider.
func (r *rows) values(column, from, to int) (arrow.Array, error) {
	source := r.Table.Columns[column]
	values, err := recast.Column(array.NewSlice(r.Record.Column(column), int64(from), int64(to)), source.Type, r.columns[column].Type)
	if misfit, ok := errors.AsType[*recast.Misfit](err); ok {
		return nil, r.Blame(from+misfit.Row, source.Name, fmt.Errorf("%w, which is the lake column's type; make it STRING under `types`", err))
	}
	return values, err
}

// buffers are one metadata column's memory, which each record takes over from the last.
type buffers struct {
	words       []int64
	offsets     []int32
	text, valid []byte
}

func (b *buffers) wordsFor(origins []cdc.Origin, value func(*cdc.Origin) int64) []int64 {
	words := slices.Grow(b.words[:0], len(origins))[:len(origins)]
	for i := range origins {
		words[i] = value(&origins[i])
	}
	b.words = words
	return words
}

func arrayOf(t cdc.Type, length, nulls int, valid []byte, data ...[]byte) arrow.Array {
	wrapped := []*memory.Buffer{nil}
	if nulls > 0 {
		wrapped[0] = memory.NewBufferBytes(valid)
	}
	for _, bytes := range data {
		wrapped = append(wrapped, memory.NewBufferBytes(bytes))
	}
	return array.MakeFromData(array.NewData(t.Arrow(), length, wrapped, nil, nulls, 0))
}

func texts(value func(*cdc.Changes, int) string) columnBuilder {
	return func(r *rows, b *buffers, from, to int) (arrow.Array, error) {
		text, offsets := slices.Grow(b.text[:0], (to-from)*len(value(r.Changes, from))), append(slices.Grow(b.offsets[:0], to-from+1), 0)
		for row := from; row < to; row++ {
			text = append(text, value(r.Changes, row)...)
			offsets = append(offsets, int32(len(text)))
		}
		b.text, b.offsets = text, offsets
		return arrayOf(textType, to-from, 0, nil, arrow.GetBytes(offsets), text), nil
	}
}

func integers(value func(*cdc.Origin) int64) columnBuilder {
	return func(r *rows, b *buffers, from, to int) (arrow.Array, error) {
		return arrayOf(bigIntType, to-from, 0, nil, arrow.GetBytes(b.wordsFor(r.Origins[from:to], value))), nil
	}
}

// instants treats a time outside the years 0 to 9999 as unknown: a producer may set any event time,
// and that should not stop its table.
func instants(millis func(*cdc.Origin) int64) columnBuilder {
	return func(r *rows, b *buffers, from, to int) (arrow.Array, error) {
		times, unknown := b.wordsFor(r.Origins[from:to], millis), 0
		b.valid = append(b.valid[:0], make([]byte, (len(times)+7)/8)...)
		for i, at := range times {
			if at == 0 || at < earliestMillis || at > latestMillis {
				unknown++
			} else {
				times[i] = at * 1000
				bitutil.SetBit(b.valid, i)
			}
		}
		return arrayOf(instantType, to-from, unknown, b.valid, arrow.GetBytes(times)), nil
	}
}

func sourcePositions(r *rows, _ *buffers, from, to int) (arrow.Array, error) {
	if r.SourcePositions == nil {
		return array.MakeArrayOfNull(memory.DefaultAllocator, textType.Arrow(), to-from), nil
	}
	return array.NewSlice(r.SourcePositions, int64(from), int64(to)), nil
}
