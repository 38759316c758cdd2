// Package bare reads messages that are a row and no more: plain inserts, and upserts by the message key.
package bare

import (
	"bytes"
	"errors"
	"fmt"

	"sidereal/cdc"
	"sidereal/cdc/internal/assemble"
	"sidereal/cdc/internal/jsonscan"
	"sidereal/cdc/internal/jsonvalue"
)

// wrapper takes off what Kafka Connect's converter puts round a row.
type wrapper struct {
	members         jsonscan.Members
	schema, payload []byte
}

func (w *wrapper) init() {
	w.members.Pick(map[string]*[]byte{"schema": &w.schema, "payload": &w.payload})
}

// Unwrap returns a message's row, which is nil for a tombstone, and the schema that it embeds.
func (w *wrapper) Unwrap(value []byte) (row, schema []byte, err error) {
	if row = jsonscan.Trim(value); row == nil {
		return nil, nil, nil
	}
	if !jsonscan.IsObject(row) {
		return nil, nil, fmt.Errorf("the row is not a JSON object; check `format`: %q", jsonvalue.Excerpt(row))
	}
	if !hasWrapperNames(row) {
		return row, nil, nil
	}
	if err := w.members.Read(row); err != nil {
		return nil, nil, fmt.Errorf("cannot read the row (%w): %q", err, jsonvalue.Excerpt(row))
	}
	// A row may have two columns of these names, but hardly a struct's schema in one.
	if w.schema == nil && w.payload == nil || isStructSchema(w.schema) && (w.payload == nil || jsonscan.IsObject(w.payload)) {
		return w.payload, w.schema, nil
	}
	return row, nil, nil
}

var errOtherName = errors.New("another member")

// hasWrapperNames stops at the first other member, which is a row's first as a rule.
func hasWrapperNames(object []byte) bool {
	if start := bytes.TrimLeft(object[1:], " \t\r\n"); !bytes.HasPrefix(start, []byte(`"schema"`)) && !bytes.HasPrefix(start, []byte(`"payload"`)) {
		return false
	}
	count := 0
	err := jsonscan.Each(object, func(name string, _ []byte) error {
		if count++; name != "schema" && name != "payload" {
			return errOtherName
		}
		return nil
	})
	return err == nil && count == 2
}

func isStructSchema(token []byte) bool {
	return jsonscan.IsObject(token) && bytes.Contains(token, []byte(`"struct"`)) && bytes.Contains(token, []byte(`"fields"`))
}

// NewInserts returns the format whose messages are a row, or an array of rows, to insert.
func NewInserts(a *assemble.Assembler) assemble.Format {
	f := &inserts{Assembler: a}
	f.init()
	return f
}

type inserts struct {
	*assemble.Assembler
	wrapper
	values [][]byte
}

func (f *inserts) Read(m *cdc.Message) (err error) {
	text := jsonscan.Trim(m.Value)
	if f.values = append(f.values[:0], text); len(text) > 0 && text[0] == '[' {
		if f.values, err = jsonscan.Items(f.values[:0], text); err != nil {
			return fmt.Errorf("cannot read the array of rows (%w): %q", err, jsonvalue.Excerpt(text))
		}
	}
	for _, value := range f.values {
		row, embedded, err := f.rowOf(value)
		if err != nil {
			return err
		} else if row == nil {
			continue
		}
		e := assemble.Event{Op: assemble.Insert, New: assemble.Row{Text: row}}
		if f.Upserts {
			e.Op = assemble.Update
		}
		if e.Schema, err = f.SchemaOf(m, assemble.Hints{Value: embedded}); err != nil {
			return err
		}
		if _, err := f.Add(m, &e); err != nil {
			return err
		}
	}
	return nil
}

// rowOf leaves the converter's wrapper on for a table of Flink's, which declares it as columns.
func (f *inserts) rowOf(value []byte) (row, schema []byte, err error) {
	if f.Flink != nil && jsonscan.IsObject(value) {
		return value, nil, nil
	}
	return f.Unwrap(value)
}
