package flinksql

import (
	"fmt"
	"strings"
	"testing"
)

func TestParseColumns(t *testing.T) {
	for text, want := range map[string]string{
		"id integer not null,\n\t`a ``b` Double Precision NULL,": "[{id INT true} {a `b DOUBLE false}]",
		"d DECIMAL, e NUMERIC(12, 2), größe CHAR(3)":             "[{d DECIMAL(10,0) false} {e DECIMAL(12,2) false} {größe VARCHAR(3) false}]",
		"t TIMESTAMP(3) WITH LOCAL TIME ZONE, a ARRAY<TIME>":     "[{t TIMESTAMP_LTZ(3) false} {a ARRAY<TIME(6)> false}]",
	} {
		if got, err := ParseColumns(text); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%s gave %v, %v", text, got, err)
		}
	}
}

func TestParseColumnsSaysWhatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		"":                                   "no columns",
		"id":                                 "expected a type",
		"id INT name STRING":                 `expected a comma, found "name"`,
		"id INT, ID INT":                     "twice",
		`"id" INT`:                           "backquotes",
		"id INT, PRIMARY KEY (id)":           "`primary_key`",
		"d DECIMAL(39,0)":                    "NUMBER",
		"d DECIMAL(2,3)":                     "include its scale",
		"t TIMESTAMP(9)":                     "at most 6",
		"a " + strings.Repeat("ARRAY<", 999): "nest at most",
	} {
		if _, err := ParseColumns(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s gave %v, want %q", text, err, want)
		}
	}
}
