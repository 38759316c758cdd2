package e2e

import (
	"maps"
	"path"
	"slices"
	"testing"

	"sidereal/internal/testbed/standin"
)

// A pattern over a connector's namespace also matches its heartbeat, transaction, DDL, history and offset topics.
func TestPatternOverAWholeConnectorNamespace(t *testing.T) {
	for _, capture := range []string{"postgres-io-side-topics", "mariadb-io-json"} {
		t.Run(capture, func(t *testing.T) {
			r := newRig(t, standin.Options{})
			var expected struct {
				OtherTopics []string `json:"other_topics"`
				Tables      []struct{ Topic string }
			}
			r.corpusJSON("captured/"+capture+"/expected.json", &expected)
			topics, rules := []string{r.topic("wanted", 0)}, ""
			r.publish(topics[0], oneBatch, inserts("wanted", 1, 3)...)
			for _, topic := range expected.OtherTopics {
				topics = append(topics, r.republish("captured/"+capture, topic, 0))
			}
			for _, table := range expected.Tables {
				topics = append(topics, r.republish("captured/"+capture, table.Topic, 0))
				rules += "{skip: true, match: " + path.Ext(table.Topic)[1:] + "}, "
			}
			r.configure(pipeline{source: "topic_pattern: " + r.namespace + "/.*", starrocks: quick, lake: quick, tables: rules + simple})
			r.catchUp().want(0)
			r.equal("ids", ids(1, 3), r.column("wanted", "id"))
			r.equal("loads", 1, len(r.starrocks.Transactions()))
			for _, topic := range topics {
				if r.entries(topic) == 0 {
					t.Errorf("%s is empty, and so tests nothing", topic)
				}
				r.equal("backlogs of "+topic, []int{0, 0}, []int{r.backlog(topic, "starrocks"), r.backlog(topic, "lake")})
			}
		})
	}
}

func TestTemplatesKeepNamesakesApart(t *testing.T) {
	r := newRig(t, standin.Options{})
	topic := r.topic("t", 0)
	const schema = `{"fields":[{"field":"after","fields":[{"field":"id","type":"int32"},{"field":"API_Secret","type":"string"}]}]}`
	row := func(database, id string) message {
		return message{Key: `{"id":` + id + `}`, Payload: []byte(`{"schema":` + schema + `,"payload":{"before":null,"after":{"id":` + id +
			`,"API_Secret":"x"},"source":{"db":"` + database + `","table":"t"},"op":"c"}}`)}
	}
	r.publish(topic, oneBatch, row("eu", "1"), row("us", "2"), event("t", "t", "", ""), row("eu", "3"))
	r.configure(pipeline{topics: []string{topic}, starrocks: quick,
		tables: `{name: "{database}_{table}", exclude_columns: "*_secret", on_truncate: ignore}`})
	r.catchUp().want(0)
	r.equal("ids", [][]string{{"1", "3"}, {"2"}}, [][]string{r.column("eu_t", "id"), r.column("us_t", "id")})
	r.equal("columns", []string{"id"}, slices.Collect(maps.Keys(r.table("us_t")[0])))
}
