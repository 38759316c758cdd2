package job

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
	"sidereal/internal/transform"
)

// query has the bench run branches of the form "items WHERE condition".
func (b *bench) query(t *testing.T, formatDecoder func(cdc.Router) cdc.Decoder, key []string, branches ...string) {
	q := &transform.Query{Key: key}
	for _, text := range branches {
		items, condition, _ := strings.Cut(text, " WHERE ")
		selected, err := flinksql.ParseSelectList(items)
		must(t, err)
		where, err := flinksql.ParseExpression(condition)
		must(t, err)
		q.Branches = append(q.Branches, transform.Branch{Select: selected, Where: where})
	}
	b.NewDecoder = func(router cdc.Router) cdc.Decoder {
		return transform.NewDecoder(formatDecoder, router, func(cdc.SourceTable) *transform.Query { return q })
	}
}

// stock is a source table whose n may be 0 or too large, and whose v may be no number.
type stock map[int]struct {
	n int
	v string
}

// next returns a message of Canal's that changes a few rows alike.
func (s stock) next(random *rand.Rand) string {
	ids := random.Perm(6)[:1+random.IntN(3)]
	kind, deletes := "INSERT", random.IntN(4) == 0
	_, exist := s[ids[0]+1]
	var data, old []string
	for _, id := range ids {
		id++
		row, exists := s[id]
		if exists != exist {
			continue
		}
		before := rowText(id, row.n, row.v)
		if exists && deletes {
			delete(s, id)
			kind, data = "DELETE", append(data, before)
			continue
		} else if exists {
			kind, old = "UPDATE", append(old, before)
		}
		if !exists || random.IntN(2) == 0 {
			row.n = []int{1, 2, 4, 5, 10, 20, 0, tooLarge}[random.IntN(8)]
		}
		if !exists || random.IntN(2) == 0 {
			row.v = []string{"1", "2", "3", "-1", "-2", "x"}[random.IntN(6)]
		}
		s[id], data = row, append(data, rowText(id, row.n, row.v))
	}
	return fmt.Sprintf(`{"table":"t","type":%q,"data":[%s],"old":[%s]}`, kind, strings.Join(data, ","), strings.Join(old, ","))
}

// Faults in results and in the filter meet messages that do not decode, crashes at every record, and expired loads.
// The mended query keeps other rows of a message than the broken one did.
func TestMendingAQueryAndRetryingGivesItsRows(t *testing.T) {
	loaded := 0
	for seed := range uint64(96) {
		synctest.Test(t, func(t *testing.T) {
			random, b, source := rand.New(rand.NewPCG(seed, 0)), newBench("canal-json", seed&1 == 0), stock{}
			faults, formatDecoder, twoBranches, keepsText := rand.New(rand.NewPCG(seed, 1)), b.NewDecoder, seed&2 == 0, seed&4 == 0
			run := func(part, condition string) {
				branches := []string{"id, " + part + " AS part WHERE " + condition}
				if twoBranches { // whose keys need old rows
					branches = append(branches, "-id, n WHERE n < 5")
				}
				b.query(t, formatDecoder, []string{"id"}, branches...)
			}
			run("100 / n", "CAST(v AS INT) > 0")
			b.Flush.Rows = 1 + random.IntN(12)
			b.source.crashes, b.sink.loses = func() bool { return faults.IntN(25) == 0 }, func() bool { return faults.IntN(5) == 0 }
			for range 25 {
				b.source.publish(source.next(random))
			}
			must(t, b.Run(t.Context()))
			b.mend()
			run("CASE WHEN n = 0 THEN -1 ELSE 100 / n END", fmt.Sprintf("COALESCE(TRY_CAST(v AS INT) > 0, %t)", keepsText))
			texts, err := b.order(t.Context(), Retry, false)
			must(t, err)
			for _, text := range texts {
				if strings.HasPrefix(text, "loaded") {
					loaded++
				} else if !strings.Contains(text, "superseded") && !strings.Contains(text, "discard") {
					t.Fatalf("seed %d: %s", seed, text)
				}
			}
			want := map[string]values{}
			for id, row := range source {
				part := -1
				if row.n != 0 {
					part = 100 / row.n
				}
				if row.v == "x" && keepsText || row.v != "x" && row.v[0] != '-' {
					want[fmt.Sprint(id)] = values{"id": fmt.Sprint(id), "part": fmt.Sprint(part)}
				}
				if twoBranches && row.n < 5 {
					want[fmt.Sprint(-id)] = values{"id": fmt.Sprint(-id), "part": fmt.Sprint(row.n)}
				}
			}
			equal(t, fmt.Sprintf("seed %d: rows after %q", seed, texts), want, b.sink.table())
		})
	}
	if loaded == 0 {
		t.Error("no letter was loaded")
	}
}

// One branch's key is not the old key of another's row, which would hold up every later change to it.
func TestALaterChangeSupersedesAllBranchesOfALetter(t *testing.T) {
	for _, bad := range []int{0, tooLarge} {
		b := newBench("debezium-json", true)
		b.query(t, b.NewDecoder, []string{"id"}, "id, 100 / n AS part WHERE TRUE", "-id, n WHERE TRUE")
		b.source.publish(event("u", rowText(1, 1, "a"), rowText(1, bad, "a"), ""), event("u", rowText(1, 0, "a"), rowText(1, 2, "a"), ""))
		must(t, b.Run(t.Context()))
		_, states := b.Listed(t)
		equal(t, "letters", []string{"0:1:0 superseded"}, states)
		equal(t, "rows", map[string]values{"1": {"id": "1", "part": "50"}, "-1": {"id": "-1", "part": "2"}}, b.sink.table())
	}
}

func TestAFaultStopsItsTopicRightThere(t *testing.T) {
	b := newBench("debezium-json", false)
	b.DeadLetters.Enabled = false
	b.query(t, b.NewDecoder, nil, "id, 100 / n AS part WHERE v <> 'out'")
	b.source.publish(upsert(1, 1, "a"), upsert(2, 0, "out"), upsert(3, 0, "c"), upsert(4, 4, "d"))
	fails(t, b.Run(t.Context()), `message 0:3:0, column "part": line 1, column 9: `)
	equal(t, "rows", map[string]values{"1": {"id": "1", "part": "100"}}, b.sink.table())
}

func TestALetterWhoseKeyFailedNeedsForce(t *testing.T) {
	b := newBench("debezium-json", false)
	formatDecoder := b.NewDecoder
	b.query(t, formatDecoder, []string{"id"}, "CAST(v AS INT) AS id WHERE TRUE")
	b.source.publish(event("c", "null", rowText(1, 1, "x"), ""), event("c", "null", rowText(2, 1, "0"), ""))
	must(t, b.Run(t.Context()))
	ids, states := b.Listed(t)
	equal(t, "letters", []string{"0:1:0 no-key"}, states)
	b.expect(t, Retry, true, ids[0], "it still fails")
	b.query(t, formatDecoder, []string{"id"}, "COALESCE(TRY_CAST(v AS INT), -1) AS id WHERE TRUE")
	b.expect(t, Retry, false, ids[0], "add --force")
	b.expect(t, Retry, true, ids[0], "loaded")
	equal(t, "rows", map[string]values{"-1": {"id": "-1"}, "0": {"id": "0"}}, b.sink.table())
}

func TestAQueryThatDoesNotSuitItsTableMakesNoLetter(t *testing.T) {
	b := newBench("debezium-json", false)
	b.rule.Columns = nil
	b.query(t, b.NewDecoder, nil, "id WHERE n")
	b.source.publish(upsert(1, 1, "a"))
	fails(t, b.Run(t.Context()), "must be BOOLEAN")
	_, states := b.Listed(t)
	equal(t, "letters", []string(nil), states)
}

func TestTheRowsOfAQueryAreDroppedAsRepeats(t *testing.T) {
	at := func(lsn int) string { return fmt.Sprintf(`,"ts_ms":5,"lsn":%d,"sequence":"[\"90\",\"%[1]d\"]"`, lsn) }
	log := []string{event("c", "null", rowText(1, 1, "a"), at(98)), event("u", rowText(1, 1, "a"), rowText(1, 2, "b"), at(99))}
	b := newBench("debezium-json", true)
	b.rule.DropRepeats, b.rule.Metadata = true, []cdc.MetadataColumn{{Name: "m", Field: "message_id"}}
	b.query(t, b.NewDecoder, []string{}, "id, m AS place WHERE n > 0", "-id, m WHERE n > 0")
	b.source.publish(append(log, log...)...)
	must(t, b.Run(t.Context()))
	var got []string
	for _, c := range b.sink.changes {
		got = append(got, fmt.Sprint(c.entry, c.kind))
	}
	equal(t, "changes", []string{"1 +I", "1 +I", "2 -U", "2 -U", "2 +U", "2 +U"}, got)
}

func TestAnUpdateInTwoMessagesIsOneLetterInAllBranches(t *testing.T) {
	for name, bad := range map[string]int{"decoder": tooLarge, "query": 0} {
		t.Run(name, func(t *testing.T) {
			b := newBench("changelog-json", false)
			formatDecoder := b.NewDecoder
			b.query(t, formatDecoder, []string{"id"}, "id, n WHERE TRUE", "-id, 100 / n WHERE TRUE")
			b.source.publish(`{"op":"+I","data":`+rowText(1, 1, "a")+`}`, `{"op":"-U","data":`+rowText(1, 1, "a")+`}`, `{"op":"+U","data":`+rowText(1, bad, "a")+`}`)
			must(t, b.Run(t.Context()))
			equal(t, "rows", map[string]values{"1": {"id": "1", "n": "1"}, "-1": {"id": "-1", "n": "100"}}, b.sink.table())
			ids, _ := b.Listed(t)
			b.mend()
			b.query(t, formatDecoder, []string{"id"}, "id, n WHERE TRUE", "-id, 7 WHERE TRUE")
			b.expect(t, Retry, false, ids[0], "loaded")
			equal(t, "rows", map[string]values{"1": {"id": "1", "n": fmt.Sprint(bad)}, "-1": {"id": "-1", "n": "7"}}, b.sink.table())
		})
	}
}

// The -U of a branch is not next to its +U, and must not pass for a delete that makes the letter needless.
func TestAPartialRowOfABranchSupersedesNoLetter(t *testing.T) {
	b := newBench("changelog-json", false)
	b.rule.PartialUpdate = true
	b.query(t, b.NewDecoder, []string{"id"}, "id, 100 / n AS part, v WHERE TRUE", "-id, n, v WHERE TRUE")
	b.source.publish(`{"op":"+I","data":`+rowText(1, 0, "kept")+`}`, `{"op":"-U","data":{"id":1,"n":0}}`, `{"op":"+U","data":{"id":1,"n":2}}`)
	must(t, b.Run(t.Context()))
	_, states := b.Listed(t)
	equal(t, "letters", []string{"0:1:0 open", "0:3:0 open"}, states)
}

func TestASlowQueryIsNotStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, reports := newBench("debezium-json", false), 0
		b.query(t, b.NewDecoder, nil, "id, n + 1 AS n WHERE v <> 'out'")
		queried := b.NewDecoder
		b.NewDecoder = func(router cdc.Router) cdc.Decoder {
			return queried(func(source cdc.SourceTable) (cdc.Route, error) {
				route, err := router(source)
				report := route.Progress
				route.Progress = func() {
					time.Sleep(time.Minute)
					equal(t, "stuck loops before a report", 1, len(b.Stuck(time.Minute-1)))
					report()
					reports++
					equal(t, "stuck loops", []string(nil), b.Stuck(time.Minute-1))
				}
				return route, err
			})
		}
		b.source.publish(upsert(1, 1, "a"))
		must(t, b.Run(t.Context()))
		if reports == 0 {
			t.Error("the query reported no progress")
		}
	})
}
