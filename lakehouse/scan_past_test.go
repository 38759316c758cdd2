package lakehouse_test

import (
	"fmt"
	"testing"
	"time"

	"sidereal/internal/interop/laketest"
	"sidereal/lakehouse"
)

// changingTable commits four snapshots at different times, and returns them with the rows of each.
func changingTable(t *testing.T, warehouse *lakehouse.Warehouse) (table *lakehouse.Table, snapshots []lakehouse.Snapshot, rows [][]string) {
	table = create(t, warehouse, laketest.Shape(t, "id INT"))
	for _, step := range []struct {
		columns, row string
		drops        []string
		renames      map[string]string
	}{
		{columns: "id INT, clock TIME(3), size LARGEINT", row: `{"id":1,"clock":1000000,"size":"10"}`},
		{columns: "id INT, size LARGEINT", row: `{"id":2,"size":"9"}`},
		{columns: "id BIGINT, mass STRING", row: `{"id":3,"mass":"heavy"}`, drops: []string{"clock"}, renames: map[string]string{"size": "mass"}},
		{columns: "id BIGINT, clock STRING", row: `{"id":4,"clock":"noon"}`},
	} {
		time.Sleep(3 * time.Millisecond)
		shape := laketest.Shape(t, step.columns)
		change := appendOf(shape, laketest.Record(t, shape, step.row))
		change.Drops, change.Renames = step.drops, step.renames
		var err error
		table, err = table.Commit(t.Context(), change)
		laketest.Must(t, err)
		rows = append(rows, describeScan(t, table, lakehouse.ScanOptions{}))
	}
	snapshots, err := table.Snapshots(t.Context(), time.Time{})
	laketest.Must(t, err)
	wantEqual(t, len(snapshots), len(rows))
	return table, snapshots, rows
}

// describeScan returns a scan's columns and rows.
func describeScan(t *testing.T, table *lakehouse.Table, options lakehouse.ScanOptions) (lines []string) {
	t.Helper()
	columns, records, err := table.Scan(t.Context(), options)
	laketest.Must(t, err)
	for _, column := range columns {
		lines = append(lines, column.Name+" "+column.Type.String())
	}
	for record, err := range records {
		laketest.Must(t, err)
		lines = append(lines, laketest.Lines(columns, record)...)
	}
	return lines
}

func TestOldSnapshotsReadAsTheyDidInTheirTime(t *testing.T) {
	warehouse := laketest.Open(t, lakehouse.Config{URL: t.TempDir()})
	table, snapshots, rows := changingTable(t, warehouse)
	check := func() {
		t.Helper()
		for i, s := range snapshots {
			for _, options := range []lakehouse.ScanOptions{{Snapshot: s.ID}, {AsOf: s.Time}, {AsOf: s.Time.Add(2 * time.Millisecond)}} {
				wantEqual(t, describeScan(t, table, options), rows[i])
			}
		}
		// As a LARGEINT 10 is above 9, and as the STRING that it became it is not.
		ids, _ := scanIDs(t, table, lakehouse.ScanOptions{Snapshot: snapshots[1].ID, Filter: "size > 9"})
		wantEqual(t, ids, []int64{1})
		_, _, err := table.Scan(t.Context(), lakehouse.ScanOptions{AsOf: snapshots[0].Time.Add(-time.Millisecond)})
		laketest.WantSetup(t, err, "had no snapshot yet", fmt.Sprint(snapshots[0].ID))
		listed, err := table.Snapshots(t.Context(), snapshots[1].Time)
		laketest.Must(t, err)
		wantEqual(t, []int64{listed[0].ID, listed[1].ID, listed[2].ID}, []int64{snapshots[1].ID, snapshots[2].ID, snapshots[3].ID})
	}
	check()

	policy := lakehouse.DefaultUpkeep
	policy.Snapshots = 1
	report, err := table.Keep(t.Context(), lakehouse.Upkeep{UpkeepPolicy: policy, Ordered: true, Thorough: true})
	laketest.Must(t, err)
	if report.SnapshotsExpired < 3 {
		t.Fatalf("the snapshots are still in the metadata: %+v", report)
	}
	table, err = warehouse.Load(t.Context(), laketest.Database, "orders")
	laketest.Must(t, err)
	check()
}

func TestExpiredSnapshotIsNotTakenForAnother(t *testing.T) {
	table, snapshots, rows := changingTable(t, laketest.Open(t, lakehouse.Config{URL: t.TempDir()}))
	describe := func(s lakehouse.Snapshot) string {
		return fmt.Sprintf("%d, of %s", s.ID, s.Time.Format(lakehouse.SnapshotTimeLayout))
	}
	table, err := table.DropSnapshots(t.Context(), snapshots[1].ID)
	laketest.Must(t, err)
	_, _, err = table.Scan(t.Context(), lakehouse.ScanOptions{AsOf: snapshots[1].Time})
	laketest.WantSetup(t, err, "has expired", "the next one left is "+describe(snapshots[2]))

	table, err = table.DropSnapshots(t.Context(), snapshots[0].ID)
	laketest.Must(t, err)
	for _, options := range []lakehouse.ScanOptions{{Snapshot: snapshots[1].ID}, {AsOf: snapshots[1].Time}} {
		_, _, err = table.Scan(t.Context(), options)
		laketest.WantSetup(t, err, "shop.orders", "has expired", "the oldest one left is "+describe(snapshots[2]))
	}
	wantEqual(t, describeScan(t, table, lakehouse.ScanOptions{AsOf: snapshots[2].Time}), rows[2])
}
