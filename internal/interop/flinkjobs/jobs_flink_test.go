//go:build interop

package flinkjobs

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var record = flag.Bool("record", false, "write Flink's rows to testdata, instead of comparing them with it")

func TestFlinkGivesTheRecordedRows(t *testing.T) {
	for _, sink := range jobSinks {
		t.Run(sink, func(t *testing.T) {
			r := newJobRig(newFlinkRig(t), sink)
			got := r.runInFlink()
			if *record {
				r.must(os.WriteFile(filepath.Join("testdata", recordingName(sink)), got.text(), 0o644))
				return
			}
			for name, want := range r.recorded().Tables {
				if err := difference(name, want.Rows, got.Tables[name].Rows); err != nil {
					t.Error(err)
				}
				if !maps.Equal(want.Types, got.Tables[name].Types) {
					t.Errorf("%s has the types %v, want %v", name, got.Tables[name].Types, want.Types)
				}
			}
		})
	}
}

func TestFlinkReadsTheTablesOfAJobFileThatSiderealRan(t *testing.T) {
	r := newJobRig(newFlinkRig(t), "iceberg")
	r.runInSidereal(func(name string, _ recordedTable) []row { return r.readInFlink("shop." + name).Rows })
}

func (r *jobRig) runInFlink() recording {
	job := r.submit(r.file, "")
	for _, in := range jobInputs() {
		r.until(job, func() error { return r.acknowledged(in.topic, in.partitions) })
	}
	_, err := job.Stop(r.Context())
	r.must(err)
	got := recording{Digest: r.digest, Tables: map[string]recordedTable{}}
	for _, name := range jobTables {
		if r.sink == "starrocks" {
			got.Tables[name] = recordedTable{Rows: r.stored("shop." + name)}
		} else {
			got.Tables[name] = r.readInFlink("shop." + name)
		}
	}
	return got
}

// acknowledged fails unless a topic has subscriptions, and none of them a backlog.
func (r *rig) acknowledged(topic string, partitions int) error {
	path := "persistent/" + r.variables["NAMESPACE"] + "/" + topic
	for partition := range max(1, partitions) {
		name := path
		if partitions > 0 {
			name = fmt.Sprintf("%s-partition-%d", path, partition)
		}
		var stats struct {
			Subscriptions map[string]struct{ MsgBacklog int }
		}
		r.must(r.Admin(r.Context(), http.MethodGet, name+"/stats?getPreciseBacklog=true", nil, &stats))
		if len(stats.Subscriptions) == 0 {
			return fmt.Errorf("%s has no subscription", name)
		}
		for subscription, state := range stats.Subscriptions {
			if state.MsgBacklog > 0 {
				return fmt.Errorf("%s has a backlog of %d on %s", subscription, state.MsgBacklog, name)
			}
		}
	}
	return nil
}

// readInFlink reads a table of the warehouse, named with its database.
func (r *rig) readInFlink(table string) recordedTable {
	r.Helper()
	flink := sharedFlink(r.T)
	_, err := flink.RunFile(r.Context(), r.expand(`SET 'execution.runtime-mode' = 'batch';
		SET 'table.exec.iceberg.infer-source-parallelism' = 'false';
		CREATE CATALOG lake WITH ('type' = 'iceberg', 'catalog-type' = 'hadoop', 'warehouse' = '${WAREHOUSE}');`))
	r.must(err)
	result, err := flink.Run(r.Context(), "SELECT * FROM lake."+table)
	r.must(err)
	types := map[string]string{}
	for _, column := range result.Columns {
		types[column.Name] = column.Type
	}
	var lines bytes.Buffer
	for _, values := range result.Rows {
		r.must(json.NewEncoder(&lines).Encode(values))
	}
	return recordedTable{Types: types, Rows: r.alike(types, r.parseRows(lines.Bytes()))}
}

// text is JSON with a row on each line, in an order that does not vary.
func (r recording) text() []byte {
	var tables []string
	for _, name := range jobTables {
		var rows []string
		for _, values := range r.Tables[name].Rows {
			line, _ := json.Marshal(values)
			rows = append(rows, string(line))
		}
		slices.Sort(rows)
		types, _ := json.Marshal(r.Tables[name].Types)
		tables = append(tables, fmt.Sprintf("%q: {\"Types\": %s, \"Rows\": [\n%s\n]}", name, types, strings.Join(rows, ",\n")))
	}
	return fmt.Appendf(nil, "{\"Digest\": %q, \"Tables\": {\n%s\n}}\n", r.Digest, strings.Join(tables, ",\n"))
}
