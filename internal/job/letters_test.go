package job

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"sidereal/cdc"
	"sidereal/internal/fault"
)

const tooLarge = 100_000 // for the bench's SMALLINT

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, what string, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func fails(t *testing.T, err error, fragment string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), fragment) {
		t.Fatalf("got %v, want %q", err, fragment)
	}
}

// listed returns the ids of the open letters, and each one's position and state.
func (b *bench) Listed(t *testing.T) (ids, states []string) {
	letters, err := b.Letters(t.Context())
	must(t, err)
	for _, letter := range letters {
		ids, states = append(ids, letter.ID), append(states, letter.Position+" "+letter.State)
	}
	return ids, states
}

func (b *bench) expect(t *testing.T, action Action, force bool, id, fragment string) {
	t.Helper()
	texts, err := b.order(t.Context(), action, force, id)
	must(t, err)
	fails(t, errors.New(texts[0]), fragment)
}

// Bad values, partial rows, changes of key and truncations meet crashes at every record, and expired loads.
func TestMendingAndRetryingGivesTheSourceRows(t *testing.T) {
	answers := map[string]int{}
	for seed := range uint64(200) {
		synctest.Test(t, func(t *testing.T) {
			random, b := rand.New(rand.NewPCG(seed, 0)), newBench("debezium-json", seed%2 == 0)
			faults := rand.New(rand.NewPCG(seed, 1))
			b.Flush.Rows, b.sink.refused = 1+random.IntN(12), "bad"
			b.source.crashes, b.sink.loses = func() bool { return faults.IntN(25) == 0 }, func() bool { return faults.IntN(5) == 0 }
			rows := map[string]values{}
			for step := range 40 {
				b.source.publish(nextMessage(random, rows, step))
				if random.IntN(15) == 0 {
					must(t, b.Run(t.Context()))
					_, err := b.order(t.Context(), Retry, false) // too early, but for those that only wait for another
					must(t, err)
				}
			}
			must(t, b.Run(t.Context()))
			b.mend()
			texts, err := b.order(t.Context(), Retry, false)
			must(t, err)
			for _, text := range texts {
				answers[strings.TrimRight(text, "0123456789:() of")]++
			}
			_, open := b.Listed(t)
			equal(t, fmt.Sprintf("seed %d: open letters after %q", seed, texts), []string(nil), open)
			equal(t, fmt.Sprint("seed ", seed, ": rows"), rows, b.sink.table())
			seen := map[string]bool{}
			for _, c := range b.sink.changes {
				if id := fmt.Sprint(c.entry, c.kind); seen[id] {
					t.Fatalf("seed %d: %s was loaded twice", seed, id)
				} else {
					seen[id] = true
				}
			}
		})
	}
	if t.Log(answers); len(answers) != 3 {
		t.Errorf("want letters that are loaded, superseded, and partly so")
	}
}

// nextMessage changes the rows of a source table.
func nextMessage(random *rand.Rand, rows map[string]values, step int) string {
	id, other := fmt.Sprint(random.IntN(5)), fmt.Sprint(random.IntN(5))
	row := values{"id": id, "n": fmt.Sprint(step), "v": fmt.Sprint("v", step)}
	switch random.IntN(8) {
	case 0:
		row["n"] = fmt.Sprint(tooLarge + step)
	case 1:
		row["v"] += "bad"
	}
	old, sent := maps.Clone(rows[id]), row["v"]
	if old != nil && random.IntN(3) == 0 {
		row["v"], sent = old["v"], toasted
	}
	switch choice := random.IntN(40); {
	case choice == 0:
		clear(rows)
		return event("t", "null", "null", "")
	case old == nil:
		rows[id] = row
		return event("c", "null", rowText(id, row["n"], sent), "")
	case choice < 6:
		delete(rows, id)
		return event("d", `{"id":`+id+`}`, "null", "")
	case choice < 16 && rows[other] == nil:
		delete(rows, id)
		rows[other], row["id"] = row, other
		return event("u", `{"id":`+id+`}`, rowText(other, row["n"], sent), "")
	}
	rows[id] = row
	return upsert(id, row["n"], sent)
}

func TestWhatARetryRefuses(t *testing.T) {
	b := newBench("debezium-json", false)
	b.source.publish(upsert(1, tooLarge, "a"), upsert(1, 2, toasted), upsert(1<<40, 3, "c"), "{oops", upsert(4, tooLarge, "d"))
	must(t, b.Run(t.Context()))
	ids, states := b.Listed(t)
	equal(t, "letters", []string{"0:1:0 open", "0:2:0 open", "0:3:0 no-key", "0:4:0 no-key", "0:5:0 open"}, states)
	b.expect(t, Retry, false, ids[0], `it still fails: column "n"`)

	b.mend()
	b.expect(t, Retry, true, ids[1], "their values are in dead letter "+ids[0])
	b.expect(t, Retry, false, ids[2], "add --force")
	b.expect(t, Retry, true, ids[3], "it still fails")
	equal(t, "rows", map[string]values{}, b.sink.table())
	for _, id := range ids[:3] {
		b.expect(t, Retry, true, id, "loaded")
	}
	b.expect(t, Retry, true, ids[0], "is not open")
	b.expect(t, Discard, false, ids[3], "discarded")
	b.rule.Key = []string{"v"}
	b.expect(t, Retry, false, ids[4], "is not what it was")
	equal(t, "rows", map[string]values{"1": {"id": "1", "n": "2", "v": "a"}, "1099511627776": {"id": "1099511627776", "n": "3", "v": "c"}}, b.sink.table())
}

func TestARefusedChangeSupersedesNothing(t *testing.T) {
	b := newBench("debezium-json", false)
	b.sink.refused = "bad"
	b.source.publish(upsert(1, tooLarge, "a"), upsert(1, 2, "bad"))
	must(t, b.Run(t.Context()))
	b.mend()
	b.sink.refused = "bad"
	ids, _ := b.Listed(t)
	b.expect(t, Retry, false, ids[1], "the sink refuses it")
	_, states := b.Listed(t)
	equal(t, "letters", []string{"0:1:0 open", "0:2:0 open"}, states)
	b.sink.refused = ""
	b.expect(t, Retry, false, ids[1], "loaded")
	b.expect(t, Retry, true, ids[0], "superseded by topic t, message 0:2:0")
	equal(t, "rows", map[string]values{"1": {"id": "1", "n": "2", "v": "bad"}}, b.sink.table())
}

func TestADeleteThatKeepsValuesSupersedesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		deletes cdc.Deletes
		later   string
		want    []string
	}{
		"ignored truncation": {cdc.IgnoreDeletes, event("t", "null", "null", ""), []string{"loaded"}},
		"soft delete":        {cdc.SoftDeletes, event("d", `{"id":1}`, "null", ""), []string{"loaded", "loaded"}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench("debezium-json", false)
			b.rule.Deletes = c.deletes
			b.source.publish(upsert(2, 2, "b"), upsert(1, tooLarge, "a"), c.later)
			must(t, b.Run(t.Context()))
			b.mend()
			texts, err := b.order(t.Context(), Retry, false)
			must(t, err)
			equal(t, "answers", c.want, texts)
		})
	}
}

func TestOnlyTheBadRowsOfAMessageAreSetAside(t *testing.T) {
	b := newBench("canal-json", false)
	b.sink.refused = "bad"
	b.source.publish(`{"database":"app","table":"t","type":"INSERT","data":[` +
		strings.Join([]string{rowText(1, 1, "a"), rowText(2, 2, "bad"), rowText(3, 3, "bad"), rowText(3, 4, "c"), rowText(5, 5, "bad")}, ",") + `]}`)
	must(t, b.Run(t.Context()))
	equal(t, "changes loaded", 2, len(b.sink.changes))
	b.mend()
	ids, _ := b.Listed(t)
	b.expect(t, Retry, false, ids[0], "but for the superseded changes (1 of 3)")
	equal(t, "changes loaded", 4, len(b.sink.changes))
	equal(t, "row 3", "c", b.sink.table()["3"]["v"])
}

func TestAnUpdateInTwoMessagesIsOneLetter(t *testing.T) {
	for name, after := range map[string]string{"decoder": rowText(1, tooLarge, "b"), "sink": rowText(1, 2, "bad")} {
		t.Run(name, func(t *testing.T) {
			b := newBench("changelog-json", false)
			b.sink.refused = "bad"
			b.source.publish(`{"op":"+I","data":`+rowText(1, 1, "a")+`}`, `{"op":"-U","data":`+rowText(1, 1, "a")+`}`, `{"op":"+U","data":`+after+`}`)
			must(t, b.Run(t.Context()))
			equal(t, "rows", map[string]values{"1": {"id": "1", "n": "1", "v": "a"}}, b.sink.table())
			ids, states := b.Listed(t)
			equal(t, "letters", []string{"0:3:0 open"}, states)
			b.mend()
			b.expect(t, Retry, false, ids[0], "loaded")
			equal(t, "changes of the retry", 2, len(b.sink.batches[len(b.sink.batches)-1]))
		})
	}
}

func TestRestartsLetNoMoreThroughThanTheLimit(t *testing.T) {
	for name, message := range map[string]string{"decoder": upsert("%d", tooLarge, "a"), "sink": upsert("%d", 1, "bad")} {
		t.Run(name, func(t *testing.T) {
			b := newBench("debezium-json", false)
			b.DeadLetters.ErrorLimit, b.sink.refused = 4, "bad"
			b.source.publish(upsert(0, 0, "good"))
			for id := 1; id <= 20; id++ {
				b.source.publish(fmt.Sprintf(message, id))
			}
			for range 3 {
				err := b.Run(t.Context())
				fails(t, err, "message 0:6:0")
				fails(t, err, "`dead_letters.error_limit`, 4 errors")
				_, states := b.Listed(t)
				equal(t, "letters", []string{"0:2:0 open", "0:3:0 open", "0:4:0 open", "0:5:0 open"}, states)
			}
			b.mend()
			must(t, b.Run(t.Context()))
			_, err := b.order(t.Context(), Retry, false)
			must(t, err)
			equal(t, "changes", 21, len(b.sink.changes))
		})
	}
}

func TestAnOutageWhileLettersAreStoredLosesNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench("debezium-json", false)
		b.source.publish(upsert(1, tooLarge, "a"), upsert(2, tooLarge, "b"))
		b.source.originalOutages = map[int64]error{1: fault.Passing(errors.New("the broker is away"))}
		must(t, b.Run(t.Context()))
		b.mend()
		texts, err := b.order(t.Context(), Retry, false)
		must(t, err)
		equal(t, "answers", []string{"loaded", "loaded"}, texts)
	})
}

func TestTheErrorLimitGoesByPublishTime(t *testing.T) {
	const hour = 3_600_000
	d := &draft{term: &term{ownership: &ownership{Job: newBench("json", false).Job}}, asides: []*aside{{Topic: "t", Published: 5 * hour, Errors: 2}}}
	d.DeadLetters.ErrorLimit = 2
	equal(t, "objections", []bool{true, false, false},
		[]bool{d.objection("t", 6*hour, nil) != "", d.objection("t", 6*hour+1, nil) != "", d.objection("u", 5*hour, nil) != ""})
}

func TestOnlyBadMessagesAreSetAside(t *testing.T) {
	b := newBench("debezium-json", false)
	b.rule.OnTruncate = cdc.Stop
	b.source.publish(event("t", "null", "null", ""))
	fails(t, b.Run(t.Context()), "on_truncate")
	blame := &cdc.MessageError{Err: errors.New("bad")}
	for _, err := range []error{fault.Setup(blame), fault.Passing(blame), &cdc.MessageError{Err: asOwn(errShared)}, errors.Join(blame, fault.Setup(blame))} {
		equal(t, "blames", 0, len(blamesIn(err)))
	}
}

func TestKeysReadAlikeAfterWidening(t *testing.T) {
	keyOf := func(kind cdc.Type, value string) string {
		b := newBench("json", false)
		b.rule.Columns = []cdc.Column{{Name: "id", Type: kind}}
		decoder := b.NewDecoder(func(cdc.SourceTable) (cdc.Route, error) { return b.rule, nil })
		must(t, decoder.Decode(&cdc.Message{Partition: b.source.partition, Value: []byte(`{"id":` + value + `}`)}))
		return string(keyTexts(decoder.Flush()[0])(nil, 0))
	}
	number, text := cdc.Type{ID: cdc.Int}, cdc.Type{ID: cdc.String}
	long := strings.Repeat("é", 100)
	equal(t, "keys", []string{"100", "100", "100", "1", "2024-02-29", "2024-02-29", "1.0", `"a, b"`, `""`}, []string{
		keyOf(number, "100"), keyOf(cdc.Type{ID: cdc.Decimal, Precision: 9, Scale: 2}, "100"), keyOf(text, `"100"`), keyOf(cdc.Type{ID: cdc.Boolean}, "true"),
		keyOf(cdc.Type{ID: cdc.Date}, `"2024-02-29"`), keyOf(cdc.Type{ID: cdc.Timestamp}, `"2024-02-29 00:00:00"`),
		keyOf(text, `"1.0"`), keyOf(text, `"a, b"`), keyOf(text, `""`),
	})
	if a, b := keyOf(text, `"`+long+`a"`), keyOf(text, `"`+long+`b"`); a == b || len(a) > maxKeyBytes {
		t.Errorf("long keys gave %q and %q", a, b)
	}
}
