package seed

import (
	"strings"
	"testing"

	"sidereal/cdc"
	"sidereal/internal/celltext"
	"sidereal/internal/interop/laketest"
)

func TestValuesComeBackInTheLakesTypes(t *testing.T) {
	const refused = "refused"
	for _, c := range []struct{ stored, value, lake, want string }{
		{"TIMESTAMP(6)", `"2024-02-29 12:00:00.5"`, "TIMESTAMP_LTZ(6)", `"2024-02-29 12:00:00.500000Z"`},
		{"TIMESTAMP(6)", `"2024-02-29 00:00:00"`, "DATE", `"2024-02-29"`},
		{"TIMESTAMP(6)", `"2024-02-29 00:00:01"`, "DATE", refused},
		{"TIMESTAMP(6)", `"2024-02-29 00:00:01"`, "STRING", refused},
		{"TIMESTAMP(6)", `"2024-02-29 00:00:01"`, "BIGINT", refused},
		{"DATE", `"2024-02-29"`, "TIMESTAMP(6)", `"2024-02-29 00:00:00.000000"`},
		{"STRING", `"-838:59:59.000001"`, "TIME(6)", `"-838:59:59.000001"`},
		{"STRING", `"2024-02-29 12:00:00.500000Z"`, "TIMESTAMP_LTZ(6)", `"2024-02-29 12:00:00.500000Z"`},
		{"STRING", `"1234"`, "DECIMAL(6,2)", `"1234.00"`},
		{"STRING", `"1234"`, "BYTES", `"1234"`},
		{"STRING", `"0.1"`, "FLOAT", `0.1`},
		{"STRING", `"true"`, "BOOLEAN", `true`},
		{"STRING", `"123456789012345678901234567890123456789012.50"`, "NUMBER", `"123456789012345678901234567890123456789012.50"`},
		{"STRING", `"[\"AQI=\",null]"`, "ARRAY<BYTES>", `["AQI=",null]`},
		{"STRING", `"{\"a\":1}"`, "JSON", `"{\"a\":1}"`},
		{"STRING", `"no number"`, "INT", refused},
		{"JSON", `"{\"a\":1}"`, "STRING", `"{\"a\":1}"`},
		{"LARGEINT", `"18446744073709551615"`, "DECIMAL(20,0)", `"18446744073709551615"`},
		{"DECIMAL(20,4)", `"1234.5000"`, "DECIMAL(6,2)", `"1234.50"`},
		{"DECIMAL(20,4)", `"1.2345"`, "DECIMAL(6,2)", refused},
		{"TINYINT", `1`, "BOOLEAN", `true`},
		{"BIGINT", `7`, "INT", `7`},
		{"BIGINT", `3000000000`, "INT", refused},
		{"DOUBLE", `9007199254740992`, "BIGINT", `9007199254740992`},
		{"DOUBLE", `1.5`, "BIGINT", refused},
		{"DOUBLE", `0.10000000149011612`, "FLOAT", `0.1`},
		{"DOUBLE", `0.1`, "FLOAT", refused},
		{"ARRAY<TIMESTAMP(6)>", `["2024-02-29 12:00:00",null]`, "ARRAY<TIMESTAMP_LTZ(6)>", `["2024-02-29 12:00:00.000000Z",null]`},
		{"MAP<STRING, STRING>", `[{"key":"a","value":"01:02:03.000000"}]`, "MAP<STRING, TIME(6)>", `{"a":"01:02:03.000000"}`},
		{"ROW<a BIGINT, b STRING>", `{"a":1,"b":"x"}`, "ROW<b STRING, a INT>", `{"b":"x","a":1}`},
	} {
		stored, known := laketest.Shape(t, "id BIGINT, v "+c.stored), laketest.Shape(t, "id BIGINT, v "+c.lake)
		got := refused
		m, err := (&table{known: known}).mapFrom(stored)
		if err == nil {
			record, _, failure := m.convert(laketest.Record(t, stored, `{"id":1}`, `{"id":2,"v":`+c.value+`}`))
			if err = failure; err == nil {
				spell := celltext.JSON(known.Columns[1].Type, record.Column(1))
				got = strings.TrimPrefix(string(spell(spell(nil, 0), 1)), "null")
			}
		}
		if got != c.want {
			t.Errorf("%s %s as %s is %s, want %s; error %v", c.stored, c.value, c.lake, got, c.want, err)
		}
	}
}

func TestTheMirrorGetsTheSourcesColumnsAndKey(t *testing.T) {
	stored := laketest.Shape(t, "ID BIGINT, sparse STRING, secret STRING, v STRING")
	stored.Columns = append(stored.Columns, cdc.Column{Name: "_cdc_deleted", Type: cdc.Type{ID: cdc.Boolean}})
	known := laketest.Shape(t, "v STRING, id INT, newer INT")
	source := &table{known: known, route: cdc.Route{Excludes: func(name string) bool { return name == "secret" }}}
	if _, err := source.mapFrom(stored); err == nil || !strings.Contains(err.Error(), "the key (ID) in StarRocks, and (v) in the lake") {
		t.Errorf("with another key: %v", err)
	}
	known.Key = []int{1}
	for declared, want := range map[bool]string{false: "v id sparse", true: "v id"} {
		source.declared = declared
		m, err := source.mapFrom(stored)
		laketest.Must(t, err)
		var names []string
		for _, column := range m.mirror.Columns {
			names = append(names, column.Name)
		}
		if got := strings.Join(names, " "); got != want || m.mirror.Key[0] != 1 || m.deleted != 4 {
			t.Errorf("declared %v: columns %s, key %v, deleted %d; want %s", declared, got, m.mirror.Key, m.deleted, want)
		}
	}
}
