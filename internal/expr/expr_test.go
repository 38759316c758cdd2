package expr_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"sidereal/cdc"
	"sidereal/internal/expr"
	"sidereal/internal/flinksql"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var orders = must(flinksql.ParseColumns("id INT, total DECIMAL(9,2), note STRING, placed TIMESTAMP(3), ship ROW<city STRING, zip INT>"))

func compile(sql string, columns []cdc.Column) (*expr.Expr, error) {
	e, err := flinksql.ParseExpression(sql)
	if err != nil {
		return nil, err
	}
	return expr.Compile(e, columns, expr.Options{})
}

func orderRecord(rows string) arrow.RecordBatch {
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, (&cdc.Table{Columns: orders}).ArrowSchema(), strings.NewReader(rows))
	return must(record, err)
}

func TestARowFailsAloneAndNotIfSkipped(t *testing.T) {
	record := orderRecord(`[{"id":1,"note":"7"}, {"id":0,"note":"7"}, {"id":0,"note":"x"}, {"id":0,"note":"y"}, {"id":2}]`)
	values, failed := must(compile("CAST(note AS INT) / ID", orders)).Eval(record, []bool{false, false, false, true, false})
	if got := fmt.Sprint(values); got != "[7 (null) (null) (null) (null)]" || len(failed) != 2 {
		t.Fatalf("got %s, %v", got, failed)
	}
	for i, want := range []string{"line 1, column 19: division by zero", `line 1, column 1: "x" is no INT`} {
		if _, placed := errors.AsType[*flinksql.Error](failed[i].Err); !placed || failed[i].Row != i+1 || !strings.HasPrefix(failed[i].Err.Error(), want) {
			t.Errorf("got %v, want %s", failed[i], want)
		}
	}
}

func TestWhatAnExpressionReads(t *testing.T) {
	for sql, want := range map[string]struct {
		reads  []int
		column bool
	}{
		"note":                         {[]int{2}, true},
		"CAST(id AS BIGINT)":           {[]int{0}, true},
		"CAST(total AS DECIMAL(12,3))": {[]int{1}, true},
		"CAST(placed AS TIMESTAMP(6))": {[]int{3}, true},
		"CAST(id AS SMALLINT)":         {[]int{0}, false},
		"CAST(total AS DECIMAL(9,3))":  {[]int{1}, false},
		"CAST(note AS VARCHAR(3))":     {[]int{2}, false},
		"CAST(placed AS TIMESTAMP(0))": {[]int{3}, false},
		"ship.zip":                     {[]int{4}, false},
		"note = 'a' OR id + id > 1":    {[]int{0, 2}, false},
		"1 + 2":                        {nil, false},
	} {
		e := must(compile(sql, orders))
		if index, column := e.Column(); !slices.Equal(e.Columns(), want.reads) || column != want.column || column && index != want.reads[0] {
			t.Errorf("%s reads %v, and is column %d: %t", sql, e.Columns(), index, column)
		}
	}
}

func TestAColumnIsNotCopied(t *testing.T) {
	record := orderRecord(`[{"id":1}]`)
	e := must(expr.CompileAs(must(flinksql.ParseExpression("id")), cdc.Type{ID: cdc.BigInt}, orders, expr.Options{}))
	if values, _ := e.Eval(record, nil); values != record.Column(0) {
		t.Error("got another array")
	}
}
