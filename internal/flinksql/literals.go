package flinksql

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
)

var typedLiterals = map[string]LiteralKind{
	"X": BytesLiteral, "DATE": DateLiteral, "TIME": TimeLiteral, "TIMESTAMP": TimestampLiteral, "INTERVAL": IntervalLiteral,
	"N": StringLiteral, "_UTF8": StringLiteral, "_UTF16": StringLiteral,
}

// literal returns nil if something else comes next.
func (c *cursor) literal() *Literal {
	token := c.ahead(0)
	l, word := &Literal{Pos: token.Pos, Text: token.text}, strings.ToUpper(token.text)
	negative := false
	switch {
	case token.kind == numberToken:
		l.Kind = NumberLiteral
	case token.kind == stringToken:
		l.Kind = StringLiteral
	case token.kind != wordToken:
		return nil
	case word == "NULL":
		l.Kind, l.Text = NullLiteral, ""
	case word == "TRUE" || word == "FALSE" || word == "UNKNOWN":
		l.Kind, l.Text = BooleanLiteral, word
	case typedLiterals[word] != 0 && c.ahead(1).kind == stringToken:
		c.take()
		l.Kind, l.Text = typedLiterals[word], c.ahead(0).text
	case c.ahead(2).kind == stringToken && c.accept("U", "&"):
		return c.unicodeLiteral(token.Pos)
	case c.ahead(2).kind == stringToken && (c.sees("INTERVAL", "-") || c.sees("INTERVAL", "+")):
		c.take()
		negative = c.take().text == "-"
		l.Kind, l.Text = IntervalLiteral, c.ahead(0).text
	default:
		return nil
	}
	if l.Kind == StringLiteral {
		l.Text = c.continuedString()
	} else {
		c.take()
	}
	if negative {
		l.Text = strings.NewReplacer("--", "", "-+", "-").Replace("-" + strings.TrimSpace(l.Text))
	}
	for more := l.Kind == IntervalLiteral; more; more = len(l.Units) == 1 && c.accept("TO") {
		l.Units = append(l.Units, strings.TrimSuffix(strings.ToUpper(c.name("a unit, such as DAY")), "S"))
		c.arguments(new(int), new(int))
	}
	return l
}

// continuedString takes a string, and those that follow it on lines of their own.
func (c *cursor) continuedString() string {
	last := c.take()
	parts := []string{last.text}
	for c.ahead(0).kind == stringToken && c.pos().Line > last.after(last.text).Line {
		last = c.take()
		parts = append(parts, last.text)
	}
	return strings.Join(parts, "")
}

// unicodeLiteral reads what follows U&. An escape is four hexadecimal digits of UTF-16.
func (c *cursor) unicodeLiteral(at Pos) *Literal {
	rest, escape := c.continuedString(), `\`
	if c.accept("UESCAPE") {
		if c.ahead(0).kind != stringToken || len([]rune(c.ahead(0).text)) != 1 {
			c.unexpected("one character in quotes")
			return &Literal{Pos: at, Kind: StringLiteral}
		}
		escape = c.take().text
	}
	var units []uint16
	for escaped := true; escaped; {
		var plain string
		plain, rest, escaped = strings.Cut(rest, escape)
		units = append(units, utf16.Encode([]rune(plain))...)
		if after, doubled := strings.CutPrefix(rest, escape); doubled {
			units, rest = append(units, utf16.Encode([]rune(escape))...), after
		} else if unit, err := strconv.ParseUint(rest[:min(4, len(rest))], 16, 16); err == nil && len(rest) >= 4 {
			units, rest = append(units, uint16(unit)), rest[4:]
		} else if escaped {
			c.fail(at, "in a U& string, %s is followed by four hexadecimal digits, or by itself", escape)
		}
	}
	text := utf16.Decode(units)
	if !slices.Equal(utf16.Encode(text), units) {
		c.fail(at, "this U& string has half of a surrogate pair")
	}
	return &Literal{Pos: at, Kind: StringLiteral, Text: string(text)}
}
