package fold

import (
	"bytes"
	"slices"

	"sidereal/cdc"
)

// merger folds changes of every sort, by following each key's row through them.
type merger struct {
	changes *cdc.Changes
	key     []int
	stored  Stored
	index   *keyIndex
	// states is by the keys' numbers.
	states   []state
	partials map[int]*cdc.Partial
	// before has, for each retraction that is the From of a partial row, the state that it found.
	before map[int]state
	// vacated lists the keys out of which something was moved that the batch itself had not given.
	vacated []int
	result  Result
}

// state is a key's row at some point of the batch. The zero value is the stored one, untouched.
type state struct {
	action Action
	// row is the last change.
	row int32
	// cells is nil if all values are given by row, and if the action is 0 or Delete. States may share it.
	cells []Cell
}

func (s state) cell(column int) Cell {
	switch {
	case s.cells != nil:
		return s.cells[column]
	case s.action == 0:
		return Cell{Source: Kept}
	case s.action == Delete:
		return Cell{Source: Null}
	}
	return Cell{Given, s.row}
}

func newMerger(changes *cdc.Changes, key []int, stored Stored) *merger {
	m := &merger{
		changes: changes, key: key, stored: stored, index: newKeyIndex(changes, key),
		partials: make(map[int]*cdc.Partial, len(changes.Partials)), before: map[int]state{}, result: Result{Repeatable: true},
	}
	for i, partial := range changes.Partials {
		if m.partials[partial.Row] = &changes.Partials[i]; partial.From >= 0 {
			m.before[partial.From] = state{}
		}
	}
	return m
}

// order returns the rows in (partition, position) order. If a row has moved between partitions, only the
// order of arrival puts its old key first.
func (m *merger) order() []int {
	origins := m.changes.Origins
	compare := func(a, b int) int { return comparePartitions(origins[a].Partition, origins[b].Partition) }
	rows := make([]int, len(origins))
	for i := range rows {
		rows[i] = i
	}
	if !slices.ContainsFunc(m.changes.Partials, func(p cdc.Partial) bool { return p.From >= 0 && compare(p.From, p.Row) != 0 }) {
		slices.SortStableFunc(rows, compare)
	}
	return rows
}

// stateOf returns a pointer that holds until the next call.
func (m *merger) stateOf(row int) *state {
	number := m.index.number(row)
	if number == len(m.states) {
		if m.states = append(m.states, state{}); m.result.Others == Delete {
			m.states[number] = state{action: Delete, row: int32(row)}
		}
	}
	return &m.states[number]
}

func (m *merger) run() (*Result, error) {
	rows, kinds := m.order(), m.changes.Kinds
	for i, row := range rows {
		if kinds[row] == cdc.Truncate {
			m.truncate()
			continue
		}
		s := m.stateOf(row)
		if _, isFrom := m.before[row]; isFrom {
			m.before[row] = *s
		}
		switch kinds[row] {
		case cdc.Delete:
			m.delete(s, row)
		case cdc.UpdateBefore:
			if next := i + 1; next == len(rows) || kinds[rows[next]] != cdc.UpdateAfter || !m.sameKey(row, rows[next]) {
				*s = state{action: Delete, row: int32(row)}
			}
		default:
			*s = state{Upsert, int32(row), m.merge(*s, row)}
		}
	}
	return m.finish()
}

func (m *merger) sameKey(a, b int) bool {
	return bytes.Equal(m.index.appendKey(nil, a), m.index.appendKey(nil, b))
}

func (m *merger) delete(s *state, row int) {
	switch policy := m.changes.Table.Deletes; {
	case policy == cdc.ApplyDeletes:
		*s = state{action: Delete, row: int32(row)}
	case policy == cdc.IgnoreDeletes:
	case s.action == 0, s.action == Delete:
		*s = state{Mark, int32(row), m.cellsOf(row, s.cell(0))}
	default:
		s.action = Mark
	}
}

func (m *merger) truncate() {
	switch m.changes.Table.Deletes {
	case cdc.ApplyDeletes:
		m.result.Others = Delete
	case cdc.SoftDeletes:
		m.result.Others = Mark
	case cdc.IgnoreDeletes:
		return
	}
	for i, s := range m.states {
		if s.action != Delete {
			m.delete(&m.states[i], int(s.row))
		}
	}
}

// cellsOf returns the cells of a row's key, with the same cell in all other columns.
func (m *merger) cellsOf(row int, others Cell) []Cell {
	cells := slices.Repeat([]Cell{others}, len(m.changes.Table.Columns))
	for _, column := range m.key {
		cells[column] = Cell{Given, int32(row)}
	}
	return cells
}

// merge returns the cells of a written row, whose key was in the state s.
func (m *merger) merge(s state, row int) []Cell {
	partial := m.partials[row]
	if partial == nil {
		return nil
	}
	cells := m.cellsOf(row, Cell{Given, int32(row)})
	for _, column := range partial.Unchanged {
		if cells[column] = s.cell(column); partial.From >= 0 {
			cells[column] = m.move(partial, s, column)
		}
	}
	return cells
}

// move returns an unchanged cell of a row that has changed to a key in the state s.
func (m *merger) move(partial *cdc.Partial, s state, column int) Cell {
	old, own := m.before[partial.From].cell(column), s.cell(column)
	if partial.From == partial.Row {
		return m.keep(partial.Row, s, column)
	} else if old.Source == Given && m.changes.Record.Column(column).IsValid(int(old.Row)) {
		return old
	}
	if old.Source != Given && old.Source != Null {
		m.vacated = append(m.vacated, m.index.number(partial.From))
	}
	if old.Source == Kept {
		if _, hasValue := m.stored(partial.From, column); hasValue {
			old = Cell{Moved, int32(partial.From)}
		}
	}
	if old.Source == Moved {
		// A second time round the old key is empty, and the new key has to keep what it has got.
		m.result.Repeatable = m.result.Repeatable && own.Source == Kept
		return old
	}
	return m.keep(partial.Row, s, column)
}

// keep returns the cell that a row's key has in the state s, if that has a row.
func (m *merger) keep(row int, s state, column int) Cell {
	hasRow := s.action != Delete
	if s.action == 0 {
		hasRow, _ = m.stored(row, column)
	}
	if !hasRow {
		return Cell{unavailable, int32(row)}
	}
	return s.cell(column)
}

func (m *merger) finish() (*Result, error) {
	result, table := &m.result, m.changes.Table
	for _, number := range m.vacated {
		result.Repeatable = result.Repeatable && m.states[number].action == Delete
	}
	lost, lostColumn := -1, 0
	for _, s := range m.states {
		if s.action == 0 {
			continue
		}
		op := Op{Row: s.row, Action: s.action}
		if s.cells != nil {
			result.cells = append(result.cells, s.cells)
			op.merged = int32(len(result.cells))
		}
		result.Ops = append(result.Ops, op)
		for column, cell := range s.cells {
			if cell.Source != unavailable {
				continue
			}
			if s.cells[column] = (Cell{Source: Null}); lost < 0 || int(cell.Row) < lost {
				lost, lostColumn = int(cell.Row), column
			}
		}
	}
	if lost >= 0 && !table.NullIfUnavailable {
		why := errUnavailable
		if m.partials[lost].From == lost {
			why = errEntered
		}
		return nil, m.changes.Blame(lost, table.Columns[lostColumn].Name, why)
	}
	return result, nil
}
