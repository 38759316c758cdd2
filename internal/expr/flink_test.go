package expr_test

import (
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"sidereal/cdc"
	"sidereal/internal/expr"
	"sidereal/internal/expr/exprtest"
	"sidereal/internal/flinksql"
)

// eachCase visits the cases of testdata. One that sidereal refuses has an error, and no expression.
func eachCase(t *testing.T, visit func(place string, c *exprtest.Case, e *expr.Expr, refusal error, record arrow.RecordBatch)) {
	for _, file := range exprtest.Read(t, "testdata") {
		for _, table := range file.Tables {
			columns, record, err := table.Record()
			if err != nil {
				t.Fatalf("%s: %v", table.Columns, err)
			}
			for _, c := range table.Cases {
				e, err := table.Compile(c, columns)
				visit(fmt.Sprintf("%s.cases:%d: %s", file.Name, c.Line, c.SQL), c, e, err, record)
			}
		}
	}
}

// reasons reads the titles of the deliberate differences.
func reasons(t *testing.T) map[string]bool {
	titles, manual := map[string]bool{}, string(must(os.ReadFile("../../docs/expressions.md")))
	for line := range strings.Lines(string(must(os.ReadFile("testdata/differences.txt")))) {
		if title, reason, _ := strings.Cut(line, ": "); !strings.HasPrefix(line, "#") && reason != "" {
			if titles[title] = false; !strings.Contains(manual, "| "+title+" |") {
				t.Errorf("docs/expressions.md does not list the difference %q", title)
			}
		}
	}
	return titles
}

func TestAnswersAreFlinks(t *testing.T) {
	used := reasons(t)
	var cases, values, differing int
	eachCase(t, func(place string, c *exprtest.Case, e *expr.Expr, refusal error, record arrow.RecordBatch) {
		if c.Flink == nil {
			t.Errorf("%s: Flink's answer is not recorded; run go test -tags interop ./internal/interop/expressions -record", place)
			return
		} else if _, placed := errors.AsType[*flinksql.Error](refusal); refusal != nil && !placed {
			t.Errorf("%s: the refusal has no place: %v", place, refusal)
		}
		var listed []string
		for _, line := range c.Differences {
			title, what, _ := strings.Cut(line, ": ")
			if _, known := used[title]; !known {
				t.Errorf("%s: differences.txt has no %q", place, title)
			}
			used[title], listed = true, append(listed, strings.Split(what, " | ")...)
		}
		found := differences(c, e, record)
		if !slices.Equal(slices.Sorted(slices.Values(found)), slices.Sorted(slices.Values(listed))) {
			t.Errorf("%s\n differs: %s\n  listed: %s\n   Flink: %s\n refusal: %v", place, strings.Join(found, " | "), strings.Join(listed, " | "), flinkSays(c, found), refusal)
		}
		cases, values, differing = cases+1, values+len(c.Flink.Values), differing+min(len(found), 1)
	})
	for title, isUsed := range used {
		if !isUsed {
			t.Errorf("no case shows the difference %q", title)
		}
	}
	t.Logf("%d expressions with %d values; %d expressions differ on purpose", cases, values, differing)
}

// unsized takes out of a type what computed values do not keep: the length of text, and the digits of a TIME.
var unsized = regexp.MustCompile(`VARCHAR\(\d+\)|TIME\(\d\)`)

func kindOf(t cdc.Type) string {
	return unsized.ReplaceAllStringFunc(t.String(), func(s string) string { return map[byte]string{'V': "STRING", 'T': "TIME"}[s[0]] })
}

// differences returns all in which sidereal's answer is not Flink's: "refused", its type, or a row's number and value.
func differences(c *exprtest.Case, e *expr.Expr, record arrow.RecordBatch) (found []string) {
	if e == nil && c.Flink.Refused == nil {
		return []string{"refused"}
	} else if e == nil {
		return nil
	}
	theirs, err := exprtest.DeclaredType(c.Flink.Type)
	if err != nil || kindOf(theirs) != kindOf(e.Type()) {
		found = append(found, e.Type().String())
	}
	var rows, values []string
	for row, value := range must(exprtest.Evaluate(e, record, nil)) {
		ours := exprtest.Canonical(e.Type(), value)
		if c.Flink.Refused != nil || !alike(c.SQL, ours, exprtest.Canonical(theirs, c.Flink.Values[row])) {
			rows, values = append(rows, fmt.Sprintf("%d=%s", row+1, ours)), append(values, ours)
		}
	}
	if len(rows) == int(record.NumRows()) && len(slices.Compact(values)) == 1 {
		return append(found, "all="+values[0])
	}
	return append(found, rows...)
}

// trigonometric are the functions whose last bits depend on the processor, in Go and in Java.
var trigonometric = regexp.MustCompile(`^(A?(SIN|COS|TAN)[H2]?|COT)\(`)

func alike(sql, ours, theirs string) bool {
	a, errA := strconv.ParseFloat(strings.Trim(ours, `"`), 64)
	b, errB := strconv.ParseFloat(strings.Trim(theirs, `"`), 64)
	return ours == theirs || trigonometric.MatchString(sql) && errA == nil && errB == nil && math.Abs(a-b) <= 1e-15*math.Abs(b)
}

// flinkSays gives Flink's side of some differences.
func flinkSays(c *exprtest.Case, found []string) string {
	if c.Flink.Refused != nil {
		return "refused: " + *c.Flink.Refused
	}
	said := []string{c.Flink.Type}
	for row, value := range c.Flink.Values {
		if slices.ContainsFunc(found, func(s string) bool {
			return s == "refused" || strings.HasPrefix(s, "all=") || strings.HasPrefix(s, fmt.Sprint(row+1, "="))
		}) {
			said = append(said, fmt.Sprintf("%d=%v", row+1, value))
		}
	}
	return strings.Join(said, " | ")
}
