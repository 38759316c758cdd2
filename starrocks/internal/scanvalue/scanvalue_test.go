package scanvalue

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"sidereal/cdc"
	"sidereal/internal/celltext"
	"sidereal/internal/flinksql"
)

func streamOf(t *testing.T, values arrow.Array) []byte {
	t.Helper()
	var stream bytes.Buffer
	schema := arrow.NewSchema([]arrow.Field{{Type: values.DataType(), Nullable: true}}, nil)
	writer := ipc.NewWriter(&stream, ipc.WithSchema(schema))
	if err := errors.Join(writer.Write(array.NewRecordBatch(schema, []arrow.Array{values}, int64(values.Len()))), writer.Close()); err != nil {
		t.Fatal(err)
	}
	return stream.Bytes()
}

// read returns the values as a JSON array, or the error.
func read(t *testing.T, values arrow.Array, declared string) string {
	t.Helper()
	columns, err := flinksql.ParseColumns("c " + declared)
	if err != nil {
		t.Fatal(err)
	}
	stream := streamOf(t, values)
	records, err := Records(stream, &cdc.Table{Columns: columns})
	if err != nil {
		return err.Error()
	}
	clear(stream) // the caller uses it again
	var spelled []string
	column := records[0].Column(0)
	spell := celltext.OrNull(column, "null", celltext.JSON(columns[0].Type, column))
	for row := range column.Len() {
		spelled = append(spelled, string(spell(nil, row)))
	}
	return "[" + strings.Join(spelled, ",") + "]"
}

func TestValuesAreExactOrRefused(t *testing.T) {
	text, whole := arrow.BinaryTypes.String, arrow.PrimitiveTypes
	cents := &arrow.Decimal128Type{Precision: 10, Scale: 2}
	pair := arrow.StructOf(arrow.Field{Name: "a", Type: whole.Int32, Nullable: true}, arrow.Field{Name: "b", Type: text, Nullable: true})
	for _, c := range []struct {
		sent                   arrow.DataType
		values, declared, want string
	}{
		{whole.Int8, `[-128,null,127]`, "BIGINT", `[-128,null,127]`},
		{whole.Int32, `[-32768,32767]`, "SMALLINT", `[-32768,32767]`},
		{whole.Int32, `[32768]`, "SMALLINT", `column c: value "32768" does not fit SMALLINT`},
		{whole.Int64, `["9007199254740993"]`, "DOUBLE", `does not fit DOUBLE`},
		{whole.Int8, `[1,0]`, "BOOLEAN", `[true,false]`},
		{whole.Int8, `[2]`, "BOOLEAN", `does not fit BOOLEAN`},
		{whole.Float64, `[0.1]`, "FLOAT", `[0.1]`},
		{whole.Float64, `[0.123456789012]`, "FLOAT", `does not fit FLOAT`},
		{cents, `["-0.05",null,"12.30"]`, "DECIMAL(12,3)", `["-0.050",null,"12.300"]`},
		{cents, `["-0.05"]`, "DECIMAL(10,1)", `"-0.05" does not fit`},
		{cents, `["12345678.00"]`, "DECIMAL(5,2)", `does not fit`},
		{&arrow.Decimal256Type{Precision: 50, Scale: 1}, `["-1234567890123456789012345678901234567890123.5"]`, "STRING", `["-1234567890123456789012345678901234567890123.5"]`},
		{text, `["0000-01-01","1969-12-31",null,"9999-12-31"]`, "DATE", `["0000-01-01","1969-12-31",null,"9999-12-31"]`},
		{text, `["2023-02-29"]`, "DATE", `does not fit DATE`},
		{text, `["2023-02-28 00:00:01"]`, "DATE", `does not fit DATE`},
		{text, `["2023-02-28 00:00:01.000500"]`, "TIMESTAMP(3)", `does not fit TIMESTAMP(3)`},
		{text, `["{\"a\": 1"]`, "JSON", `does not fit JSON`},
		{text, `["18446744073709551615"]`, "DECIMAL(20,0)", `["18446744073709551615"]`},
		{text, `["170141183460469231731687303715884105728"]`, "LARGEINT", `does not fit LARGEINT`},
		{arrow.ListOf(text), `[["2020-01-02",null],null,[]]`, "ARRAY<DATE>", `[["2020-01-02",null],null,[]]`},
		{arrow.ListOf(text), `[]`, "STRING", `is not read as STRING`},
		{pair, `[{"a":1,"b":"x"},null]`, "ROW<b STRING, a INT>", `[{"b":"x","a":1},null]`},
		{pair, `[{"a":1,"b":"x"}]`, "ROW<b STRING, other INT>", `is not read as ROW`},
	} {
		values, _, err := array.FromJSON(memory.DefaultAllocator, c.sent, strings.NewReader(c.values))
		if err != nil {
			t.Fatal(err)
		}
		if got := read(t, values, c.declared); !strings.Contains(got, c.want) {
			t.Errorf("%s %s as %s: got %s, want %s", c.sent, c.values, c.declared, got, c.want)
		}
	}
}

func TestTextMustBeUTF8ValueByValue(t *testing.T) {
	builder := array.NewStringBuilder(memory.DefaultAllocator)
	builder.AppendValues([]string{"a\xc3", "\xa9"}, nil) // together they are "aé"
	values := builder.NewArray()
	if got := read(t, values, "STRING"); !strings.Contains(got, "is not UTF-8; declare the column as BYTES") {
		t.Error(got)
	}
	if got := read(t, values, "BYTES"); got != `["YcM=","qQ=="]` {
		t.Error(got)
	}
}

func TestAStreamThatIsCutShortIsDamaged(t *testing.T) {
	builder := array.NewInt32Builder(memory.DefaultAllocator)
	builder.AppendValues(make([]int32, 100), nil)
	stream := streamOf(t, builder.NewArray())
	for n := range len(stream) {
		_, err := Records(stream[:n], &cdc.Table{Columns: []cdc.Column{{Name: "c", Type: cdc.Type{ID: cdc.Int}}}})
		if !errors.Is(err, ErrDamaged) {
			t.Errorf("%d of %d bytes: %v", n, len(stream), err)
		}
	}
}

func TestTimesReadAsTheStandardLibraryReadsThem(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 2))
	for range 20_000 {
		layout := []string{time.DateOnly, time.DateTime, time.DateTime + ".000", time.DateTime + ".000000"}[random.IntN(4)]
		text := []byte(time.UnixMicro(random.Int64N(315_569_520_000_000_000) - 62_167_219_200_000_000).UTC().Format(layout))
		if random.IntN(2) == 0 {
			text[random.IntN(len(text))] = "0123456789x"[random.IntN(11)]
		}
		want, err := time.Parse(layout, string(text))
		if got, ok := readTime(text); ok != (err == nil) || ok && got != want.UnixMicro() {
			t.Fatalf("%s: got %d, %t; want %d, %v", text, got, ok, want.UnixMicro(), err)
		}
	}
}
