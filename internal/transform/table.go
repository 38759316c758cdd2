package transform

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"sidereal/cdc"
	"sidereal/internal/fault"
)

// table is what a decoder knows of one target.
type table struct {
	query *Query
	// route is that of the first source table.
	route cdc.Route
	// named are the source columns that the query names, and computed those that it does more with than pass on.
	named, computed names
	hasStar, merged bool
	// target is nil until it is asked for, and has no columns if there is none.
	target *cdc.Table
	// ways is by the numbers of their readings. The first is for a decoder that takes no cdc.Watch.
	ways []*way
	// seen has the lower-case names of the messages' columns.
	seen    map[string]bool
	program *program
	// drops wait for a row that the filter keeps.
	drops []cdc.Drop
}

func newTable(q *Query, route cdc.Route) *table {
	t := &table{query: q, route: route, ways: []*way{nil}, seen: map[string]bool{}}
	for e := range q.expressions {
		if t.named = t.named.with(columnsIn(e)...); plainColumn(e) == "" {
			t.computed = t.computed.with(columnsIn(e)...)
		}
	}
	for _, branch := range q.Branches {
		t.computed = t.computed.with(columnsIn(branch.Where)...)
		t.hasStar = t.hasStar || len(starsOf(branch)) > 0
	}
	return t
}

// watch returns the route by which the format's decoder reads a source table.
func (t *table) watch(route cdc.Route) (cdc.Route, error) {
	if route.Merged && !t.merged {
		t.merged = true
		for _, w := range t.ways[1:] {
			w.Obsolete = true
		}
	}
	if route.OnTruncate == cdc.Apply { // a flush cannot ask
		if _, err := t.describe(); err != nil {
			return route, err
		}
	}
	if t.query.Shared {
		route.CheckSole = func(*cdc.Partition) error { return errors.New("other sources feed its target too") }
	}
	route.Watch = &cdc.Watch{
		Reads: t.reads, Named: t.named, Computed: t.computed, Read: t.read, Keyed: t.query.Key == nil,
		Saw: func(column string) { t.seen[strings.ToLower(column)] = true },
	}
	if len(route.Key) == 0 && t.query.KeyIdentifies && len(t.query.Key) > 0 {
		w, err := t.wayFor(nil)
		if err != nil {
			return route, t.unfit(err)
		}
		route.Key, route.Watch.KeyIsGuess = w.Key, true
	}
	route.Describe = t.describeSource
	route.Metadata = slices.DeleteFunc(slices.Clone(route.Metadata), func(c cdc.MetadataColumn) bool {
		return !t.hasStar && !t.named.has(c.Name) && !names(route.Key).has(c.Name)
	})
	return route, nil
}

func (t *table) reads(column string) bool {
	if t.route.KeysOnly {
		return slices.ContainsFunc(t.ways[1:], func(w *way) bool { return w.keyColumns.has(column) })
	}
	return t.hasStar || t.named.has(column)
}

func (t *table) read(sourceKey []string) (*cdc.Reading, error) {
	for _, w := range t.ways[1:] {
		if !w.Obsolete && slices.Equal(w.sourceKey, sourceKey) {
			return &w.Reading, nil
		}
	}
	if len(t.ways) > math.MaxUint16 {
		return nil, fault.Setupf("the messages have more than %d different keys; set `source_key`", math.MaxUint16)
	}
	w, err := t.wayFor(sourceKey)
	if errors.As(err, new(*describeError)) {
		return nil, err
	} else if err != nil {
		return nil, fault.Setup(t.query.Explain(err))
	}
	w.Number, t.ways = uint16(len(t.ways)), append(t.ways, w)
	return &w.Reading, nil
}

// describeError is the sink's, which says for itself whether it will pass.
type describeError struct{ error }

func (e *describeError) Unwrap() error { return e.error }

// describe returns the target under its columns' new names, and without those that StarRocks computes.
func (t *table) describe() (*cdc.Table, error) {
	if t.target != nil {
		return t.target, nil
	}
	var stored *cdc.Table
	if t.route.Describe != nil {
		var err error
		if stored, err = t.route.Describe(); err != nil {
			return nil, &describeError{err}
		}
	}
	if t.target = (&cdc.Table{Name: t.route.Name, Policy: t.route.Policy}); stored == nil {
		return t.target, nil
	}
	for i, column := range stored.Columns {
		if now, renamed := lookUp(t.route.Renames, column.Name); renamed {
			column.Name = now
		}
		if _, computed := lookUp(t.route.Expressions, column.Name); t.target.ColumnIndex(column.Name) < 0 && (!computed || slices.Contains(stored.Key, i)) {
			t.target.Columns = append(t.target.Columns, column)
		}
	}
	for _, name := range keyNames(stored) {
		if now, renamed := lookUp(t.route.Renames, name); renamed {
			name = now
		}
		t.target.Key = append(t.target.Key, t.target.ColumnIndex(name))
	}
	return t.target, nil
}

func lookUp(byColumn map[string]string, column string) (string, bool) {
	for name, value := range byColumn {
		if strings.EqualFold(name, column) {
			return value, true
		}
	}
	return "", false
}

// describeSource returns what the target shows of the source: the columns that are passed on to it as they are.
func (t *table) describeSource() (*cdc.Table, error) {
	target, err := t.describe()
	if err != nil {
		return nil, err
	}
	source := &cdc.Table{Name: target.Name}
	s, _ := t.query.selection(t.surelyThere(namesOf(target.Columns))) // compiling meets the same error
	for _, column := range target.Columns {
		if r := s.find(column.Name); r != nil && r.passes() != "" && source.ColumnIndex(r.passes()) < 0 {
			source.Columns = append(source.Columns, cdc.Column{Name: r.passes(), Type: column.Type})
		}
	}
	return source, nil
}

func (t *table) unfit(err error) error {
	return fault.Setupf("the query of table %s: %w", t.route.Name, t.query.Explain(err))
}

// apply returns the target's changes for the source's, or nil if there are none.
func (t *table) apply(in *cdc.Changes) *cdc.Changes {
	if t.program == nil && t.target != nil && !slices.ContainsFunc(in.Kinds, func(k cdc.Kind) bool { return k != cdc.Truncate }) {
		// A truncation tells nothing of its table, and a target that is not there has no rows.
		if len(t.target.Columns) == 0 {
			return nil
		}
		return withShape(in, t.target)
	}
	if err := t.prepare(in); err != nil {
		unfit := withShape(in, &cdc.Table{Name: t.route.Name})
		unfit.Unfit = t.unfit(err)
		return unfit
	}
	out := (&pass{table: t, program: t.program, in: in}).run()
	for _, drop := range in.Drops {
		if isComputed := t.program.output.ColumnIndex(drop.Column) >= 0 && in.Table.ColumnIndex(drop.Column) < 0; !isComputed {
			t.drops = append(t.drops, drop)
		}
	}
	if out != nil {
		out.Drops, t.drops = t.drops, nil
	}
	return out
}

// withShape returns changes whose values are all NULL.
func withShape(in *cdc.Changes, shape *cdc.Table) *cdc.Changes {
	columns := make([]arrow.Array, len(shape.Columns))
	for i, column := range shape.Columns {
		columns[i] = array.MakeArrayOfNull(memory.DefaultAllocator, column.Type.Arrow(), len(in.Kinds))
	}
	record := array.NewRecordBatch(shape.ArrowSchema(), columns, int64(len(in.Kinds)))
	return &cdc.Changes{Table: shape, Record: record, Kinds: in.Kinds, Origins: in.Origins, SourcePositions: in.SourcePositions}
}

// prepare has the program suit some changes.
func (t *table) prepare(in *cdc.Changes) (err error) {
	if t.program == nil || t.program.input != in.Table {
		sourceKey := names(t.route.Key)
		if len(sourceKey) == 0 {
			sourceKey = keyNames(in.Table)
		}
		if t.ways[0], err = t.wayFor(sourceKey); err != nil {
			return err
		} else if t.program, err = t.compile(in.Table, t.ways[0].key); err != nil {
			return err
		}
	}
	for _, drop := range in.Drops {
		if t.named.has(drop.Column) {
			return fmt.Errorf("the source has dropped column %s, which the query names; remove it there, or set `on_dropped_column: keep`", drop.Column)
		}
	}
	// A name that no new row has had is more likely mistyped than NULL. A delete may hold its key alone.
	for _, name := range t.program.untyped {
		if !t.seen[strings.ToLower(name.Parts[0])] && (slices.Contains(in.Kinds, cdc.Insert) || slices.Contains(in.Kinds, cdc.UpdateAfter)) {
			return name.Errorf("the messages have no column %s; correct its name, or if they may lack it, give it a type under `types`", name.Parts[0])
		}
	}
	return nil
}
