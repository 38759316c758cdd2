//go:build chaos

package e2e

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"sidereal/internal/testbed"
	"sidereal/internal/testbed/standin"
)

func TestChaosSeedOfAStoppedPipelineWhoseLakeHasNeverRun(t *testing.T) {
	l := newLedger(t)
	l.seed("stock").want(2, "has never run")
	l.sinks(quick, "")
	l.seed("stock").want(2, "needs a Pulsar source, a StarRocks sink and a lake sink")
	l.offload(300)
	l.sinks(quick, quick+", mirror: false")
	l.seed("stock").want(2, "`mirror: false`")
	l.sinks(quick, quick)
	l.seed("stocks").want(2, `has loaded no table "stocks"`)
	l.seed("audit").want(2, "has no primary key")
	l.seed("stock").want(2, "the types of table stock are not known")
	for setting, refusal := range map[string]string{"partial_update: true": "`partial_update`", "expressions: {v: upper(v)}": "`expressions`", "skip: true": "no longer leads"} {
		l.editConfig(`match: stock,`, "match: stock, "+setting+",")
		l.seed("stock").want(2, refusal)
		l.sinks(quick, quick)
	}
	l.editConfig(`match: stock,`, "match: stock, name: stock,")

	l.killSeedAt(standin.OpGetNext, func() { l.order("replay", "stock").want(2, "or seeding its mirror") })
	l.equal("a half-seeded mirror shows", false, l.scans("stock"))
	l.seed("stock", "--abort").prints(0, "aborted")
	l.seed("stock", "--abort").prints(0, "no seed of stock is under way")
	l.seed("stock").prints(0, "is seeded with", "no process runs job-lake")
	l.equal("the mirror", l.stock, byKey(l.lakeRows("stock"), "id"))
	l.order("replay", "stock").prints(0, "from the mirror", "table stock is rebuilt")

	// Pulsar keeps for the lake what StarRocks reads first.
	l.sinks(quick, "")
	l.write(100)
	l.catchUp().want(0)
	l.sinks(quick, quick)
	l.catchUp().want(0)
	l.equal("the mirror", l.stock, byKey(l.lakeRows("stock"), "id"))

	l.sinks("", quick)
	l.write(20)
	l.catchUp().want(0)
	l.sinks(quick, quick)
	l.seed("stock", "--timeout", "1s").want(1, "is behind the lake's")
	l.offload(20) // so no pause is left

	l.emptyBucket()
	l.sinks(quick, quick+", changelog: false")
	l.editConfig(`match: stock,`, "match: stock, name: stock,")
	l.editConfig(`match: audit,`, "match: audit, skip: true,")
	l.seed("stock").want(0)
	l.write(20)
	l.catchUp().want(0)
	l.equal("the mirror that was deleted", l.stock, byKey(l.lakeRows("stock"), "id"))
}

func TestChaosSeedIsKilledAtRandomBesideShards(t *testing.T) {
	l := newLedger(t)
	l.sinks(quick, "")
	l.offload(600)
	l.sinks(quick, quick)
	l.shards(2)
	stop := l.keepWriting()
	l.eventually("the lake has a mirror", func() bool { return l.scans("stock") })
	began := time.Now()
	l.seed("stock").want(0)
	whole := time.Since(began)
	for i := range 10 {
		seed := l.seed("stock")
		time.Sleep(rand.N(whole))
		if seed.kill(); i%3 == 2 {
			l.eventually("the seed is aborted", func() bool { return l.seed("stock", "--abort").wait() == 0 })
		}
	}
	l.eventually("the seed is aborted", func() bool { return l.seed("stock", "--abort").wait() == 0 })
	stop()
	l.write(50)
	l.awaitBothJobs()
	l.wantSource()
	l.equal("the mirror", l.stock, byKey(l.lakeRows("stock"), "id"))
	l.equal("its rows", len(l.stock), len(l.mirrorLines("stock")))
}

func TestChaosSeedGoesByDeadLettersAndSoftDeletes(t *testing.T) {
	r := newRig(t, standin.Options{})
	topic := r.topic("t", 0)
	r.configureLetters(pipeline{topics: []string{topic}, tables: `{primary_key: [id], columns: "id INT, v STRING", deletes: soft}`, starrocks: quick, lake: quick}, "")
	r.createNarrowTable("t")
	r.publish(topic, unbatched, append(inserts("t", 1, 2), event("t", "d", `{"id":1}`, ""), event("t", "c", "", `{"id":3,"v":"far too long"}`))...)
	r.catchUp().want(0, "set aside as a dead letter")
	r.seed("t").want(2, "dead letter", "--accept-partial")
	r.seed("t", "--accept-partial").prints(0, "as a gap", "seeded with 2 rows")
	r.equal("the mirror", byKey([]row{{"id": "1", "v": "v1", "_cdc_deleted": "true"}, {"id": "2", "v": "v2", "_cdc_deleted": "false"}}, "id"), byKey(r.lakeRows("t"), "id"))
	r.order("replay", "t", "--from", "mirror").want(2, "dead letter")
}

// A mirror that is seeded from StarRocks, with only the topic to tell its types, is the one that the lake's job makes.
func TestChaosSeedKeepsEveryCapturedValue(t *testing.T) {
	for _, capture := range []string{"postgres-io-json", "mysql-io-json", "postgres-io-avro"} {
		t.Run(capture, func(t *testing.T) {
			r, _ := newTrimmingRig(t, testbed.Shared(t))
			var expected struct{ Tables []*capturedTable }
			r.corpusJSON("captured/"+capture+"/expected.json", &expected)
			var topics []string
			rules := ""
			for _, table := range expected.Tables {
				topic := r.republish("captured/"+capture, table.Topic, 0)
				r.admin("PUT", topic, "/subscription/keeper", map[string]int{"ledgerId": -1, "entryId": -1}, nil)
				topics, rules = append(topics, topic), rules+table.rule(true)
			}
			r.configure(pipeline{topics: topics, tables: rules, starrocks: quick, lake: quick})
			r.catchUp().want(0)
			want := map[string][]row{}
			for _, table := range expected.Tables {
				if len(table.Key) > 0 {
					want[table.name()] = r.lakeRows(table.name())
				}
			}
			r.emptyBucket()
			for _, name := range slices.Sorted(maps.Keys(want)) {
				r.seed(name).want(0)
				r.equal(name, sorted(want[name]), sorted(r.lakeRows(name)))
			}
		})
	}
}
