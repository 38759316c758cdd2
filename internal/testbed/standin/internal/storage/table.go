package storage

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"sidereal/internal/testbed/standin/internal/types"
)

// Row holds a value for each column. A stored row is never changed, only replaced.
type Row = []types.Value

// Change is a row of a write.
type Change struct {
	Delete bool
	Values Row
}

// Write is the validated content of one transaction.
type Write struct {
	// Columns describes the values of each change, as the table was when the load was planned.
	Columns Columns
	Changes []Change
	// Partial keeps the stored values of other columns.
	Partial bool
	// MergeCondition names a column whose value must not fall.
	MergeCondition string
}

// Table is a schema and its visible rows. The caller synchronises access.
type Table struct {
	Schema *Schema
	rows   map[string]Row
	// appended numbers the rows of a duplicate-key table.
	appended int
}

// NewTable returns an empty table.
func NewTable(schema *Schema) *Table { return &Table{Schema: schema, rows: map[string]Row{}} }

// Truncate removes every row.
func (t *Table) Truncate() { clear(t.rows) }

// Len counts the rows.
func (t *Table) Len() int { return len(t.rows) }

// Copy returns the rows as they are now, each under a name that it keeps from one version to the next.
func (t *Table) Copy() map[string]Row { return maps.Clone(t.rows) }

// Rows returns the rows in key order; equal keys are in order of arrival.
func (t *Table) Rows() []Row {
	rows := make([]Row, 0, len(t.rows))
	for _, identity := range slices.Sorted(maps.Keys(t.rows)) {
		rows = append(rows, t.rows[identity])
	}
	n := t.Schema.KeyLength
	slices.SortStableFunc(rows, func(a, b Row) int { return slices.CompareFunc(a[:n], b[:n], types.Compare) })
	return rows
}

// Apply makes a committed write visible.
func (t *Table) Apply(write *Write) {
	sources := t.Schema.sourcesIn(write.Columns)
	condition := t.Schema.Columns.Index(write.MergeCondition)
	changes := t.lastPerKey(write)
	for _, change := range changes {
		identity := t.identity(change.Values)
		if change.Delete {
			delete(t.rows, identity)
			continue
		}
		stored := t.rows[identity]
		var kept Row
		if write.Partial {
			kept = stored
		}
		row := t.Schema.adopt(change.Values, write.Columns, sources, kept)
		if condition < 0 || stored == nil || types.Compare(row[condition], stored[condition]) >= 0 {
			t.rows[identity] = row
		}
	}
}

// lastPerKey leaves the change that decides each key of a primary-key table. Shared-data applies deletes
// after the upserts of later memtable flushes; a flush can fall anywhere, so there any delete decides.
func (t *Table) lastPerKey(write *Write) []Change {
	if t.Schema.Model != Primary || write.MergeCondition != "" {
		return write.Changes
	}
	last := make(map[string]Change, len(write.Changes))
	for _, change := range write.Changes {
		if identity := t.identity(change.Values); !t.Schema.SharedData || !last[identity].Delete {
			last[identity] = change
		}
	}
	return slices.Collect(maps.Values(last))
}

// identity is equal for rows that replace each other. Every write begins with the key columns.
func (t *Table) identity(row Row) string {
	if t.Schema.Model == Duplicate {
		t.appended++
		return fmt.Sprintf("%019d", t.appended)
	}
	var key strings.Builder
	for i, column := range t.Schema.Columns[:t.Schema.KeyLength] {
		if text := column.Type.Print(row[i]); text != nil {
			fmt.Fprintf(&key, "%d:%s", len(*text), *text)
		}
		key.WriteByte(',')
	}
	return key.String()
}

// sourcesIn returns, for each column of the schema, its position among the others or -1.
func (s *Schema) sourcesIn(others Columns) []int {
	sources := make([]int, len(s.Columns))
	for i, column := range s.Columns {
		sources[i] = others.indexOfID(column.ID)
	}
	return sources
}

// adopt makes a row of this schema from values of other columns. Gaps come from kept, or else from defaults.
func (s *Schema) adopt(values Row, columns Columns, sources []int, kept Row) Row {
	row := make(Row, len(s.Columns))
	for i, column := range s.Columns {
		switch source := sources[i]; {
		case source >= 0:
			row[i] = types.Cast(values[source], columns[source].Type, column.Type)
		case kept != nil:
			row[i] = kept[i]
		default:
			row[i] = column.Fill()
		}
	}
	return row
}
