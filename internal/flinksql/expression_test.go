package flinksql

import (
	"fmt"
	"strings"
	"testing"
)

// prefix writes a tree with each operator before its operands.
func prefix(e Expr) string {
	switch e := e.(type) {
	case *Literal:
		return strings.TrimSpace(fmt.Sprintf("%q %s", e.Text, strings.Join(e.Units, "-")))
	case *Name:
		return strings.Join(e.Parts, ".")
	case *Cast:
		return fmt.Sprintf("(CAST %s %s)", prefix(e.Value), e.To)
	case *Call:
		text := "(" + e.Name
		for _, arg := range e.Args {
			text += " " + prefix(arg)
		}
		return text + ")"
	}
	return e.(*Keyword).Text
}

func TestParseExpression(t *testing.T) {
	for text, want := range map[string]string{
		"a + b * -c - 1.5e3":                      `(- (+ a (* b (- c))) "1.5e3")`,
		"not a = b or c is not null and d != 'x'": `(OR (NOT (= a b)) (AND (NOT (IS NULL c)) (<> d "x")))`,
		"a NOT BETWEEN 1 AND 2 AND b in (1, 2)":   `(AND (NOT (BETWEEN a "1" "2")) (IN b "1" "2"))`,
		"t.`a``b`[1].c -- note\n || 'it''s'":      "(|| (FIELD (ITEM t.a`b \"1\") \"c\") \"it's\")",
		"CASE a WHEN 1, 2 THEN b END":             `(CASE (IN a "1" "2") b "")`,
		"cast(left(a, 2) /* x */ AS TIME)":        `(CAST (LEFT a "2") TIME(0))`,
		"localtime + INTERVAL '1' DAY(3) TO HOUR": `(+ (LOCALTIME) "1" DAY-HOUR)`,
	} {
		if e, err := ParseExpression(text); err != nil || prefix(e) != want {
			t.Errorf("%s gave %s, %v", text, prefix(e), err)
		}
	}
}

func TestParseExpressionNamesThePlace(t *testing.T) {
	for text, want := range map[string]string{
		"'ä' ||\r\n  'ö' +":           "line 2, column 8: expected an expression at the end",
		"a = 'b":                      "line 1, column 5: the string that starts here has no closing '",
		`a = "b"`:                     "'single quotes'",
		"1 + count(*)":                "column 5: COUNT is an aggregate",
		"a IN (SELECT b FROM c)":      "column 7: a subquery",
		strings.Repeat("(", 1e5):      "nests more than 200",
		strings.Repeat("1+", 1e5):     "nests more than 200",
		strings.Repeat("NOT - ", 1e5): "expected an expression",
	} {
		if _, err := ParseExpression(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s gave %v, want %q", text, err, want)
		}
	}
}

func TestParseSelectList(t *testing.T) {
	items, err := ParseSelectList("*, t.*, a * 2 AS b, c d")
	if err != nil || len(items) != 4 || items[0].Value != nil || items[1].Table[0] != "t" || items[2].Alias != "b" || items[3].Alias != "d" {
		t.Errorf("got %v, %v", items, err)
	}
}
