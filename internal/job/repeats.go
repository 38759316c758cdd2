package job

import (
	"bytes"
	"context"
	"hash/crc32"
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/celltext"
)

// firstMove names the fact that a row of a table has taken unchanged values to another key. Loading such a
// change again does not converge: the old key is gone by then, or holds another row.
func firstMove(table string) string { return "first moved value of table " + table }

func (t *term) dropsRepeats(route cdc.Route) bool {
	return route.DropRepeats || !route.KeepRepeats && t.fact(firstMove(route.Name)) != ""
}

// noteMoves has repeats dropped from the first batch on in which a table's values move.
func (t *term) noteMoves(ctx context.Context, tables []*cdc.Changes) error {
	for _, changes := range tables {
		name := changes.Table.Name
		if _, dropping := t.droppingRepeats.Load(name); dropping || len(changes.Partials) == 0 {
			continue
		}
		appendKey := keyTexts(changes)
		i := slices.IndexFunc(changes.Partials, func(p cdc.Partial) bool {
			return p.From >= 0 && !bytes.Equal(appendKey(nil, p.From), appendKey(nil, p.Row))
		})
		if i < 0 {
			continue
		}
		origin := &changes.Origins[changes.Partials[i].Row]
		if route, _ := t.Route(*origin.Source); route.KeepRepeats {
			continue
		}
		if _, err := t.establish(ctx, firstMove(name), origin.Partition.Locate(origin.Position), false); err != nil {
			return err
		}
		t.droppingRepeats.Store(name, true)
		t.Logger.Info("dropping a connector's repeats from now on, as a row has changed its key and kept values; see `drop_repeats`", "table", name)
	}
	return nil
}

// dropRepeats omits the changes of a batch that a connector has published before, and returns the marks
// that result. It depends only on the committed marks, so reading a range again gives the same.
func (t *term) dropRepeats(b *batch) marks {
	byTable := map[string][]*cdc.Changes{}
	for _, changes := range b.decoded() {
		if _, dropping := t.droppingRepeats.Load(changes.Table.Name); dropping {
			byTable[changes.Table.Name] = append(byTable[changes.Table.Name], changes)
		}
	}
	f := &repeatFilter{term: t, batch: b, followed: map[feed]*followed{}}
	for _, parts := range byTable {
		f.filter(parts)
	}
	var result marks
	for partition, bySource := range f.marks {
		for source, m := range bySource {
			// The texts would keep their batch in memory.
			if m.From, m.Position = strings.Clone(m.From), strings.Clone(m.Position); m.Position == "" {
				m = nil
			}
			result.set(partition, source, m)
		}
	}
	return result
}

// feed is a source table on a partition. Several may stand for the same.
type feed struct {
	partition *cdc.Partition
	source    *cdc.SourceTable
}

type followed struct {
	mark     *mark
	metadata []cdc.MetadataColumn
	late     bool
}

type repeatFilter struct {
	*term
	batch *batch
	// marks are the working copies. followed leads to them, or to nil where repeats are not dropped.
	marks    marks
	followed map[feed]*followed
}

// filter goes through one table's rows, with those of its bad messages in their places. If a repeat of a
// bad message became a letter, the repeats that supersede it would be missing.
func (f *repeatFilter) filter(parts []*cdc.Changes) {
	var rows []rowOf
	for _, changes := range parts {
		for row := range changes.Kinds {
			rows = append(rows, rowOf{changes, row})
		}
	}
	if len(parts) > 1 {
		slices.SortStableFunc(rows, func(a, b rowOf) int { return a.origin().Position.Compare(b.origin().Position) })
	}
	fingerprints := map[*cdc.Changes]func(int, []cdc.MetadataColumn) uint32{}
	for _, changes := range parts {
		fingerprints[changes] = fingerprinter(changes, slices.Contains(f.batch.tables, changes))
	}
	for _, r := range rows {
		c, origin := r.changes, r.origin()
		source := f.follow(origin)
		if source == nil || startsUpdate(c, r.row) {
			continue
		}
		seen := sighting{time: origin.SourceTime, fingerprint: fingerprints[c](r.row, source.metadata), keyed: len(c.Table.Key) > 0, late: source.late}
		// MariaDB from 11.4 on gives no offsets within a transaction, for which Debezium has negative ones.
		if position := r.sourcePosition(); !origin.Unordered && !strings.Contains(position, ":-") {
			seen.position = position
		}
		if !source.mark.repeats(seen) {
			continue
		}
		f.batch.omit(c, r.row)
		for before := r.row - 1; before >= 0 && startsUpdate(c, before); before-- { // each branch of a query may have one
			f.batch.omit(c, before)
		}
		// An old message lacks the columns that were added since.
		c.Drops = slices.DeleteFunc(c.Drops, func(drop cdc.Drop) bool { return placeOf(&drop.Origin) == placeOf(origin) })
	}
	// A row that has changed its key needs the old one, also if the connector has stopped between the two.
	for _, changes := range parts {
		for _, partial := range changes.Partials {
			if partial.From >= 0 && f.batch.omits(changes, partial.From) && !f.batch.omits(changes, partial.Row) {
				f.batch.omitted[changes][partial.From] = false
			}
		}
	}
}

// startsUpdate reports whether a row is a -U whose +U is in the same message. The two are one change.
func startsUpdate(c *cdc.Changes, row int) bool {
	return c.Kinds[row] == cdc.UpdateBefore && row+1 < len(c.Kinds) && sameMessage(c, row, row+1)
}

func (f *repeatFilter) follow(origin *cdc.Origin) *followed {
	key := feed{origin.Partition, origin.Source}
	source, known := f.followed[key]
	if known || origin.Source == nil {
		return source
	}
	if route, _ := f.Route(*origin.Source); f.dropsRepeats(route) {
		partition, name := origin.Partition.Name, origin.Source.String()
		if f.marks[partition][name] == nil {
			working := mark{Source: [3]string{origin.Source.Database, origin.Source.Schema, origin.Source.Name}}
			if stored := view(f.journal, func(s *state) *mark { return s.Marks[partition][name] }); stored != nil {
				working = *stored
				working.Seen = slices.Clone(stored.Seen)
			}
			f.marks.set(partition, name, &working)
		}
		source = &followed{f.marks[partition][name], route.Metadata, !route.DropRepeats}
	}
	f.followed[key] = source
	return source
}

// fingerprinter tells apart the changes at one position: by kind and key, or without a key by all that
// the source gave.
func fingerprinter(changes *cdc.Changes, whole bool) func(row int, metadata []cdc.MetadataColumn) uint32 {
	columns, appendKey := changes.Table.Columns, keyTexts(changes)
	var values []celltext.Appender
	if len(changes.Table.Key) == 0 {
		if !whole {
			return func(int, []cdc.MetadataColumn) uint32 { return 0 }
		}
		for i, column := range columns {
			values = append(values, celltext.Plain(column.Type, changes.Record.Column(i)))
		}
	}
	var text []byte
	return func(row int, metadata []cdc.MetadataColumn) uint32 {
		text = appendKey(append(text[:0], changes.Kinds[row].String()...), row)
		sum := crc32.ChecksumIEEE(text)
		for i, value := range values {
			isMetadata := slices.ContainsFunc(metadata, func(m cdc.MetadataColumn) bool { return strings.EqualFold(m.Name, columns[i].Name) })
			if !isMetadata && !slices.Contains(changes.Incidental, i) && changes.Record.Column(i).IsValid(row) {
				text = value(append(append(text[:0], columns[i].Name...), '='), row)
				sum += crc32.ChecksumIEEE(text) // the order of the columns may differ after a restart
			}
		}
		return sum
	}
}

// forgetUnusedMarks removes the marks of the tables that no longer drop repeats. They would be out of
// date if the option came back.
func (t *term) forgetUnusedMarks(ctx context.Context) error {
	var unused marks
	for partition, bySource := range view(t.journal, func(s *state) (all marks) { all.update(s.Marks); return all }) {
		for name, m := range bySource {
			if route, _ := t.Route(cdc.SourceTable{Database: m.Source[0], Schema: m.Source[1], Name: m.Source[2]}); !t.dropsRepeats(route) {
				unused.set(partition, name, nil)
			}
		}
	}
	if unused == nil {
		return nil
	}
	return t.journal.append(ctx, record{Marks: unused})
}
