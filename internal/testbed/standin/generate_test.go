package standin_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"sidereal/internal/testbed/contract"
	"sidereal/internal/testbed/standin"
)

var generatedNames = strings.Fields("id customer_id quantity paid price weight status name email note ordered_on updated_at")

func startGenerated(t *testing.T, g standin.Generated) (*standin.Server, *contract.Database) {
	t.Helper()
	server, db := start(t, standin.Options{BEs: 3})
	db.Exec("DROP TABLE t")
	must(t, server.Generate(db.Name, "t", g))
	return server, db
}

func TestGeneratedTableScansAsAStoredOneOfItsRows(t *testing.T) {
	server, db := startGenerated(t, standin.Generated{Rows: 1000, Buckets: 7, Changed: map[int64]string{5: "note"}})
	const filtered = "SELECT note, id FROM $t WHERE price > 50000 AND status LIKE '%d' OR note IS NULL"
	all, some := db.Plan(everything).Rows(), db.Plan(filtered).Rows()
	if len(all) != 1000 || len(some) < 300 || len(some) > 700 {
		t.Fatalf("%d rows, of which %d pass", len(all), len(some))
	}
	printed := strings.ReplaceAll(strings.Join(db.Query("SELECT * FROM t"), "\n"), "<null>", `\N`)
	db.Load(printed, "column_separator: |").Want("Status=Fail", "Message~generated table")
	db.Refuses("TRUNCATE TABLE t", "generated table")
	db.Refuses("ALTER TABLE t DROP COLUMN note", "generated table")
	db.Exec("ALTER TABLE t RENAME original")
	db.Exec("CREATE TABLE t LIKE original")
	db.Load(printed, "column_separator: |", "strict_mode: true").Want("Status=Success")
	want(t, db.Plan(everything).Rows(), all)
	want(t, db.Plan(filtered).Rows(), some)
	generated, err := server.Rows(db.Name, "original")
	must(t, err)
	stored, err := server.Rows(db.Name, "t")
	must(t, err)
	want(t, generated, stored)
}

func TestGeneratedTableDiffersOnlyWherePlanted(t *testing.T) {
	changed := map[int64]string{}
	for id := range int64(220) {
		changed[id+10] = generatedNames[1+id%11]
	}
	server, db := startGenerated(t, standin.Generated{Rows: 300, Missing: []int64{0, 299}, Extra: []int64{-1, 300}, Changed: changed})
	rows, err := server.Rows(db.Name, "t")
	must(t, err)
	var ids []int64
	found := map[int64]string{}
	for _, row := range rows {
		var id int64
		_, err := fmt.Sscan(*row["id"], &id)
		must(t, err)
		ids = append(ids, id)
		for name, usual := range standin.GeneratedRow(id) {
			if got := row[name]; (got == nil) != (usual == nil) || got != nil && *got != *usual {
				found[id] += name
			}
		}
	}
	want(t, found, changed)
	want(t, slices.Concat(ids[:2], ids[298:]), []int64{-1, 1, 298, 300})
	db.WantQuery("SELECT COUNT(*) FROM t", "300")
	db.WantQuery("SELECT TABLE_ROWS FROM information_schema.tables", "300")

	for _, g := range []standin.Generated{
		{Rows: -1}, {Rows: 1, Missing: []int64{1}}, {Rows: 1, Extra: []int64{0}}, {Rows: 1, Changed: map[int64]string{0: "id"}},
		{Rows: 1, Changed: map[int64]string{0: "absent"}}, {Rows: 1, Changed: map[int64]string{1: "note"}},
	} {
		if server.Generate(db.Name, "wrong", g) == nil {
			t.Errorf("generated %+v", g)
		}
	}
}

// A table of this size can be neither held nor walked.
func TestGeneratedTableFindsRowsByID(t *testing.T) {
	_, db := startGenerated(t, standin.Generated{Rows: 1e15, Missing: []int64{7}, Extra: []int64{-3}})
	const some = " WHERE id IN (7, 8, 8, -3, -4) OR id = 999999999999999"
	want(t, db.Plan("SELECT id FROM $t"+some).Rows(), []string{"-3", "8", "999999999999999"})
	db.WantQuery("SELECT id FROM t"+some+" ORDER BY id", "-3", "8", "999999999999999")
	want(t, len(db.Query("SELECT * FROM t LIMIT 2")), 2)
}

func BenchmarkGeneratedScan(b *testing.B) {
	server, err := standin.Start(standin.Options{})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(server.Close)
	db := contract.Cluster{LoadURL: server.LoadURLs()[0], QueryAddr: server.QueryAddr(), User: "root"}.NewDatabase(b)
	if err := server.Generate(db.Name, "t", standin.Generated{Rows: 1e12, Buckets: 1}); err != nil {
		b.Fatal(err)
	}
	plan, rows := db.Plan(everything), 0
	scanner := plan.Backend(plan.IDs()[0]).Open(plan.OpenParams(plan.IDs()...))
	for b.Loop() {
		rows += int(scanner.Next(rows).Want(0, "").Batch().NumRows())
	}
	b.ReportMetric(float64(rows)/b.Elapsed().Seconds(), "rows/s")
}
