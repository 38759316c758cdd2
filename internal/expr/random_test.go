package expr_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"sidereal/cdc"
	"sidereal/internal/celltext"
	"sidereal/internal/expr"
	"sidereal/internal/expr/exprtest"
	"sidereal/internal/flinksql"
)

// extremes are awkward values of every type, as Arrow's JSON has them.
var extremes = map[string][]string{
	"BOOLEAN":        {"true", "false"},
	"TINYINT":        {"-128", "127", "0", "3"},
	"INT":            {"-2147483648", "2147483647", "0", "-1", "2"},
	"BIGINT":         {"-9223372036854775808", "9223372036854775807", "0", "1", "253402300800"},
	"LARGEINT":       {`"-170141183460469231731687303715884105728"`, `"0"`, `"7"`},
	"FLOAT":          {`"NaN"`, `"3.4028235e38"`, `"-0.0"`, `"1.5"`},
	"DOUBLE":         {`"NaN"`, `"-Infinity"`, `"1.7976931348623157e308"`, `"5e-324"`, `"0"`, `"-2.5"`},
	"DECIMAL(38,0)":  {`"99999999999999999999999999999999999999"`, `"-9223372036854775808"`, `"0"`},
	"DECIMAL(38,38)": {`"-0.99999999999999999999999999999999999999"`, `"0"`, `"0.5"`},
	"DECIMAL(5,2)":   {`"999.99"`, `"-0.01"`, `"0"`},
	"NUMBER":         {`"-123456789012345678901234567890123456789012345.6789"`, `"0.00"`, `"1.50"`},
	"STRING": {
		`""`, `" "`, `"a😀ß\u0000"`, `"-1e999"`, `"9999-12-31 24:00:00"`, `"0000-01-01"`, `"2024-03-31 02:30:00.1234567"`, `"(a*)*[b"`, `"\\"`, `"%_"`,
		`"$..a[-1:]"`, `"{\"a\":[1e999,\"\\ud800\",{\"a\":null}]}"`, `"yyyy['x"`, `"yMdHms S"`, `"http://[x"`, `"/w=="`, `"UTF-16"`, `"Asia/Tokyo"`, `"99999999:00"`,
	},
	"JSON":                          {`"null"`, `"{\"a\": [1]}"`, `"\"x\""`},
	"BYTES":                         {`""`, `"/w=="`, `"2AA="`, `"YQ=="`},
	"DATE":                          {`"0000-01-01"`, `"9999-12-31"`, `"1969-12-31"`},
	"TIME(6)":                       {"0", "-1", "86400000000", "9223372036854775807", "-9223372036854775808"},
	"TIMESTAMP(6)":                  {`"0000-01-01 00:00:00"`, `"9999-12-31 23:59:59.999999"`, `"2024-03-31 02:30:00"`},
	"TIMESTAMP_LTZ(3)":              {`"0000-01-01 00:00:00Z"`, `"9999-12-31 23:59:59.999Z"`, `"1969-12-31 23:59:59.5Z"`},
	"ARRAY<INT>":                    {"[]", "[null, 1, 1]", "[2]"},
	"ARRAY<STRING>":                 {"[]", `["1", "01", null]`, `["x"]`},
	"ARRAY<ROW<id DOUBLE>>":         {`[null, {"id": "NaN"}]`, `[{"id": null}]`},
	"MAP<STRING, INT>":              {"[]", `[{"key": "1", "value": null}, {"key": "01", "value": 2}]`},
	"MAP<DOUBLE, BYTES>":            {`[{"key": "0.25", "value": "/w=="}, {"key": "0.5", "value": null}]`},
	"ROW<id INT, name ARRAY<DATE>>": {`{"id": 1, "name": ["9999-12-31", null]}`, `{"id": null, "name": null}`},
}

// grammar makes expressions by putting columns, literals and other cases into the cases of testdata.
type grammar struct {
	*rand.Rand
	columns []cdc.Column
	shapes  []flinksql.Expr
}

var leaves = strings.Fields("NULL 0 -1 2147483647 -9223372036854775808 0.5 1e308 '' 'a' TRUE X'ff' DATE'9999-12-31' INTERVAL'1'DAY INTERVAL'99'YEAR")

func (g grammar) expression(depth int) flinksql.Expr {
	switch kind := g.IntN(10); {
	case depth > 0 && kind < 9:
		return g.vary(g.shapes[g.IntN(len(g.shapes))], depth)
	case kind < 2:
		return must(flinksql.ParseExpression(leaves[g.IntN(len(leaves))]))
	}
	return &flinksql.Name{Parts: []string{g.columns[g.IntN(len(g.columns))].Name}}
}

func (g grammar) vary(shape flinksql.Expr, depth int) flinksql.Expr {
	switch e := shape.(type) {
	case *flinksql.Name:
		return g.expression(g.IntN(depth))
	case *flinksql.Literal:
		if g.IntN(4) == 0 {
			return g.expression(0)
		}
	case *flinksql.Cast:
		cast := *e
		if cast.Value = g.vary(e.Value, depth); g.IntN(2) == 0 {
			cast.To = flinksql.Type{Type: g.columns[g.IntN(len(g.columns))].Type}
		}
		return &cast
	case *flinksql.Call:
		call := &flinksql.Call{Name: e.Name}
		for _, arg := range e.Args {
			call.Args = append(call.Args, g.vary(arg, depth))
		}
		return call
	}
	return shape
}

func extremeTable(random *rand.Rand, rows int) *exprtest.Table {
	var types, columns []string
	for t := range extremes {
		types = append(types, t)
	}
	slices.Sort(types)
	types = append(types, "STRING", "STRING", "STRING", "STRING", "INT", "INT", "BIGINT")
	for i, t := range types {
		columns = append(columns, fmt.Sprint("c", i, " ", t))
	}
	table := &exprtest.Table{Columns: strings.Join(columns, ", ")}
	for range rows {
		cells := make([]string, len(types))
		for i, t := range types {
			choices := append([]string{"null"}, extremes[t]...)
			cells[i] = choices[random.IntN(len(choices))]
		}
		table.Rows = append(table.Rows, json.RawMessage("["+strings.Join(cells, ",")+"]"))
	}
	return table
}

func TestRandomExpressionsKeepTheContract(t *testing.T) {
	g := grammar{Rand: rand.New(rand.NewPCG(1, 2))}
	eachCase(t, func(_ string, c *exprtest.Case, _ *expr.Expr, _ error, _ arrow.RecordBatch) {
		if shape, err := flinksql.ParseExpression(c.SQL); err == nil {
			g.shapes = append(g.shapes, shape)
		}
	})
	columns, record, err := extremeTable(g.Rand, 24).Record()
	g.columns = must(columns, err)
	options, compiled := expr.Options{Zone: must(time.LoadLocation("Europe/Berlin"))}, 0
	const tries = 8000
	for range tries {
		tree := g.expression(3)
		func() {
			defer func() {
				if fault := recover(); fault != nil {
					t.Errorf("%s: %v", flinksql.Format(tree), fault)
				}
			}()
			e, err := expr.Compile(tree, columns, options)
			if g.IntN(8) == 0 {
				e, err = expr.CompileAs(tree, columns[g.IntN(len(columns))].Type, columns, options)
			}
			if _, placed := errors.AsType[*flinksql.Error](err); err != nil && !placed {
				t.Errorf("%s: %v has no place", flinksql.Format(tree), err)
			} else if err == nil {
				if compiled++; len(e.Columns()) > 0 {
					err = checkContract(e, record, g.Rand)
				}
				if err != nil {
					t.Errorf("%s: %v", flinksql.Format(tree), err)
				}
			}
		}()
	}
	if compiled < tries/5 {
		t.Errorf("only %d of %d expressions compile", compiled, tries)
	}
}

// checkContract checks that the values are valid, and that a row's does not depend on the others, or on their being skipped.
func checkContract(e *expr.Expr, record arrow.RecordBatch, random *rand.Rand) error {
	rows := int(record.NumRows())
	first := random.IntN(rows)
	skip := make([]bool, rows-first)
	for row := range skip {
		skip[row] = random.IntN(3) == 0
	}
	all, failedOfAll := e.Eval(record, nil)
	some, failedOfSome := e.Eval(record.NewSlice(int64(first), int64(rows)), slices.Clone(skip))
	if none, _ := e.Eval(record.NewSlice(1, 1), nil); none.Len() != 0 || all.Len() != rows || !arrow.TypeEqual(all.DataType(), e.Type().Arrow()) {
		return fmt.Errorf("got %d values of %s", all.Len(), all.DataType())
	} else if err := errors.Join(checkValues(e.Type(), all), checkValues(e.Type(), some)); err != nil || !e.Deterministic() {
		return err
	}
	answer := func(values arrow.Array, failed []expr.RowError, row int) string {
		if slices.ContainsFunc(failed, func(f expr.RowError) bool { return f.Row == row }) {
			return "fails"
		}
		return string(celltext.JSON(e.Type(), values)(nil, row))
	}
	for row, skipped := range skip {
		if got := answer(some, failedOfSome, row); skipped && got == "fails" || !skipped && got != answer(all, failedOfAll, first+row) {
			return fmt.Errorf("row %d gave %.80s, and in a slice %.80s (skipped: %t)", first+row, answer(all, failedOfAll, first+row), got, skipped)
		}
	}
	return nil
}

var (
	plainNumber  = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
	plainInteger = regexp.MustCompile(`^-?\d{1,39}$`)
)

// checkValues checks what cdc.TypeID promises of each type.
func checkValues(t cdc.Type, values arrow.Array) (err error) {
	switch values := values.(type) {
	case *array.Struct:
		for i, field := range t.Fields {
			err = errors.Join(err, checkValues(field.Type, values.Field(i)))
		}
	case *array.Map:
		err = errors.Join(checkValues(*t.Key, values.Keys()), checkValues(*t.Element, values.Items()))
	case *array.List:
		err = checkValues(*t.Element, values.ListValues())
	}
	for row := range values.Len() {
		if values.IsValid(row) && !valid(t, values, row) {
			return fmt.Errorf("%.80s is no valid %s", values.ValueStr(row), t)
		}
	}
	return err
}

func valid(t cdc.Type, values arrow.Array, row int) bool {
	inYears := func(at time.Time) bool { return at.Year() >= 0 && at.Year() <= 9999 }
	switch values := values.(type) {
	case *array.Int64:
		bits := t.IntegerBits()
		return bits == 0 || values.Value(row)>>(bits-1) == values.Value(row)>>63
	case *array.Decimal128:
		return t.Precision <= cdc.MaxDecimalPrecision && t.Scale <= t.Precision && values.Value(row).FitsInPrecision(int32(t.Precision))
	case *array.Date32:
		return inYears(values.Value(row).ToTime())
	case *array.Timestamp:
		return inYears(time.UnixMicro(int64(values.Value(row))).UTC())
	case *array.String:
		text := values.Value(row)
		return utf8.ValidString(text) && (t.ID != cdc.JSON || json.Valid([]byte(text))) &&
			(t.ID != cdc.Numeric || plainNumber.MatchString(text)) && (t.ID != cdc.LargeInt || plainInteger.MatchString(text))
	case *array.Map:
		keys, spell := map[string]bool{}, celltext.JSON(*t.Key, values.Keys())
		start, end := values.ValueOffsets(row)
		for i := start; i < end; i++ {
			keys[string(spell(nil, int(i)))] = true
		}
		return len(keys) == int(end-start) && !keys["null"]
	}
	return true
}

func TestAnExpressionServesManyAtOnce(t *testing.T) {
	eachCase(t, func(place string, _ *exprtest.Case, e *expr.Expr, _ error, record arrow.RecordBatch) {
		if e == nil {
			return
		}
		var answers [3]string
		var group sync.WaitGroup
		for i := range answers {
			group.Go(func() { answers[i] = fmt.Sprint(exprtest.Evaluate(e, record, nil)) })
		}
		if group.Wait(); len(slices.Compact(answers[:])) != 1 {
			t.Errorf("%s gave %q", place, answers)
		}
	})
}

var places = regexp.MustCompile(`"Line":\d+,"Column":\d+`)

func TestFormatReadsBackAsTheSameTree(t *testing.T) {
	tree := func(e flinksql.Expr) string { return places.ReplaceAllString(string(must(json.Marshal(e))), "") }
	eachCase(t, func(place string, c *exprtest.Case, _ *expr.Expr, _ error, _ arrow.RecordBatch) {
		if e, err := flinksql.ParseExpression(c.SQL); err == nil {
			if again, err := flinksql.ParseExpression(flinksql.Format(e)); err != nil || tree(again) != tree(e) {
				t.Errorf("%s is written as %s: %v", place, flinksql.Format(e), err)
			}
		}
	})
}
