package verify

import (
	"strings"
	"testing"

	"sidereal/cdc"
	"sidereal/cdc/format"
	"sidereal/internal/flinksql"
)

// value is a column of one row, given as a type and JSON with an equals sign between.
func value(t *testing.T, text string) *cdc.Changes {
	t.Helper()
	name, json, _ := strings.Cut(text, "=")
	columns, err := flinksql.ParseColumns("v " + name)
	if err != nil {
		t.Fatal(err)
	}
	decoder := format.Config{Name: "json"}.NewDecoder(func(cdc.SourceTable) (cdc.Route, error) {
		return cdc.Route{Name: "t", Columns: columns, Key: []string{}}, nil
	})
	if err := decoder.Decode(&cdc.Message{Partition: repairPartition, Value: []byte(`{"v":` + json + "}")}); err != nil {
		t.Fatal(text, err)
	}
	return decoder.Flush()[0]
}

func TestValuesCompareAcrossTypes(t *testing.T) {
	// Each has a table's value, the references' that are equal to it, and those that are not.
	for _, c := range [][3]string{
		{`BIGINT=1`, `TINYINT=1|BOOLEAN=true|DECIMAL(5,2)=1.00|NUMBER=1.000|LARGEINT=1|DOUBLE=1.0|STRING="1"`, `INT=10|BOOLEAN=false|NUMBER=1.01|INT=null|STRING="1x"`},
		{`BIGINT=100`, `NUMBER=1e2|DECIMAL(5,1)=100.0`, `INT=1|DECIMAL(5,1)=10.0`},
		{`BIGINT=1000000000000000000`, `DOUBLE=1e18`, `BIGINT=1000000000000000001`},
		{`INT=0`, `DECIMAL(3,2)=0.00|NUMBER=-0.0`, `INT=null|STRING=""`},
		{`DECIMAL(20,4)=-12.5`, `DECIMAL(4,1)=-12.5|FLOAT=-12.5|NUMBER=-12.50000`, `NUMBER=-12.50001|DECIMAL(4,1)=12.5`},
		{`DOUBLE=0.10000000149011612`, `FLOAT=0.1`, `DOUBLE=0.1`},
		{`DOUBLE=0.1`, `DECIMAL(3,2)=0.10|STRING="1.0E-1"`, `FLOAT=0.1|NUMBER=0.1000000000000000000001`},
		{`DOUBLE=9007199254740992`, `BIGINT=9007199254740992`, `BIGINT=9007199254740993`},
		{`DOUBLE=0.0`, `INT=0`, `DOUBLE=-0.0`},
		{`FLOAT=7`, `SMALLINT=7|DOUBLE=7`, `DOUBLE=7.0000001`},
		{`BOOLEAN=true`, `TINYINT=1|STRING="true"`, `TINYINT=2|BOOLEAN=false`},
		{`TIMESTAMP(6)="2024-02-29 10:00:00"`, `TIMESTAMP(0)="2024-02-29 10:00:00"|TIMESTAMP_LTZ(6)="2024-02-29T12:00:00+02:00"|STRING="2024-02-29T10:00"`,
			`TIMESTAMP(6)="2024-02-29 10:00:00.000001"|DATE="2024-02-29"`},
		{`TIMESTAMP(6)="0001-01-01 00:00:00"`, `DATE="0001-01-01"|STRING="00010101"`, `DATE="0001-01-02"`},
		{`DATE="2024-02-29"`, `TIMESTAMP(6)="2024-02-29 00:00:00"|STRING="20240229"`, `TIMESTAMP(6)="2024-02-29 00:00:01"`},
		{`STRING="1.50"`, `STRING="1.50"|DECIMAL(5,3)=1.5|DOUBLE=1.5`, `STRING="1.5"|DECIMAL(5,2)=1.51`},
		{`STRING="a"`, `VARCHAR(1)="a"`, `STRING="A"|STRING="a "|STRING=null`},
		{`STRING=""`, `STRING=""|BYTES=""`, `STRING=null`},
		{`STRING="25:00:10.500000"`, `TIME(6)="25:00:10.5"`, `TIME(6)="25:00:01.5"`},
		{`STRING="2024-02-29 10:00:00.000000Z"`, `TIMESTAMP_LTZ(3)="2024-02-29T10:00:00Z"`, `TIMESTAMP_LTZ(3)="2024-02-29T10:00:00+01:00"`},
		{`STRING="AP8="`, `BYTES="AP8="`, `BYTES="AP4="`},
		{`STRING="[\"AP8=\"]"`, `ARRAY<BYTES>=["AP8="]`, `ARRAY<BYTES>=["AP8=",null]`},
		{`BYTES="AP8="`, `BYTES="AP8="`, `BYTES="AP8A"|BYTES=null`},
		{`JSON={"a": [1, 2.5, {"y": null, "x": "é"}], "b": 100}`, `JSON={"b":1e2,"a":[1.0,2.50,{"x":"\u00e9","y":null}]}|STRING="{\"b\":100,\"a\":[1,2.5,{\"x\":\"é\",\"y\":null}]}"`,
			`JSON={"a":[2.5,1,{"y":null,"x":"é"}],"b":100}|JSON={"a":[1,2.5,{"x":"é"}],"b":100}|JSON={"a":[1,2.5,{"y":null,"x":"é"}],"b":"100"}`},
		{`JSON=[0.1, 1e300, 18446744073709551615, []]`, `JSON=[0.10000000000000001,10E299,18446744073709551615,[ ]]`, `JSON=[0.1,1e300,18446744073709551614,[]]|JSON=[0.1,1e300,18446744073709551615,{}]`},
		{`JSON="null"`, `STRING=" null"`, `JSON=null`},
		{`JSON=[true]`, `ARRAY<BOOLEAN>=[true]`, `JSON=[1]`},
		{`ARRAY<DOUBLE>=[1,null,0.5]`, `ARRAY<FLOAT>=[1,null,0.5]|ARRAY<DECIMAL(3,2)>=[1,null,0.5]`, `ARRAY<DOUBLE>=[1,0.5,null]|ARRAY<DOUBLE>=[1,0,0.5]`},
		{`ARRAY<STRING>=["a,b","null"]`, `ARRAY<STRING>=["a,b","null"]`, `ARRAY<STRING>=["a","b","null"]|ARRAY<STRING>=["a,b",null]`},
		{`ARRAY<INT>=[]`, `ARRAY<STRING>=[]`, `ARRAY<INT>=null|ARRAY<INT>=[null]`},
		{`MAP<BIGINT,DECIMAL(9,3)>={"2":1.5,"10":null}`, `MAP<INT,DECIMAL(3,1)>={"10":null,"2":1.5}`, `MAP<INT,DECIMAL(3,1)>={"2":1.5}|MAP<INT,DECIMAL(3,1)>={"10":1.5,"2":null}`},
		{`ROW<a BIGINT, b TIMESTAMP(6), c INT>={"a":1,"b":"2024-02-29 00:00:00"}`, `ROW<B DATE, A INT>={"A":1,"B":"2024-02-29"}`, `ROW<a INT>={"a":1}|ROW<c INT, b DATE>={"c":1,"b":"2024-02-29"}`},
	} {
		own := value(t, c[0])
		for i, others := range c[1:] {
			for text := range strings.SplitSeq(others, "|") {
				other := value(t, text)
				compared := &table{Result: &Result{}, key: []int{1}, columns: []*column{{Column: own.Table.Columns[0], given: &other.Table.Columns[0].Type}}}
				row, expected := compared.speller(own.Table, own.Record, nil).appendRow(nil, 0, nil), compared.speller(other.Table, other.Record, nil).appendRow(nil, 0, nil)
				differs := false
				if partly := compared.compare(row, expected, func(*column, []byte, []byte) bool { differs = true; return true }); partly || differs != (i == 1) {
					t.Errorf("%s against %s: %q and %q differ: %t, unknown: %t", c[0], text, row, expected, differs, partly)
				}
			}
		}
		// A repair reads the text back.
		column := own.Table.Columns[0]
		text := spell(column.Type, column.Type, own.Record.Column(0))(nil, 0)
		again := value(t, column.Type.String()+"="+string(appendAsJSON(nil, text, column.Type)))
		if got := spell(column.Type, column.Type, again.Record.Column(0))(nil, 0); string(got) != string(text) {
			t.Errorf("%s is spelled %s, and read back as %s", c[0], text, got)
		}
	}
}

func TestNestedColumnsOfAnotherShapeAreNotCompared(t *testing.T) {
	for _, pair := range [][2]string{{"STRING", "ARRAY<INT>"}, {"MAP<INT,INT>", "ARRAY<INT>"}, {"ROW<a INT, b INT>", "ROW<a INT>"}, {"ARRAY<INT>", "ARRAY<ARRAY<INT>>"}} {
		compared := &table{Result: &Result{}, columns: []*column{{Column: value(t, pair[1]+"=null").Table.Columns[0]}}}
		if err := compared.learn(value(t, pair[0]+"=null").Table, false); err != nil || len(compared.NotCompared) != 1 || !compared.columns[0].off || compared.withheld != "v" {
			t.Errorf("%v: %v, %v", pair, compared.NotCompared, err)
		}
	}
}

func TestALongValueIsShownWhereItDiffers(t *testing.T) {
	long := strings.Repeat("é", 5000)
	a, b := cellOf(long+"one"+long), cellOf(long+"two"+long)
	if got := *shown(a, commonPrefix(textOf(a), textOf(b))); !strings.Contains(got, "éone") || len(got) > shownBytes+20 {
		t.Errorf("got %q", got)
	}
}
