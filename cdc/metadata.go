package cdc

// MetadataFields has the type of each thing that a MetadataColumn can hold. Those with a dot have the
// type and the value that Flink's connector or format gives them.
var MetadataFields = func() map[string]Type {
	text, instant := Type{ID: String}, Type{ID: TimestampLTZ, Precision: 3}
	texts, properties := Type{ID: Array, Element: &text}, Type{ID: Map, Key: &text, Element: &text}
	return map[string]Type{
		"kind": {ID: String, Precision: 2}, "database": text, "schema": text, "table": text, "source_time": instant, "source_position": text,
		"topic": text, "partition": {ID: Int}, "message_id": text, "key": text, "properties": properties, "publish_time": instant, "event_time": instant,

		"pulsar.topic": text, "pulsar.producer_name": text, "pulsar.message_size": {ID: Int}, "pulsar.message_id": {ID: Bytes},
		"pulsar.sequence_id": {ID: BigInt}, "pulsar.event_time": instant,
		"file.path": text, "file.name": text, "file.size": {ID: BigInt}, "file.modification-time": instant,
		"debezium-json.schema": text, "debezium-json.ingestion-timestamp": instant, "debezium-json.source.timestamp": instant,
		"debezium-json.source.database": text, "debezium-json.source.schema": text, "debezium-json.source.table": text,
		"debezium-json.source.properties": properties,
		"canal-json.database":             text, "canal-json.table": text, "canal-json.sql-type": {ID: Map, Key: &text, Element: &Type{ID: Int}},
		"canal-json.pk-names": texts, "canal-json.ingestion-timestamp": instant, "canal-json.event-timestamp": instant,
		"maxwell-json.database": text, "maxwell-json.table": text, "maxwell-json.primary-key-columns": texts, "maxwell-json.ingestion-timestamp": instant,
		"ogg-json.table": text, "ogg-json.primary-keys": texts,
		"ogg-json.ingestion-timestamp": {ID: TimestampLTZ, Precision: 6}, "ogg-json.event-timestamp": {ID: TimestampLTZ, Precision: 6},
	}
}()

// NeedsEnvelope reports whether the column is NULL unless messages come with their Envelope.
func (c MetadataColumn) NeedsEnvelope() bool {
	return c.Field == "pulsar.producer_name" || c.Field == "pulsar.message_id" || c.Field == "pulsar.sequence_id"
}
