package cdc

import "strings"

// Decoder turns messages into changes, and gathers them until they are flushed.
// It is not safe for concurrent use.
type Decoder interface {
	// Decode adds all of a message's changes, or none. Its error is a *MessageError.
	Decode(*Message) error
	// Pending measures the gathered changes.
	Pending() Size
	// Flush hands over the gathered changes, in the order in which their tables first changed.
	Flush() []*Changes
}

// Size measures changes. Bytes is the memory that holds them.
type Size struct{ Tables, Rows, Bytes int }

// SourceTable names a table in the source database. Database and Schema may be empty.
type SourceTable struct{ Database, Schema, Name string }

// String joins the parts with dots.
func (t SourceTable) String() string {
	parts := make([]string, 0, 3)
	for _, part := range []string{t.Database, t.Schema, t.Name} {
		if part != "" {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, ".")
}

// Router tells a Decoder what to make of a source table, before the table's first change.
type Router func(SourceTable) (Route, error)

// Route is what the config says about a source table. What it leaves out comes from the messages.
type Route struct {
	// Skip passes over all the table's messages. The other fields then mean nothing.
	Skip bool
	// Name is the target table. Source tables may share one.
	Name string
	// Columns, if given, are the only ones read.
	Columns []Column
	// Excludes, if set, says which of the columns in a message's schema are not read.
	Excludes func(column string) bool
	// IgnoreTruncate passes over a truncation, which is otherwise an error.
	IgnoreTruncate bool
	// Key names the key columns. Nil takes them from the message key; empty means that there are none.
	Key []string
	// Encodings say how columns are written where the messages do not, by lower-case column name.
	Encodings map[string]Encoding
	// Upsert is set for a sink that keeps only each key's latest row. A decoder may then leave out
	// the -U of an update that keeps its key.
	Upsert bool
}

// Encoding settles how to read a value that could mean several things.
type Encoding string

// The encodings.
const (
	// Seconds, Milliseconds, Microseconds and Nanoseconds are the units of an integer time or timestamp.
	Seconds      Encoding = "seconds"
	Milliseconds Encoding = "milliseconds"
	Microseconds Encoding = "microseconds"
	Nanoseconds  Encoding = "nanoseconds"
	// Text is a decimal written in digits.
	Text Encoding = "text"
	// Base64 is bytes, or a decimal's unscaled value as big-endian two's complement.
	Base64 Encoding = "base64"
	// Hex is bytes.
	Hex Encoding = "hex"
)

// Encodings lists the encodings that a column of this type can have.
func (t Type) Encodings() []Encoding {
	switch t.ID {
	case Time, Timestamp, TimestampLTZ:
		return []Encoding{Seconds, Milliseconds, Microseconds, Nanoseconds}
	case Decimal:
		return []Encoding{Text, Base64}
	case Numeric:
		return []Encoding{Text}
	case Bytes:
		return []Encoding{Base64, Hex}
	case Array:
		return t.Element.Encodings()
	}
	return nil
}
