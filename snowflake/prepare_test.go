package snowflake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"sidereal/cdc"
	"sidereal/cdc/format"
	"sidereal/internal/survey"
)

func TestAbandonedFilesAreRemoved(t *testing.T) {
	a := newAccount(t)
	s := a.open()
	a.prepare(s, "b-1", messages("ORDERS", "1"))
	kept := a.prepare(s, "b-10", messages("ORDERS", "2"))
	must(t, a.open().Abandon(t.Context(), "b-1"))
	deposed := errors.New("another owner")
	if _, err := s.Prepare(t.Context(), &cdc.Batch{
		ID: "b-11", Tables: []*cdc.Changes{messages("ORDERS", "3")}, Confirm: func(context.Context) error { return deposed },
	}); !errors.Is(err, deposed) {
		t.Errorf("a replaced owner's batch gave %v", err)
	}
	a.wantOutcome(s, kept, cdc.Committed)
	a.wantContents("ORDERS", "2")
}

func TestNamesStayText(t *testing.T) {
	a := newAccount(t)
	const schema, table = `it's "my" \schema`, `a'; DROP TABLE "b" --%\é`
	a.exec("CREATE SCHEMA " + quoteName(schema))
	s := a.open(func(c *Config) { c.Schema = schema })
	a.wantOutcome(s, a.prepare(s, "b-1", messages(table, "1")), cdc.Committed)
	if rows, err := a.Exec("SELECT TO_JSON(CONTENT) FROM " + s.config.qualify(table)); err != nil || len(rows) != 1 {
		t.Errorf("the table has %v, %v", rows, err)
	}
}

func TestTablesThatExistAreChecked(t *testing.T) {
	a := newAccount(t)
	s := a.open()
	for i, c := range []struct{ columns, want string }{
		{"METADATA VARIANT", "no column CONTENT"},
		{`METADATA VARIANT, "content" VARIANT`, "no column CONTENT"},
		{"METADATA VARCHAR, CONTENT VARIANT", "make it a VARIANT"},
		{"METADATA VARIANT, CONTENT VARIANT NOT NULL", "tombstone"},
		{"METADATA VARIANT, CONTENT VARIANT, ID NUMBER NOT NULL", "value for column ID"},
	} {
		table := fmt.Sprint("T", i)
		a.exec(fmt.Sprintf("CREATE TABLE %s (%s)", table, c.columns))
		_, err := s.Prepare(t.Context(), &cdc.Batch{ID: "b-1", Tables: []*cdc.Changes{messages(table, "1")}})
		wantSetup(t, err, c.want)
	}
	a.exec("CREATE OR REPLACE TABLE T2 (NOTE VARCHAR, CONTENT VARIANT, METADATA VARIANT NOT NULL)")
	a.wantOutcome(s, a.prepare(s, "b-2", messages("T2", "1")), cdc.Committed)
	a.wantContents("T2", "1")
}

func TestOnlyTheLossOfATableStopsAnIdleSink(t *testing.T) {
	a := newAccount(t)
	s := a.open()
	a.wantOutcome(s, a.prepare(s, "b-1", messages("ORDERS", "1")), cdc.Committed)
	a.exec("DROP PIPE " + a.Pipes()[0])
	a.wantOutcome(s, a.prepare(s, "b-2", messages("ORDERS", "2")), cdc.Committed)
	a.exec("DROP STAGE " + s.config.stageName())
	a.wantOutcome(s, a.prepare(s, "b-3", messages("ORDERS", "3")), cdc.Committed)
	a.wantContents("ORDERS", "1", "2", "3")

	a.exec("CREATE OR REPLACE TABLE ORDERS (METADATA VARIANT, CONTENT VARIANT)")
	_, err := s.Prepare(t.Context(), &cdc.Batch{ID: "b-4", Tables: []*cdc.Changes{messages("ORDERS", "4")}})
	wantSetup(t, err, "Snowflake table DB.PUBLIC.ORDERS was deleted")
	a.identities.Clear() // accept-loss
	a.wantOutcome(s, a.prepare(s, "b-5", messages("ORDERS", "4")), cdc.Committed)
	a.wantContents("ORDERS", "4")
}

func TestEveryRowThatIsTooLargeIsBlamed(t *testing.T) {
	fits := 200 - len(`{"metadata":{"partition":0},"content":}`+"\n")
	good, bad := []string{"", strings.Repeat("1", fits)}, []string{strings.Repeat("1", fits+1), strings.Repeat("2", 500)}
	s, err := New(Config{URL: "http://127.0.0.1:1", MaxRowBytes: 200})
	must(t, err)
	defer s.Close()
	all := slices.Concat(good, bad)
	_, err = s.Prepare(t.Context(), &cdc.Batch{Tables: []*cdc.Changes{messages("ORDERS", all...)}})
	var blamed []string
	for _, part := range err.(interface{ Unwrap() []error }).Unwrap() { //nolint:errorlint // the job looks at each part
		blame, _ := errors.AsType[*cdc.MessageError](part)
		blamed = append(blamed, all[int(blame.Position.Entry)*2+blame.Partition.Number])
	}
	if !slices.Equal(blamed, bad) {
		t.Errorf("blamed are %q; want %q", blamed, bad)
	}
}

func TestLargeSharesAreCut(t *testing.T) {
	rows, err := rowsOf(messages("ORDERS", strings.Repeat("1", 200), "2", "3", "4"))
	must(t, err)
	if got := fmt.Sprint(rows.cut([]int{0, 1, 2, 3}, 2*rows.lineBytes(1))); got != "[[0] [1 2] [3]]" {
		t.Errorf("the files have the rows %s", got)
	}
}

func TestRefusalsNameTheirFix(t *testing.T) {
	a := newAccount(t)
	wantSetup(t, a.newSink(func(c *Config) { c.User = "NOBODY" }).Open(t.Context(), nil, a), "refuses user NOBODY", fingerprint(a.Key))
	wantSetup(t, a.newSink(func(c *Config) { c.Schema = "MISSING" }).Open(t.Context(), nil, a), `"DB"."MISSING"`)
	s := a.open()
	a.Revoke("CREATE PIPE")
	_, err := s.Prepare(t.Context(), &cdc.Batch{ID: "b-1", Tables: []*cdc.Changes{messages("ORDERS", "1")}})
	wantSetup(t, err, "privileges")
	a.Grant("CREATE PIPE")
	a.Revoke("OPERATE")
	a.wantStop(s, a.prepare(s, "b-2", messages("ORDERS", "1")), "default role")
}

func TestATableAndAViewOfOneNameStopTheSecond(t *testing.T) {
	for _, order := range [][2]string{{"ORDERS", "ORDERS_CURRENT"}, {"ORDERS_CURRENT", "ORDERS"}} {
		t.Run(order[0], func(t *testing.T) {
			a := newAccount(t)
			s := a.open(func(c *Config) {
				c.ViewOf = func(string) View { return View{Format: format.Config{Name: "debezium-json"}} }
			})
			a.wantOutcome(s, a.prepare(s, "b-1", messages(order[0], "1")), cdc.Committed)
			_, err := s.Prepare(t.Context(), &cdc.Batch{ID: "b-2", Tables: []*cdc.Changes{messages(order[1], "2")}})
			wantSetup(t, err, "ORDERS_CURRENT", "cannot share a name")
			a.wantContents(order[0], "1")
		})
	}
}

func TestALookChangesNothing(t *testing.T) {
	a := newAccount(t)
	look := func() (r *survey.Report, refused int, err error) {
		r = &survey.Report{Patience: statementTimeout}
		changes := messages("ORDERS", "1", `"`+strings.Repeat("x", DefaultMaxRowBytes)+`"`)
		err = a.newSink().Probe(t.Context(), r).Preview(t.Context(), r, survey.Load{Table: changes.Table, Changes: changes, Refuse: func(*cdc.MessageError) { refused++ }})
		return r, refused, err
	}
	if r, refused, err := look(); err != nil || refused != 1 || len(r.Statements()) != 3 {
		t.Errorf("the look refused %d rows, planned %v, and gave %v", refused, r.Statements(), err)
	}
	for _, statement := range a.Statements() {
		if !strings.HasPrefix(statement, "SHOW ") {
			t.Errorf("the look ran %s", statement)
		}
	}
	a.prepare(a.open(), "b-1", messages("ORDERS", "1"))
	a.Revoke("MONITOR")
	_, _, err := look()
	wantSetup(t, err, "MONITOR")
}
