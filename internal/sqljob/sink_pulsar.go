package sqljob

import (
	"slices"
	"strconv"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/encode"
	"sidereal/internal/flinksql"
	"sidereal/internal/translate"
)

const pulsarSinkKey = "sinks.pulsar"

func pulsarSink(u *use) sink {
	keyFormat, fields := u.options.Take("key.format"), u.options.Take("key.fields")
	if keyFormat.Given() {
		u.draft.SetList(pulsarSinkKey+".key.fields", fields.Required("id").List(";"), fields)
	} else if fields.Given() {
		keyFormat.Required("json")
	}
	routing := u.options.Take("sink.topic-routing-mode")
	u.draft.SetText(pulsarSinkKey+".routing", routing.Choice("round-robin", "message-key-hash"), routing)
	u.options.Refuse("sidereal runs no Java router; route by the key, with 'sink.topic-routing-mode' = 'message-key-hash'", "sink.custom-topic-router")
	written, value := writePulsarTable(u, keyFormat, fields, fields.List(";"))
	if !value.IsChangelog() {
		written.appendOnly = "use 'format' = 'debezium-json', or the connector upsert-pulsar"
	}
	return written
}

func upsertPulsarSink(u *use) sink {
	if len(u.key) == 0 {
		u.options.Fail("upsert-pulsar needs a key; add it, as in PRIMARY KEY (id) NOT ENFORCED")
	}
	keyFormat := u.options.Take("key.format").Required("json")
	u.draft.SetText(pulsarSinkKey+".upsert", "true", translate.Option{})
	written, _ := writePulsarTable(u, keyFormat, keyFormat, u.key)
	return written
}

// writePulsarTable reads what both connectors have. The key's columns, for which an option is blamed, are not in the value.
func writePulsarTable(u *use, keyFormat, blamed translate.Option, keyNames []string) (sink, encode.Config) {
	pulsarClient(u, pulsarSinkKey)
	topics, names := pulsarTopics(u)
	u.draft.SetList(pulsarSinkKey+".topics", names, topics)
	if delay := u.options.Take("sink.message-delay-interval"); delay.Given() {
		u.draft.SetText(pulsarSinkKey+".delay", duration(delay, 0).String(), delay)
	}
	u.options.NoEffect("sidereal scales by shards; see --shard", "sink.parallelism")
	pulsarProducer(u)
	writePulsarMetadata(u)

	keyColumns, valueColumns := splitColumns(u, keyNames, blamed)
	if keyFormat.Given() {
		if key := writeFormat(u, keyFormat, pulsarSinkKey+".key", keyColumns); key.IsChangelog() {
			keyFormat.Fail("a key is a bare row; use json, csv, raw or avro")
		}
	}
	value := writeFormat(u, u.options.TakeAny("format", "value.format").Required("debezium-json"), pulsarSinkKey, valueColumns)
	// The topic names the target, so that two tables over one topic count as one.
	name := u.name
	if len(names) > 0 {
		name = names[0][strings.LastIndex(names[0], "/")+1:]
	}
	return sink{name: name, metadata: []string{"event_time", "properties"}}, value
}

func pulsarProducer(u *use) {
	o := u.options
	if hash := o.Take("pulsar.sink.messageKeyHash"); hash.Given() {
		chosen := map[string]string{"murmur-3-32-hash": "murmur3", "java-hash": "java"}[hash.Choice("murmur-3-32-hash", "java-hash")]
		u.draft.SetText(pulsarSinkKey+".key_hash", chosen, hash)
	}
	u.draft.Set(pulsarSinkKey+".compression", o.Take("pulsar.producer.compressionType"))
	u.draft.Set(pulsarSinkKey+".batching", o.Take("pulsar.producer.batchingEnabled"))
	if chunking := o.Take("pulsar.producer.chunkingEnabled"); chunking.Bool(false) {
		chunking.Fail("sidereal sends no chunks, and a message over the broker's limit is a bad one; remove this, and raise the broker's maxMessageSize if need be")
	}
	if validate := o.Take("pulsar.sink.validateSinkMessageBytes"); validate.Bool(false) {
		validate.Fail("sidereal does not check messages against the topic's schema; remove this")
	}
	o.NoEffect("messages are written at least once, as Flink SQL does whatever this says",
		"pulsar.sink.deliveryGuarantee", "pulsar.sink.transactionTimeoutMillis", "pulsar.sink.maxRecommitTimes")
	o.NoEffect("messages have no schema, as with Flink SQL", "pulsar.sink.enableSchemaEvolution")
	o.NoEffect("sidereal looks for new partitions whenever it connects", "pulsar.sink.topicMetadataRefreshInterval")
	o.NoEffect("sidereal has metrics of its own", "pulsar.sink.enableMetrics")
	o.NoEffect("the producers have the job's name, which keeps out an owner that was replaced", "pulsar.producer.producerName")
	o.NoEffect("sidereal sets up its own producers, and tries a failed message again", "pulsar.producer.*")
}

func writePulsarMetadata(u *use) {
	for _, c := range u.stored() {
		blamed := translate.Option{Pair: translate.Pair{Place: c.at}}
		switch c.metadata {
		case "properties":
			u.draft.SetText(pulsarSinkKey+".properties_column", c.Name, blamed)
		case "event_time":
			u.draft.SetText(pulsarSinkKey+".event_time_column", c.Name, blamed)
			if zone := u.draft.Text("tables.time_zone"); c.Type.ID == cdc.Timestamp && zone != "" && !strings.EqualFold(zone, "UTC") {
				u.options.Fail("column %s is the event time, and as a TIMESTAMP would count as UTC; declare it TIMESTAMP_LTZ(3)", c.Name)
			}
		}
	}
}

// writeFormat sets a section's format from an option such as value.format, for messages that hold these columns.
// The result has only the format's name.
func writeFormat(u *use, named translate.Option, section string, columns []column) encode.Config {
	config := encode.Config{Name: strings.ToLower(named.Text(""))}
	w := &formatUse{use: u, named: named, prefix: named.Key[:len(named.Key)-len("format")] + config.Name + ".", section: section, columns: columns}
	if !slices.Contains(encode.Names(), config.Name) {
		if config.Name != "" {
			named.Fail("sidereal does not write %q; use one of %s, or keep this job in Flink", config.Name, strings.Join(encode.Names(), ", "))
			u.options.TakeRest(w.prefix)
		}
		return config
	}
	u.draft.SetText(section+".format", config.Name, named)
	switch config.Name {
	case "csv":
		writeCSV(w)
	case "raw":
		u.draft.Set(section+".raw.charset", w.take("charset"))
		u.draft.Set(section+".raw.byte_order", w.take("endianness"))
	case "avro":
		writeAvro(w)
	default:
		writeJSON(w, config.Name)
	}
	plain := make([]cdc.Column, len(columns))
	for i, c := range columns {
		plain[i] = c.Column
	}
	named.Check(config.Check(plain))
	return config
}

const forReading = "it is for reading"

func writeJSON(w *formatUse, name string) {
	plain, omit := w.take("encode.decimal-as-plain-number"), w.take("encode.ignore-null-fields")
	w.set("json.plain_decimals", strconv.FormatBool(plain.Bool(false)), plain)
	w.set("json.omit_nulls", strconv.FormatBool(omit.Bool(false)), omit)
	standard := w.take("timestamp-format.standard")
	w.set("json.timestamps", standard.Choice("sql", "iso-8601"), standard)
	w.noEffect("no map has a NULL key here, as a row with one is a bad message", "map-null-key.mode", "map-null-key.literal")
	w.noEffect(forReading, "ignore-parse-errors")
	switch name {
	case "json":
		w.noEffect(forReading, "fail-on-missing-field", "decode.json-parser.enabled")
	case "canal-json":
		w.noEffect(forReading, "database.include", "table.include")
	case "debezium-json":
		if schema := w.take("schema-include"); schema.Bool(false) {
			schema.Fail("no schema is written, by Flink either; remove this")
		}
	}
}

func writeCSV(w *formatUse) {
	w.csvDialect()
	w.draft.Set(w.section+".csv.scientific_decimals", w.take("write-bigdecimal-in-scientific-notation"))
	w.noEffect(forReading, "allow-comments", "ignore-parse-errors")
}

func writeAvro(w *formatUse) {
	if encoding := w.take("encoding"); encoding.Choice("binary", "json") == "json" {
		encoding.Fail("sidereal writes only Avro's binary encoding; use that, or the format json")
	}
	w.noEffect("under both mappings a time is a count of milliseconds", "timestamp_mapping.legacy")
	for _, c := range w.columns {
		if c.declared.Within(func(part flinksql.Type) bool { return part.NotNull }) {
			w.named.Fail("column %s has NOT NULL within its type, which changes Avro's bytes and is not written here; "+
				"remove that from this table and from its readers', or use json", c.Name)
		}
	}
}
