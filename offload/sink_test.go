package offload_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"sidereal/cdc"
	"sidereal/internal/interop/laketest"
	"sidereal/lakehouse"
	"sidereal/offload"
)

const ordersChangelog = "orders_changelog"

var (
	idColumn = cdc.Column{Name: "id", Type: cdc.Type{ID: cdc.BigInt}}
	orders   = &cdc.Table{Name: "orders", Columns: []cdc.Column{idColumn}, Key: []int{0}}
)

// entries returns the orders at the entries [from, to), each with its entry as its id.
func entries(t laketest.T, from, to int64) *cdc.Changes {
	var rows []string
	for _, id := range span(from, to) {
		rows = append(rows, fmt.Sprintf(`{"id":%d}`, id))
	}
	return laketest.Inserts(orders, from, laketest.Record(t, orders, rows...))
}

func span(from, to int64) []int64 {
	var ids []int64
	for id := from; id < to; id++ {
		ids = append(ids, id)
	}
	return ids
}

func wantEqual(t laketest.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatal("-want +got:\n" + diff)
	}
}

func TestEveryTypeReadsBack(t *testing.T) {
	laketest.OnEachStore(t, func(t *testing.T, config lakehouse.Config) {
		warehouse, table := laketest.Open(t, config), laketest.Specimen
		sink := changelogSink(t, warehouse)
		record := laketest.Record(t, table, laketest.SpecimenRows...)
		laketest.Must(t, laketest.Prepare(t, sink, laketest.Inserts(table, 0, record.NewSlice(0, 1))))
		laketest.Must(t, laketest.Prepare(t, sink, laketest.Inserts(table, 0, record)))

		columns, _, err := warehouse.Scan(t.Context(), laketest.Database, "specimen_changelog", lakehouse.ScanOptions{})
		laketest.Must(t, err)
		wantEqual(t, columns[:len(table.Columns)], table.Columns)
		var names []string
		for _, c := range table.Columns {
			names = append(names, c.Name)
		}
		wantEqual(t, laketest.Scan(t, warehouse, "specimen_changelog", lakehouse.ScanOptions{Columns: names}), laketest.Lines(table.Columns, record))
	})
}

func TestMetadataColumns(t *testing.T) {
	warehouse := laketest.Open(t, lakehouse.Config{URL: t.TempDir()})
	changes := entries(t, 1, 3)
	changes.Kinds = []cdc.Kind{cdc.UpdateAfter, cdc.Delete}
	changes.Origins = []cdc.Origin{
		{Partition: laketest.Partition, Position: cdc.Position{Ledger: 7, Entry: 8, Index: 9}, Ordinal: 1, PublishTime: 1, EventTime: -2, SourceTime: 3},
		{Partition: &cdc.Partition{Name: "orders.jsonl", Number: -1, File: true}, Position: cdc.Position{Entry: 4}, EventTime: 1 << 60},
	}
	positions := &cdc.Table{Columns: []cdc.Column{{Name: "p", Type: cdc.Type{ID: cdc.String}}}}
	changes.SourcePositions = laketest.Record(t, positions, `{"p":"0/16B3748"}`, `{}`).Column(0).(*array.String)
	laketest.Must(t, laketest.Prepare(t, changelogSink(t, warehouse), changes))
	wantEqual(t, laketest.Scan(t, warehouse, ordersChangelog, lakehouse.ScanOptions{}), []string{
		`{"id":1,"_cdc_kind":"+U","_cdc_topic":"persistent://public/default/orders","_cdc_partition":2,"_cdc_ledger":7,"_cdc_entry":8,` +
			`"_cdc_index":9,"_cdc_ordinal":1,"_cdc_publish_time":"1970-01-01 00:00:00.001000Z","_cdc_event_time":"1969-12-31 23:59:59.998000Z",` +
			`"_cdc_source_position":"0/16B3748","_cdc_source_time":"1970-01-01 00:00:00.003000Z","_cdc_unchanged":null,"_cdc_moved_from":null}`,
		`{"id":2,"_cdc_kind":"-D","_cdc_topic":"orders.jsonl","_cdc_partition":-1,"_cdc_ledger":0,"_cdc_entry":4,"_cdc_index":0,` +
			`"_cdc_ordinal":0,"_cdc_publish_time":null,"_cdc_event_time":null,"_cdc_source_position":null,"_cdc_source_time":null,` +
			`"_cdc_unchanged":null,"_cdc_moved_from":null}`,
	})
}

func TestStoredFormat(t *testing.T) {
	root := t.TempDir()
	warehouse := laketest.Open(t, lakehouse.Config{URL: root})
	laketest.Must(t, laketest.Prepare(t, changelogSink(t, warehouse), entries(t, 3, 6)))
	table, err := warehouse.Load(t.Context(), laketest.Database, ordersChangelog)
	laketest.Must(t, err)
	const stream = `"partition":"persistent://public/default/orders-partition-2","identity":"first"`
	for name, want := range map[string]string{
		"sidereal.changelog-format": "1",
		"sidereal.key":              `["id"]`,
		"sidereal.marks":            `[{` + stream + `,"ledger":7,"entry":5,"index":0}]`,
		"sidereal.segments":         `[{` + stream + `,"ledgers":[{"ledger":7,"first":3,"last":5,"rows":3}]}]`,
	} {
		wantEqual(t, table.Property(name), want)
	}
	// The table and its first rows are one commit, whose snapshot has the marks too.
	versions := versionsUnder(t, root)
	wantEqual(t, len(versions), 1)
	text, err := os.ReadFile(versions[0])
	laketest.Must(t, err)
	var metadata struct {
		Snapshots []struct{ Summary map[string]string }
	}
	laketest.Must(t, json.Unmarshal(text, &metadata))
	wantEqual(t, metadata.Snapshots[0].Summary["sidereal.marks"], table.Property("sidereal.marks"))
}

func TestColumnsComeGoAndWiden(t *testing.T) {
	laketest.OnEachStore(t, func(t *testing.T, config lakehouse.Config) {
		warehouse := laketest.Open(t, config)
		sink := changelogSink(t, warehouse)
		narrow := []cdc.Column{
			{Name: "id", Type: cdc.Type{ID: cdc.Int}}, {Name: "f", Type: laketest.ArrayOf(cdc.Type{ID: cdc.Float})},
			{Name: "d", Type: laketest.Decimal(4, 2)}, {Name: "gone", Type: cdc.Type{ID: cdc.JSON}},
		}
		wide := []cdc.Column{
			{Name: "new", Type: laketest.ArrayOf(cdc.Type{ID: cdc.Date})}, {Name: "ID", Type: cdc.Type{ID: cdc.BigInt}},
			{Name: "f", Type: laketest.ArrayOf(cdc.Type{ID: cdc.Double})}, {Name: "d", Type: laketest.Decimal(30, 2)},
		}
		for entry, step := range []struct {
			columns []cdc.Column
			row     string
		}{
			{narrow, `{"id":1,"f":[0.5],"d":"-12.34","gone":"1"}`},
			{wide, `{"new":["2024-02-29"],"ID":5000000000,"f":[0.1],"d":"1234567890123456789012345678.90"}`},
			{narrow, `{"id":3,"f":[1.5],"d":"-0.01"}`},
		} {
			table := &cdc.Table{Name: "orders", Columns: step.columns}
			laketest.Must(t, laketest.Prepare(t, sink, laketest.Inserts(table, int64(entry), laketest.Record(t, table, step.row))))
		}
		columns, _, err := warehouse.Scan(t.Context(), laketest.Database, ordersChangelog, lakehouse.ScanOptions{})
		laketest.Must(t, err)
		wantEqual(t, columns[:6], []cdc.Column{idColumn, wide[2], wide[3], narrow[3], wide[0], {Name: "_cdc_kind", Type: cdc.Type{ID: cdc.String}}})
		wantEqual(t, laketest.Scan(t, warehouse, ordersChangelog, lakehouse.ScanOptions{Columns: []string{"id", "f", "d", "gone", "new"}}), []string{
			`{"id":1,"f":[0.5],"d":"-12.34","gone":"1","new":null}`,
			`{"id":5000000000,"f":[0.1],"d":"1234567890123456789012345678.90","gone":null,"new":["2024-02-29"]}`,
			`{"id":3,"f":[1.5],"d":"-0.01","gone":null,"new":null}`,
		})
	})
}

func TestUnsafeTypeChangeIsRefused(t *testing.T) {
	warehouse := laketest.Open(t, lakehouse.Config{URL: t.TempDir()})
	sink := changelogSink(t, warehouse, orders)
	changed := laketest.Shape(t, "id DATE")
	phrases := []string{"lake table shop.orders_changelog", `column "id"`, "BIGINT", "DATE", "`types`", "`name`"}
	laketest.WantSetup(t, laketest.Prepare(t, sink, laketest.Inserts(changed, 0, laketest.Record(t, changed, `{"id":"2024-02-29"}`))), phrases...)
	laketest.WantSetup(t, sink.Open(t.Context(), []*cdc.Table{changed}, new(laketest.Identities)), phrases...)
	wantEqual(t, laketest.IDs(t, warehouse, ordersChangelog, ""), []int64(nil))
}

func TestOpenCreatesDeclaredTablesAndBatchesSpanTables(t *testing.T) {
	laketest.OnEachStore(t, func(t *testing.T, config lakehouse.Config) {
		warehouse := laketest.Open(t, config)
		sink := changelogSink(t, warehouse, orders)
		tables, err := warehouse.Tables(t.Context(), laketest.Database)
		laketest.Must(t, err)
		wantEqual(t, tables, []string{ordersChangelog})

		names := []string{"orders", "public.items", "Straße 100%", "a+b=c&d", "what?#", "..x"}
		var batch []*cdc.Changes
		for _, name := range names {
			changes := entries(t, 0, 2)
			changes.Table = &cdc.Table{Name: name, Columns: orders.Columns}
			batch = append(batch, changes)
		}
		laketest.Must(t, laketest.Prepare(t, sink, batch...))
		for _, name := range names {
			wantEqual(t, laketest.IDs(t, warehouse, name+"_changelog", ""), span(0, 2))
		}
		segments, err := offload.Segments(t.Context(), warehouse, laketest.Database)
		laketest.Must(t, err)
		wantEqual(t, len(segments), len(names))
	})
}

func TestNamesCannotLeaveTheirFolder(t *testing.T) {
	root := t.TempDir()
	warehouse := laketest.Open(t, lakehouse.Config{URL: filepath.Join(root, "lake")})
	sink := changelogSink(t, warehouse)
	for _, name := range []string{"../up", "a/b", `a\b`, "a\nb", "\xff", strings.Repeat("n", 250)} {
		changes := entries(t, 0, 1)
		changes.Table = &cdc.Table{Name: name, Columns: orders.Columns}
		laketest.WantSetup(t, laketest.Prepare(t, sink, changes), "cannot name a lake table")
	}
	for _, database := range []string{"", "..", "a/b", "a.b"} {
		laketest.WantSetup(t, offload.NewSink(warehouse, offload.Config{Database: database}).Open(t.Context(), nil, new(laketest.Identities)), "cannot name a lake database")
	}
	wantEqual(t, filesUnder(t, root), []string(nil))
}

func TestForeignAndNewerTablesAreRefused(t *testing.T) {
	for phrase, properties := range map[string]map[string]string{
		"not a changelog":  nil,
		"upgrade sidereal": {"sidereal.changelog-format": "2"},
		"is damaged":       {"sidereal.changelog-format": "1", "sidereal.key": "[]", "sidereal.marks": "{", "sidereal.segments": "[]"},
	} {
		warehouse := laketest.Open(t, lakehouse.Config{URL: t.TempDir()})
		draft, err := warehouse.Draft(laketest.Database, ordersChangelog, orders.Columns)
		laketest.Must(t, err)
		_, err = draft.Commit(t.Context(), lakehouse.Change{Properties: properties})
		laketest.Must(t, err)
		laketest.WantSetup(t, laketest.Prepare(t, changelogSink(t, warehouse), entries(t, 0, 1)), "shop.orders_changelog", phrase)
	}
}

func TestDeletedTableIsNoticed(t *testing.T) {
	for _, scenario := range []struct {
		name string
		// otherCommits is how often another job commits to a new table of the same name.
		otherCommits, nextEntry int64
	}{
		{"new rows", 0, 2}, {"repeated rows", 0, 1}, {"shorter history", 1, 2}, {"equal history", 2, 2}, {"longer history", 3, 2},
	} {
		t.Run(scenario.name, func(t *testing.T) {
			root := t.TempDir()
			warehouse := laketest.Open(t, lakehouse.Config{URL: root})
			sink, other := changelogSink(t, warehouse), laketest.Sink(t, warehouse)
			laketest.Must(t, laketest.Prepare(t, sink, entries(t, 0, 1)))
			laketest.Must(t, laketest.Prepare(t, sink, entries(t, 1, 2)))
			laketest.Must(t, os.RemoveAll(filepath.Join(root, laketest.Database)))
			for entry := range scenario.otherCommits {
				laketest.Must(t, laketest.Prepare(t, other, entries(t, entry, entry+1)))
			}
			versions := versionsUnder(t, root)
			err := laketest.Prepare(t, sink, entries(t, scenario.nextEntry, scenario.nextEntry+1))
			laketest.WantSetup(t, err, "lake table shop.orders_changelog was dropped")
			wantEqual(t, versionsUnder(t, root), versions)
		})
	}
}

func filesUnder(t *testing.T, root string) []string {
	var files []string
	laketest.Must(t, filepath.WalkDir(root, func(path string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return err
	}))
	return files
}

func versionsUnder(t *testing.T, root string) []string {
	return slices.DeleteFunc(filesUnder(t, root), func(path string) bool { return !strings.HasSuffix(path, ".metadata.json") })
}

// changelogSink is laketest.Sink without the mirrors.
func changelogSink(t laketest.T, warehouse *lakehouse.Warehouse, declared ...*cdc.Table) cdc.Sink {
	t.Helper()
	sink := offload.NewSink(warehouse, offload.Config{Database: laketest.Database, NoMirror: true})
	laketest.Must(t, sink.Open(t.Context(), declared, new(laketest.Identities)))
	return sink
}
