package seed

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"sidereal/cdc"
	"sidereal/cdc/format"
	"sidereal/internal/celltext"
	"sidereal/internal/fault"
	"sidereal/internal/secret"
	"sidereal/lakehouse"
)

// wanted names the columns of the StarRocks table that the mirror gets. One that no message has shown may be a column
// that is mostly NULL, or that the source has dropped.
func (t *table) wanted(stored *cdc.Table) (names []string) {
	for i, column := range stored.Columns {
		name := column.Name
		isSources := t.known.ColumnIndex(name) >= 0 || !t.declared && !isSinksOwn(name) && (t.route.Excludes == nil || !t.route.Excludes(name))
		if isSources || slices.Contains(stored.Key, i) || strings.EqualFold(name, lakehouse.DeletedColumn) {
			names = append(names, name)
		}
	}
	return names
}

// mapping leads from the records of a StarRocks table to those of its mirror.
type mapping struct {
	stored, mirror *cdc.Table
	// from has the stored column of each of the mirror's, and deleted is the one that marks deleted rows, or -1.
	from    []int
	deleted int
	// guessed names the columns that have StarRocks' types.
	guessed []string
}

func (t *table) mapFrom(stored *cdc.Table) (*mapping, error) {
	m := &mapping{stored: stored, mirror: &cdc.Table{Name: stored.Name, Policy: t.route.Policy}, deleted: stored.ColumnIndex(lakehouse.DeletedColumn)}
	columns := slices.DeleteFunc(slices.Clone(t.known.Columns), func(c cdc.Column) bool { return stored.ColumnIndex(c.Name) < 0 })
	for _, name := range t.wanted(stored) {
		if t.known.ColumnIndex(name) < 0 && !isSinksOwn(name) {
			columns, m.guessed = append(columns, stored.Columns[stored.ColumnIndex(name)]), append(m.guessed, name)
		}
	}
	for _, column := range columns {
		i := stored.ColumnIndex(column.Name)
		if from := stored.Columns[i].Type; !isRestorable(from, column.Type) {
			return nil, fault.Setupf("column %s of table %s is %s in the lake, and StarRocks has it as %s, from which the source's values cannot be told; "+
				"give it one type for both under `types`", column.Name, stored.Name, column.Type, from)
		}
		m.mirror.Columns, m.from = append(m.mirror.Columns, column), append(m.from, i)
	}
	if m.deleted >= 0 && stored.Columns[m.deleted].Type.ID != cdc.Boolean {
		return nil, fault.Setupf("column %s of StarRocks table %s is %s; make it BOOLEAN", lakehouse.DeletedColumn, stored.Name, stored.Columns[m.deleted].Type)
	} else if m.deleted >= 0 {
		m.mirror.Deletes = cdc.SoftDeletes // which it has been, if it is not
	}
	key := keyNames(t.known)
	for _, name := range key {
		m.mirror.Key = append(m.mirror.Key, m.mirror.ColumnIndex(name))
	}
	if len(key) != len(stored.Key) || slices.ContainsFunc(key, func(name string) bool { return !slices.Contains(stored.Key, stored.ColumnIndex(name)) }) {
		return nil, fault.Setupf("table %s has the key (%s) in StarRocks, and (%s) in the lake; give it a `primary_key` under `tables`",
			stored.Name, strings.Join(keyNames(stored), ", "), strings.Join(key, ", "))
	}
	return m, nil
}

// isRestorable reports whether the values of a type can be told from what a StarRocks column makes of them.
func isRestorable(stored, original cdc.Type) bool {
	switch {
	case stored.ID == cdc.String:
		return true
	case original.ID == cdc.String:
		return stored.ID == cdc.JSON
	case original.ID == cdc.TimestampLTZ:
		return stored.ID == cdc.Timestamp
	case !stored.Nested() || stored.ID != original.ID:
		_, related := cdc.Widen(stored, original)
		return related
	case stored.ID != cdc.Row:
		return isRestorable(*stored.Element, *original.Element) && (stored.Key == nil || isRestorable(*stored.Key, *original.Key))
	}
	fields := &cdc.Table{Columns: stored.Fields}
	return !slices.ContainsFunc(original.Fields, func(field cdc.Column) bool {
		i := fields.ColumnIndex(field.Name)
		return i >= 0 && !isRestorable(stored.Fields[i].Type, field.Type)
	})
}

// convert returns the mirror's record, and the marks of deleted rows if there are any.
func (m *mapping) convert(record arrow.RecordBatch) (_ arrow.RecordBatch, deleted arrow.Array, err error) {
	values := make([]arrow.Array, len(m.from))
	for i, column := range m.mirror.Columns {
		if values[i], err = restore(record.Column(m.from[i]), m.stored.Columns[m.from[i]].Type, column.Type); err != nil {
			return nil, nil, fault.Setupf("column %s of table %s is %s in the lake, and a value in StarRocks is none: %w", column.Name, m.mirror.Name, column.Type, err)
		}
	}
	if m.deleted >= 0 {
		deleted = record.Column(m.deleted)
	}
	return array.NewRecordBatch(m.mirror.ArrowSchema(), values, record.NumRows()), deleted, nil
}

// restore undoes what the StarRocks sink has done to a column's values, exactly or not at all.
func restore(values arrow.Array, stored, original cdc.Type) (arrow.Array, error) {
	wide, _ := cdc.Widen(original, stored)
	switch data := values.Data(); {
	case original.ID == cdc.String, stored.ID == original.ID && !stored.Nested() && stored.ID != cdc.Decimal,
		wide.Equal(original) && arrow.TypeEqual(stored.Arrow(), original.Arrow()):
		return values, nil
	case original.ID == cdc.TimestampLTZ && stored.ID == cdc.Timestamp:
		return array.MakeFromData(array.NewData(original.Arrow(), data.Len(), data.Buffers(), nil, data.NullN(), data.Offset())), nil
	case original.ID == cdc.Float && stored.ID == cdc.Double:
		return narrowFloats(values.(*array.Float64))
	}
	return reread(values, stored, original)
}

// narrowFloats takes only the doubles that a FLOAT has become.
func narrowFloats(doubles *array.Float64) (arrow.Array, error) {
	floats := array.NewFloat32Builder(memory.DefaultAllocator)
	for row, value := range doubles.Float64Values() {
		if doubles.IsNull(row) {
			floats.AppendNull()
		} else if floats.Append(float32(value)); float64(float32(value)) != value {
			return nil, fmt.Errorf("value %v has more digits; make the column DOUBLE under `types`", secret.Value(fmt.Sprint(value)))
		}
	}
	return floats.NewArray(), nil
}

var rereadPartition = &cdc.Partition{Name: "seed", Topic: "seed", File: true}

// reread has the values spelled, and read as those of a message are.
func reread(values arrow.Array, stored, original cdc.Type) (arrow.Array, error) {
	route := cdc.Route{Name: "seed", Key: []string{}, Columns: []cdc.Column{{Name: "v", Type: original}}, Values: cdc.ValuePolicy{Zone: time.UTC}}
	if slices.Contains(original.Encodings(), cdc.Text) {
		route.Encodings = map[string]cdc.Encoding{"v": cdc.Text}
	}
	decoder := (&format.Config{Name: "json"}).NewDecoder(func(cdc.SourceTable) (cdc.Route, error) { return route, nil })
	spell, message := celltext.JSON(stored, values), &cdc.Message{Partition: rereadPartition}
	for row := range values.Len() {
		message.Value = append(spell(append(message.Value[:0], `{"v":`...), row), '}')
		err := decoder.Decode(message)
		if bad, is := errors.AsType[*cdc.MessageError](err); is {
			return nil, bad.Err
		} else if err != nil {
			return nil, err
		}
	}
	for _, changes := range decoder.Flush() {
		return changes.Record.Column(0), nil
	}
	return array.MakeArrayOfNull(memory.DefaultAllocator, original.Arrow(), 0), nil
}
