package starrocks

import (
	"strings"
	"testing"

	"sidereal/cdc"
)

var asInFlink = cdc.Policy{FixedTarget: true, PlainRows: true}

func TestFixedTargetTakesTheValuesThatFitExactly(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ target, source, fits, want, misfit string }{
		{"TINYINT", "INT", "127", "127", "128"},
		{"BIGINT", "DECIMAL(20,0)", `"-9223372036854775808"`, "-9223372036854775808", `"9223372036854775808"`},
		{"LARGEINT", "STRING", `"-170141183460469231731687303715884105727"`, "-170141183460469231731687303715884105727", `"1.5"`},
		{"LARGEINT", "STRING", `"7"`, "7", `"seven"`},
		{"DECIMAL(5,2)", "DECIMAL(38,18)", `"999.5"`, "999.50", `"0.125"`},
		{"DECIMAL(5,2)", "DOUBLE", "1e2", "100.00", "1e3"},
		{"DATE", "STRING", `"2024-02-29"`, "2024-02-29", `"2024-02-29 01:00:00"`},
		{"DATE", "STRING", `"1969-12-31 00:00:00"`, "1969-12-31", `"2023-02-29"`},
		{"DATETIME", "STRING", `"2024-02-29T01:02:03.5"`, "2024-02-29 01:02:03.500000", `"2024-02-29 01:02:03+08:00"`},
		{"VARCHAR(2)", "VARCHAR(9)", `"ab"`, "ab", `"abc"`},
	} {
		t.Run(test.source+" into "+test.target, func(t *testing.T) {
			c := start(t, quickAlters)
			c.createTable("id INT NOT NULL, v " + test.target)
			alters := c.statements("ALTER")
			table := newTable(t, "id BIGINT, v "+test.source, asInFlink, "id")
			c.apply(table, `+I "id":1,"v":`+test.fits, `+I "id":2,"v":null`, `-D "id":3,"v":`+test.misfit)
			wantBlame(t, c.refusal(changesOf(t, table, `-D "id":1`, `+I "id":4,"v":`+test.misfit)), 1, "v")
			wantBlame(t, c.refusal(changesOf(t, table, `-D "id":4294967297`)), 0, "id")
			if c.wantRows("t", "id v", "1|"+test.want, "2|"+null); len(alters()) > 0 {
				t.Errorf("the table was altered: %q", alters())
			}
		})
	}
}

func TestFixedTargetRefusesWhatNeedsAnAlter(t *testing.T) {
	c := start(t, quickAlters)
	c.createTable("id INT NOT NULL, v INT")
	wantSetup(t, c.open(newTable(t, "id INT, w INT", asInFlink, "id")), "ADD COLUMN (`w` INT NULL)", "never alters")
	wantSetup(t, c.open(newTable(t, "id INT, v STRING", asInFlink, "id")), "column v", "never alters")
}

func TestFixedTargetNeedsNoColumnForWhatAnExpressionReads(t *testing.T) {
	c := start(t, quickAlters)
	c.createTable("id INT NOT NULL, doc JSON")
	policy := asInFlink
	policy.Expressions = map[string]string{"doc": "parse_json(raw)"}
	c.apply(newTable(t, "id INT, raw STRING", policy, "id"), `+I "id":1,"raw":"[1]"`)
	c.wantRows("t", "id doc", "1|[1]")
}

func TestTableWithoutPrimaryKeyTakesPlainRows(t *testing.T) {
	for _, key := range []string{"", "id"} {
		c := start(t, quickAlters)
		c.exec("CREATE TABLE shop.t (id INT, v VARCHAR(9) NOT NULL) DUPLICATE KEY (id) DISTRIBUTED BY HASH (id)")
		table := newTable(t, "id INT, v STRING", asInFlink, strings.Fields(key)...)
		c.apply(table, `+I "id":1,"v":"a"`, `-U "id":1,"v":"a"`, `+U "id":1,"v":"b"`)
		c.apply(table, `-D "id":1`)
		wantBlame(t, c.refusal(changesOf(t, table, `+U "id":1`)), 0, "v", "REPLICA IDENTITY FULL")
		c.wantRows("t", "id v", "1|a", "1|b")
		c.wantNothingOpen()
	}
}

func TestAMissingTableOfPlainRowsHasOnlyTheSourcesColumns(t *testing.T) {
	c := start(t, quickAlters)
	table := newTable(t, "weight DOUBLE, name VARCHAR(2), id INT", cdc.Policy{PlainRows: true})
	c.apply(table, `+I "weight":1.5,"name":"longer than declared","id":1`, `+I "weight":null,"name":null,"id":2`, `+I "weight":null,"name":null,"id":2`)
	c.wantRows("t", "id name weight", "1|longer than declared|1.5", "2|"+null+"|"+null, "2|"+null+"|"+null)
	if rows, _ := c.Rows("shop", "t"); len(rows[0]) != 3 {
		t.Errorf("a row has the columns %v", rows[0])
	}
}

func TestPlainRowsAreNotLoadedIntoWhatHasBecomeAChangelog(t *testing.T) {
	c := start(t, quickAlters)
	c.exec("CREATE TABLE shop.t (id INT, v VARCHAR(9)) DUPLICATE KEY (id) DISTRIBUTED BY HASH (id)")
	catalog := c.sink.(*sink).catalog
	p := newPart(changesOf(t, newTable(t, "id INT, v STRING", asInFlink), `-U "id":1,"v":"a"`, `+U "id":1,"v":"b"`))
	must(t, p.plan(t.Context(), catalog))
	c.exec("ALTER TABLE shop.t ADD COLUMN (_cdc_kind VARCHAR(2))")
	_, err := catalog.awaitAlter(t.Context(), "t")
	must(t, err)
	catalog.doubt(t.Context(), "t")
	if err := p.plan(t.Context(), catalog); err == nil || !strings.Contains(err.Error(), "got or lost the column _cdc_kind") {
		t.Errorf("a second try has %d ops for %d rows, and the error %v", len(p.folded.Ops), len(p.changes.Kinds), err)
	}
}
