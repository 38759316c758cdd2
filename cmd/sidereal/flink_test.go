package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// says runs a command line, and wants its status and the fragments in what it prints. It returns its standard output.
func says(t *testing.T, want int, line string, fragments ...string) string {
	t.Helper()
	status, stdout, stderr := executeLine(t, newRootCommand(), strings.Fields(line)...)
	if status != want || slices.ContainsFunc(fragments, func(fragment string) bool { return !strings.Contains(stdout+stderr, fragment) }) {
		t.Errorf("%s: status %d, want %d and %q:\n%s%s", line, status, want, fragments, stdout, stderr)
	}
	return stdout
}

// inFlinkExample makes a copy of the example the working folder.
func inFlinkExample(t *testing.T) {
	t.Setenv("GOMEMLIMIT", "off") // so that the test's own collector is left alone
	t.Setenv("GOGC", "100")
	folder := filepath.Join(t.TempDir(), "flink")
	if err := os.CopyFS(folder, os.DirFS("../../examples/flink")); err != nil {
		t.Fatal(err)
	}
	t.Chdir(folder)
}

func TestTheFlinkExample(t *testing.T) {
	inFlinkExample(t)
	says(t, 0, "check job.sql", "== job-screen-orders", "where: status <> 'shipped'", "shop.open_orders: create with id BIGINT", "0 errors")
	for range 2 {
		says(t, 0, "run --listen off job.sql")
		rows := slices.Sorted(strings.Lines(says(t, 0, "lake scan --config job.sql --output jsonl open_orders")))
		if want := []string{
			`{"id":2,"product":"STAR CHART","total":"37.50","placed_on":"2024-03-01"}` + "\n",
			`{"id":3,"product":"RED TORCH","total":"35.96","placed_on":"2024-03-01"}` + "\n",
		}; !slices.Equal(rows, want) {
			t.Errorf("the table holds %q, want %q", rows, want)
		}
	}
}

func TestTwoPipelinesLoadOneFileIntoOneLakeTable(t *testing.T) {
	inFlinkExample(t)
	saveAs(t, ".", "rows.jsonl", `{"id":1}`+"\n"+`{"id":2}`+"\n")
	job := `CREATE TABLE a (id INT) WITH ('connector' = 'filesystem', 'path' = 'rows.jsonl', 'format' = 'json');
CREATE TABLE b LIKE a;
CREATE TABLE t WITH ('connector' = 'iceberg', 'catalog-type' = 'hadoop', 'warehouse' = 'lake') LIKE a (EXCLUDING OPTIONS);
INSERT INTO t SELECT id FROM a;`
	for _, more := range []string{"", "INSERT INTO t SELECT -id FROM b"} {
		says(t, 0, "run --listen off "+saveAs(t, ".", "two.sql", job+more))
	}
	rows := slices.Sorted(slices.Values(strings.Fields(says(t, 0, "lake scan --config two.sql --output jsonl t"))))
	if want := []string{`{"id":-1}`, `{"id":-2}`, `{"id":1}`, `{"id":2}`}; !slices.Equal(rows, want) {
		t.Errorf("the table holds %s, want %s", rows, want)
	}
}

func TestCommandsTakeAFileWithSeveralPipelines(t *testing.T) {
	inFlinkExample(t)
	const lake, screen = "job-lake-shop-open_orders-orders", "job-screen-orders"
	only := func(job, line string) {
		t.Helper()
		if stdout := says(t, 0, line, job+": "); strings.Count(stdout, "-orders-lake: ")+strings.Count(stdout, "-orders-print: ") != 1 {
			t.Errorf("%s reaches more than %s:\n%s", line, job, stdout)
		}
	}
	says(t, 0, "run --listen off job.sql")
	says(t, 0, "pause job.sql", lake+"-lake: paused", screen+"-print: paused")
	only(screen+"-print", "resume job.sql --sink print")
	only(lake+"-lake", "resume job.sql --pipeline "+lake)
	only(lake+"-lake", "pause job.sql open_orders")
	says(t, exitUsage, "pause job.sql open_orders nothing", "has nothing")
	says(t, exitUsage, "pause job.sql --pipeline job", `no pipeline "job"`, lake+", "+screen)
	says(t, exitUsage, "pause job.sql --sink starrocks", "no starrocks sink")
	says(t, 0, "rewind job.sql --to earliest --topic orders.jsonl", lake+"-lake: would be", screen+"-print: would be")
	says(t, 0, "dlq list job.sql --pipeline "+screen)
	says(t, exitUsage, "replay job.sql open_orders", "no pipeline of job.sql loads a StarRocks table")
	says(t, 0, "__complete pause job.sql --pipeline job", lake+"\n"+screen+"\n")
	only(screen+"-print", "retire job.sql --name "+screen+" --sink print --yes")
	says(t, 0, "run --listen off job.sql", "the job is retired", "started job="+lake)
}

func TestCheckSaysWhichFlinkJobsRunUnchanged(t *testing.T) {
	inFlinkExample(t)
	job, err := os.ReadFile("job.sql")
	if err != nil {
		t.Fatal(err)
	}
	vary := func(name string, replacements ...string) {
		saveAs(t, ".", name+".sql", strings.NewReplacer(append(replacements, "out/lake", "out/"+name)...).Replace(string(job)))
	}
	vary("join", "FROM orders\n", "FROM orders JOIN other ON TRUE\n")
	vary("bad_value", "DECIMAL(10, 2)", "DECIMAL(2, 2)")
	vary("tuned", "SET 'execution.checkpointing.interval'", "SET 'parallelism.default' = '4'; SET 'execution.checkpointing.interval'")

	says(t, exitUsage, "check --offline .", "runs unchanged  bad_value.sql", "runs unchanged  tuned.sql: 2 pipelines, 1 note",
		"note  tuned.sql, line 10, column 5: 'parallelism.default' has no effect",
		"does not run    join.sql\n    line 32, column 13: a join needs state", "run unchanged: 3 of 4 files")
	says(t, exitUsage, "check .", "does not run    bad_value.sql\n    file orders.jsonl, line 1", "run unchanged: 2 of 4 files")
	if stdout := says(t, exitUsage, "check --offline join.sql", "join.sql, line 32, column 13"); stdout != "" {
		t.Errorf("one bad file gives a report:\n%s", stdout)
	}
	var report struct {
		Files []struct {
			File, Runs         string
			Pipelines, Reasons []string
		}
	}
	if err := json.Unmarshal([]byte(says(t, exitUsage, "check --offline --json .")), &report); err != nil {
		t.Fatal(err)
	}
	var verdicts []string
	for _, file := range report.Files {
		verdicts = append(verdicts, fmt.Sprint(file.File, " ", file.Runs, " ", len(file.Pipelines), len(file.Reasons)))
	}
	if want := []string{"bad_value.sql yes 2 0", "job.sql yes 2 0", "join.sql no 0 1", "tuned.sql yes 2 0"}; !slices.Equal(verdicts, want) {
		t.Errorf("the verdicts are %q, want %q", verdicts, want)
	}
}

func TestCheckPrintsNoSecretOfAPlan(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("SHORT", "pw1")
	saveAs(t, ".", "a.yaml", `source: {format: json, pulsar: {url: "pulsar://localhost:1", admin_url: "http://localhost:1", topics: t, token: pw2}}
sinks:
  starrocks: {load_url: "http://localhost:1", query_url: "localhost:1", database: d, password: "${SHORT}", table_properties: {aws.s3.secret_key: pw3}}
  lake:
    url: s3://b/w
    database: d
    s3: {endpoint: "http://localhost:1", access_key: pw4, secret_key: pw5}
    catalog: {type: rest, uri: "http://localhost:1", headers: {X-Anything: pw6}, oauth2: {client_id: me, client_secret: pw7}}`)
	for _, line := range []string{"check --offline a.yaml", "check --offline --json a.yaml"} {
		if stdout := says(t, 0, line, "client_id: me"); strings.Contains(stdout, "pw") || strings.Count(stdout, "[secret]") != 7 {
			t.Errorf("%s:\n%s", line, stdout)
		}
	}
}

func TestAFolderOfYAMLMayHoldOtherSQL(t *testing.T) {
	inFlinkExample(t)
	saveAs(t, ".", "schema.sql", "CREATE TABLE orders (id INT) PRIMARY KEY (id) DISTRIBUTED BY HASH (id);\nINSERT INTO orders VALUES (1);")
	says(t, exitUsage, "check --offline .", "does not run    schema.sql")
	saveAs(t, ".", "a.yaml", "source: {format: debezium-json, file: {paths: orders.jsonl}}\nsinks: {lake: {url: lake, database: d}}")
	says(t, 0, "check --offline .", "schema.sql in its folder has no effect", "run unchanged: 2 of 2 files")
	says(t, exitUsage, "check --offline a.yaml schema.sql", "does not run    schema.sql")
}

func TestAReplayChoosesAmongNamesakesAndKeepsOffASharedTable(t *testing.T) {
	t.Chdir(t.TempDir())
	saveAs(t, ".", "job.sql", `CREATE TABLE s (id INT) WITH ('connector' = 'pulsar', 'service-url' = 'pulsar://localhost:1', 'topics' = 's', 'format' = 'json');
CREATE TABLE a (id INT) WITH ('connector' = 'starrocks', 'jdbc-url' = 'jdbc:mysql://localhost:1', 'load-url' = 'localhost:1', 'username' = 'u', 'database-name' = 'a', 'table-name' = 't');
CREATE TABLE b WITH ('database-name' = 'b') LIKE a; CREATE TABLE c LIKE b;
INSERT INTO a TABLE s; INSERT INTO b TABLE s; INSERT INTO c TABLE s;`)
	says(t, exitUsage, "replay job.sql t", "give one as --pipeline")
	says(t, exitUsage, "replay job.sql t --pipeline job-b-s", "job-b-s, job-c-s all load")
	says(t, exitUsage, "replay job.sql t --pipeline job-a-s", "second sink of job-a-s", "sidereal.for.<table>.sinks.lake.url")
}
