package e2e

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	_ "github.com/go-sql-driver/mysql"

	"sidereal/internal/testbed/standin"
)

const keyedByID = "PRIMARY KEY (id) DISTRIBUTED BY HASH (id)"

// fillSource makes db.src, with the ids 1 to rows.
func (r *rig) fillSource(model string, buckets, rows int) {
	r.Helper()
	r.must(r.starrocks.Exec("CREATE DATABASE IF NOT EXISTS db"))
	r.must(r.starrocks.Exec(fmt.Sprintf("CREATE TABLE db.src (id INT NOT NULL, n BIGINT, v VARCHAR(40)) %s BUCKETS %d", model, buckets)))
	r.must(r.writeSource(1, rows, "v"))
}

func (r *rig) writeSource(first, last int, prefix string) error {
	var values []string
	for id := first; id <= last; id++ {
		values = append(values, fmt.Sprintf("(%d, %[1]d, '%s%[1]d')", id, prefix))
	}
	return r.starrocks.Exec("INSERT INTO db.src VALUES " + strings.Join(values, ", "))
}

// onStarRocks gives the keys that the source and the sink share.
func (r *rig) onStarRocks() string {
	return fmt.Sprintf("load_url: [%q], query_url: %q, database: db", r.starrocks.LoadURLs()[0], r.starrocks.QueryAddr())
}

// configureCopy has the job read db.src into db.dst, unless the rule names another table.
func (r *rig) configureCopy(source, rule, sink string) {
	r.save("job.yaml", "source: {starrocks: {%s, table: src, %s}}\ntables: {name: dst, %s}\nsinks: {starrocks: {%[1]s, %[4]s}}\n", r.onStarRocks(), source, rule, sink)
}

func (r *rig) inStateDir(name string) string {
	return filepath.Join(filepath.Dir(r.config), ".sidereal", name)
}

func (r *rig) spools() []string {
	paths, err := filepath.Glob(r.inStateDir("job-*.spool/*"))
	r.must(err)
	return paths
}

// sameRows compares in any order, and counts repeats.
func (r *rig) sameRows(what string, want, got []row) {
	r.Helper()
	lines := func(rows []row) (lines []string) {
		for _, values := range rows {
			lines = append(lines, fmt.Sprint(dataOf(values)))
		}
		return slices.Sorted(slices.Values(lines))
	}
	r.equal(what, lines(want), lines(got))
}

func (r *rig) wantCleanEnd() {
	r.Helper()
	r.equal("open scanners", 0, r.starrocks.OpenScanners())
	r.equal("spools", 0, len(r.spools()))
}

func (r *rig) lastPlanned() string {
	planned := r.starrocks.PlannedSQL()
	return planned[len(planned)-1]
}

func TestACopyIsCutIntoSplits(t *testing.T) {
	for settings, splits := range map[string]int{"": 3, "request_tablet_size: 1": 5} {
		t.Run(settings, func(t *testing.T) {
			r := newRig(t, standin.Options{BEs: 3, AdvertiseElsewhere: true})
			r.fillSource(keyedByID, 5, 200)
			backends, _ := json.Marshal(r.starrocks.ScanAddrMapping())
			r.configureCopy(fmt.Sprintf("backends: %s, batch_rows: 7, %s", backends, settings), "metadata_columns: {split: partition}", "")
			checked := r.check(0).notes("ok", fmt.Sprintf("read in %d splits of 5 tablets", splits)).notes("ok", "read by SELECT `id`, `n`, `v` FROM `db`.`src`").
				notes("ok", "split 2 has 1 tablet of BE")
			r.equal("statements", 1, len(checked.statements("starrocks")))
			if _, err := os.Stat(r.inStateDir("")); err == nil {
				t.Error("check has written to state_dir")
			}
			looks := len(r.starrocks.Scans())
			r.daemon().want(0, fmt.Sprint("partitions=", splits))

			copied := r.table("dst")
			r.equal("splits among the rows", splits, len(byKey(copied, "split")))
			for _, values := range copied {
				delete(values, "split")
			}
			r.equal("the copy", r.table("src"), copied)
			loads := make([]int, 3)
			for _, scan := range r.starrocks.Scans()[looks:] {
				loads[scan.BE] += len(scan.Tablets)
			}
			r.equal("tablets by BE", []int{1, 2, 2}, slices.Sorted(slices.Values(loads)))
			r.wantCleanEnd()
			r.daemon().want(0, "an earlier run has read all of db.src")
		})
	}
}

func TestACopyHasItsSourcesKeyAndTypes(t *testing.T) {
	const columns = "(id BIGINT NOT NULL, ok BOOLEAN, small TINYINT, huge LARGEINT, f FLOAT, d DOUBLE, price DECIMAL(20,4), day DATE, at DATETIME, " +
		"v VARCHAR(1048576), doc JSON, raw VARBINARY(1048576), list ARRAY<INT>, pairs MAP<INT,DATE>, fields STRUCT<a INT, b ARRAY<DOUBLE>>)"
	r := newRig(t, standin.Options{})
	r.must(r.starrocks.Exec("CREATE DATABASE db"))
	r.save("row.json", `{"id": 1, "ok": true, "small": -128, "huge": -170141183460469231731687303715884105727, "f": 1.5, "d": 0.1, "price": -12.3456, "day": "0001-01-01", `+
		`"at": "9999-12-31 23:59:59.999999", "v": "a\tb\\N", "doc": {"a": [1, null]}, "raw": "AP8=", "list": [1, null], "pairs": {"7": "2024-02-29"}, "fields": {"a": 1, "b": [0.5]}}`)
	for name, model := range map[string]string{"keyed": keyedByID, "plain": "DUPLICATE KEY (id) DISTRIBUTED BY HASH (id)", "empty": keyedByID} {
		r.must(r.starrocks.Exec("CREATE TABLE db." + name + " " + columns + " " + model))
		if name != "empty" {
			r.sidereal("run", r.save("fill-"+name+".yaml", "source: {file: {paths: row.json}, format: json}\ntables: {name: %s, plain_rows: true}\nsinks: {starrocks: {%s}}",
				name, r.onStarRocks())).want(0)
			r.must(r.starrocks.Exec("INSERT INTO db." + name + " (id) VALUES (2), (2)"))
		}
		r.sidereal("run", r.save(name+".yaml", "source: {starrocks: {%s, table: %s}}\ntables: {name: '{table}_2'}\nsinks: {starrocks: {%[1]s}}", r.onStarRocks(), name)).want(0)
		r.equal("the columns of "+name, r.definitionOf(name), r.definitionOf(name+"_2"))
		r.sameRows(name, r.table(name), r.table(name+"_2"))
	}
}

func TestACopyOfAnEmptyTableSaysThatItHasRun(t *testing.T) {
	r := newRig(t, standin.Options{})
	r.must(r.starrocks.Exec("CREATE DATABASE db"))
	r.must(r.starrocks.Exec("CREATE TABLE db.src (id INT NOT NULL, n BIGINT, v VARCHAR(40)) " + keyedByID))
	r.configureCopy("", "", "")
	const warning = "an earlier run has read all of db.src"
	r.equal("the first run warns", false, strings.Contains(r.daemon().want(0).log(), warning))
	r.must(r.writeSource(1, 3, "v"))
	r.daemon().want(0, warning, "a target without a key then has rows twice")

	pin, err := os.Stat(r.inStateDir("job-starrocks.pin"))
	r.must(err)
	r.equal("who may read the plan", os.FileMode(0o600), pin.Mode())
}

func TestTextThatIsNotUTF8IsCopiedAsBytesByANewJob(t *testing.T) {
	r := newRig(t, standin.Options{})
	r.must(r.starrocks.Exec("CREATE DATABASE db"))
	r.must(r.starrocks.Exec("CREATE TABLE db.src (id INT NOT NULL, v VARCHAR(9), b BITMAP) " + keyedByID))
	r.must(r.starrocks.Exec("INSERT INTO db.src VALUES (1, 'caf\xe9', to_bitmap(7))"))
	for _, rule := range []string{"exclude_columns: [b]", ""} { // over Thrift, and over MySQL
		r.configureCopy("", rule, "")
		r.daemon().want(2, "column v", "declare the column as BYTES", "to read the table anew")
		r.must(os.Remove(r.inStateDir("job-starrocks.log")))
		r.must(r.starrocks.Exec("DROP TABLE IF EXISTS db.dst"))
	}
	r.configureCopy("", "types: {v: BYTES}, expressions: {b: base64_to_bitmap(b)}", "")
	r.daemon().want(0)
	r.equal("the copy", []row{{"id": "1", "v": "caf\xe9"}}, r.table("dst")) // a BITMAP is printed as NULL
	r.equal("the bitmap's type", "bitmap", strings.ToLower(r.definitionOf("dst")[2][1]))
	again := r.save("again.yaml", "source: {starrocks: {%s, table: dst}}\ntables: {select: 'id, b'}\nsinks: {print: {}}", r.onStarRocks())
	r.equal("the bitmap of 7", "+I[1, AQcAAAA=]\n", string(r.sidereal("run", again).want(0).stdout.bytes()))
}

func TestStarRocksFeedsEverySinkThroughAQuery(t *testing.T) {
	r := newRig(t, standin.Options{BEs: 2})
	r.fillSource(keyedByID, 4, 30)
	out := r.topic("out", 0)
	r.save("job.yaml", `source: {starrocks: {%s, table: src, filter: "n < 9 -- or so"}}
tables: {name: dst, select: "id, UPPER(v) AS big", where: "id > 5 AND MOD(id, 2) = 0"}
sinks:
  starrocks: {%[1]s}
  lake: {url: "s3://%s/lake", s3: {endpoint: %q}, database: db}
  pulsar: {url: %q, topics: [%q], format: json}
  print: {}
`, r.onStarRocks(), r.bucket, r.s3URL, r.pulsarURL, out)
	printed := strings.Fields(strings.ReplaceAll(string(r.daemon().want(0).stdout.bytes()), ", ", ","))
	want := []row{{"id": "6", "big": "V6"}, {"id": "8", "big": "V8"}}
	r.equal("StarRocks", want, r.table("dst"))
	r.sameRows("the mirror", want, r.lakeRows("dst"))
	r.equal("the topic", []string{`{"id":6,"big":"V6"}`, `{"id":8,"big":"V8"}`}, slices.Sorted(slices.Values(r.published(out))))
	r.equal("what is printed", []string{"+I[6,V6]", "+I[8,V8]"}, slices.Sorted(slices.Values(printed)))
	r.equal("the query", "SELECT `id`, `v` FROM `db`.`src` WHERE (`id` > 5 AND (n < 9 -- or so\n)\n)", r.lastPlanned())
	r.wantCleanEnd()
	again := r.sidereal("run", r.save("again.yaml", "%s\nsinks: {print: {}}", r.fromLake("dst_changelog", ""))).want(0)
	r.equal("the changelog as a source", []string{"+I[6, V6]\n", "+I[8, V8]\n"}, slices.Sorted(strings.Lines(string(again.stdout.bytes()))))

	inSQL := r.save("rows.sql", `CREATE TABLE src (id INT, n BIGINT, v STRING, PRIMARY KEY (id) NOT ENFORCED) WITH ('connector' = 'starrocks', 'scan-url' = '%s',
  'jdbc-url' = 'jdbc:mysql://%s', 'username' = 'root', 'password' = '', 'database-name' = 'db', 'table-name' = 'src', 'scan.params.batch-rows' = '3');
CREATE TABLE shown (twice BIGINT) WITH ('connector' = 'print');
INSERT INTO shown SELECT n * 2 FROM src WHERE v = 'v21'`, strings.TrimPrefix(r.starrocks.LoadURLs()[0], "http://"), r.starrocks.QueryAddr())
	r.equal("what the job file prints", "+I[42]\n", string(r.sidereal("run", inSQL).want(0).stdout.bytes()))
	if planned := r.lastPlanned(); !strings.HasSuffix(planned, "`n`, `v` FROM `db`.`src` WHERE (`v` = 'v21'\n)") {
		t.Errorf("the job file asks for %s", planned)
	}

	declared := r.save("declared.yaml", "source: {starrocks: {load_url: %q, database: db, table: src}}\ntables: {columns: 'v STRING, id INT', where: id = 3}\nsinks: {print: {}}",
		r.starrocks.LoadURLs()[0])
	r.equal("what is printed without the MySQL port", "+I[v3, 3]\n", string(r.sidereal("run", declared).want(0).stdout.bytes()))
}

func TestWhatASinkHasAddedIsNotCopiedAsRows(t *testing.T) {
	r := newRig(t, standin.Options{})
	r.must(r.starrocks.Exec("CREATE DATABASE db"))
	r.must(r.starrocks.Exec("CREATE TABLE db.src (id INT NOT NULL, _cdc_deleted BOOLEAN) " + keyedByID))
	r.must(r.starrocks.Exec("INSERT INTO db.src VALUES (1, true), (2, false), (3, NULL)"))
	r.configureCopy("", "", "")
	r.daemon().want(0)
	r.equal("the copy", []row{{"id": "2"}, {"id": "3"}}, r.table("dst"))

	r.must(r.starrocks.Exec("CREATE TABLE db.log (id INT, _cdc_kind VARCHAR(2)) DUPLICATE KEY (id) DISTRIBUTED BY HASH (id)"))
	r.must(r.starrocks.Exec("INSERT INTO db.log VALUES (1, '+I'), (1, '-D')"))
	changes := r.save("log.yaml", "source: {starrocks: {%s, table: log}}\nsinks: {print: {}}", r.onStarRocks())
	r.sidereal("run", changes).want(2, "its deletes would be read as rows")
	r.edit(changes, "table: log", `table: log, filter: "_cdc_kind = '+I'"`)
	r.equal("the rows that the filter keeps", "+I[1]\n", string(r.sidereal("run", changes).want(0).stdout.bytes()))
}

func TestABadRowOfATabletIsALetterOfItsOwn(t *testing.T) {
	r := newRig(t, standin.Options{})
	r.fillSource(keyedByID, 1, 100)
	r.must(r.starrocks.Exec(fmt.Sprintf("INSERT INTO db.src VALUES (7, %d, 'v7'), (8, %[1]d, 'v8'), (50, 50, 'too long')", tooLarge)))
	r.createNarrowTable("dst")
	r.configureCopy("", `columns: "id INT, n SMALLINT, v STRING"`, "")
	r.daemon().want(1, "table db.src, tablet ")
	r.editConfig("sinks:", "on_error: dead-letter\nsinks:")
	r.daemon().want(0)
	r.equal("rows beside the letters", 97, len(r.table("dst")))
	r.equal("letters", 3, len(r.letters("starrocks")))
	r.wantCleanEnd()

	want := r.table("src")
	r.must(r.starrocks.Exec("DROP TABLE db.src"))
	r.widenTable("dst")
	r.editConfig("SMALLINT", "BIGINT")
	r.dlq("retry", "--all").want(0)
	r.equal("the copy after the retry", want, r.table("dst"))
}

func TestACopyOutlastsItsBEs(t *testing.T) {
	for name, fail := range map[string]func(*rig, standin.Call) standin.Action{
		"one stops": func(r *rig, call standin.Call) standin.Action {
			go r.starrocks.StopScanBE(call.BE)
			return standin.Action{Drop: true}
		},
		"a reply is cut short": func(*rig, standin.Call) standin.Action { return standin.Action{Halve: true} },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, standin.Options{BEs: 3})
			r.fillSource("DUPLICATE KEY (id) DISTRIBUTED BY HASH (id)", 3, 300)
			if name != "one stops" {
				r.must(r.starrocks.PlaceTablets("db", "src", []int{0}, []int{1}, []int{2}))
			}
			var failed atomic.Bool
			r.starrocks.SetHook(func(call standin.Call) standin.Action {
				if call.Op == standin.OpGetNext && call.After && call.Offset >= 30 && !failed.Swap(true) {
					return fail(r, call)
				}
				return standin.Action{}
			})
			r.configureCopy("batch_rows: 10", "", "flush: {rows: 40}")
			r.daemon().want(0, "a BE has failed to give a tablet")
			r.sameRows("the copy", r.table("src"), r.table("dst"))
			r.eventually("no scanner is open", func() bool { return r.starrocks.OpenScanners() == 0 })
			r.wantCleanEnd()
		})
	}
}

// stopMidway leaves a copy of db.src, of 3 tablets with about 100 rows each, in the middle of its first tablet.
func (r *rig) stopMidway(rule string) {
	r.Helper()
	r.fillSource(keyedByID, 3, 300)
	r.configureCopy("batch_rows: 10", rule, "flush: {rows: 20}")
	tablets, err := r.starrocks.Tablets("db", "src")
	r.must(err)
	var commits atomic.Int64
	var held atomic.Bool
	resumed := make(chan struct{})
	defer close(resumed)
	r.starrocks.SetHook(func(call standin.Call) standin.Action {
		if call.Op == standin.OpGetNext && call.Tablets[0] != tablets[0].ID && call.Offset > 0 {
			held.Store(true)
			<-resumed
		}
		return standin.Action{Drop: call.Op == standin.OpBegin && !call.After && commits.Add(1) > 2}
	})
	run := r.daemon("--shutdown-timeout", "10ms")
	r.eventually("two batches are committed while a scanner waits", func() bool { return commits.Load() > 2 && held.Load() })
	run.signal(syscall.SIGTERM).wait()
	r.equal("scanners left open by SIGTERM", 0, r.starrocks.OpenScanners())
	r.equal("rows so far", 40, len(r.table("dst")))
	r.starrocks.SetHook(nil)
}

func TestACopySaysThatItsSnapshotIsLost(t *testing.T) {
	r := newRig(t, standin.Options{})
	r.stopMidway("primary_key: []")
	pinned := byKey(r.table("src"), "id")
	r.must(r.writeSource(1, 300, "later"))
	r.starrocks.DropOldVersions()
	r.daemon().want(2, "no longer has the snapshot", "on_lost_snapshot: continue", "to read the table anew, delete")
	r.equal("scanners left open by the error", 0, r.starrocks.OpenScanners())
	spooled := byKey(r.table("dst"), "id")

	r.edit(r.config, "batch_rows", "on_lost_snapshot: continue, batch_rows")
	r.daemon().want(0, "the copy shows no one moment of the table")
	want := r.table("src")
	for i, values := range want {
		if id := keyOf(values, []string{"id"}); spooled[id] != nil {
			want[i] = pinned[id]
		}
	}
	if len(spooled) <= 40 || len(spooled) == len(want) {
		t.Errorf("%d rows came from the first snapshot", len(spooled))
	}
	r.sameRows("the copy", want, r.table("dst"))
	r.wantCleanEnd()
	r.daemon().want(0, "the copy shows no one moment of the table")
}

func TestACopyGoesOnOnlyWithWhatItHasBegun(t *testing.T) {
	r := newRig(t, standin.Options{})
	r.stopMidway("primary_key: [], select: id, where: id > 0")
	const afresh = "to read the table anew"
	for _, change := range [][3]string{
		{"id > 0", "id > -1", "only the rows of db.src where `id` > 0"}, {"select: id", "select: v", "without column v"},
		{"batch_rows", "filter: n > 0, batch_rows", "now asks for db.src where n > 0"},
	} {
		r.edit(r.config, change[0], change[1])
		r.daemon().want(2, change[2], afresh)
		r.edit(r.config, change[1], change[0])
	}
	r.sidereal("rewind", r.config, "--to", "earliest").prints(1, "cannot go back")

	spool, list := r.spools()[0], r.inStateDir("job-starrocks.tablets")
	damage := func(path string, change func([]byte) []byte, fragment string) {
		t.Helper()
		whole, err := os.ReadFile(path)
		r.must(err)
		if r.must(os.Remove(path)); change != nil {
			r.must(os.WriteFile(path, change(slices.Clone(whole)), 0o600))
		}
		r.daemon().want(2, fragment, afresh)
		r.must(os.MkdirAll(filepath.Dir(path), 0o700)) // a job removes its folder of spools if that is empty
		r.must(os.WriteFile(path, whole, 0o600))
	}
	damage(spool, nil, "but it is missing")
	damage(spool, func(content []byte) []byte { return content[:len(content)-1] }, "but it is damaged")
	damage(list, nil, "lacks tablet")
	damage(spool, func(content []byte) []byte { content[len(content)-20]++; return content }, "but it is damaged")
	r.daemon().want(0)
	r.equal("the ids", ids(1, 300), slices.SortedFunc(slices.Values(r.column("dst", "id")), func(a, b string) int {
		return strings.Compare(fmt.Sprintf("%3s", a), fmt.Sprintf("%3s", b))
	}))
	r.wantCleanEnd()
}

// definitionOf returns the name, type and kind of key of each of a table's columns.
func (r *rig) definitionOf(table string) (columns [][3]string) {
	db, err := sql.Open("mysql", "root@tcp("+r.starrocks.QueryAddr()+")/")
	r.must(err)
	defer db.Close()
	rows, err := db.Query("SELECT COLUMN_NAME, COLUMN_TYPE, COLUMN_KEY FROM information_schema.columns WHERE TABLE_SCHEMA = 'db' AND TABLE_NAME = '" + table + "' ORDER BY ORDINAL_POSITION")
	r.must(err)
	for rows.Next() {
		var column [3]string
		r.must(rows.Scan(&column[0], &column[1], &column[2]))
		columns = append(columns, column)
	}
	r.must(rows.Err())
	return columns
}
