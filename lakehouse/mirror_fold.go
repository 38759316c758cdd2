package lakehouse

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"sidereal/cdc"
	"sidereal/internal/fold"
	"sidereal/internal/gather"
	"sidereal/lakehouse/internal/keyindex"
)

// movedValues is what the table holds under the keys of the rows that change their key and leave values as they were.
type movedValues struct {
	// hasRow and picks are by the batch's row. picks lead into records, for the old keys that have a row.
	hasRow map[int]bool
	picks  map[int]gather.Pick
	// records have the fields that are listed.
	records []arrow.RecordBatch
	fields  []int
}

// fold reduces the changes to an op per key.
func (m *merge) fold(ctx context.Context) (err error) {
	if err := m.fetchMoved(ctx); err != nil {
		return err
	}
	m.folded, err = fold.Fold(m.changes, m.changes.Table.Key, func(row, column int) (hasRow, hasValue bool) {
		pick, fetched := m.moved.picks[row]
		at := slices.Index(m.moved.fields, slices.Index(m.columns, column))
		return m.moved.hasRow[row], fetched && at >= 0 && m.moved.records[pick.Source].Column(at).IsValid(int(pick.Row))
	})
	if err != nil {
		return err
	}
	return m.foldOthers()
}

func (m *merge) fetchMoved(ctx context.Context) error {
	m.moved = &movedValues{hasRow: map[int]bool{}, picks: map[int]gather.Pick{}}
	var rows []int32 // pairs of an old key and a new one
	for _, partial := range m.changes.Partials {
		if partial.From < 0 {
			continue
		}
		rows = append(rows, int32(partial.From), int32(partial.Row))
		for _, column := range partial.Unchanged {
			if field := slices.Index(m.columns, column); !slices.Contains(m.moved.fields, field) {
				m.moved.fields = append(m.moved.fields, field)
			}
		}
	}
	places, _, err := m.stored.find(ctx, m.given, rows)
	if err != nil {
		return err
	}
	var wanted []wantedRow
	for i, place := range places {
		if m.moved.hasRow[int(rows[i])] = place != nowhere; place != nowhere && i%2 == 0 {
			wanted = append(wanted, wantedRow{place, int(rows[i])})
		}
	}
	return m.stored.fetch(ctx, wanted, m.moved.fields, func(record arrow.RecordBatch, wanted []wantedRow, picks []gather.Pick) error {
		for i, w := range wanted {
			m.moved.picks[w.number] = gather.Pick{Source: int32(len(m.moved.records)), Row: int32(i)}
		}
		record, err := gather.Record([]arrow.RecordBatch{record}, picks)
		m.moved.records = append(m.moved.records, record)
		return err
	})
}

// isOther reports whether a field is a column of the source that the changes lack.
func (m *merge) isOther(field int) bool {
	return m.columns[field] < 0 && !strings.HasPrefix(m.fields[field].Name, cdc.MetadataPrefix)
}

// foldOthers finds the ops that keep the other fields. It folds the keys again with one column that stands for all
// of those, and which partial updates leave as it was. They do not move with a key.
func (m *merge) foldOthers() error {
	source, rows := m.changes.Table, len(m.changes.Kinds)
	hasOthers := false
	for field := range m.fields {
		hasOthers = hasOthers || m.isOther(field)
	}
	if !hasOthers || !source.PartialUpdate && source.Deletes != cdc.SoftDeletes {
		return nil
	}
	table := &cdc.Table{Policy: source.Policy, Columns: []cdc.Column{{Type: cdc.Type{ID: cdc.Boolean}}}}
	values := []arrow.Array{booleans(rows, 0)}
	for _, column := range source.Key {
		table.Key, table.Columns = append(table.Key, len(values)), append(table.Columns, source.Columns[column])
		values = append(values, m.changes.Record.Column(column))
	}
	changes := &cdc.Changes{Table: table, Record: recordOf(table.Columns, values, rows), Kinds: m.changes.Kinds, Origins: m.changes.Origins}
	from := map[int]int{}
	for _, partial := range m.changes.Partials {
		from[partial.Row] = partial.From
	}
	standIn, keyOf := []int{0}, fold.Keys(changes, table.Key)
	for row, kind := range changes.Kinds {
		if old, isPartial := from[row]; isPartial && old >= 0 && !bytes.Equal(keyOf(nil, old), keyOf(nil, row)) {
			// It leaves nothing as it was, but has the fold take the rows in the same order.
			changes.Partials = append(changes.Partials, cdc.Partial{Row: row, From: old})
		} else if source.PartialUpdate && (kind == cdc.Insert || kind == cdc.UpdateAfter) {
			changes.Partials = append(changes.Partials, cdc.Partial{Row: row, Unchanged: standIn, From: -1})
		}
	}
	folded, err := fold.Fold(changes, table.Key, nil)
	if err != nil {
		return err
	}
	m.keepsOthers = make([]bool, len(folded.Ops))
	for i, op := range folded.Ops {
		cells := folded.Cells(op)
		m.keepsOthers[i] = cells != nil && cells[0].Source == fold.Kept
	}
	return nil
}

// cell says where an op's row gets a field's value.
func (m *merge) cell(number, field int) fold.Cell {
	op := m.folded.Ops[number]
	if cells := m.folded.Cells(op); cells != nil && m.columns[field] >= 0 {
		return cells[m.columns[field]]
	}
	if m.keepsOthers != nil && m.keepsOthers[number] && m.isOther(field) {
		return fold.Cell{Source: fold.Kept}
	}
	return fold.Cell{Source: fold.Given, Row: op.Row}
}

// writeOps writes the ops' rows, and returns the sorted places of the stored rows that have their keys.
func (m *merge) writeOps(ctx context.Context, out *mirrorWriter) (replaced []keyindex.Place, err error) {
	ops := m.folded.Ops
	rows := make([]int32, len(ops))
	for i, op := range ops {
		rows[i] = op.Row
	}
	places, replaced, err := m.stored.find(ctx, m.given, rows)
	if err != nil {
		return nil, err
	}
	if err := m.markDeleted(); err != nil {
		return nil, err
	}
	// Rows that need no stored one are whole or joined from the batch's. The others come as their stored ones are read.
	var joined, wanted []wantedRow
	whole, isKept := rows[:0], make([]bool, len(m.fields))
	for i, op := range ops {
		if op.Action == fold.Delete {
			continue
		}
		if m.folded.Cells(op) == nil && (m.keepsOthers == nil || !m.keepsOthers[i]) {
			whole = append(whole, op.Row)
			continue
		}
		keeps := false
		for field := range m.fields {
			if places[i] != nowhere && m.cell(i, field).Source == fold.Kept {
				isKept[field], keeps = true, true
			}
		}
		if keeps {
			wanted = append(wanted, wantedRow{places[i], i})
		} else {
			joined = append(joined, wantedRow{nowhere, i})
		}
	}
	if err := out.add(m.given, whole); err != nil {
		return nil, err
	}
	for some := range slices.Chunk(joined, joinedAtOnce) {
		if err := m.join(ctx, some, nil, nil, nil, out); err != nil {
			return nil, err
		}
	}
	var kept []int
	for field := range isKept {
		if isKept[field] {
			kept = append(kept, field)
		}
	}
	return replaced, m.stored.fetch(ctx, wanted, kept, func(record arrow.RecordBatch, some []wantedRow, picks []gather.Pick) error {
		return m.join(ctx, some, kept, record, picks, out)
	})
}

const joinedAtOnce = 4096

// markDeleted fills the given rows' DeletedColumn, if the table has it.
func (m *merge) markDeleted() (err error) {
	field, rows := m.fields.Index(DeletedColumn), len(m.changes.Kinds)
	if field < 0 {
		return nil
	}
	marks := make([]byte, bitutil.BytesForBits(int64(rows)))
	for _, op := range m.folded.Ops {
		bitutil.SetBitTo(marks, int(op.Row), op.Action == fold.Mark)
	}
	m.given, err = m.given.SetColumn(field, array.NewBoolean(rows, memory.NewBufferBytes(marks), nil, 0))
	return err
}

// join writes the rows of some ops. Their stored rows, if they need any, are picked from a record of the kept fields.
func (m *merge) join(ctx context.Context, ops []wantedRow, kept []int, stored arrow.RecordBatch, storedPicks []gather.Pick, out *mirrorWriter) (err error) {
	const fromStored, fromGiven, fromMoved = 0, 1, 2
	columns, picks := make([]arrow.Array, len(m.fields)), make([]gather.Pick, len(ops))
	for field := range m.fields {
		sources := []arrow.Array{fromGiven: m.given.Column(field)}
		if at := slices.Index(kept, field); at >= 0 {
			sources[fromStored] = stored.Column(at)
		}
		if at := slices.Index(m.moved.fields, field); at >= 0 {
			for _, record := range m.moved.records {
				sources = append(sources, record.Column(at))
			}
		}
		for i, op := range ops {
			switch cell := m.cell(op.number, field); {
			case cell.Source == fold.Given:
				picks[i] = gather.Pick{Source: fromGiven, Row: cell.Row}
			case cell.Source == fold.Kept && stored != nil:
				picks[i] = storedPicks[i]
			case cell.Source == fold.Moved:
				picks[i] = m.moved.picks[int(cell.Row)]
				picks[i].Source += fromMoved
			default:
				picks[i] = gather.Null
			}
		}
		if columns[field], err = gather.Column(m.fields[field].Type.Arrow(), sources, picks); err != nil {
			return err
		}
	}
	return out.addAll(ctx, array.NewRecordBatch(m.given.Schema(), columns, int64(len(ops))))
}

// markOthers writes all stored rows again as deleted, but for those at the sorted places.
func (m *merge) markOthers(ctx context.Context, replaced []keyindex.Place, out *mirrorWriter) error {
	all := make([]int, len(m.fields))
	for i := range all {
		all[i] = i
	}
	mark := func(record arrow.RecordBatch, place keyindex.Place) (err error) {
		var picks []gather.Pick
		for row := range int32(record.NumRows()) {
			if _, isReplaced := slices.BinarySearch(replaced, place); !isReplaced && m.stored.keys.IsLive(place) {
				picks = append(picks, gather.Pick{Row: row})
			}
			place++
		}
		if record, err = gather.Record([]arrow.RecordBatch{record}, picks); err != nil {
			return err
		}
		if record, err = record.SetColumn(m.fields.Index(DeletedColumn), booleans(len(picks), 0xff)); err != nil {
			return err
		}
		return out.addAll(ctx, record)
	}
	for _, file := range m.stored.rows.Data {
		if err := m.stored.readAll(ctx, m.stored.byLocation[file.FilePath()], all, mark); err != nil {
			return err
		}
	}
	return nil
}
