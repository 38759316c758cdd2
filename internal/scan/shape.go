package scan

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
	"sidereal/internal/fault"
)

// shape is what a route makes of a table's columns and key.
type shape struct {
	route cdc.Route
	table *cdc.Table
	// from has the stored column of each of the table's, but for the metadata, which come last.
	from     []int
	metadata []string
	// needsOldRows is set if an update may change the key without saying so.
	needsOldRows bool
}

// newShape goes by the names of the stored columns alone.
func newShape(stored *cdc.Table, route cdc.Route) (*shape, error) {
	s := &shape{route: route, table: &cdc.Table{Name: route.Name, Policy: route.Policy}}
	if route.Skip {
		return s, nil
	}
	renamed := &cdc.Table{Columns: slices.Clone(stored.Columns)}
	for old, now := range route.Renames {
		if i := stored.ColumnIndex(old); i >= 0 && stored.ColumnIndex(now) < 0 {
			renamed.Columns[i].Name = now
		}
	}
	var ownKey []string
	for _, i := range stored.Key {
		ownKey = append(ownKey, renamed.Columns[i].Name)
	}
	key := route.Key
	if key == nil || len(key) == 0 && route.Watch != nil {
		key = ownKey
	}
	if route.Watch != nil && route.KeysOnly { // only then does it know which columns its key needs
		if _, err := route.Watch.Read(key); err != nil {
			return nil, err
		}
	}
	if err := s.choose(renamed, key); err != nil {
		return nil, fault.Setupf("table %s %w", stored.Name, err)
	}
	for _, column := range route.Metadata {
		s.table.Columns, s.metadata = append(s.table.Columns, cdc.Column{Name: column.Name, Type: cdc.MetadataFields[column.Field]}), append(s.metadata, column.Field)
	}
	for _, name := range key {
		i := s.table.ColumnIndex(name)
		if i < 0 && route.Watch != nil && len(route.Key) == 0 { // a query can do without
			s.table.Key = nil
			break
		} else if i < 0 {
			return nil, fault.Setupf("table %s has no column %s among those that are read, and the key needs it; read it, or set `primary_key`", stored.Name, name)
		}
		s.table.Key = append(s.table.Key, i)
		s.needsOldRows = s.needsOldRows || len(ownKey) > 0 && i < len(s.from) && !hasName(ownKey, name)
	}
	return s, nil
}

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
}

// choose gives the table the stored columns that are read.
func (s *shape) choose(stored *cdc.Table, key []string) error {
	route, wanted := &s.route, s.route.Columns
	if wanted == nil {
		types := &cdc.Table{Columns: route.Types}
		for _, column := range stored.Columns {
			if i := types.ColumnIndex(column.Name); i >= 0 {
				column = route.Types[i]
			}
			if route.Excludes == nil || !route.Excludes(column.Name) {
				wanted = append(wanted, column)
			}
		}
	}
	for _, column := range wanted {
		isRead := !route.KeysOnly
		if route.Watch != nil {
			route.Watch.Saw(column.Name)
			isRead = route.Watch.Reads(column.Name)
		}
		if !isRead && !hasName(key, column.Name) {
			continue
		}
		i := stored.ColumnIndex(column.Name)
		if i < 0 {
			return fmt.Errorf("has no column %s; correct its name, or leave it out", column.Name)
		}
		s.table.Columns, s.from = append(s.table.Columns, column), append(s.from, i)
	}
	return nil
}

func (s *shape) checkTypes(stored *cdc.Table) error {
	for i, from := range s.from {
		if column, storedAs := s.table.Columns[i], stored.Columns[from].Type; !converts(storedAs, column.Type) {
			return fault.Setupf("table %s has %s as %s, which is not read as %s; declare the former, and CAST it", stored.Name, column.Name, storedAs, column.Type)
		}
	}
	return nil
}

// shaped is a stored record in a shape, row for row.
type shaped struct {
	*cdc.Changes
	// problems has the rows that are bad.
	problems map[int]problem
}

type problem struct {
	column string
	err    error
}

var (
	errNullKey = errors.New("the key has no value here")
	errNull    = errors.New("the value is NULL, and the column is NOT NULL")
)

func (s *shape) apply(stored *cdc.Changes) *shaped {
	out := &shaped{Changes: &cdc.Changes{Table: s.table, Kinds: stored.Kinds, Origins: stored.Origins}, problems: map[int]problem{}}
	if slices.ContainsFunc(stored.Kinds, func(kind cdc.Kind) bool { return kind != cdc.Insert }) { // whose Old is yet to be set
		out.Origins = slices.Clone(stored.Origins)
	}
	unchanged := map[int][]int{}
	for _, partial := range stored.Partials {
		for i, from := range s.from {
			if slices.Contains(partial.Unchanged, from) {
				unchanged[partial.Row] = append(unchanged[partial.Row], i)
			}
		}
		if partial.Unchanged = unchanged[partial.Row]; len(partial.Unchanged) > 0 {
			out.Partials = append(out.Partials, partial)
		}
	}
	columns := make([]arrow.Array, len(s.table.Columns))
	for i, column := range s.table.Columns {
		blame := func(row int, err error) {
			if _, has := out.problems[row]; !has {
				out.problems[row] = problem{column.Name, err}
			}
		}
		if i < len(s.from) {
			columns[i] = convert(stored.Record.Column(s.from[i]), stored.Table.Columns[s.from[i]].Type, column.Type, blame)
		} else {
			columns[i] = metadataOf(stored, s.metadata[i-len(s.from)])
		}
		isKey := slices.Contains(s.table.Key, i)
		if columns[i].NullN() == 0 || !isKey && !column.NotNull {
			continue
		}
		for row, kind := range stored.Kinds {
			switch {
			case columns[i].IsValid(row) || kind == cdc.Truncate:
			case isKey:
				blame(row, errNullKey)
			case !kind.Retracts() && !slices.Contains(unchanged[row], i):
				blame(row, errNull)
			}
		}
	}
	out.Record = array.NewRecordBatch(s.table.ArrowSchema(), columns, int64(len(stored.Kinds)))
	for row, kind := range stored.Kinds {
		if kind.Retracts() {
			out.Origins[row].Old = oldRow(stored, row)
		}
	}
	return out
}

// oldRow judges a retraction by its values. Those of a delete may have been made up by Postgres.
func oldRow(stored *cdc.Changes, row int) cdc.OldRow {
	key, hasOthers := stored.Table.Key, false
	for i, column := range stored.Record.Columns() {
		hasOthers = hasOthers || column.IsValid(row) && !slices.Contains(key, i)
	}
	switch {
	case !hasOthers && len(key) > 0 && len(key) < len(stored.Table.Columns):
		return cdc.OldKeyOnly
	case stored.Kinds[row] == cdc.UpdateBefore:
		return cdc.OldWhole
	}
	return cdc.OldUnknown
}

// metadataOf returns one of cdc.MetadataFields. What the table has not kept is NULL.
func metadataOf(changes *cdc.Changes, field string) arrow.Array {
	builder := array.NewBuilder(memory.DefaultAllocator, cdc.MetadataFields[field].Arrow())
	for row, origin := range changes.Origins {
		var text string
		var millis int64
		switch field {
		case "partition":
			builder.(*array.Int64Builder).Append(int64(origin.Partition.Number))
			continue
		case "kind":
			text = changes.Kinds[row].String()
		case "database":
			text = origin.Source.Database
		case "table":
			text = origin.Source.Name
		case "topic":
			text = origin.Partition.Topic
		case "message_id":
			text = origin.Position.String()
		case "publish_time":
			millis = origin.PublishTime
		case "event_time":
			millis = origin.EventTime
		case "source_time":
			millis = origin.SourceTime
		}
		switch {
		case text != "":
			builder.(*array.StringBuilder).Append(text)
		case millis != 0:
			builder.(*array.TimestampBuilder).Append(arrow.Timestamp(time.UnixMilli(millis).UnixMicro()))
		default:
			builder.AppendNull()
		}
	}
	return builder.NewArray()
}
