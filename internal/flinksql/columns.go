// Package flinksql reads the parts of Flink SQL that configs use.
package flinksql

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"sidereal/cdc"
)

// maxArrayDepth is how deep ARRAY types may nest.
const maxArrayDepth = 14

// token is a backquoted name, a word, or any other single character.
var token = regexp.MustCompile("`(?:[^`]|``)*`|[\\pL\\pN_$]+|\\S")

type parser struct{ tokens []string }

func (p *parser) peek() string {
	if len(p.tokens) == 0 {
		return ""
	}
	return p.tokens[0]
}

func (p *parser) next() string {
	t := p.peek()
	p.tokens = p.tokens[min(1, len(p.tokens)):]
	return t
}

// accept consumes the words if they come next, in any letter case.
func (p *parser) accept(words ...string) bool {
	for i, word := range words {
		if i >= len(p.tokens) || !strings.EqualFold(p.tokens[i], word) {
			return false
		}
	}
	p.tokens = p.tokens[len(words):]
	return true
}

func (p *parser) unexpected(wanted string) error {
	if p.peek() == "" {
		return fmt.Errorf("expected %s at the end", wanted)
	}
	return fmt.Errorf("expected %s, found %q", wanted, p.peek())
}

// ParseColumns reads a list such as "id BIGINT NOT NULL, total DECIMAL(12,2)".
func ParseColumns(text string) ([]cdc.Column, error) {
	p := &parser{token.FindAllString(text, -1)}
	var table cdc.Table
	for p.peek() != "" {
		if p.accept("PRIMARY", "KEY") {
			return nil, errors.New("the key does not belong in the list of columns; give it as `primary_key` (or --key)")
		}
		name := p.peek()
		if len(name) > 2 && name[0] == '`' {
			name = strings.ReplaceAll(name[1:len(name)-1], "``", "`")
		} else if strings.ContainsAny(name, "`,()<>\"'") {
			return nil, p.unexpected("a column name, in backquotes if it is not a plain word")
		}
		p.next()
		column, err := p.column(name)
		if err == nil && table.ColumnIndex(name) >= 0 {
			err = errors.New("it is listed twice")
		}
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", name, err)
		}
		table.Columns = append(table.Columns, column)
	}
	if len(table.Columns) == 0 {
		return nil, errors.New("no columns are listed; write them as in: id BIGINT, name STRING")
	}
	return table.Columns, nil
}

func (p *parser) column(name string) (column cdc.Column, err error) {
	column.Name = name
	if column.Type, err = p.dataType(0); err != nil {
		return column, err
	}
	if column.NotNull = p.accept("NOT", "NULL"); !column.NotNull {
		p.accept("NULL")
	}
	if !p.accept(",") && p.peek() != "" {
		return column, p.unexpected("a comma")
	}
	return column, nil
}

var typeIDs = map[string]cdc.TypeID{
	"BOOLEAN": cdc.Boolean, "TINYINT": cdc.TinyInt, "SMALLINT": cdc.SmallInt, "INT": cdc.Int, "INTEGER": cdc.Int,
	"BIGINT": cdc.BigInt, "FLOAT": cdc.Float, "DOUBLE": cdc.Double, "DECIMAL": cdc.Decimal, "DEC": cdc.Decimal,
	"NUMERIC": cdc.Decimal, "NUMBER": cdc.Numeric, "STRING": cdc.String, "VARCHAR": cdc.String, "CHAR": cdc.String,
	"JSON": cdc.JSON, "BYTES": cdc.Bytes, "BINARY": cdc.Bytes, "VARBINARY": cdc.Bytes, "DATE": cdc.Date, "TIME": cdc.Time,
	"TIMESTAMP": cdc.Timestamp, "TIMESTAMP_LTZ": cdc.TimestampLTZ, "ARRAY": cdc.Array,
}

func (p *parser) dataType(depth int) (t cdc.Type, err error) {
	if t.ID = typeIDs[strings.ToUpper(p.peek())]; t.ID == 0 {
		return t, p.unexpected("a type (BOOLEAN, TINYINT, SMALLINT, INT, BIGINT, FLOAT, DOUBLE, DECIMAL(p,s), NUMBER, " +
			"STRING, VARCHAR(n), JSON, BYTES, DATE, TIME(p), TIMESTAMP(p), TIMESTAMP_LTZ(p) or ARRAY<type>)")
	}
	p.next()
	switch t.ID {
	case cdc.Double:
		p.accept("PRECISION")
	case cdc.Decimal:
		t.Precision = 10
		if err = p.arguments(&t.Precision, &t.Scale); err == nil && (t.Precision < 1 || t.Precision > cdc.MaxDecimalPrecision || t.Scale > t.Precision) {
			err = fmt.Errorf("a DECIMAL has 1 to %d digits, which include its scale; NUMBER takes any number, as text", cdc.MaxDecimalPrecision)
		}
	case cdc.String:
		err = p.arguments(&t.Precision)
	case cdc.Bytes:
		err = p.arguments(new(int))
	case cdc.Time, cdc.Timestamp, cdc.TimestampLTZ:
		t.Precision = 6
		if err = p.arguments(&t.Precision); t.Precision > 6 {
			err = errors.New("times have at most 6 fraction digits")
		}
		if !p.accept("WITHOUT", "TIME", "ZONE") && t.ID == cdc.Timestamp && p.accept("WITH", "LOCAL", "TIME", "ZONE") {
			t.ID = cdc.TimestampLTZ
		}
	case cdc.Array:
		t.Element, err = p.element(depth + 1)
	}
	return t, err
}

func (p *parser) element(depth int) (*cdc.Type, error) {
	if depth > maxArrayDepth {
		return nil, fmt.Errorf("arrays nest at most %d deep", maxArrayDepth)
	}
	if !p.accept("<") {
		return nil, p.unexpected("<")
	}
	element, err := p.dataType(depth)
	if err == nil && !p.accept(">") {
		err = p.unexpected(">")
	}
	return &element, err
}

// arguments reads numbers in parentheses, if there are any.
func (p *parser) arguments(into ...*int) error {
	if !p.accept("(") {
		return nil
	}
	for i, argument := range into {
		if i > 0 && !p.accept(",") {
			break
		}
		n, err := strconv.ParseInt(p.peek(), 10, 32)
		if err != nil {
			return p.unexpected("a number")
		}
		*argument = int(n)
		p.next()
	}
	if !p.accept(")") {
		return p.unexpected(")")
	}
	return nil
}
