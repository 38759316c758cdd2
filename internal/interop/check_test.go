//go:build interop

package interop

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"sidereal/internal/interop/laketest"
	"sidereal/internal/testbed/engine"
	"sidereal/lakehouse"
)

// ownScan is sidereal's scan, which is held to the model like the other engines.
const ownScan engine.Kind = "scan"

var (
	quickReaders = []engine.Kind{ownScan, engine.PyIceberg, engine.DuckDB}
	jvmReaders   = []engine.Kind{engine.Spark, engine.Flink}
	allReaders   = slices.Concat(jvmReaders, quickReaders)
)

// check has readers compare a table with the model, side by side: all of it, and what each filter keeps.
func (l *lake) check(t *testing.T, stage string, readers []engine.Kind, table contents, filters []filter) {
	for _, f := range filters {
		if len(f.apply(table)) == 0 {
			t.Fatalf("%s: the filter %s selects nothing of %s, and so proves nothing", stage, f, table.name)
		}
	}
	var group sync.WaitGroup
	for _, reader := range readers {
		group.Go(func() {
			t.Run(fmt.Sprint(stage, "/", table.name, "/", reader), func(t *testing.T) { l.checkWith(t, reader, table, filters) })
		})
	}
	group.Wait()
}

func (l *lake) checkWith(t *testing.T, reader engine.Kind, table contents, filters []filter) {
	filters = slices.DeleteFunc(slices.Clone(filters), func(f filter) bool {
		reason := beyond(reader, table, f)
		if reason != "" {
			t.Logf("filter %q is left out: %s", f, reason)
		}
		return reason != ""
	})
	if slices.Contains(jvmReaders, reader) {
		l.checkInOneJob(t, l.session(t, reader), table, filters)
		filters = nil
	}
	for _, f := range append([]filter{nil}, filters...) {
		var got *engine.Result
		var err error
		if reader == ownScan {
			got, err = l.scan(t, table, f)
		} else {
			s := l.session(t, reader)
			got, err = s.Run(t.Context(), s.query(table, f))
		}
		if err == nil {
			err = compareRows(table, f.apply(table), got)
		}
		if err != nil {
			t.Errorf("filter %q: %v", f, err)
		}
	}
}

// checkInOneJob asks only which rows each filter keeps, and all at once, since a job takes a JVM engine about a second.
func (l *lake) checkInOneJob(t *testing.T, s *session, table contents, filters []filter) {
	if len(filters) == 0 {
		return
	}
	narrow := contents{identity: table.identity}
	for _, name := range table.identity {
		narrow.columns = append(narrow.columns, table.column(name))
	}
	var queries []string
	for i, f := range filters {
		queries = append(queries, strings.Replace(s.query(table, f), "*", fmt.Sprint(i, " AS nth, ", strings.Join(table.identity, ", ")), 1))
	}
	all := s.run(t, strings.Join(queries, "\nUNION ALL "))
	for i, f := range filters {
		got := &engine.Result{Columns: all.Columns[1:]}
		got.Rows = slices.DeleteFunc(slices.Clone(all.Rows), func(r map[string]any) bool { return r["nth"] != json.Number(strconv.Itoa(i)) })
		if err := compareRows(narrow, f.apply(table), got); err != nil {
			t.Errorf("filter %q: %v", f, err)
		}
	}
}

// compareRows compares the table's columns, in any order, and their values in rows of any order.
func compareRows(table contents, want []row, got *engine.Result) error {
	var wantColumns, gotColumns []string
	for _, column := range table.columns {
		wantColumns = append(wantColumns, column.Name+" "+icebergType(column.Type))
	}
	for _, column := range got.Columns {
		gotColumns = append(gotColumns, column.Name+" "+column.Type)
	}
	if diff := diffLines(wantColumns, gotColumns); diff != "" {
		return fmt.Errorf("columns, -model +reader:\n%s", diff)
	}
	var gotRows []row
	for _, members := range got.Rows {
		gotRows = append(gotRows, parseRow(table.columns, members))
	}
	if diff := diffLines(cells(table, want), cells(table, gotRows)); diff != "" {
		return fmt.Errorf("values, -model +reader:\n%s", diff)
	}
	return nil
}

// diffLines lists the first lines that one side has more often than the other.
func diffLines(want, got []string) string {
	const shown = 12
	surplus := map[string]int{}
	for _, line := range want {
		surplus[line]--
	}
	for _, line := range got {
		surplus[line]++
	}
	var lines []string
	for _, line := range slices.Sorted(maps.Keys(surplus)) {
		if surplus[line] != 0 && len(lines) < shown {
			lines = append(lines, fmt.Sprintf("%+d %s", surplus[line], line))
		}
	}
	return strings.Join(lines, "\n")
}

// cells spells each value that is not NULL after its row's identity, which keeps a difference short.
func cells(table contents, rows []row) (lines []string) {
	for _, r := range rows {
		var identity []any
		for _, name := range table.identity {
			identity = append(identity, r[name])
		}
		prefix := spell(identity)
		lines = append(lines, prefix)
		for _, column := range table.columns {
			if value := r[column.Name]; value != nil {
				lines = append(lines, prefix+" "+column.Name+": "+spell(value))
			}
		}
	}
	return lines
}

func (l *lake) scan(t *testing.T, table contents, f filter) (*engine.Result, error) {
	columns, records, err := l.warehouse.Scan(t.Context(), laketest.Database, table.name, lakehouse.ScanOptions{Filter: f.in(ownScan, table)})
	if err != nil {
		return nil, err
	}
	result := new(engine.Result)
	for _, column := range columns {
		result.Columns = append(result.Columns, engine.Column{Name: column.Name, Type: icebergType(column.Type)})
	}
	for record, err := range records {
		if err != nil {
			return nil, err
		}
		rows := array.RecordToStructArray(record)
		for i := range rows.Len() {
			result.Rows = append(result.Rows, plain(rows, i).(map[string]any))
		}
	}
	return result, nil
}

// plain returns a value as engine.Result has it.
func plain(column arrow.Array, i int) any {
	if column.IsNull(i) {
		return nil
	}
	switch column := column.(type) {
	case *array.Struct:
		members := map[string]any{}
		for n, field := range column.DataType().(*arrow.StructType).Fields() {
			members[field.Name] = plain(column.Field(n), i)
		}
		return members
	case array.ListLike:
		elements := []any{}
		for at, end := column.ValueOffsets(i); at < end; at++ {
			elements = append(elements, plain(column.ListValues(), int(at)))
		}
		return elements
	case *array.Decimal128:
		return fmt.Sprint(column.Value(i).BigInt(), "e-", column.DataType().(*arrow.Decimal128Type).Scale)
	case *array.Binary:
		return base64.StdEncoding.EncodeToString(column.Value(i))
	case *array.Date32:
		return json.Number(strconv.Itoa(int(column.Value(i))))
	case *array.Timestamp:
		return int64(column.Value(i))
	}
	return column.GetOneForMarshal(i)
}
