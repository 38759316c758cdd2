// Package flinksql reads Flink SQL: types, expressions and the statements of a job file. It knows only their
// syntax.
package flinksql

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"sidereal/cdc"
)

// maxTypeDepth is how deep types may nest.
const maxTypeDepth = 14

// ParseColumns reads a config's list, such as "id BIGINT NOT NULL, total DECIMAL(12,2)".
func ParseColumns(text string) ([]cdc.Column, error) {
	r := typeReader{cursor: newCursor(text)}
	columns := r.columns("")
	return columns, withoutPlace(r.finish())
}

// ParseType reads a type, and is the inverse of cdc.Type.String.
func ParseType(text string) (cdc.Type, error) {
	r := typeReader{cursor: newCursor(text)}
	t := r.dataType()
	return t.Type, withoutPlace(r.finish())
}

// withoutPlace is for a text whose lines are not those of its file.
func withoutPlace(err error) error {
	if placed, is := errors.AsType[*Error](err); is {
		return placed.Err
	}
	return err
}

// declaredType reads a type within SQL.
func (c *cursor) declaredType() Type { return typeReader{cursor: c, inSQL: true}.dataType() }

type typeReader struct {
	*cursor
	// inSQL gives TIME and CHAR Flink's defaults, where a config's lose nothing.
	inSQL bool
	// level counts the types that this one is within.
	level int
}

// columns reads a list, and the symbol that closes it. The empty one stands for the end of the text.
func (r typeReader) columns(closing string) []cdc.Column {
	var table cdc.Table
	for !r.atEnd() && !r.sees(closing) {
		at := r.pos()
		if r.sees("PRIMARY", "KEY") {
			r.fail(at, "the key does not belong in the list of columns; give it as `primary_key` (or --key)")
		}
		name := r.columnName()
		if r.err != nil {
			break
		}
		column := r.column(name, closing)
		if table.ColumnIndex(name) >= 0 {
			r.fail(at, "it is listed twice")
		}
		if placed, failed := errors.AsType[*Error](r.err); failed {
			placed.Err = fmt.Errorf("column %s: %w", name, placed.Err)
		}
		table.Columns = append(table.Columns, column)
	}
	if len(table.Columns) == 0 {
		r.fail(r.pos(), "no columns are listed; write them as in: id BIGINT, name STRING")
	} else if closing != "" {
		r.expect(closing)
	}
	return table.Columns
}

func (r typeReader) columnName() string {
	if r.ahead(0).kind == numberToken && !r.inSQL {
		return r.take().text
	}
	return r.name("a column name, in backquotes if it is not a plain word")
}

func (r typeReader) column(name, closing string) cdc.Column {
	t := r.dataType()
	if r.inSQL && r.ahead(0).kind == stringToken {
		r.take() // a field's description
	}
	if !r.accept(",") && !r.sees(closing) && !r.atEnd() {
		r.unexpected("a comma")
	}
	return cdc.Column{Name: name, Type: t.Type, NotNull: t.NotNull && r.level == 0}
}

var typeIDs = map[string]cdc.TypeID{
	"BOOLEAN": cdc.Boolean, "TINYINT": cdc.TinyInt, "SMALLINT": cdc.SmallInt, "INT": cdc.Int, "INTEGER": cdc.Int,
	"BIGINT": cdc.BigInt, "FLOAT": cdc.Float, "DOUBLE": cdc.Double, "DECIMAL": cdc.Decimal, "DEC": cdc.Decimal,
	"NUMERIC": cdc.Decimal, "NUMBER": cdc.Numeric, "STRING": cdc.String, "VARCHAR": cdc.String, "CHAR": cdc.String,
	"JSON": cdc.JSON, "BYTES": cdc.Bytes, "BINARY": cdc.Bytes, "VARBINARY": cdc.Bytes, "DATE": cdc.Date, "TIME": cdc.Time,
	"TIMESTAMP": cdc.Timestamp, "TIMESTAMP_LTZ": cdc.TimestampLTZ, "ARRAY": cdc.Array, "LARGEINT": cdc.LargeInt, "MAP": cdc.Map,
	"ROW": cdc.Row, "STRUCT": cdc.Row, "DATETIME": cdc.Timestamp,
}

func (r typeReader) dataType() (t Type) {
	at, word := r.pos(), strings.ToUpper(r.ahead(0).text)
	if t.ID = typeIDs[word]; t.ID == 0 || r.ahead(0).kind != wordToken {
		r.unexpected("a type (BOOLEAN, TINYINT, SMALLINT, INT, BIGINT, LARGEINT, FLOAT, DOUBLE, DECIMAL(p,s), NUMBER, " +
			"STRING, VARCHAR(n), JSON, BYTES, DATE, TIME(p), TIMESTAMP(p), TIMESTAMP_LTZ(p), ARRAY<type>, MAP<key, value> or ROW<name type, …>)")
		return t
	}
	r.take()
	t.Fixed = word == "CHAR" || word == "BINARY"
	switch t.ID {
	case cdc.Double:
		r.accept("PRECISION")
	case cdc.Decimal:
		t.Precision = 10
		if r.arguments(&t.Precision, &t.Scale); t.Precision < 1 || t.Precision > cdc.MaxDecimalPrecision || t.Scale > t.Precision {
			r.fail(at, "a DECIMAL has 1 to %d digits, which include its scale; NUMBER takes any number, as text", cdc.MaxDecimalPrecision)
		}
	case cdc.String:
		r.length(&t.Precision, t.Fixed)
	case cdc.Bytes:
		r.length(&t.Length, t.Fixed)
	case cdc.Time, cdc.Timestamp, cdc.TimestampLTZ:
		r.temporal(&t.Type, at)
	case cdc.Array, cdc.Map, cdc.Row:
		r.parts(&t.Type)
	}
	if r.sees("UNSIGNED") {
		r.fail(r.pos(), "no type is UNSIGNED; give a wider one, such as DECIMAL(20,0) for a BIGINT, and list a BIGINT under `unsigned`")
	}
	t.NotNull = r.acceptAny("NOT NULL", "NULL") == "NOT NULL"
	return t
}

func (r typeReader) length(into *int, fixed bool) {
	if fixed && r.inSQL {
		*into = 1
	}
	r.arguments(into)
}

func (r typeReader) temporal(t *cdc.Type, at Pos) {
	if t.Precision = 6; t.ID == cdc.Time && r.inSQL {
		t.Precision = 0
	}
	if r.arguments(&t.Precision); t.Precision > 6 {
		r.fail(at, "times have at most 6 fraction digits")
	}
	if !r.accept("WITHOUT", "TIME", "ZONE") && t.ID == cdc.Timestamp && r.accept("WITH", "LOCAL", "TIME", "ZONE") {
		t.ID = cdc.TimestampLTZ
	}
}

// parts reads what stands in angle brackets after the name of a nested type.
func (r typeReader) parts(t *cdc.Type) {
	if r.level++; r.level > maxTypeDepth {
		r.fail(r.pos(), "types nest at most %d deep", maxTypeDepth)
	}
	if t.ID == cdc.Row && r.accept("(") {
		t.Fields = r.columns(")")
		return
	}
	if r.expect("<"); t.ID == cdc.Row {
		t.Fields = r.columns(">")
		return
	}
	if at := r.pos(); t.ID == cdc.Map {
		if t.Key = new(r.dataType().Type); t.Key.Nested() {
			r.fail(at, "a MAP's key cannot be a nested type")
		} else if !r.accept(",") {
			r.unexpected("a comma")
		}
	}
	t.Element = new(r.dataType().Type)
	r.expect(">")
}

// arguments reads numbers in parentheses, if there are any.
func (c *cursor) arguments(into ...*int) {
	if !c.accept("(") {
		return
	}
	for i, argument := range into {
		if i > 0 && !c.accept(",") {
			break
		}
		n, err := strconv.ParseInt(c.ahead(0).text, 10, 32)
		if err != nil || c.ahead(0).kind != numberToken {
			c.unexpected("a number")
		}
		*argument = int(n)
		c.take()
	}
	c.expect(")")
}
