package seatunnel

import (
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"sidereal/cdc"
	"sidereal/cdc/format"
	"sidereal/internal/seatunnel/hocon"
	"sidereal/internal/secret"
	"sidereal/internal/translate"
)

const pulsarSection = "source.pulsar"

func pulsarSource(j *job, plugin *hocon.Value) []*sourceTable {
	return j.tablesOf(plugin, "tables_configs", nil, readPulsarTable)
}

func readPulsarTable(b *block) *sourceTable {
	t := &sourceTable{schema: readSchema(b), draft: translate.Draft{Place: b.at}}
	d := &t.draft
	if t.columns == nil {
		t.columns = []cdc.Column{{Name: "content", Type: cdc.Type{ID: cdc.String}}}
		b.job.assume(b.at, "schema", "each message is JSON with a field `content`, as SeaTunnel reads one without a 'schema'")
	}
	if path := b.take("table_path"); path.Given() {
		t.path = strings.Split(path.Text(""), ".")
	}
	d.Set(pulsarSection+".url", b.take("client.service-url").Required("pulsar://localhost:6650"))
	d.Set(pulsarSection+".admin_url", b.take("admin.service-url").Required("http://localhost:8080"))
	parameters := b.take("auth.params")
	secret.Register(parameters.Value)
	d.SetPulsarAuthentication(pulsarSection, b.take("auth.plugin-class"), parameters, translate.AuthParameters(parameters.Text("")))
	readTopics(b, t)
	readStart(b, d)
	readStop(b, d)
	readFormat(b, t)
	b.NoEffect("sidereal looks for new topics and partitions every 30 s", "topic-discovery.interval")
	b.NoEffect("sidereal sets up its own consumers", "poll.timeout", "poll.interval", "poll.batch.size")
	b.NoEffect("sidereal reads all partitions side by side, and scales out by --shard", "parallelism")
	return t
}

var (
	// patternSyntax parts a pattern's namespace from the rest.
	patternSyntax = regexp.MustCompile(`^((?:persistent://)?[-=:.\w]+/[-=:.\w]+/)?([^/]+)$`)
	// patternGroup matches what may hide a | or a ^.
	patternGroup = regexp.MustCompile(`\\.|\[[^\]]*\]|\([^()]*\)`)
)

func readTopics(b *block, t *sourceTable) {
	topics, pattern := b.take("topic"), b.take("topic-pattern")
	if !pattern.Given() {
		names := topics.Required("persistent://public/default/orders").List(",")
		if t.draft.SetList(pulsarSection+".topics", names, topics); len(names) > 0 {
			t.name = names[0][strings.LastIndex(names[0], "/")+1:]
		}
		return
	}
	topics.NoEffect("'topic-pattern' is set too")
	parts := patternSyntax.FindStringSubmatch(pattern.Text(""))
	if parts == nil || strings.ContainsAny(patternGroup.ReplaceAllString(parts[2], ""), "|^") {
		pattern.Fail("write the namespace out, and put alternatives in brackets, as in persistent://public/default/(orders|items)-.*")
		return
	}
	// SeaTunnel looks for it anywhere in a topic's whole name.
	expression := parts[2]
	if !strings.HasSuffix(expression, "$") && (!strings.HasSuffix(expression, ".*") || strings.HasSuffix(expression, `\.*`)) {
		expression += ".*"
	}
	if parts[1] == "" && !strings.HasPrefix(expression, ".*") {
		expression = ".*" + expression
	}
	t.draft.SetText(pulsarSection+".topic_pattern", parts[1]+expression, pattern)
	if t.name = "topics"; t.path != nil {
		t.name = t.path[len(t.path)-1]
	}
}

func readStart(b *block, d *translate.Draft) {
	const key = pulsarSection + ".start"
	mode, timestamp := b.take("cursor.startup.mode"), b.take("cursor.startup.timestamp")
	subscription, reset := b.take("subscription.name"), b.take("cursor.reset.mode")
	timestamp.NoEffect("'cursor.startup.mode' is not TIMESTAMP")
	switch chosen := mode.Choice("LATEST", "EARLIEST", "SUBSCRIPTION", "TIMESTAMP"); chosen {
	case "SUBSCRIPTION":
		d.Set(key+".subscription", subscription.Required("seatunnel"))
		d.SetText(key+".otherwise", lower(reset.Choice("LATEST", "EARLIEST")), reset)
		return
	case "TIMESTAMP":
		d.SetText(key, timeOf(timestamp), timestamp)
	default:
		d.SetText(key, lower(chosen), mode)
	}
	subscription.NoEffect("sidereal reads by a subscription of its own; to go on from this one, set 'cursor.startup.mode' to SUBSCRIPTION")
	reset.NoEffect("'cursor.startup.mode' is not SUBSCRIPTION")
}

func readStop(b *block, d *translate.Draft) {
	const key = pulsarSection + ".stop"
	mode, timestamp := b.take("cursor.stop.mode"), b.take("cursor.stop.timestamp")
	timestamp.NoEffect("'cursor.stop.mode' is not TIMESTAMP")
	chosen := mode.Choice("NEVER", "LATEST", "TIMESTAMP")
	if b.job.env.checkMode(chosen != "NEVER"); chosen == "LATEST" {
		d.SetText(key, "latest", mode)
	} else if chosen == "TIMESTAMP" {
		d.SetText(key, timeOf(timestamp), timestamp)
		d.Assume(key, "the job is to stop at this publish time; SeaTunnel looks at the event time", timestamp)
	}
}

// timeOf reads an option that has turned out to be needed.
func timeOf(o translate.Option) string {
	o.NoEffect("")
	at := time.UnixMilli(o.Required("1767225600000").Int(0)).UTC()
	if at.Year() < 1970 || at.Year() > 9999 {
		o.Fail("%s is out of range; give the milliseconds since 1970", o.Value)
	}
	return at.Format(time.RFC3339Nano)
}

// formats has sidereal's by SeaTunnel's, whose canal_json is what Pulsar IO's Canal source writes.
var formats = map[string]string{"json": "json", "canal_json": "pulsar-io-canal", "avro": "avro", "text": "csv"}

func readFormat(b *block, t *sourceTable) {
	d, named, delimiter := &t.draft, b.take("format"), b.take("field_delimiter")
	name := named.Choice("json", "canal_json", "avro", "text")
	d.SetText("source.format", formats[name], named)
	d.SetText("source.values", format.Flink, translate.Option{}) // SeaTunnel's readers are derived from Flink's
	t.updates = name == "canal_json"
	b.NoEffect("a message is read by the schema that it was written with", "avro_row_nullable")
	if name == "avro" {
		d.Assume("source.avro_schema", "the topic has an Avro schema; for bare records, give theirs as 'sidereal.source.avro_schema'", named)
	}
	if name != "text" {
		delimiter.NoEffect("'format' is not text")
		return
	}
	if delimiter.Given() && utf8.RuneCountInString(delimiter.Value) != 1 {
		delimiter.Fail("sidereal cuts text at one character; give one, or use the format json")
	}
	d.Set("source.csv.delimiter", delimiter)
	d.SetText("source.csv.quote", "none", translate.Option{})
	d.SetText("source.csv.null_text", "", translate.Option{})
	b.job.assume(named.Place, named.Key, "no value has a line break, and that one of only blanks is text; SeaTunnel keeps the first, and makes the second NULL")
	for _, c := range t.columns {
		if c.Type.Nested() || c.Type.ID == cdc.Bytes {
			named.Fail("column %s is %s, which is not read from text; declare it a string, or use the format json", c.Name, c.Type)
		}
	}
}
