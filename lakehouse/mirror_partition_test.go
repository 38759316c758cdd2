package lakehouse_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/interop/laketest"
	"sidereal/lakehouse"
	"sidereal/offload"
)

// mirrored is the mirror orders, without a changelog.
type mirrored struct {
	*testing.T
	warehouse *lakehouse.Warehouse
	sink      cdc.Sink
	entry     int64
}

func newMirrored(t *testing.T) *mirrored {
	m := &mirrored{T: t, warehouse: laketest.Open(t, lakehouse.Config{URL: t.TempDir()})}
	m.sink = offload.NewSink(m.warehouse, offload.Config{Database: laketest.Database, NoChangelog: true})
	laketest.Must(t, m.sink.Open(t.Context(), nil, new(laketest.Identities)))
	return m
}

func (m *mirrored) shape(columns string, partitionBy ...string) *cdc.Table {
	table := laketest.Shape(m, columns)
	table.PartitionBy = partitionBy
	return table
}

// changes upserts rows, and deletes those that start with a minus.
func (m *mirrored) changes(table *cdc.Table, rows ...string) *cdc.Changes {
	kinds, rows := make([]cdc.Kind, len(rows)), slices.Clone(rows)
	for i, row := range rows {
		if rest, deletes := strings.CutPrefix(row, "-"); deletes {
			rows[i], kinds[i] = rest, cdc.Delete
		}
	}
	changes := laketest.Inserts(table, m.entry, laketest.Record(m, table, rows...))
	changes.Kinds, m.entry = kinds, m.entry+int64(len(rows))
	return changes
}

func (m *mirrored) write(table *cdc.Table, rows ...string) {
	m.Helper()
	laketest.Must(m, laketest.Prepare(m, m.sink, m.changes(table, rows...)))
}

func (m *mirrored) load() *lakehouse.Table {
	table, err := m.warehouse.Load(m.Context(), laketest.Database, "orders")
	laketest.Must(m, err)
	return table
}

func (m *mirrored) compact() {
	_, err := offload.Compact(m.Context(), m.warehouse, laketest.Database, "orders", lakehouse.UpkeepPolicy{}, false)
	laketest.Must(m, err)
}

func (m *mirrored) same(want, got []string) {
	m.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.SortSlices(strings.Compare)); diff != "" {
		m.Fatal("-want +got:\n" + diff)
	}
}

func (m *mirrored) holds(rows ...string) {
	m.Helper()
	m.same(rows, laketest.Scan(m, m.warehouse, "orders", lakehouse.ScanOptions{}))
	laketest.Must(m, m.load().AuditPartitions(m.Context()))
}

// partitions spells the spec and the values of each data file that has live rows.
func (m *mirrored) partitions() (found []string) {
	rows, err := m.load().LiveRows(m.Context())
	laketest.Must(m, err)
	for _, file := range rows.Data {
		if values := file.Partition(); rows.Count(file) > 0 {
			text := fmt.Sprint(file.SpecID(), ":")
			for _, id := range slices.Sorted(maps.Keys(values)) {
				text += fmt.Sprint(" ", values[id])
			}
			found = append(found, text)
		}
	}
	return found
}

// The hashes are those of the specification's Appendix B, and the other values its examples or the days around 1970.
func TestPartitionValuesAreTheSpecifications(t *testing.T) {
	const all = "bucket(2147483647, v)"
	hash := func(h int32) string { return fmt.Sprint(h & 0x7fffffff) }
	for _, c := range []struct{ columnType, term, value, want string }{
		{"INT", all, `34`, hash(2017239379)},
		{"BIGINT", all, `34`, hash(2017239379)},
		{"DECIMAL(4,2)", all, `"14.20"`, hash(-500754589)},
		{"DATE", all, `"2017-11-16"`, hash(-653330422)},
		{"TIME(6)", all, `81068000000`, hash(-662762989)},
		{"TIMESTAMP(6)", all, `"2017-11-16T22:31:08"`, hash(-2047944441)},
		{"TIMESTAMP(6)", all, `"2017-11-16T22:31:08.000001"`, hash(-1207196810)},
		{"TIMESTAMP_LTZ(6)", all, `"2017-11-16T14:31:08-08:00"`, hash(-2047944441)},
		{"STRING", all, `"iceberg"`, hash(1210000089)},
		{"BYTES", all, `"AAECAw=="`, hash(-188683207)},
		{"INT", "truncate(10, v)", `1`, "0"},
		{"BIGINT", "truncate(10, v)", `-1`, "-10"},
		{"DECIMAL(4,2)", "truncate(50, v)", `"10.65"`, "10.50"},
		{"STRING", "truncate(3, v)", `"iceberg"`, "ice"},
		{"STRING", "truncate(2, v)", `"😀äb"`, "😀ä"},
		{"BYTES", "truncate(3, v)", `"AQIDBAU="`, "[1 2 3]"},
		{"DATE", "year(v)", `"1969-12-31"`, "-1"},
		{"DATE", "month(v)", `"2017-11-16"`, "574"},
		{"DATE", "day(v)", `"2017-11-16"`, "17486"},
		{"TIMESTAMP(6)", "year(v)", `"1969-12-31T23:59:59.999999"`, "-1"},
		{"TIMESTAMP(6)", "month(v)", `"1969-12-31T23:59:59.999999"`, "-1"},
		{"TIMESTAMP(6)", "day(v)", `"1969-12-31T23:59:59.999999"`, "-1"},
		{"TIMESTAMP(6)", "day(v)", `"1969-12-31T00:00:00"`, "-1"},
		{"TIMESTAMP(6)", "hour(v)", `"1969-12-31T23:59:59.999999"`, "-1"},
		{"TIMESTAMP_LTZ(6)", "hour(v)", `"1970-01-01T03:30:00+02:00"`, "1"},
	} {
		m := newMirrored(t)
		m.write(m.shape("id INT, v "+c.columnType, c.term), `{"id":1,"v":`+c.value+`}`, `{"id":2}`)
		if got := slices.Sorted(slices.Values(m.partitions())); !slices.Equal(got, slices.Sorted(slices.Values([]string{"1: " + c.want, "1: <nil>"}))) {
			t.Errorf("%s of the %s %s and of NULL: want %s, got %q", c.term, c.columnType, c.value, c.want, got)
		}
	}
}

func TestEveryTypeIsPartitionedByEveryTransformThatIcebergAllows(t *testing.T) {
	allowed := map[string][]cdc.TypeID{
		"year(%s)": {cdc.Date, cdc.Timestamp, cdc.TimestampLTZ}, "month(%s)": {cdc.Date, cdc.Timestamp, cdc.TimestampLTZ},
		"day(%s)": {cdc.Date, cdc.Timestamp, cdc.TimestampLTZ}, "hour(%s)": {cdc.Timestamp, cdc.TimestampLTZ},
		"truncate(1, %s)": {cdc.TinyInt, cdc.SmallInt, cdc.Int, cdc.BigInt, cdc.Time, cdc.Decimal, cdc.Numeric, cdc.LargeInt, cdc.String, cdc.JSON, cdc.Bytes},
	}
	allowed["bucket(5, %s)"] = slices.Concat(allowed["truncate(1, %s)"], allowed["day(%s)"])
	allowed["%s"] = slices.Concat(allowed["bucket(5, %s)"], []cdc.TypeID{cdc.Boolean, cdc.Float, cdc.Double})
	for transform, types := range allowed {
		t.Run(transform, func(t *testing.T) {
			t.Parallel()
			table, record := *laketest.Specimen, laketest.Record(t, laketest.Specimen, laketest.SpecimenRows...)
			table.Name = "orders"
			m := newMirrored(t)
			var terms []string
			var specs [][]string
			for _, column := range table.Columns {
				table.PartitionBy = []string{fmt.Sprintf(transform, "`"+column.Name+"`")}
				if column.Type.ID == cdc.Decimal && slices.Contains(types, cdc.Decimal) {
					specs = append(specs, table.PartitionBy)
				} else if slices.Contains(types, column.Type.ID) {
					terms = append(terms, table.PartitionBy[0])
				} else {
					laketest.WantSetup(t, laketest.Prepare(t, m.sink, laketest.Inserts(&table, 0, record)), "does not allow", column.Name)
				}
			}
			for _, table.PartitionBy = range slices.AppendSeq(specs, slices.Chunk(terms, 16)) {
				for range 2 { // the second time, each row replaces itself
					laketest.Must(t, laketest.Prepare(t, m.sink, laketest.Inserts(new(table), m.entry, record)))
					m.entry += record.NumRows()
					m.holds(laketest.Lines(table.Columns, record)...)
				}
				m.compact()
				m.holds(laketest.Lines(table.Columns, record)...)
			}
		})
	}
}

func TestRowsMoveBetweenPartitionsAndSpecs(t *testing.T) {
	m := newMirrored(t)
	const columns = "id INT, region STRING"
	m.write(m.shape(columns), `{"id":1,"region":"a"}`, `{"id":2,"region":"a"}`)
	byRegion := m.shape(columns, "region")
	m.write(byRegion, `{"id":2,"region":"b"}`, `{"id":3,"region":"c"}`, `{"id":4}`, `{"id":5,"region":""}`)
	m.same([]string{"0:", "1: b", "1: c", "1: <nil>", "1: "}, m.partitions())
	m.write(byRegion, `-{"id":3}`, `{"id":4,"region":"b"}`, `{"id":2}`)
	m.holds(`{"id":1,"region":"a"}`, `{"id":2,"region":null}`, `{"id":4,"region":"b"}`, `{"id":5,"region":""}`)
	m.write(m.shape(columns, "truncate(10, id)", "region"), `-{"id":1}`, `-{"id":2}`, `{"id":4,"region":"d"}`)
	m.write(byRegion, `{"id":6,"region":"e"}`)
	m.same([]string{"1: ", "2: d 0", "1: e"}, m.partitions())
	m.holds(`{"id":4,"region":"d"}`, `{"id":5,"region":""}`, `{"id":6,"region":"e"}`)
	if specs := m.load().IcebergMetadata().PartitionSpecs(); len(specs) != 3 {
		t.Errorf("the table has the specs %v", specs)
	}
}

func TestPartitionColumnIsPromoted(t *testing.T) {
	for _, c := range []struct{ narrow, wide, term, value string }{
		{"INT", "BIGINT", "v", `-7`},
		{"FLOAT", "DOUBLE", "v", `0.10000000149011612`},
		{"DECIMAL(4,2)", "DECIMAL(30,2)", "v", `"-12.34"`},
		{"DECIMAL(4,2)", "DECIMAL(30,2)", "truncate(50, v)", `"-12.34"`},
		{"DECIMAL(4,2)", "DECIMAL(30,2)", "bucket(50, v)", `"-12.34"`},
	} {
		t.Run(c.narrow+" "+c.term, func(t *testing.T) {
			m := newMirrored(t)
			row := func(id int) string { return fmt.Sprintf(`{"id":%d,"v":%s}`, id, c.value) }
			m.write(m.shape("id INT, v "+c.narrow, c.term), row(1), row(2), row(3))
			wide := m.shape("id INT, v "+c.wide, c.term)
			m.write(wide, row(2), `-{"id":3}`)
			m.holds(row(1), row(2))
			m.compact()
			if m.holds(row(1), row(2)); len(m.partitions()) != 1 {
				t.Errorf("one value has the partitions %q", m.partitions())
			}
		})
	}
}

func TestPartitionColumnIsRenamedRewrittenAndDropped(t *testing.T) {
	m := newMirrored(t)
	m.write(m.shape("id INT, a INT", "a"), `{"id":1,"a":1}`, `{"id":2,"a":2}`, `{"id":3,"a":3}`)
	for _, term := range []string{"a", "B"} {
		renamed := m.shape("id INT, b INT", term)
		renamed.Renames = map[string]string{"a": "b"}
		m.write(renamed, `{"id":1,"b":4}`)
		m.same([]string{"1: 2", "1: 3", "1: 4"}, m.partitions())
	}
	m.write(m.shape("id INT, b STRING", "b"), `{"id":1,"b":"x"}`)
	m.same([]string{"1: 2", "1: 3", "2: x"}, m.partitions())
	m.holds(`{"id":1,"b":"x","_cdc_retired_2":null}`, `{"id":2,"b":"2","_cdc_retired_2":2}`, `{"id":3,"b":"3","_cdc_retired_2":3}`)

	dropping := m.changes(m.shape("id INT", "b"), `-{"id":2}`, `{"id":4}`)
	dropping.Drops = []cdc.Drop{{Column: "b", Origin: dropping.Origins[0]}}
	laketest.WantSetup(t, laketest.Prepare(t, m.sink, dropping), "`partition_by`", `no column "b"`)
	dropping.Table = m.shape("id INT")
	laketest.Must(t, laketest.Prepare(t, m.sink, dropping))
	m.compact()
	m.holds(`{"id":1,"_cdc_retired_2":null,"_cdc_retired_3":"x"}`, `{"id":3,"_cdc_retired_2":3,"_cdc_retired_3":"3"}`, `{"id":4,"_cdc_retired_2":null,"_cdc_retired_3":null}`)
	laketest.WantSetup(t, laketest.Prepare(t, m.sink, m.changes(m.shape("id INT, a_identity INT"), `{"id":5}`)), `"a_identity"`, "`exclude_columns`")
}

func TestValueWithoutAPartitionIsRefused(t *testing.T) {
	for columnType, value := range map[string]string{"BIGINT": `"-9223372036854775808"`, "DECIMAL(4,2)": `"-99.99"`} {
		m := newMirrored(t)
		err := laketest.Prepare(t, m.sink, m.changes(m.shape("id INT, v "+columnType, "truncate(10, v)"), `{"id":1}`, `-{"id":2,"v":`+value+`}`, `{"id":3,"v":`+value+`}`))
		if refused, ok := errors.AsType[*cdc.MessageError](err); !ok || refused.Column != "v" || refused.Position.Entry != 2 || fault.IsSetup(err) {
			t.Errorf("%s: got %v", columnType, err)
		}
	}
}

func TestBatchOfManyPartitions(t *testing.T) {
	m := newMirrored(t)
	rows := make([]string, 10_001)
	for id := range rows {
		rows[id] = fmt.Sprintf(`{"id":%d}`, id)
	}
	laketest.WantSetup(t, laketest.Prepare(t, m.sink, m.changes(m.shape("id INT", "id"), rows...)), "more than 10000 partitions", "`flush.rows`")
	for range 2 {
		m.write(m.shape("id INT", "truncate(100, id)"), rows...)
	}
	m.holds(rows...)
	files, err := m.load().LiveRows(t.Context())
	if laketest.Must(t, err); len(files.Data) != 202 || len(files.Deletes) != 101 {
		t.Errorf("two batches of 101 partitions have written %d data files and %d delete files", len(files.Data), len(files.Deletes))
	}
}

func TestMirrorSnapshotsHaveTheOperationsThatJavaValidatesBy(t *testing.T) {
	m := newMirrored(t)
	table := m.shape("id INT")
	truncation := func() *cdc.Changes {
		changes := m.changes(table, `{}`)
		changes.Kinds[0] = cdc.Truncate
		return changes
	}
	for i, step := range []struct {
		changes *cdc.Changes
		want    string
	}{
		{m.changes(table, `{"id":1}`, `{"id":2}`), "append"}, {m.changes(table, `{"id":1}`), "overwrite"},
		{m.changes(table, `-{"id":1}`), "delete"}, {m.changes(table, `-{"id":1}`), "append"}, {truncation(), "delete"},
	} {
		before := int64(0)
		if i > 0 {
			before = m.load().CurrentSnapshotID()
		}
		laketest.Must(t, laketest.Prepare(t, m.sink, step.changes))
		now := m.load()
		summary := now.IcebergMetadata().CurrentSnapshot().Summary
		if string(summary.Operation) != step.want || now.CurrentSnapshotID() == before || summary.Properties["sidereal.marks"] != now.Property("sidereal.marks") {
			t.Errorf("step %d: want a new snapshot of %s with the marks, got %v", i, step.want, summary)
		}
	}
}
