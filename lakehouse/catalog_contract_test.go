package lakehouse_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/interop/laketest"
	"sidereal/internal/survey"
	"sidereal/internal/testbed/faultproxy"
	"sidereal/lakehouse"
	"sidereal/offload"
)

func TestCatalogsCreateATableWithItsFirstRows(t *testing.T) {
	onEachCatalog(t, func(t *testing.T, c catalogUnderTest) {
		warehouse := laketest.Open(t, c.Config)
		laketest.Must(t, warehouse.CheckWritable(t.Context(), laketest.Database))
		first, err := newest(t, warehouse)
		laketest.Must(t, err)
		rival, err := newest(t, warehouse)
		laketest.Must(t, err)
		if _, err := warehouse.Load(t.Context(), laketest.Database, numbers.Name); !errors.Is(err, lakehouse.ErrNoTable) {
			t.Fatal("a staged table exists:", err)
		}
		change := appendOf(numbers, number(t, 1))
		change.Properties = map[string]string{"sidereal.owner": "winner"}
		first, err = first.Commit(t.Context(), change)
		laketest.Must(t, err)
		wantConflict(t, rival)
		_, err = first.Commit(t.Context(), appendOf(numbers, number(t, 2)))
		laketest.Must(t, err)
		wantConflict(t, first)

		loaded, err := newest(t, laketest.Open(t, c.Config))
		laketest.Must(t, err)
		wantEqual(t, []string{loaded.UUID(), loaded.Property("sidereal.owner"), loaded.Property("sidereal.placeholder")}, []string{first.UUID(), "winner", ""})
		wantEqual(t, laketest.IDs(t, warehouse, numbers.Name, ""), []int64{1, 2})
		if c.java != nil {
			wantEqual(t, len(c.java.load().Metadata.Snapshots), 2)
		}
	})
}

func TestCatalogsKeepWhatTheyAcknowledge(t *testing.T) {
	onEachCatalog(t, func(t *testing.T, c catalogUnderTest) {
		const rounds, writers = 5, 4
		var acknowledged []int64
		warehouse := laketest.Open(t, c.Config)
		for round := range rounds { // the first is a race to create the table
			var racing sync.WaitGroup
			bases, results := make([]*lakehouse.Table, writers), make([]error, writers)
			for i := range bases {
				racing.Go(func() {
					if bases[i], results[i] = newest(t, warehouse); fault.IsPassing(results[i]) { // JdbcCatalog answers some lost races with a 500
						bases[i], results[i] = newest(t, warehouse)
					}
				})
			}
			racing.Wait()
			laketest.Must(t, errors.Join(results...))
			for i, base := range bases {
				change := appendOf(numbers, number(t, int64(round*writers+i)))
				racing.Go(func() { _, results[i] = base.Commit(t.Context(), change) })
			}
			racing.Wait()
			for i, err := range results {
				if err == nil {
					acknowledged = append(acknowledged, int64(round*writers+i))
				} else if !errors.Is(err, lakehouse.ErrConflict) && !fault.IsPassing(err) {
					t.Fatal(err)
				}
			}
			wantEqual(t, len(acknowledged), round+1)
		}
		wantEqual(t, laketest.IDs(t, warehouse, numbers.Name, ""), acknowledged)
	})
}

func TestCatalogsKeepFieldIDsThroughSchemaChanges(t *testing.T) {
	onEachCatalog(t, func(t *testing.T, c catalogUnderTest) {
		warehouse, shape := laketest.Open(t, c.Config), laketest.Specimen
		record := laketest.Record(t, shape, laketest.SpecimenRows...)
		table, err := warehouse.Draft(laketest.Database, shape.Name, shape.Columns)
		laketest.Must(t, err)
		table, err = table.Stage(t.Context())
		laketest.Must(t, err)
		extra := []cdc.Column{{Name: "extra", Type: cdc.Type{ID: cdc.BigInt}}}
		// The third change leads back to the first schema, and the fourth must not take the dropped column's id.
		for _, change := range []lakehouse.Change{appendOf(shape, record), {Columns: extra}, {Drops: []string{"extra"}}, {Columns: extra}, {Drops: []string{"extra"}}} {
			stale := table
			table, err = table.Commit(t.Context(), change)
			laketest.Must(t, err)
			if _, err := stale.Commit(t.Context(), appendOf(shape, record)); !errors.Is(err, lakehouse.ErrConflict) {
				t.Fatal("want a conflict, got", err)
			}
		}
		wantEqual(t, laketest.Scan(t, warehouse, shape.Name, lakehouse.ScanOptions{}), laketest.Lines(shape.Columns, record))
	})
}

func TestCatalogsListTheirTables(t *testing.T) {
	onEachCatalog(t, func(t *testing.T, c catalogUnderTest) {
		warehouse, names := laketest.Open(t, c.Config), []string{"a", "b", "c"}
		if c.Catalog.Glue == nil {
			names = []string{"A+b c", "a%2Fb?x=1#y;z", "süß.1"}
		}
		listed, err := warehouse.Tables(t.Context(), laketest.Database)
		laketest.Must(t, err)
		wantEqual(t, listed, []string{})
		for i, name := range names {
			table, err := warehouse.Draft(laketest.Database, name, numbers.Columns)
			laketest.Must(t, err)
			table, err = table.Stage(t.Context())
			laketest.Must(t, err)
			_, err = table.Commit(t.Context(), appendOf(numbers, number(t, int64(i))))
			laketest.Must(t, err)
			wantEqual(t, laketest.IDs(t, warehouse, name, ""), []int64{int64(i)})
		}
		listed, err = warehouse.Tables(t.Context(), laketest.Database)
		laketest.Must(t, err)
		wantEqual(t, listed, names)
		listed, err = warehouse.Databases(t.Context())
		laketest.Must(t, err)
		wantEqual(t, listed, []string{laketest.Database})
	})
}

// Each request of two batches is failed in turn, before and after the catalog has acted on it.
func TestCatalogsStoreABatchOnceWhicheverRequestFails(t *testing.T) {
	onEachService(t, func(t *testing.T, c catalogUnderTest) {
		var address *string
		if c.Catalog.REST != nil {
			address = &c.Catalog.REST.URI
		} else {
			address = &c.Catalog.Glue.Endpoint
		}
		var countdown atomic.Int64
		verdicts := []faultproxy.Verdict{faultproxy.Cut, faultproxy.InternalError, faultproxy.Halve}
		var faults atomic.Int64
		proxy, err := faultproxy.HTTP(*address, func(faultproxy.Request) faultproxy.Verdict {
			if countdown.Add(-1) == 0 {
				return verdicts[int(faults.Add(1))%len(verdicts)]
			}
			return faultproxy.Forward
		})
		laketest.Must(t, err)
		t.Cleanup(proxy.Close)
		*address = proxy.URL()
		warehouse := laketest.Open(t, c.Config)
		sink := offload.NewSink(warehouse, offload.Config{Database: laketest.Database, NoMirror: true})
		laketest.Must(t, sink.Open(t.Context(), nil, new(laketest.Identities)))
		for step := int64(1); countdown.Load() <= 0; step++ {
			shape := &cdc.Table{Name: fmt.Sprint("t", step), Columns: numbers.Columns}
			countdown.Store(step)
			for id := range int64(2) {
				if err := laketest.Prepare(t, sink, laketest.Inserts(shape, id, number(t, id))); fault.IsPassing(err) {
					laketest.Must(t, laketest.Prepare(t, sink, laketest.Inserts(shape, id, number(t, id))))
				} else {
					laketest.Must(t, err)
				}
			}
			left := countdown.Swap(0)
			wantEqual(t, laketest.IDs(t, warehouse, shape.Name+"_changelog", ""), []int64{0, 1})
			countdown.Store(left)
		}
		if faults.Load() < 10 {
			t.Fatal("faults:", faults.Load())
		}
	})
}

func TestCatalogsCarryAMirrorThroughUpkeep(t *testing.T) {
	onEachCatalog(t, func(t *testing.T, c catalogUnderTest) {
		warehouse, shape := laketest.Open(t, c.Config), laketest.Shape(t, "id BIGINT, part BIGINT, v BIGINT")
		shape.PartitionBy = []string{"part"}
		sink, latest := laketest.Sink(t, warehouse), map[int]string{}
		write := func(from, to int) {
			for v := from; v < to; v++ {
				latest[v%3] = fmt.Sprintf(`{"id":%d,"part":%d,"v":%d}`, v%3, v%2, v)
				laketest.Must(t, laketest.Prepare(t, sink, laketest.Inserts(shape, int64(v), laketest.Record(t, shape, latest[v%3]))))
			}
		}
		write(0, 8)
		policy := lakehouse.UpkeepPolicy{FileBytes: 1 << 20, Snapshots: 2, History: time.Hour, SafeAge: time.Hour}
		for _, name := range []string{"orders", "orders_changelog"} {
			_, err := offload.Compact(t.Context(), warehouse, laketest.Database, name, policy, false)
			laketest.Must(t, err)
			if c.java != nil {
				var table javaTable
				c.java.send(http.MethodGet, "namespaces/shop/tables/"+name, nil, &table)
				if len(table.Metadata.Snapshots) > 4 {
					t.Fatalf("%s still has %d snapshots", name, len(table.Metadata.Snapshots))
				}
			}
		}
		write(7, 10)
		rows := laketest.Scan(t, warehouse, "orders", lakehouse.ScanOptions{Columns: []string{"id", "part", "v"}})
		slices.Sort(rows)
		wantEqual(t, rows, laketest.Lines(shape.Columns, laketest.Record(t, shape, latest[0], latest[1], latest[2])))
		wantEqual(t, laketest.IDs(t, warehouse, "orders_changelog", ""), []int64{0, 1, 2, 0, 1, 2, 0, 1, 2, 0})
	})
}

func TestServicesNoticeADroppedOrReplacedTable(t *testing.T) {
	onEachService(t, func(t *testing.T, c catalogUnderTest) {
		warehouse := laketest.Open(t, c.Config)
		old := add(t, warehouse, 1)
		_, err := old.Confirm(t.Context())
		laketest.Must(t, err)
		c.java.drop()
		for _, replace := range []func(){func() {}, func() { add(t, warehouse, 2) }} {
			replace()
			wantConflict(t, old)
			if _, err := old.Confirm(t.Context()); !errors.Is(err, lakehouse.ErrConflict) {
				t.Fatal("want a conflict, got", err)
			}
		}
		wantEqual(t, laketest.IDs(t, warehouse, numbers.Name, ""), []int64{2})
	})
}

func TestServicesRefuseACommitAfterAnotherEnginesChange(t *testing.T) {
	id := object{"id": 1, "name": "id", "type": "long", "required": false}
	onEachService(t, func(t *testing.T, c catalogUnderTest) {
		warehouse := laketest.Open(t, c.Config)
		for i, updates := range [][]object{
			{{"action": "add-schema", "schema": object{"type": "struct", "fields": []object{id, {"id": 2, "name": "theirs", "type": "long", "required": false}}}}},
			{{"action": "set-current-schema", "schema-id": 1}},
			{{"action": "add-spec", "spec": object{"spec-id": 1, "fields": []object{{"source-id": 1, "field-id": 1000, "name": "id", "transform": "identity"}}}}},
			{{"action": "set-default-spec", "spec-id": 1}},
		} {
			stale := add(t, warehouse, int64(i))
			c.java.update(updates...)
			wantConflict(t, stale)
		}
		wantEqual(t, laketest.IDs(t, warehouse, numbers.Name, ""), []int64{0, 1, 2, 3})
	})
}

func TestServicesDeleteOldMetadataFiles(t *testing.T) {
	glue, _ := laketest.Glue(t, lakehouse.Config{URL: t.TempDir()})
	for _, config := range []lakehouse.Config{laketest.REST(t, lakehouse.Config{URL: t.TempDir()}), glue} {
		countTo(t, laketest.Open(t, config), 25)
		files, err := filepath.Glob(filepath.Join(config.URL, laketest.Database, "numbers-*", "metadata", "*.metadata.json"))
		laketest.Must(t, err)
		wantEqual(t, len(files), 21)
	}
}

func TestServicesAreProbedWithoutWriting(t *testing.T) {
	glue, _ := laketest.Glue(t, lakehouse.Config{URL: t.TempDir()})
	for _, config := range []lakehouse.Config{laketest.REST(t, lakehouse.Config{URL: t.TempDir()}), glue} {
		warehouse, report := laketest.Open(t, config), &survey.Report{Patience: time.Minute}
		if !warehouse.Probe(t.Context(), report, laketest.Database) || !strings.Contains(fmt.Sprint(report.Findings()), "shop will be created") {
			t.Fatal(report.Findings())
		}
		databases, err := warehouse.Databases(t.Context())
		laketest.Must(t, err)
		files, err := os.ReadDir(config.URL)
		laketest.Must(t, err)
		wantEqual(t, len(databases)+len(files), 0)
	}
}

func TestAnotherCatalogDoesNotStartATableAgain(t *testing.T) {
	for first := range 3 {
		serverless := lakehouse.Config{URL: t.TempDir()}
		glue, _ := laketest.Glue(t, serverless)
		configs := []lakehouse.Config{serverless, laketest.REST(t, serverless), glue}
		add(t, laketest.Open(t, configs[first]), 1)
		for _, other := range slices.Delete(configs, first, first+1) {
			_, err := newest(t, laketest.Open(t, other))
			laketest.WantSetup(t, err, "it belongs to the "+[]string{"serverless", "REST", "Glue"}[first]+" catalog", "docs/catalogs.md")
		}
	}
}

func TestATableMovesByRegistration(t *testing.T) {
	serverless := laketest.S3(t)
	rest := restCatalog(t, serverless)
	glueConfig, server := laketest.Glue(t, serverless)
	glue := catalogUnderTest{glueConfig, openJava(t, "glue:"+server.URL)}
	for _, c := range []catalogUnderTest{rest, glue} {
		c.java.send(http.MethodPost, "namespaces", object{"namespace": []string{laketest.Database}}, nil)
	}
	add(t, laketest.Open(t, serverless), 1)
	running := add(t, laketest.Open(t, serverless), 2)

	rest.java.register(serverless.URL + "/shop/numbers/metadata/v1.metadata.json")
	_, err := newest(t, laketest.Open(t, rest.Config))
	laketest.WantSetup(t, err, "has gone on to version 2")
	rest.java.drop()

	rest.java.register(serverless.URL + "/shop/numbers/metadata/v2.metadata.json")
	wantEqual(t, add(t, laketest.Open(t, rest.Config), 3).UUID(), running.UUID())
	wantConflict(t, running)
	_, err = newest(t, laketest.Open(t, serverless))
	laketest.WantSetup(t, err, "it belongs to the REST catalog")

	file := rest.java.load().File
	rest.java.drop()
	glue.java.register(file)
	add(t, laketest.Open(t, glue.Config), 4)
	_, err = newest(t, laketest.Open(t, rest.Config))
	laketest.WantSetup(t, err, "it belongs to the Glue catalog")
	wantEqual(t, laketest.IDs(t, laketest.Open(t, glue.Config), numbers.Name, ""), []int64{1, 2, 3, 4})
}

func TestAServerlessCommitDuringAMoveIsNotLostSilently(t *testing.T) {
	serverless := lakehouse.Config{URL: t.TempDir()}
	running, rest := add(t, laketest.Open(t, serverless), 1), restCatalog(t, serverless)
	rest.java.send(http.MethodPost, "namespaces", object{"namespace": []string{laketest.Database}}, nil)
	rest.java.register("file://" + metadataFile(serverless.URL, "v1.metadata.json"))
	moved, err := newest(t, laketest.Open(t, rest.Config))
	laketest.Must(t, err)
	_, err = running.Commit(t.Context(), appendOf(numbers, number(t, 2)))
	laketest.Must(t, err)
	_, err = moved.Commit(t.Context(), appendOf(numbers, number(t, 3)))
	laketest.WantSetup(t, err, "has gone on to version 2")
	_, err = newest(t, laketest.Open(t, rest.Config))
	laketest.WantSetup(t, err, "has gone on to version 2")
}
