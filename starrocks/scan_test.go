package starrocks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"sidereal/cdc"
	"sidereal/internal/celltext"
	"sidereal/internal/fault"
	"sidereal/internal/testbed/standin"
)

// scanner reads table t.
func (c *cluster) scanner(config ScanConfig) *Scanner {
	c.t.Helper()
	config.Config, config.Table = c.config, "t"
	s, err := NewScanner(config)
	must(c.t, err)
	c.t.Cleanup(s.Close)
	return s
}

// plan returns a plan that has been stored and read again.
func (c *cluster) plan(s *Scanner) *ScanPlan {
	c.t.Helper()
	plan, err := s.Plan(c.t.Context())
	must(c.t, err)
	text, err := json.Marshal(plan)
	must(c.t, err)
	var stored ScanPlan
	must(c.t, json.Unmarshal(text, &stored))
	return &stored
}

func spellRows(columns []cdc.Column, record arrow.RecordBatch) (rows []string) {
	spell := celltext.Object(columns, record)
	for row := range int(record.NumRows()) {
		rows = append(rows, string(spell(nil, row)))
	}
	return rows
}

// read returns a plan's rows as JSON, sorted, and checks that no scanner is left open.
func (c *cluster) read(s *Scanner, plan *ScanPlan) (rows []string, err error) {
	c.t.Helper()
	for _, tablet := range plan.Tablets {
		var records []arrow.RecordBatch
		err = errors.Join(err, s.Read(c.t.Context(), plan, tablet,
			func() error { records = nil; return nil },
			func(record arrow.RecordBatch) error { records = append(records, record); return nil }))
		for _, record := range records {
			rows = append(rows, spellRows(plan.Table().Columns, record)...)
		}
	}
	if open := c.OpenScanners(); open > 0 {
		c.t.Errorf("%d scanners are open", open)
	}
	slices.Sort(rows)
	return rows, err
}

func (c *cluster) wantScan(s *Scanner, plan *ScanPlan, want ...string) {
	c.t.Helper()
	got, err := c.read(s, plan)
	must(c.t, err)
	if slices.Sort(want); !slices.Equal(got, want) {
		c.t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// numbered starts three BEs with a table t of 100 rows in five tablets, and returns its rows.
func numbered(t *testing.T, options standin.Options) (*cluster, []string) {
	t.Helper()
	options.BEs = 3
	c := start(t, options)
	c.exec("CREATE TABLE shop.t (id INT NOT NULL, v VARCHAR(9)) PRIMARY KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 5")
	var values, rows []string
	for id := range 100 {
		values, rows = append(values, fmt.Sprintf("(%d, 'v%d')", id, id)), append(rows, fmt.Sprintf(`{"id":%d,"v":"v%d"}`, id, id))
	}
	c.exec("INSERT INTO shop.t VALUES " + strings.Join(values, ", "))
	return c, rows
}

func TestEveryTypeIsScannedAsItWasLoaded(t *testing.T) {
	const columns = "id LARGEINT, ok BOOLEAN, i8 TINYINT, i16 SMALLINT, i32 INT, i64 BIGINT, f FLOAT, d DOUBLE, cents DECIMAL(5,2), wide DECIMAL(38,10), " +
		"s STRING, j JSON, raw BYTES, day DATE, at TIMESTAMP(6), list ARRAY<ARRAY<DATE>>, pairs MAP<STRING, DECIMAL(4,1)>, " +
		"place ROW<name STRING, seen TIMESTAMP(6), ids ARRAY<LARGEINT>>"
	table := newTable(t, columns, cdc.Policy{}, "id")
	nulls := `+I "id":"0"`
	for _, column := range table.Columns[1:] {
		nulls += `,"` + column.Name + `":null`
	}
	changes := changesOf(t, table, nulls,
		`+I "id":"-170141183460469231731687303715884105728","ok":true,"i8":-128,"i16":-32768,"i32":-2147483648,"i64":"-9223372036854775808",`+
			`"f":1e-45,"d":5e-324,"cents":"-999.99","wide":"-0.0000000001","s":"","j":"null","raw":"","day":"0000-01-01",`+
			`"at":"1969-12-31T23:59:59.999999","list":[],"pairs":[],"place":{"name":null,"seen":null,"ids":null}`,
		`+I "id":"170141183460469231731687303715884105727","ok":false,"i8":127,"i16":32767,"i32":2147483647,"i64":"9223372036854775807",`+
			`"f":3.4028235e38,"d":0.30000000000000004,"cents":"0.10","wide":"1234567890.0123456789","s":"\\N 😀\n\"","j":"{\"a\": [1, \"é\"]}",`+
			`"raw":"AP9cTg==","day":"9999-12-31","at":"2024-02-29T00:00:00","list":[["2024-02-29",null],null,[]],`+
			`"pairs":[{"key":"null","value":"1.5"},{"key":"é,:}","value":null}],"place":{"name":"a\"]","seen":"2024-02-29T01:02:03.000004","ids":["1",null]}`)
	c := start(t, standin.Options{BEs: 2})
	c.load(changes)
	want := spellRows(table.Columns, changes.Record)

	s := c.scanner(ScanConfig{})
	plan := c.plan(s)
	if got := plan.Table(); !slices.Equal(got.Key, []int{0}) || !got.ArrowSchema().Equal(table.ArrowSchema()) {
		t.Errorf("the table is %v", got)
	}
	c.wantScan(s, plan, want...)

	t.Run("over MySQL, beside a BITMAP", func(*testing.T) {
		c.exec("ALTER TABLE shop.t ADD COLUMN visitors BITMAP")
		var withBitmap []string
		for _, row := range want {
			withBitmap = append(withBitmap, strings.TrimSuffix(row, "}")+`,"visitors":null}`)
		}
		_, err := s.catalog.poll(t.Context(), func() (bool, error) {
			sketches, err := s.Sketches(t.Context())
			return len(sketches) > 0, err
		})
		must(t, err)
		c.wantScan(s, c.plan(s), withBitmap...)
	})
	t.Run("by declared types, without MySQL", func(*testing.T) {
		c.config.QueryAddrs = nil
		s := c.scanner(ScanConfig{Declared: table.Columns})
		c.wantScan(s, c.plan(s), want...)
	})
}

func TestBitmapsAndSketchesAreScanned(t *testing.T) {
	c := start(t, standin.Options{})
	c.createTable("id INT NOT NULL, b BITMAP, h HLL")
	c.exec("INSERT INTO shop.t VALUES (1, to_bitmap(7), hll_empty()), (2, bitmap_empty(), hll_empty()), (3, NULL, hll_empty())")
	overThrift := c.scanner(ScanConfig{Columns: []string{"h", "ID"}, Filter: "id = 1"})
	c.wantScan(overThrift, c.plan(overThrift), `{"id":1,"h":"AA=="}`)

	s := c.scanner(ScanConfig{BatchRows: 1})
	plan := c.plan(s)
	// A bitmap of one member is the byte 1 and that member.
	c.wantScan(s, plan, `{"id":1,"b":"AQcAAAA=","h":"AA=="}`, `{"id":2,"b":"AA==","h":"AA=="}`, `{"id":3,"b":null,"h":"AA=="}`)

	c.once(func(call standin.Call) bool { return strings.Contains(call.SQL, "TABLET") }, func() standin.Action {
		c.exec("INSERT INTO shop.t VALUES (3, to_bitmap(7), hll_empty())")
		return standin.Action{}
	})
	if err := s.Read(t.Context(), plan, plan.Tablets[0], func() error { return nil }, func(arrow.RecordBatch) error { return nil }); !errors.Is(err, ErrSnapshotGone) {
		t.Errorf("a write during the reading: %v", err)
	}
	c.wantScan(c.scanner(ScanConfig{AnySnapshot: true}), plan,
		`{"id":1,"b":"AQcAAAA=","h":"AA=="}`, `{"id":2,"b":"AA==","h":"AA=="}`, `{"id":3,"b":"AQcAAAA=","h":"AA=="}`)

	c.config.QueryAddrs = nil
	blind := c.scanner(ScanConfig{Declared: newTable(t, "b STRING", cdc.Policy{}).Columns})
	_, err := c.read(blind, c.plan(blind))
	wantSetup(t, err, "for a BITMAP set `query_url`")
}

func TestFiveTabletsOnThreeBackends(t *testing.T) {
	c, rows := numbered(t, standin.Options{})
	s := c.scanner(ScanConfig{})
	plan := c.plan(s)
	if whole, single := len(plan.Splits(0)), len(plan.Splits(1)); whole != 3 || single != 5 {
		t.Errorf("%d splits, and %d of one tablet", whole, single)
	}
	c.wantScan(s, plan, rows...)
	served := map[int]int{}
	for _, scan := range c.Scans() {
		served[scan.BE] += len(scan.Tablets)
	}
	if got := slices.Sorted(maps.Values(served)); !slices.Equal(got, []int{1, 2, 2}) {
		t.Errorf("the BEs have served %v", served)
	}
}

func TestColumnsAndTheFilterArePushedDown(t *testing.T) {
	c, _ := numbered(t, standin.Options{})
	s := c.scanner(ScanConfig{Columns: []string{"V"}, Filter: "id >= 98 OR v = 'v1' -- the rest are old"})
	plan := c.plan(s)
	if len(plan.Table().Key) > 0 {
		t.Error("the key is not read, but named")
	}
	c.wantScan(s, plan, `{"v":"v1"}`, `{"v":"v98"}`, `{"v":"v99"}`)
}

func TestAPlanIsOneSnapshotUntilThatIsGone(t *testing.T) {
	c, rows := numbered(t, standin.Options{})
	c.exec("CREATE TABLE shop.log (id INT, v VARCHAR(9)) DUPLICATE KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 3")
	s := c.scanner(ScanConfig{})
	plan := c.plan(s)
	c.exec("INSERT INTO shop.t VALUES (1, 'later'), (100, 'later')")
	c.wantScan(s, plan, rows...)
	wantGone := func(what string) {
		t.Helper()
		for _, tablet := range plan.Tablets {
			err := s.Read(t.Context(), plan, tablet, func() error { return nil }, func(arrow.RecordBatch) error { return nil })
			if !errors.Is(err, ErrSnapshotGone) || !fault.IsSetup(err) {
				t.Errorf("%s: %v", what, err)
			}
		}
	}
	c.DropOldVersions()
	wantGone("compacted")

	c.exec("ALTER TABLE shop.t SWAP WITH log")
	c.exec("INSERT INTO shop.t VALUES (1, 'a')")
	plan = c.plan(s)
	c.exec("INSERT INTO shop.t VALUES (1, 'b')")
	c.DropOldVersions()
	wantGone("compacted, without a primary key")

	plan = c.plan(s)
	c.exec("TRUNCATE TABLE shop.t")
	wantGone("truncated")
}

func TestATabletFailsOverToAnotherReplica(t *testing.T) {
	isMidway := func(after bool) func(standin.Call) bool {
		return func(call standin.Call) bool {
			return call.Op == standin.OpGetNext && call.Offset > 0 && call.After == after
		}
	}
	for name, trouble := range map[string]func(*cluster){
		"a BE is down":    func(c *cluster) { c.StopScanBE(0) },
		"a reply is lost": func(c *cluster) { c.once(isMidway(true), func() standin.Action { return standin.Action{Drop: true} }) },
		"a reply is cut":  func(c *cluster) { c.once(isMidway(true), func() standin.Action { return standin.Action{Halve: true} }) },
		"a BE refuses": func(c *cluster) {
			c.once(isMidway(false), func() standin.Action { return standin.Action{Fail: "disk error"} })
		},
		"a scanner expires": func(c *cluster) {
			c.once(isMidway(false), func() standin.Action { c.ExpireScanners(); return standin.Action{} })
		},
		"a close is lost": func(c *cluster) {
			c.once(func(call standin.Call) bool { return call.Op == standin.OpCloseScanner }, func() standin.Action { return standin.Action{Drop: true} })
		},
		"the tablets move": func(c *cluster) {
			must(c.t, c.PlaceTablets("shop", "t", []int{2}, []int{2}, []int{2}, []int{2}, []int{2}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			c, rows := numbered(t, standin.Options{})
			must(t, c.PlaceTablets("shop", "t", slices.Repeat([][]int{{0, 1}}, 5)...))
			s := c.scanner(ScanConfig{BatchRows: 7})
			plan := c.plan(s)
			trouble(c)
			c.wantScan(s, plan, rows...)
		})
	}
}

func TestABackendThatHasNotAnsweredIsTriedLast(t *testing.T) {
	c, rows := numbered(t, standin.Options{})
	must(t, c.PlaceTablets("shop", "t", slices.Repeat([][]int{{0, 1}}, 5)...))
	var silent, asked atomic.Int64
	c.SetHook(func(call standin.Call) standin.Action {
		drop := call.Op == standin.OpOpenScanner && int64(call.BE) == silent.Load()
		if drop {
			asked.Add(1)
		}
		return standin.Action{Drop: drop}
	})
	s := c.scanner(ScanConfig{})
	plan := c.plan(s)
	for be := range int64(2) { // the first is asked again once the second fails
		silent.Store(be)
		c.wantScan(s, plan, rows...)
		if n := asked.Swap(0); n == 0 || be == 0 && n > 1 {
			t.Errorf("BE %d was asked %d times", be, n)
		}
	}
}

func TestWhatTheServerSaysOfAScanIsRedacted(t *testing.T) {
	c := start(t, standin.Options{})
	c.createTable("id INT NOT NULL, b BITMAP")
	c.exec("INSERT INTO shop.t VALUES (1, NULL)")
	c.SetHook(func(call standin.Call) (action standin.Action) {
		if !call.After && (call.Op == standin.OpGetNext || strings.Contains(call.SQL, "TABLET")) {
			action.Fail = "cannot handle " + marker
		}
		return action
	})
	for _, column := range []string{"id", "b"} {
		s := c.scanner(ScanConfig{Columns: []string{column}})
		wantRedacted(t, func() error { _, err := c.read(s, c.plan(s)); return err }, "shop.t")
	}
}

func TestBackendsAreReachedAtOtherAddresses(t *testing.T) {
	c, rows := numbered(t, standin.Options{AdvertiseElsewhere: true})
	s := c.scanner(ScanConfig{})
	plan := c.plan(s)
	if _, err := c.read(s, plan); !fault.IsPassing(err) {
		t.Errorf("with no BE in reach: %v", err)
	}
	c.wantScan(c.scanner(ScanConfig{BackendAddrs: c.ScanAddrMapping()}), plan, rows...)
}

func TestAScannerIsClosedWhenTheReaderGivesUp(t *testing.T) {
	c, _ := numbered(t, standin.Options{})
	s := c.scanner(ScanConfig{BatchRows: 1})
	plan := c.plan(s)
	read := func(ctx context.Context, result, want error) {
		t.Helper()
		err := s.Read(ctx, plan, plan.Tablets[0], func() error { return nil }, func(arrow.RecordBatch) error { return result })
		if !errors.Is(err, want) || c.OpenScanners() > 0 {
			t.Errorf("%v, with %d scanners open", err, c.OpenScanners())
		}
	}
	full := errors.New("the disk is full")
	read(t.Context(), full, full)
	for _, op := range []standin.Op{standin.OpOpenScanner, standin.OpGetNext} {
		ctx, cancel := context.WithCancel(t.Context())
		c.once(func(call standin.Call) bool { return call.Op == op && call.After }, func() standin.Action { cancel(); return standin.Action{} })
		read(ctx, nil, context.Canceled)
	}
	if opened := len(c.Scans()); opened != 3 {
		t.Errorf("%d scanners were opened for three readings", opened)
	}
}

func TestAnEmptyTableHasAPlanOfNoTablets(t *testing.T) {
	for _, fails := range []bool{false, true} {
		c := start(t, standin.Options{EmptyPlanFails: fails})
		c.createTable("id INT NOT NULL")
		if plan := c.plan(c.scanner(ScanConfig{})); len(plan.Tablets) > 0 || len(plan.Table().Columns) != 1 {
			t.Errorf("the plan is %+v", plan)
		}
	}
}

func TestAScanThatCannotBeIsRefusedWithTheFix(t *testing.T) {
	c, _ := numbered(t, standin.Options{})
	refusal := func(config ScanConfig) error {
		_, err := c.scanner(config).Plan(t.Context())
		return err
	}
	wantSetup(t, refusal(ScanConfig{Columns: []string{"w"}}), "has no column w")
	wantSetup(t, refusal(ScanConfig{Filter: "w > 1"}), "correct the columns' names and the filter")
	c.config.Database = "other"
	wantSetup(t, refusal(ScanConfig{}), "there is no StarRocks table other.t")
	c.config.QueryAddrs = nil
	wantSetup(t, refusal(ScanConfig{}), "set `query_url`")
	declared := ScanConfig{Declared: newTable(t, "id INT", cdc.Policy{}).Columns}
	wantSetup(t, refusal(declared), "correct `database` and `table`")
	c.config.Database, c.config.Password = "shop", "wrong"
	wantSetup(t, refusal(declared), "grant it SELECT")

	c.config.LoadURLs = []string{"https://127.0.0.1:1"}
	_, err := NewScanner(ScanConfig{Config: c.config, Table: "t"})
	wantSetup(t, err, "has no TLS")
	wantSetup(t, json.Unmarshal([]byte(`{"format":2}`), &ScanPlan{}), "format 2")
}
