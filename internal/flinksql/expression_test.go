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
		"a + b * -c - 1.5e3":                                                `(- (+ a (* b (- c))) "1.5e3")`,
		"not a = b or c is not null and d != 'x'":                           `(OR (NOT (= a b)) (AND (NOT (IS NULL c)) (<> d "x")))`,
		"a NOT BETWEEN 1 AND 2 AND b in (1, 2)":                             `(AND (NOT (BETWEEN a "1" "2")) (IN b "1" "2"))`,
		"t.`a``b`[1].c -- note\n || 'it''s'":                                "(|| (FIELD (ITEM t.a`b \"1\") \"c\") \"it's\")",
		"CASE a WHEN 1, 2 THEN b END":                                       `(CASE (IN a "1" "2") b "")`,
		"cast(left(a, 2) /* x */ AS TIME)":                                  `(CAST (LEFT a "2") TIME(0))`,
		"localtime + INTERVAL '1' DAY(3) TO HOUR":                           `(+ (LOCALTIME) "1" DAY-HOUR)`,
		"extract(year from a)":                                              `(EXTRACT YEAR a)`,
		"ceil(a to day) + timestampadd(sql_tsi_day, 1, a)":                  `(+ (CEIL a DAY) (TIMESTAMPADD DAY "1" a))`,
		"trim(a) || trim(leading 'x' from a)":                               `(|| (TRIM BOTH " " a) (TRIM LEADING "x" a))`,
		"position(a in b from 2) in (1)":                                    `(IN (POSITION a b "2") "1")`,
		"json_value(a, '$' returning int null on empty default 1 on error)": `(JSON_VALUE a "$" (CAST "" INT) "" "1")`,
		"json_object(key 'k' value key, key value 1 absent on null)":        `(JSON_OBJECT ABSENT "k" key key "1")`,
		"json_array(null on null)":                                          `(JSON_ARRAY NULL)`,
		"u&'!00e4!!' uescape '!' || 'a'\n  'b'":                             `(|| "ä!" "ab")`,
		"interval -'-1' day":                                                `"1" DAY`,
		"`case`(a) + field(a) + my.udf(a)":                                  "(+ (+ (`CASE` a) (`FIELD` a)) (MY.UDF a))",
	} {
		e, err := ParseExpression(text)
		if err != nil || prefix(e) != want {
			t.Errorf("%s gave %s, %v", text, prefix(e), err)
		} else if again, err := ParseExpression(Format(e)); err != nil || prefix(again) != want {
			t.Errorf("%s is written as %s, which gave %s, %v", text, Format(e), prefix(again), err)
		}
	}
}

func TestParseExpressionNamesThePlace(t *testing.T) {
	for text, want := range map[string]string{
		"'ä' ||\r\n  'ö' +":                   "line 2, column 8: expected an expression at the end",
		"a = 'b":                              "line 1, column 5: the string that starts here has no closing '",
		`a = "b"`:                             "'single quotes'",
		"sum(a) filter (where b)":             "column 1: SUM is an aggregate",
		"lag(a) over (order by b)":            "column 1: OVER is a window",
		`U&'\D83D'`:                           "half of a surrogate pair",
		`U&'\12'`:                             "four hexadecimal digits",
		"cast(a as interval day)":             "column 11: no column holds an INTERVAL",
		"cast(a as raw('c', 's'))":            "use BYTES",
		"cast(a as timestamp with time zone)": "WITH LOCAL TIME ZONE",
		"cast(a as int array multiset)":       "key cannot be a nested type",
		"cast(a as int" + strings.Repeat(" array", 1e5): "types nest at most",
		strings.Repeat("position(", 1e5):                "nests more than 200",
		"1 + count(*)":                                  "column 5: COUNT is an aggregate",
		"a IN (SELECT b FROM c)":                        "column 7: a subquery",
		strings.Repeat("(", 1e5):                        "nests more than 200",
		strings.Repeat("1+", 1e5):                       "nests more than 200",
		strings.Repeat("NOT - ", 1e5):                   "expected an expression",
	} {
		if _, err := ParseExpression(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s gave %v, want %q", text, err, want)
		}
	}
}

func TestDeclaredTypes(t *testing.T) {
	for text, want := range map[string]string{
		"int not null array array":          "ARRAY<ARRAY<INT NOT NULL>>",
		"multiset<char(2)>":                 "MAP<CHAR(2), INT>",
		"string multiset not null":          "MAP<STRING, INT> NOT NULL",
		"character varying(3)":              "VARCHAR(3)",
		"varchar(2147483647)":               "STRING",
		"varbinary(2147483647)":             "BYTES",
		"binary varying(4)":                 "VARBINARY(4)",
		"timestamp(7) with local time zone": "TIMESTAMP_LTZ(9)",
		"row(`a b` time 'when', c binary)":  "ROW<`a b` TIME(0), c BINARY(1)>",
	} {
		if e, err := ParseExpression("CAST(a AS " + text + ")"); err != nil || Format(e) != "CAST(a AS "+want+")" {
			t.Errorf("%s gave %s, %v", text, Format(e), err)
		}
	}
}

func TestParseSelectList(t *testing.T) {
	items, err := ParseSelectList("*, t.*, a * 2 AS b, c d")
	if err != nil || len(items) != 4 || items[0].Value != nil || items[1].Table[0] != "t" || items[2].Alias != "b" || items[3].Alias != "d" {
		t.Errorf("got %v, %v", items, err)
	}
}

func TestCasesWithinTheOperandOfACaseHaveALimit(t *testing.T) {
	nested := func(depth int) string {
		return strings.Repeat("CASE ", depth) + "a" + strings.Repeat(" WHEN 1 THEN 2 WHEN 2 THEN 1 END", depth)
	}
	if _, err := ParseExpression(nested(10)); err != nil {
		t.Error(err)
	}
	if _, err := ParseExpression(nested(60)); err == nil || !strings.Contains(err.Error(), "which is the limit") {
		t.Errorf("got %v", err)
	}
}
