package flinksql

import (
	"slices"
	"strings"

	"sidereal/cdc"
)

// filterKeywords are the only words that a filter reserves.
var filterKeywords = strings.Fields("AND OR NOT IS IN BETWEEN NULL TRUE FALSE")

// ParseFilter is ParseExpression for a condition on a table's rows that is typed at a prompt, and is no part of a
// Flink job. A name may also stand in double quotes, a column named like most keywords needs none, and a word may
// follow a number at once.
func ParseFilter(text string, table *cdc.Table) (Expr, error) {
	tokens, err := lexBy(nextFilterToken, text)
	if err != nil {
		return nil, err
	}
	for i, t := range tokens {
		if t.kind == wordToken && tokens[i+1].kind != stringToken && // as in DATE '2024-02-29'
			!slices.Contains(filterKeywords, strings.ToUpper(t.text)) && table.ColumnIndex(t.text) >= 0 {
			tokens[i].kind = quotedToken
		}
	}
	c := &cursor{tokens: tokens}
	e := c.expression()
	return e, c.finish()
}

func nextFilterToken(text string) (kind tokenKind, size int, err error) {
	switch {
	case text[0] == '"':
		size, err = quoted(text, "name")
		return quotedToken, size, err
	case isDigit(rune(text[0])):
		return numberToken, numberSize(text), nil
	}
	return nextToken(text)
}
