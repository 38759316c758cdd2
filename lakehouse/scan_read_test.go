package lakehouse_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"

	"sidereal/cdc"
	"sidereal/internal/interop/laketest"
	"sidereal/lakehouse"
	"sidereal/lakehouse/internal/datafile"
	"sidereal/lakehouse/internal/schema"
	"sidereal/lakehouse/internal/store"
)

// parquetRequests counts the requests for data and delete files.
type parquetRequests struct {
	store.Store
	mutex                sync.Mutex
	data, deletes, bytes int
	// before, unless nil, is called at each with their number so far.
	before func(ctx context.Context, count int) error
}

func watchRequests(table *lakehouse.Table) (*lakehouse.Table, *parquetRequests) {
	requests := new(parquetRequests)
	return table.Through(func(s store.Store) store.Store { requests.Store = s; return requests }), requests
}

func (r *parquetRequests) GetRange(ctx context.Context, key string, offset int64, length int) ([]byte, error) {
	r.mutex.Lock()
	if r.bytes += length; strings.HasSuffix(key, "-deletes.parquet") {
		r.deletes++
	} else {
		r.data++
	}
	count := r.data + r.deletes
	r.mutex.Unlock()
	if r.before != nil {
		if err := r.before(ctx, count); err != nil {
			return nil, err
		}
	}
	return r.Store.GetRange(ctx, key, offset, length)
}

func TestScanLeavesFilesUnread(t *testing.T) {
	shape := laketest.Shape(t, "id BIGINT, name STRING, note STRING")
	plain := create(t, laketest.Open(t, lakehouse.Config{URL: t.TempDir()}), shape)
	index := lakehouse.NewIndexSpace(1<<20, t.TempDir()).NewIndex()
	var all []string
	for file := range 10 {
		var rows []string
		for id := 10 * file; id < 10*file+10; id++ {
			rows = append(rows, fmt.Sprintf(`{"id":%d,"name":"%c%d"}`, id, 'a'+file, id))
		}
		plain, all = mergeRows(t, plain, index, shape, laketest.Record(t, shape, rows...)), append(all, rows...)
	}
	// An eleventh file, and a delete file for the first.
	plain = mergeRows(t, plain, index, shape, laketest.Record(t, shape, `{"id":3,"name":"z","note":"moved"}`))

	shape.PartitionBy = []string{"bucket(4, id)"}
	buckets := create(t, laketest.Open(t, lakehouse.Config{URL: t.TempDir()}), shape)
	buckets = mergeRows(t, buckets, lakehouse.NewIndexSpace(1<<20, t.TempDir()).NewIndex(), shape, laketest.Record(t, shape, all...))

	for _, c := range []struct {
		table                         *lakehouse.Table
		filter                        string
		rows, data, deletes, skipping int
	}{
		{plain, "", 100, 11, 1, 0},
		{plain, "id = 55", 1, 1, 0, 10},
		{plain, "id = 3", 1, 2, 1, 9},
		{plain, "NOT (id < 70 OR id >= 90)", 20, 2, 0, 9},
		{plain, "name IN ('c25', 'j99') OR id > 1000", 2, 2, 0, 9},
		{plain, "note IS NOT NULL", 1, 1, 0, 10},
		{plain, "id = NULL", 0, 0, 0, 11},
		{buckets, "id = 55", 1, 1, 0, 3},
		{buckets, "id <> 55", 99, 4, 0, 0},
	} {
		table, requests := watchRequests(c.table)
		ids, progress := scanIDs(t, table, lakehouse.ScanOptions{Filter: c.filter})
		if got, want := []int{len(ids), requests.data, requests.deletes, progress.SkippedFiles}, []int{c.rows, c.data, c.deletes, c.skipping}; !slices.Equal(got, want) {
			t.Errorf("%q: rows, data files read, delete files read and files skipped are %v, want %v", c.filter, got, want)
		}
	}
}

// wideFile adds a file of 4 row groups of 100 rows, and returns its location. Each row has 4 KiB of noise in each of two columns.
func wideFile(t *testing.T) (table *lakehouse.Table, location string) {
	shape := laketest.Shape(t, "id BIGINT, a BYTES, b BYTES")
	builder, noise := array.NewRecordBuilder(memory.DefaultAllocator, shape.ArrowSchema()), rand.NewChaCha8([32]byte{})
	for id := range int64(400) {
		builder.Field(0).(*array.Int64Builder).Append(id)
		for _, field := range builder.Fields()[1:] {
			value := make([]byte, 4<<10)
			_, _ = noise.Read(value)
			field.(*array.BinaryBuilder).Append(value)
		}
	}
	table, err := create(t, laketest.Open(t, lakehouse.Config{URL: t.TempDir()}), shape).AddFile(t.Context(), lakehouse.Change{},
		func(folder store.Folder, fields schema.Fields) iceberg.DataFile {
			file := writeForeign(t, rand.New(rand.NewPCG(1, 1)), folder, fields, builder.NewRecordBatch(), 100)
			location = file.FilePath()
			return file
		})
	laketest.Must(t, err)
	return table, location
}

func TestLargeFileTakesARequestPerRowGroupThatIsNeeded(t *testing.T) {
	stored, location := wideFile(t)
	deleted := datafile.Positions{}
	for _, row := range []uint32{1, 201, 399} {
		deleted.Add(location, row)
	}
	deleted[location].AddRange(100, 200)
	stored = addDeletes(t, stored, deleted)

	table, requests := watchRequests(stored)
	ids, progress := scanIDs(t, table, lakehouse.ScanOptions{Filter: "id BETWEEN 150 AND 203"})
	wantEqual(t, ids, []int64{200, 202, 203})
	wantEqual(t, []int{requests.data, int(progress.Skipped)}, []int{2, 300})
	if requests.bytes > 200<<10 {
		t.Errorf("%d bytes were fetched for one small column", requests.bytes)
	}
	table, requests = watchRequests(stored)
	_, records, err := table.Scan(t.Context(), lakehouse.ScanOptions{})
	laketest.Must(t, err)
	for _, err := range records {
		laketest.Must(t, err)
	}
	wantEqual(t, requests.data, 4)
}

func TestScanReadsAheadOnlySoFarAndStopsWithItsConsumer(t *testing.T) {
	warehouse := laketest.Open(t, lakehouse.Config{URL: t.TempDir()})
	want := countTo(t, warehouse, 40)
	stored, err := warehouse.Load(t.Context(), laketest.Database, numbers.Name)
	laketest.Must(t, err)

	// The first request ends only once four are under way, so a later file overtakes it.
	table, requests := watchRequests(stored)
	overtaken := make(chan struct{})
	requests.before = func(_ context.Context, count int) error {
		switch count {
		case 1:
			<-overtaken
		case 4:
			close(overtaken)
		}
		return nil
	}
	ids, _ := scanIDs(t, table, lakehouse.ScanOptions{})
	wantEqual(t, ids, want)

	// Later requests hang until they are cancelled.
	table, requests = watchRequests(stored)
	requests.before = func(ctx context.Context, count int) error {
		if count > 8 {
			<-ctx.Done()
		}
		return ctx.Err()
	}
	_, records, err := table.Scan(t.Context(), lakehouse.ScanOptions{Readers: 2})
	laketest.Must(t, err)
	for _, err := range records {
		laketest.Must(t, err)
		break
	}
	if requests.data > 12 {
		t.Errorf("%d of 40 files were requested for the first row", requests.data)
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, records, err = stored.Scan(ctx, lakehouse.ScanOptions{})
	laketest.Must(t, err)
	var errs []error
	for _, err := range records {
		errs = append(errs, err)
		cancel()
	}
	if len(errs) != 2 || !errors.Is(errs[1], context.Canceled) {
		t.Errorf("a scan that is cancelled at its first record gives %v", errs)
	}
}

func TestRepeatedLargeValuesComeInSmallRecords(t *testing.T) {
	shape := &cdc.Table{Name: "blobs", Columns: []cdc.Column{{Name: "blob", Type: cdc.Type{ID: cdc.Bytes}}}}
	builder := array.NewRecordBuilder(memory.DefaultAllocator, shape.ArrowSchema())
	builder.Field(0).(*array.BinaryBuilder).AppendValues(slices.Repeat([][]byte{make([]byte, 50_000)}, 250), nil)
	_, records, err := create(t, laketest.Open(t, lakehouse.Config{URL: t.TempDir()}), shape, builder.NewRecordBatch()).Scan(t.Context(), lakehouse.ScanOptions{})
	laketest.Must(t, err)
	var total int
	for record, err := range records {
		laketest.Must(t, err)
		size := len(record.Column(0).(*array.Binary).ValueBytes())
		if total += size; size > 5<<20 {
			t.Fatalf("a record holds %d bytes", size)
		}
	}
	wantEqual(t, total, 250*50_000)
}

// A footer has no checksum, so this leaves it alone.
func TestFlippedBitInAPageNeverChangesAValue(t *testing.T) {
	root, shape := t.TempDir(), laketest.Specimen
	record := laketest.Record(t, shape, laketest.SpecimenRows...)
	table, want := create(t, laketest.Open(t, lakehouse.Config{URL: root}), shape, record), laketest.Lines(shape.Columns, record)
	paths, err := filepath.Glob(filepath.Join(root, laketest.Database, shape.Name, "data", "*"))
	laketest.Must(t, err)
	content, err := os.ReadFile(paths[0])
	laketest.Must(t, err)
	pagesEnd := len(content) - 8 - int(arrow.Int32Traits.CastFromBytes(slices.Clone(content[len(content)-8:]))[0])
	random := rand.New(rand.NewPCG(1, 5))
	for range 300 {
		damaged, at, bit := slices.Clone(content), random.IntN(pagesEnd), random.IntN(8)
		damaged[at] ^= 1 << bit
		laketest.Must(t, os.WriteFile(paths[0], damaged, 0o600))
		columns, records, err := table.Scan(t.Context(), lakehouse.ScanOptions{})
		laketest.Must(t, err)
		for record, err := range records {
			if err != nil && !strings.Contains(err.Error(), filepath.Base(paths[0])) {
				t.Fatalf("the error does not name the file: %v", err)
			} else if err == nil && !slices.Equal(laketest.Lines(columns, record), want) {
				t.Fatalf("bit %d of byte %d changes the rows", bit, at)
			}
		}
	}
}
