// Package assemble turns the events that a format finds in messages into the changes of target tables.
// It holds all that formats share: routing, keys, the choice of types, schema changes and partial rows.
// A format only finds the table, the operation and the rows, which it hands over as JSON objects.
package assemble

import (
	"log/slog"

	"sidereal/cdc"
	"sidereal/cdc/internal/jsonscan"
	"sidereal/cdc/internal/rows"
)

// maxCached bounds each cache of routes, schemas and plans; a full one starts over.
const maxCached = 4096

// Remember adds to a bounded cache.
func Remember[K comparable, V any](cache *map[K]V, key K, value V) {
	if *cache == nil || len(*cache) >= maxCached {
		*cache = map[K]V{}
	}
	(*cache)[key] = value
}

// Format finds the events in a message, and adds them to its Assembler. After an error the caller
// takes back all that it has added.
type Format interface {
	Read(m *cdc.Message) error
}

// Assembler gathers the changes of one decoder.
type Assembler struct {
	rows.Builder
	// Keys reads the key of the current message.
	Keys KeyReader
	Options

	router  cdc.Router
	logger  *slog.Logger
	sources map[sourceKey]*Source
	plans   map[planKey]*Plan
	schemas map[schemaKey]*Schema
	warned  map[string]bool
	scanner jsonscan.Scanner
	pickers map[string]*memberPicker

	// received is the current message as Begin had it. keyRow and keySchema are those of its KeyColumns.
	received  *cdc.Message
	keyRow    []byte
	keySchema *Schema
}

// New returns an Assembler. The logger is told of what was chosen for the user, such as inferred types.
func New(router cdc.Router, logger *slog.Logger) *Assembler {
	return &Assembler{router: router, logger: logger}
}

// warnOnce says something about a table or one of its columns.
func (a *Assembler) warnOnce(source *Source, column, text string, attributes ...any) {
	if key := source.Name + "\x00" + column + "\x00" + text; !a.warned[key] && !source.KeysOnly {
		Remember(&a.warned, key, true)
		if column != "" {
			attributes = append([]any{"column", column}, attributes...)
		}
		a.logger.Warn(text, append([]any{"table", source.Name}, attributes...)...)
	}
}

// Halt marks an error that is not its message's fault, so that no dead letter can settle it.
type Halt struct{ error }

func (h Halt) Unwrap() error { return h.error }

// Stop returns an error as a Halt.
func Stop(err error) error { return Halt{err} }
