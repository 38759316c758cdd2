package topicsink

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"sidereal/cdc"
	"sidereal/ingest"
	"sidereal/internal/celltext"
	"sidereal/internal/encode"
)

// writer makes messages of one table's changes.
type writer struct {
	*cdc.Changes
	config *Config
	layout
	// keys is nil for messages without one.
	keys, values *encode.Encoder
	// tableKey spells the table's own key, and is nil if it has none.
	tableKey    celltext.Appender
	text, other []byte
}

func (c *Config) newWriter(changes *cdc.Changes) (*writer, error) {
	l, err := c.layOut(changes.Table)
	if err != nil {
		return nil, err
	}
	bind := func(format *encode.Config, indexes []int) *encode.Encoder {
		values := make([]arrow.Array, len(indexes))
		for n, i := range indexes {
			values[n] = changes.Record.Column(i)
		}
		return format.Bind(columnsAt(changes.Table, indexes), values)
	}
	w := &writer{Changes: changes, config: c, layout: l, values: bind(&c.Value, l.value)}
	if c.Key != nil {
		w.keys = bind(&c.Key.Config, l.key)
	}
	if key := changes.Table.Key; len(key) > 0 {
		// Without names, and with numbers as text, the spelling outlasts a rename and most changes of type.
		parts := make([]celltext.Appender, len(key))
		for n, i := range key {
			parts[n] = celltext.OrNull(changes.Record.Column(i), "", celltext.Plain(changes.Table.Columns[i].Type, changes.Record.Column(i)))
		}
		w.tableKey = func(dst []byte, row int) []byte {
			for _, part := range parts {
				dst = append(part(dst, row), 0)
			}
			return dst
		}
	}
	return w, nil
}

// skips reports whether a topic of upserts does without a change.
func (w *writer) skips(row int) bool {
	switch {
	case !w.config.Upsert || !w.Kinds[row].Retracts():
		return false
	case w.Table.Deletes == cdc.IgnoreDeletes:
		return true
	case w.Kinds[row] == cdc.Delete:
		return false
	}
	for next := row + 1; next < len(w.Kinds); next++ {
		if w.Origins[next].Partition == w.Origins[row].Partition {
			w.text, _ = w.keys.Append(w.text[:0], row, cdc.Insert)
			w.other, _ = w.keys.Append(w.other[:0], next, cdc.Insert)
			return w.Kinds[next] == cdc.UpdateAfter && bytes.Equal(w.text, w.other)
		}
	}
	return false
}

var (
	errTruncation = errors.New("the change is a truncation, which no format of Flink's can write; set `on_truncate: ignore`, and empty the readers' tables yourself")
	errPartial    = errors.New("the source left this value out as unchanged, and a message must hold the whole row; " +
		"on Postgres, set REPLICA IDENTITY FULL, or leave the column out")
	errKeyOnly = errors.New("the old row lacks this NOT NULL value, so it holds only its key; on Postgres, set REPLICA IDENTITY FULL, " +
		"or if the topic's readers go by the key, set `sinks.pulsar.old_rows: key`")
	errEmptyKey    = errors.New("the message key is NULL or empty, which the format raw would send as no key; use json")
	errEmptyUpsert = errors.New("the row's value has no bytes, so readers would take it for a delete; use the format json")
	errEventTime   = errors.New("the event time is after the year 2262, which the client cannot send; make it NULL")
)

// write fills in all of a message but its partition. The payload is appended to dst, which may not be nil if it is to be sent.
func (w *writer) write(m *ingest.Outgoing, dst []byte, row int) ([]byte, *cdc.MessageError) {
	if blame := w.checkWhole(row); blame != nil {
		return dst, blame
	}
	var refused *encode.Error
	if w.keys != nil {
		if w.text, refused = w.keys.Append(w.text[:0], row, cdc.Insert); refused != nil {
			return dst, w.Blame(row, refused.Column, refused.Err)
		} else if len(w.text) == 0 {
			return dst, w.Blame(row, w.Table.Columns[w.key[0]].Name, errEmptyKey)
		}
		m.Key = base64.StdEncoding.EncodeToString(w.text)
	}
	if kind, start := w.Kinds[row], len(dst); !w.config.Upsert || !kind.Retracts() {
		if w.config.Upsert {
			kind = cdc.Insert
		}
		if dst, refused = w.values.Append(dst, row, kind); refused != nil {
			return dst, w.Blame(row, refused.Column, refused.Err)
		} else if w.config.Upsert && len(dst) == start {
			return dst, w.Blame(row, "", errEmptyUpsert)
		} else if !w.values.IsNull(row) {
			m.Payload = dst[start:]
		}
	}
	m.Delay = w.config.Delay
	return dst, w.addMetadata(m, row)
}

// checkWhole fails for a change that the format would turn into another.
func (w *writer) checkWhole(row int) *cdc.MessageError {
	kind := w.Kinds[row]
	if kind == cdc.Truncate {
		return w.Blame(row, "", errTruncation)
	} else if kind != cdc.Insert && !w.config.Upsert && !w.config.Value.IsChangelog() {
		return w.Blame(row, "", fmt.Errorf("the change is a %s, and the format %s has only inserts; use debezium-json, or upserts", kind, w.config.Value.Name))
	}
	if i, is := slices.BinarySearchFunc(w.Partials, row, func(p cdc.Partial, row int) int { return p.Row - row }); is && len(w.Partials[i].Unchanged) > 0 {
		return w.Blame(row, w.Table.Columns[w.Partials[i].Unchanged[0]].Name, errPartial)
	}
	if kind.Retracts() && !w.config.Upsert && !w.config.KeyOnlyOldRows {
		for i, column := range w.Table.Columns {
			if column.NotNull && w.Record.Column(i).IsNull(row) {
				return w.Blame(row, column.Name, errKeyOnly)
			}
		}
	}
	return nil
}

// addMetadata leaves out what Flink does: a time before 1970, and a property that is NULL.
func (w *writer) addMetadata(m *ingest.Outgoing, row int) *cdc.MessageError {
	if w.eventTime >= 0 && w.Record.Column(w.eventTime).IsValid(row) {
		if micros := int64(w.Record.Column(w.eventTime).(*array.Timestamp).Value(row)); micros > math.MaxInt64/1000 {
			return w.Blame(row, w.config.EventTimeColumn, errEventTime)
		} else if micros >= 1000 {
			m.EventTime = time.UnixMicro(micros)
		}
	}
	if w.properties >= 0 && w.Record.Column(w.properties).IsValid(row) {
		entries := w.Record.Column(w.properties).(*array.Map)
		names, values := entries.Keys().(*array.String), entries.Items().(*array.String)
		start, end := entries.ValueOffsets(row)
		m.Properties = make(map[string]string, end-start)
		for i := int(start); i < int(end); i++ {
			if values.IsValid(i) {
				m.Properties[names.Value(i)] = values.Value(i)
			}
		}
	}
	return nil
}
