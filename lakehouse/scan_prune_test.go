package lakehouse_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"

	"sidereal/cdc"
	"sidereal/internal/celltext"
	"sidereal/internal/interop/laketest"
	"sidereal/internal/lakefilter"
	"sidereal/lakehouse"
	"sidereal/lakehouse/internal/datafile"
	"sidereal/lakehouse/internal/schema"
	"sidereal/lakehouse/internal/store"
)

// edgeColumn is a column whose values, in ascending order and Arrow's JSON form, lie where pruning can go wrong.
type edgeColumn struct {
	name, firstType, laterType string
	values                     []string
	partitions                 []string
}

var (
	edgeInstants = strings.Fields(`-62167219200000000 -31536000000001 -86400000001 -86400000000 -3600000000 -1 0 3599999999 3600000000
		86399999999 86400000000 2678399999999 2678400000000 31535999999999 31536000000000 253402300799999999`)
	edgeFloats   = strings.Fields(`"-Inf" -1.5 -0.0 0 0.1 1.5 "NaN" 7 "+Inf" "NaN"`)
	edgeIntegers = strings.Fields(`-2147483648 -257 -11 -10 -1 0 9 10 255 256 2147483647`)
	edgePrefix   = strings.Repeat("é", 70)
	edgeColumns  = []edgeColumn{
		{"i", "INT", "BIGINT", edgeIntegers, []string{"i", "bucket(3, i)", "truncate(10, i)"}},
		{"big", "BIGINT", "BIGINT", strings.Fields(`-9007199254740993 -1 0 4294967296 9007199254740992 9007199254740993 9223372036854775807`), []string{"truncate(7, big)"}},
		{"f", "FLOAT", "DOUBLE", edgeFloats, nil},
		{"d", "DOUBLE", "DOUBLE", edgeFloats, nil},
		{"price", "DECIMAL(9,2)", "DECIMAL(20,2)", strings.Fields(`"-9999999.99" "-1.29" "-1.28" "-0.01" "0.00" "0.49" "0.50" "1.27" "1.28" "2.56" "9999999.99"`),
			[]string{"price", "bucket(3, price)", "truncate(50, price)"}},
		{"number", "NUMBER", "NUMBER", strings.Fields(`"-10" "-9" "0.5" "1" "1.0" "1.00" "9" "10" "100"`), []string{"number", "bucket(3, number)", "truncate(1, number)"}},
		{"huge", "LARGEINT", "LARGEINT", strings.Fields(`"-10" "-9" "9" "10" "170141183460469231731687303715884105727"`), []string{"huge", "bucket(3, huge)"}},
		{"s", "STRING", "STRING", strings.Fields(`"" "a" "ab" "abc" "b" "` + edgePrefix + `" "` + edgePrefix + `a" "` + edgePrefix + `b" "\uffff" "😀" "` + strings.Repeat("\U0010FFFF", 70) + `"`),
			[]string{"s", "bucket(3, s)", "truncate(2, s)"}},
		{"b", "BYTES", "BYTES", strings.Fields(`"" "AA==" "AP8=" "fw==" "gA==" "/w==" "` + strings.Repeat("////", 30) + `" "` + strings.Repeat("////", 31) + `"`),
			[]string{"b", "bucket(3, b)", "truncate(1, b)"}},
		{"flag", "BOOLEAN", "BOOLEAN", []string{"false", "true"}, []string{"flag"}},
		{"born", "DATE", "DATE", strings.Fields(`"0000-01-01" "1968-12-31" "1969-12-01" "1969-12-31" "1970-01-01" "1970-01-31" "1970-02-01" "2024-02-29" "2024-12-31" "9999-12-31"`),
			[]string{"born", "bucket(3, born)", "year(born)", "month(born)", "day(born)"}},
		{"clock", "TIME(6)", "TIME(6)", strings.Fields(`-1 0 1 86400000000`), []string{"clock"}},
		{"wall", "TIMESTAMP(6)", "TIMESTAMP(6)", edgeInstants, []string{"wall", "bucket(3, wall)", "year(wall)", "month(wall)", "day(wall)", "hour(wall)"}},
		{"instant", "TIMESTAMP_LTZ(6)", "TIMESTAMP_LTZ(6)", edgeInstants, []string{"instant", "month(instant)", "day(instant)"}},
		{"late", "", "INT", edgeIntegers, nil},
	}
)

// edgeShape returns the table before or after its columns were widened and added to.
func edgeShape(t *testing.T, later bool) *cdc.Table {
	list := "id BIGINT"
	for _, c := range edgeColumns {
		if later {
			list += fmt.Sprintf(", `%s` %s", c.name, c.laterType)
		} else if c.firstType != "" {
			list += fmt.Sprintf(", `%s` %s", c.name, c.firstType)
		}
	}
	return laketest.Shape(t, list)
}

// edgeRows gives each column a few neighbouring values, so that files and row groups differ in their bounds.
func edgeRows(t *testing.T, random *rand.Rand, shape *cdc.Table, ids []int) arrow.RecordBatch {
	rows := make([]string, len(ids))
	for _, c := range edgeColumns[:len(shape.Columns)-1] {
		first, spread, nullShare := random.IntN(len(c.values)), 1+random.IntN(3), anyOf(random, 0, 0, 0.3, 1)
		for i := range rows {
			if random.Float64() >= nullShare {
				rows[i] += fmt.Sprintf(",%q:%s", c.name, c.values[min(first+random.IntN(spread), len(c.values)-1)])
			}
		}
	}
	for i, id := range ids {
		rows[i] = fmt.Sprintf(`{"id":%d%s}`, id, rows[i])
	}
	return laketest.Record(t, shape, rows...)
}

// edgeFilters makes random predicates. Half of their columns are favoured ones, if there are any.
type edgeFilters struct {
	random   *rand.Rand
	literals map[string][]string
	favoured []string
}

func newEdgeFilters(t *testing.T, random *rand.Rand, favoured ...string) edgeFilters {
	f, shape := edgeFilters{random, map[string][]string{}, favoured}, edgeShape(t, true)
	for i, c := range edgeColumns {
		for _, value := range c.values {
			column := laketest.Record(t, shape, fmt.Sprintf("{%q:%s}", c.name, value)).Column(i + 1)
			f.literals[c.name] = append(f.literals[c.name], "'"+string(celltext.Plain(shape.Columns[i+1].Type, column)(nil, 0))+"'")
		}
	}
	for _, name := range []string{"i", "big", "price", "huge", "f"} {
		f.literals[name] = append(f.literals[name], "9.5", "10.0", "0.495", "-1e30", "0.10000000149011612", "NULL")
	}
	return f
}

func (f edgeFilters) next(depth int) string {
	name := anyOf(f.random, edgeColumns...).name
	if len(f.favoured) > 0 && f.random.IntN(4) > 0 {
		name = anyOf(f.random, f.favoured...)
	}
	column, operator := "`"+name+"`", anyOf(f.random, "=", "=", "<>", "<", "<=", ">", ">=")
	a, b, not := anyOf(f.random, f.literals[name]...), anyOf(f.random, f.literals[name]...), anyOf(f.random, "", "NOT ")
	if depth > 0 && f.random.IntN(2) == 0 {
		return fmt.Sprintf("%s(%s %s %s)", not, f.next(depth-1), anyOf(f.random, "AND", "OR"), f.next(depth-1))
	}
	return anyOf(f.random,
		column+operator+a, column+operator+a, "NOT "+column+operator+a, a+operator+column, column+" IS "+not+"NULL",
		column+" "+not+"IN ("+a+", "+b+")", column+" "+not+"BETWEEN "+a+" AND "+b,
		not+anyOf(f.random, "i"+operator+"late", "number"+operator+"d", "1"+operator+"1", "NULL IS NULL", "flag"))
}

// wantPruningKeepsEveryMatch compares filtered scans with the same filters on the records of a scan that has none.
func wantPruningKeepsEveryMatch(t *testing.T, table *lakehouse.Table, filters edgeFilters, count int) (skipped lakehouse.ScanProgress) {
	t.Helper()
	columns, records, err := table.Scan(t.Context(), lakehouse.ScanOptions{})
	laketest.Must(t, err)
	var all []arrow.RecordBatch
	for record, err := range records {
		laketest.Must(t, err)
		all = append(all, record)
	}
	for range count {
		text := filters.next(2)
		filter, err := lakefilter.Compile(text, columns)
		laketest.Must(t, err)
		var want []int64
		for _, record := range all {
			var fields []arrow.Field
			var operands []arrow.Array
			for _, i := range filter.Columns() {
				fields, operands = append(fields, record.Schema().Field(i)), append(operands, record.Column(i))
			}
			matches := filter.Matches(array.NewRecordBatch(arrow.NewSchema(fields, nil), operands, record.NumRows()))
			for row, id := range record.Column(0).(*array.Int64).Int64Values() {
				if matches.Value(row) {
					want = append(want, id)
				}
			}
		}
		got, progress := scanIDs(t, table, lakehouse.ScanOptions{Filter: text})
		if !slices.Equal(got, want) {
			t.Fatalf("%s gives the ids %v, want %v", text, got, want)
		}
		skipped.SkippedFiles, skipped.Skipped = skipped.SkippedFiles+progress.SkippedFiles, skipped.Skipped+progress.Skipped
	}
	return skipped
}

// scanIDs returns the column id, and the scan's last progress.
func scanIDs(t *testing.T, table *lakehouse.Table, options lakehouse.ScanOptions) (ids []int64, progress lakehouse.ScanProgress) {
	t.Helper()
	options.Columns, options.Progress = []string{"id"}, func(p lakehouse.ScanProgress) { progress = p }
	_, records, err := table.Scan(t.Context(), options)
	laketest.Must(t, err)
	for record, err := range records {
		laketest.Must(t, err)
		ids = append(ids, record.Column(0).(*array.Int64).Int64Values()...)
	}
	wantEqual(t, progress.Done, progress.Rows)
	return ids, progress
}

func addDeletes(t *testing.T, table *lakehouse.Table, positions datafile.Positions) *lakehouse.Table {
	table, err := table.AddFile(t.Context(), lakehouse.Change{}, func(folder store.Folder, _ schema.Fields) iceberg.DataFile {
		file, err := datafile.WriteDeletes(t.Context(), folder, datafile.Partition{}, positions)
		laketest.Must(t, err)
		return file
	})
	laketest.Must(t, err)
	return table
}

func TestPruningByStatisticsKeepsEveryMatch(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 3))
			table := create(t, laketest.Open(t, lakehouse.Config{URL: t.TempDir()}), edgeShape(t, false))
			var left []int64
			const files = 8
			for n := range files {
				shape, ids := edgeShape(t, n >= files/2), make([]int, 1+random.IntN(9))
				for row := range ids {
					ids[row] = 100*n + row
				}
				record := edgeRows(t, random, shape, ids)
				var file iceberg.DataFile
				var err error
				table, err = table.AddFile(t.Context(), lakehouse.Change{Columns: shape.Columns}, func(folder store.Folder, fields schema.Fields) iceberg.DataFile {
					if fields = fields.Select(shape.Columns); n%2 == 0 {
						file = writeForeign(t, random, folder, fields, record, 2)
					} else {
						file, err = datafile.Write(t.Context(), folder, datafile.Partition{}, fields, appendOf(shape, record).Rows)
						laketest.Must(t, err)
					}
					return file
				})
				laketest.Must(t, err)
				deleted := datafile.Positions{}
				for row, id := range ids {
					if random.IntN(4) == 0 {
						deleted.Add(file.FilePath(), uint32(row))
					} else {
						left = append(left, int64(id))
					}
				}
				if len(deleted) > 0 {
					table = addDeletes(t, table, deleted)
				}
			}
			ids, _ := scanIDs(t, table, lakehouse.ScanOptions{})
			wantEqual(t, ids, left)
			if skipped := wantPruningKeepsEveryMatch(t, table, newEdgeFilters(t, random), 100); skipped.SkippedFiles < 50 || skipped.Skipped < 50 {
				t.Fatalf("too little was pruned for this to show anything: %+v", skipped)
			}
		})
	}
}

func mergeRows(t *testing.T, table *lakehouse.Table, index *lakehouse.KeyIndex, shape *cdc.Table, record arrow.RecordBatch) *lakehouse.Table {
	t.Helper()
	table, err := table.Merge(t.Context(), lakehouse.Change{}, laketest.Inserts(shape, 0, record), index)
	laketest.Must(t, err)
	return table
}

func TestPruningByPartitionsKeepsEveryMatch(t *testing.T) {
	for _, c := range edgeColumns {
		for seed, term := range c.partitions {
			t.Run(term, func(t *testing.T) {
				random, shape := rand.New(rand.NewPCG(uint64(seed), 4)), edgeShape(t, true)
				shape.PartitionBy = []string{term}
				table := create(t, laketest.Open(t, lakehouse.Config{URL: t.TempDir()}), shape)
				index := lakehouse.NewIndexSpace(1<<20, t.TempDir()).NewIndex()
				// The second commit moves every other row to another partition, which leaves delete files.
				for step := 1; step <= 2; step++ {
					var rows []string
					for id := 0; id <= len(c.values); id += step {
						value := append([]string{"null"}, c.values...)[(id+step)%(len(c.values)+1)]
						rows = append(rows, fmt.Sprintf(`{"id":%d,%q:%s}`, id, c.name, value))
					}
					if step == 1 {
						for i, value := range c.values {
							rows = append(rows, fmt.Sprintf(`{"id":%d,%q:%s}`, 100+i, c.name, value))
						}
					}
					table = mergeRows(t, table, index, shape, laketest.Record(t, shape, rows...))
				}
				wantPruningKeepsEveryMatch(t, table, newEdgeFilters(t, random, c.name), 15)
			})
		}
	}
}
