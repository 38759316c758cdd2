// Package encode writes rows as Flink 1.20's formats do, byte for byte. Where Flink would lose a part of a
// value, it keeps the value or fails.
//
// NUMBER, LARGEINT and JSON, which Flink lacks, are written like STRING.
package encode

import (
	"fmt"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"sidereal/cdc"
	"sidereal/internal/celltext"
)

// Config names a format and its options. The zero options are Flink's defaults.
type Config struct {
	// Name is one of Names.
	Name string
	JSON JSON
	CSV  CSV
	Raw  Raw
}

// appender is celltext's. One that cannot write a value tells its Encoder.
type appender = celltext.Appender

// rowWriter appends a change.
type rowWriter func(dst []byte, row int, kind cdc.Kind) []byte

type format struct {
	// check fails for a type that cannot be written.
	check func(cdc.Type) error
	bind  func(*Encoder) rowWriter
	// changelog is set if it can write more than inserts.
	changelog bool
}

var formats = func() map[string]format {
	all := map[string]format{
		"json": {check: checkJSON, bind: bindJSON},
		"csv":  {check: checkCSV, bind: bindCSV},
		"raw":  {check: checkRaw, bind: bindRaw},
		"avro": {check: checkAvro, bind: bindAvro},
	}
	for name, e := range envelopes {
		all[name] = format{check: checkJSON, bind: e.bind, changelog: true}
	}
	return all
}()

// Names lists the formats.
func Names() []string { return slices.Sorted(maps.Keys(formats)) }

// IsChangelog reports whether the format tells a retraction from an insert.
func (c *Config) IsChangelog() bool { return formats[c.Name].changelog }

// Check fails unless the format can write such columns.
func (c *Config) Check(columns []cdc.Column) error {
	if c.Name == "raw" && len(columns) != 1 {
		return fmt.Errorf("the format raw writes one column, and there are %d; choose one, or another format", len(columns))
	}
	for _, column := range columns {
		if err := formats[c.Name].check(column.Type); err != nil {
			return fmt.Errorf("column %s is %s, and the format %s %w", column.Name, column.Type, c.Name, err)
		}
	}
	return nil
}

// Encoder writes the rows of some columns. It is not safe for concurrent use.
type Encoder struct {
	config  *Config
	columns []cdc.Column
	values  []arrow.Array
	write   rowWriter
	// refused is the first problem of the row that is being written.
	refused *Error
}

// Error says that a value cannot be written.
type Error struct {
	Column string
	Err    error
}

// Bind returns the encoder of columns that have passed Check.
func (c *Config) Bind(columns []cdc.Column, values []arrow.Array) *Encoder {
	e := &Encoder{config: c, columns: columns, values: values}
	e.write = formats[c.Name].bind(e)
	return e
}

// Append appends a row. The kind is no truncation, and matters only to a changelog format.
func (e *Encoder) Append(dst []byte, row int, kind cdc.Kind) ([]byte, *Error) {
	e.refused = nil
	dst = e.write(dst, row, kind)
	return dst, e.refused
}

// IsNull reports whether a row has no bytes at all, which is not the same as an empty text.
func (e *Encoder) IsNull(row int) bool { return e.config.Name == "raw" && e.values[0].IsNull(row) }

// refuse is how the appenders of a column fail.
type refuse func(format string, args ...any)

func (e *Encoder) refuser(column int) refuse {
	return func(format string, args ...any) {
		if e.refused == nil {
			e.refused = &Error{Column: e.columns[column].Name, Err: fmt.Errorf(format, args...)}
		}
	}
}

// checkParts applies a check to a type and to all within it.
func checkParts(t cdc.Type, check func(cdc.Type) error) error {
	if err := check(t); err != nil {
		return err
	} else if t.Element != nil {
		return checkParts(*t.Element, check)
	}
	for _, field := range t.Fields {
		if err := checkParts(field.Type, check); err != nil {
			return err
		}
	}
	return nil
}

func isText(t cdc.Type) bool {
	return t.ID == cdc.String || t.ID == cdc.JSON || t.ID == cdc.Numeric || t.ID == cdc.LargeInt
}
