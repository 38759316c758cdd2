package main

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"sidereal/cdc"
	"sidereal/internal/interop/laketest"
	"sidereal/lakehouse"
)

// readExport returns the schema and the rows of a binary output.
func readExport(ctx context.Context, format string, content []byte, columns []cdc.Column) (schema *arrow.Schema, lines []string, err error) {
	var reader array.RecordReader
	if format == "arrow" {
		if reader, err = ipc.NewReader(bytes.NewReader(content)); err != nil {
			return nil, nil, err
		}
		schema = reader.Schema()
	} else {
		table, err := pqarrow.ReadTable(ctx, bytes.NewReader(content), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
		if err != nil {
			return nil, nil, err
		}
		reader, schema = array.NewTableReader(table, 0), table.Schema()
	}
	for reader.Next() {
		lines = append(lines, laketest.Lines(columns, reader.RecordBatch())...)
	}
	return schema, lines, reader.Err()
}

func recordsThen(failure error, records ...arrow.RecordBatch) scanRecords {
	return func(yield func(arrow.RecordBatch, error) bool) {
		for _, record := range records {
			if !yield(record, nil) {
				return
			}
		}
		if failure != nil {
			yield(nil, failure)
		}
	}
}

var binaryPrinters = map[string]scanPrinter{"parquet": printScanParquet, "arrow": printScanArrow}

func TestLakeScanFilesReadBack(t *testing.T) {
	config := lakehouse.Config{URL: t.TempDir()}
	offloadSpecimens(t, config, laketest.SpecimenRows[:3], laketest.SpecimenRows[3:])
	warehouse := laketest.Open(t, config)
	columns, _, err := warehouse.Scan(t.Context(), "shop", "specimen_changelog", lakehouse.ScanOptions{})
	laketest.Must(t, err)
	all := laketest.Scan(t, warehouse, "specimen_changelog", lakehouse.ScanOptions{})
	for format := range binaryPrinters {
		for _, limit := range []int{0, 2, len(all)} {
			path := filepath.Join(t.TempDir(), "rows."+strings.ToUpper(format))
			_, err := runLakeScan(t, "--url", config.URL, "--file", path, "--limit", fmt.Sprint(limit), "shop.specimen_changelog")
			laketest.Must(t, err)
			content, err := os.ReadFile(path)
			laketest.Must(t, err)
			schema, lines, err := readExport(t.Context(), format, content, columns)
			if err != nil || !slices.Equal(lines, all[:limit]) {
				t.Fatalf("%s: %v\n%q\nwant:\n%q", format, err, lines, all[:limit])
			}
			for i, column := range columns {
				field := schema.Field(i)
				if source, _ := field.Metadata.GetValue(sourceTypeKey); field.Name != column.Name || source != column.Type.String() ||
					!column.Type.Nested() && !arrow.TypeEqual(field.Type, column.Type.Arrow()) {
					t.Errorf("%s has %v for %v", format, field, column)
				}
			}
		}
	}
}

func TestBinaryOutputsHoldRandomTypes(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 1))
		shape, rows := &cdc.Table{}, 1+random.Int64N([]int64{3, 70, 1500}[seed%3])
		var arrays []arrow.Array
		for i := range 4 {
			column := cdc.Column{Name: fmt.Sprint("c", i), Type: laketest.RandomType(random)}
			shape.Columns = append(shape.Columns, column)
			arrays = append(arrays, laketest.RandomColumn(random, column.Type, int(rows), []float64{0, 0.1, 0.5, 1}[random.IntN(4)]))
		}
		record := array.NewRecordBatch(shape.ArrowSchema(), arrays, rows)
		// A scan's records start at their arrays' first rows, and a limit cuts the last one short.
		short := record.NewSlice(0, 1+random.Int64N(rows))
		want := slices.Concat(laketest.Lines(shape.Columns, record), laketest.Lines(shape.Columns, short))
		for format, printRows := range binaryPrinters {
			var out bytes.Buffer
			laketest.Must(t, printRows(&out, shape.Columns, recordsThen(nil, record, short)))
			if _, lines, err := readExport(t.Context(), format, out.Bytes(), shape.Columns); err != nil || !slices.Equal(lines, want) {
				t.Fatalf("seed %d, %s: the rows of %v differ (%v)", seed, format, shape.Columns, err)
			}
		}
	}
}

func TestParquetOutputStreams(t *testing.T) {
	shape := &cdc.Table{Columns: []cdc.Column{{Name: "blob", Type: cdc.Type{ID: cdc.Bytes}}}}
	builder := array.NewRecordBuilder(memory.DefaultAllocator, shape.ArrowSchema())
	builder.Field(0).(*array.BinaryBuilder).AppendValues(slices.Repeat([][]byte{make([]byte, 1<<10)}, 4<<10), nil)
	record := builder.NewRecordBatch()
	var out bytes.Buffer
	var beforeTheEnd int
	laketest.Must(t, printScanParquet(&out, shape.Columns, func(yield func(arrow.RecordBatch, error) bool) {
		for range exportGroupBytes>>22 + 1 {
			yield(record, nil)
		}
		beforeTheEnd = out.Len()
	}))
	written, err := file.NewParquetReader(bytes.NewReader(out.Bytes()))
	laketest.Must(t, err)
	if groups := written.NumRowGroups(); groups != 2 || int64(beforeTheEnd) < written.MetaData().RowGroup(0).TotalCompressedSize() {
		t.Fatalf("%d row groups, and %d bytes before the last record", groups, beforeTheEnd)
	}
}

func TestBinaryOutputOfAFailedScanIsUnreadable(t *testing.T) {
	shape, failure := laketest.Shape(t, "id INT"), errors.New("a file is gone")
	for format, printRows := range binaryPrinters {
		for count := range 2 {
			var out bytes.Buffer
			records := slices.Repeat([]arrow.RecordBatch{laketest.Record(t, shape, `{"id":1}`)}, count)
			if err := printRows(&out, shape.Columns, recordsThen(failure, records...)); !errors.Is(err, failure) {
				t.Fatalf("%s: %v", format, err)
			}
			if _, lines, err := readExport(t.Context(), format, out.Bytes(), shape.Columns); err == nil {
				t.Errorf("%s reads as the whole table %v", format, lines)
			}
		}
	}
}

func TestCSVKeepsNullApart(t *testing.T) {
	shape := laketest.Shape(t, "`a,b` STRING, tags ARRAY<STRING>")
	texts := []string{"", `\N`, `say "hi"`, "two\nlines", " padded", `\.`, "süß"}
	rows := []string{`{"tags":["x",null]}`}
	for _, text := range texts {
		rows = append(rows, fmt.Sprintf(`{"a,b":%q}`, text))
	}
	for null, want := range map[string]string{
		"":   `"a,b",tags|,"[""x"",null]"|"",|\N,|"say ""hi""",|"two|lines",|" padded",|"\.",|süß,|`,
		`\N`: `"a,b",tags|\N,"[""x"",null]"|"",\N|"\N",\N|"say ""hi""",\N|"two|lines",\N|" padded",\N|"\.",\N|süß,\N|`,
	} {
		var out strings.Builder
		laketest.Must(t, csvPrinter{null}.print(&out, shape.Columns, recordsThen(nil, laketest.Record(t, shape, rows...))))
		if got := strings.ReplaceAll(out.String(), "\n", "|"); got != want {
			t.Errorf("with NULL as %q:\n%s\nwant:\n%s", null, got, want)
		}
		read, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
		laketest.Must(t, err)
		for i, text := range texts {
			if read[i+2][0] != text {
				t.Errorf("%q reads back as %q", text, read[i+2][0])
			}
		}
	}
}

func TestFailedScanLeavesTheFileAsItWas(t *testing.T) {
	config, folder := lakehouse.Config{URL: t.TempDir()}, t.TempDir()
	offloadSpecimens(t, config, []string{`{"id":1}`}, []string{`{"id":2}`})
	saved, link := saveAs(t, folder, "saved.csv", "older"), filepath.Join(folder, "link.csv")
	laketest.Must(t, os.Symlink(saved, link))
	export := func(path string) error {
		_, err := runLakeScan(t, "--url", config.URL, "--columns", "id", "--file", path, "shop.specimen_changelog")
		return err
	}
	laketest.Must(t, export(link))
	files, err := filepath.Glob(filepath.Join(config.URL, "shop", "specimen_changelog", "data", "*"))
	laketest.Must(t, err)
	laketest.Must(t, os.Remove(files[0]))
	for _, path := range []string{link, filepath.Join(folder, "new.parquet")} {
		if err := export(path); err == nil || !strings.Contains(err.Error(), filepath.Base(files[0])) {
			t.Fatalf("want an error that names the missing file, got %v", err)
		}
	}
	entries, err := os.ReadDir(folder)
	laketest.Must(t, err)
	content, err := os.ReadFile(saved)
	laketest.Must(t, err)
	info, err := os.Stat(saved)
	laketest.Must(t, err)
	if len(entries) != 2 || string(content) != "id\n1\n2\n" || info.Mode().Perm() != 0o600 {
		t.Fatalf("the folder has %v, and the file is %v with %q", entries, info.Mode(), content)
	}
}

func TestFileThatIsStandardOutputIsNotReplaced(t *testing.T) {
	path := saveAs(t, t.TempDir(), "log", "earlier\n")
	stdout, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	laketest.Must(t, err)
	to, err := openDestination(stdout, path)
	laketest.Must(t, err)
	defer to.abandon()
	_, err = io.WriteString(to, "rows\n")
	laketest.Must(t, errors.Join(to.finish(err), stdout.Close()))
	if content, err := os.ReadFile(path); err != nil || string(content) != "earlier\nrows\n" {
		t.Fatalf("the file has %q (%v)", content, err)
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestLakeScanEndsQuietlyOnlyForAClosedPipe(t *testing.T) {
	config := lakehouse.Config{URL: t.TempDir()}
	offloadSpecimens(t, config, laketest.SpecimenRows)
	reader, closedPipe, err := os.Pipe()
	laketest.Must(t, errors.Join(err, reader.Close()))
	defer func() { _ = closedPipe.Close() }()
	for _, format := range scanFormats {
		for out, want := range map[io.Writer]string{closedPipe: "", fullDisk{}: "sidereal: writing the output: no space left on device\n"} {
			var errs strings.Builder
			root := newRootCommand()
			root.SetArgs([]string{"lake", "scan", "--url", config.URL, "--output", format, "shop.specimen_changelog"})
			root.SetOut(out)
			root.SetErr(&errs)
			if status := execute(t.Context(), root); errs.String() != want || (status == 0) != (want == "") {
				t.Errorf("%s: status %d and %q, want %q", format, status, errs.String(), want)
			}
		}
	}
}
