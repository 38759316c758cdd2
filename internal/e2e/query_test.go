package e2e

import (
	"fmt"
	"testing"

	"sidereal/internal/testbed"
	"sidereal/internal/testbed/standin"
)

// pgUpdate is an update as Postgres sends it by default, with no old row.
func pgUpdate(id, n int, v string) message {
	return withKey(fmt.Sprintf(`{"id":%d}`, id), postgresChange(1, "u", "null", fmt.Sprintf(`{"id":%d,"n":%d,"v":%q}`, id, n, v)))
}

func (r *rig) wantQueried(want ...row) {
	r.Helper()
	r.wantRows("t", want...)
	r.equal("the mirror", sorted(want), sorted(r.lakeRows("t")))
}

func TestAQueryFeedsBothSinksAndItsLettersAreRetried(t *testing.T) {
	r := newRig(t, standin.Options{})
	topic := r.topic("t", 0)
	r.configureLetters(pipeline{topics: []string{topic}, starrocks: quick, lake: quick,
		tables: `{select: "id, 100 / n AS part, v AS note", where: "n >= 0"}`}, "")
	r.publish(topic, oneBatch, pgUpdate(1, 1, "a"), pgUpdate(2, 2, "b"), pgUpdate(3, 0, "c"), pgUpdate(4, 0, "d"), pgUpdate(5, -1, "e"), pgUpdate(6, 5, "f"))
	r.check(0).notes("warning", `column "part"…tables[1].select, character 9…It would become a dead letter`)
	r.catchUp().want(0, "set aside as a dead letter")

	// Row 2 leaves the filter, 4 leaves it and its letter, 5 enters it, and 6 is deleted by its key alone.
	r.publish(topic, oneBatch, pgUpdate(2, -2, "b"), pgUpdate(4, -4, "d"), pgUpdate(5, 4, "e"),
		withKey(`{"id":6}`, postgresChange(1, "d", `{"id":6,"n":0,"v":""}`, "null")))
	r.catchUp().want(0)
	one, five := row{"id": "1", "part": "100", "note": "a"}, row{"id": "5", "part": "25", "note": "e"}
	r.wantQueried(one, five)
	for _, sink := range []string{"starrocks", "lake"} {
		r.equal("letters", []string{"[{3}] open", "[{4}] superseded"}, summary(r.letters(sink)))
	}
	r.editConfig(`100 / n`, "CASE WHEN n <> 0 THEN 100 / n END")
	r.dlq("retry", "--all").prints(0, "loaded", "superseded")
	r.wantQueried(one, row{"id": "3", "note": "c"}, five)

	r.editConfig(`n >= 0`, "m >= 0")
	r.publish(topic, oneBatch, pgUpdate(7, 1, "g"))
	r.check(2).notes("error", "table t…tables[1].where, character 1: the messages have no column m")
	r.catchUp().want(2, "the messages have no column m")
	r.equal("letters", []string(nil), summary(r.letters("lake")))
}

func TestALargeValueIsKeptOnlyForARowThatWasInTheFilter(t *testing.T) {
	const toasted = "__debezium_unavailable_value"
	r, topic := newTrimmingRig(t, testbed.Shared(t))
	r.configure(pipeline{topics: []string{topic}, starrocks: quick, lake: quick,
		tables: `{name: t, columns: "id INT, n INT, v STRING", source_key: id, select: "id, n, v || '!' AS v", where: "n > 0"}`})
	r.publish(topic, oneBatch, pgUpdate(1, 1, "large"), pgUpdate(2, -1, "larger"))
	r.catchUp().want(0)
	r.publish(topic, oneBatch, pgUpdate(1, 2, toasted))
	r.catchUp().want(0)
	kept := row{"id": "1", "n": "2", "v": "large!"}
	r.wantQueried(kept)

	r.trim(topic)
	r.order("replay", "t", "--from", "changelog").want(0)
	r.wantQueried(kept)

	r.publish(topic, oneBatch, pgUpdate(2, 1, toasted))
	r.catchUp().want(1, "job-starrocks", "job-lake", "has just come to meet `where`", "REPLICA IDENTITY FULL")
	r.wantQueried(kept)
	r.editConfig(`name: t,`, "name: t, unavailable_values: null,")
	r.catchUp().want(0)
	r.wantQueried(kept, row{"id": "2", "n": "1"})
}

func TestReplayRefusesTheRowsOfAnotherQuery(t *testing.T) {
	r, topic := newTrimmingRig(t, testbed.Shared(t))
	r.configure(pipeline{topics: []string{topic}, starrocks: quick, lake: quick, tables: `{primary_key: id, select: "id, v", where: "id > 2"}`})
	r.publish(topic, unbatched, inserts("t", 1, 4)...)
	r.catchUp().want(0)
	r.trim(topic)
	r.order("replay", "t").prints(0, "from the mirror")
	r.equal("ids", ids(3, 4), r.column("t", "id"))

	r.editConfig(`id > 2`, "id > 1")
	const refusal = "written under another query, SELECT id, v WHERE id > 2"
	r.order("replay", "t").want(2, refusal)
	// The tables go on to record the new query, and keep the gap.
	r.publish(topic, unbatched, inserts("t", 5, 5)...)
	r.catchUp().want(0)
	for _, from := range []string{"mirror", "changelog"} {
		r.order("replay", "t", "--from", from).want(2, refusal)
	}
	r.order("replay", "t", "--accept-partial").want(0)
	r.equal("ids", ids(3, 5), r.column("t", "id"))
}

func TestAQueryThatKeptNoRowLeavesAGapToo(t *testing.T) {
	r, topic := newTrimmingRig(t, testbed.Shared(t))
	r.configure(pipeline{topics: []string{topic}, starrocks: quick, lake: quick, tables: `{primary_key: id, where: "id > 2"}`})
	r.publish(topic, unbatched, inserts("t", 1, 2)...)
	r.catchUp().want(0)
	r.trim(topic)
	r.editConfig(`id > 2`, "id > 1")
	r.publish(topic, unbatched, inserts("t", 3, 3)...)
	r.catchUp().want(0)
	r.order("replay", "t").want(2, "after the first changes of its source")
}
