package e2e

import (
	"net/http"
	"slices"
	"testing"

	"sidereal/internal/testbed/standin"
)

func TestReplayDoesNotTakeANewTopicForTheWholeHistory(t *testing.T) {
	r := newRig(t, standin.Options{})
	topic := r.topic("t", 0)
	r.configure(pipeline{topics: []string{topic}, tables: keyless, starrocks: quick, lake: quick})
	r.publish(topic, unbatched, inserts("t", 1, 4)...)
	r.catchUp().want(0)
	r.admin(http.MethodDelete, topic, "?force=true", nil, nil)
	r.publish(r.topic("t", 0), unbatched, inserts("t", 5, 8)...)
	r.catchUp("--accept-loss").want(0)
	r.order("replay", "t").want(2, "was deleted and created again")
	r.order("replay", "t", "--accept-partial").want(0)
	r.equal("ids", ids(1, 8), slices.Sorted(slices.Values(r.column("t", "id"))))
}

func TestAChangelogThatIsSwitchedOffVouchesForNothing(t *testing.T) {
	l := newLedger(t)
	configure := func(starrocks, lake string) {
		l.sinks(starrocks, lake)
		l.editConfig(`match: audit,`, "match: audit, skip: true,")
	}
	configure(quick, quick)
	l.offload(50)
	configure(quick, quick+", changelog: false")
	l.offload(50)
	l.order("replay", "stock", "--from", "changelog").want(2, "the changelog was switched off")
	l.order("replay", "stock").prints(0, "from the mirror")
	l.equal("stock", l.stock, byKey(l.table("stock"), "id"))

	configure("", quick+", changelog: false")
	l.write(50)
	l.catchUp().want(0)
	for _, partition := range l.partitions {
		l.admin(http.MethodPost, partition, "/subscription/sidereal-job-starrocks/skip_all", nil, nil)
	}
	configure(quick, quick+", changelog: false")
	l.catchUp().want(1, "dropped unread messages")
}

func TestReplayRefusesLakeTablesThatWereCreatedAgain(t *testing.T) {
	l := newLedger(t)
	l.editConfig(`match: stock,`, "match: stock, name: stock,") // so that its tables are created at the start
	l.offload(50)
	l.emptyBucket()
	l.catchUp("--accept-loss").want(0)
	l.order("replay", "stock").want(2, "the lake has no changelog of table stock")
}

func TestReplayRefusesATableThatWasSkippedForATime(t *testing.T) {
	l := newLedger(t)
	l.offload(50)
	l.editConfig(`match: stock,`, "match: stock, skip: true,")
	l.offload(50)
	l.order("replay", "stock").want(2, "the config no longer leads")
	l.sinks(quick, quick)
	l.offload(50)
	l.order("replay", "stock").want(2, "for a time")
}

func TestReplayRefusesASharedTableWhateverItsRuleIsCalled(t *testing.T) {
	l := newLedger(t)
	l.offload(50)
	l.editConfig(`match: stock,`, `match: "*.stock", partial_update: true,`)
	l.order("replay", "stock").want(2, "`partial_update`")
}

func TestADeadLetterThatAReplayHasLoadedIsNotLoadedAgain(t *testing.T) {
	r := newRig(t, standin.Options{})
	topic := r.topic("t", 0)
	r.define("CREATE DATABASE db", "CREATE TABLE db.t (id INT, v VARCHAR(4), _cdc_kind VARCHAR(2)) DUPLICATE KEY (id) DISTRIBUTED BY HASH (id)")
	r.configureLetters(pipeline{topics: []string{topic}, tables: `{primary_key: [], columns: "id INT, v STRING"}`, starrocks: quick, lake: quick}, "")
	r.publish(topic, unbatched, event("t", "c", "", `{"id":1,"v":"a"}`), event("t", "c", "", `{"id":2,"v":"too long"}`))
	r.catchUp().want(0, "set aside as a dead letter")
	r.order("replay", "t", "--recreate").want(0)
	r.dlq("retry", "--all", "--force").prints(0, "superseded by a replay")
	r.equal("ids", ids(1, 2), slices.Sorted(slices.Values(r.column("t", "id"))))
}

func TestReplayRefusesWhatPulsarTrimmedAfterTheLakeWasRetired(t *testing.T) {
	l := newLedger(t)
	l.offload(50)
	l.order("retire", "--sink", "lake", "--yes").want(0)
	l.sinks(quick, "")
	l.offload(50)
	l.sinks(quick, quick)
	for _, from := range []string{"mirror", "changelog"} {
		l.order("replay", "stock", "--from", from).want(2, "may not be at hand")
	}
	l.wantSource()
}
