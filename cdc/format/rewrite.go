package format

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"

	"sidereal/cdc"
	"sidereal/cdc/internal/assemble"
	"sidereal/cdc/internal/avro"
	"sidereal/cdc/internal/flinkcsv"
	"sidereal/cdc/internal/jsonscan"
	"sidereal/cdc/internal/jsonvalue"
	"sidereal/cdc/internal/raw"
)

// rewriter turns a message's value into JSON rows, in place. The value is valid until its next call.
type rewriter func(m *cdc.Message, source *assemble.Source) error

// newRewriter returns the rewriter of a format whose messages do not name their fields, and else nil.
// The columns of others are no fields of it.
func (c *Config) newRewriter(others []string) rewriter {
	fields := fieldCache{names: c.Fields, others: others}
	switch {
	case c.Name == "raw":
		charset, _ := charsetOf(c.Raw.Charset) // the config has checked it
		w := &raw.Rewriter{Charset: charset, LittleEndian: c.Raw.LittleEndian}
		fields.undeclared = []string{"value"}
		return func(m *cdc.Message, source *assemble.Source) (err error) {
			columns := fields.of(source)
			if len(columns) != 1 || columns[0].Type.ID != 0 && !raw.Reads(columns[0].Type) {
				return assemble.Stop(errRawColumn)
			}
			if m.Envelope != nil && m.Envelope.NullPayload {
				m.Value = nil
			} else if m.Value == nil {
				m.Value = []byte{}
			} else if isText := columns[0].Type.ID == cdc.String || columns[0].Type.ID == cdc.JSON; isText && charset == nil && m.Partition.File && m.Position.Entry == 1 {
				m.Value = bytes.TrimPrefix(m.Value, []byte("\uFEFF"))
			}
			m.Value, err = w.Rewrite(m.Value, columns[0])
			return err
		}
	case c.Name == "csv":
		w := &flinkcsv.Rewriter{Dialect: c.CSV.dialect(), Lossy: c.Values == FlinkLossy}
		w.Pads = w.Lossy && c.NullIfUnreadable
		return func(m *cdc.Message, source *assemble.Source) (err error) {
			columns := fields.of(source)
			if len(columns) == 0 {
				return assemble.Stop(errors.New("nothing names the fields; list them in order under `columns`"))
			}
			m.Value, err = w.Rewrite(m.Value, columns)
			return err
		}
	case c.AvroSchema != "":
		schema, transcoder := &cdc.WireSchema{Value: []byte(c.AvroSchema), ValueForm: cdc.WireForm{Avro: true}}, c.newTranscoder()
		return func(m *cdc.Message, _ *assemble.Source) error {
			m.Schema = cmp.Or(m.Schema, schema)
			if err := transcodeValue(transcoder, m); err != nil {
				return fmt.Errorf("%w; that is `avro_schema`, or in SQL the table's columns, which must be the writer's fields, in order and with their NOT NULL", err)
			}
			return nil
		}
	}
	return nil
}

var errRawColumn = errors.New("the format raw reads one column, of text, BYTES, BOOLEAN, an integer or a float; list it under `columns`")

func (c *Config) newTranscoder() *avro.Transcoder {
	t := avro.NewTranscoder(c.Registry)
	t.FlinkTimes, t.IgnoresRest = c.asFlink(), c.Values == FlinkLossy
	return t
}

func transcodeValue(t *avro.Transcoder, m *cdc.Message) error {
	value := *m
	value.Key = nil
	rewritten, err := t.Transcode(&value)
	if err == nil {
		m.Value, m.Schema = rewritten.Value, rewritten.Schema
	}
	return err
}

// fieldCache holds the fields of the last source table, in their order.
type fieldCache struct {
	// Without names the fields are the declared columns but the others, or if none is declared, the undeclared.
	names, others, undeclared []string
	source                    *assemble.Source
	fields                    []cdc.Column
}

// of gives no type to a field that is not read.
func (c *fieldCache) of(source *assemble.Source) []cdc.Column {
	if source == c.source {
		return c.fields
	}
	c.source, c.fields = source, nil
	names := c.names
	if names == nil && source.Columns == nil {
		names = c.undeclared
	}
	for _, name := range names {
		field := cdc.Column{Name: name}
		if declared := source.Declared(source.Renamed(name)); declared != nil {
			field.Type = declared.Type
		} else if source.Columns == nil {
			field.Type.ID = cdc.String
		}
		c.fields = append(c.fields, field)
	}
	if names == nil {
		c.fields = source.ColumnsBut(c.others)
	}
	return c.fields
}

// newKeyColumns returns what reads the columns of a key in this format.
func (c Config) newKeyColumns(values string) *assemble.KeyColumns {
	c.Values = values
	rewrite := c.newRewriter(nil)
	if c.Name == "avro" && rewrite == nil {
		transcoder := c.newTranscoder()
		rewrite = func(m *cdc.Message, _ *assemble.Source) error { return transcodeValue(transcoder, m) }
	}
	var key cdc.Message
	var decoded []byte
	read := func(m *cdc.Message, source *assemble.Source) (_ *cdc.Message, err error) {
		key = cdc.Message{Partition: m.Partition, Value: m.Key}
		// Without an envelope the key is JSON, whose start tells it from base64.
		inBase64 := rewrite == nil && !jsonscan.IsObject(jsonscan.Trim(m.Key))
		if m.Envelope != nil && m.Envelope.Key != nil {
			key.Value, inBase64 = m.Envelope.Key, m.Envelope.KeyIsBase64
		} else if len(m.Key) == 0 {
			return nil, fmt.Errorf("there is none, so nothing gives the columns %s", strings.Join(c.Fields, ", "))
		}
		if inBase64 {
			if decoded, err = base64.StdEncoding.AppendDecode(decoded[:0], key.Value); err == nil {
				key.Value = decoded
			}
		}
		if rewrite != nil {
			if err := rewrite(&key, source); err != nil {
				return nil, err
			}
		}
		if key.Value = jsonscan.Trim(key.Value); !jsonscan.IsObject(key.Value) {
			return nil, fmt.Errorf("%q is not one row in the format %s; correct the key's format", jsonvalue.Excerpt(m.Key), c.Name)
		}
		return &key, nil
	}
	return &assemble.KeyColumns{Names: c.Fields, Flink: c.flink(), Read: read}
}

func (c CSV) dialect() flinkcsv.Dialect {
	d := flinkcsv.Dialect{Delimiter: cmp.Or(c.Delimiter, ','), Quote: '"', Escape: c.Escape, ArrayDelimiter: cmp.Or(c.ArrayDelimiter, ";"), Comments: c.Comments}
	if c.Quote != nil {
		d.Quote = *c.Quote
	}
	if c.Null != "" || c.EmptyIsNull {
		d.Null = &c.Null
	}
	return d
}

// Framing says where the messages in a file end, unless they are JSON or the CSV of exact values.
func (c Config) Framing() cdc.Framing {
	switch {
	case c.Name == "raw":
		return cdc.Framing{Split: func() func([]byte, bool) (int, []byte, error) { return bufio.ScanLines }, Binary: true}
	case c.Name == "csv" && c.asFlink():
		return cdc.Framing{Split: c.CSV.dialect().Split}
	}
	return cdc.Framing{}
}

// NeedsEnvelopes reports whether Pulsar's messages must come with their cdc.Envelope. Only that tells a binary
// key from text, and a null value from an empty one.
func (c Config) NeedsEnvelopes() bool { return c.Name == "raw" || c.Key != nil && c.Key.Name != "json" }

// IsRaw reports whether the format raw holds a type.
func IsRaw(t cdc.Type) bool { return raw.Reads(t) }

// CheckCharset fails for a name that Raw.Charset cannot have.
func CheckCharset(name string) error {
	_, err := charsetOf(name)
	return err
}

// charsetOf returns nil for UTF-8.
func charsetOf(name string) (encoding.Encoding, error) {
	if name == "" || strings.EqualFold(name, "utf8") {
		return nil, nil
	}
	charset, err := ianaindex.IANA.Encoding(name)
	if err != nil || charset == nil {
		return nil, fmt.Errorf("%q is no known charset; write it as in UTF-8, UTF-16LE, ISO-8859-1 or GBK", name)
	} else if charset == unicode.UTF8 {
		return nil, nil
	}
	return charset, nil
}

// escapeControls returns JSON whose strings hold no bare control characters, which Flink allows there. It returns nil
// if there are none.
func escapeControls(text []byte) []byte {
	var escaped []byte
	inString, afterBackslash, found := false, false, false
	for _, c := range bytes.TrimSpace(text) {
		if inString && c < ' ' && !afterBackslash {
			escaped, found = fmt.Appendf(escaped, `\u%04x`, c), true
		} else {
			escaped = append(escaped, c)
		}
		inString, afterBackslash = inString != (c == '"' && !afterBackslash), c == '\\' && !afterBackslash
	}
	if !found {
		return nil
	}
	return escaped
}
