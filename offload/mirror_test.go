package offload_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/interop/laketest"
	"sidereal/lakehouse"
	"sidereal/offload"
)

// changed returns changes at consecutive entries, from lines such as `+U {"id":1}`.
func changed(t laketest.T, table *cdc.Table, firstEntry int64, lines ...string) *cdc.Changes {
	var kinds []cdc.Kind
	var rows []string
	for _, line := range lines {
		kind, row, _ := strings.Cut(line, " ")
		kinds, rows = append(kinds, cdc.Kind(slices.Index([]string{"+I", "-U", "+U", "-D", "-T"}, kind))), append(rows, row)
	}
	changes := laketest.Inserts(table, firstEntry, laketest.Record(t, table, rows...))
	changes.Kinds = kinds
	return changes
}

func sinkWith(t *testing.T, warehouse *lakehouse.Warehouse, config offload.Config, declared ...*cdc.Table) cdc.Sink {
	t.Helper()
	config.Database = laketest.Database
	sink := offload.NewSink(warehouse, config)
	t.Cleanup(func() { laketest.Must(t, sink.Close()) })
	laketest.Must(t, sink.Open(t.Context(), declared, new(laketest.Identities)))
	return sink
}

// wantMirror compares the rows of the table orders, in any order.
func wantMirror(t laketest.T, warehouse *lakehouse.Warehouse, rows ...string) {
	t.Helper()
	wantEqual(t, slices.Sorted(slices.Values(laketest.Scan(t, warehouse, "orders", lakehouse.ScanOptions{}))), slices.Sorted(slices.Values(rows)))
}

func TestMirrorHoldsTheCurrentRows(t *testing.T) {
	laketest.OnEachStore(t, func(t *testing.T, config lakehouse.Config) {
		warehouse, table := laketest.Open(t, config), laketest.Shape(t, "id BIGINT, v STRING")
		sink := laketest.Sink(t, warehouse)
		first := changed(t, table, 0, `+I {"id":1,"v":"a"}`, `+I {"id":2,"v":"b"}`, `+I {"id":3,"v":"c"}`, `+U {"id":1,"v":"d"}`)
		laketest.Must(t, laketest.Prepare(t, sink, first))
		laketest.Must(t, laketest.Prepare(t, sink, changed(t, table, 4, `-U {"id":2,"v":"b"}`, `+U {"id":2,"v":"e"}`, `-D {"id":3}`, `-D {"id":9}`)))
		laketest.Must(t, laketest.Prepare(t, sink, first))
		wantMirror(t, warehouse, `{"id":1,"v":"d"}`, `{"id":2,"v":"e"}`)

		laketest.Must(t, laketest.Prepare(t, laketest.Sink(t, warehouse), changed(t, table, 7, `-D {"id":2}`, `-D {"id":1}`, `+I {"id":3,"v":"f"}`)))
		wantMirror(t, warehouse, `{"id":2,"v":"e"}`, `{"id":3,"v":"f"}`)
		wantEqual(t, len(laketest.IDs(t, warehouse, ordersChangelog, "")), 10)
	})
}

func newWarehouse(t *testing.T) *lakehouse.Warehouse {
	return laketest.Open(t, lakehouse.Config{URL: t.TempDir()})
}

func TestEveryTypeIsAKeyAndIsKept(t *testing.T) {
	table := *laketest.Specimen
	table.Name = "orders"
	record := laketest.Record(t, &table, laketest.SpecimenRows...)
	var full arrow.RecordBatch
	for row := range record.NumRows() {
		if one := record.NewSlice(row, row+1); !slices.ContainsFunc(one.Columns(), func(c arrow.Array) bool { return c.IsNull(0) }) {
			full = one
		}
	}
	wide := table
	wide.Key = nil
	for i, column := range table.Columns {
		if !column.Type.Nested() {
			wide.Key = append(wide.Key, i)
		}
	}
	for table, record := range map[*cdc.Table]arrow.RecordBatch{&table: record, &wide: full} {
		warehouse := newWarehouse(t)
		laketest.Must(t, laketest.Prepare(t, laketest.Sink(t, warehouse), laketest.Inserts(table, 0, record)))
		var unchanged []int
		keys := record
		for i, values := range laketest.Record(t, table, slices.Repeat([]string{"{}"}, int(record.NumRows()))...).Columns() {
			if !slices.Contains(table.Key, i) {
				unchanged = append(unchanged, i)
				keys, _ = keys.SetColumn(i, values)
			}
		}
		updates := laketest.Inserts(table, 100, keys)
		for row := range updates.Kinds {
			updates.Partials = append(updates.Partials, cdc.Partial{Row: row, Unchanged: unchanged, From: -1})
		}
		laketest.Must(t, laketest.Prepare(t, laketest.Sink(t, warehouse), updates))
		wantMirror(t, warehouse, laketest.Lines(table.Columns, record)...)
	}
}

func TestUnchangedValuesComeFromAnyRowGroup(t *testing.T) {
	warehouse, table := newWarehouse(t), laketest.Shape(t, "id BIGINT, n BIGINT, body STRING")
	sink := sinkWith(t, warehouse, offload.Config{NoChangelog: true, IndexBytes: 1, IndexDir: t.TempDir()})
	var inserts, updates []string
	body := func(id int) string { return fmt.Sprint(id, strings.Repeat("x", 4000)) }
	for id := range 10_000 {
		inserts, updates = append(inserts, fmt.Sprintf(`+I {"id":%d,"body":%q}`, id, body(id))), append(updates, fmt.Sprintf(`+U {"id":%d,"n":%[1]d}`, id))
	}
	laketest.Must(t, laketest.Prepare(t, sink, changed(t, table, 0, inserts...)))
	// First two rows far apart, then more than are held at once.
	for i, lines := range [][]string{{updates[9999], updates[0]}, updates} {
		changes := changed(t, table, int64(i+1)*10_000, lines...)
		for row := range lines {
			changes.Partials = append(changes.Partials, cdc.Partial{Row: row, Unchanged: []int{2}, From: -1})
		}
		laketest.Must(t, laketest.Prepare(t, sink, changes))
	}
	wantEqual(t, slices.Sorted(slices.Values(laketest.IDs(t, warehouse, "orders", ""))), span(0, 10_000))
	for _, line := range laketest.Scan(t, warehouse, "orders", lakehouse.ScanOptions{}) {
		var id int
		if _, err := fmt.Sscanf(line, `{"id":%d`, &id); err != nil || line != fmt.Sprintf(`{"id":%d,"n":%[1]d,"body":%q}`, id, body(id)) {
			t.Fatalf("got %.80s", line)
		}
	}
}

func TestColumnsThatABatchLacks(t *testing.T) {
	for _, c := range []struct {
		policy cdc.Policy
		want   []string
	}{
		{cdc.Policy{}, []string{`{"id":1,"v":"n","extra":null}`, `{"id":2,"v":"n","extra":null}`}},
		{cdc.Policy{PartialUpdate: true}, []string{`{"id":1,"v":"n","extra":1}`, `{"id":2,"v":"n","extra":null}`}},
		{cdc.Policy{Deletes: cdc.SoftDeletes}, []string{
			`{"id":1,"v":"n","extra":null,"_cdc_deleted":false}`, `{"id":2,"v":"n","extra":null,"_cdc_deleted":false}`, `{"id":3,"v":"o","extra":3,"_cdc_deleted":true}`,
		}},
	} {
		warehouse, narrow := newWarehouse(t), laketest.Shape(t, "id INT, v STRING")
		sink := laketest.Sink(t, warehouse)
		narrow.Policy = c.policy
		laketest.Must(t, laketest.Prepare(t, sink, changed(t, laketest.Shape(t, "id INT, v STRING, extra INT"), 0,
			`+I {"id":1,"v":"o","extra":1}`, `+I {"id":2,"v":"o","extra":2}`, `+I {"id":3,"v":"o","extra":3}`, `+I {"id":4}`)))
		laketest.Must(t, laketest.Prepare(t, sink, changed(t, narrow, 4, `+U {"id":1,"v":"n"}`, `-D {"id":2}`, `+I {"id":2,"v":"n"}`, `-D {"id":3}`)))
		untouched := `{"id":4,"v":null,"extra":null}`
		if c.policy.Deletes == cdc.SoftDeletes {
			untouched = `{"id":4,"v":null,"extra":null,"_cdc_deleted":false}`
		}
		wantMirror(t, warehouse, append(c.want, untouched)...)
	}
}

func TestAPartialRowThatKeepsItsKeyKeepsTheOtherColumns(t *testing.T) {
	warehouse, narrow := newWarehouse(t), laketest.Shape(t, "id INT, v STRING")
	sink := laketest.Sink(t, warehouse)
	narrow.PartialUpdate = true
	laketest.Must(t, laketest.Prepare(t, sink, changed(t, laketest.Shape(t, "id INT, v STRING, extra INT"), 0,
		`+I {"id":1,"v":"a","extra":1}`, `+I {"id":2,"v":"b","extra":2}`)))
	updates := changed(t, narrow, 2, `-U {"id":1}`, `+U {"id":1}`, `+U {"id":2}`)
	updates.Partials = []cdc.Partial{{Row: 1, Unchanged: []int{1}, From: 0}, {Row: 2, Unchanged: []int{1}, From: 2}}
	laketest.Must(t, laketest.Prepare(t, sink, updates))
	wantMirror(t, warehouse, `{"id":1,"v":"a","extra":1}`, `{"id":2,"v":"b","extra":2}`)
}

func TestMirrorsKeyColumnChanges(t *testing.T) {
	warehouse := newWarehouse(t)
	sink := laketest.Sink(t, warehouse)
	laketest.Must(t, laketest.Prepare(t, sink, changed(t, laketest.Shape(t, "id INT, v STRING, gone INT"), 0,
		`+I {"id":1,"v":"a","gone":1}`, `+I {"id":2,"v":"b"}`, `+I {"id":3,"v":"c"}`, `+I {"id":4,"v":"d"}`, `+I {"id":5,"v":"e"}`)))
	laketest.Must(t, laketest.Prepare(t, sink, changed(t, laketest.Shape(t, "ID BIGINT, v STRING"), 5, `-D {"ID":2}`)))
	// The key is rewritten by the very change that moves a value from one key to another.
	moving := changed(t, laketest.Shape(t, "id DECIMAL(25,1), v STRING"), 6, `-D {"id":"3"}`, `+I {"id":"3.5"}`)
	moving.Partials, moving.Drops = []cdc.Partial{{Row: 1, Unchanged: []int{1}, From: 0}}, []cdc.Drop{{Column: "gone", Origin: moving.Origins[0]}}
	laketest.Must(t, laketest.Prepare(t, sink, moving))
	renamed := laketest.Shape(t, "number INT, v STRING")
	renamed.Renames = map[string]string{"id": "number"}
	laketest.Must(t, laketest.Prepare(t, sink, changed(t, renamed, 8, `-D {"number":4}`)))
	laketest.Must(t, laketest.Prepare(t, laketest.Sink(t, warehouse), changed(t, renamed, 9, `+U {"number":5,"v":"f"}`)))
	rows := []string{`{"number":"1.0","v":"a"}`, `{"number":"3.5","v":"c"}`, `{"number":"5.0","v":"f"}`}
	wantMirror(t, warehouse, rows...)

	for phrase, key := range map[string][]int{"is now (v)": {1}, "is now (number, v)": {0, 1}, "no key any more": nil, "without a column of its key": {0}} {
		changes := changed(t, &cdc.Table{Name: "orders", Columns: renamed.Columns, Key: key}, 10, `+I {"number":1,"v":"g"}`)
		if slices.Equal(key, []int{0}) {
			changes.Drops = []cdc.Drop{{Column: "number", Origin: changes.Origins[0]}}
		}
		laketest.WantSetup(t, laketest.Prepare(t, sink, changes), "lake table shop.orders:", "(number)", phrase, "`primary_key`")
	}
	wantMirror(t, warehouse, rows...)
	wantEqual(t, len(laketest.Scan(t, warehouse, ordersChangelog, lakehouse.ScanOptions{})), 10)
}

func TestKeyOfNumbersBecomesText(t *testing.T) {
	warehouse := newWarehouse(t)
	sink, numbers, texts := laketest.Sink(t, warehouse), laketest.Shape(t, "id STRING, v STRING"), laketest.Shape(t, "id STRING, v STRING")
	numbers.Columns[0].Type = cdc.Type{ID: cdc.Numeric}
	laketest.Must(t, laketest.Prepare(t, sink, changed(t, numbers, 0, `+I {"id":"1.50","v":"a"}`)))
	laketest.Must(t, laketest.Prepare(t, sink, changed(t, texts, 1, `+U {"id":"1.50","v":"b"}`)))
	wantMirror(t, warehouse, `{"id":"1.50","v":"b"}`)
}

func TestEitherTableIsSwitchedOff(t *testing.T) {
	keyless := &cdc.Table{Name: "events", Columns: orders.Columns}
	for _, c := range []struct {
		config offload.Config
		want   []string
	}{
		{offload.Config{}, []string{"events_changelog", "orders", ordersChangelog}},
		{offload.Config{NoMirror: true}, []string{"events_changelog", ordersChangelog}},
		{offload.Config{NoChangelog: true}, []string{"orders"}},
	} {
		warehouse := newWarehouse(t)
		sink := sinkWith(t, warehouse, c.config, orders)
		described, err := sink.Describe(t.Context(), "orders")
		laketest.Must(t, err)
		wantEqual(t, described, orders)
		if err := laketest.Prepare(t, sink, entries(t, 0, 1), changed(t, keyless, 1, `+I {"id":1}`)); c.config.NoChangelog {
			laketest.WantSetup(t, err, "table events has no key", "`primary_key`", "`changelog: true`")
		} else {
			laketest.Must(t, err)
		}
		tables, err := warehouse.Tables(t.Context(), laketest.Database)
		laketest.Must(t, err)
		wantEqual(t, tables, c.want)
	}
}

// keyChange moves a row from the key 1 to 2, and leaves v as it was.
func keyChange(t *testing.T, policy cdc.Policy, partition *cdc.Partition) *cdc.Changes {
	table := laketest.Shape(t, "id BIGINT, v STRING")
	table.Policy = policy
	changes := changed(t, table, 5, `-D {"id":1}`, `+I {"id":2}`)
	changes.Partials = []cdc.Partial{{Row: 1, Unchanged: []int{1}, From: 0}}
	changes.Origins[0].Partition, changes.Origins[1].Partition = partition, partition
	return changes
}

func TestRowThatTheMirrorRefusesIsInNeitherTable(t *testing.T) {
	warehouse, table := newWarehouse(t), laketest.Shape(t, "id BIGINT, v STRING")
	sink := laketest.Sink(t, warehouse)
	for entry := range int64(2) { // before the tables exist, and after
		refused, ok := errors.AsType[*cdc.MessageError](laketest.Prepare(t, sink, keyChange(t, cdc.Policy{}, laketest.Partition)))
		if !ok || refused.Position.Entry != 6 || refused.Column != "v" {
			t.Fatal("got", refused)
		}
		laketest.Must(t, laketest.Prepare(t, sink, changed(t, table, 4+3*entry, `+I {"id":9}`)))
	}
	for range 2 {
		laketest.Must(t, laketest.Prepare(t, sink, keyChange(t, cdc.Policy{NullIfUnavailable: true}, &cdc.Partition{Name: "orders#retry-1"})))
	}
	wantEqual(t, laketest.IDs(t, warehouse, ordersChangelog, ""), []int64{9, 9, 1, 2})
	wantMirror(t, warehouse, `{"id":9,"v":null}`, `{"id":2,"v":null}`)
}

func TestRowThatTheChangelogHasIsNeverRefused(t *testing.T) {
	warehouse := newWarehouse(t)
	laketest.Must(t, laketest.Prepare(t, changelogSink(t, warehouse), keyChange(t, cdc.Policy{}, laketest.Partition)))
	err := laketest.Prepare(t, laketest.Sink(t, warehouse), keyChange(t, cdc.Policy{}, laketest.Partition))
	if _, refused := errors.AsType[*cdc.MessageError](err); refused {
		t.Fatal("it would become a dead letter:", err)
	}
	laketest.WantSetup(t, err, "its changelog has", "`unavailable_values: null`")
}

func TestValueThatAnotherWriterHasStoredIsFound(t *testing.T) {
	warehouse, table := newWarehouse(t), laketest.Shape(t, "id BIGINT, v STRING")
	sleeper := laketest.Sink(t, warehouse, table)
	laketest.Must(t, laketest.Prepare(t, laketest.Sink(t, warehouse), changed(t, table, 0, `+I {"id":1,"v":"a"}`)))
	laketest.Must(t, laketest.Prepare(t, sleeper, keyChange(t, cdc.Policy{}, laketest.Partition)))
	wantMirror(t, warehouse, `{"id":2,"v":"a"}`)
}

func TestRowsThatAnotherEngineInserts(t *testing.T) {
	warehouse, table := newWarehouse(t), laketest.Shape(t, "id BIGINT, v STRING")
	sink := laketest.Sink(t, warehouse)
	laketest.Must(t, laketest.Prepare(t, sink, changed(t, table, 0, `+I {"id":0,"v":"a"}`, `+I {"id":1,"v":"a"}`, `+I {"id":2,"v":"a"}`)))
	stored, err := warehouse.Load(t.Context(), laketest.Database, "orders")
	laketest.Must(t, err)
	_, err = stored.Commit(t.Context(), lakehouse.Change{Columns: table.Columns, Rows: func(yield func(arrow.RecordBatch, error) bool) {
		yield(laketest.Record(t, table, `{"id":0,"v":"b"}`, `{"id":1,"v":"b"}`, `{"id":1,"v":"c"}`, `{"id":2,"v":"b"}`, `{"v":"no key"}`), nil)
	}})
	laketest.Must(t, err)
	changes := changed(t, table, 3, `-D {"id":0}`, `+U {"id":1}`)
	changes.Partials = []cdc.Partial{{Row: 1, Unchanged: []int{1}, From: -1}}
	laketest.Must(t, laketest.Prepare(t, sink, changes))
	wantMirror(t, warehouse, `{"id":1,"v":"c"}`, `{"id":2,"v":"a"}`, `{"id":2,"v":"b"}`, `{"id":null,"v":"no key"}`)
}

func TestIndexThatCannotGoToDiskLosesNothing(t *testing.T) {
	warehouse, folder := newWarehouse(t), filepath.Join(t.TempDir(), "later")
	sink := sinkWith(t, warehouse, offload.Config{IndexBytes: 100, IndexDir: folder})
	laketest.Must(t, laketest.Prepare(t, sink, entries(t, 0, 2)))
	more := entries(t, 0, 50)
	for row := range more.Origins {
		more.Origins[row].Position.Entry += 2
	}
	if err := laketest.Prepare(t, sink, more); !fault.IsSetup(err) || !strings.Contains(err.Error(), folder) {
		t.Fatal("got", err)
	}
	laketest.Must(t, os.Mkdir(folder, 0o700))
	laketest.Must(t, laketest.Prepare(t, sink, more))
	wantEqual(t, laketest.IDs(t, warehouse, "orders", ""), span(0, 50))
}
