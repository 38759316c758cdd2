package sqljob_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sidereal/internal/config"
	"sidereal/internal/fault"
	"sidereal/internal/flinksql"
	"sidereal/internal/plan"
)

// The tests' files have {topic NAME}, {changes NAME}, {starrocks NAME} and {lake NAME} for a WITH clause that is still
// open: of a topic of bare rows, of a changelog, and of the two sinks.
var connectorClauses = strings.NewReplacer(
	"{topic ", "WITH ('connector' = 'pulsar', 'service-url' = 'pulsar://localhost:6650', 'format' = 'json', 'topics' = '",
	"{changes ", "WITH ('connector' = 'pulsar', 'service-url' = 'pulsar://localhost:6650', 'format' = 'debezium-json', 'topics' = '",
	"{starrocks ", "WITH ('connector' = 'starrocks', 'jdbc-url' = 'jdbc:mysql://localhost:9030', 'load-url' = 'localhost:8030', "+
		"'username' = 'root', 'password' = '', 'database-name' = 'shop', 'table-name' = '",
	"{lake ", "WITH ('connector' = 'iceberg', 'catalog-type' = 'hadoop', 'warehouse' = '/lake', 'catalog-database' = 'shop', 'catalog-table' = '",
	"|}", "'",
)

// shop is one line, so that what follows it is on line 2. It declares the sources orders and events, and the sinks sr and raw.
const shop = "SET 'sidereal.source.pulsar.admin_url' = 'http://localhost:8080'; " +
	"CREATE TABLE orders (id BIGINT, qty INT, note STRING, buyer ROW<name STRING, age INT>, PRIMARY KEY (id) NOT ENFORCED) {changes orders|}); " +
	"CREATE TABLE events (id BIGINT, qty INT, note STRING) {topic events|}); " +
	"CREATE TABLE sr (id BIGINT, v STRING, PRIMARY KEY (id) NOT ENFORCED) {starrocks t|}); " +
	"CREATE TABLE raw (id BIGINT, v STRING) {lake raw|});\n"

func saveIn(t testing.TB, folder, name, content string) string {
	t.Helper()
	path := filepath.Join(folder, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func tryJob(t testing.TB, text string) ([]*plan.Pipeline, error) {
	return config.Load(saveIn(t, t.TempDir(), "job.sql", connectorClauses.Replace(text)))
}

func planJob(t testing.TB, text string) []*plan.Pipeline {
	t.Helper()
	pipelines, err := tryJob(t, text)
	if err != nil {
		t.Fatalf("%s\n%v", text, err)
	}
	return pipelines
}

// wantProblems wants one problem for each pattern, in order. A pattern has parts that … separates. Its first may be @ and
// a text, whose last occurrence in the file is the problem's place.
func wantProblems(t *testing.T, text string, patterns ...string) {
	t.Helper()
	_, err := tryJob(t, text)
	if !fault.IsSetup(err) {
		t.Errorf("%s\ngot %v, want a refusal", text, err)
		return
	}
	problems := strings.Split(err.Error(), "\n")
	if len(problems) != len(patterns) {
		t.Errorf("%s\ngot %d problems, want %d:\n%v", strings.TrimPrefix(text, shop), len(problems), len(patterns), err)
		return
	}
	for i, pattern := range patterns {
		if !hasParts(problems[i], placedIn(connectorClauses.Replace(text), pattern)) {
			t.Errorf("%s\n got %s\nwant %s", strings.TrimPrefix(text, shop), problems[i], placedIn(connectorClauses.Replace(text), pattern))
		}
	}
}

func placedIn(text, pattern string) string {
	marked, rest, _ := strings.Cut(pattern, "…")
	if !strings.HasPrefix(marked, "@") {
		return pattern
	}
	before := text[:strings.LastIndex(text, marked[1:])]
	return fmt.Sprintf("line %d, column %d: …%s", 1+strings.Count(before, "\n"), 1+len([]rune(before[strings.LastIndex(before, "\n")+1:])), rest)
}

func hasParts(text, pattern string) bool {
	for part := range strings.SplitSeq(pattern, "…") {
		var found bool
		if _, text, found = strings.Cut(text, part); !found {
			return false
		}
	}
	return true
}

// queryOf writes a pipeline's query as "a, b WHERE c; …".
func queryOf(p *plan.Pipeline) string {
	var branches []string
	for _, b := range p.Tables[0].Query.Branches {
		var items []string
		for _, item := range b.Select {
			items = append(items, flinksql.Format(item.Value))
		}
		if branches = append(branches, strings.Join(items, ", ")); b.Where != nil {
			branches[len(branches)-1] += " WHERE " + flinksql.Format(b.Where)
		}
	}
	return strings.Join(branches, "; ")
}

// notesOf returns the notes of a file but for those on its unused declarations, as "subject: why".
func notesOf(pipelines []*plan.Pipeline) (notes []string) {
	for _, p := range pipelines {
		for _, note := range p.Notes {
			if !strings.HasPrefix(note.Subject, "the declaration") {
				notes = append(notes, note.Subject+": "+note.Why)
			}
		}
	}
	return notes
}

func wantNotes(t *testing.T, pipelines []*plan.Pipeline, patterns ...string) {
	t.Helper()
	notes := notesOf(pipelines)
	for i, pattern := range patterns {
		if len(notes) != len(patterns) || !hasParts(notes[i], pattern) {
			t.Errorf("got the notes\n%s\nwant\n%s", strings.Join(notes, "\n"), strings.Join(patterns, "\n"))
			return
		}
	}
	if len(patterns) == 0 && len(notes) > 0 {
		t.Errorf("got the notes %q, want none", notes)
	}
}

func same(t *testing.T, what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}
