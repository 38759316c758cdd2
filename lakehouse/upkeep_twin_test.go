package lakehouse_test

import (
	"testing"
	"time"

	"sidereal/internal/interop/laketest"
	"sidereal/lakehouse"
)

// To an old version that was registered again, all that the table has got since looks like garbage.
func TestAnOldVersionUnderAnotherNameDeletesNothing(t *testing.T) {
	config := laketest.REST(t, lakehouse.Config{URL: t.TempDir()})
	warehouse := laketest.Open(t, config)
	add(t, warehouse, 1)
	laketest.Register(t, config, numbers.Name, "earlier")
	add(t, warehouse, 2)
	add(t, warehouse, 3)
	earlier, err := warehouse.Load(t.Context(), laketest.Database, "earlier")
	laketest.Must(t, err)
	policy := lakehouse.DefaultUpkeep
	policy.History, policy.SafeAge = time.Nanosecond, time.Nanosecond
	_, err = earlier.Keep(t.Context(), lakehouse.Upkeep{UpkeepPolicy: policy, Sweep: true})
	if ids := laketest.IDs(t, warehouse, numbers.Name, ""); len(ids) != 3 {
		t.Error("the table is left with", ids)
	}
	laketest.WantSetup(t, err, "no files are deleted", ".metadata.json")
}
