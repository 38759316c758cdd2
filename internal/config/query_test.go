package config

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
)

// withRule replaces the sample's key and columns, from line 11 on.
func withRule(settings string) string {
	return edit("primary_key: [id]\n    columns: id BIGINT, total DECIMAL(12,2)", strings.ReplaceAll(settings, "\n", "\n    "))
}

func TestAQueryDeclaresItsTarget(t *testing.T) {
	const source = "columns: id BIGINT, total DECIMAL(12,2), at TIMESTAMP_LTZ(3)\n"
	for settings, want := range map[string]string{
		"source_key: id\nselect: total, id AS k":                                            "[{total DECIMAL(12,2) false} {k BIGINT false}] [1]",
		"primary_key: [k]\nselect: [id AS k, \"COALESCE(total, 0) > 1 AS big\"]":            "[{k BIGINT false} {big BOOLEAN false}] [0]",
		"primary_key: []\nWHERE: |\r\n  id > 1 -- why\r\n  AND total > 0\r\nselect: null":   "[{id BIGINT false} {total DECIMAL(12,2) false} {at TIMESTAMP_LTZ(3) false}] []",
		"primary_key: k\nselect: id, NULL\nresult_columns: k BIGINT NOT NULL, note STRING":  "[{k BIGINT true} {note STRING false}] [0]",
		"primary_key: [id, n]\nunion_all: [{select: \"id, 1 AS n\"}, {select: \"id, id\"}]": "[{id BIGINT false} {n BIGINT false}] [0 1]",
	} {
		p := load(t, withRule(source+settings))
		table, err := p.Tables[0].Query.Check(p.Tables[0].Route)
		if err != nil || fmt.Sprint(table.Columns, table.Key) != want {
			t.Errorf("%s: got %v, %v", settings, table, err)
		}
		if route, _ := p.Tables.Route(cdc.SourceTable{Name: "t"}); route.Derivation.Digest == "" {
			t.Errorf("%s: the route names no query", settings)
		}
	}
}

func TestAReloadCanCompareQueries(t *testing.T) {
	path := write(t, t.TempDir(), "a.yaml", withRule("select: id, total * 2 AS twice\nwhere: total > 0\ntime_zone: Asia/Shanghai\nshared_keys: true"))
	first, err := Load(path)
	second, _ := Load(path)
	if err != nil || !reflect.DeepEqual(first, second) {
		t.Fatalf("two readings differ: %v", err)
	}
	if q := first[0].Tables[0].Query; q.Options.Zone.String() != "Asia/Shanghai" || !q.Shared || !q.KeyIdentifies {
		t.Errorf("got %+v", q)
	}
}

func TestAQuerysErrorsNameTheLineAndThePlace(t *testing.T) {
	const declared = "columns: id BIGINT, v STRING\n"
	for settings, want := range map[string]string{
		"select: id, v +":                                             "line 11: tables[1].select: at character 8: expected an expression",
		"select: id\nwhere: nosuch(id)":                               "line 12: tables[1].where: at character 1: ",
		"select: id, SUM(v) AS n":                                     "line 11: tables[1].select: at character 5: SUM is an aggregate",
		declared + "where: |\n  id > 0\n  AND w > 0":                  "line 14: tables[1].where: at character 5: ",
		declared + "select:\n  - id\n  - v AND id AS n":               "line 14: tables[1].select[2]: at character ",
		"select: [id, CONCAT(v, 'x', v) AS w]":                        "line 11: tables[1].select[2]: at character 9: expected )",
		"where: id > 0 -- why\n  AND id < 9":                          "line 11: tables[1].where: YAML joins this value's lines",
		"where: ''":                                                   "line 11: tables[1].where: the value is empty",
		"select: []":                                                  "line 11: tables[1].select: the list is empty",
		"select: t.*":                                                 "line 11: tables[1].select: at character 1: there is only one table",
		"select: id AS k\nprimary_key: id":                            "line 11: tables[1].select: at character 1: the key column id is not selected",
		"select: id\nprimary_key: [id, ID]":                           "line 12: tables[1].primary_key: the key names ID twice",
		declared + "select: id\nsource_key: k":                        "line 13: tables[1].source_key: the key column k is not among the columns",
		"source_key: id":                                              "line 11: tables[1].source_key: this is for a query",
		"select: id\nunion_all: [{select: id}]":                       "line 12: tables[1].union_all: each branch has its own",
		"union_all:\n  - select: id\n  - select: id":                  "line 12: tables[1].union_all[1].select: at character 1: several branches",
		"primary_key: []\nunion_all: [{wher: id > 0}]":                "line 12: tables[1].union_all[1].wher: unknown key; did you mean `where`?",
		"rename_columns: {a: b}\n" + "columns: b INT\nselect: b AS a": "`rename_columns` renames a",
	} {
		_, err := Load(write(t, t.TempDir(), "a.yaml", withRule(settings)))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
	for content, want := range map[string]string{
		strings.Replace(withRule("source_key: id\nprimary_key: v\nselect: v"), "debezium-json", "upsert", 1):        "this format has no old rows",
		strings.Replace(withRule("select: id"), "sinks:", "  - {match: other, name: orders, select: v}\nsinks:", 1): "differs in its query",
	} {
		if _, err := Load(write(t, t.TempDir(), "a.yaml", content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAVariableWithinAQueryIsNeverSQL(t *testing.T) {
	t.Setenv("TEXT", "x' OR '1'='1")
	t.Setenv("NUMBER", "-5")
	t.Setenv("WORD", "select")
	t.Setenv("WHOLE", "id > 1 OR id < 0")
	for where, want := range map[string]string{
		"note = '${TEXT}' /* ${UNSET} */": "note = 'x'' OR ''1''=''1'",
		"id -${NUMBER} > ${UNSET:-2}":     "id - -5 > 2",
		"${WORD} = '$${WORD}'":            "`select` = '${WORD}'",
		"${WHOLE}":                        "id > 1 OR id < 0",
	} {
		if got := flinksql.Format(load(t, withRule("where: "+where)).Tables[0].Query.Branches[0].Where); got != want {
			t.Errorf("%s: got %s, want %s", where, got, want)
		}
	}
	if _, err := Parse("a.yaml", []byte(withRule("where: id = 1 AND ${WHOLE}"))); err == nil || !strings.Contains(err.Error(), "never SQL") {
		t.Errorf("SQL in a variable: got %v", err)
	}
}
