package flinkjobs

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"sidereal/internal/testbed"
)

// jobSinks name the files of testdata/jobs, each of which fills jobTables.
var (
	jobSinks  = []string{"starrocks", "iceberg"}
	jobTables = []string{"all_orders", "open_orders", "regional_orders", "ledger", "visits", staleTable}
)

// staleTable is where the two differ on purpose: Flink keeps the rows that an update has taken out of the WHERE.
const staleTable = "stale_orders"

// recording is what Flink left in the tables of a job file.
type recording struct {
	// Digest is that of the file and its inputs.
	Digest string
	Tables map[string]recordedTable
}

type recordedTable struct {
	// Types holds Iceberg's type by column. StarRocks' rows are compared as it prints them.
	Types map[string]string
	Rows  []row
}

const recordCommand = "go test -tags interop ./internal/interop/flinkjobs -run TestFlinkGivesTheRecordedRows -record"

func recordingName(sink string) string { return "jobs/" + sink + ".recorded.json" }

// jobRig has the inputs of a job file, and the tables that Flink does not create.
type jobRig struct {
	*rig
	sink, file, digest string
}

func newJobRig(base *rig, sink string) *jobRig {
	r := &jobRig{rig: base, sink: sink}
	r.file = r.testdata("jobs/" + sink + ".sql")
	digest := sha256.New()
	fmt.Fprint(digest, r.file)
	if sink == "starrocks" {
		tables := r.testdata("jobs/starrocks.ddl")
		r.execInStarRocks(tables)
		fmt.Fprint(digest, tables)
	}
	for _, in := range jobInputs() {
		r.createTopic(in.topic, in.partitions)
		r.publish(in.topic, in.messages)
		for _, m := range in.messages {
			fmt.Fprintf(digest, "%v %v %v %v\n", m.Key, m.Payload, m.Properties, m.EventTime.UnixMilli())
		}
	}
	r.digest = fmt.Sprintf("%x", digest.Sum(nil)[:8])
	return r
}

func (r *jobRig) recorded() (recorded recording) {
	r.Helper()
	r.must(json.Unmarshal([]byte(r.testdata(recordingName(r.sink))), &recorded))
	if recorded.Digest != r.digest {
		r.Fatalf("the job or its inputs have changed since Flink's rows were recorded; run\n%s", recordCommand)
	}
	return recorded
}

// runInSidereal runs the file, and compares what read gives of each table with Flink's rows.
func (r *jobRig) runInSidereal(read func(name string, recorded recordedTable) []row) {
	recorded := r.recorded()
	r.write("job.sql", r.file)
	r.sidereal("run", "--until-caught-up", "job.sql")
	for _, name := range jobTables {
		want := recorded.Tables[name].Rows
		if name == staleTable {
			if want = slices.DeleteFunc(slices.Clone(want), hasLeftTheWhere); len(want) == len(recorded.Tables[name].Rows) {
				r.Errorf("Flink has kept no stale row in %s", name)
			}
		}
		if len(want) < 5 {
			r.Errorf("%s has only %d rows to compare", name, len(want))
		}
		if err := difference(name, want, read(name, recorded.Tables[name])); err != nil {
			r.Error(err)
		}
	}
}

// hasLeftTheWhere reports whether the last change of a row of staleTable has another status than new.
func hasLeftTheWhere(stale row) bool {
	var last struct{ After struct{ Status string } }
	for _, m := range slices.Backward(jobInputs()[0].messages) {
		if m.Key == `{"id":`+stale["id"]+`}` {
			_ = json.Unmarshal(m.Payload, &last)
			break
		}
	}
	return last.After.Status != "new"
}

// alike spells times and doubles in one way, be they from Flink's driver or from `lake scan`.
func (r *rig) alike(types map[string]string, rows []row) []row {
	for _, values := range rows {
		for column, text := range values {
			switch types[column] {
			case "double":
				number, err := strconv.ParseFloat(text, 64)
				r.must(err)
				values[column] = fmt.Sprint(number)
			case "timestamp", "timestamptz":
				micros, err := strconv.ParseInt(text, 10, 64)
				moment := time.UnixMicro(micros)
				if err != nil {
					moment, err = time.Parse("2006-01-02T15:04:05", strings.Replace(strings.TrimSuffix(text, "Z"), " ", "T", 1))
					r.must(err)
				}
				values[column] = moment.UTC().Format("2006-01-02 15:04:05.999999")
			}
		}
	}
	return rows
}

func TestJobFilesGiveFlinksRows(t *testing.T) {
	for _, sink := range jobSinks {
		t.Run(sink, func(t *testing.T) {
			t.Parallel()
			r := newJobRig(newRig(t, testbed.Shared(t)), sink)
			r.runInSidereal(func(name string, recorded recordedTable) []row {
				if sink == "starrocks" {
					return r.stored("shop." + name)
				}
				return r.alike(recorded.Types, r.scan("shop."+name))
			})
		})
	}
}
