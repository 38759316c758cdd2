package sqljob

import (
	"strings"

	"sidereal/internal/translate"
)

// use is a table as the source or the sink of one pipeline. Its connector gives each option a fate, and says in the
// draft what they mean.
//
// A connector asks about all of its options, whatever the values of the others and even after a problem: what it asks
// about is how the other role's options, misspellings and the documentation are told. It connects to nothing.
type use struct {
	*table
	// options are the table's, with those of a hint. 'connector' has been taken.
	options *translate.Options
	draft   *translate.Draft
	session *session
}

// source is what a connector says of the rows that it reads. It sets the draft's keys under `source`, and may set
// those under `tables` that say how values are read. The table's columns and key are set for it.
type source struct {
	// updates is set unless all changes are inserts.
	updates bool
	// metadata has the key in cdc.MetadataFields for each of Flink's metadata keys that can be read.
	metadata map[string]string
}

// sink is what a connector says of the table that it writes. It sets the draft's keys under `sinks`.
// The query gives the table's stored columns, in their order, and its key.
type sink struct {
	// name is the target table.
	name string
	// appendOnly, unless empty, has a source that updates refused, and says what to do instead.
	appendOnly string
	// metadata lists Flink's metadata keys that can be written.
	metadata []string
}

// refuseAccount is for an option's addresses before they are cut apart, after which a part of a password could be shown as a bad one.
func refuseAccount(addresses translate.Option) translate.Option {
	if beforeParameters, _, _ := strings.Cut(addresses.Value, "?"); strings.Contains(beforeParameters, "@") {
		addresses.Fail("an address may not hold an account; remove what comes before the @")
	}
	return addresses
}

// sourceConnectors has the connectors that can be read, by Flink's names.
var sourceConnectors = map[string]func(*use) source{
	"pulsar": pulsarSource, "upsert-pulsar": upsertPulsarSource, "filesystem": filesystemSource, "iceberg": icebergSource, "starrocks": starRocksSource,
}

// sinkConnectors has those that can be written.
var sinkConnectors = map[string]func(*use) sink{
	"starrocks": starRocksSink, "iceberg": icebergSink, "pulsar": pulsarSink, "upsert-pulsar": upsertPulsarSink, "print": printSink,
}
