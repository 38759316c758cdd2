package offload_test

import (
	"testing"

	"sidereal/internal/interop/laketest"
	"sidereal/lakehouse"
)

func TestOnlyOnePartitionTermGivesDecimals(t *testing.T) {
	warehouse, table := laketest.Open(t, lakehouse.Config{URL: t.TempDir()}), laketest.Shape(t, "id BIGINT, price DECIMAL(9,2), mass DECIMAL(20,1)")
	const row = `{"id":1,"price":"1.50","mass":"2.5"}`
	table.PartitionBy = []string{"price", "truncate(10, mass)"}
	laketest.WantSetup(t, laketest.Prepare(t, laketest.Sink(t, warehouse), changed(t, table, 0, "+I "+row)), "price and truncate(10, mass)", "bucket")

	table.PartitionBy = []string{"price", "bucket(10, mass)"}
	laketest.Must(t, laketest.Prepare(t, laketest.Sink(t, warehouse), changed(t, table, 0, "+I "+row)))
	wantMirror(t, warehouse, row)
}
