package scan_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"sidereal/cdc"
	"sidereal/internal/encode"
	"sidereal/internal/interop/laketest"
	"sidereal/internal/scan"
	"sidereal/lakehouse"
)

// rig is a lake in a folder, and a job that reads it.
type rig struct {
	*testing.T
	laketest.Identities
	config scan.LakeConfig
	sink   cdc.Sink
	state  string
	table  *cdc.Table
	next   int64
}

func newRig(t *testing.T, columns string) *rig {
	r := &rig{T: t, state: t.TempDir(), table: laketest.Shape(t, columns)}
	r.config = scan.LakeConfig{Config: lakehouse.Config{URL: t.TempDir()}, Database: laketest.Database, Table: "orders"}
	r.sink = laketest.Sink(t, laketest.Open(t, r.config.Config))
	t.Cleanup(func() { _ = r.sink.Close() })
	return r
}

func (*rig) ID() string { return "log" }
func (*rig) Share(_ context.Context, topic []*cdc.Partition) ([]*cdc.Partition, error) {
	return topic, nil
}

func (r *rig) store(kind cdc.Kind, rows ...string) {
	changes := laketest.Inserts(r.table, r.next, laketest.Record(r, r.table, rows...))
	changes.Kinds, r.next = slices.Repeat([]cdc.Kind{kind}, len(rows)), r.next+int64(len(rows))
	laketest.Must(r, laketest.Prepare(r, r.sink, changes))
}

// read returns each change as it is printed, and each bad message's error.
func (r *rig) read(route cdc.Route) (lines []string, err error) {
	table, err := scan.OpenLake(r.Context(), r.config, 0)
	laketest.Must(r, err)
	source := scan.New(table, filepath.Join(r.state, "job.log"), slog.New(slog.DiscardHandler))
	defer source.Close()
	groups, err := source.Discover(r.Context(), r)
	if err != nil {
		return nil, err
	}
	reader, decoder := source.NewReader(), scan.NewDecoder(func(cdc.SourceTable) (cdc.Route, error) { return route, nil })
	defer reader.Close()
	for _, partition := range slices.Concat(groups...) {
		start, _, _ := source.Bounds(r.Context(), partition)
		laketest.Must(r, reader.Add(r.Context(), cdc.Range{Partition: partition, After: start}))
	}
	for {
		message, err := reader.Next(r.Context(), nil)
		if err == nil {
			err = decoder.Decode(message)
		}
		if bad, is := errors.AsType[*cdc.MessageError](err); is {
			lines = append(lines, bad.Error())
		} else if errors.Is(err, io.EOF) {
			return lines, nil
		} else if err != nil {
			return lines, err
		}
		for _, changes := range decoder.Flush() {
			for row := range changes.Kinds {
				lines = append(lines, string(encode.Printed(changes)(nil, row)))
			}
		}
	}
}

// wants takes a part of each line.
func (r *rig) wants(route cdc.Route, parts ...string) {
	r.Helper()
	lines, err := r.read(route)
	laketest.Must(r, err)
	if !slices.EqualFunc(lines, parts, strings.Contains) {
		r.Errorf("got\n%s\nwant\n%s", strings.Join(lines, "\n"), strings.Join(parts, "\n"))
	}
}

func (r *rig) declared(columns string) cdc.Route {
	return cdc.Route{Columns: laketest.Shape(r, columns).Columns}
}

func TestADeclaredTypeTakesOnlyWhatItHoldsExactly(t *testing.T) {
	r := newRig(t, "id BIGINT, n DECIMAL(9,3), at TIMESTAMP(6), parts ARRAY<ROW<a BIGINT, b STRING>>, v STRING")
	r.store(cdc.Insert, `{"id":1,"n":"1.5","at":"2024-01-01T00:00:00.25","parts":[{"a":7,"b":"x"}],"v":"a"}`, `{"id":128,"v":"b"}`, `{"id":3,"n":"1.555","v":"c"}`,
		`{"id":4,"n":"1000","v":"d"}`, `{"id":5,"at":"2024-01-01T00:00:00.0001","v":"e"}`, `{"id":6,"parts":[null,{"a":40000}],"v":"f"}`, `{"id":7}`, `{"id":8,"n":"-2","v":"h"}`)
	r.wants(r.declared("V STRING NOT NULL, id TINYINT, n DECIMAL(4,2), at TIMESTAMP(3), parts ARRAY<ROW<a SMALLINT>>"),
		"+I[a, 1, 1.50, 2024-01-01T00:00:00.250, [+I[7]]]", `orders, row 2, column "id": value 128 does not fit TINYINT`, `row 3, column "n"`, `row 4, column "n"`,
		`row 5, column "at"`, `row 6, column "parts"`, `row 7, column "V": the value is NULL`, "+I[h, 8, -2.00, null, null]")
	for columns, want := range map[string]string{"id BIGINT, w STRING": "has no column w", "id BIGINT, v INT": "has v as STRING", "v STRING": "the key needs it"} {
		_, err := r.read(r.declared(columns))
		laketest.WantSetup(t, err, want)
	}
}

func TestARuleShapesAChangelog(t *testing.T) {
	r := newRig(t, "id INT, v STRING, secret STRING")
	r.config.Table = "orders_changelog"
	r.store(cdc.Insert, `{"id":1,"v":"a","secret":"s"}`)
	r.store(cdc.UpdateAfter, `{"id":1,"v":"b"}`)
	r.store(cdc.Delete, `{"id":1}`)
	r.store(cdc.Truncate, `{}`)
	route := cdc.Route{
		Excludes: func(column string) bool { return column == "secret" }, Policy: cdc.Policy{Renames: map[string]string{"v": "w"}},
		Metadata: []cdc.MetadataColumn{{Name: "p", Field: "partition"}, {Name: "at", Field: "message_id"}}, OnTruncate: cdc.Apply,
	}
	r.wants(route, "+I[1, a, 2, 7:0:0]", "+U[1, b, 2, 7:1:0]", "-D[1, null, 2, 7:2:0]", "-T[]")
	route.Key, route.OnTruncate = []string{"w"}, cdc.Ignore
	r.wants(route, "+I[1, a", "orders-partition-2, message 7:1:0: the update has no old row", "the key has no value")
	if _, err := r.read(cdc.Route{OnTruncate: cdc.Stop}); err == nil || !strings.Contains(err.Error(), "is a truncation") {
		t.Error(err)
	}
}

func TestATableOfAnotherWriterGivesItsRows(t *testing.T) {
	r := newRig(t, "id INT, v STRING")
	table, err := laketest.Open(t, r.config.Config).Draft(laketest.Database, "orders", r.table.Columns)
	laketest.Must(t, err)
	table, err = table.Stage(t.Context())
	laketest.Must(t, err)
	table, err = table.Commit(t.Context(), lakehouse.Change{Columns: r.table.Columns})
	laketest.Must(t, err)
	r.wants(cdc.Route{})

	_, err = table.Commit(t.Context(), lakehouse.Change{Columns: r.table.Columns, Rows: func(yield func(arrow.RecordBatch, error) bool) {
		yield(laketest.Record(t, r.table, `{"v":"a"}`, `{"v":"a"}`), nil)
	}})
	laketest.Must(t, err)
	r.state, r.Identities = t.TempDir(), laketest.Identities{}
	r.wants(cdc.Route{}, "+I[null, a]", "+I[null, a]")
}

func TestRowsThatAreMarkedAsDeletedAreLeftOut(t *testing.T) {
	r := newRig(t, "id INT")
	r.table.Deletes = cdc.SoftDeletes
	r.store(cdc.Insert, `{"id":1}`, `{"id":2}`)
	r.store(cdc.Delete, `{"id":1}`)
	r.wants(cdc.Route{}, "+I[2]")
}

func TestAJobNeverGoesOnInAnotherVersion(t *testing.T) {
	r := newRig(t, "id INT")
	r.store(cdc.Insert, `{"id":1}`)
	r.wants(cdc.Route{}, "+I[1]")
	r.store(cdc.Insert, `{"id":2}`)
	r.wants(cdc.Route{}, "+I[1]")

	laketest.Must(t, os.RemoveAll(filepath.Join(r.config.URL, laketest.Database)))
	r.sink = laketest.Sink(t, laketest.Open(t, r.config.Config))
	r.store(cdc.Insert, `{"id":3}`)
	_, err := r.read(cdc.Route{})
	laketest.WantSetup(t, err, "is another one by now", "to read the table anew")

	laketest.Must(t, os.Remove(filepath.Join(r.state, "job.pin")))
	if lines, err := r.read(cdc.Route{}); err == nil {
		t.Error("without its pin, the job read", lines)
	}
}
