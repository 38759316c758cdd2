package flinksql

import "strings"

// plainTypeNames are those of SeaTunnel's casts that Flink lacks.
var plainTypeNames = map[string]string{"LONG": "BIGINT", "BYTE": "TINYINT"}

// ParsePlainSelect reads SELECT … FROM table [WHERE …] in SeaTunnel's dialect, where only EXTRACT has other than commas
// between its arguments. What the tree means is for the caller to say: it is not Flink's.
func ParsePlainSelect(text string) (*Select, error) {
	c := newCursor(text)
	c.plainCalls = true
	for i, t := range c.tokens {
		if name := plainTypeNames[strings.ToUpper(t.text)]; name != "" && t.kind == wordToken && i > 0 &&
			strings.EqualFold(c.tokens[i-1].text, "AS") && c.tokens[i+1].text == ")" {
			c.tokens[i].text = name
		}
	}
	s := &Select{Pos: c.pos()}
	c.expect("SELECT")
	s.Items = c.selectList()
	c.expect("FROM")
	s.From.Path = Path{c.pos(), []string{c.name("a table")}}
	if c.accept("WHERE") {
		s.Where = c.expression()
	}
	if c.sees("LATERAL") {
		c.fail(c.pos(), "LATERAL VIEW makes several rows of one, which sidereal does not; keep this job in SeaTunnel")
	}
	if c.accept(";"); !c.atEnd() {
		c.unexpected("nothing more than SELECT, FROM with one table's name, and WHERE")
	}
	return s, c.err
}
