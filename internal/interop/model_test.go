//go:build interop

package interop

import (
	"maps"
	"math/big"
	"slices"
	"testing"
	"time"

	"sidereal/cdc"
	"sidereal/internal/interop/laketest"
)

// change is one message.
type change struct {
	kind cdc.Kind
	// json is a row for laketest.Record.
	json      string
	unchanged []string
	// moved is set if the row has just left the key of the change before it.
	moved bool
}

func insert(json string) change { return change{kind: cdc.Insert, json: json} }
func remove(json string) change { return change{kind: cdc.Delete, json: json} }
func update(json string, unchanged ...string) change {
	return change{kind: cdc.UpdateAfter, json: json, unchanged: unchanged}
}

var truncation = change{kind: cdc.Truncate, json: "{}"}

// contents are what a lake table must hold.
type contents struct {
	name    string
	columns []cdc.Column
	rows    []row
	// identity names the columns that tell rows apart.
	identity []string
	// partitionTerms are those of every spec that the table has had.
	partitionTerms []string
}

func (c contents) column(name string) cdc.Column {
	return c.columns[slices.IndexFunc(c.columns, func(column cdc.Column) bool { return column.Name == name })]
}

// model makes the batches of a table whose key is id, and folds them by itself. It knows no rule of schema
// changes: the test states their outcome, with expect, convert, rename and drop.
type model struct {
	t       *testing.T
	name    string
	policy  cdc.Policy
	columns []cdc.Column
	log     []row
	current map[string]row
	// drops go with the next batch.
	drops          []string
	partitionTerms []string
}

func newModel(t *testing.T, name string, columns []cdc.Column) *model {
	return &model{t: t, name: name, columns: slices.Clone(columns), current: map[string]row{}}
}

// parseColumns takes a list as in "id BIGINT, note STRING".
func (m *model) parseColumns(list string) []cdc.Column { return laketest.Shape(m.t, list).Columns }

// batch applies changes, which have the given columns, and returns them for a sink.
func (m *model) batch(columns []cdc.Column, changes ...change) *cdc.Changes {
	shape := &cdc.Table{Name: m.name, Columns: slices.Clone(columns), Key: []int{0}, Policy: m.policy}
	m.partitionTerms = append(m.partitionTerms, m.policy.PartitionBy...)
	var texts []string
	for _, c := range changes {
		texts = append(texts, c.json)
	}
	batch := laketest.Inserts(shape, int64(len(m.log)), laketest.Record(m.t, shape, texts...))
	var removed row
	for i, c := range changes {
		batch.Kinds[i], batch.Origins[i].PublishTime = c.kind, 1_700_000_000_000+int64(len(m.log))
		values := parseRow(columns, decodeJSON(c.json).(map[string]any))
		logged, key := logRow(values, c.kind, batch.Origins[i]), spell(values["id"])
		m.log = append(m.log, logged)
		if c.unchanged != nil {
			partial, old, names := cdc.Partial{Row: i, From: -1}, m.current[key], []any{}
			if c.moved || i > 0 && changes[i-1].kind == cdc.UpdateBefore {
				old = removed
			}
			if c.moved {
				partial.From = i - 1
				logged["_cdc_moved_from"] = `{"id":` + old["id"].(*big.Rat).RatString() + `}`
			}
			for _, name := range c.unchanged {
				partial.Unchanged, names = append(partial.Unchanged, shape.ColumnIndex(name)), append(names, name)
				if old[name] != nil {
					values[name] = old[name]
				}
			}
			batch.Partials, logged["_cdc_unchanged"] = append(batch.Partials, partial), names
		}
		switch {
		case c.kind == cdc.Truncate:
			clear(m.current)
		case c.kind.Retracts():
			removed = m.current[key]
			delete(m.current, key)
		default:
			m.current[key] = values
		}
	}
	for _, name := range m.drops {
		batch.Drops = append(batch.Drops, cdc.Drop{Column: name, Origin: batch.Origins[0]})
	}
	m.drops = nil
	return batch
}

const logColumns = "_cdc_kind STRING, _cdc_topic STRING, _cdc_partition BIGINT, _cdc_ledger BIGINT, _cdc_entry BIGINT, " +
	"_cdc_index BIGINT, _cdc_ordinal BIGINT, _cdc_publish_time TIMESTAMP_LTZ, _cdc_event_time TIMESTAMP_LTZ, " +
	"_cdc_source_position STRING, _cdc_source_time TIMESTAMP_LTZ, _cdc_unchanged ARRAY<STRING>, _cdc_moved_from STRING"

func logRow(values row, kind cdc.Kind, origin cdc.Origin) row {
	logged := row{
		"_cdc_kind": kind.String(), "_cdc_topic": origin.Partition.Topic, "_cdc_partition": big.NewRat(int64(origin.Partition.Number), 1),
		"_cdc_ledger": big.NewRat(origin.Position.Ledger, 1), "_cdc_entry": big.NewRat(origin.Position.Entry, 1),
		"_cdc_index": new(big.Rat), "_cdc_ordinal": new(big.Rat), "_cdc_publish_time": time.UnixMilli(origin.PublishTime).UTC(),
	}
	maps.Copy(logged, values)
	return logged
}

func (m *model) everyRow() []row {
	return slices.AppendSeq(slices.Clone(m.log), maps.Values(m.current))
}

func (m *model) indexOf(column string) int {
	return slices.IndexFunc(m.columns, func(c cdc.Column) bool { return c.Name == column })
}

// expect adds columns, or gives them new types.
func (m *model) expect(columns ...cdc.Column) {
	for _, column := range columns {
		if i := m.indexOf(column.Name); i >= 0 {
			m.columns[i] = column
		} else {
			m.columns = append(m.columns, column)
		}
	}
}

// convert replaces a column's values that are not NULL.
func (m *model) convert(column string, to func(any) any) {
	for _, r := range m.everyRow() {
		if r[column] != nil {
			r[column] = to(r[column])
		}
	}
}

func (m *model) rename(from, to string) {
	m.policy.Renames = map[string]string{from: to}
	m.columns[m.indexOf(from)].Name = to
	for _, r := range m.everyRow() {
		if r[from] != nil {
			r[to] = r[from]
			delete(r, from)
		}
		if names, _ := r["_cdc_unchanged"].([]any); slices.Contains(names, any(from)) {
			names[slices.Index(names, any(from))] = to
		}
	}
}

func (m *model) drop(column string) {
	m.drops = append(m.drops, column)
	m.columns = slices.Delete(m.columns, m.indexOf(column), m.indexOf(column)+1)
	for _, r := range m.everyRow() {
		delete(r, column)
	}
}

func (m *model) mirror() contents {
	return contents{m.name, m.columns, slices.Collect(maps.Values(m.current)), []string{"id"}, m.partitionTerms}
}

func (m *model) changelog() contents {
	return contents{m.name + "_changelog", slices.Concat(m.columns, m.parseColumns(logColumns)), m.log, []string{"id", "_cdc_entry"}, nil}
}
