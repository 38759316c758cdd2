//go:build interop

package expressions

import (
	"bytes"
	"encoding/json"
	"flag"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"sidereal/internal/expr/exprtest"
	"sidereal/internal/testbed/engine"
)

var record = flag.Bool("record", false, "record Flink's answers to the cases that have none")

const testdata = "../../expr/testdata"

// ask has Flink evaluate some cases of a table: each by its generated code alone, or all in one real job.
func ask(t *testing.T, flink *engine.Engine, table exprtest.Table, cases []*exprtest.Case, job bool) ([]*exprtest.Answer, error) {
	t.Helper()
	table.Cases = cases
	request, err := json.Marshal(struct {
		exprtest.Table
		Job bool `json:"job"`
	}{table, job})
	if err != nil || len(cases) == 0 {
		return nil, err
	}
	result, err := flink.Run(t.Context(), string(request))
	if err != nil {
		return nil, err
	}
	var answers []*exprtest.Answer
	text, err := json.Marshal(result.Rows)
	if err == nil {
		err = exprtest.Decode(bytes.NewReader(text), &answers)
	}
	if err != nil || len(answers) != len(cases) {
		t.Fatalf("%d answers to %d cases: %v", len(answers), len(cases), err)
	}
	return answers, nil
}

func those(cases []*exprtest.Case, wanted func(*exprtest.Case) bool) []*exprtest.Case {
	return slices.DeleteFunc(slices.Clone(cases), func(c *exprtest.Case) bool { return !wanted(c) })
}

func TestFlinkGivesTheRecordedAnswers(t *testing.T) {
	flink := engine.Start(t, engine.FlinkPlanner)
	defer flink.Close()
	for _, file := range exprtest.Read(t, testdata) {
		t.Run("code/"+file.Name, func(t *testing.T) { checkGeneratedCode(t, flink, file) })
		if !*record {
			t.Run("jobs/"+file.Name, func(t *testing.T) { checkJobs(t, flink, file) })
		}
	}
}

func checkGeneratedCode(t *testing.T, flink *engine.Engine, file *exprtest.File) {
	for _, table := range file.Tables {
		cases := those(table.Cases, func(c *exprtest.Case) bool { return !*record || c.Flink == nil })
		answers, err := ask(t, flink, *table, cases, false)
		if err != nil {
			t.Fatal(err)
		}
		for i, c := range cases {
			if len(answers[i].Values) == 0 {
				answers[i].Values = nil
			}
			if *record {
				c.Flink = answers[i]
			} else if diff := cmp.Diff(c.Flink, answers[i], sameRefusal); diff != "" {
				t.Errorf("line %d: %s (-recorded +now):\n%s", c.Line, c.SQL, diff)
			}
		}
	}
	if *record {
		if err := file.WriteAnswers(); err != nil {
			t.Fatal(err)
		}
	}
}

// sameRefusal ignores the words of a refusal, which may quote the numbered names of generated code.
var sameRefusal = cmp.Comparer(func(a, b *string) bool { return (a == nil) == (b == nil) })

// checkJobs shows that the generated code alone answers as a job does: for every expression that has all its values,
// and for the file's first that fails.
func checkJobs(t *testing.T, flink *engine.Engine, file *exprtest.File) {
	sawFailure := false
	for _, table := range file.Tables {
		queries := those(table.Cases, func(c *exprtest.Case) bool { return c.Into == "" && c.Flink != nil && len(c.Flink.Values) > 0 })
		fails := func(c *exprtest.Case) bool { return slices.ContainsFunc(c.Flink.Values, exprtest.Failed) }
		for cases := range slices.Chunk(those(queries, func(c *exprtest.Case) bool { return !fails(c) }), 150) {
			answers, err := ask(t, flink, *table, cases, true)
			if err != nil {
				t.Fatal(err)
			}
			for i, c := range cases {
				if diff := cmp.Diff(c.Flink.Values, answers[i].Values); diff != "" {
					t.Errorf("line %d: %s (-recorded +job):\n%s", c.Line, c.SQL, diff)
				}
			}
		}
		if failing := those(queries, fails); len(failing) > 0 && !sawFailure {
			sawFailure = true
			c := failing[0]
			exception := c.Flink.Values[slices.IndexFunc(c.Flink.Values, exprtest.Failed)].(map[string]any)["!"].(string)
			if _, err := ask(t, flink, *table, failing[:1], true); err == nil || !strings.Contains(err.Error(), exception) {
				t.Errorf("line %d: the job for %s gave %v, want %s", c.Line, c.SQL, err, exception)
			}
		}
	}
}
