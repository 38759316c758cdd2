package transform_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"sidereal/cdc"
	"sidereal/cdc/format"
	"sidereal/internal/celltext"
	"sidereal/internal/flinksql"
	"sidereal/internal/transform"
)

// parse reads branches of the form "items WHERE condition".
func parse(t testing.TB, key []string, branches ...string) *transform.Query {
	t.Helper()
	q := &transform.Query{Key: key}
	for _, text := range branches {
		items, where, filters := strings.Cut(text, " WHERE ")
		var branch transform.Branch
		var err error
		if branch.Select, err = flinksql.ParseSelectList(items); err == nil && filters {
			branch.Where, err = flinksql.ParseExpression(where)
		}
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		q.Branches = append(q.Branches, branch)
	}
	return q
}

func columns(t testing.TB, list string) []cdc.Column {
	t.Helper()
	parsed, err := flinksql.ParseColumns(list)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func newDecoder(formatName string, q *transform.Query, route cdc.Route) cdc.Decoder {
	route.Name = "t"
	return transform.NewDecoder(format.Config{Name: formatName}.NewDecoder,
		func(cdc.SourceTable) (cdc.Route, error) { return route, nil }, func(cdc.SourceTable) *transform.Query { return q })
}

var partition = &cdc.Partition{Name: "app.t", Topic: "app.t", Number: -1}

// message is a key, which may be empty, and a value.
type message struct{ key, value string }

func (m message) at(entry int) *cdc.Message {
	return &cdc.Message{Partition: partition, Position: cdc.Position{Entry: int64(entry)}, Key: []byte(m.key), Value: []byte(m.value)}
}

func debezium(connector, key, op, before, after string) message {
	return message{key, fmt.Sprintf(`{"before":%s,"after":%s,"source":{"connector":%q,"db":"app","table":"t"},"op":%q}`,
		cmp.Or(before, "null"), cmp.Or(after, "null"), connector, op)}
}

const placeholder = `"__debezium_unavailable_value"`

// spell gives a line for each row: its message, kind and values, and what else is said of it.
func spell(tables []*cdc.Changes) (lines []string) {
	for _, c := range tables {
		if c.Unfit != nil {
			lines = append(lines, "unfit: "+c.Unfit.Error())
			continue
		}
		first, object := len(lines), celltext.Object(c.Table.Columns, c.Record)
		for row, kind := range c.Kinds {
			lines = append(lines, fmt.Sprintf("%d %s %s", c.Origins[row].Position.Entry, kind, strings.ReplaceAll(string(object(nil, row)), `"`, "")))
		}
		for _, partial := range c.Partials {
			for _, column := range partial.Unchanged {
				lines[first+partial.Row] += " keeps " + c.Table.Columns[column].Name
			}
			if partial.From >= 0 {
				lines[first+partial.Row] += fmt.Sprintf(" from %+d", partial.From-partial.Row)
			}
		}
		for _, fault := range c.Faults {
			lines[first+fault.Row] = fmt.Sprintf("%d fault in %q, keyless %t: %v", c.Origins[fault.Row].Position.Entry, fault.Column, fault.Keyless, fault.Err)
		}
		for _, drop := range c.Drops {
			lines = append(lines, "drop "+drop.Column)
		}
	}
	return lines
}

// wantLines takes … for any text.
func wantLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	matches := len(got) == len(want)
	for i := 0; matches && i < len(want); i++ {
		parts := strings.Split(want[i], "…")
		rest, starts := strings.CutPrefix(got[i], parts[0])
		for _, part := range parts[1:] {
			var found bool
			_, rest, found = strings.Cut(rest, part)
			starts = starts && found
		}
		matches = starts && (rest == "" || len(parts) > 1)
	}
	if !matches {
		t.Errorf("got\n\t%s\nwant\n\t%s", strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}
