package transform_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"sidereal/cdc"
	"sidereal/cdc/format"
	"sidereal/internal/fault"
	"sidereal/internal/transform"
)

var id = []string{"id"}

func mysql(op, before, after string) message { return debezium("mysql", `{"id":1}`, op, before, after) }

func postgres(op, before, after string) message {
	return debezium("postgresql", `{"id":1}`, op, before, after)
}

func keyless(m message) message { return message{value: m.value} }

// flush ends a batch among messages.
var flush = message{key: "flush"}

func decode(decoder cdc.Decoder, messages ...message) (lines []string) {
	for i, m := range append(messages, flush) {
		if m == flush {
			lines = append(lines, spell(decoder.Flush())...)
		} else if err := decoder.Decode(m.at(i + 1)); err != nil {
			lines = append(lines, fmt.Sprintf("refused, set-up %t: %v", fault.IsSetup(err), err))
		}
	}
	return lines
}

func withSchema(fields, row string) message {
	var described []string
	for field := range strings.SplitSeq(fields, ", ") {
		name, wire, _ := strings.Cut(field, " ")
		described = append(described, fmt.Sprintf(`{"field":%q,"type":%q,"optional":true}`, name, wire))
	}
	m := mysql("c", "", row)
	m.value = fmt.Sprintf(`{"schema":{"type":"struct","fields":[{"field":"after","type":"struct","fields":[%s]}]},"payload":%s}`, strings.Join(described, ","), m.value)
	return m
}

func describing(table *cdc.Table) cdc.Target {
	return cdc.Target{Describe: func() (*cdc.Table, error) { return table, nil }}
}

func TestChanges(t *testing.T) {
	declared := cdc.Route{Columns: columns(t, "id INT, n INT, v STRING")}
	with := func(change func(*cdc.Route)) cdc.Route {
		route := declared
		change(&route)
		return route
	}
	adjusted := func(q *transform.Query, change func(*transform.Query)) *transform.Query { change(q); return q }
	identifies := func(q *transform.Query) { q.KeyIdentifies = true }
	const in, stillIn, out, stillOut = `{"id":1,"n":1,"v":"a"}`, `{"id":1,"n":2,"v":"b"}`, `{"id":1,"n":-1,"v":"secret"}`, `{"id":1,"n":-2,"v":"secret"}`
	const invented, toasted = `{"id":1,"n":0,"v":""}`, `{"id":1,"n":3,"v":` + placeholder + `}`
	wholeRows := []message{mysql("c", "", in), mysql("u", in, stillIn), mysql("u", stillIn, out), mysql("u", out, stillOut), mysql("u", stillOut, in), mysql("d", in, "")}
	positive := func() *transform.Query { return parse(t, id, "id, v WHERE n > 0") }

	for name, c := range map[string]struct {
		format   string
		query    *transform.Query
		route    cdc.Route
		messages []message
		want     []string
	}{
		"an update that leaves is a delete, and one that enters an insert": {"", positive(), declared, wholeRows,
			[]string{"1 +I {id:1,v:a}", "2 -U {id:1,v:a}", "2 +U {id:1,v:b}", "3 -D {id:1,v:b}", "5 +I {id:1,v:a}", "6 -D {id:1,v:a}"}},
		"a keyed sink needs no old rows": {"", positive(), with(func(r *cdc.Route) { r.Upsert = true }), wholeRows,
			[]string{"1 +I {id:1,v:a}", "2 +U {id:1,v:b}", "3 -D {id:1,v:null}", "4 -D {id:1,v:null}", "5 +U {id:1,v:a}", "6 -D {id:1,v:null}"}},
		"soft deletes mark no row that was never there": {"", positive(), with(func(r *cdc.Route) { r.Upsert, r.Deletes = true, cdc.SoftDeletes }),
			[]message{mysql("u", out, stillOut), mysql("u", out, out), mysql("d", out, ""), mysql("u", in, out), postgres("u", "", out)},
			[]string{"4 -D {id:1,v:null}", "5 fault…`deletes: soft`…REPLICA IDENTITY FULL"}},
		"the delete of a row outside the filter shows no value": {"", positive(), declared, []message{mysql("d", out, "")}, []string{"1 -D {id:1,v:null}"}},
		"made-up values are not evaluated": {"", parse(t, id, "id, 10 / n AS part, 'x' AS mark WHERE 5 / n > 0"), declared,
			[]message{postgres("d", invented, "")}, []string{"1 -D {id:1,part:null,mark:null}"}},
		"a condition on the key always applies": {"", parse(t, id, "id WHERE n > 0 AND id > 1"), declared,
			[]message{postgres("u", "", out), postgres("d", invented, "")}, nil},
		"a condition on metadata chooses messages": {"", parse(t, id, "id WHERE k <> '-D'"),
			with(func(r *cdc.Route) {
				r.Metadata = []cdc.MetadataColumn{{Name: "k", Field: "kind"}, {Name: "unread", Field: "topic"}}
			}),
			[]message{postgres("u", "", in), postgres("d", invented, "")}, []string{"1 +U {id:1}"}},
		"a clock is not asked about old rows": {"", parse(t, id, "id WHERE NOW() < TIMESTAMP '2000-01-01 00:00:00'"), declared,
			[]message{mysql("c", "", in), mysql("u", in, stillIn), mysql("d", stillIn, "")}, []string{"2 -D {id:1}", "3 -D {id:1}"}},
		"without a filter, a target without a key takes what comes": {"", parse(t, []string{}, "id, n + 1 AS n"), declared,
			[]message{postgres("u", "", in), postgres("d", invented, "")}, []string{"1 +U {id:1,n:2}", "2 -D {id:1,n:null}"}},

		"a key may be widened": {"", parse(t, id, "CAST(id AS BIGINT) AS id WHERE n > 0"), declared, []message{postgres("u", "", out)}, []string{"1 -D {id:1}"}},
		"or made text":         {"", parse(t, id, "CAST(id AS STRING) AS id WHERE n > 0"), cdc.Route{}, []message{postgres("u", "", out)}, []string{"1 -D {id:1}"}},
		"but not cut":          {"", parse(t, id, "CAST(id AS TINYINT) AS id WHERE n > 0"), declared, []message{postgres("u", "", out)}, []string{"1 fault…is not the source's (id)"}},
		"the key may stand for the source's": {"", adjusted(positive(), identifies), declared,
			[]message{keyless(postgres("u", "", out)), keyless(postgres("d", `{"id":1,"n":-1,"v":"default"}`, "")), keyless(mysql("d", out, "")), keyless(mysql("u", out, stillOut))},
			[]string{"1 -D {id:1,v:null}", "2 -D {id:1,v:null}"}},
		"or else it is asked for": {"", positive(), declared, []message{keyless(postgres("u", "", in))},
			[]string{`1 fault in "", keyless false: the update has no old row…source_key…REPLICA IDENTITY FULL`}},
		"a message key of another kind is passed over": {"", positive(), declared, []message{{"7", mysql("u", in, out).value}}, []string{"1 -D {id:1,v:a}"}},
		"a key column may be NULL outside the filter": {"", parse(t, []string{"v"}, "v WHERE v IS NOT NULL"), declared,
			[]message{mysql("c", "", `{"id":1,"n":1}`), mysql("u", `{"id":1,"n":1}`, in)}, []string{"2 +I {v:a}"}},
		"an update in two messages": {"changelog-json", positive(), declared,
			[]message{{value: `{"op":"-U","data":` + in + `}`}, {value: `{"op":"+U","data":` + out + `}`}, {value: `{"op":"+U","data":` + out + `}`}},
			[]string{"1 -D {id:1,v:a}"}},
		"the source's key follows a rename": {"upsert", parse(t, nil, "id AS k, v"), cdc.Route{}, []message{{`{"id":1}`, in}, {key: `{"id":1}`}},
			[]string{"1 +U {k:1,v:a}", "2 -D {k:1,v:null}"}},
		"but is not dropped unasked": {"", parse(t, nil, "id + 1 AS id"), cdc.Route{}, []message{mysql("c", "", in)},
			[]string{"refused, set-up true: …key column id is not selected as it is"}},
		"the target lends its key": {"", parse(t, nil, "id AS k WHERE n > 0"), cdc.Route{Target: describing(&cdc.Table{Columns: columns(t, "k INT"), Key: []int{0}})},
			[]message{keyless(postgres("u", "", out))}, []string{"1 -D {k:1}"}},

		"a result of unchanged values is unchanged": {"", parse(t, id, "id, n, UPPER(v) AS v"), declared, []message{postgres("u", "", toasted)},
			[]string{"1 +U {id:1,n:3,v:null} keeps v"}},
		"even if nothing has told its type": {"", parse(t, id, "id, COALESCE(v, 'none') AS v"), cdc.Route{}, []message{postgres("u", "", toasted)},
			[]string{"1 +U {id:1,v:null} keeps v"}},
		"under a filter its key must have a row": {"", positive(), declared, []message{postgres("u", "", toasted)}, []string{"1 +U {id:1,v:null} keeps v from +0"}},
		"unless it may be NULL": {"", positive(), with(func(r *cdc.Route) { r.NullIfUnavailable = true }), []message{postgres("u", "", toasted)},
			[]string{"1 +U {id:1,v:null} keeps v"}},
		"a row that outlived its delete may be out of date": {"", positive(), with(func(r *cdc.Route) { r.Deletes = cdc.IgnoreDeletes }),
			[]message{postgres("u", "", toasted)}, []string{`1 fault in "v"…unavailable_values: null`}},
		"a new key takes no value that another branch may have made": {"", parse(t, id, "id, v WHERE n > 2", "id, UPPER(v) WHERE n <= 2"), declared,
			[]message{postgres("d", `{"id":2,"n":0,"v":""}`, ""), postgres("c", "", toasted)},
			[]string{"1 -D {id:2,v:null}", "1 -D {id:2,v:null}", `2 fault in "v"…REPLICA IDENTITY FULL`}},
		"but one that its own has": {"", parse(t, []string{"id", "side"}, "id, 1 AS side, v WHERE n > 2", "id, 2, UPPER(v) WHERE n <= 2"), declared,
			[]message{postgres("d", `{"id":2,"n":0,"v":""}`, ""), postgres("c", "", toasted)},
			[]string{"1 -D {id:2,side:1,v:null}", "1 -D {id:2,side:2,v:null}", "2 +I {id:1,side:1,v:null} keeps v from -2"}},
		"a result cannot mix": {"", parse(t, id, "id, CHAR_LENGTH(v) + n AS size"), declared, []message{postgres("u", "", toasted)},
			[]string{`1 fault in "size", keyless false: line 1, column 20: this needs column "v"…REPLICA IDENTITY FULL`}},
		"nor a filter do without, unless it fails anyway": {"", parse(t, id, "id WHERE v <> 'x' AND n < 4"), declared,
			[]message{postgres("u", "", toasted), postgres("u", "", strings.Replace(toasted, "3", "4", 1))}, []string{`1 fault in ""…needs column "v"`, "2 -D {id:1}"}},
		"a placeholder in an old row is no NULL": {"", parse(t, []string{"n"}, "n WHERE v IS NOT NULL"), declared,
			[]message{mysql("c", "", in), postgres("d", toasted, ""), postgres("d", toasted, ""), postgres("d", toasted, "")},
			[]string{"1 +I {n:1}", "2 fault…the old row does not give", "3 fault…", "4 fault…"}},
		"a value that nobody reads is not missed": {"", parse(t, id, "id, n"), declared, []message{postgres("c", "", toasted), mysql("c", "", `{"id":1,"n":1,"v":{}}`)},
			[]string{"1 +I {id:1,n:3}", "2 +I {id:1,n:1}"}},
		"a delete that comes twice lends its values once": {"debezium-flattened", positive(), with(func(r *cdc.Route) { r.Key = id }),
			[]message{{`{"id":2}`, `{"id":2,"__op":"d"}`}, {key: `{"id":2}`}, {`{"id":1}`, `{"__op":"c",` + toasted[1:]}},
			[]string{"1 -D {id:2,v:null}", "2 -D {id:2,v:null}", "3 +I {id:1,v:null} keeps v from -2"}},
		"rows that leave columns out need types": {"json", parse(t, id, "id, n + 1 AS n"), cdc.Route{Policy: cdc.Policy{PartialUpdate: true}},
			[]message{{value: in}}, []string{"refused…give its type under `types`"}},

		"a failed row is a fault, and its correction is none": {"", parse(t, id, "id, 10 / n AS part"), declared,
			[]message{mysql("c", "", `{"id":1,"n":0,"v":"a"}`), mysql("u", `{"id":1,"n":0,"v":"a"}`, in)},
			[]string{`1 fault in "part", keyless false: line 1, column 8: …`, "2 -U {id:1,part:null}", "2 +U {id:1,part:10}"}},
		"a failed key": {"", parse(t, id, "CAST(v AS INT) AS id"), declared, []message{mysql("c", "", in), mysql("c", "", `{"id":1}`)},
			[]string{`1 fault in "id", keyless true` + "…", `2 fault in "id", keyless true…the key column is NULL`}},
		"a row outside the filter does not fail": {"", parse(t, id, "id, CAST(v AS INT) AS i WHERE n > 0 AND CAST(v AS INT) > 0"), declared, []message{mysql("c", "", out)}, nil},
		"NOT NULL": {"", adjusted(parse(t, id, "id, v"), func(q *transform.Query) { q.Columns = columns(t, "id BIGINT, w STRING NOT NULL") }), declared,
			[]message{mysql("c", "", `{"id":1}`), postgres("d", invented, "")}, []string{`1 fault in "w"…NOT NULL`, "2 -D {id:1,w:null}"}},
		"only the keys of a bad message": {"", positive(), with(func(r *cdc.Route) { r.KeysOnly = true }), []message{mysql("c", "", `{"id":1,"n":"bad"}`)},
			[]string{"1 +I {id:1}"}},

		"a star follows added columns": {"", parse(t, id, "*, UPPER(v) AS v"), cdc.Route{},
			[]message{mysql("c", "", `{"id":1,"v":"a"}`), flush, mysql("c", "", in)}, []string{"1 +I {id:1,v:A}", "3 +I {id:1,n:1,v:A}"}},
		"a column may have been NULL so far": {"", parse(t, id, "id, v, COALESCE(n, 7) AS n WHERE gone IS NULL AND (v = 'x' OR n > 0 OR id = 1)"), cdc.Route{},
			[]message{mysql("c", "", `{"id":1,"n":null,"v":null,"gone":null}`)}, []string{"1 +I {id:1,n:7}"}},
		"and is then as it was": {"", parse(t, id, "id WHERE gone IS NULL"), cdc.Route{Target: cdc.Target{Upsert: true}},
			[]message{keyless(mysql("u", `{"id":1,"gone":null,"n":1}`, `{"id":1,"gone":null,"n":2}`))}, []string{"1 +U {id:1}"}},
		"a branch with such a column goes along with the others": {"", parse(t, []string{}, "v", "UPPER(v)"), cdc.Route{},
			[]message{mysql("c", "", `{"v":null}`)}, []string{"1 +I {v:null}", "1 +I {v:null}"}},
		"a mistyped name is no NULL": {"", parse(t, id, "id WHERE m IS NULL"), cdc.Route{}, []message{mysql("c", "", in)},
			[]string{"unfit: the query of table t: line 1, column 1: the messages have no column m…`types`"}},
		"a column with a type may be lacking": {"", parse(t, id, "id WHERE m IS NULL"), cdc.Route{Types: columns(t, "m INT")},
			[]message{withSchema("id int32", `{"id":1}`)}, []string{"1 +I {id:1}"}},
		"types are checked when they change": {"", parse(t, id, "id WHERE n"), cdc.Route{},
			[]message{withSchema("id int32, n boolean", `{"id":1,"n":true}`), flush, withSchema("id int32, n int32", `{"id":1,"n":1}`)},
			[]string{"1 +I {id:1}", "unfit: …must be BOOLEAN, and this is INT"}},
		"the target types what is passed on, and nothing else": {"", parse(t, id, "id, n AS price, CHAR_LENGTH(v) AS v"),
			cdc.Route{Target: describing(&cdc.Table{Columns: columns(t, "id INT, price DOUBLE, v INT")})},
			[]message{mysql("c", "", `{"id":1,"v":"abc"}`)}, []string{"1 +I {id:1,price:null,v:3}"}},
		"a drop waits for a row": {"", parse(t, id, "* WHERE id > 0"), cdc.Route{OnDroppedColumn: cdc.Apply},
			[]message{withSchema("id int32, n int32", `{"id":1,"n":1}`), flush, withSchema("id int32", `{"id":0}`), flush, withSchema("id int32", `{"id":2}`)},
			[]string{"1 +I {id:1,n:1}", "5 +I {id:2}", "drop n"}},
		"a column that is named is not dropped": {"", parse(t, id, "id WHERE n > 0"), cdc.Route{OnDroppedColumn: cdc.Apply},
			[]message{withSchema("id int32, n int32", `{"id":1,"n":1}`), flush, withSchema("id int32", `{"id":2}`)}, []string{"1 +I {id:1}", "unfit: …n…"}},
		"a truncation is one row of NULLs": {"", parse(t, id, "id, 'a' AS v WHERE n > 5", "id, 'b'"), with(func(r *cdc.Route) { r.OnTruncate = cdc.Apply }),
			[]message{mysql("t", "", ""), flush, mysql("c", "", in), mysql("t", "", "")}, []string{"3 +I {id:1,v:b}", "4 -T {id:null,v:null}"}},
		"a first truncation borrows the target's shape": {"", parse(t, []string{"k"}, "id + 1 AS k"),
			cdc.Route{OnTruncate: cdc.Apply, Target: describing(&cdc.Table{Columns: columns(t, "k INT"), Key: []int{0}})},
			[]message{mysql("t", "", "")}, []string{"1 -T {k:null}"}},
		"a shared target is not truncated": {"", adjusted(positive(), func(q *transform.Query) { q.Shared = true }), with(func(r *cdc.Route) { r.OnTruncate = cdc.Apply }),
			[]message{mysql("t", "", "")}, []string{"refused…other sources feed its target too"}},
		"retractions come before additions": {"", parse(t, id, "id, 'high' AS level WHERE n > 1", "id, 'low' WHERE n <= 1"), declared,
			[]message{mysql("u", in, stillIn), postgres("u", "", in)}, []string{"1 -D {id:1,level:low}", "1 +I {id:1,level:high}", "2 +U {id:1,level:low}"}},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := c.query.Check(c.route); err != nil {
				t.Fatal(err)
			}
			if c.format == "" {
				c.format = "debezium-json"
			}
			wantLines(t, decode(newDecoder(c.format, c.query, c.route), c.messages...), c.want...)
		})
	}
}

func TestMergedTablesDeleteNoRowOfEachOther(t *testing.T) {
	from := func(table string, m message) message {
		return message{m.key, strings.Replace(m.value, `"table":"t"`, `"table":"`+table+`"`, 1)}
	}
	const out = `{"id":1,"n":0,"v":"a"}`
	messages := []message{from("a", mysql("u", out, out)), from("b", mysql("c", "", `{"id":1,"n":1}`)), from("a", mysql("u", out, out)), from("a", mysql("d", out, ""))}
	for _, c := range []struct {
		key      []string
		disjoint bool
		want     []string
	}{
		{id, false, []string{"1 -D {id:1,shard:null}", "2 +I {id:1,shard:b}"}},
		{id, true, []string{"1 -D…", "2 +I…", "3 -D…", "4 -D…"}},
		{[]string{"shard", "id"}, false, []string{"1 -D…", "2 +I…", "3 -D {id:1,shard:a}", "4 -D…"}},
	} {
		q := parse(t, c.key, "id, shard WHERE n > 0")
		q.Disjoint = c.disjoint
		wantLines(t, decode(transform.NewDecoder(format.Config{Name: "debezium-json"}.NewDecoder, func(source cdc.SourceTable) (cdc.Route, error) {
			return cdc.Route{Name: "t", Metadata: []cdc.MetadataColumn{{Name: "shard", Field: "table"}}, Target: cdc.Target{Upsert: true, Merged: source.Name == "b"}}, nil
		}, func(cdc.SourceTable) *transform.Query { return q }), messages...), c.want...)
	}
}

func TestRowsKeepTheNumbersOfTheirChanges(t *testing.T) {
	decoder := newDecoder("canal-json", parse(t, []string{"id", "side"}, "id, 1 AS side WHERE n > 0", "id, 2 WHERE n > 1"), cdc.Route{})
	m := message{value: `{"type":"UPDATE","table":"t","pkNames":["id"],"data":[{"id":1,"n":0},{"id":2,"n":2}],"old":[{"n":-1},{"n":1}]}`}
	if err := decoder.Decode(m.at(1)); err != nil {
		t.Fatal(err)
	}
	changes := decoder.Flush()[0]
	var got []string
	for row, kind := range changes.Kinds {
		got = append(got, fmt.Sprint(kind, changes.Numbers[row], changes.Origins[row].Ordinal))
	}
	wantLines(t, got, "-U 1 4", "+U 1 6", "+I 1 7")
}

// spy keeps what a format's decoder has flushed.
type spy struct {
	cdc.Decoder
	flushed []*cdc.Changes
}

func (s *spy) Flush() []*cdc.Changes {
	s.flushed = s.Decoder.Flush()
	return s.flushed
}

func TestAFilterThatKeepsEveryRowCopiesNothing(t *testing.T) {
	q, inner := parse(t, id, "id, v AS w, n + 1 AS m WHERE n > 0"), &spy{}
	decoder := transform.NewDecoder(func(router cdc.Router) cdc.Decoder {
		inner.Decoder = format.Config{Name: "debezium-json"}.NewDecoder(router)
		return inner
	}, func(cdc.SourceTable) (cdc.Route, error) {
		return cdc.Route{Name: "t", Columns: columns(t, "id INT, v STRING, n INT, unread STRING"), Target: cdc.Target{Upsert: true}}, nil
	}, func(cdc.SourceTable) *transform.Query { return q })
	const before, after = `{"id":1,"v":"a","n":1,"unread":"x"}`, `{"id":1,"v":"b","n":2,"unread":"x"}`
	for i, m := range []message{mysql("c", "", before), mysql("u", before, after), mysql("u", after, before), mysql("d", before, "")} {
		if err := decoder.Decode(m.at(i)); err != nil {
			t.Fatal(err)
		}
	}
	out, in := decoder.Flush()[0], inner.flushed[0]
	if len(in.Table.Columns) != 3 || len(in.Kinds) != 4 {
		t.Errorf("%d rows of %v were decoded", len(in.Kinds), in.Table.Columns)
	}
	values := func(c *cdc.Changes, column int) *byte { return &c.Record.Column(column).Data().Buffers()[1].Bytes()[0] }
	if values(out, 0) != values(in, 0) || values(out, 1) != values(in, 1) || &out.Origins[0] != &in.Origins[0] {
		t.Error("values or origins were copied")
	}
}

func TestAColumnThatWasOnlyNullLeavesTheTargetsTypeAlone(t *testing.T) {
	target := &cdc.Table{Columns: columns(t, "id BIGINT, either BOOLEAN")}
	decoder := newDecoder("debezium-json", parse(t, id, "id, COALESCE(a, b) AS either"), cdc.Route{Target: describing(target)})
	if err := decoder.Decode(postgres("d", `{"id":1}`, "").at(1)); err != nil {
		t.Fatal(err)
	}
	wantLines(t, []string{fmt.Sprint(decoder.Flush()[0].Table.Columns)}, fmt.Sprint(target.Columns))
}

func TestASinksOutageIsNoFaultOfTheQuery(t *testing.T) {
	outage := fault.Passing(errors.New("the sink is away"))
	route := cdc.Route{Target: cdc.Target{Describe: func() (*cdc.Table, error) { return nil, outage }}}
	if err := newDecoder("json", parse(t, nil, "id"), route).Decode(message{value: `{"id":1}`}.at(1)); !fault.IsPassing(err) {
		t.Errorf("got %v", err)
	}
}

func TestCheck(t *testing.T) {
	declared := cdc.Route{Columns: columns(t, "id INT NOT NULL, n SMALLINT, v STRING"), Key: id, Metadata: []cdc.MetadataColumn{{Name: "at", Field: "publish_time"}}}
	typed := parse(t, []string{"k"}, "id, NULL")
	typed.Columns = columns(t, "k BIGINT, note STRING")
	starred := parse(t, id, "*")
	starred.Columns = typed.Columns
	for _, c := range []struct {
		query *transform.Query
		route cdc.Route
		want  string
	}{
		{parse(t, nil, "v, id AS k"), declared, "[{v STRING false} {k INT true}] [1]"},
		{parse(t, id, "*, n + 1 AS n"), declared, "[{id INT true} {v STRING false} {at TIMESTAMP_LTZ(3) false} {n INT false}] [0]"},
		{parse(t, []string{}, "n, NULL AS w", "id, v"), declared, "[{n INT false} {w STRING false}] []"},
		{typed, declared, "[{k BIGINT false} {note STRING false}] [0]"},
		{parse(t, nil, "anything WHERE other > 1"), cdc.Route{}, "unknown"},

		{parse(t, id, "id, nosuch(n) AS m"), cdc.Route{}, "line 1, column 5: …NOSUCH…"},
		{parse(t, id, "id, m"), declared, "line 1, column 5: …m…"},
		{parse(t, id, "id, n + 1"), cdc.Route{}, "line 1, column 5: this column has no name…"},
		{parse(t, id, "id, n AS ID"), cdc.Route{}, "line 1, column 5: two columns are named ID…"},
		{parse(t, id, "id, n AS _cdc_n"), cdc.Route{}, "…reserved…"},
		{parse(t, id, "id, NULL AS n"), declared, "…a bare NULL has no type…"},
		{parse(t, id, "id AS k"), cdc.Route{}, "…the key column id is not selected…`source_key`…"},
		{parse(t, nil, "n"), declared, "…the source's key column id is not selected…"},
		{parse(t, id, "UUID() AS id"), declared, "…would differ each time…"},
		{parse(t, id, "id WHERE n"), declared, "…must be BOOLEAN…"},
		{parse(t, nil, "id", "id"), declared, "…set `primary_key`…"},
		{parse(t, id, "id", "id, n"), declared, "…selects 2 columns, and the first 1…"},
		{parse(t, id, "id, n", "id, v"), declared, "…is STRING here, and SMALLINT in an earlier branch…"},
		{parse(t, id, "*, 1 AS a", "1 AS a, *"), cdc.Route{}, "…in different places…"},
		{parse(t, id, strings.Split(strings.Repeat("id;", transform.MaxBranches)+"id", ";")...), declared, "…more than 100 branches…"},
		{starred, cdc.Route{}, "…cannot fill `result_columns`…"},
		{starred, declared, "…selects 4 columns, and the target has 2…"},
	} {
		got := "unknown"
		if table, err := c.query.Check(c.route); err != nil {
			got = err.Error()
		} else if table != nil {
			got = fmt.Sprint(table.Columns, table.Key)
		}
		wantLines(t, []string{got}, c.want)
	}
}

func TestAFormatWithoutOldRowsIsRefusedAtTheStart(t *testing.T) {
	route := cdc.Route{Key: []string{"region", "id"}}
	for _, m := range models {
		q := parse(t, m.key, m.branches...)
		q.Shared = m.shared
		if err := q.CheckWithoutOldRows(route); (err != nil) != m.needsOldRows {
			t.Errorf("%s: got %v", m.name, err)
		}
	}
}

func TestADerivationTellsQueriesApartAndHidesStrings(t *testing.T) {
	const text = "id, MD5(v || 'salt') AS hash WHERE n > 1"
	first := parse(t, id, text).Derivation()
	// Tables have recorded the digest, so it must stay as it is.
	wantLines(t, []string{first.Text, first.Digest}, "SELECT id, MD5(v || '…') AS hash WHERE n > 1", "e3e927892c990ddb")
	if strings.Contains(first.Text, "salt") {
		t.Errorf("the text is %s", first.Text)
	}
	if same := parse(t, nil, "ID AS id,\n md5(v||'salt') `hash` /* why */ WHERE (n>1)").Derivation(); same.Digest != first.Digest {
		t.Errorf("%v differs from %v", same, first)
	}
	zoned := parse(t, id, text)
	zoned.Options.Zone = time.FixedZone("+08:00", 8*3600)
	digests := map[string]bool{first.Digest: true, zoned.Derivation().Digest: true}
	changes := [][2]string{{"salt", "Salt"}, {"hash", "h"}, {"> 1", "> 2"}, {">", ">="}, {" WHERE n > 1", ""}, {"id, ", ""}}
	for _, change := range changes {
		digests[parse(t, id, strings.Replace(text, change[0], change[1], 1)).Derivation().Digest] = true
	}
	if len(digests) != len(changes)+2 {
		t.Errorf("some queries share a digest: %v", digests)
	}
}
