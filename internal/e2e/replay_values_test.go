package e2e

import (
	"testing"

	"sidereal/internal/testbed"
)

// wantSameAfterReplay rebuilds a table both ways, or without a key, the only way.
func (r *rig) wantSameAfterReplay(table string, keyed bool, flags ...string) {
	r.Helper()
	want := sorted(r.table(table))
	if len(want) == 0 {
		r.Fatalf("table %s is empty", table)
	}
	for _, from := range []string{"changelog", "mirror"} {
		if keyed || from == "changelog" {
			r.order("replay", append([]string{table, "--from", from}, flags...)...).want(0)
			r.equal(table+" from the "+from, want, sorted(r.table(table)))
		}
	}
}

func TestReplayKeepsEveryCapturedValue(t *testing.T) {
	for _, capture := range []string{"postgres-io-json", "mysql-io-json"} {
		t.Run(capture, func(t *testing.T) {
			r, _ := newTrimmingRig(t, testbed.Shared(t))
			var expected struct{ Tables []*capturedTable }
			r.corpusJSON("captured/"+capture+"/expected.json", &expected)
			var topics []string
			rules := ""
			for _, table := range expected.Tables {
				topics, rules = append(topics, r.republish("captured/"+capture, table.Topic, 0)), rules+table.rule(true)
			}
			r.configure(pipeline{topics: topics, tables: rules, starrocks: quick, lake: quick})
			r.catchUp().want(0)
			for i, table := range expected.Tables {
				r.trim(topics[i])
				r.wantSameAfterReplay(table.name(), len(table.Key) > 0, "--accept-partial")
			}
		})
	}
}

func TestReplayKeepsWhatDeletesAndTruncationsLeave(t *testing.T) {
	for _, deletes := range []string{"apply", "soft", "ignore"} {
		t.Run(deletes, func(t *testing.T) {
			r, topic := newTrimmingRig(t, testbed.Shared(t))
			r.configure(pipeline{topics: []string{topic}, starrocks: quick, lake: quick,
				tables: `{primary_key: [id], columns: "id INT, v STRING", on_truncate: apply, deletes: ` + deletes + `}`})
			r.catchUp().want(0)
			r.publish(topic, oneBatch, append(inserts("t", 1, 3), event("t", "t", "", ""))...)
			r.publish(topic, oneBatch, append(inserts("t", 3, 6),
				event("t", "d", `{"id":4}`, ""),
				event("t", "u", `{"id":5,"v":"v5"}`, `{"id":7,"v":"moved"}`),
				event("t", "u", `{"id":6}`, `{"id":6,"v":"__debezium_unavailable_value"}`),
				event("t", "u", `{"id":6}`, `{"id":8,"v":"__debezium_unavailable_value"}`),
			)...)
			r.catchUp().want(0)
			r.trim(topic)
			r.wantSameAfterReplay("t", true)
		})
	}
}
