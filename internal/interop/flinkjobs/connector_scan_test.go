//go:build interop

package flinkjobs

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sidereal/internal/testbed/contract"
	"sidereal/internal/testbed/standin"
)

const scannedRows = 420

// visitSpecimens are the values of a column that nests each kind of container in another.
var visitSpecimens = []string{
	`[{"seen":"2024-02-29","spent":{"tea":"-1234567.89"}},{"seen":null,"spent":{"é":null}}]`,
	`[null,{"seen":"0001-01-01","spent":{}},{"seen":"9999-12-31","spent":null}]`, "[]", "null",
}

// scanRig has the table that testdata/scan/job.sql reads, on three BEs that must be remapped, and the one that it loads.
type scanRig struct {
	*rig
	database string
}

func newScanRig(t *testing.T) *scanRig {
	r := &scanRig{rig: newFlinkRig(t)}
	r.startStarRocks(standin.Options{BEs: 3, AdvertiseElsewhere: true})
	db := contract.Cluster{LoadURL: r.starrocks.LoadURLs()[0], QueryAddr: r.starrocks.QueryAddr(), User: "root", Password: "secret"}.NewDatabase(t)
	var mapping []string
	for advertised, reached := range r.starrocks.ScanAddrMapping() {
		mapping = append(mapping, reached+","+advertised)
	}
	r.database, r.variables["DATABASE"], r.variables["BACKENDS"] = db.Name, db.Name, strings.Join(mapping, ";")

	_, columns := specimenDDL()
	columns = strings.Replace(columns, "`place` JSON", "place STRUCT<zip INT>, visits ARRAY<STRUCT<seen DATE, spent MAP<STRING,DECIMAL(9,2)>>>", 1)
	db.Exec("CREATE TABLE t (" + columns + `) PRIMARY KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 7 PROPERTIES ("replication_num" = "2")`)
	db.Exec("CREATE TABLE copied LIKE t")
	var body strings.Builder
	for id := range scannedRows {
		fmt.Fprintf(&body, `%s,"visits":%s}`, strings.TrimSuffix(specimenRow{id: id}.json(), "}"), visitSpecimens[id%len(visitSpecimens)])
	}
	// The specimens have their documents as text, which a load would store as JSON strings. The connector's sink quotes those again.
	documents := regexp.MustCompile(`"doc":"(?:[^"\\]|\\.)*"`).ReplaceAllStringFunc(body.String(), func(member string) string {
		document, err := strconv.Unquote(strings.TrimPrefix(member, `"doc":`))
		r.must(err)
		return `"doc":` + document
	})
	db.Load(documents, "format: json", "strict_mode: true").Want("Status=Success")
	return r
}

// lakeRows reads both engines' tables in one way.
func (r *scanRig) lakeRows(table string) []row {
	r.must(sharedFlink(r.T).NewSession(r.Context()))
	return r.readInFlink(table).Rows
}

// check holds an engine's run against the table that it read, which no scan is needed to know.
func (r *scanRig) check(engine string) {
	source := r.stored(r.database + ".t")
	var chosen []row
	for _, values := range source {
		var id int
		_, err := fmt.Sscan(values["id"], &id)
		r.must(err)
		note, noted := values["note"]
		if id >= 20 && values["born"] > "1969-12-31" && noted && note != "null" &&
			(values["tiny"] == "127" || strings.HasPrefix(values["price"], "-") || values["flag"] == "") {
			chosen = append(chosen, row{"id": values["id"]})
		}
		for _, left := range []string{"nanos", "instant", "place", "visits"} {
			delete(values, left)
		}
	}
	if len(source) != scannedRows || len(chosen) < 20 {
		r.Fatalf("only %d rows to compare, of which %d are chosen", len(source), len(chosen))
	}
	r.must(difference(engine+"'s copy", source, r.stored(r.database+".copied")))
	var ids []row
	for _, values := range r.lakeRows("shop.chosen") {
		ids = append(ids, row{"id": values["id"]})
	}
	r.must(difference(engine+"'s choice", chosen, ids))

	served := map[int]bool{}
	for _, scan := range r.starrocks.Scans() {
		served[scan.BE] = true
	}
	if len(served) != 3 || r.starrocks.OpenScanners() > 0 {
		r.Errorf("%s has read from the BEs %v, and left %d scanners open", engine, served, r.starrocks.OpenScanners())
	}
}

func TestStarRocksConnectorScansAsSiderealDoes(t *testing.T) {
	flink := newScanRig(t)
	job := flink.testdata("scan/job.sql")
	flink.must(flink.submit(job, "").Await(t.Context()))
	flink.check("Flink")
	if planned := flink.starrocks.PlannedSQL(); !slices.ContainsFunc(planned, func(sql string) bool {
		return strings.Contains(sql, "(born > '1969-12-31')") && !strings.Contains(sql, "`visits`")
	}) {
		t.Errorf("the connector has not pushed both the filter and the projection down: %q", planned)
	}

	sidereal := newScanRig(t)
	sidereal.write("job.sql", job)
	sidereal.sidereal("run", "job.sql")
	sidereal.check("sidereal")
	everything := flink.lakeRows("shop.everything")
	if len(everything) != scannedRows {
		t.Errorf("Flink has read %d rows of %d", len(everything), scannedRows)
	}
	must(t, difference("sidereal's shop.everything", everything, sidereal.lakeRows("shop.everything")))
	must(t, difference("sidereal's shop.chosen", flink.lakeRows("shop.chosen"), sidereal.lakeRows("shop.chosen")))
}
