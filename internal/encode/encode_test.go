package encode_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"sidereal/cdc"
	"sidereal/cdc/format"
	"sidereal/internal/encode"
	"sidereal/internal/interop/laketest"
	"sidereal/internal/testbed"
)

// What real Flink writes for every type and option is compared in internal/interop/written.

func decode(t *testing.T, config format.Config, columns []cdc.Column, lines []string) *cdc.Changes {
	decoder := config.NewDecoder(func(cdc.SourceTable) (cdc.Route, error) {
		return cdc.Route{Name: "t", Columns: columns, Key: []string{}}, nil
	})
	for _, line := range lines {
		laketest.Must(t, decoder.Decode(&cdc.Message{Partition: laketest.Partition, Value: []byte(line)}))
	}
	return decoder.Flush()[0]
}

func written(t *testing.T, config encode.Config, changes *cdc.Changes) (lines []string) {
	laketest.Must(t, config.Check(changes.Table.Columns))
	encoder := config.Bind(changes.Table.Columns, changes.Record.Columns())
	for row, kind := range changes.Kinds {
		line, refused := encoder.Append(nil, row, kind)
		if refused != nil {
			t.Fatal(refused.Err)
		}
		lines = append(lines, string(line))
	}
	return lines
}

func TestFlinksOwnSamplesAreWrittenAsItsTestsExpect(t *testing.T) {
	for _, name := range []string{"canal-data", "maxwell-data", "ogg-data", "debezium-data-schema-exclude", "debezium-postgres-data-schema-include"} {
		read := func(suffix string) []byte {
			content, err := os.ReadFile(testbed.Corpus(t, "flink/"+name+suffix))
			laketest.Must(t, err)
			return content
		}
		var expected struct {
			Format string
			Writes []string `json:"flink_writes"`
		}
		laketest.Must(t, json.Unmarshal(read(".expected.json"), &expected))
		columns := laketest.Shape(t, "id INT, name STRING, description STRING, weight FLOAT").Columns
		changes := decode(t, format.Config{Name: expected.Format}, columns, strings.Split(strings.TrimSpace(string(read(".txt"))), "\n"))
		got := written(t, encode.Config{Name: expected.Format, JSON: encode.JSON{PlainDecimals: true}}, changes)
		if len(got) == 0 || strings.Join(got, "\n") != strings.Join(expected.Writes, "\n") {
			t.Errorf("%s: got\n%s\nwant\n%s", name, strings.Join(got, "\n"), strings.Join(expected.Writes, "\n"))
		}
	}
}

// Flink lacks changelog-json and some of these types, and drops a time's fraction.
func TestWhatFlinkCannotWriteIsReadBackTheSame(t *testing.T) {
	columns := laketest.Shape(t, "at TIME(6), big LARGEINT, wide NUMBER, n DECIMAL(9,3)").Columns
	lines := []string{
		`{"data":{"at":"01:02:03.00045","big":"170141183460469231731687303715884105727","wide":"0.1000000000000000000000000000000000000001","n":1.2E+5},"op":"+I"}`,
		`{"data":{"at":null,"big":null,"wide":null,"n":-0.001},"op":"-U"}`,
		`{"data":{"at":"00:00:00","big":"-1","wide":"1","n":0},"op":"+U"}`,
		`{"data":{"at":"23:59:59.999999","big":"0","wide":"0","n":1E+1},"op":"-D"}`,
	}
	if got := written(t, encode.Config{Name: "changelog-json"}, decode(t, format.Config{Name: "changelog-json"}, columns, lines)); strings.Join(got, "\n") != strings.Join(lines, "\n") {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

func TestEachCSVRecordIsReadBackAsOneRow(t *testing.T) {
	table := laketest.Shape(t, "v STRING")
	changes := laketest.Inserts(table, 0, laketest.Record(t, table, `{"v":"a"}`, `{"v":""}`, `{"v":"b\nc"}`, `{"v":"d\re"}`))
	for _, marks := range [][2]rune{{',', '"'}, {1, 2}} {
		lines := written(t, encode.Config{Name: "csv", CSV: encode.CSV{Delimiter: marks[0], Quote: marks[1]}}, changes)
		reading := format.Config{Name: "csv", Values: format.Flink, CSV: format.CSV{Delimiter: marks[0], Quote: &marks[1]}}
		if got, want := decode(t, reading, table.Columns, lines).Record.Column(0), changes.Record.Column(0); got.String() != want.String() {
			t.Errorf("%q is read as %v, want %v", lines, got, want)
		}
	}
}

func TestWhatAFormatWouldBendIsRefused(t *testing.T) {
	named := func(name string) encode.Config { return encode.Config{Name: name} }
	for _, c := range []struct {
		config            encode.Config
		column, row, want string
	}{
		{named("json"), "MAP<INT, STRING>", "", "only text as a map's keys"},
		{named("avro"), "ARRAY<MAP<INT, STRING>>", "", "only text as a map's keys"},
		{named("avro"), "ROW<at TIMESTAMP(6)>", "", "only milliseconds"},
		{named("csv"), "MAP<STRING, INT>", "", "no maps"},
		{named("csv"), "ARRAY<ARRAY<INT>>", "", "nests only once"},
		{named("raw"), "DATE", "", "only text, bytes"},
		{named("raw"), "INT, w INT", "", "one column"},
		{named("json"), "TIME", "86400000000", "not within a day"},
		{named("csv"), "ARRAY<TIME>", "[-1]", "not within a day"},
		{named("avro"), "TIME", "1001", "more than milliseconds"},
		{named("avro"), "INT NOT NULL", "null", "NOT NULL"},
		{named("csv"), "ARRAY<STRING>", `["a;b"]`, "would take it for two"},
		{encode.Config{Name: "csv", CSV: encode.CSV{NoQuotes: true}}, "STRING", `"a,b"`, "would cut it"},
		{encode.Config{Name: "csv", CSV: encode.CSV{NoQuotes: true, Escape: '^'}}, "STRING", `"a^n"`, "escape character"},
		{encode.Config{Name: "csv", CSV: encode.CSV{NoQuotes: true}}, "STRING", `""`, "no row"},
		{encode.Config{Name: "csv", CSV: encode.CSV{Null: "n/a"}}, "STRING", `"n/a"`, "take it for NULL"},
		{encode.Config{Name: "raw", Raw: encode.Raw{Charset: "us-ascii"}}, "STRING", `"é"`, "lacks the character"},
		{encode.Config{Name: "raw", Raw: encode.Raw{Charset: "iso-8859-1"}}, "STRING", `"é€"`, "lacks the character '€'"},
	} {
		table := laketest.Shape(t, "v "+c.column)
		err := c.config.Check(table.Columns)
		if err == nil && c.row != "" {
			record := laketest.Record(t, table, `{"v":`+c.row+`}`)
			if _, refused := c.config.Bind(table.Columns, record.Columns()).Append(nil, 0, cdc.Insert); refused != nil && refused.Column == "v" {
				err = refused.Err
			}
		}
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s of %s %s: got %v, want %q", c.config.Name, c.column, c.row, err, c.want)
		}
	}
}

func TestPrintShowsWhatFlinkHasNoWordFor(t *testing.T) {
	table := laketest.Shape(t, "id INT, v STRING")
	changes := laketest.Inserts(table, 0, laketest.Record(t, table, `{"id":1}`, `{"id":2}`, `{}`))
	changes.Kinds, changes.Partials = []cdc.Kind{cdc.UpdateAfter, cdc.Delete, cdc.Truncate}, []cdc.Partial{{Unchanged: []int{1}, From: -1}}
	spell := encode.Printed(changes)
	if got := string(spell(spell(spell(nil, 0), 1), 2)); got != "+U[1, (unchanged)]-D[2, null]-T[]" {
		t.Error(got)
	}
}
