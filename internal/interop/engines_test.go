//go:build interop

package interop

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/google/go-cmp/cmp"

	"sidereal/cdc"
	"sidereal/internal/interop/laketest"
	"sidereal/lakehouse"
)

const table = "specimen_changelog"

// filters are valid in every engine. Most rows have a file of their own, so a wrong bound loses one.
var filters = []string{
	"",
	"id >= 3 AND id < 6",
	"flag = true",
	"big < 0",
	"big = 9223372036854775807",
	"twice < -1.5",
	"single > 0.25 AND single < 2.5",
	"price = -1.28",
	"price > 12.49",
	"price > 9999999.99",
	"total = 128",
	"wide < 0.0000000000",
	"mass > 0.5000000000000000000",
	"text = ''",
	"text = 'ünïcödé ünïcödé ünïcödé 😀'",
	"text > 'ünïcödé ünïcödé ü'",
	"text IN ('plain', 'absent')",
	"text IS NULL",
	"day = '2024-02-29'",
	"day < '1970-01-01'",
	"wall = '2024-02-29T13:14:15.123456'",
	"instant < '1970-01-01T00:00:00+00:00'",
	"added IS NULL",
	"added = 'later'",
	"_cdc_entry > 20 AND _cdc_kind = '+I'",
}

// writeHistory commits every type, then added and promoted columns, and then enough for manifests
// to merge and the first versions to retire.
func writeHistory(t *testing.T, warehouse *lakehouse.Warehouse) {
	sink := laketest.Sink(t, warehouse, laketest.Specimen)
	var entry int64
	commit := func(shape *cdc.Table, rows ...string) {
		laketest.Must(t, laketest.Prepare(t, sink, laketest.Inserts(shape, entry, laketest.Record(t, shape, rows...))))
		entry += int64(len(rows))
	}
	commit(laketest.Specimen, laketest.SpecimenRows...)
	for _, row := range laketest.SpecimenRows {
		commit(laketest.Specimen, row)
	}
	evolved := &cdc.Table{Name: "specimen", Columns: []cdc.Column{
		{Name: "id", Type: cdc.Type{ID: cdc.BigInt}},
		{Name: "added", Type: cdc.Type{ID: cdc.String}},
		{Name: "single", Type: cdc.Type{ID: cdc.Double}},
		{Name: "price", Type: laketest.Decimal(25, 2)},
	}}
	for id := 100; id < 120; id++ {
		commit(evolved, fmt.Sprintf(`{"id":%d,"added":"later","single":0.3,"price":"12345678901234567890123.45"}`, id))
	}
}

func TestOtherEnginesReadTheSameRows(t *testing.T) {
	python := installPython(t)
	laketest.OnEachStore(t, func(t *testing.T, config lakehouse.Config) {
		warehouse := laketest.Open(t, config)
		writeHistory(t, warehouse)
		columns, _, err := warehouse.Scan(t.Context(), laketest.Database, table, lakehouse.ScanOptions{})
		laketest.Must(t, err)
		for _, engine := range []string{"pyiceberg", "duckdb"} {
			t.Run(engine, func(t *testing.T) {
				out := t.TempDir()
				location := config.URL + "/" + laketest.Database + "/" + table
				driver := exec.CommandContext(t.Context(), python, append([]string{"read_table.py", engine, location, out}, filters...)...)
				driver.Env = append(os.Environ(), "AWS_EC2_METADATA_DISABLED=true", "AWS_ENDPOINT_URL="+config.S3.Endpoint,
					"AWS_REGION="+config.S3.Region, "AWS_ACCESS_KEY_ID="+config.S3.AccessKey, "AWS_SECRET_ACCESS_KEY="+config.S3.SecretKey)
				if output, err := driver.CombinedOutput(); err != nil {
					t.Fatalf("%v\n%s", err, output)
				}
				for i, filter := range filters {
					want := laketest.Scan(t, warehouse, table, lakehouse.ScanOptions{Filter: filter})
					if len(want) == 0 {
						t.Fatalf("the filter %q selects nothing, and so proves nothing", filter)
					}
					got := readLines(t, filepath.Join(out, fmt.Sprintf("%d.arrows", i)), columns)
					slices.Sort(want)
					slices.Sort(got)
					if diff := cmp.Diff(want, got); diff != "" {
						t.Errorf("filter %q: -scan +%s:\n%s", filter, engine, diff)
					}
				}
			})
		}
	})
}

// readLines spells the rows of an Arrow stream, which must have the columns' names and types.
func readLines(t *testing.T, path string, columns []cdc.Column) []string {
	stream, err := os.ReadFile(path)
	laketest.Must(t, err)
	reader, err := ipc.NewReader(bytes.NewReader(stream))
	laketest.Must(t, err)
	if want := (&cdc.Table{Columns: columns}).ArrowSchema(); !reader.Schema().Equal(want) {
		t.Fatalf("got %v\nwant %v", reader.Schema(), want)
	}
	var lines []string
	for reader.Next() {
		lines = append(lines, laketest.Lines(columns, reader.RecordBatch())...)
	}
	laketest.Must(t, reader.Err())
	return lines
}
