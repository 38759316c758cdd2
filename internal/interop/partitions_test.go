//go:build interop

package interop

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"sidereal/internal/interop/laketest"
	"sidereal/internal/testbed/engine"
)

const sourceColumns = "id BIGINT, flag BOOLEAN, big BIGINT, single FLOAT, twice DOUBLE, price DECIMAL(9,2), wide DECIMAL(38,10), " +
	"text STRING, bin BYTES, dated DATE, wall TIMESTAMP(6), instant TIMESTAMP_LTZ(6)"

// sources has each column's values in JSON: the least, the greatest, and some on both sides of where a transform rounds.
var sources = map[string][]string{
	"flag":    {"false", "true", "false", "true", "true"},
	"big":     {"-9223372036854775800", "9223372036854775807", "-1", "0", "34"},
	"single":  {"-3.4028235e38", "3.4028235e38", "-0.5", "0", "1.25"},
	"twice":   {"-1.7976931348623157e308", "1.7976931348623157e308", "-0.5", "0", "0.1"},
	"price":   {`"-9999999.90"`, `"9999999.99"`, `"-0.01"`, `"0.00"`, `"1.28"`},
	"wide":    {`"-9999999999999999999999999999.999999999"`, `"9999999999999999999999999999.9999999999"`, `"-0.0000000128"`, `"0"`, `"14.2"`},
	"text":    {`""`, `"` + strings.Repeat("\U0010FFFF", 20) + `"`, `"null"`, `"a/b=c %20+"`, `"ü😀ïcödé"`},
	"bin":     {`""`, `"////////"`, `"AA=="`, `"AAECAw=="`, `"gP8v"`},
	"dated":   {`"0000-01-01"`, `"9999-12-31"`, `"1969-12-31"`, `"1970-01-01"`, `"2024-02-29"`},
	"wall":    {"-62167219200000000", "253402300799999999", "-1", "0", "1709212455123456"},
	"instant": {"-62167219200000000", "253402300799999999", "-1", "-3600000000", "1709212455123456"},
}

// sourceRows counts the rows of sources, and one of NULLs.
const sourceRows = 6

func sourceRow(id, nth int) string {
	text := fmt.Sprint(`{"id":`, id)
	for column, values := range sources {
		if nth%sourceRows < len(values) {
			text += fmt.Sprintf(",%q:%s", column, values[nth%sourceRows])
		}
	}
	return text + "}"
}

// churn adds three rows to each partition, with ids from first on. It then deletes one of each by its key alone,
// and moves another to the next partition, into and out of NULL too.
func (h *history) churn(first int) {
	var inserts, later []change
	for n := range sourceRows {
		id := first + 3*n
		inserts = append(inserts, insert(sourceRow(id, n)), insert(sourceRow(id+1, n)), insert(sourceRow(id+2, n)))
		later = append(later, remove(fmt.Sprintf(`{"id":%d}`, id)), update(sourceRow(id+2, n+1)))
	}
	h.commit(h.columns, inserts...)
	h.commit(h.columns, later...)
}

// pruning returns filters by which an engine skips partitions. It then loses rows unless its transform is ours.
func pruning(columns ...string) (filters []filter) {
	for _, column := range columns {
		values := sources[column]
		filters = append(filters, where(column, "IS NULL"), where(column, "=", values[2]), where(column, "=", values[3]), where(column, "=", values[4]))
		if column != "flag" && column != "bin" {
			filters = append(filters, where(column, ">=", values[2]).and(column, "<=", values[4]))
		}
	}
	return filters
}

func newSourceHistory(t *testing.T, l *lake, name string) *history {
	return &history{newModel(t, name, laketest.Shape(t, sourceColumns).Columns), laketest.Sink(t, l.warehouse)}
}

func TestEnginesReadPartitionedMirrors(t *testing.T) {
	times, hashed := []string{"dated", "wall", "instant"}, []string{"big", "text", "bin"}
	for _, test := range []struct {
		name, lake string
		// term and function spell the transform of a column for sidereal and for Spark.
		term, function string
		columns        []string
	}{
		{"identity", "directory", "%s", "", slices.Concat(times, hashed, []string{"price", "flag", "single", "twice"})},
		{"year", "directory", "year(%s)", "years(%s)", times},
		{"month", "directory", "month(%s)", "months(%s)", times},
		{"day", "rest", "day(%s)", "days(%s)", times},
		{"hour", "s3", "hour(%s)", "hours(%s)", times[1:]},
		{"bucket", "directory", "bucket(1000, %s)", "bucket(1000, %s)", slices.Concat(times, hashed, []string{"price", "wide"})},
		{"truncate", "directory", "truncate(2, %s)", "truncate(2, %s)", append(hashed, "wide")},
	} {
		t.Run(test.name, func(t *testing.T) {
			l := newLake(t, test.lake)
			h := newSourceHistory(t, l, "parted")
			var functions []string
			for _, column := range test.columns {
				h.policy.PartitionBy = append(h.policy.PartitionBy, fmt.Sprintf(test.term, column))
				if test.function != "" {
					column = l.catalog + ".system." + fmt.Sprintf(test.function, column)
				}
				functions = append(functions, column)
			}
			h.churn(0)
			l.wantDeleteFiles(t, h.name, true)
			l.check(t, "deleted", allReaders, h.mirror(), pruning(test.columns...))
			l.checkPartitions(t, "deleted", h.mirror(), functions)

			l.compact(t, h.name)
			l.wantDeleteFiles(t, h.name, false)
			l.check(t, "compacted", quickReaders, h.mirror(), pruning(test.columns...))
			l.check(t, "compacted", jvmReaders, h.mirror(), nil)
			l.checkPartitions(t, "compacted", h.mirror(), functions)
		})
	}
}

// checkPartitions has Spark work out each row's partition with Iceberg's own functions, and compares it with its file's.
func (l *lake) checkPartitions(t *testing.T, stage string, table contents, functions []string) {
	t.Run(stage+"/transforms", func(t *testing.T) {
		s := l.session(t, engine.Spark)
		selected := "id, " + strings.Join(functions, ", ") + ", _partition.*"
		result := s.run(t, strings.Replace(s.query(table, nil), "*", selected, 1))
		if len(result.Rows) != len(table.rows) {
			t.Errorf("%d rows, want %d", len(result.Rows), len(table.rows))
		}
		for _, r := range result.Rows {
			for i, function := range functions {
				if computed, stored := r[result.Columns[1+i].Name], r[result.Columns[1+len(functions)+i].Name]; computed != stored {
					t.Errorf("row %v: %s is %v, and its file says %v", r["id"], function, computed, stored)
				}
			}
		}
	})
}

func TestEnginesReadAMirrorWhosePartitioningChanges(t *testing.T) {
	l := newLake(t, "rest")
	h := newSourceHistory(t, l, "parted")
	for i, terms := range [][]string{nil, {"day(wall)", "text"}, {"bucket(4, price)", "text"}, {"month(wall)", "truncate(10, big)", "price"}} {
		h.policy.PartitionBy = terms
		h.churn(100 * i)
		if i > 0 { // rows leave the files of the spec before
			h.commit(h.columns, remove(fmt.Sprintf(`{"id":%d}`, 100*i-99)), update(sourceRow(100*i-96, 4)))
		}
	}
	l.check(t, "changed", quickReaders, h.mirror(), pruning("wall", "text", "price", "big"))

	h.expect(h.parseColumns("price DECIMAL(25,2)")...)
	h.commit(h.columns, insert(`{"id":1000,"price":"12345678901234567890123.45"}`))
	h.rename("text", "label")
	h.commit(h.columns, insert(`{"id":1001,"label":"null"}`), remove(`{"id":307}`))
	filters := append(pruning("wall", "price", "big"), where("label", "=", `"null"`), where("label", "IS NULL"))
	l.check(t, "promoted and renamed", allReaders, h.mirror(), filters)

	l.compact(t, h.name)
	h.policy.PartitionBy = nil
	h.commit(h.columns, insert(`{"id":1002,"label":"null"}`), remove(`{"id":310}`))
	l.check(t, "compacted and unpartitioned", quickReaders, h.mirror(), filters)
	l.check(t, "compacted and unpartitioned", jvmReaders, h.mirror(), nil)
}
