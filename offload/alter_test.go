package offload_test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/interop/laketest"
	"sidereal/internal/recast"
	"sidereal/internal/secret"
	"sidereal/internal/testbed/faultproxy"
	"sidereal/lakehouse"
)

// lake is a directory that is written by a new sink each time, as after a restart.
type lake struct {
	t         *testing.T
	root      string
	warehouse *lakehouse.Warehouse
}

func newLake(t *testing.T) lake {
	root := t.TempDir()
	return lake{t, root, laketest.Open(t, lakehouse.Config{URL: root})}
}

func (l lake) prepare(changes *cdc.Changes) error {
	return laketest.Prepare(l.t, changelogSink(l.t, l.warehouse), changes)
}

func (l lake) store(changes *cdc.Changes) {
	l.t.Helper()
	laketest.Must(l.t, l.prepare(changes))
}

func (l lake) rows(columns string) []string {
	l.t.Helper()
	return laketest.Scan(l.t, l.warehouse, ordersChangelog, lakehouse.ScanOptions{Columns: strings.Split(columns, ",")})
}

func (l lake) describe() *cdc.Table {
	table, err := changelogSink(l.t, l.warehouse).Describe(l.t.Context(), "orders")
	laketest.Must(l.t, err)
	return table
}

// summaries returns those of a version's snapshots.
func (l lake) summaries(version int) (summaries []map[string]string) {
	text, err := os.ReadFile(fmt.Sprintf("%s/%s/%s/metadata/v%d.metadata.json", l.root, laketest.Database, ordersChangelog, version))
	laketest.Must(l.t, err)
	var metadata struct {
		Snapshots []struct{ Summary map[string]string }
	}
	laketest.Must(l.t, json.Unmarshal(text, &metadata))
	for _, s := range metadata.Snapshots {
		summaries = append(summaries, s.Summary)
	}
	return summaries
}

func inserts(t *testing.T, shape *cdc.Table, entry int64, rows ...string) *cdc.Changes {
	return laketest.Inserts(shape, entry, laketest.Record(t, shape, rows...))
}

func TestDescribe(t *testing.T) {
	lake := newLake(t)
	wantEqual(t, lake.describe(), (*cdc.Table)(nil))
	wantEqual(t, filesUnder(t, lake.root), []string(nil))
	shape := laketest.Shape(t, "a TIME(3), b MAP<STRING, ROW<c LARGEINT>>, d VARCHAR(4)")
	shape.Key = []int{2, 0}
	lake.store(inserts(t, shape, 0, `{"a":1,"d":""}`))
	wantEqual(t, lake.describe(), shape)
}

func TestTableWithoutTheColumnsOfPartialRowsGetsThem(t *testing.T) {
	lake := newLake(t)
	draft, err := lake.warehouse.Draft(laketest.Database, ordersChangelog, laketest.Shape(t, "id BIGINT, _cdc_kind STRING").Columns)
	laketest.Must(t, err)
	_, err = draft.Commit(t.Context(), lakehouse.Change{Properties: map[string]string{
		"sidereal.changelog-format": "1", "sidereal.key": "[]", "sidereal.marks": "[]", "sidereal.segments": "[]",
	}})
	laketest.Must(t, err)
	lake.store(move(t, laketest.Shape(t, "id BIGINT, body STRING"), 0, `{"id":1}`, `{"id":2}`, 1))
	wantEqual(t, lake.rows("_cdc_unchanged"), []string{`{"_cdc_unchanged":null}`, `{"_cdc_unchanged":["body"]}`})
}

func TestOldValuesAreCarriedOver(t *testing.T) {
	lake := newLake(t)
	narrow := laketest.Shape(t, "id INT, price DECIMAL(4,2), seen DATE, r ROW<a FLOAT>")
	wide := laketest.Shape(t, "id STRING, price DECIMAL(4,3), seen TIMESTAMP(3), r ROW<b ARRAY<INT>, A DOUBLE>")
	lake.store(inserts(t, narrow, 0, `{"id":1,"price":"-99.99","seen":"2024-02-29","r":{"a":0.5}}`))
	lake.store(inserts(t, narrow, 1, `{"id":2}`))
	lake.store(inserts(t, wide, 2, `{"id":"c","price":"0.001","seen":1000,"r":{"b":[1],"A":0.1}}`))
	lake.store(inserts(t, narrow, 2, `{"id":3}`, `{"id":4,"price":"1.50","seen":"1970-01-02","r":{}}`))
	wantEqual(t, lake.describe(), laketest.Shape(t, "id STRING, price DECIMAL(5,3), seen TIMESTAMP(3), r ROW<a DOUBLE, b ARRAY<INT>>"))
	wantEqual(t, lake.rows("id,price,seen,r"), []string{
		`{"id":"1","price":"-99.990","seen":"2024-02-29 00:00:00.000000","r":{"a":0.5,"b":null}}`,
		`{"id":"2","price":null,"seen":null,"r":null}`,
		`{"id":"c","price":"0.001","seen":"1970-01-01 00:00:00.001000","r":{"a":0.1,"b":[1]}}`,
		`{"id":"4","price":"1.500","seen":"1970-01-02 00:00:00.000000","r":{"a":null,"b":null}}`,
	})

	// The rewrite and the new rows are one version, and each snapshot has the marks of its own rows.
	var got []string
	summaries := lake.summaries(3)
	for _, s := range summaries {
		got = append(got, fmt.Sprintf("%s -%s %s/%s", s["operation"], s["deleted-data-files"], s["total-records"], s["total-data-files"]))
	}
	wantEqual(t, got, []string{"append - 1/1", "append - 2/2", "replace -2 2/1", "append - 3/2"})
	wantEqual(t, summaries[2]["sidereal.marks"], summaries[1]["sidereal.marks"])
}

func TestRandomWideningKeepsEveryValue(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 6 {
		lake := newLake(t)
		shapes := [2]*cdc.Table{{Name: "orders"}, {Name: "orders"}}
		var (
			wide    []cdc.Column
			names   []string
			columns [4][]arrow.Array // of each shape, and then the same in the wide types
		)
		const rows = 20
		for len(wide) < 20 {
			old := laketest.RandomType(random)
			types := [2]cdc.Type{old, laketest.RandomRelative(random, old)}
			both, ok := cdc.Widen(types[0], types[1])
			if !ok {
				continue
			}
			var (
				values [4]arrow.Array
				errs   [2]error
			)
			for i, from := range types {
				values[i] = laketest.RandomColumn(random, from, rows, 0.2)
				values[2+i], errs[i] = recast.Column(values[i], from, both)
			}
			if errors.Join(errs[:]...) != nil {
				continue
			}
			name := fmt.Sprint("c", len(wide))
			wide, names = append(wide, cdc.Column{Name: name, Type: both}), append(names, name)
			for i, shape := range shapes {
				shape.Columns = append(shape.Columns, cdc.Column{Name: name, Type: types[i]})
				columns[i], columns[2+i] = append(columns[i], values[i]), append(columns[2+i], values[2+i])
			}
		}
		var want []string
		for step, i := range []int{0, 1, 0} {
			lake.store(laketest.Inserts(shapes[i], int64(step*rows), array.NewRecordBatch(shapes[i].ArrowSchema(), columns[i], rows)))
			want = append(want, laketest.Lines(wide, array.NewRecordBatch((&cdc.Table{Columns: wide}).ArrowSchema(), columns[2+i], rows))...)
		}
		wantEqual(t, lake.describe().Columns, wide)
		wantEqual(t, lake.rows(strings.Join(names, ",")), want)
	}
}

func TestValuesThatDoNotFit(t *testing.T) {
	integers, floats := laketest.Shape(t, "id INT, n BIGINT"), laketest.Shape(t, "id INT, n DOUBLE")
	const odd = `{"id":1,"n":9007199254740993}`

	lake := newLake(t)
	lake.store(inserts(t, integers, 0, odd))
	files := filesUnder(t, lake.root)
	laketest.WantSetup(t, lake.prepare(inserts(t, floats, 1, `{"id":2,"n":0.5}`)), "shop.orders_changelog", `column "n"`, "9007199254740993", "`types`", "`name`")
	wantEqual(t, filesUnder(t, lake.root), files)
	lake.store(inserts(t, laketest.Shape(t, "id INT, n STRING"), 1, `{"id":2,"n":"0.5"}`))
	wantEqual(t, lake.rows("n"), []string{`{"n":"9007199254740993"}`, `{"n":"0.5"}`})

	lake = newLake(t)
	lake.store(inserts(t, floats, 0, `{"id":0,"n":0.5}`))
	blamed, ok := errors.AsType[*cdc.MessageError](lake.prepare(inserts(t, integers, 0, odd, `{"id":1,"n":1}`, odd)))
	if !ok || blamed.Position.Entry != 2 || blamed.Column != "n" || !strings.Contains(blamed.Error(), "`types`") {
		t.Fatalf("want entry 2 blamed, got %v", blamed)
	}
	wantEqual(t, lake.rows("n"), []string{`{"n":0.5}`})
}

func TestRewriteOfALargeTableKeepsItsOrder(t *testing.T) {
	lake := newLake(t)
	sink, random := changelogSink(t, lake.warehouse), rand.NewChaCha8([32]byte{})
	const commits = 40
	for id := range int64(commits) {
		blob := make([]byte, 1)
		if id%4 == 0 && id < 18 {
			blob = make([]byte, 2<<20)
		}
		_, _ = random.Read(blob)
		shape := laketest.Shape(t, fmt.Sprintf("id INT, blob BYTES, n DECIMAL(5,%d)", id/18))
		row := fmt.Sprintf(`{"id":%d,"n":"%[1]d","blob":"%s"}`, id, base64.StdEncoding.EncodeToString(blob))
		laketest.Must(t, laketest.Prepare(t, sink, inserts(t, shape, id, row)))
		wantEqual(t, laketest.IDs(t, lake.warehouse, ordersChangelog, "n = id"), span(0, id+1))
	}
	if rewrite := lake.summaries(commits)[18]; rewrite["operation"] != "replace" || rewrite["added-data-files"] == "1" {
		t.Fatalf("want a rewrite into several files, got %v", rewrite)
	}
}

func TestRewriteCutOffAtEachStep(t *testing.T) {
	config := laketest.S3(t)
	base := config.URL
	narrow, wide := laketest.Shape(t, "id INT, n INT"), laketest.Shape(t, "id INT, n DECIMAL(5,1)")
	// Each request in turn is the last to arrive, and loses its reply.
	for steps := int64(1); ; steps += 2 {
		config.URL = fmt.Sprint(base, steps)
		var left atomic.Int64
		left.Store(1 << 30)
		victim := changelogSink(t, behindProxy(t, config, func(faultproxy.Request) faultproxy.Verdict {
			if left.Add(-1) < 0 {
				return faultproxy.Cut
			}
			return faultproxy.Forward
		}))
		lake := lake{t: t, warehouse: laketest.Open(t, config)}
		lake.store(inserts(t, narrow, 0, `{"n":1}`))
		left.Store(steps)
		changes := inserts(t, wide, 1, `{"n":"2.5"}`)
		err := laketest.Prepare(t, victim, changes)
		if err != nil && !fault.IsPassing(err) {
			t.Fatalf("after %d steps: want a passing error, got %v", steps, err)
		}
		want := []string{`{"n":"1.0"}`, `{"n":"2.5"}`}
		if got := lake.rows("n"); !slices.Equal(got, []string{`{"n":1}`}) {
			wantEqual(t, got, want)
		}
		lake.store(changes)
		wantEqual(t, lake.rows("n"), want)
		if err == nil {
			return
		}
	}
}

func TestRewriteThatLosesARaceKeepsTheWinnersRows(t *testing.T) {
	config := laketest.S3(t)
	lake := lake{t: t, warehouse: laketest.Open(t, config)}
	narrow := laketest.Shape(t, "id INT")
	lake.store(inserts(t, narrow, 0, `{"id":0}`))
	rival, overtaking := changelogSink(t, lake.warehouse), &cdc.Batch{Tables: []*cdc.Changes{inserts(t, narrow, 1, `{"id":1}`)}}
	var raced atomic.Bool
	loser := changelogSink(t, behindProxy(t, config, func(r faultproxy.Request) faultproxy.Verdict {
		if strings.HasSuffix(r.Path, "-m0.avro") && !raced.Swap(true) {
			if _, err := rival.Prepare(t.Context(), overtaking); err != nil {
				t.Error(err)
			}
		}
		return faultproxy.Forward
	}))
	laketest.Must(t, laketest.Prepare(t, loser, inserts(t, laketest.Shape(t, "id STRING"), 2, `{"id":"two"}`)))
	// The rival still knows the table as it was before the rewrite.
	laketest.Must(t, laketest.Prepare(t, rival, inserts(t, narrow, 3, `{"id":3}`)))
	wantEqual(t, lake.rows("id"), []string{`{"id":"0"}`, `{"id":"1"}`, `{"id":"two"}`, `{"id":"3"}`})
}

func TestRenames(t *testing.T) {
	for name, c := range map[string]struct {
		renames           map[string]string
		drop, source, all string
		want              string
	}{
		"in any letter case":    {map[string]string{"A": "X"}, "", "x INT, b INT", "x,b", `{"x":1,"b":2}`},
		"with a wider type":     {map[string]string{"a": "x"}, "", "x STRING", "x,b", `{"x":"1","b":2}`},
		"twice":                 {map[string]string{"a": "m", "m": "x"}, "", "x INT", "x,b", `{"x":1,"b":2}`},
		"into a freed name":     {map[string]string{"a": "b", "b": "c"}, "", "b INT, c INT", "b,c", `{"b":1,"c":2}`},
		"though seen as a drop": {map[string]string{"a": "x"}, "a", "x INT", "x,b", `{"x":1,"b":2}`},
		"not onto a column":     {map[string]string{"a": "b"}, "", "b INT", "a,b", `{"a":1,"b":2}`},
		"not before the source": {map[string]string{"a": "x"}, "", "a INT", "a,b", `{"a":1,"b":2}`},
		"not in a circle":       {map[string]string{"x": "y", "y": "x"}, "", "x INT", "a,b,x", `{"a":1,"b":2,"x":null}`},
		"not the sink's own":    {map[string]string{"_cdc_kind": "x"}, "_cdc_kind", "x STRING", "a,b,x", `{"a":1,"b":2,"x":null}`},
	} {
		t.Run(name, func(t *testing.T) {
			lake := newLake(t)
			lake.store(inserts(t, laketest.Shape(t, "a INT, b INT"), 0, `{"a":1,"b":2}`))
			source := laketest.Shape(t, c.source)
			source.Renames = c.renames
			for entry := range int64(2) {
				changes := inserts(t, source, 1+entry, `{}`)
				changes.Drops = []cdc.Drop{{Column: c.drop, Origin: changes.Origins[0]}}
				lake.store(changes)
				var names []string
				for _, column := range lake.describe().Columns {
					names = append(names, column.Name)
				}
				wantEqual(t, strings.Join(names, ","), c.all)
				wantEqual(t, lake.rows(c.all)[0], c.want)
			}
			rewrote := slices.ContainsFunc(lake.summaries(3), func(s map[string]string) bool { return s["operation"] == "replace" })
			wantEqual(t, rewrote, name == "with a wider type")
		})
	}
}

func TestDropsAreNotRepeated(t *testing.T) {
	lake := newLake(t)
	lake.store(inserts(t, laketest.Shape(t, "id BIGINT, note STRING"), 0, `{"id":0,"note":"old"}`))
	without := entries(t, 1, 2)
	without.Drops = []cdc.Drop{{Column: "NOTE", Origin: without.Origins[0]}, {Column: "unknown", Origin: without.Origins[0]}}
	lake.store(without)
	wantEqual(t, lake.describe(), orders)

	again := laketest.Shape(t, "id BIGINT, note DATE")
	lake.store(inserts(t, again, 2, `{"id":2,"note":"2024-02-29"}`))
	replay := inserts(t, again, 1, `{"id":1}`, `{"id":2,"note":"2024-02-29"}`, `{"id":3}`)
	replay.Drops = without.Drops
	lake.store(replay)
	wantEqual(t, lake.rows("note"), []string{`{"note":null}`, `{"note":null}`, `{"note":"2024-02-29"}`, `{"note":null}`})

	atOnce := inserts(t, again, 4, `{"id":4,"note":"2025-01-01"}`)
	atOnce.Drops = []cdc.Drop{{Column: "note", Origin: atOnce.Origins[0]}}
	lake.store(atOnce)
	wantEqual(t, laketest.IDs(t, lake.warehouse, ordersChangelog, "note IS NOT NULL"), []int64{4})
}

func TestValuesThatDoNotFitAreRedacted(t *testing.T) {
	secret.RedactValues(true)
	defer secret.RedactValues(false)
	integers, floats := laketest.Shape(t, "id INT, n BIGINT"), laketest.Shape(t, "id INT, n DOUBLE")
	odd, half := inserts(t, integers, 0, `{"id":1,"n":9007199254740993}`), inserts(t, floats, 0, `{"id":2,"n":0.5}`)
	for _, order := range [][2]*cdc.Changes{{odd, half}, {half, odd}} {
		lake := newLake(t)
		order[0].Origins[0].Position.Entry, order[1].Origins[0].Position.Entry = 0, 1
		lake.store(order[0])
		if err := lake.prepare(order[1]); err == nil || strings.Contains(err.Error(), "9007") || !strings.Contains(err.Error(), "value [redacted] does not fit") {
			t.Errorf("got %v", err)
		}
	}
}
