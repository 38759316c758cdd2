package config

import (
	"strings"
	"testing"

	"sidereal/internal/fault"
)

const topicToTopic = `source:
  pulsar: {url: "pulsar://localhost:6650", admin_url: "http://localhost:8080", token: abc, topics: [orders]}
  format: debezium-json
sinks:
  pulsar:
    topics: [out]
    format: canal-json
`

const lakeToLake = `source:
  lake: {url: lake, database: shop, table: orders_changelog}
sinks:
  lake: {url: lake, database: copy}
`

func TestTheSourcesCredentialsGoOnlyToItsCluster(t *testing.T) {
	if sink := load(t, topicToTopic).PulsarSink; sink.URL != "pulsar://localhost:6650" || sink.Security.Token != "abc" {
		t.Errorf("without a url, the sink has %+v", sink.PublisherConfig)
	}
	if sink := load(t, strings.Replace(topicToTopic, "[out]", "[orders]\n    url: pulsar://localhost:6651", 1)).PulsarSink; sink.Security.Token != "" || sink.AdminURL != "" {
		t.Errorf("with its own url, the sink has %+v", sink.PublisherConfig)
	}
}

func TestWhatCannotBeWrittenOrReadIsRefusedAtTheStart(t *testing.T) {
	const canal, table = "format: canal-json", "table: orders_changelog"
	for _, c := range []struct{ text, old, replacement, want string }{
		{topicToTopic, "[out]", "[orders-partition-1]", "go round for ever"},
		{topicToTopic, "topics: [orders]", "topic_pattern: o.*", "go round for ever"},
		{topicToTopic, "sinks:", "dead_letters: {topic: out}\nsinks:", "takes the dead letters"},
		{topicToTopic, "[out]", `["a.{table}", b]`, "in all, or in none"},
		{topicToTopic, "[out]", `"{database}"`, "no placeholder but {table}"},
		{topicToTopic, canal, canal + "\n    token: other", "add `url`"},
		{topicToTopic, canal, "format: json", "json has only inserts"},
		{topicToTopic, canal, "format: debezium-avro", "use one of avro, canal-json"},
		{topicToTopic, "debezium-json", "upsert", "old_rows: key"},
		{topicToTopic, "sinks:", "tables: [{on_truncate: apply}]\nsinks:", "no format can write a truncation"},
		{topicToTopic, canal, "format: avro\n    upsert: true", "give every table its `columns`"},
		{topicToTopic, canal, "format: json\n    upsert: true\n    key: {fields: [id]}", "the key of an upsert is the table's"},
		{topicToTopic, canal, "format: csv\n    upsert: true\n    csv: {delimiter: .}", "a part of a number"},
		{topicToTopic, canal, canal + "\n    csv: {}", "only for the format csv"},
		{topicToTopic + "tables: [{name: t, primary_key: [id], columns: id INT}]", canal, canal + "\n    event_time_column: id", "make it TIMESTAMP_LTZ(3)"},
		{lakeToLake, "copy", "shop", "write to orders, which it reads"},
		{lakeToLake, "sinks:", "  format: json\nsinks:", "have no format"},
		{lakeToLake, table, table + ", snapshot: latest", "no snapshot's id"},
		{lakeToLake, table, table + ", as_of: 2026-03-01", "no time with a zone"},
		{lakeToLake, table, table + ", as_of: '2026-03-01T08:00:00Z', snapshot: 7", "remove one"},
	} {
		_, err := Load(write(t, t.TempDir(), "p.yaml", strings.Replace(c.text, c.old, c.replacement, 1)))
		if !fault.IsSetup(err) || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q gave %v; want one error, with %q", c.replacement, err, c.want)
		}
	}
}
