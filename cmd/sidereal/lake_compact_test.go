package main

import (
	"strings"
	"testing"

	"sidereal/internal/interop/laketest"
	"sidereal/lakehouse"
)

func TestLakeCompact(t *testing.T) {
	root := t.TempDir()
	warehouse, shape := laketest.Open(t, lakehouse.Config{URL: root}), laketest.Shape(t, "id BIGINT")
	sink := laketest.Sink(t, warehouse)
	for entry, row := range []string{`{"id":1}`, `{"id":2}`, `{"id":1}`} {
		laketest.Must(t, laketest.Prepare(t, sink, laketest.Inserts(shape, int64(entry), laketest.Record(t, shape, row))))
	}
	foreign, err := warehouse.Draft(laketest.Database, "theirs", shape.Columns)
	laketest.Must(t, err)
	_, err = foreign.Commit(t.Context(), lakehouse.Change{})
	laketest.Must(t, err)

	for _, c := range []struct {
		line   string
		status int
		want   string
	}{
		{"--dry-run shop.orders_changelog", 0, "shop.orders_changelog: would rewrite 3 data files"},
		{"shop.orders_changelog --snapshots 2", 0, "shop.orders_changelog: rewrote 3 data files into 1, expired 2 snapshots\n"},
		{"shop", 0, "shop.orders: rewrote 3 data files into 1, rewrote 1 delete file into 0\n" +
			"shop.orders_changelog: nothing to do\nshop.theirs: skipped, as sidereal did not write it\n"},
		{"--output jsonl shop.orders", 0, `{"table":"shop.orders","dry_run":false,"skipped":false,"failed":false,"data_files_removed":0,`},
		{"shop.theirs", 2, "not a changelog or a mirror"},
		{"shop.missing", 2, "no such table"},
		{"orders", 2, `no tables in the database "orders"`},
		{"", 2, "name a database or a table"},
		{"shop --history 7", 2, "--history"},
		{"shop --snapshots 0", 2, "--snapshots"},
		{"shop --file-size 1", 2, "--file-size"},
		{"shop --output csv", 2, "--output"},
	} {
		status, stdout, stderr := executeLine(t, newRootCommand(), append([]string{"lake", "compact", "--url", root}, strings.Fields(c.line)...)...)
		if status != c.status || !strings.Contains(stdout+stderr, c.want) {
			t.Errorf("%s: got %d, %q and %q, want %d and %q", c.line, status, stdout, stderr, c.status, c.want)
		}
	}
}
