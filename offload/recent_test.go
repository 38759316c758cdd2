package offload

import (
	"testing"

	"sidereal/cdc"
	"sidereal/lakehouse"
)

func TestRecentVersionsMakeRoom(t *testing.T) {
	warehouse, err := lakehouse.Open(t.Context(), lakehouse.Config{URL: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	table, err := warehouse.Draft("shop", "orders", []cdc.Column{{Name: "id", Type: intType}})
	if err == nil {
		table, err = table.Commit(t.Context(), lakehouse.Change{})
	}
	if err != nil {
		t.Fatal(err)
	}
	recent, version := recentVersions{limit: 2 * table.MetadataBytes()}, &state{table: table}
	a, b, c := new(target), new(target), new(target)
	recent.put(a, version)
	recent.put(b, version)
	recent.put(a, recent.take(a))
	recent.put(c, version)
	if recent.take(b) != nil || recent.take(a) != version || recent.take(c) != version || recent.take(c) != nil || recent.bytes != 0 {
		t.Fatal("want only the two versions that were used last, each once")
	}
}
