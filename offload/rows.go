package offload

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"sidereal/cdc"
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

// metadataColumn is a column that the changelog adds, and how to make it for the rows [from, to).
type metadataColumn struct {
	name       string
	columnType cdc.Type
	build      func(changes *cdc.Changes, from, to int) arrow.Array
}

var metadataColumns = []metadataColumn{
	{"kind", textType, texts(func(c *cdc.Changes, row int) string { return c.Kinds[row].String() })},
	{"topic", textType, texts(func(c *cdc.Changes, row int) string {
		partition := c.Origins[row].Partition
		return cmp.Or(partition.Topic, partition.Name)
	})},
	{"partition", intType, integers(func(o *cdc.Origin) int64 { return int64(o.Partition.Number) })},
	{"ledger", bigIntType, integers(func(o *cdc.Origin) int64 { return o.Position.Ledger })},
	{"entry", bigIntType, integers(func(o *cdc.Origin) int64 { return o.Position.Entry })},
	{"index", intType, integers(func(o *cdc.Origin) int64 { return int64(o.Position.Index) })},
	{"ordinal", intType, integers(func(o *cdc.Origin) int64 { return int64(o.Ordinal) })},
	{"publish_time", instantType, instants(func(o *cdc.Origin) int64 { return o.PublishTime })},
	{"event_time", instantType, instants(func(o *cdc.Origin) int64 { return o.EventTime })},
	{"source_position", textType, sourcePositions},
	{"source_time", instantType, instants(func(o *cdc.Origin) int64 { return o.SourceTime })},
}

func changelogColumns(source *cdc.Table) []cdc.Column {
	columns := slices.Clone(source.Columns)
	for _, c := range metadataColumns {
		columns = append(columns, cdc.Column{Name: cdc.MetadataPrefix + c.name, Type: c.columnType})
	}
	return columns
}

// changelogRows yields the wanted changes as records of changelogColumns.
func changelogRows(ctx context.Context, changes *cdc.Changes, wanted []bool) iter.Seq2[arrow.RecordBatch, error] {
	schema := (&cdc.Table{Columns: changelogColumns(changes.Table)}).ArrowSchema()
	return func(yield func(arrow.RecordBatch, error) bool) {
		for from := 0; from < len(wanted); from += rowsPerRecord {
			to := min(from+rowsPerRecord, len(wanted))
			if !slices.Contains(wanted[from:to], true) {
				continue
			}
			columns := slices.Clone(changes.Record.NewSlice(int64(from), int64(to)).Columns())
			for _, c := range metadataColumns {
				columns = append(columns, c.build(changes, from, to))
			}
			if !yield(keepRows(ctx, array.NewRecordBatch(schema, columns, int64(to-from)), wanted[from:to])) {
				return
			}
		}
	}
}

func keepRows(ctx context.Context, record arrow.RecordBatch, wanted []bool) (arrow.RecordBatch, error) {
	if !slices.Contains(wanted, false) {
		return record, nil
	}
	mask := array.NewBooleanBuilder(memory.DefaultAllocator)
	mask.AppendValues(wanted, nil)
	return compute.FilterRecordBatch(ctx, record, mask.NewArray(), compute.DefaultFilterOptions())
}

func texts(value func(*cdc.Changes, int) string) func(*cdc.Changes, int, int) arrow.Array {
	return func(changes *cdc.Changes, from, to int) arrow.Array {
		builder := array.NewStringBuilder(memory.DefaultAllocator)
		builder.Resize(to - from)
		builder.ReserveData((to - from) * len(value(changes, from)))
		for row := from; row < to; row++ {
			builder.Append(value(changes, row))
		}
		return builder.NewArray()
	}
}

func integers(value func(*cdc.Origin) int64) func(*cdc.Changes, int, int) arrow.Array {
	return func(changes *cdc.Changes, from, to int) arrow.Array {
		builder := array.NewInt64Builder(memory.DefaultAllocator)
		builder.Resize(to - from)
		for row := from; row < to; row++ {
			builder.UnsafeAppend(value(&changes.Origins[row]))
		}
		return builder.NewArray()
	}
}

// instants treats a time outside the years 0 to 9999 as unknown: a producer may set any event time,
// and that should not stop its table.
func instants(millis func(*cdc.Origin) int64) func(*cdc.Changes, int, int) arrow.Array {
	return func(changes *cdc.Changes, from, to int) arrow.Array {
		builder := array.NewTimestampBuilder(memory.DefaultAllocator, instantType.Arrow().(*arrow.TimestampType))
		builder.Resize(to - from)
		for row := from; row < to; row++ {
			if at := millis(&changes.Origins[row]); at == 0 || at < earliestMillis || at > latestMillis {
				builder.UnsafeAppendBoolToBitmap(false)
			} else {
				builder.UnsafeAppend(arrow.Timestamp(at * 1000))
			}
		}
		return builder.NewArray()
	}
}

func sourcePositions(changes *cdc.Changes, from, to int) arrow.Array {
	if changes.SourcePositions == nil {
		return array.MakeArrayOfNull(memory.DefaultAllocator, textType.Arrow(), to-from)
	}
	return array.NewSlice(changes.SourcePositions, int64(from), int64(to))
}
