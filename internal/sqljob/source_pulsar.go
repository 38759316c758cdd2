package sqljob

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"sidereal/internal/translate"
)

var pulsarMetadata = map[string]string{
	"topic": "pulsar.topic", "producer_name": "pulsar.producer_name", "message_size": "pulsar.message_size", "message_id": "pulsar.message_id",
	"sequenceId": "pulsar.sequence_id", "publish_time": "publish_time", "event_time": "pulsar.event_time", "properties": "properties",
}

func pulsarSource(u *use) source {
	keyFormat, fields := u.options.Take("key.format"), u.options.Take("key.fields")
	if keyFormat.Given() {
		fields.Required("id")
	} else if fields.Given() {
		keyFormat.Required("json")
	}
	u.options.NoEffect("sidereal reads each partition in order, by a subscription of its own", "source.subscription-type")
	return readPulsarTable(u, keyFormat, fields, fields.List(";"))
}

func upsertPulsarSource(u *use) source {
	if len(u.key) == 0 {
		u.options.Fail("upsert-pulsar needs a key; add it, as in PRIMARY KEY (id) NOT ENFORCED")
	}
	keyFormat := u.options.Take("key.format").Required("json")
	rows := readPulsarTable(u, keyFormat, keyFormat, u.key)
	if rows.updates {
		u.options.Fail("upsert-pulsar takes a format of bare rows, such as json; for a changelog's format, use the connector pulsar")
	}
	u.draft.SetText("source.upsert", "true", translate.Option{})
	rows.updates = true
	return rows
}

// readPulsarTable reads what both connectors have. The key's columns, for which an option is blamed, are not in the value.
func readPulsarTable(u *use, keyFormat, blamed translate.Option, keyNames []string) source {
	pulsarClient(u, "source.pulsar")
	topics, names := pulsarTopics(u)
	u.draft.SetList("source.pulsar.topics", names, topics)
	pulsarStart(u)
	pulsarStop(u)
	u.options.NoEffect("sidereal reads every message, which leaves the same rows", "pulsar.consumer.readCompacted")
	u.options.NoEffect("sidereal acknowledges what its sink has committed, and nothing sooner",
		"pulsar.source.enableAutoAcknowledgeMessage", "pulsar.source.autoCommitCursorInterval")
	u.options.NoEffect("sidereal looks for new partitions every 30 s", "pulsar.source.partitionDiscoveryIntervalMs")
	u.options.NoEffect("sidereal has dead letters of its own; SET 'sidereal.on_error' = 'dead-letter'", "pulsar.consumer.deadLetterPolicy.*", "pulsar.consumer.retryEnable")
	u.options.NoEffect("sidereal sets up its own consumers", "pulsar.source.*", "pulsar.consumer.*")

	keyColumns, valueColumns := splitColumns(u, keyNames, blamed)
	if keyFormat.Given() {
		if key := readFormat(u, keyFormat, "source.key", keyColumns, false); key.updates {
			keyFormat.Fail("a key is a bare row; use json, csv, raw, avro or avro-confluent")
		}
		u.draft.SetList("source.key.fields", keyNames, blamed)
	}
	value := readFormat(u, u.options.TakeAny("format", "value.format").Required("debezium-json"), "source", valueColumns, false)
	metadata := maps.Clone(pulsarMetadata)
	for key, field := range value.metadata {
		metadata["value."+key] = field
	}
	return source{updates: value.updates, metadata: metadata}
}

// splitColumns returns the physical columns of some names, in that order, and the others.
func splitColumns(u *use, names []string, blamed translate.Option) (named, others []column) {
	others = u.physical()
	for _, name := range names {
		i := slices.IndexFunc(others, func(c column) bool { return strings.EqualFold(c.Name, name) })
		if i < 0 {
			blamed.Fail("%s is no physical column of the table, or is named twice; list such columns with semicolons", name)
			continue
		}
		named = append(named, others[i])
		others = slices.Delete(others, i, i+1)
	}
	return named, others
}

// pulsarStart goes on from Flink's subscription where there is one. Flink itself does so only from a savepoint.
func pulsarStart(u *use) {
	id, published := u.options.Take("source.start.message-id"), u.options.Take("source.start.publish-time")
	start, from := strings.ToLower(id.Text("earliest")), id
	switch {
	case id.Given() && published.Given():
		published.Fail("'%s' is set too; remove one", id.Key)
	case published.Given():
		start, from = publishTime(published), published
	case start != "earliest" && start != "latest":
		ledger, entry := messageID(id)
		start = fmt.Sprintf("from:%d:%d", ledger, entry)
	}
	if subscription := u.options.Take("source.subscription-name"); subscription.Given() {
		u.draft.Set("source.pulsar.start.subscription", subscription)
		u.draft.SetText("source.pulsar.start.otherwise", start, from)
	} else if from.Given() {
		u.draft.SetText("source.pulsar.start", start, from)
	}
}

func pulsarStop(u *use) {
	at, after := u.options.Take("source.stop.at-message-id"), u.options.Take("source.stop.after-message-id")
	published := u.options.Take("source.stop.at-publish-time")
	given := slices.DeleteFunc([]translate.Option{at, after, published}, func(o translate.Option) bool { return !o.Given() })
	if len(given) == 0 {
		return
	} else if len(given) > 1 {
		given[1].Fail("'%s' is set too; remove one", given[0].Key)
	}
	stop := strings.ToLower(given[0].Text(""))
	if published.Given() {
		stop = publishTime(published)
	} else if after.Given() || stop != "never" && stop != "latest" {
		ledger, entry := messageID(given[0])
		if after.Given() {
			entry++
		}
		stop = fmt.Sprintf("%d:%d", ledger, entry)
	}
	u.draft.SetText("source.pulsar.stop", stop, given[0])
}

func publishTime(o translate.Option) string {
	at := time.UnixMilli(o.Int(0)).UTC()
	if at.Year() < 1970 || at.Year() > 9999 {
		o.Fail("%s is out of range; give the milliseconds since 1970", o.Value)
		at = time.Unix(0, 0).UTC()
	}
	return at.Format(time.RFC3339Nano)
}

// messageID reads ledger:entry:partition. No two partitions share a ledger, so the last number tells nothing.
// A negative one stands before all messages.
func messageID(o translate.Option) (ledger, entry int64) {
	var numbers []int64
	parts := strings.Split(o.Text(""), ":")
	for _, part := range parts {
		if n, err := strconv.ParseInt(part, 10, 60); err == nil {
			numbers = append(numbers, max(n, 0))
		}
	}
	if len(parts) != 3 || len(numbers) != 3 {
		o.Fail("%q is no message id; write it as ledger:entry:partition, as in 12:345:-1", o.Value)
		return 0, 0
	}
	return numbers[0], numbers[1]
}
