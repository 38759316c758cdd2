package rig

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"sidereal/internal/testbed/shop"
)

// Row holds values by column, spelled as by shop.Order.Text. A NULL has no entry.
type Row map[string]string

// Quoted spells a value so that NULL, an empty string and a line break can be told apart.
func (r Row) Quoted(column string) string {
	if value, present := r[column]; present {
		return strconv.Quote(value)
	}
	return "NULL"
}

// Key spells the values of the columns that identify the row.
func (r Row) Key(columns ...string) string {
	parts := make([]string, len(columns))
	for i, column := range columns {
		parts[i] = column + "=" + r[column]
	}
	return strings.Join(parts, " ")
}

// SourceRows returns the shop's current orders, by rising id.
func SourceRows(source *shop.Shop) (rows []Row) {
	for _, order := range source.Orders() {
		rows = append(rows, order.Text())
	}
	return rows
}

// maxReported keeps the report of a sink that is wholly wrong readable.
const maxReported = 10

// Compare returns nil if got holds each row of want once, in any order, and nothing else. Otherwise the error
// names the rows that are missing, extra, repeated or changed. The key's columns must be unique in want.
func Compare(want, got []Row, key ...string) error {
	wanted := make(map[string]Row, len(want))
	for _, row := range want {
		wanted[row.Key(key...)] = row
	}
	var differences []string
	seen := make(map[string]bool, len(got))
	for _, row := range got {
		name := row.Key(key...)
		switch expected, known := wanted[name]; {
		case !known:
			differences = append(differences, "extra: "+name)
		case seen[name]:
			differences = append(differences, "repeated: "+name)
		case !maps.Equal(expected, row):
			differences = append(differences, "changed: "+name+": "+describeChange(expected, row))
		}
		seen[name] = true
	}
	for _, row := range want {
		if name := row.Key(key...); !seen[name] {
			differences = append(differences, "missing: "+name)
		}
	}
	if len(differences) == 0 {
		return nil
	}
	shown := differences[:min(len(differences), maxReported)]
	return fmt.Errorf("rows that differ from the source: %d\n  %s", len(differences), strings.Join(shown, "\n  "))
}

func describeChange(want, got Row) string {
	either := maps.Clone(want)
	maps.Copy(either, got)
	var changes []string
	for _, column := range slices.Sorted(maps.Keys(either)) {
		if want.Quoted(column) != got.Quoted(column) {
			changes = append(changes, fmt.Sprintf("%s is %s, not %s", column, got.Quoted(column), want.Quoted(column)))
		}
	}
	return strings.Join(changes, "; ")
}
