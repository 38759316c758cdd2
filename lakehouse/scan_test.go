package lakehouse_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"sidereal/cdc"
	"sidereal/internal/interop/laketest"
	"sidereal/lakehouse"
)

func TestRandomTablesReadBack(t *testing.T) {
	warehouse := laketest.Open(t, lakehouse.Config{URL: t.TempDir()})
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			shape := &cdc.Table{Name: fmt.Sprint("t", seed), Columns: []cdc.Column{{Name: "keep", Type: cdc.Type{ID: cdc.Boolean}}}}
			for i := range 8 {
				shape.Columns = append(shape.Columns, cdc.Column{Name: fmt.Sprint("c", 9-i), Type: laketest.RandomType(random)})
			}
			rows := 1 + random.Int64N([]int64{3, 70, 1000, 3, 70, 1000, 3, 20_000}[seed%8])
			var columns []arrow.Array
			for _, column := range shape.Columns {
				nullShare := []float64{0, 0.1, 0.1, 0.5, 1}[random.IntN(5)]
				columns = append(columns, laketest.RandomColumn(random, column.Type, int(rows), nullShare))
			}
			record, cut := array.NewRecordBatch(shape.ArrowSchema(), columns, rows), random.Int64N(rows)
			create(t, warehouse, shape, record.NewSlice(0, cut), record.NewSlice(cut, rows))

			want := laketest.Lines(shape.Columns, record)
			wantSameLines(t, laketest.Scan(t, warehouse, shape.Name, lakehouse.ScanOptions{}), want)
			want = slices.DeleteFunc(want, func(line string) bool { return !strings.HasPrefix(line, `{"keep":true`) })
			wantSameLines(t, laketest.Scan(t, warehouse, shape.Name, lakehouse.ScanOptions{Filter: "keep"}), want)
		})
	}
}

func wantSameLines(t *testing.T, got, want []string) {
	t.Helper()
	wantEqual(t, len(got), len(want))
	for i := range want {
		if got[i] != want[i] {
			t.Fatalf("row %d is %.500s, want %.500s", i, got[i], want[i])
		}
	}
}

func TestLargeFileIsReadInSmallRecords(t *testing.T) {
	shape := &cdc.Table{Name: "blobs", Columns: []cdc.Column{{Name: "blob", Type: cdc.Type{ID: cdc.Bytes}}}}
	const blobBytes, blobsPerRecord, records = 100_000, 50, 5
	content := make([]byte, blobBytes*blobsPerRecord*records)
	_, err := rand.NewChaCha8([32]byte{}).Read(content)
	laketest.Must(t, err)
	var written []arrow.RecordBatch
	builder := array.NewRecordBuilder(memory.DefaultAllocator, shape.ArrowSchema())
	for part := range slices.Chunk(content, blobBytes*blobsPerRecord) {
		builder.Field(0).(*array.BinaryBuilder).AppendValues(slices.Collect(slices.Chunk(part, blobBytes)), nil)
		written = append(written, builder.NewRecordBatch())
	}
	laketest.OnEachStore(t, func(t *testing.T, config lakehouse.Config) {
		warehouse := laketest.Open(t, config)
		create(t, warehouse, shape, written...)
		_, scanned, err := warehouse.Scan(t.Context(), laketest.Database, shape.Name, lakehouse.ScanOptions{})
		laketest.Must(t, err)
		// The records are kept to the end, which shows that later ones do not reuse their memory.
		var parts [][]byte
		for record, err := range scanned {
			laketest.Must(t, err)
			part := record.Column(0).(*array.Binary).ValueBytes()
			if len(part) > 5<<20 {
				t.Fatalf("a record holds %d bytes", len(part))
			}
			parts = append(parts, part)
		}
		if !slices.Equal(slices.Concat(parts...), content) {
			t.Fatal("the blobs differ")
		}
	})
}

func TestScanOptions(t *testing.T) {
	warehouse, shape := laketest.Open(t, lakehouse.Config{URL: t.TempDir()}), laketest.Specimen
	create(t, warehouse, shape, laketest.Record(t, shape, laketest.SpecimenRows...))
	wantEqual(t, laketest.Scan(t, warehouse, shape.Name, lakehouse.ScanOptions{Columns: []string{"CLOCK", "id"}, Filter: "price < 0 AND id > 1"}),
		[]string{`{"clock":"13:14:15.123456","id":5}`})
	for phrase, options := range map[string]lakehouse.ScanOptions{
		`unknown column "nope"; the columns are id, flag,`: {Columns: []string{"nope"}},
		`"ID" is asked for twice`:                          {Columns: []string{"id", "ID"}},
		`filter: line 1, column 1: unknown column "nope"`:  {Filter: "nope = 1"},
	} {
		_, _, err := warehouse.Scan(t.Context(), laketest.Database, shape.Name, options)
		laketest.WantSetup(t, err, phrase)
	}
}

func TestMissingTableNamesTheOthers(t *testing.T) {
	laketest.OnEachStore(t, func(t *testing.T, config lakehouse.Config) {
		warehouse := laketest.Open(t, config)
		_, _, err := warehouse.Scan(t.Context(), laketest.Database, "nope", lakehouse.ScanOptions{})
		laketest.WantSetup(t, err, "shop.nope: no such table", "holds no tables")
		create(t, warehouse, numbers)
		for _, database := range []string{laketest.Database, "other"} {
			_, _, err = warehouse.Scan(t.Context(), database, "nope", lakehouse.ScanOptions{})
			laketest.WantSetup(t, err, "the tables are shop.numbers")
		}
	})
}

func TestReadingCreatesNothing(t *testing.T) {
	root := filepath.Join(t.TempDir(), "lake")
	_, _, err := laketest.Open(t, lakehouse.Config{URL: root}).Scan(t.Context(), "a", "b", lakehouse.ScanOptions{})
	if !errors.Is(err, lakehouse.ErrNoTable) {
		t.Fatalf("want ErrNoTable, got %v", err)
	}
	if _, err := os.Stat(root); !errors.Is(err, os.ErrNotExist) {
		t.Fatalf("the directory was created: %v", err)
	}
}

func TestDamagedFileFailsTheScan(t *testing.T) {
	for _, pattern := range []string{"data/*.parquet", "metadata/*-m0.avro", "metadata/snap-*.avro", "metadata/v1.metadata.json"} {
		root := t.TempDir()
		warehouse := laketest.Open(t, lakehouse.Config{URL: root})
		create(t, warehouse, numbers, number(t, 1))
		paths, err := filepath.Glob(filepath.Join(root, laketest.Database, numbers.Name, pattern))
		laketest.Must(t, err)
		info, err := os.Stat(paths[0])
		laketest.Must(t, err)
		for _, size := range []int64{info.Size() - 1, info.Size() / 2, 0} {
			laketest.Must(t, os.Truncate(paths[0], size))
			_, records, err := warehouse.Scan(t.Context(), laketest.Database, numbers.Name, lakehouse.ScanOptions{})
			if err == nil {
				for _, failure := range records {
					err = failure
				}
			}
			if err == nil || !strings.Contains(err.Error(), filepath.Base(paths[0])) {
				t.Errorf("%s cut to %d bytes: want an error that names it, got %v", pattern, size, err)
			}
		}
	}
}
