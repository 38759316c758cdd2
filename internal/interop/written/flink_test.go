//go:build interop

package written

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"sidereal/internal/testbed"
	"sidereal/internal/testbed/engine"
)

var record = flag.Bool("record", false, "write what Flink gives to "+recordingPath)

func TestFlink(t *testing.T) {
	// The shared broker drops a client that is slow to answer, and Flink then reads messages again.
	servers := testbed.OwnBroker(t, "keepAliveIntervalSeconds=300").Servers
	flink, byFlink := engine.StartFlink(t, "-Dfile.encoding=UTF-8"), newRun(t, servers)
	defer flink.Close()
	job, err := flink.Submit(t.Context(), byFlink.job, "")
	must(t, err)
	must(t, job.Await(t.Context()))
	written := byFlink.collect(flink.Log())
	if *record {
		var content bytes.Buffer
		encoder := json.NewEncoder(&content)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", " ")
		must(t, encoder.Encode(written))
		must(t, os.WriteFile(recordingPath, content.Bytes(), 0o644))
	}

	t.Run("still writes the recording", func(t *testing.T) {
		if diff := cmp.Diff(recording(t), written); diff != "" {
			t.Errorf("-recorded +Flink:\n%s", diff)
		}
	})
	t.Run("reads sidereal's topics like its own", func(t *testing.T) {
		bySidereal := newRun(t, servers)
		bySidereal.bySidereal()
		if diff := cmp.Diff(readBack(t, flink, byFlink, written), readBack(t, flink, bySidereal, written)); diff != "" {
			t.Errorf("-from Flink's +from sidereal's:\n%s", diff)
		}
	})
}

// readBack has Flink read topics of each compression, of binary keys, of single messages and of upserts, in one job.
func readBack(t *testing.T, flink engine.FlinkEngine, r *run, written output) (rows []string) {
	const changeRow = "ROW(id, region, note, total, `at`)"
	count := func(topic string) (n int) {
		for name, messages := range written.Partitions {
			if name == topic || strings.HasPrefix(name, topic+"-partition-") {
				n += len(messages)
			}
		}
		return n
	}
	input, err := os.ReadFile("testdata/updates.jsonl")
	must(t, err)
	updates := bytes.Count(input, []byte(`"op":"u"`))
	var selects []string
	total := 0
	for i, read := range []struct {
		table, row string
		changes    int
	}{
		{"json_options", "ROW(id, f, d, n, w, v, ts, z, m, deep)", count("json_options")},
		{"as_avro_3", "ROW(id, l, f, d, n, w, v, dt, tm, ts, z, a, ns, r, m, deep)", count("as_avro_3")},
		{"raw_floats", "ROW(f, d)", count("raw_floats")},
		{"raw_text_5", "ROW(id, v)", count("raw_text_5")},
		{"stamped", "ROW(id, happened, properties['text'], l)", count("stamped")},
		{"debezium_sparse", changeRow, count("debezium")},
		{"upserts_4", changeRow, count("upserts_4") + updates}, // Flink brings back the old rows
	} {
		selects, total = append(selects, fmt.Sprintf("SELECT '%d ' || CAST(%s AS STRING) AS line FROM %s", i, read.row, read.table)), total+read.changes
	}
	must(t, flink.NewSession(t.Context()))
	declarations, _, _ := strings.Cut(r.job, "EXECUTE STATEMENT SET")
	_, err = flink.RunFile(t.Context(), declarations)
	must(t, err)
	result, err := flink.First(t.Context(), total, strings.Join(selects, " UNION ALL "))
	must(t, err)
	for i, row := range result.Rows {
		rows = append(rows, fmt.Sprint(result.Kinds[i], " ", row["line"]))
	}
	if slices.Sort(rows); len(rows) != total {
		t.Fatalf("Flink read %d changes of %d", len(rows), total)
	}
	return rows
}
