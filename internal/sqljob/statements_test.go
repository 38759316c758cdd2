package sqljob_test

import (
	"encoding/binary"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"sidereal/internal/config"
	"sidereal/internal/plan"
)

const copyOrders = "INSERT INTO sr SELECT id, note FROM orders;"

func pipelineNames(pipelines []*plan.Pipeline) (names []string) {
	for _, p := range pipelines {
		names = append(names, p.Name)
	}
	return names
}

func TestAllOfAFilesProblemsAreToldAtOnceAndNoneTwice(t *testing.T) {
	wantProblems(t, shop+`CREATE FUNCTION f AS 'com.example.F';
CREATE TABLE broken (id BIGINT,, v STRING) WITH ();
CREATE VIEW joined AS SELECT * FROM orders JOIN events ON TRUE;
INSERT INTO broken SELECT * FROM joined;
CREATE TABLE out (id BIGINT, v STRING) {starrocks t|}, 'sink.semantics' = 'x', 'sink.buffer-flush.max-rows' = '1');
CREATE TABLE far (id BIGINT, v STRING) {starrocks t|}, 'load-url' = 'ftp://h');
INSERT INTO out SELECT note, id FROM orders;
INSERT INTO out SELECT id, note FROM events;
INSERT INTO far SELECT id, note FROM events;
SET 'sidereal.on_eror' = 'stop';
INSERT INTO raw SELECT id, note FROM events;`,
		"@CREATE FUNCTION…user-defined", "@, v STRING) WITH ()…expected a column", "@JOIN…join", "@'sink.semantics'…did you mean 'sink.semantic'?",
		"@'load-url' = 'ftp…'load-url'…not a URL", "@note, id…column id", "@id FROM orders…column v", "@'sidereal.on_eror'…did you mean `on_error`?")
}

func TestFaultyStatementsAreRefusedAtTheirPlace(t *testing.T) {
	for text, want := range map[string]string{
		"CREATE TABLE orders (a INT)":                                      "@orders (a…declared at line 1",
		"CREATE TABLE t (a INT, A INT)":                                    "@A INT…letter case",
		"CREATE TABLE t (a INT PRIMARY KEY NOT ENFORCED, PRIMARY KEY (a))": "@PRIMARY…already",
		"CREATE TABLE t (a INT, b AS a, PRIMARY KEY (b))":                  "@b))…only physical",
		"CREATE TABLE t (a INT, WATERMARK FOR b AS b)":                     "@b AS…no column b",
		"CREATE TABLE t (id INT) LIKE orders":                              "@id INT)…from LIKE already",
		"CREATE TABLE t (PRIMARY KEY (qty)) LIKE orders":                   "@qty…EXCLUDING CONSTRAINTS",
		"CREATE TABLE t WITH ('topics' = 'b') LIKE orders (INCLUDING ALL)": "@'topics'…OVERWRITING OPTIONS",
		"CREATE TABLE t WITH ('a' = 'b') AS SELECT * FROM orders":          "@AS…INSERT INTO",
		"CREATE TABLE t (a INT) WITH ('a' = 5)":                            "@5…single quotes",
		"CREATE TABLE t (a INT) WITH (\"a\" = 'b')":                        "@\"a…single quotes",
		"CREATE TABLE nowhere.b.t (a INT)":                                 "@nowhere…no catalog",
		"CREATE CATALOG c WITH ('type' = 'paimon'); USE CATALOG c; CREATE TABLE t (a INT); USE CATALOG default_catalog": "@'type'…no catalog of the type",
		"ALTER TABLE orders SET ('a' = 'b')":                       "@ALTER…hint",
		"SHOW TABLES\nINSERT INTO raw SELECT id, note FROM events": "@INSERT INTO raw…a semicolon",
		"SET a=b\nSET c=d":                                                              "@SET c…semicolon",
		"BEGIN STATEMENT SET":                                                           "@BEGIN…no END",
		"BEGIN STATEMENT SET; SET 'a' = 'b'; END":                                       "@SET 'a'…INSERT or END",
		"SET 'table.exec.legacy-cast-behaviour' = 'enabled'":                            "@'table.exec…TRY_CAST",
		"SET 'execution.savepoint.path' = '/s'":                                         "@'execution…savepoint",
		"SET 'table.local-time-zone' = 'Mars/Olympus'":                                  "@'table.local…not a time zone",
		"SET 'execution.checkpointing.interval' = 'soon'":                               "@'execution…not a duration",
		"SET 'sidereal.name' = ' '":                                                     "@'sidereal.name…needs this option",
		"SET 'sidereal.tables.where' = 'TRUE'":                                          "@'sidereal.tables…the INSERT say this",
		"SET 'sidereal.sinks.starrock.flush.rows' = '5'":                                "@'sidereal.sinks…did you mean `starrocks`?",
		"SET 'sidereal.tables.name' = 'x'; INSERT INTO raw SELECT id, note FROM events": "@'sidereal.tables…one table of raw and sr",
		"SET 'sidereal.for.nothing.on_error' = 'stop'":                                  "@'sidereal.for…no table nothing",
	} {
		wantProblems(t, shop+text+";\n"+copyOrders, want)
	}
	wantProblems(t, shop, "no INSERT INTO")
	wantProblems(t, "", "no INSERT INTO")
	wantProblems(t, shop+copyOrders+" SET 'a' = 'b", "@'b…no closing")
}

func TestLikeMergesAsItsOptionsSay(t *testing.T) {
	const base = shop + "CREATE TABLE base (g AS qty + 1, m STRING METADATA FROM 'topic' VIRTUAL COMMENT 'c') COMMENT 't' LIKE orders;"
	p := planJob(t, base+`CREATE TABLE t (g AS qty + 2, extra DATE, CONSTRAINT k PRIMARY KEY (id, qty) NOT ENFORCED) WITH ('topics' = 'other')
		LIKE base (OVERWRITING GENERATED, EXCLUDING ALL OVERWRITING OPTIONS); INSERT INTO sr SELECT g, note FROM t`)
	rule := p[0].Tables[0]
	same(t, "the table", []any{queryOf(p[0]), rule.Key, len(rule.Columns), p[0].Pulsar.Topics}, []any{"qty + 2, note", "[id qty]", 5, "[persistent://public/default/other]"})
	wantNotes(t, p, "'topics': it is set again")
	wantProblems(t, base+"CREATE TABLE t LIKE base (EXCLUDING METADATA); INSERT INTO sr SELECT g, m FROM t", "@m FROM…no column m")
	wantProblems(t, base+"CREATE TABLE t LIKE base (EXCLUDING OPTIONS); INSERT INTO sr SELECT g, m FROM t", "@t LIKE…'connector'…needs this option")
}

func TestWhatChangesNothingIsNotedOnce(t *testing.T) {
	pipelines := planJob(t, shop+`ADD JAR '/opt/flink/lib/x.jar'; SHOW TABLES; DROP TABLE IF EXISTS gone;
SET parallelism.default=4; SET state.checkpoints.dir = hdfs://nn/it's -- a comment
;SET 'execution.checkpointing.interval' = '1 min'; SET 'sidereal.sinks.lake.flush.rows' = '7'; SET 'sidereal.sinks.print.x' = '1';
SET 'table.local-time-zone' = 'UTC'; RESET 'table.local-time-zone';
CREATE TABLE e (WATERMARK FOR id AS id) LIKE events;
EXPLAIN STATEMENT SET BEGIN INSERT INTO sr SELECT 1, '' FROM e; INSERT INTO sr SELECT 2, '' FROM e; END;
EXECUTE STATEMENT SET BEGIN
  INSERT INTO raw SELECT /*+ BROADCAST(e) */ id, note FROM e;
  INSERT INTO sr /*+ OPTIONS('sink.parallelism' = '2') */ SELECT id, note FROM orders;
END;
SET 'late' = 'x'; QUIT; INSERT INTO sr SELECT 3, '' FROM e;`)
	same(t, "the pipelines", pipelineNames(pipelines), "[job-raw-e job-sr-orders]")
	wantNotes(t, pipelines, "ADD JAR", "SHOW", "DROP TABLE", "'parallelism.default'", "'state.checkpoints.dir'", "'sidereal.sinks.print.x'",
		"'table.local-time-zone': no INSERT", "WATERMARK", "EXPLAIN", "the hint", "'sink.parallelism'", "'late': no INSERT", "QUIT")
	same(t, "the lake's flush", []any{pipelines[0].Lake.Flush.Interval, pipelines[0].Lake.Flush.Rows}, []any{time.Minute, 7})
}

func TestSettingsHoldForTheInsertsAfterThem(t *testing.T) {
	pipelines := planJob(t, shop+`SET table.local-time-zone=GMT+8; SET 'sidereal.on_error' = 'dead-letter';
SET 'sidereal.sinks.starrocks.load_url' = 'http://a:1; http://b:2'; SET 'sidereal.for.sr.sinks.starrocks.database' = 'shadow';
BEGIN STATEMENT SET; `+copyOrders+` END;
RESET sidereal.on_error; SET 'sidereal.name' = 'other'; SET 'table.local-time-zone' = 'Asia/Kolkata';
SET 'sidereal.for.orders.sinks.lake.url' = '/lake'; SET 'sidereal.for.orders.sinks.lake.database' = 'kept';
INSERT INTO raw SELECT id, note FROM events; `+copyOrders)
	var got []any
	for _, p := range pipelines {
		got = append(got, []any{p.Name, p.DeadLetters.Enabled, p.Tables[0].Query.Options.Zone, p.Sinks()})
	}
	same(t, "the pipelines", got, "[[job-sr-orders true +08:00 [starrocks]] [other-raw-events false Asia/Kolkata [lake]] [other-sr-orders false Asia/Kolkata [starrocks lake]]]")
	same(t, "the overridden", []any{pipelines[0].StarRocks.LoadURLs, pipelines[0].StarRocks.Database}, "[[http://a:1 http://b:2] shadow]")
	wantNotes(t, pipelines, "'load-url'…takes its place", "'database-name'…takes its place")
}

func TestVariablesAreNeverSQLAndMoveNoPlace(t *testing.T) {
	t.Setenv("TEXT", "a');\nDROP TABLE `x` --${TEXT}")
	t.Setenv("WORD", "note")
	t.Setenv("NUMBER", "-5")
	t.Setenv("KEYWORD", "NULL")
	pipelines := planJob(t, shop+"-- ${UNSET}\nINSERT INTO sr SELECT id, '${TEXT}' /* ${UNSET} */ FROM `${UNSET:-orders}` /*+ OPTIONS('topics' = '${WORD}') */ "+
		"WHERE qty > ${NUMBER} AND ${WORD} <> '$${WORD}' AND no${UNSET:-te} = ''")
	same(t, "the query", queryOf(pipelines[0]), "id, 'a'');\nDROP TABLE `x` --${TEXT}' WHERE qty > -5 AND note <> '${WORD}' AND note = ''")
	same(t, "the topics", pipelines[0].Pulsar.Topics, "[persistent://public/default/note]")
	for text, want := range map[string]string{
		"'${TEXT}' || oops": "@oops…no column", "${TEXT}": "@${TEXT}…never SQL", "${KEYWORD}": "@${KEY…no column NULL", "'${UNSET}'": "@'${UNSET}…UNSET is not set",
	} {
		wantProblems(t, shop+"INSERT INTO sr SELECT id, "+text+" FROM orders", want)
	}
}

func TestNoProblemShowsAPassword(t *testing.T) {
	for _, password := range []string{`'hunt'erTwo'`, `hunterTwo`, `"hunterTwo"`, `'x${hunterTwo}'`, `'a' 'hunterTwo'`} {
		_, err := tryJob(t, shop+"CREATE TABLE s WITH ('password' = "+password+") LIKE sr; INSERT INTO s SELECT id, note FROM orders")
		if err == nil || strings.Contains(err.Error(), "erTwo") {
			t.Errorf("%s: got %v", password, err)
		}
	}
	for _, tables := range []string{
		"CREATE TABLE s WITH ('jdbc-url' = 'jdbc:mysql://u:hunterTwo,x@localhost:1') LIKE sr; CREATE TABLE o LIKE orders",
		"CREATE TABLE s WITH ('load-url' = 'u:hunterTwo;x@localhost:1') LIKE sr; CREATE TABLE o LIKE orders",
		"CREATE TABLE s LIKE sr; CREATE TABLE o WITH ('format' = 'avro-confluent', 'avro-confluent.url' = 'http://u:hunterTwo,x@localhost:1') LIKE orders",
	} {
		wantProblems(t, shop+tables+"; INSERT INTO s SELECT id, note FROM o", "may not hold an account")
	}
}

func TestANameDependsOnlyOnItsTwoTables(t *testing.T) {
	long := strings.Repeat("x", 70)
	declarations := shop + "CREATE TABLE 订单 LIKE orders; CREATE TABLE 库存 LIKE orders; CREATE TABLE " + long + "a LIKE orders; CREATE TABLE " + long + "b LIKE orders; " +
		"CREATE DATABASE d; CREATE TABLE d.orders LIKE orders;"
	var inserts, alone []string
	for _, source := range []string{"orders", "d.orders", "订单", "库存", long + "a", long + "b"} {
		inserts = append(inserts, "INSERT INTO sr SELECT id, note FROM "+source+";")
		alone = append(alone, planJob(t, declarations+inserts[len(inserts)-1])[0].Name)
	}
	together := planJob(t, declarations+strings.Join(inserts, "\n"))
	same(t, "the names", pipelineNames(together), alone)
	// Another name would be a new job for every user who has these.
	same(t, "the first names", alone[:3], "[job-sr-orders job-sr-d-orders job-sr-__-f4243e8f]")
	same(t, "whether the table is shared", together[0].Tables[0].Query.Shared, true)
}

func TestFilesOfOtherNamesMakeOtherPipelinesAndASetKeepsEach(t *testing.T) {
	job, names := connectorClauses.Replace(shop+copyOrders), map[string]string{}
	for _, stem := range []string{"订单", "库存", "orders.v2", "my job", strings.Repeat("x", 70)} {
		pipelines, err := config.Load(saveIn(t, t.TempDir(), stem+".sql", job))
		if err != nil {
			t.Fatal(err)
		}
		name := pipelines[0].Name
		if names[name] != "" {
			t.Errorf("%s and %s are both %s", names[name], stem, name)
		}
		names[name] = stem
		same(t, "the name after renaming "+stem, planJob(t, "SET 'sidereal.name' = '"+stem+"';"+job)[0].Name, name)
	}
	same(t, "the file of a name that users have", names["orders_v2-sr-orders"], "orders.v2")
}

func TestTwoInsertsBetweenTwoTablesAlwaysMerge(t *testing.T) {
	const csv = "'format' = 'csv', 'csv.escape-character' = '!', 'csv.null-literal' = 'n', 'csv.array-element-delimiter' = '/'"
	for _, format := range []string{csv, "'json.encode.ignore-null-fields' = 'true', 'json.encode.decimal-as-plain-number' = 'true'"} {
		pipelines := planJob(t, shop+"CREATE TABLE a WITH ("+csv+") LIKE events; CREATE TABLE b WITH ('topics' = 'b', "+format+") LIKE events;"+
			strings.Repeat("INSERT INTO b TABLE a;", 20))
		same(t, "the pipelines", pipelineNames(pipelines), "[job-b-a]")
	}
	const a, b = "SET 'sidereal.on_error' = 'stop';", "SET 'sidereal.tables.deletes' = 'apply';"
	same(t, "the pipelines", pipelineNames(planJob(t, shop+a+b+copyOrders+a+copyOrders)), "[job-sr-orders]")
}

func TestTwoPipelinesNeverShareALakeTablesMark(t *testing.T) {
	const both = "INSERT INTO raw SELECT id, note FROM events; INSERT INTO other SELECT id, note FROM again"
	for _, topics := range []string{"events", "more;persistent://public/default/events-partition-1"} {
		wantProblems(t, shop+"CREATE TABLE again WITH ('topics' = '"+topics+"') LIKE events; CREATE TABLE other LIKE raw;"+both, "@other SELECT…job-raw-events and job-other-again…events…shop.raw…UNION ALL")
	}
	pipelines := planJob(t, shop+"CREATE TABLE again WITH ('topics' = 'more') LIKE events; CREATE TABLE other LIKE raw;"+both)
	same(t, "whether the table is shared", pipelines[1].Tables[0].Query.Shared, true)
	pipelines = planJob(t, shop+"CREATE TABLE again LIKE events; CREATE TABLE other WITH ('catalog-table' = 'apart') LIKE raw;"+both)
	same(t, "whether the table is shared", pipelines[1].Tables[0].Query.Shared, false)

	folder, job := t.TempDir(), connectorClauses.Replace(shop+"INSERT INTO raw SELECT id, note FROM events")
	saveIn(t, folder, "a.sql", job)
	saveIn(t, folder, "b.SQL", job)
	if _, err := config.Load(folder); err == nil || !strings.Contains(err.Error(), "a-raw-events and b-raw-events") {
		t.Errorf("two files: got %v", err)
	}
}

func TestAFileAsPeopleSaveItIsTheSamePlan(t *testing.T) {
	clean := connectorClauses.Replace(shop + "INSERT INTO sr\nSELECT id, note || 'é\n' -- why\nFROM orders WHERE qty > 1;\n")
	wide, _ := binary.Append([]byte{0xff, 0xfe}, binary.LittleEndian, utf16.Encode([]rune(clean)))
	folder := t.TempDir()
	essence := func(text string) *plan.Pipeline {
		pipelines, err := config.Load(saveIn(t, folder, "job.sql", text))
		if err != nil {
			t.Fatal(err)
		}
		return pipelines[0].Essence()
	}
	want := essence(clean)
	for name, text := range map[string]string{
		"BOM": "\uFEFF" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "CR": strings.ReplaceAll(clean, "\n", "\r"), "UTF-16": string(wide),
		"no last semicolon": strings.TrimSuffix(clean, ";\n"), "moved": "\n\n/* new */ ;;\tSET 'pipeline.name' = 'v2';" + clean,
		"letter case":    strings.NewReplacer("SELECT", "select", "FROM orders", "From ORDERS", "'connector'", "'Connector'", "'starrocks'", "'StarRocks'").Replace(clean),
		"another INSERT": clean + "INSERT INTO raw SELECT id, note FROM events",
	} {
		if got := essence(text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", name, got, want)
		}
	}
	if reflect.DeepEqual(essence(strings.Replace(clean, "> 1", "> 2", 1)), want) {
		t.Error("another condition gives the same plan")
	}
}

func TestNoMangledFilePanics(t *testing.T) {
	words := strings.Fields(connectorClauses.Replace(shop + `CREATE CATALOG c WITH ( 'type' = 'iceberg' , 'catalog-type' = 'rest' , 'uri' = 'http://localhost:1' , 'warehouse' = '/w' ) ;
CREATE TABLE c . d . t ( g AS id + 1 , m STRING METADATA FROM 'topic' VIRTUAL ) PARTITIONED BY ( id ) LIKE sr ( EXCLUDING OPTIONS ) ; USE c . d ; DROP DATABASE IF EXISTS d2 ;
SET 'sidereal.tables.0.x' = '1' ; RESET ; SET a=b ; CREATE VIEW v ( a , b ) AS WITH w AS ( TABLE default_catalog.default_database.events ) SELECT id , note FROM w /*+ X */ ;
BEGIN STATEMENT SET ; INSERT INTO t /*+ OPTIONS( 'a' = '${B:-c}' ) */ ( id , v ) SELECT x . * FROM v x WHERE a > ${N:-1} UNION ALL SELECT 1 , NULL FROM v ; END ;`))
	random, folder, valid := rand.New(rand.NewPCG(7, 7)), t.TempDir(), 0
	for range 300 {
		mangled := append([]string{}, words...)
		for range random.IntN(4) {
			mangled[random.IntN(len(words))] = []string{"", words[random.IntN(len(words))]}[random.IntN(2)]
		}
		if _, err := config.Load(saveIn(t, folder, "job.sql", strings.Join(mangled, " "))); err == nil {
			valid++
		} else if !strings.Contains(err.Error(), "job.sql, line ") {
			t.Fatalf("%s\nthe error has no place: %v", strings.Join(mangled, " "), err)
		}
	}
	if valid == 0 || valid == 300 {
		t.Errorf("%d of the files are valid", valid)
	}
}
