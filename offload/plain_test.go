package offload_test

import (
	"os"
	"path/filepath"
	"testing"

	"sidereal/cdc"
	"sidereal/internal/interop/laketest"
	"sidereal/lakehouse"
	"sidereal/offload"
)

func TestPlainRowsAreAppendedOnceUnderTheTablesOwnName(t *testing.T) {
	warehouse, table := newWarehouse(t), laketest.Shape(t, "id BIGINT, v STRING")
	table.Key, table.PlainRows, table.PartitionBy = nil, true, []string{"v"}
	config := offload.Config{NoChangelog: true}
	sink := sinkWith(t, warehouse, config, table)
	wantMirror(t, warehouse)
	first := changed(t, table, 0, `+I {"id":1,"v":"a"}`, `+I {"id":1,"v":"a"}`, `-U {"id":1,"v":"a"}`, `+U {"id":null,"v":"b"}`)
	laketest.Must(t, laketest.Prepare(t, sink, first))
	laketest.Must(t, laketest.Prepare(t, sink, changed(t, table, 4, `-D {"id":1}`)))
	laketest.Must(t, laketest.Prepare(t, sinkWith(t, warehouse, config, table), first))
	wantMirror(t, warehouse, `{"id":1,"v":"a"}`, `{"id":1,"v":"a"}`, `{"id":null,"v":"b"}`)
	tables, err := warehouse.Tables(t.Context(), laketest.Database)
	laketest.Must(t, err)
	wantEqual(t, tables, []string{"orders"})

	keyed, changelogOnly := *table, *table
	keyed.Key, changelogOnly.Policy = []int{0}, cdc.Policy{}
	laketest.WantSetup(t, laketest.Prepare(t, sinkWith(t, warehouse, config), changed(t, &keyed, 5, `+I {"id":1}`)), "plain rows with no key")
	laketest.WantSetup(t, laketest.Prepare(t, sinkWith(t, warehouse, offload.Config{}), changed(t, &changelogOnly, 5, `+I {"id":1}`)), "`plain_rows: true` again")
}

func TestFolderOfAnotherCatalogsTableIsLeftAlone(t *testing.T) {
	for _, name := range []string{"v1.gz.metadata.json", "v1.metadata.json.gz", "00000-5d1c.metadata.json"} {
		root := t.TempDir()
		theirs := filepath.Join(root, laketest.Database, "orders", "metadata", name)
		laketest.Must(t, os.MkdirAll(filepath.Dir(theirs), 0o755))
		laketest.Must(t, os.WriteFile(theirs, []byte("theirs"), 0o644))
		sink := sinkWith(t, laketest.Open(t, lakehouse.Config{URL: root}), offload.Config{NoChangelog: true})
		laketest.WantSetup(t, laketest.Prepare(t, sink, changed(t, laketest.Shape(t, "id BIGINT"), 0, `+I {"id":1}`)), "shop.orders", "not a mirror", "sidereal.tables.name")
		wantEqual(t, len(filesUnder(t, root)), 1)
	}
}
