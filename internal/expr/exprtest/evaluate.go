package exprtest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"sidereal/cdc"
	"sidereal/internal/celltext"
	"sidereal/internal/expr"
	"sidereal/internal/flinksql"
)

// Record returns the table's columns and rows. The record is a slice of a longer one, as a batch may be.
func (t *Table) Record() ([]cdc.Column, arrow.RecordBatch, error) {
	columns, err := flinksql.ParseColumns(t.Columns)
	if err != nil {
		return nil, nil, err
	}
	builder := array.NewRecordBuilder(memory.DefaultAllocator, (&cdc.Table{Columns: columns}).ArrowSchema())
	for range 3 {
		for _, row := range t.Rows {
			var cells []json.RawMessage
			if err := json.Unmarshal(row, &cells); err != nil || len(cells) != len(columns) {
				return nil, nil, fmt.Errorf("%s is no row of %d values", row, len(columns))
			}
			for i, cell := range cells {
				if err := builder.Field(i).UnmarshalJSON(fmt.Appendf(nil, "[%s]", cell)); err != nil {
					return nil, nil, err
				}
			}
		}
	}
	rows := int64(len(t.Rows))
	return columns, builder.NewRecordBatch().NewSlice(rows, 2*rows), nil
}

// Compile compiles one of the table's cases.
func (t *Table) Compile(c *Case, columns []cdc.Column) (*expr.Expr, error) {
	zone, err := time.LoadLocation(t.Zone)
	if err != nil {
		return nil, err
	}
	e, err := flinksql.ParseExpression(c.SQL)
	if err != nil {
		return nil, err
	} else if c.Into == "" {
		return expr.Compile(e, columns, expr.Options{Zone: zone})
	}
	to, err := DeclaredType(c.Into)
	if err != nil {
		return nil, err
	}
	return expr.CompileAs(e, to, columns, expr.Options{Zone: zone})
}

// DeclaredType reads a type as a job file's is read.
func DeclaredType(text string) (cdc.Type, error) {
	e, err := flinksql.ParseExpression("CAST(NULL AS " + text + ")")
	if err != nil {
		return cdc.Type{}, err
	}
	return e.(*flinksql.Cast).To.Type, nil
}

// Evaluate returns the values of an Answer.
func Evaluate(e *expr.Expr, record arrow.RecordBatch, skip []bool) ([]any, error) {
	column, failed := e.Eval(record, skip)
	if !arrow.TypeEqual(column.DataType(), e.Type().Arrow()) || column.Len() != int(record.NumRows()) {
		return nil, fmt.Errorf("got %d values of %s for %d of %s", column.Len(), column.DataType(), record.NumRows(), e.Type())
	}
	values, spell := make([]any, column.Len()), celltext.JSON(e.Type(), column)
	for row := range values {
		if err := Decode(bytes.NewReader(spell(nil, row)), &values[row]); err != nil {
			return nil, err
		}
	}
	for _, failure := range failed {
		values[failure.Row] = map[string]any{"!": failure.Err.Error()}
	}
	return values, nil
}

// Canonical spells one of an Answer's values so that equal ones are alike: each float in one way, and any failure as "fails".
func Canonical(t cdc.Type, value any) string {
	if Failed(value) {
		return "fails"
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(withPlainFloats(t, value)) // it came from JSON
	return string(bytes.TrimSpace(text.Bytes()))
}

func withPlainFloats(t cdc.Type, value any) any {
	switch value := value.(type) {
	case []any:
		plain := make([]any, len(value))
		for i := 0; i < len(value) && t.Element != nil; i++ {
			plain[i] = withPlainFloats(*t.Element, value[i])
		}
		return plain
	case map[string]any:
		plain := map[string]any{}
		for name, member := range value {
			var part cdc.Type
			if i := (&cdc.Table{Columns: t.Fields}).ColumnIndex(name); i >= 0 {
				part = t.Fields[i].Type
			} else if t.Element != nil {
				part = *t.Element
			}
			plain[name] = withPlainFloats(part, member)
		}
		return plain
	}
	if bits := map[cdc.TypeID]int{cdc.Float: 32, cdc.Double: 64}[t.ID]; bits > 0 && value != nil {
		if f, err := strconv.ParseFloat(fmt.Sprint(value), bits); err == nil {
			return strconv.FormatFloat(f, 'g', -1, bits)
		}
	}
	return value
}
