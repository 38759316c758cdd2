package contract_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"sidereal/internal/testbed/contract"
)

// newSpreadTable returns a database whose table t (id, v) has some buckets, and the rows "0|v0" and so on, which it
// also returns sorted.
func newSpreadTable(t *testing.T, buckets, count int) (*contract.Database, []string) {
	t.Helper()
	db := newDatabase(t)
	db.Exec(fmt.Sprintf("CREATE TABLE t (id INT, v STRING) PRIMARY KEY (id) DISTRIBUTED BY HASH (id) BUCKETS %d", buckets) + properties)
	var rows []string
	for id := range count {
		rows = append(rows, fmt.Sprintf("%d|v%d", id, id))
	}
	db.Load(strings.Join(rows, "\n"), "column_separator: |").Want("Status=Success")
	slices.Sort(rows)
	return db, rows
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestPlan_TabletsShareOutTheRows(t *testing.T) {
	db, rows := newSpreadTable(t, 5, 200)
	plan := db.Plan("SELECT id, v FROM $t")
	wantEqual(t, len(plan.Tablets), 5)
	for id, tablet := range plan.Tablets {
		wantEqual(t, len(tablet.Routings), 1)
		wantEqual(t, tablet.Version, 2)
		// The same rows come over MySQL, which is the only way to a BITMAP.
		scanned, selected := plan.Backend(id).Open(plan.OpenParams(id)).Drain(), db.Query(fmt.Sprintf("SELECT * FROM t TABLET (%d)", id))
		wantEqual(t, slices.Sorted(slices.Values(scanned)), slices.Sorted(slices.Values(selected)))
		if len(scanned) == 0 {
			t.Errorf("tablet %d is empty", id)
		}
	}
	wantEqual(t, plan.Rows(), rows)
	db.Refuses("SELECT * FROM t TABLET (1)", "Invalid tablet id")
}

func TestPlan_PinsItsVersion(t *testing.T) {
	db, rows := newSpreadTable(t, 2, 3)
	before := db.Plan("SELECT * FROM $t")
	db.Load("0\tx\t1\n1\tchanged\t0\n3\tnew\t0\n", "columns: id, v, __op").Want("Status=Success")
	after := db.Plan("SELECT * FROM $t")
	wantEqual(t, before.Rows(), rows)
	wantEqual(t, after.Rows(), []string{"1|changed", "2|v2", "3|new"})
	wantEqual(t, after.IDs(), before.IDs())
	for id, tablet := range after.Tablets {
		wantEqual(t, tablet.Version, before.Tablets[id].Version+1)
	}
}

func TestPlan_PrunesByTheDistributionColumns(t *testing.T) {
	db, _ := newSpreadTable(t, 8, 100)
	one := db.Plan("SELECT v FROM $t WHERE id = 42")
	wantEqual(t, len(one.Tablets), 1)
	wantEqual(t, one.Rows(), []string{"v42"})
	few := db.Plan("SELECT v FROM $t WHERE id IN (7, 9, 1000) AND v != 'v9'")
	if len(few.Tablets) > 3 {
		t.Errorf("%d tablets for three keys", len(few.Tablets))
	}
	wantEqual(t, few.Rows(), []string{"v7"})
	wantEqual(t, db.Plan("SELECT v FROM $t WHERE id = 7 OR v = 'v8'").Rows(), []string{"v7", "v8"})
}

func TestPlan_HasNoTabletsBeforeTheFirstLoadOrAfterTruncate(t *testing.T) {
	db := newTable(t, "v INT")
	wantEqual(t, len(db.Plan("SELECT * FROM $t").Tablets), 0)
	db.Load("1\t1").Want("Status=Success")
	wantEqual(t, len(db.Plan("SELECT * FROM $t").Tablets), 1)
	db.Exec("TRUNCATE TABLE t")
	wantEqual(t, len(db.Plan("SELECT * FROM $t").Tablets), 0)
}

func TestPlan_Filters(t *testing.T) {
	db := newTable(t, "n TINYINT, s STRING, `odd name` DECIMAL(5,2), d DATE, ok BOOLEAN")
	db.Exec(`INSERT INTO t VALUES (1, 1, 'it''s', 1.25, '2024-01-01', TRUE), (2, 2, 'a\\b', 1.26, '2024-01-02', FALSE), ` +
		`(3, NULL, '50%', NULL, NULL, NULL), (4, 4, 'Zoë\n', -1, '2024-02-29', TRUE), (5, 1, NULL, 0, '2024-01-01', FALSE)`)
	for condition, want := range map[string]string{
		"n = 1":                             "1 5",
		"n <> 1":                            "2 4",
		"2 <= n":                            "2 4",
		"n > 1.5":                           "2 4",
		"n < 1000":                          "1 2 4 5",
		"n = id":                            "1 2 4",
		"NOT n = 1":                         "2 4",
		"NOT (n = 1 AND id = 9)":            "1 2 3 4 5",
		"NOT (n = 1 OR id = 2)":             "4",
		"n = 4 OR n = 1 AND id > 1":         "4 5",
		"n IN (2, 4, NULL)":                 "2 4",
		"n NOT IN (2, 4)":                   "1 5",
		"id = 3 OR n NOT IN (2, NULL)":      "3",
		"n BETWEEN 2 AND 4 AND id != 2":     "4",
		"n NOT BETWEEN 2 AND 3":             "1 4 5",
		"n IS NULL":                         "3",
		"s IS NOT NULL AND n IS NOT NULL":   "1 2 4",
		`s = 'it\'s' OR s = "a\\b"`:         "1 2",
		`s LIKE '%\%'`:                      "3",
		`s LIKE 'a\\\\_'`:                   "2",
		"s LIKE 'Zo_%' OR s LIKE 'IT%'":     "4",
		"s NOT LIKE '%s'":                   "2 3 4",
		"`odd name` >= 1.254":               "2",
		"`ODD NAME` IN (-1, 1.250)":         "1 4",
		"d < '2024-01-01 00:00:01'":         "1 5",
		"d = DATE '2024-02-29'":             "4",
		"ok":                                "1 4",
		"(ok = false) and (1 = 1) -- end\n": "2 5",
	} {
		if got := strings.Join(db.Plan("SELECT id FROM $t WHERE "+condition).Rows(), " "); got != want {
			t.Errorf("scan where %s: got %q, want %q", condition, got, want)
		}
		db.WantQuery("SELECT id FROM t WHERE "+condition+" ORDER BY id", strings.Fields(want)...)
	}
}

func TestPlan_Refusals(t *testing.T) {
	db, _ := newSpreadTable(t, 1, 1)
	db.Exec("CREATE TABLE other LIKE t")
	refused := func(request contract.Request, code int, fragment string) {
		t.Helper()
		wantEqual(t, db.Send(request).Want("status="+strconv.Itoa(code), "exception~"+fragment).Code, code)
	}
	for query, fragment := range map[string]string{
		"":                            "must contains [sql]",
		"SELECT count(*) FROM $t":     "filter-prune-scan",
		"SELECT v FROM $t GROUP BY v": "filter-prune-scan",
		"SELECT v FROM $t ORDER BY v": "filter-prune-scan",
		"SELECT v FROM $t LIMIT 1":    "filter-prune-scan",
		"SELECT v FROM (SELECT * FROM $t) AS part": "must not embed",
		"SELECT v FROM " + db.Name + ".other":      "must consistent with sql",
		"TRUNCATE TABLE $t":                        "Select statement needed",
	} {
		refused(db.PlanRequest(query), 400, fragment)
	}
	for _, query := range []string{"SELECT nothing FROM $t", "SELECT v FROM $t WHERE", "SELECT v FROM $t WHERE w = 1", "SELECT v FROM t"} {
		refused(db.PlanRequest(query), 500, "")
	}
	request := db.PlanRequest("SELECT v FROM $t")
	refused(contract.Request{Method: request.Method, Path: request.Path, Body: "sql"}, 400, "malformed json")
	refused(contract.Request{Method: request.Method, Path: request.Path}, 400, "must contains [sql]")
	for path, code := range map[string]int{db.Name + "/absent": 404, db.Name + "_absent/t": 404, "information_schema/tables": 403} {
		refused(contract.Request{Method: request.Method, Path: "/api/" + path + "/_query_plan", Body: request.Body}, code, "")
	}
	request.Headers = []string{"Authorization:"}
	wantEqual(t, db.Send(request).Code, 401)
}
