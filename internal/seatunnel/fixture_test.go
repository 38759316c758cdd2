package seatunnel_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sidereal/internal/config"
	"sidereal/internal/fault"
	"sidereal/internal/plan"
)

// The tests' files have <table>, <topic> and <target> for a plugin's block that is still open, and <cluster> for its required options.
const cluster = `nodeUrls = ["fe:8030"], username = root, password = "", database = shop, `

var openBlocks = strings.NewReplacer(
	"<cluster>", cluster,
	"<fields>", "schema { fields { id = bigint, name = string, qty = int } }, ",
	"<table>", "StarRocks { "+cluster+"table = orders, schema { fields { id = bigint, name = string, qty = int } }, ",
	"<topic>", `Pulsar { client.service-url = "pulsar://broker:6650", admin.service-url = "http://broker:8080", topic = events, `+
		"schema { fields { id = bigint, name = string, qty = int }, primaryKey { columnNames = [id] } }, ",
	"<target>", "StarRocks { "+cluster+`base-url = "jdbc:mysql://fe:9030/", table = copy, `,
)

// jobOf has each section on a line of its own. The source's and the sink's blocks are left open.
func jobOf(env, source, transform, sink string) string {
	return fmt.Sprintf("env { %s }\nsource { %s } }\ntransform { %s }\nsink { %s } }\n", env, source, transform, sink)
}

func saveIn(t testing.TB, folder, name, content string) string {
	t.Helper()
	path := filepath.Join(folder, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func tryJob(t testing.TB, text string) ([]*plan.Pipeline, error) {
	return config.Load(saveIn(t, t.TempDir(), "job.conf", openBlocks.Replace(text)))
}

func planJob(t testing.TB, text string) []*plan.Pipeline {
	t.Helper()
	pipelines, err := tryJob(t, text)
	if err != nil {
		t.Fatalf("%s\n%v", text, err)
	}
	return pipelines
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

// told writes a file's plans and then its notes, with one space for any blanks.
func told(pipelines []*plan.Pipeline) string {
	var text string
	for _, p := range pipelines {
		text += p.Outline
	}
	for _, note := range pipelines[0].Notes {
		text += note.String() + "\n"
	}
	return strings.Join(strings.Fields(text), " ")
}

// wantPlan takes a pattern, which has parts that … separates.
func wantPlan(t *testing.T, text, pattern string) {
	t.Helper()
	if got := told(planJob(t, text)); !hasParts(got, pattern) {
		t.Errorf("%s got %s\nwant %s", text, got, pattern)
	}
}

// wantProblem wants only one. The pattern's first part may be @ and a text, whose last occurrence in the file is the problem's place.
func wantProblem(t *testing.T, text, pattern string) {
	t.Helper()
	if marked, rest, _ := strings.Cut(pattern, "…"); strings.HasPrefix(marked, "@") {
		whole := openBlocks.Replace(text)
		before := whole[:strings.LastIndex(whole, marked[1:])]
		pattern = fmt.Sprintf("line %d, column %d: …%s", 1+strings.Count(before, "\n"), 1+len([]rune(before[strings.LastIndex(before, "\n")+1:])), rest)
	}
	if _, err := tryJob(t, text); !fault.IsSetup(err) || strings.Contains(err.Error(), "\n") || !hasParts(err.Error(), pattern) {
		t.Errorf("%s got %v\nwant %s", text, err, pattern)
	}
}
