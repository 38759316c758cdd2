package receiver

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"sidereal/benches/internal/dataset"
)

// Both contestants load CSV with these, which no value holds.
const (
	separator, separatorHeader = "\x01", `\x01`
	delimiter, delimiterHeader = "\x02", `\x02`
	null                       = `\N`
	opColumn                   = "__op"
)

// Rows visits the rows of a load in order. A row is the visitor's until the next, and of a deleted one only the key is read.
// It fails on a load that does anything but upsert whole rows and delete.
func (l *Load) Rows(columns []dataset.Column, visit func(row dataset.Row, deleted bool)) error {
	if err := l.checkHeader(columns); err != nil {
		return fmt.Errorf("a load of %s: %w", l.Table, err)
	}
	row := make(dataset.Row, len(columns))
	for line := range strings.SplitSeq(string(bytes.Join(l.chunks, nil)), delimiter) {
		if line == "" {
			continue
		}
		deleted, err := parse(line, columns, row)
		if err != nil {
			return fmt.Errorf("a load of %s has the row %.500q: %w", l.Table, line, err)
		}
		visit(row, deleted)
	}
	return nil
}

func (l *Load) checkHeader(columns []dataset.Column) error {
	h := l.header
	if !slices.Contains([]string{"", "csv"}, strings.ToLower(h.Get("format"))) ||
		h.Get("column_separator") != separatorHeader || h.Get("row_delimiter") != delimiterHeader {
		return fmt.Errorf("the receiver reads only uncompressed CSV with %s and %s", separatorHeader, delimiterHeader)
	}
	want := dataset.List(columns, func(c dataset.Column) string { return c.Name }) + "," + opColumn
	if got := strings.NewReplacer("`", "", " ", "").Replace(h.Get("columns")); got != want {
		return fmt.Errorf("its columns are %s; want %s", got, want)
	}
	return nil
}

func parse(line string, columns []dataset.Column, row dataset.Row) (deleted bool, err error) {
	if strings.Count(line, separator) != len(columns) {
		return false, fmt.Errorf("want %d fields and %s", len(columns), opColumn)
	}
	switch op := line[strings.LastIndex(line, separator)+1:]; op {
	case "0":
	case "1":
		deleted, columns = true, columns[:1]
	default:
		return false, fmt.Errorf("%s is %q", opColumn, op)
	}
	for i, column := range columns {
		var field string
		if field, line, _ = strings.Cut(line, separator); field == null {
			row[i] = dataset.Value{Null: true}
		} else if row[i], err = dataset.Parse(column.Kind, field); err != nil {
			return false, fmt.Errorf("%s: %w", column.Name, err)
		}
	}
	return deleted, nil
}
