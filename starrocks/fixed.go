package starrocks

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"sidereal/cdc"
	"sidereal/internal/celltext"
	"sidereal/internal/exactnum"
	"sidereal/internal/secret"
)

// retyped returns a table with the types in which a fixed target can take its values one by one: a number that may
// not fit is a NUMBER, whose digits are checked, and text for a date or a time is read as one.
func retyped(source *cdc.Table, described *target) *cdc.Table {
	result := source
	for i, column := range source.Columns {
		at := described.column(column.Name)
		if !source.FixedTarget || at < 0 || hasExpression(source, column.Name) || described.columns[at].columnType.holds(column.Type) {
			continue
		}
		to := described.columns[at].columnType
		isNumber := column.Type.IntegerBits() > 0 || slices.Contains([]cdc.TypeID{cdc.LargeInt, cdc.Decimal, cdc.Float, cdc.Double}, column.Type.ID)
		switch {
		case isNumber && to.isExactNumber(), column.Type.ID == cdc.String && to.name == "LARGEINT": // which Flink declares so
			column.Type = cdc.Type{ID: cdc.Numeric}
		case column.Type.ID == cdc.String && (to.name == "DATE" || to.name == "DATETIME"):
			column.Type, _ = to.cdcType()
		default:
			continue
		}
		if result == source {
			result = new(*source)
			result.Columns = slices.Clone(source.Columns)
		}
		result.Columns[i] = column
	}
	return result
}

// isOnlyInput reports whether a column is read by an expression, for which a fixed target need not have it.
func isOnlyInput(table *cdc.Table, column string) bool {
	for _, text := range table.Expressions {
		o, _ := outlineOf(text)
		if !hasExpression(table, column) && slices.ContainsFunc(o.names, func(name string) bool { return strings.EqualFold(name, column) }) {
			return true
		}
	}
	return false
}

// conform returns the rows that the target takes, in the types of the binding's source.
func (b *binding) conform(changes *cdc.Changes) (_ *cdc.Changes, err error) {
	if b.plain {
		if changes, err = changes.NewRows(); err != nil {
			return nil, err
		}
	}
	if b.source == b.declared {
		return changes, nil
	}
	var bad []badRow
	columns := slices.Clone(changes.Record.Columns())
	for i, column := range b.source.Columns {
		from, values := b.declared.Columns[i].Type, columns[i]
		if from.Equal(column.Type) {
			continue
		}
		builder, spell := array.NewBuilder(memory.DefaultAllocator, column.Type.Arrow()), celltext.Plain(from, values)
		var text []byte
		for row, kind := range changes.Kinds {
			if values.IsNull(row) || b.keyed() && kind.Retracts() && !b.columns[i].isKey { // it is not sent
				builder.AppendNull()
			} else if text = spell(text[:0], row); !appendRead(builder, text) {
				builder.AppendNull()
				bad = append(bad, badRow{row, b.columns[i].name, fmt.Errorf("value %.60q is no %s; correct it, or CAST it in the query", secret.Value(text), b.columns[i].columnType)})
			}
		}
		columns[i] = builder.NewArray()
	}
	conformed := *changes
	conformed.Table, conformed.Record = b.source, array.NewRecordBatch(b.source.ArrowSchema(), columns, int64(len(changes.Kinds)))
	return &conformed, b.blame(changes, bad)
}

// appendRead appends a NUMBER, a date or a timestamp, and reports whether the text is exactly that.
func appendRead(builder array.Builder, text []byte) bool {
	if numbers, isNumber := builder.(*array.StringBuilder); isNumber {
		var number exactnum.Number
		if !number.Parse(text) {
			return false
		}
		numbers.Append(string(number.AppendPlain(nil)))
		return true
	}
	for _, layout := range []string{time.DateTime, time.DateOnly, "2006-01-02 15:04", "20060102", "20060102150405"} {
		at, err := time.Parse(layout, strings.Replace(strings.TrimSpace(string(text)), "T", " ", 1))
		if err != nil || at.Nanosecond()%1000 != 0 {
			continue
		}
		switch builder := builder.(type) {
		case *array.TimestampBuilder:
			builder.Append(arrow.Timestamp(at.UnixMicro()))
			return true
		case *array.Date32Builder:
			if at.Equal(at.Truncate(24 * time.Hour)) {
				builder.Append(arrow.Date32(at.Unix() / (24 * 60 * 60)))
				return true
			}
		}
	}
	return false
}
