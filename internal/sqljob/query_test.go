package sqljob_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestQueriesAreInlined(t *testing.T) {
	for text, want := range map[string]string{
		"INSERT INTO sr SELECT id, note FROM orders":                                                                                           "id, note",
		"INSERT INTO sr SELECT o.ID, O.buyer.name FROM orders o":                                                                               "id, buyer.name",
		"INSERT INTO `sr` SELECT orders.id, default_database.orders.note FROM default_catalog.default_database.`orders`":                       "id, note",
		"INSERT INTO sr (v, id) SELECT note, id FROM orders":                                                                                   "id, note",
		"INSERT INTO sr (id) (SELECT id FROM orders)":                                                                                          "id, NULL",
		"EXECUTE INSERT INTO sr SELECT t.* FROM (SELECT id, note FROM orders WHERE qty > 1) AS t (a, b) WHERE b <> ''":                         "id, note WHERE qty > 1 AND note <> ''",
		"CREATE VIEW v (k, b, n) AS SELECT id, buyer, qty * 2 FROM orders; INSERT INTO sr SELECT k, b.name FROM v WHERE n > 2":                 "id, buyer.name WHERE qty * 2 > 2",
		"INSERT INTO sr WITH orders AS (SELECT id, note AS qty FROM orders), b AS (SELECT * FROM orders) SELECT id, qty FROM b":                "id, note",
		"INSERT INTO sr WITH Orders AS (SELECT 1 id, 'x' note FROM events) SELECT id, note FROM orders":                                        "id, note",
		"INSERT INTO sr WITH a AS (SELECT id, 'a' FROM orders), A AS (SELECT id, 'A' FROM orders) TABLE a":                                     "id, 'a'",
		"INSERT INTO sr SELECT id, buyer.name FROM (SELECT id, buyer, note name FROM orders) Buyer":                                            "id, buyer.name",
		"INSERT INTO sr SELECT id, buyer.name FROM (SELECT id, buyer, note NAME FROM orders) buyer":                                            "id, buyer.name",
		"INSERT INTO sr SELECT id, buyer.name FROM (SELECT id, buyer, note name FROM orders) buyer":                                            "id, note",
		"INSERT INTO raw SELECT id, note FROM events WHERE qty = 1 UNION ALL (SELECT id, 'x' FROM events)":                                     "id, note WHERE qty = 1; id, 'x'",
		"INSERT INTO raw SELECT n * n, s FROM (SELECT qty n, NULL s FROM events UNION ALL SELECT id, note FROM events)":                        "CAST(qty AS BIGINT) * CAST(qty AS BIGINT), CAST(NULL AS STRING); id * id, note",
		"INSERT INTO raw SELECT id, note FROM events; SET 'pipeline.name' = 'b'; INSERT INTO raw SELECT qty, note FROM events":                 "id, note; qty, note",
		"CREATE TEMPORARY VIEW events AS SELECT id, 'hidden' FROM events; INSERT INTO raw TABLE events":                                        "id, 'hidden'",
		"CREATE VIEW v AS SELECT 1, 'a' FROM events; DROP VIEW v; CREATE VIEW v AS SELECT 2, 'b' FROM events; INSERT INTO raw SELECT * FROM v": "2, 'b'",
		"CREATE TABLE e (twice AS qty * 2, unused AS NO_SUCH(id)) LIKE events; INSERT INTO raw SELECT twice, note FROM e":                      "qty * 2, note",
		"CREATE TABLE e (at_ TIMESTAMP(3) METADATA FROM 'publish_time' VIRTUAL, topic STRING METADATA) LIKE events; " +
			"INSERT INTO raw SELECT id, topic FROM e WHERE at_ IS NULL": "id, topic WHERE CAST(at_ AS TIMESTAMP(3)) IS NULL",
		"CREATE TABLE c (id BIGINT, v CHAR(3)) {lake c|}); INSERT INTO c SELECT id, note FROM events":   "id, CAST(note AS CHAR(3))",
		"SET 'table.exec.sink.not-null-enforcer' = 'drop'; INSERT INTO sr SELECT qty, note FROM events": "qty, note WHERE NOT qty IS NULL",
		"SET 'table.exec.sink.type-length-enforcer' = 'TRIM_PAD'; CREATE TABLE s (v VARCHAR(2)) {topic s|}); CREATE TABLE c (v VARCHAR(2)) {lake c|}); " +
			"INSERT INTO c SELECT * FROM s": "CAST(v AS VARCHAR(2))",
	} {
		pipelines := planJob(t, shop+text)
		same(t, text, len(pipelines), 1)
		same(t, text, queryOf(pipelines[0]), want)
	}
}

func TestWhatNeedsStateIsRefusedAtItsPlace(t *testing.T) {
	const keep = "keep this query in Flink"
	for text, want := range map[string]string{
		"SELECT o.id, e.note FROM orders o LEFT JOIN events e ON o.id = e.id":                                         "@LEFT…a join…" + keep,
		"SELECT o.id, e.note FROM orders o, events e":                                                                 "@, events…a join",
		"SELECT id, note FROM orders WHERE id IN (SELECT id FROM events)":                                             "@SELECT id FROM…a subquery…" + keep,
		"SELECT id, note FROM orders GROUP BY id, note":                                                               "@GROUP…aggregate…" + keep,
		"SELECT COUNT(*), '' FROM orders":                                                                             "@COUNT…aggregate…" + keep,
		"SELECT 1, '' FROM (SELECT SUM(qty) AS unread FROM orders)":                                                   "@SUM…aggregate",
		"SELECT DISTINCT id, note FROM orders":                                                                        "@DISTINCT…PRIMARY KEY…" + keep,
		"SELECT id, note FROM orders ORDER BY id":                                                                     "@ORDER…remove ORDER BY",
		"SELECT id, note FROM orders WHERE qty > 1 LIMIT 3":                                                           "@LIMIT…" + keep,
		"SELECT id, note FROM orders UNION SELECT id, note FROM events":                                               "@UNION…write UNION ALL",
		"SELECT id, note FROM orders EXCEPT SELECT id, note FROM events":                                              "@EXCEPT…" + keep,
		"SELECT id, LAG(note) OVER (ORDER BY id) FROM orders":                                                         "@LAG…window…" + keep,
		"SELECT id, note FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(t), INTERVAL '1' DAY))":                           "@TABLE(T…window…" + keep,
		"SELECT id, note FROM orders MATCH_RECOGNIZE (PATTERN (A))":                                                   "@MATCH…" + keep,
		"SELECT id, my_udf(note) FROM orders":                                                                         "@my_udf…MY_UDF",
		"VALUES (1, 'a')":                                                                                             "@VALUES…filesystem",
		"SELECT id, note FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY id ORDER BY qty) n FROM events) WHERE n = 1": "@ROW_NUMBER…deduplication…PRIMARY KEY",
	} {
		wantProblems(t, shop+"INSERT INTO sr\n  "+text+";", want)
	}
}

func TestFaultyInsertsAreRefusedAtTheirPlace(t *testing.T) {
	for text, want := range map[string]string{
		"INSERT INTO sr SELECT id, notes FROM orders":                                                                             "@notes…no column notes; did you mean note?",
		"INSERT INTO sr SELECT id, note FROM order_":                                                                              "@order_…did you mean orders?",
		"INSERT INTO sr SELECT id, note FROM orders /*+ OPTIONS('a' = 'b'), X(y) */":                                              "@, X…alone in its hint",
		"INSERT INTO sr SELECT x.* FROM orders o":                                                                                 "@x.*…not the table in FROM",
		"INSERT INTO sr SELECT * FROM orders":                                                                                     "@sr…takes 2 columns, and the query has 4",
		"INSERT INTO sr (v) SELECT note FROM orders":                                                                              "@sr…column id…cannot be NULL",
		"INSERT INTO sr (id, ID) SELECT id, id FROM orders":                                                                       "@ID…listed twice",
		"INSERT INTO sr SELECT note, note FROM orders":                                                                            "@note, note…for column id of table sr…CAST",
		"INSERT INTO sr SELECT id, note FROM orders WHERE qty":                                                                    "@qty…BOOLEAN",
		"INSERT INTO sr SELECT a, '' FROM (SELECT id a, qty a FROM orders)":                                                       "@a, ''…2 columns a",
		"INSERT INTO raw SELECT id, note FROM orders":                                                                             "@raw…takes only inserts…orders has updates…PRIMARY KEY",
		"INSERT OVERWRITE raw SELECT id, note FROM events":                                                                        "@OVERWRITE…never empties",
		"INSERT INTO raw PARTITION (v = 'a') SELECT id FROM events":                                                               "@PARTITION…one more column",
		"INSERT INTO raw SELECT id, note FROM events UNION ALL SELECT id FROM events":                                             "@SELECT…has 1 columns",
		"INSERT INTO raw SELECT id, note FROM events UNION ALL SELECT note, note FROM events":                                     "@SELECT…is STRING here, and BIGINT before",
		"INSERT INTO raw SELECT id, u FROM (SELECT id, UUID() u FROM events) WHERE u > '8'":                                       "@UUID…more than once",
		"CREATE VIEW v AS TABLE events; INSERT INTO v TABLE events":                                                               "@v TABLE…is a view",
		"CREATE TABLE e (m INT METADATA FROM 'topics') LIKE events; INSERT INTO raw SELECT m, note FROM e":                        "@m INT…metadata 'topics'; did you mean topic?",
		"CREATE TABLE s (m INT METADATA) LIKE raw; INSERT INTO s SELECT id, note, qty FROM events":                                "@m INT…cannot write the metadata",
		"INSERT INTO raw SELECT id, note FROM events; INSERT INTO raw SELECT id, note FROM events /*+ OPTIONS('topics' = 'b') */": "@raw…both be the pipeline job-raw-events",
	} {
		wantProblems(t, shop+text, want)
	}
}

func TestAViewWhoseTableIsReplacedIsRefused(t *testing.T) {
	const views = shop + "CREATE TABLE e LIKE events; CREATE VIEW v AS SELECT id, note FROM e; CREATE VIEW w AS TABLE v;\n"
	for _, change := range []string{
		"DROP TABLE e; CREATE TABLE e WITH ('topics' = 'b') LIKE events", "CREATE TEMPORARY TABLE e WITH ('topics' = 'b') LIKE events",
		"DROP VIEW v; CREATE VIEW v AS SELECT qty, note FROM e",
	} {
		wantProblems(t, views+change+"; INSERT INTO raw TABLE w;", "@w;…view w reads…dropped or hidden")
		planJob(t, views+"INSERT INTO raw TABLE w;"+change)
	}
	planJob(t, views+"CREATE TABLE E LIKE events; DROP TABLE events; INSERT INTO raw TABLE w")
}

func TestNoSmallFileStandsForAHugeOne(t *testing.T) {
	numbered := func(count int, format string) string {
		var text strings.Builder
		for i := range count {
			fmt.Fprintf(&text, format, i)
		}
		return text.String()
	}
	wide := shop + "CREATE TABLE wide (" + numbered(5000, "c%d INT, ") + "id INT) {topic wide|});\n"
	wantProblems(t, wide+numbered(200, "CREATE TABLE t%d LIKE wide;")+copyOrders, "LIKE written out…limit")
	wantProblems(t, shop+"INSERT INTO sr SELECT id, "+strings.Repeat("s || ", 100)+"s FROM (SELECT id, '"+strings.Repeat("x", 100_000)+"' s FROM orders)", "more than 200000 parts")
	wantProblems(t, shop+numbered(20_000, "DROP TABLE t%d;"), "more than 20000 statements")
	wantProblems(t, shop+numbered(1000, "SET 'k%d' = '';")+copyOrders, "more than 1000 settings")
	wantProblems(t, shop+"CREATE TABLE t WITH ("+numbered(1001, "'k%d' = '',")+") LIKE sr;"+copyOrders, "more than 1000 options")
}

func TestGrowthAndNestingAreBounded(t *testing.T) {
	views := func(count int, step string) string {
		text := shop + "CREATE VIEW v0 AS SELECT id, note FROM events;\n"
		for i := range count {
			text += fmt.Sprintf("CREATE VIEW v%d AS %s;\n", i+1, strings.ReplaceAll(step, "PREVIOUS", fmt.Sprint("v", i)))
		}
		return text + fmt.Sprintf("INSERT INTO raw SELECT * FROM v%d;", count)
	}
	wantProblems(t, views(80, "SELECT id + id AS id, note FROM PREVIOUS"), "more than 200000 parts")
	wantProblems(t, views(80, "TABLE PREVIOUS UNION ALL TABLE PREVIOUS"), "more than 1000 SELECTs")
	wantProblems(t, views(1100, "SELECT -id AS id, note FROM PREVIOUS"), "nests more than 1000 deep")
	wantProblems(t, views(80, "SELECT *, * FROM PREVIOUS"), "more than 10000 columns")
	wantProblems(t, shop+"INSERT INTO raw "+strings.Repeat("SELECT * FROM (", 5000)+"TABLE events"+strings.Repeat(")", 5000), "nests more than 200 deep")
	wantProblems(t, shop+"INSERT INTO raw SELECT "+strings.Repeat("CASE ", 60)+"id"+strings.Repeat(" WHEN 1 THEN 2 WHEN 2 THEN 1 END", 60)+", note FROM events", "more than 1000000 words")
	if _, err := tryJob(t, strings.Repeat("nonsense;", 5000)); strings.Count(err.Error(), "\n") != 100 || !strings.Contains(err.Error(), "more problems") {
		t.Errorf("got %d lines of problems, want 100 and a last one", 1+strings.Count(err.Error(), "\n"))
	}
}
