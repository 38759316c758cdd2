// Package flinksql reads Flink SQL: types, expressions and the statements of a job file. It knows only their
// syntax.
package flinksql

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"sidereal/cdc"
)

// maxTypeDepth is how deep types may nest.
const maxTypeDepth = 14

// ParseColumns reads a config's list, such as "id BIGINT NOT NULL, total DECIMAL(12,2)".
func ParseColumns(text string) ([]cdc.Column, error) {
	r := typeReader{cursor: newCursor(text)}
	columns, _ := r.columns("")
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
func (r typeReader) columns(closing string) (columns []cdc.Column, types []Type) {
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
		t := r.columnType(closing)
		if table.ColumnIndex(name) >= 0 {
			r.fail(at, "it is listed twice")
		} else if r.inSQL && len(types) == MaxColumns {
			r.fail(at, "a ROW has more than %d fields, which is the limit", MaxColumns)
		}
		if placed, failed := errors.AsType[*Error](r.err); failed {
			placed.Err = fmt.Errorf("column %s: %w", name, placed.Err)
		}
		table.Columns = append(table.Columns, cdc.Column{Name: name, Type: t.Type, NotNull: t.NotNull && r.level == 0})
		types = append(types, t)
	}
	if len(table.Columns) == 0 {
		r.fail(r.pos(), "no columns are listed; write them as in: id BIGINT, name STRING")
	} else if closing != "" {
		r.expect(closing)
	}
	return table.Columns, types
}

func (r typeReader) columnName() string {
	if r.ahead(0).kind == numberToken && !r.inSQL {
		return r.take().text
	}
	return r.name("a column name, in backquotes if it is not a plain word")
}

func (r typeReader) columnType(closing string) Type {
	t := r.dataType()
	if r.inSQL && r.ahead(0).kind == stringToken {
		r.take() // a field's description
	}
	if !r.accept(",") && !r.sees(closing) && !r.atEnd() {
		r.unexpected("a comma")
	}
	return t
}

var typeIDs = map[string]cdc.TypeID{
	"BOOLEAN": cdc.Boolean, "TINYINT": cdc.TinyInt, "SMALLINT": cdc.SmallInt, "INT": cdc.Int, "INTEGER": cdc.Int,
	"BIGINT": cdc.BigInt, "FLOAT": cdc.Float, "DOUBLE": cdc.Double, "DECIMAL": cdc.Decimal, "DEC": cdc.Decimal,
	"NUMERIC": cdc.Decimal, "NUMBER": cdc.Numeric, "STRING": cdc.String, "VARCHAR": cdc.String, "CHAR": cdc.String,
	"JSON": cdc.JSON, "BYTES": cdc.Bytes, "BINARY": cdc.Bytes, "VARBINARY": cdc.Bytes, "DATE": cdc.Date, "TIME": cdc.Time,
	"TIMESTAMP": cdc.Timestamp, "TIMESTAMP_LTZ": cdc.TimestampLTZ, "ARRAY": cdc.Array, "LARGEINT": cdc.LargeInt, "MAP": cdc.Map,
	"ROW": cdc.Row, "STRUCT": cdc.Row, "DATETIME": cdc.Timestamp, "CHARACTER": cdc.String, "REAL": cdc.Float,
	"MULTISET": cdc.Map,
}

// refusedTypes are Flink's others, each with what to declare instead.
var refusedTypes = map[string]string{
	"INTERVAL": "no column holds an INTERVAL; use a BIGINT of milliseconds, or an INT of months",
	"RAW":      "a RAW value is a Java object; use BYTES",
	"NULL":     "no column is of the type NULL; use STRING",
}

// dataType reads a type, and any ARRAY or MULTISET that follows it.
func (r typeReader) dataType() Type {
	for t := r.plainType(); ; {
		// The NULL of JSON_VALUE's NULL ON EMPTY is no part of the type before it.
		t.NotNull = !r.sees("NULL", "ON") && r.acceptAny("NOT NULL", "NULL") == "NOT NULL"
		at := r.pos()
		switch r.acceptAny("ARRAY", "MULTISET") {
		case "ARRAY":
			t = Type{Type: cdc.Type{ID: cdc.Array, Element: new(t.Type)}, Parts: []Type{t}}
		case "MULTISET":
			t = r.mapType(at, t, countType)
		default:
			return t
		}
		if r.level+depth(t) > maxTypeDepth {
			r.fail(at, "types nest at most %d deep", maxTypeDepth)
		}
	}
}

func depth(t Type) (levels int) {
	for _, part := range t.Parts {
		levels = max(levels, 1+depth(part))
	}
	return levels
}

// countType makes a MAP of a MULTISET, which is how Flink's formats write one.
var countType = Type{Type: cdc.Type{ID: cdc.Int}}

func (r typeReader) mapType(at Pos, key, value Type) Type {
	if key.Nested() {
		r.fail(at, "a MAP's key cannot be a nested type")
	}
	return Type{Type: cdc.Type{ID: cdc.Map, Key: &key.Type, Element: &value.Type}, Parts: []Type{key, value}}
}

func (r typeReader) plainType() (t Type) {
	at, word := r.pos(), strings.ToUpper(r.ahead(0).text)
	if why := refusedTypes[word]; why != "" && r.sees(word) {
		r.fail(at, "%s", why)
	}
	if t.ID = typeIDs[word]; t.ID == 0 || r.ahead(0).kind != wordToken {
		r.unexpected("a type (BOOLEAN, TINYINT, SMALLINT, INT, BIGINT, LARGEINT, FLOAT, DOUBLE, DECIMAL(p,s), NUMBER, " +
			"STRING, VARCHAR(n), JSON, BYTES, DATE, TIME(p), TIMESTAMP(p), TIMESTAMP_LTZ(p), ARRAY<type>, MAP<key, value> or ROW<name type, …>)")
		return t
	}
	r.take()
	t.Fixed = (word == "CHAR" || word == "CHARACTER" || word == "BINARY") && !r.accept("VARYING")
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
		r.temporal(&t, at)
	case cdc.Array, cdc.Map, cdc.Row:
		t = r.nestedType(t.ID, word == "MULTISET")
	}
	if r.sees("UNSIGNED") {
		r.fail(r.pos(), "no type is UNSIGNED; give a wider one, such as DECIMAL(20,0) for a BIGINT, and list a BIGINT under `unsigned`")
	}
	return t
}

func (r typeReader) length(into *int, fixed bool) {
	if fixed && r.inSQL {
		*into = 1
	}
	if r.arguments(into); *into == math.MaxInt32 && r.inSQL && !fixed {
		*into = 0 // which is how Flink spells STRING and BYTES
	}
}

func (r typeReader) temporal(t *Type, at Pos) {
	if t.Precision = 6; t.ID == cdc.Time && r.inSQL {
		t.Precision = 0
	}
	if r.arguments(&t.Precision); t.Precision > 6 && t.Precision <= 9 && r.inSQL {
		t.Precision, t.Nanos = 6, true // whatever meets a finer value refuses it
	} else if t.Precision > 6 {
		r.fail(at, "times have at most 6 fraction digits")
	}
	if r.sees("WITH", "TIME", "ZONE") {
		r.fail(r.pos(), "no column keeps a value's time zone; write TIMESTAMP WITH LOCAL TIME ZONE, which is an instant")
	}
	if !r.accept("WITHOUT", "TIME", "ZONE") && t.ID == cdc.Timestamp && r.accept("WITH", "LOCAL", "TIME", "ZONE") {
		t.ID = cdc.TimestampLTZ
	}
}

// nestedType reads what stands in angle brackets after its name.
func (r typeReader) nestedType(id cdc.TypeID, multiset bool) (t Type) {
	if r.level++; r.level > maxTypeDepth {
		r.fail(r.pos(), "types nest at most %d deep", maxTypeDepth)
	}
	if t.ID = id; id == cdc.Row && r.accept("(") {
		t.Fields, t.Parts = r.columns(")")
		return t
	}
	if r.expect("<"); id == cdc.Row {
		t.Fields, t.Parts = r.columns(">")
		return t
	}
	switch at, first := r.pos(), r.dataType(); {
	case id == cdc.Array:
		t.Element, t.Parts = &first.Type, []Type{first}
	case multiset:
		t = r.mapType(at, first, countType)
	case r.accept(","):
		t = r.mapType(at, first, r.dataType())
	default:
		r.unexpected("a comma")
	}
	r.expect(">")
	return t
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
