package config

import (
	"slices"
	"strings"
	"time"

	"sidereal/cdc"
	"sidereal/cdc/format"
	"sidereal/ingest"
	"sidereal/internal/encode"
	"sidereal/internal/plan"
	"sidereal/internal/printsink"
	"sidereal/internal/topicsink"
)

const maxDelay = 365 * 24 * time.Hour

// readPulsarSink comes after the source, the tables and the dead letters.
func readPulsarSink(s *section, p *plan.Pipeline) {
	failed := s.report.Watch()
	sink := &plan.PulsarSink{Config: topicsink.Config{PublisherConfig: readPublisher(s, p.Pulsar)}}
	sink.Topics = readSinkTopics(s.get("topics").required("[persistent://public/default/orders]"), sink.URL, p.Pulsar)
	sink.Upsert = s.get("upsert").flag()
	name, key := s.get("format").required("debezium-json"), s.get("key")
	sink.Value = readEncoder(s, name.choice(encode.Names()...))
	if key.given() || sink.Upsert {
		s := key.section()
		sink.Key = &topicsink.Key{Config: readEncoder(s, s.get("format").choice(format.RowFormats...))}
		fields := s.get("fields")
		if sink.Key.Columns = fields.list(func(v value) string { return v.filled("") }); fields.given() && sink.Upsert {
			fields.fail("the key of an upsert is the table's; remove this, and set `primary_key` under `tables`")
		}
	}
	routing := s.get("routing")
	if sink.HashKeys = routing.choice("message-key-hash", "round-robin") == "message-key-hash"; !sink.HashKeys && sink.Upsert {
		routing.fail("upserts go by their keys; remove this")
	}
	sink.JavaHash = s.get("key_hash").choice("murmur3", "java") == "java"
	sink.Delay = s.get("delay").duration(0, 0, maxDelay)
	sink.EventTimeColumn, sink.PropertiesColumn = s.get("event_time_column").filled(""), s.get("properties_column").filled("")
	sink.KeyOnlyOldRows = s.get("old_rows").choice("whole", "key") == "key"
	sink.Flush = readFlush(s.get("flush").section(), plan.MessageFlush)
	if p.PulsarSink = sink; !failed() {
		checkWritable(name, p)
		s.check(p.CheckPulsarSink())
	}
}

// readPublisher takes the source's cluster unless the section names one. The source's credentials go to no other.
func readPublisher(s *section, source *ingest.PulsarConfig) (config ingest.PublisherConfig) {
	const example, adminExample = "pulsar://localhost:6650", "http://localhost:8080"
	url, admin := s.get("url"), s.get("admin_url")
	if url.isEmpty() && source != nil {
		config.URL, config.AdminURL, config.Security = source.URL, source.AdminURL, source.Security
		s.holdsSecret = true
		for _, key := range []string{"admin_url", "listener_name", "token", "token_file", "oauth2", "tls"} {
			if v := s.get(key); v.given() {
				v.fail("without `url`, the sink reaches Pulsar as the source does; add `url`, or remove this")
			}
		}
	} else {
		config.URL, config.AdminURL = url.required(example).url(example, "pulsar", "pulsar+ssl"), admin.url(adminExample, "http", "https")
		config.Security = readPulsarSecurity(s, config.URL, config.AdminURL)
		config.Security.Section = s.name
	}
	config.Compression = s.get("compression").choice(ingest.Compressions...)
	config.Unbatched = s.get("batching").choice("true", "false") == "false"
	return config
}

func readSinkTopics(v value, url string, source *ingest.PulsarConfig) []string {
	topics := v.list(func(v value) string {
		namespace, name := splitTopic(v)
		topic := topicScheme + namespace + "/" + name
		switch {
		case strings.ContainsAny(strings.ReplaceAll(name, topicsink.TablePlaceholder, ""), ",;* {}"):
			v.fail("%q is not one topic; list several as [a, b], and use no placeholder but %s", name, topicsink.TablePlaceholder)
		case source == nil || source.URL != url || strings.Contains(name, topicsink.TablePlaceholder):
		case source.Reads(topic):
			v.fail("the job also reads %s, so its messages would go round for ever; write to another topic", cdc.TopicOf(topic))
		case topic == source.LetterTopic:
			v.fail("this topic takes the dead letters; name another")
		}
		return topic
	})
	perTable := func(topic string) bool { return strings.Contains(topic, topicsink.TablePlaceholder) }
	if slices.ContainsFunc(topics, func(topic string) bool { return perTable(topic) != perTable(topics[0]) }) {
		v.fail("some topics have %s and some do not; put it in all, or in none", topicsink.TablePlaceholder)
	}
	return topics
}

// readEncoder reads the options of a format that is written.
func readEncoder(s *section, name string) encode.Config {
	jsonNames := slices.DeleteFunc(encode.Names(), func(name string) bool { return !strings.HasSuffix(name, "json") })
	json, csv, raw := s.onlyFor("json", name, jsonNames...).section(), s.onlyFor("csv", name, "csv").section(), s.onlyFor("raw", name, "raw").section()
	config := encode.Config{
		Name: name,
		JSON: encode.JSON{
			ISO8601:       json.get("timestamps").choice("sql", "iso-8601") == "iso-8601",
			PlainDecimals: json.get("plain_decimals").flag(), OmitNulls: json.get("omit_nulls").flag(),
		},
		CSV: encode.CSV{
			Delimiter: csv.get("delimiter").character(), ArrayDelimiter: csv.get("array_delimiter").character(), Escape: csv.get("escape").character(),
			Null: csv.get("null_text").text(""), ScientificDecimals: csv.get("scientific_decimals").flag(),
		},
		Raw: encode.Raw{
			Charset:      raw.get("charset").choice(encode.Charsets...),
			LittleEndian: raw.get("byte_order").choice("big-endian", "little-endian") == "little-endian",
		},
	}
	if quote := csv.get("quote"); strings.EqualFold(quote.text(""), "none") {
		config.CSV.NoQuotes = true
	} else {
		config.CSV.Quote = quote.character()
	}
	csv.check(config.CSV.Check())
	return config
}

// checkWritable refuses a format for the changes that the source is known to give.
func checkWritable(name value, p *plan.Pipeline) {
	sink, read := p.PulsarSink, p.Format.Name
	onlyKeys := p.Format.Upsert || slices.Contains([]string{"upsert", "debezium-flattened", "debezium-mongodb"}, read)
	updates := onlyKeys || read != "" && read != "auto" && !slices.Contains(format.RowFormats, read)
	loaded := slices.DeleteFunc(slices.Clone(p.Tables), func(rule plan.Table) bool { return rule.Skip })
	switch {
	case read == format.Archive:
		name.fail("the format archive is only for the lake; remove this sink")
	case updates && !sink.Upsert && !sink.Value.IsChangelog():
		name.fail("%s has only inserts, and the source has updates and deletes; use debezium-json, or upserts", sink.Value.Name)
	case onlyKeys && !sink.Upsert && !sink.KeyOnlyOldRows:
		name.fail("%s has whole old rows, and the source gives only their keys; write upserts, "+
			"or if the topic's readers go by the key, set `sinks.pulsar.old_rows: key`", sink.Value.Name)
	case slices.ContainsFunc(loaded, func(rule plan.Table) bool { return rule.OnTruncate == cdc.Apply }):
		name.fail("no format can write a truncation; set `on_truncate` to stop or ignore, or give this sink a pipeline of its own")
	case sink.Value.Name != "avro" && (sink.Key == nil || sink.Key.Name != "avro"):
	case !slices.ContainsFunc(p.Tables, func(rule plan.Table) bool { return rule.Match == "*" }),
		slices.ContainsFunc(loaded, func(rule plan.Table) bool {
			return rule.Columns == nil && (rule.Query == nil || rule.Query.Columns == nil)
		}):
		name.fail("avro is written without its schema, so the columns must never change; give every table its `columns`, and end the rules with one that has no `match`")
	}
}

func readPrint(s *section) *plan.Print {
	config := printsink.Config{Identifier: s.get("identifier").text(""), StandardError: s.get("standard_error").flag()}
	return &plan.Print{Config: config, Flush: readFlush(s.get("flush").section(), plan.MessageFlush)}
}
