package sqljob_test

import "testing"

// What the options do to the messages is compared with Flink in internal/interop/written.

func intoTopic(columns, options, query string) string {
	return shop + "SET 'sidereal.sinks.pulsar.admin_url' = 'http://localhost:8080'; CREATE TABLE dest (" + columns + ") {changes dest|}); " +
		"INSERT INTO dest /*+ OPTIONS(" + options + ") */ " + query
}

func TestPulsarSinkOptions(t *testing.T) {
	const columns, query = "id BIGINT, v STRING", "SELECT id, note FROM orders"
	wantNotes(t, planJob(t, intoTopic(columns, `'debezium-json.map-null-key.mode' = 'DROP', 'debezium-json.ignore-parse-errors' = 'true',
		'pulsar.sink.deliveryGuarantee' = 'exactly-once', 'pulsar.producer.sendTimeoutMs' = '1', 'source.subscription-name' = 's'`, query)),
		"map-null-key.mode", "for reading", "at least once", "its own producers", "for when the table is read")
	for options, want := range map[string]string{
		"'format' = 'json'":                                         "takes only inserts…upsert-pulsar",
		"'format' = 'debezium-avro-confluent'":                      "'format'…does not write",
		"'debezium-json.schema-include' = 'true'":                   "no schema is written",
		"'sink.custom-topic-router' = 'a.B'":                        "no Java router",
		"'pulsar.producer.chunkingEnabled' = 'true'":                "sends no chunks",
		"'pulsar.producer.compressionType' = 'BROTLI'":              "compressionType…use one of none, lz4",
		"'pulsar.sink.novel' = 'x'":                                 "no such option",
		"'key.format' = 'json'":                                     "'key.fields'…needs this option",
		"'key.format' = 'json', 'key.fields' = 'ids'":               "ids is no physical column",
		"'key.format' = 'canal-json', 'key.fields' = 'id'":          "a key is a bare row",
		"'key.format' = 'raw', 'key.fields' = 'id;v'":               "raw writes one column",
		"'connector' = 'upsert-pulsar', 'key.format' = 'json'":      "needs a key",
		"'topics' = 'orders'":                                       "'topics'…go round for ever",
		"'sink.topic-routing-mode' = 'custom'":                      "use one of round-robin",
		"'sink.message-delay-interval' = 'soon'":                    "not a duration",
		"'debezium-json.timestamp-format.standard' = 'RFC-3339'":    "use one of sql, iso-8601",
		"'debezium-json.encode.decimal-as-plain-number' = 'rather'": "use one of false, true",
	} {
		wantProblems(t, intoTopic(columns, options, query), want)
	}
	wantProblems(t, intoTopic("a ARRAY<INT NOT NULL>", "'format' = 'avro'", "SELECT NULL FROM events"), "NOT NULL within its type")
	wantProblems(t, "SET 'table.local-time-zone' = 'Asia/Shanghai';"+intoTopic("id BIGINT, event_time TIMESTAMP(3) METADATA", "'sink.parallelism' = '1'", "SELECT id, NULL FROM events"),
		"declare it TIMESTAMP_LTZ(3)")
}

func TestIcebergSourceOptions(t *testing.T) {
	fromLake := func(table, options string) string {
		return "CREATE TABLE old (id BIGINT, v STRING) {lake " + table + "|}); CREATE TABLE shown (id BIGINT, v STRING) WITH ('connector' = 'print', 'standard-error' = 'true');" +
			"CREATE TABLE raw (id BIGINT, v STRING) {lake raw|}); INSERT INTO shown SELECT * FROM old /*+ OPTIONS(" + options + ") */"
	}
	pipelines := planJob(t, fromLake("t", "'as-of-timestamp' = '1772352000500', 'split-size' = '1'"))
	read := pipelines[0].LakeSource
	same(t, "the source", []any{read.URL, read.Database, read.Table, read.AsOf, pipelines[0].Print.StandardError}, "[/lake shop t 2026-03-01 08:00:00.5 +0000 UTC true]")
	wantNotes(t, pipelines, "'split-size'")
	same(t, "the snapshot", planJob(t, fromLake("t", "'snapshot-id' = '-42', 'streaming' = 'false'"))[0].LakeSource.Snapshot, -42)
	for options, want := range map[string]string{
		"'streaming' = 'true'":      "reads one snapshot to its end",
		"'start-snapshot-id' = '1'": "a whole snapshot",
		"'tag' = 'v1'":              "give its id",
		"'branch' = 'audit'":        "only the main branch",
	} {
		wantProblems(t, fromLake("t", options), want)
	}
	wantProblems(t, fromLake("t_changelog", "'streaming' = 'false'")+"; INSERT INTO raw SELECT * FROM old", "takes only inserts")
}
