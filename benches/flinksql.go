package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"sidereal/benches/internal/dataset"
	"sidereal/internal/testbed/demo/rig"
)

// Flink's checkpoints on a backlog are as rare as sidereal's commits or rarer. A job that ends takes its last at once.
const (
	starRocksCheckpoints = 10 * time.Second
	icebergCheckpoints   = 30 * time.Second
	tablesCheckpoints    = 2 * time.Minute
)

// topicsPerSource weighs two costs. Each source has Pulsar clients whose timers never rest, and each of its events
// passes the filter of every one of its tables.
const topicsPerSource = 25

// options are keys and values in turn.
type options []string

func (o options) pairs() (pairs []string) {
	quote := strings.NewReplacer("'", "''").Replace
	for i := 0; i < len(o); i += 2 {
		pairs = append(pairs, fmt.Sprintf("'%s' = '%s'", quote(o[i]), quote(o[i+1])))
	}
	return pairs
}

func (o options) String() string { return "(" + strings.Join(o.pairs(), ", ") + ")" }

func flinkColumns(spec dataset.Spec) string {
	return dataset.List(spec.Columns(), func(c dataset.Column) string { return quoteName(c) + " " + c.FlinkType(spec.Format) })
}

// flinkReading returns the type in which Flink's JSON formats can read a column, and the cheapest expression that
// gives its true type. They take neither Debezium's count of days as a date, nor Canal's "1" as true.
func flinkReading(c dataset.Column, format dataset.Format) (sourceType, expression string) {
	switch {
	case c.Kind == dataset.Date && format != dataset.Canal:
		return "INT", "TIMESTAMPADD(DAY, " + quoteName(c) + ", DATE '1970-01-01')"
	case c.Kind == dataset.Boolean && format == dataset.Canal:
		return "INT", quoteName(c) + " <> 0"
	}
	return c.FlinkType(format), quoteName(c)
}

// jobFile returns the Flink SQL of a job, with an INSERT for each table. Under held the job starts at the end of the
// backlog, and ends when it gets there again after a rewind.
func (f *flink) jobFile(j *job, held bool) string {
	var file, inserts strings.Builder
	for _, pair := range settingsOf(j).pairs() {
		fmt.Fprintf(&file, "SET %s;\n", pair)
	}
	if j.upserts {
		fmt.Fprintf(&file, "CREATE CATALOG lake WITH %s;\nCREATE DATABASE IF NOT EXISTS lake.%s;\n", f.catalogOptions(j), rig.Database)
	}
	const key = ", PRIMARY KEY (id) NOT ENFORCED"
	var read, selected []string
	for _, c := range j.spec.Columns() {
		sourceType, expression := flinkReading(c, j.spec.Format)
		read, selected = append(read, quoteName(c)+" "+sourceType), append(selected, expression+" AS "+quoteName(c))
	}
	if j.spec.Tables > 0 {
		read, selected = append(read, "topic STRING METADATA VIRTUAL"), append(selected, "CAST(SPLIT_INDEX(topic, '_', 1) AS INT) AS table_number")
	}
	for source, topics := range slices.Collect(slices.Chunk(j.topic.Names, topicsPerSource)) {
		fmt.Fprintf(&file, "CREATE TABLE events_%d (%s%s) WITH %s;\n", source, strings.Join(read, ","), key, f.sourceOptions(j, topics, held))
		fmt.Fprintf(&file, "CREATE TEMPORARY VIEW changes_%d AS SELECT %s FROM events_%[1]d;\n", source, strings.Join(selected, ","))
	}
	for i, table := range j.spec.TableNames() {
		sink, sinkOptions, filter := "lake."+rig.Database+"."+table, options{"format-version", "2", "write.upsert.enabled", "true"}, ""
		if j.starRocks {
			sink, sinkOptions = table, starRocksOptions(j, table)
		}
		if j.spec.Tables > 0 {
			filter = fmt.Sprint(" WHERE table_number = ", i)
		}
		fmt.Fprintf(&file, "CREATE TABLE IF NOT EXISTS %s (%s%s) WITH %s;\n", sink, flinkColumns(j.spec), key, sinkOptions)
		fmt.Fprintf(&inserts, "INSERT INTO %s SELECT %s FROM changes_%d%s;\n", sink, dataset.List(j.spec.Columns(), quoteName), i/topicsPerSource, filter)
	}
	return file.String() + "EXECUTE STATEMENT SET BEGIN\n" + inserts.String() + "END;\n"
}

// settingsOf spares Flink every copy, shuffle and state that a job can do without.
func settingsOf(j *job) options {
	interval, parallelism := cmp.Or(j.interval, starRocksCheckpoints), rig.Partitions
	if j.upserts {
		interval = icebergCheckpoints
	}
	if j.spec.Tables > 0 {
		interval, parallelism = tablesCheckpoints, 1 // a second subtask would have a second sink for every table
	}
	return options{
		"execution.checkpointing.mode", "EXACTLY_ONCE",
		"execution.checkpointing.interval", fmt.Sprint(interval.Milliseconds(), "ms"),
		"parallelism.default", fmt.Sprint(parallelism),
		"pipeline.object-reuse", "true",
		"table.exec.sink.upsert-materialize", "NONE",
		"table.exec.sink.keyed-shuffle", "NONE",
		"table.local-time-zone", "UTC",
		// The view is computed once, and not for each INSERT.
		"table.optimizer.reuse-optimize-block-with-digest-enabled", "true",
	}
}

func (f *flink) sourceOptions(j *job, topics []string, held bool) options {
	o := options{
		"connector", "pulsar", "service-url", f.Servers.PulsarURL, "topics", strings.Join(topics, ";"), "source.subscription-name", j.name,
		"pulsar.consumer.consumerName", flinkReader,
		"format", formatNames[j.spec.Format], "pulsar.source.maxFetchRecords", "5000", "pulsar.consumer.receiverQueueSize", "20000",
	}
	if j.spec.Format != dataset.Canal {
		o = append(o, "debezium-json.timestamp-format.standard", "ISO-8601",
			"debezium-json.schema-include", fmt.Sprint(j.spec.Format == dataset.DebeziumWithSchema))
	}
	if held {
		// A source that looks for new partitions never ends.
		return append(o, "source.start.message-id", "latest", "source.stop.at-message-id", "latest", "pulsar.source.partitionDiscoveryIntervalMs", "-1")
	}
	// By default a fetch waits for 10 s to fill up.
	return append(o, "pulsar.source.maxFetchTime", "10")
}

func starRocksOptions(j *job, table string) options {
	d := j.database
	o := options{
		"connector", "starrocks", "jdbc-url", "jdbc:mysql://" + d.QueryURL, "load-url", d.LoadURL, "username", d.User, "password", d.Password,
		"database-name", d.Database, "table-name", table, "sink.semantic", "exactly-once", "sink.label-prefix", d.Database,
		"sink.properties.column_separator", `\x01`, "sink.properties.row_delimiter", `\x02`, "sink.properties.strict_mode", "true",
	}
	if j.spec.Tables > 0 {
		// By default each sink has a thread that wakes every 50 ms.
		o = append(o, "sink.scan-frequency.ms", "5000")
	}
	return o
}

func (f *flink) catalogOptions(j *job) options {
	s := f.Servers
	return options{
		"type", "iceberg", "catalog-type", "hadoop", "warehouse", j.lake.URL(), "io-impl", "org.apache.iceberg.aws.s3.S3FileIO",
		"s3.endpoint", s.S3Endpoint, "s3.path-style-access", "true", "client.region", s.S3Region,
		"s3.access-key-id", s.S3AccessKey, "s3.secret-access-key", s.S3SecretKey,
	}
}
