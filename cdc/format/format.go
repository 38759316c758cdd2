// Package format has the decoder of every wire format, by the name that configs give it.
//
// A format (a package under cdc/internal) finds the events in a message. Package assemble makes changes of
// them, in the same way for all. Avro is rewritten as JSON before any format sees it.
package format

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"sidereal/cdc"
	"sidereal/cdc/confluent"
	"sidereal/cdc/internal/archive"
	"sidereal/cdc/internal/assemble"
	"sidereal/cdc/internal/avro"
	"sidereal/cdc/internal/bare"
	"sidereal/cdc/internal/canal"
	"sidereal/cdc/internal/changelog"
	"sidereal/cdc/internal/csvrows"
	"sidereal/cdc/internal/debezium"
	"sidereal/cdc/internal/maxwell"
	"sidereal/cdc/internal/ogg"
	"sidereal/cdc/internal/rows"
	"sidereal/internal/fault"
)

// Config says how messages are written.
type Config struct {
	// Name is one of Names, or Archive.
	Name string
	// Registry is Confluent's schema registry, or nil.
	Registry *confluent.Registry
	// KeyFormat, for upserts and flattened rows, is one of KeyFormats, or empty for the first.
	KeyFormat string
	CSV       CSV
	// Logger, if set, is told of what was chosen for the user, such as a table without a key.
	Logger *slog.Logger
}

// CSV says how the format csv is written. What it leaves out is taken from the first record.
type CSV struct {
	Delimiter rune
	// Header says whether a file, or a message from elsewhere, starts with the columns' names.
	Header *bool
	// Null, unless empty, is the text that stands for NULL.
	Null string
}

// KeyFormats lists the ways of writing a message key: as a JSON object, or as one column's text.
var KeyFormats = []string{bare.JSONKey: "json", bare.TextKey: "text", bare.Base64TextKey: "base64-text"}

func (c *Config) keyFormat() bare.KeyFormat {
	return bare.KeyFormat(max(0, slices.Index(KeyFormats, c.KeyFormat)))
}

type constructor func(*assemble.Assembler, *Config) assemble.Format

func withoutOptions(newFormat func(*assemble.Assembler) assemble.Format) constructor {
	return func(a *assemble.Assembler, _ *Config) assemble.Format { return newFormat(a) }
}

// envelopes are the formats that a message can be recognised to have.
var envelopes = map[string]func(*assemble.Assembler) assemble.Format{
	"debezium-json": debezium.New, "canal-json": canal.New, "pulsar-io-canal": canal.NewPulsarIO,
	"maxwell-json": maxwell.New, "ogg-json": ogg.New, "changelog-json": changelog.New,
}

var formats = func() map[string]constructor {
	all := map[string]constructor{
		"auto": withoutOptions(newAuto), "debezium-avro": withoutOptions(debezium.New), "debezium-mongodb": withoutOptions(debezium.New),
		"json": withoutOptions(bare.NewInserts), "avro": withoutOptions(bare.NewInserts),
		"debezium-flattened": func(a *assemble.Assembler, c *Config) assemble.Format { return debezium.NewFlattened(a, c.keyFormat()) },
		"upsert":             func(a *assemble.Assembler, c *Config) assemble.Format { return bare.NewKeyed(a, c.keyFormat()) },
		"csv":                func(a *assemble.Assembler, c *Config) assemble.Format { return csvrows.New(a, csvrows.Options(c.CSV)) },
	}
	for name, newFormat := range envelopes {
		all[name] = withoutOptions(newFormat)
	}
	return all
}()

// Names lists the formats that decode a payload.
func Names() []string { return slices.Sorted(maps.Keys(formats)) }

// Archive is the format that decodes nothing, and makes a row of each message with its cdc.Envelope.
const Archive = "archive"

// NewDecoder returns a decoder of the configured format.
func (c Config) NewDecoder(router cdc.Router) cdc.Decoder {
	if c.Name == Archive {
		return archive.New(router)
	}
	if c.Logger == nil {
		c.Logger = slog.New(slog.DiscardHandler)
	}
	d := &decoder{assembler: assemble.New(router, c.Logger), wantsAvro: c.Name == "avro" || c.Name == "debezium-avro"}
	d.takesArrays = slices.Contains([]string{"json", "avro", "csv"}, c.Name)
	if d.format = formats[c.Name](d.assembler, &c); c.Name != "csv" {
		d.transcoder = avro.NewTranscoder(c.Registry)
	}
	return d
}

type decoder struct {
	assembler              *assemble.Assembler
	format                 assemble.Format
	transcoder             *avro.Transcoder
	wantsAvro, takesArrays bool
}

func (d *decoder) Pending() cdc.Size     { return d.assembler.Pending() }
func (d *decoder) Flush() []*cdc.Changes { return d.assembler.Flush() }

func (d *decoder) Decode(m *cdc.Message) error {
	err := d.read(m)
	if err == nil {
		d.assembler.Commit()
		return nil
	}
	d.assembler.Rollback()
	if errors.As(err, new(assemble.Halt)) || fault.IsPassing(err) || fault.IsSetup(err) {
		return fmt.Errorf("%s: %w", m.Partition.Locate(m.Position), err)
	}
	blame := &cdc.MessageError{Partition: m.Partition, Position: m.Position, Err: err}
	if column := (*rows.ColumnError)(nil); errors.As(err, &column) {
		blame.Column, blame.Err = column.Column, column.Err
	} else if m.Partition.File && !d.takesArrays && bytes.HasPrefix(m.Value, []byte("[")) {
		blame.Err = fmt.Errorf("%w; if the file is an array of messages, put each on a line, as `jq -c '.[]'` does", err)
	}
	return blame
}

func (d *decoder) read(m *cdc.Message) (err error) {
	if m.Lost || debezium.IsConnectorState(m) {
		return nil
	}
	if d.transcoder != nil && (d.wantsAvro || avro.Looks(m)) {
		if m, err = d.transcoder.Transcode(m); err != nil {
			return err
		}
	}
	return d.format.Read(m)
}
