package datafile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
	"sidereal/lakehouse/internal/schema"
	"sidereal/lakehouse/internal/store"
)

var everyType = []string{
	"BOOLEAN", "TINYINT", "SMALLINT", "INT", "BIGINT", "FLOAT", "DOUBLE", "DECIMAL(9,2)", "DECIMAL(18,0)", "DECIMAL(19,4)", "DECIMAL(38,10)",
	"NUMBER", "LARGEINT", "STRING", "JSON", "BYTES", "DATE", "TIME(6)", "TIMESTAMP(6)", "TIMESTAMP_LTZ(3)",
	"ARRAY<BOOLEAN>", "ARRAY<ARRAY<STRING>>", "MAP<STRING, ARRAY<DOUBLE>>", "MAP<INT, ROW<a DATE, b BYTES>>",
	"ROW<a INT, b ROW<c STRING, d DECIMAL(30,1)>, e ARRAY<ROW<f FLOAT>>>",
}

// inventor makes up a column, and notes the cells that Parquet must hold of each of its leaves.
type inventor struct {
	*rand.Rand
	// These change from one stretch of rows to the next, to reach each way into and out of a dictionary.
	nullsIn8, distinct, longest int
	hasNaNs, isNarrow           bool
	cells                       [][]parquet.Value
}

func leafCount(t cdc.Type) (count int) {
	switch t.ID {
	case cdc.Array:
		return leafCount(*t.Element)
	case cdc.Map:
		return 1 + leafCount(*t.Element)
	case cdc.Row:
		for _, field := range t.Fields {
			count += leafCount(field.Type)
		}
		return count
	}
	return 1
}

func (n *inventor) absent(t cdc.Type, leaf, repetition, definition int) {
	for i := range leafCount(t) {
		n.cells[leaf+i] = append(n.cells[leaf+i], parquet.NullValue().Level(repetition, definition, leaf+i))
	}
}

func (n *inventor) invent(into array.Builder, t cdc.Type, leaf, repetition, definition, depth int) {
	if n.IntN(8) < n.nullsIn8 {
		into.AppendNull()
		n.absent(t, leaf, repetition, definition)
		return
	}
	switch into := into.(type) {
	case *array.StructBuilder:
		into.Append(true)
		for i, field := range t.Fields {
			n.invent(into.FieldBuilder(i), field.Type, leaf, repetition, definition+1, depth)
			leaf += leafCount(field.Type)
		}
	case array.ListLikeBuilder:
		into.Append(true)
		count := n.IntN(3)
		if count == 0 {
			n.absent(t, leaf, repetition, definition+1)
		}
		for range count {
			if entries, isMap := into.(*array.MapBuilder); isMap {
				n.cells[leaf] = append(n.cells[leaf], n.scalar(entries.KeyBuilder(), *t.Key).Level(repetition, definition+2, leaf))
				n.invent(entries.ItemBuilder(), *t.Element, leaf+1, repetition, definition+2, depth+1)
			} else {
				n.invent(into.ValueBuilder(), *t.Element, leaf, repetition, definition+2, depth+1)
			}
			repetition = depth + 1
		}
	default:
		n.cells[leaf] = append(n.cells[leaf], n.scalar(into, t).Level(repetition, definition+1, leaf))
	}
}

func (n *inventor) scalar(into array.Builder, t cdc.Type) parquet.Value {
	choice := n.IntN(n.distinct)
	word := int64(rand.NewPCG(uint64(choice), 0).Uint64())
	if n.isNarrow {
		word = int64(uint32(word))
	}
	float := float64(word) / 1e9
	if specials := []float64{0, math.Copysign(0, -1), math.Inf(1), math.Inf(-1)}; choice < len(specials) {
		float = specials[choice]
	} else if n.hasNaNs && choice%5 == 0 {
		float = math.NaN()
	}
	switch into := into.(type) {
	case *array.BooleanBuilder:
		into.Append(word < 0)
		return parquet.BooleanValue(word < 0)
	case *array.Int64Builder:
		into.Append(word)
	case *array.TimestampBuilder:
		into.Append(arrow.Timestamp(word))
	case *array.Date32Builder:
		into.Append(arrow.Date32(word))
		return parquet.Int32Value(int32(word))
	case *array.Float32Builder:
		into.Append(float32(float))
		return parquet.FloatValue(float32(float))
	case *array.Float64Builder:
		into.Append(float)
		return parquet.DoubleValue(float)
	case *array.Decimal128Builder:
		unscaled := new(big.Int).Exp(big.NewInt(word), big.NewInt(3), nil)
		unscaled.Rem(unscaled, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(t.Precision)), nil))
		into.Append(decimal128.FromBigInt(unscaled))
		if t.Precision <= 9 {
			return parquet.Int32Value(int32(unscaled.Int64()))
		} else if t.Precision <= 18 {
			return parquet.Int64Value(unscaled.Int64())
		}
		length := map[int]int{19: 9, 30: 13, 38: 16}[t.Precision]
		return parquet.FixedLenByteArrayValue(unscaled.Mod(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*length))).FillBytes(make([]byte, length)))
	case *array.StringBuilder:
		text := strings.Repeat([]string{"a", "é", "\U0010ffff"}[choice%3], int(uint64(word)%uint64(n.longest))) + fmt.Sprint(choice)
		text = text[:len(text)*min(choice, 1)]
		into.Append(text)
		return parquet.ByteArrayValue([]byte(text))
	case *array.BinaryBuilder:
		value := append(bytes.Repeat([]byte{byte(-choice)}, int(uint64(word)%uint64(n.longest))), big.NewInt(int64(choice)).Bytes()...)
		into.Append(value)
		return parquet.ByteArrayValue(value)
	}
	return parquet.Int64Value(word)
}

// TestTwoReadersGetWhatWasWritten checks the cells and statistics with parquet-go, and the rows with arrow-go.
func TestTwoReadersGetWhatWasWritten(t *testing.T) {
	directory, err := store.NewDirectory(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	folder, chunksByPages := store.Folder{Store: directory, Key: "t", Location: "t"}, map[string]int{}
	for i, name := range everyType {
		columnType, err := flinksql.ParseType(name)
		if err != nil {
			t.Fatal(err)
		}
		for seed := range uint64(8) {
			t.Run(fmt.Sprint(name, " ", seed), func(t *testing.T) {
				n := &inventor{Rand: rand.New(rand.NewPCG(seed, uint64(i))), hasNaNs: seed%2 == 0, isNarrow: seed >= 5, cells: make([][]parquet.Value, leafCount(columnType))}
				for _, chunk := range writeAndCheck(t, folder, columnType, n) {
					var kinds []format.Encoding
					for _, pages := range chunk.MetaData.EncodingStats {
						kinds = append(kinds, pages.Encoding)
					}
					chunksByPages[fmt.Sprint(kinds)]++
				}
			})
		}
	}
	if len(chunksByPages) != 3 {
		t.Errorf("want plain chunks, indexed ones and ones that turn plain; got %v", chunksByPages)
	}
}

func writeAndCheck(t *testing.T, folder store.Folder, columnType cdc.Type, n *inventor) []format.ColumnChunk {
	columns := []cdc.Column{{Name: "c", Type: columnType}}
	evolved, err := schema.Fields(nil).Evolve(columns, 0)
	if err != nil {
		t.Fatal(err)
	}
	builder := array.NewBuilder(memory.DefaultAllocator, columnType.Arrow())
	var ends []int
	for range 1 + n.IntN(4) {
		rows := 1 + n.IntN([]int{9, 300, 3000, 20_000}[n.IntN(4)])
		n.nullsIn8, n.distinct = []int{0, 0, 2, 7, 8}[n.IntN(5)], []int{1, 2, 9, 300, 1 << 30}[n.IntN(5)]
		n.longest = []int{3, 20, 1 + 200_000/rows}[n.IntN(3)]
		for range rows {
			n.invent(builder, columnType, 0, 0, 0, 0)
		}
		ends = append(ends, builder.Len())
	}
	whole := builder.NewArray()
	written, err := Write(t.Context(), folder, Partition{}, evolved.Fields, func(yield func(arrow.RecordBatch, error) bool) {
		from := 0
		for _, to := range ends {
			part := []arrow.Array{array.NewSlice(whole, int64(from), int64(to))}
			if !yield(array.NewRecordBatch((&cdc.Table{Columns: columns}).ArrowSchema(), part, int64(to-from)), nil) {
				return
			}
			from = to
		}
	})
	if err != nil {
		t.Fatal(err)
	}

	var rows int64
	for record, err := range Read(t.Context(), folder, written, evolved.Fields) {
		if err != nil {
			t.Fatal(err)
		}
		if !array.SliceApproxEqual(record.Column(0), 0, record.NumRows(), whole, rows, rows+record.NumRows(), array.WithNaNsEqual(true), array.WithAbsTolerance(0)) {
			t.Fatalf("arrow-go reads other values from row %d on", rows)
		}
		rows += record.NumRows()
	}
	if rows != int64(whole.Len()) || rows != written.Count() {
		t.Fatalf("arrow-go reads %d of %d rows, and the manifest has %d", rows, whole.Len(), written.Count())
	}

	data, err := folder.Read(t.Context(), written.FilePath())
	if err != nil {
		t.Fatal(err)
	}
	file, err := parquet.OpenFile(bytes.NewReader(data), written.FileSizeBytes())
	if err != nil {
		t.Fatal(err)
	}
	chunks := file.Metadata().RowGroups[0].Columns
	for leaf, chunk := range file.RowGroups()[0].ColumnChunks() {
		if !slices.EqualFunc(readCells(t, chunk), n.cells[leaf], sameCell) {
			t.Fatalf("parquet-go reads other cells of leaf %d", leaf)
		}
		checkStatistics(t, chunk.Type(), chunks[leaf].MetaData.Statistics, n.cells[leaf])
	}
	return chunks
}

// sameCell compares bits, so that it tells -0 from +0, and NaN equals itself.
func sameCell(a, b parquet.Value) bool {
	return a.Kind() == b.Kind() && bytes.Equal(a.Bytes(), b.Bytes()) && a.RepetitionLevel() == b.RepetitionLevel() && a.DefinitionLevel() == b.DefinitionLevel()
}

func readCells(t *testing.T, chunk parquet.ColumnChunk) (cells []parquet.Value) {
	pages := chunk.Pages()
	defer pages.Close()
	for {
		page, err := pages.ReadPage()
		if errors.Is(err, io.EOF) {
			return cells
		} else if err != nil {
			t.Fatal(err)
		}
		values := make([]parquet.Value, page.NumValues())
		if count, _ := page.Values().ReadValues(values); count != len(values) || values[0].RepetitionLevel() != 0 {
			t.Fatalf("a page gives %d of its %d values, or starts within a row", count, len(values))
		}
		cells = append(cells, values...)
	}
}

// checkStatistics wants exact bounds, unless a value is long or NaN.
func checkStatistics(t *testing.T, order parquet.Type, got format.Statistics, cells []parquet.Value) {
	values := slices.DeleteFunc(slices.Clone(cells), parquet.Value.IsNull)
	if nulls := int64(len(cells) - len(values)); got.NullCount != nulls {
		t.Errorf("the footer counts %d of %d NULLs", got.NullCount, nulls)
	}
	isNaN := func(v parquet.Value) bool {
		return v.Kind() == parquet.Float && math.IsNaN(float64(v.Float())) || v.Kind() == parquet.Double && math.IsNaN(v.Double())
	}
	if len(values) == 0 || slices.ContainsFunc(values, isNaN) {
		if got.MinValue != nil || got.MaxValue != nil {
			t.Errorf("want no bounds, got %x and %x", got.MinValue, got.MaxValue)
		}
		return
	}
	least, greatest := slices.MinFunc(values, order.Compare), slices.MaxFunc(values, order.Compare)
	isLong := func(v parquet.Value) bool { return len(v.Bytes()) > footerBoundLength }
	if got.MinValue == nil || got.MaxValue == nil {
		if got.MinValue != nil || got.MaxValue != nil || !isLong(greatest) {
			t.Errorf("the bounds are %#v and %#v", got.MinValue, got.MaxValue)
		}
		return
	}
	below, above := order.Compare(least, order.Kind().Value(got.MinValue)), order.Compare(order.Kind().Value(got.MaxValue), greatest)
	if below < 0 || above < 0 || below > 0 && !isLong(least) || above > 0 && !isLong(greatest) || max(len(got.MinValue), len(got.MaxValue)) >= keptBoundBytes {
		t.Errorf("the bounds %x and %x are not those of %.99x to %.99x", got.MinValue, got.MaxValue, least.Bytes(), greatest.Bytes())
	}
}

func TestValuesThatShareAHashGetNoSharedEntry(t *testing.T) {
	var d dictionary
	values := byteValues{[]byte("ab"), []int32{0, 1, 2}, []int32{0}}
	if _, _, ok := d.indexBytes(nil, values, make([]int64, 1)); !ok {
		t.Fatal("the first value was refused")
	}
	d.plain[lengthBytes] = 'b' // as if b had the hash of a
	if _, _, ok := d.indexBytes(nil, values, make([]int64, 1)); ok {
		t.Error("a got the entry of b")
	}
}

func TestValuesAreAlikeOnlyIfEachIsTheFirst(t *testing.T) {
	for _, c := range []struct {
		data            string
		offsets, places []int32
		want            bool
	}{
		{"ababab", []int32{3, 5, 7, 7, 9}, []int32{0, 1, 3}, true},
		{"", []int32{0, 0, 0}, []int32{0, 1}, true},
		{"ab", []int32{0, 2}, []int32{0}, false},
		{"ababac", []int32{0, 2, 4, 6}, []int32{0, 1, 2}, false},
		{"aaaaaa", []int32{0, 2, 3, 6}, []int32{0, 1, 2}, false},
		{"aaaa", []int32{0, 0, 4}, []int32{0, 1}, false},
	} {
		if got := (&byteValues{[]byte(c.data), c.offsets, c.places}).areAlike(); got != c.want {
			t.Errorf("%+v gave %t", c, got)
		}
	}
}
