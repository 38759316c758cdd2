package debezium

import (
	"bytes"
	"slices"

	"github.com/go-faster/jx"
)

// bookkeeping lists the messages without an `op` that a connector writes beside its changes. A message
// is one of them only if it has all the required members and no unknown one, so that a row that was
// flattened, or is in another format, is an error rather than lost.
var bookkeeping = []struct{ required, optional []string }{
	{ // a heartbeat
		required: []string{"ts_ms"}, optional: []string{"ts_us", "ts_ns"},
	},
	{ // a transaction's start or end
		required: []string{"status", "id", "event_count", "data_collections"}, optional: []string{"ts_ms"},
	},
	{ // a schema change, or its record in the history topic
		required: []string{"source", "ddl"},
		optional: []string{"position", "ts_ms", "databaseName", "schemaName", "tableChanges"},
	},
}

// offsetKeyPrefix starts the keys in Pulsar IO's offset topic, whose values differ by connector.
var offsetKeyPrefix = []byte(`["pulsar-kafka-connect-adaptor",`)

// isBookkeeping reports whether a well-formed event changes no row. Statements are never run, since a
// snapshot writes DROP TABLE for tables that nobody dropped.
func isBookkeeping(e *envelope, event, key []byte) bool {
	switch {
	case e.before.present || e.after.present:
		return false
	case e.op != nil:
		return string(e.op) == "m" // Postgres' logical message
	case bytes.HasPrefix(key, offsetKeyPrefix):
		return true
	}
	var names []string
	_ = jx.DecodeBytes(event).Obj(func(s *jx.Decoder, name string) error { // the scanner has validated it
		names = append(names, name)
		return s.Skip()
	})
	for _, kind := range bookkeeping {
		missing := slices.ContainsFunc(kind.required, func(name string) bool { return !slices.Contains(names, name) })
		unknown := slices.ContainsFunc(names, func(name string) bool {
			return !slices.Contains(kind.required, name) && !slices.Contains(kind.optional, name)
		})
		if !missing && !unknown {
			return true
		}
	}
	return false
}
