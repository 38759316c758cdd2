//go:build interop

package sqlfiles

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sidereal/internal/testbed"
	"sidereal/internal/testbed/engine"
)

const events = `{"id":1,"qty":2000000000,"note":"abcdef","buyer":{"name":"é"}}
{"id":2,"qty":-3,"note":"a","buyer":null}
{"id":null,"qty":5,"note":null,"buyer":{"name":"b"}}
`

// job has the folder, and the name of a warehouse in it.
const job = `SET 'execution.runtime-mode' = 'batch';
SET 'table.exec.sink.not-null-enforcer' = 'DROP';
CREATE TEMPORARY TABLE base (id BIGINT, qty INT, twice AS qty + 1) WITH ('connector' = 'filesystem', 'path' = '/nowhere', 'format' = 'json');
CREATE TEMPORARY TABLE events (note STRING, buyer ROW<name STRING>, twice AS qty * 2) WITH ('path' = '%[1]s/events.jsonl')
  LIKE base (OVERWRITING GENERATED);
CREATE TEMPORARY VIEW mixed (n, label) AS
  SELECT qty, 'a' FROM events UNION ALL SELECT id, 'bcd' FROM events UNION ALL SELECT twice, e.buyer.name FROM events e;
CREATE TEMPORARY TABLE widths (id BIGINT NOT NULL, cut VARCHAR(3), padded CHAR(3), missing INT)
  WITH ('connector' = 'iceberg', 'catalog-name' = 'c', 'catalog-type' = 'hadoop', 'warehouse' = '%[1]s/%[2]s', 'catalog-database' = 'db');
CREATE CATALOG lake WITH ('type' = 'iceberg', 'catalog-type' = 'hadoop', 'warehouse' = 'file://%[1]s/%[2]s');
CREATE DATABASE IF NOT EXISTS lake.db;
CREATE TABLE IF NOT EXISTS lake.db.unions (square BIGINT, label STRING) PARTITIONED BY (label);
CREATE TABLE IF NOT EXISTS lake.db.keyed (id BIGINT, note STRING, PRIMARY KEY (id) NOT ENFORCED) WITH ('write.upsert.enabled' = 'true');
EXECUTE STATEMENT SET BEGIN
INSERT INTO lake.db.unions WITH m AS (SELECT * FROM mixed WHERE n <> 2) SELECT n * n, label FROM m;
INSERT INTO widths (padded, id, cut) SELECT CAST(note AS CHAR(2)), id, note FROM events;
INSERT INTO lake.db.keyed SELECT id, note FROM events WHERE id > 0;
END;`

var tables = []string{"unions", "widths", "keyed"}

type rig struct {
	*testing.T
	flink  engine.FlinkEngine
	folder string
	// rest, unless empty, is the catalog of the warehouse called moved.
	rest string
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) inFlink(text string) {
	r.Helper()
	r.must(r.flink.NewSession(r.Context()))
	jobs, err := r.flink.RunFile(r.Context(), text)
	r.must(err)
	for _, job := range jobs {
		r.must(job.Await(r.Context()))
	}
}

// inSidereal runs a command on a job file, which it names.
func (r *rig) inSidereal(command, name, text string) (output string, err error) {
	path := filepath.Join(r.folder, name+".sql")
	r.must(os.WriteFile(path, []byte(text), 0o600))
	cmd := exec.CommandContext(r.Context(), testbed.Binary(r), command, path)
	cmd.Env = append(os.Environ(), "SIDEREAL_LISTEN=off", "AWS_EC2_METADATA_DISABLED=true")
	printed, err := cmd.CombinedOutput()
	return string(printed), err
}

func (r *rig) mustRun(command, name, text string) {
	r.Helper()
	if output, err := r.inSidereal(command, name, text); err != nil {
		r.Fatalf("%s: %v\n%s", command, err, output)
	}
}

// rows has Flink read a table.
func (r *rig) rows(warehouse, table string) (rows []string) {
	r.Helper()
	r.inFlink(r.catalog(warehouse))
	result, err := r.flink.Run(r.Context(), "SELECT * FROM `"+warehouse+"`.db."+table)
	r.must(err)
	for _, row := range result.Rows {
		text, err := json.Marshal(row)
		r.must(err)
		rows = append(rows, string(text))
	}
	slices.Sort(rows)
	return rows
}

func (r *rig) catalog(warehouse string) string {
	kind := "'hadoop'"
	if warehouse == "moved" {
		kind = "'rest', 'uri' = '" + r.rest + "'"
	}
	return fmt.Sprintf("SET 'execution.runtime-mode' = 'batch'; SET 'table.exec.iceberg.infer-source-parallelism' = 'false';"+
		"CREATE CATALOG `%s` WITH ('type' = 'iceberg', 'catalog-type' = %s, 'warehouse' = '%s/%[1]s');", warehouse, kind, r.folder)
}

func (r *rig) files(warehouse string) (files []string) {
	r.must(filepath.WalkDir(filepath.Join(r.folder, warehouse), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			content, _ := os.ReadFile(path)
			files = append(files, path+"\x00"+string(content))
		}
		return err
	}))
	return files
}

func TestStatementsAndFlinksTables(t *testing.T) {
	shared := &rig{T: t, flink: engine.StartFlink(t), folder: t.TempDir()}
	t.Cleanup(func() { shared.flink.Close() })
	run := func(name string, test func(*rig)) {
		t.Run(name, func(t *testing.T) { test(&rig{T: t, flink: shared.flink, folder: shared.folder}) })
	}
	into := func(warehouse string) string { return fmt.Sprintf(job, shared.folder, warehouse) }
	shared.must(os.WriteFile(filepath.Join(shared.folder, "events.jsonl"), []byte(events), 0o600))
	shared.inFlink(into("theirs"))

	run("they give the same rows", func(r *rig) {
		r.mustRun("run", "same", into("ours"))
		for _, table := range tables {
			if got, want := r.rows("ours", table), r.rows("theirs", table); !slices.Equal(got, want) || len(want) < 2 {
				r.Errorf("%s:\n got %s\nwant %s", table, got, want)
			}
		}
	})
	run("a table that Flink wrote is left alone", func(r *rig) {
		before := r.files("theirs")
		// A run ends at its first refusal.
		for command, refusals := range map[string][]string{"check": tables, "run": {""}} {
			output, err := r.inSidereal(command, "refused", into("theirs"))
			for _, table := range refusals {
				if err == nil || !strings.Contains(output, "lake table db."+table) || !strings.Contains(output, "SET 'sidereal.tables.name'") {
					r.Errorf("%s does not refuse %s: %v\n%s", command, table, err, output)
				}
			}
		}
		if !slices.Equal(before, r.files("theirs")) {
			r.Error("Flink's files have changed")
		}
	})
	run("its rows are copied into a new table before any change", func(r *rig) {
		later := filepath.Join(r.folder, "later.jsonl")
		r.must(os.WriteFile(later, nil, 0o600))
		r.rest = testbed.RESTCatalog(r)
		moved := strings.NewReplacer("events.jsonl", "later.jsonl", "'hadoop'", "'rest', 'uri' = '"+r.rest+"'", "file://", "").Replace(into("moved"))
		r.mustRun("run", "moved", moved)
		r.inFlink(r.catalog("theirs") + r.catalog("moved") + "INSERT INTO moved.db.keyed SELECT * FROM theirs.db.keyed;")
		r.must(os.WriteFile(later, []byte(`{"id":2,"qty":0,"note":"new"}`+"\n"), 0o600))
		r.mustRun("run", "moved", moved)
		if got, want := r.rows("moved", "keyed"), []string{`{"id":1,"note":"abcdef"}`, `{"id":2,"note":"new"}`}; !slices.Equal(got, want) {
			r.Errorf("got %s, want %s", got, want)
		}
	})
}
