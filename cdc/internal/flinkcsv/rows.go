package flinkcsv

import (
	"bytes"
	"fmt"

	"sidereal/cdc"
	"sidereal/cdc/internal/jsonvalue"
	"sidereal/internal/celltext"
)

// Rewriter makes JSON rows of records. It is not safe for concurrent use.
type Rewriter struct {
	Dialect
	// Lossy leaves an empty BOOLEAN to its reader, and drops the parts that a ROW has no fields for. Pads gives NULL
	// for the fields that a record lacks.
	Lossy, Pads bool
	record      record
	out         []byte
}

// Rewrite returns a row, or an array of rows unless there is just one. They are valid until the next call.
// A field without a type is left out.
func (w *Rewriter) Rewrite(message []byte, fields []cdc.Column) ([]byte, error) {
	out, count := append(w.out[:0], '['), 0
	for text := bytes.TrimPrefix(message, []byte("\uFEFF")); len(text) > 0; {
		isBlank := text[0] == '\r' || text[0] == '\n'
		var err error
		if text, err = w.scan(text, &w.record); err == nil && (len(w.record.ends) == 0 || isBlank && len(fields) > 1) {
			continue
		} else if err == nil {
			out, err = w.appendRow(out, fields)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot read the CSV record (%w): %q", err, jsonvalue.Excerpt(message))
		}
		out, count = append(out, ','), count+1
	}
	if w.out = out; count == 1 {
		return out[1 : len(out)-1], nil
	}
	return append(bytes.TrimSuffix(out, []byte(",")), ']'), nil
}

func (w *Rewriter) appendRow(out []byte, fields []cdc.Column) ([]byte, error) {
	count := len(w.record.ends)
	if count == len(fields)+1 && len(bytes.TrimSpace(w.record.field(count-1))) == 0 {
		count-- // a delimiter may end the line
	}
	if count > len(fields) || count < len(fields) && !w.Pads {
		return out, fmt.Errorf("it has %d fields, split at %q, but there are %d columns", count, w.Delimiter, len(fields))
	}
	return w.appendObject(out, fields[:count], w.record.field)
}

func (w *Rewriter) appendObject(out []byte, fields []cdc.Column, text func(int) []byte) (_ []byte, err error) {
	out = append(out, '{')
	for i, field := range fields {
		if field.Type.ID == 0 {
			continue
		}
		if out, err = w.appendValue(append(celltext.AppendJSONString(out, field.Name), ':'), field.Type, text(i)); err != nil {
			return out, fmt.Errorf("column %q: %w", field.Name, err)
		}
		out = append(out, ',')
	}
	return append(bytes.TrimSuffix(out, []byte(",")), '}'), nil
}

// appendValue takes an empty field for NULL, which is how Flink writes that, unless it is also a value of the type.
// In an ARRAY the text of NULL is that of its one element.
func (w *Rewriter) appendValue(out []byte, t cdc.Type, text []byte) (_ []byte, err error) {
	canBeEmpty := t.ID == cdc.String || t.ID == cdc.Bytes || t.ID == cdc.Array || t.ID == cdc.Boolean && w.Lossy
	if w.Null != nil && string(text) == *w.Null && t.ID != cdc.Array || len(text) == 0 && !canBeEmpty {
		return append(out, "null"...), nil
	} else if t.ID != cdc.Array && t.ID != cdc.Row {
		return celltext.AppendJSONString(out, string(text)), nil
	}
	var parts [][]byte
	if len(text) > 0 {
		parts = bytes.Split(text, []byte(w.ArrayDelimiter))
	}
	if t.ID == cdc.Row {
		if len(parts) < len(t.Fields) && !w.Pads || len(parts) > len(t.Fields) && !w.Lossy {
			return out, fmt.Errorf("it has %d fields, split at %q, but its ROW has %d", len(parts), w.ArrayDelimiter, len(t.Fields))
		}
		return w.appendObject(out, t.Fields[:min(len(parts), len(t.Fields))], func(i int) []byte { return parts[i] })
	}
	out = append(out, '[')
	for _, part := range parts {
		if out, err = w.appendValue(out, *t.Element, part); err != nil {
			return out, err
		}
		out = append(out, ',')
	}
	return append(bytes.TrimSuffix(out, []byte(",")), ']'), nil
}
