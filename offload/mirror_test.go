package offload_test

import (
	"slices"
	"strings"
	"testing"

	"sidereal/cdc"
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
