package zeta

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"sidereal/cdc"
	"sidereal/internal/expr"
	"sidereal/internal/expr/exprtest"
	"sidereal/internal/flinksql"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func inPlace(at flinksql.Pos) flinksql.Pos { return at }

func inputOf(columns []cdc.Column) (input []Column) {
	for _, c := range columns {
		input = append(input, SourceColumn(flinksql.Pos{}, c))
	}
	return input
}

// answer is SeaTunnel's. It has no type if the query is refused.
type answer struct {
	SQL, Type string
	Values    []any
}

// same compares a value as sidereal spells it with one as Java does.
func same(t cdc.Type, ours, theirs any) bool {
	a, b := fmt.Sprint(ours), fmt.Sprint(theirs)
	switch {
	case ours == nil || theirs == nil:
		return ours == theirs
	case t.ID == cdc.Decimal:
		return must(decimal.NewFromString(a)).Equal(must(decimal.NewFromString(b)))
	case t.ID == cdc.Float || t.ID == cdc.Double:
		bits := map[cdc.TypeID]int{cdc.Float: 32, cdc.Double: 64}[t.ID]
		x, y := must(strconv.ParseFloat(a, bits)), must(strconv.ParseFloat(b, bits))
		return math.Float64bits(x) == math.Float64bits(y) || math.IsNaN(x) && math.IsNaN(y)
	case t.ID == cdc.Timestamp:
		return must(time.Parse(time.DateTime, strings.Replace(a, "T", " ", 1))).Equal(must(time.Parse(time.DateTime, b)))
	}
	return a == b
}

// differences returns the ways in which sidereal's answer is not SeaTunnel's:
//
//	refused   SeaTunnel has values, and sidereal refuses the job
//	fails     sidereal fails a row for which SeaTunnel has a value
//	lenient   sidereal has a value where SeaTunnel fails
//	exact     the values differ, and the job has a note that says why
//
// Any other difference is spelled out, and must be one that docs/seatunnel.md has.
func differences(t *testing.T, table *exprtest.Table, theirs answer) (found []string) {
	columns, record, err := table.Record()
	if err != nil {
		t.Fatal(err)
	}
	query := "select " + theirs.SQL + " as r from t"
	if strings.HasPrefix(theirs.SQL, "WHERE ") {
		query = "select 1 from t " + theirs.SQL
	}
	var compiled *expr.Expr
	var ours Value
	result, err := Select(query, inPlace, inputOf(columns))
	if err == nil {
		if ours = result.Columns[0].Value; result.Where.Tree != nil {
			ours = Value{Tree: &flinksql.Call{Name: "IS TRUE", Args: []flinksql.Expr{result.Where.Tree}}, Type: booleanType}
		}
		// By way of its text, as the plan that `check` prints must do the same.
		compiled, err = expr.Compile(must(flinksql.ParseExpression(flinksql.Format(ours.Tree))), columns, expr.Options{Zone: must(time.LoadLocation(table.Zone))})
	}
	if err != nil {
		if !errors.As(err, new(*flinksql.Error)) {
			t.Errorf("%s: the refusal has no place: %v", theirs.SQL, err)
		} else if t.Logf("%s: %v", theirs.SQL, err); slices.ContainsFunc(theirs.Values, func(v any) bool { return v != nil && !exprtest.Failed(v) }) {
			return []string{"refused"}
		}
		return nil
	} else if theirs.Type == "" {
		return []string{"lenient"}
	}
	if name, _, _ := strings.Cut(ours.Type.String(), "("); name != theirs.Type || !ours.Type.Equal(compiled.Type()) {
		t.Errorf("%s is %s in SeaTunnel, taken for %s, and computed as %s", theirs.SQL, theirs.Type, ours.Type, compiled.Type())
	}
	for row, value := range must(exprtest.Evaluate(compiled, record, nil)) {
		switch their := theirs.Values[row]; {
		case exprtest.Failed(value) && exprtest.Failed(their):
		case exprtest.Failed(value):
			found = append(found, "fails")
		case exprtest.Failed(their):
			found = append(found, "lenient")
		case same(ours.Type, value, their):
		case len(result.Exact) > 0:
			found = append(found, "exact")
		default:
			found = append(found, fmt.Sprintf("%v for %v", value, cmp.Or(their, "NULL")))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(found)))
}

func TestAnswersAreSeaTunnels(t *testing.T) {
	recorded, cases := bytes.Split(must(os.ReadFile("testdata/zeta.seatunnel")), []byte("\n")), ""
	for _, table := range exprtest.Read(t, "testdata")[0].Tables {
		for _, c := range table.Cases {
			var theirs answer
			if err := exprtest.Decode(bytes.NewReader(recorded[0]), &theirs); err != nil || theirs.SQL != c.SQL {
				t.Fatalf("the answer to %s is not recorded; run go test -tags interop ./internal/interop/seatunnel -record", c.SQL)
			}
			recorded, cases = recorded[1:], cases+" "+c.SQL
			if got, want := strings.Join(differences(t, table, theirs), ", "), strings.Join(c.Differences, ", "); got != want {
				t.Errorf("zeta.cases:%d: %s: differs %q, and the file says %q", c.Line, c.SQL, got, want)
			}
		}
	}
	page := string(must(os.ReadFile("../../../docs/seatunnel.md")))
	for _, name := range Functions() {
		if !strings.Contains(cases, " "+name) && !strings.Contains(cases, "("+name) {
			t.Errorf("no case has %s", name)
		} else if !strings.Contains(page, "`"+name+"`") {
			t.Errorf("docs/seatunnel.md lacks %s", name)
		}
	}
}

func TestAValueByChanceIsUsedOnce(t *testing.T) {
	drawn := must(Select("select UUID() as id from t", inPlace, nil)).Columns
	for query, wantRefusal := range map[string]bool{
		"select LEFT(REPLACE(id, '-', ''), 8) as a, UUID() as b from t": false,
		"select id, UPPER(id) as b from t":                              true,
	} {
		var trees []flinksql.Expr
		for _, c := range must(Select(query, inPlace, drawn)).Columns {
			trees = append(trees, c.Tree)
		}
		if err := CheckChance(trees); (err != nil) != wantRefusal {
			t.Errorf("%s: got %v", query, err)
		}
	}
}

func TestTransformsThatDoubleAnExpressionMeetALimit(t *testing.T) {
	for query, want := range map[string]int{"select s || s as s from t": 20, "select UPPER(s) as s from t": MaxDepth + 1} {
		input := inputOf([]cdc.Column{{Name: "s", Type: stringType}})
		for count := 1; ; count++ {
			result, err := Select(query, inPlace, input)
			if err != nil && strings.Contains(err.Error(), "which is the limit") {
				break
			} else if err != nil || count == want {
				t.Fatalf("%s, %d times: got %v", query, count, err)
			}
			input = result.Columns
		}
	}
}
