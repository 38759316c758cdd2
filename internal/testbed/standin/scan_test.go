package standin_test

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"sidereal/internal/testbed/contract"
	"sidereal/internal/testbed/standin"
)

const everything = "SELECT * FROM $t"

// startFilled is start with a table t (id, v) of 100 rows, defined by the given key and what follows it.
func startFilled(t *testing.T, options standin.Options, definition string) (*standin.Server, *contract.Database) {
	t.Helper()
	server, db := start(t, options)
	db.Exec("DROP TABLE t")
	db.Exec("CREATE TABLE t (id INT, v STRING) " + definition)
	var body strings.Builder
	for id := range 100 {
		fmt.Fprintf(&body, "%d\tv%d\n", id, id)
	}
	db.Load(body.String()).Want("Status=Success")
	return server, db
}

const (
	oneKeyedBucket = "PRIMARY KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 1"
	oneLogBucket   = "DUPLICATE KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 1"
)

func openOn(server *standin.Server, db *contract.Database, be int, plan contract.Plan) contract.Scanner {
	return db.Dial(server.ScanAddrs()[be]).Open(plan.OpenParams(plan.IDs()...))
}

func TestReplicasAreDealtInTurnOrPlaced(t *testing.T) {
	server, db := startFilled(t, standin.Options{BEs: 3}, `DUPLICATE KEY (id) DISTRIBUTED BY RANDOM BUCKETS 3 PROPERTIES ("replication_num" = "2")`)
	tablets, err := server.Tablets(db.Name, "t")
	must(t, err)
	plan, addresses, rows := db.Plan(everything), server.ScanAddrs(), int64(0)
	for i, tablet := range tablets {
		want(t, tablet.BEs, []int{i, (i + 1) % 3})
		want(t, plan.Tablets[tablet.ID].Routings, []string{addresses[i], addresses[(i+1)%3]})
		want(t, int64(len(plan.Backend(tablet.ID).Open(plan.OpenParams(tablet.ID)).Drain())), tablet.Rows)
		rows += tablet.Rows
	}
	want(t, rows, 100)
	db.WantQuery("SELECT TABLE_ROWS FROM information_schema.tables WHERE TABLE_NAME = 't'", "100")

	for _, wrong := range [][][]int{{{0}}, {{0}, {3}, {0}}, {{0}, {}, {0}}} {
		if server.PlaceTablets(db.Name, "t", wrong...) == nil {
			t.Errorf("placed on %v", wrong)
		}
	}
	must(t, server.PlaceTablets(db.Name, "t", []int{2}, []int{2}, []int{2}))
	openOn(server, db, 0, plan).Failure().Want(6, "tablet does not exist")
	// A batch ends with its tablet.
	want(t, int64(len(openOn(server, db, 2, plan).Next(0).Rows())), tablets[0].Rows)
	want(t, len(openOn(server, db, 2, plan).Drain()), 100)
}

func TestOrderAndFieldNamesCannotBeReliedOn(t *testing.T) {
	server, db := startFilled(t, standin.Options{BEs: 2}, oneKeyedBucket)
	plan := db.Plan(everything)
	var orders, names []string
	for _, be := range []int{0, 0, 1} {
		first := openOn(server, db, be, plan).Next(0)
		want(t, slices.Sorted(slices.Values(first.Rows())), slices.Sorted(slices.Values(db.Query("SELECT * FROM t"))))
		orders, names = append(orders, fmt.Sprint(first.Rows())), append(names, first.Batch().ColumnName(0))
	}
	want(t, len(slices.Compact(slices.Sorted(slices.Values(orders)))), 3)
	want(t, names, []string{"", "v", ""})
}

func TestDroppedVersionFailsInThreeWays(t *testing.T) {
	for _, c := range []struct {
		table    string
		be       int
		code     int32
		fragment string
	}{
		{oneKeyedBucket, 0, 31, "get_applied_rowsets(version 2) failed"},
		{oneLogBucket, 0, 45, "version already been compacted"},
		{oneLogBucket, 1, 6, "version already been compacted"},
	} {
		t.Run(fmt.Sprint(c.code), func(t *testing.T) {
			server, db := startFilled(t, standin.Options{BEs: 2}, c.table)
			plan := db.Plan(everything)
			server.DropOldVersions()
			early := openOn(server, db, c.be, plan)
			db.Load("100\tlate").Want("Status=Success")
			latest := db.Plan(everything)
			server.DropOldVersions()
			openOn(server, db, c.be, plan).Failure().Want(c.code, c.fragment)
			want(t, len(early.Drain()), 100)
			want(t, len(latest.Rows()), 101)
		})
	}
}

func TestTabletsGoWithTheirTableButOutliveItsName(t *testing.T) {
	server, db := startFilled(t, standin.Options{}, oneKeyedBucket)
	plan := db.Plan(everything)
	db.Exec("ALTER TABLE t RENAME u")
	want(t, len(plan.Rows()), 100)
	db.Exec("TRUNCATE TABLE u")
	openOn(server, db, 0, plan).Failure().Want(6, "tablet does not exist")
}

func TestScansAndContextsAreAccountedFor(t *testing.T) {
	server, db := startFilled(t, standin.Options{BEs: 2}, oneKeyedBucket)
	plan := db.Plan("SELECT id FROM $t WHERE id < 25")
	want(t, server.PlannedSQL(), []string{"SELECT id FROM `" + db.Name + "`.`t` WHERE id < 25"})
	params := plan.OpenParams(plan.IDs()...)
	params[6], params[7] = int32(10), map[string]string{"a": "b"}
	backend := db.Dial(server.ScanAddrs()[1])
	backend.Open(params).Drain()
	abandoned := backend.Open(params)
	abandoned.Next(0)
	delete(params, 13)
	backend.Open(params).Opened.Want(33, "mem_limit")

	whole := standin.Scan{
		BE: 1, Database: db.Name, Table: "t", Tablets: plan.IDs(), BatchSize: 10, QueryTimeout: 60, KeepAliveMinutes: 1,
		MemLimit: 1 << 30, Properties: map[string]string{"a": "b"},
	}
	part := whole
	whole.Rows, whole.Finished, whole.Closed, part.Rows = 25, true, true, 10
	want(t, server.Scans(), []standin.Scan{whole, part})
	want(t, server.OpenScanners(), 2)
	want(t, server.ExpireScanners(), 2)
	abandoned.Next(10).Want(31, "not found")
}

func TestScannersEndByKeepAliveAndByTimeout(t *testing.T) {
	server, db := startFilled(t, standin.Options{}, oneKeyedBucket)
	plan := db.Plan(everything)
	backend, params := plan.Backend(plan.IDs()[0]), plan.OpenParams(plan.IDs()...)
	params[11] = int16(0)
	backend.Open(params)
	db.Await("0", func() string { return fmt.Sprint(server.OpenScanners()) })

	params = plan.OpenParams(plan.IDs()...)
	params[12] = int32(1)
	slow, offset := backend.Open(params), 0
	db.Await("8", func() string {
		code, _ := slow.Next(offset).Status()
		offset = 100
		return fmt.Sprint(code)
	})
}

func TestStoppedBELosesItsContexts(t *testing.T) {
	server, db := startFilled(t, standin.Options{BEs: 2}, oneKeyedBucket)
	plan := db.Plan(everything)
	scanner := openOn(server, db, 0, plan)
	server.StopScanBE(0)
	if _, err := scanner.Try("get_next", contract.Struct{1: scanner.ID}); err == nil {
		t.Error("a stopped BE answered")
	}
	want(t, db.Plan(everything).Tablets[plan.IDs()[0]].Routings, server.ScanAddrs())
	want(t, len(openOn(server, db, 1, plan).Drain()), 100)
	must(t, server.StartScanBE(0))
	scanner.Backend = db.Dial(server.ScanAddrs()[0])
	scanner.Next(0).Want(31, "not found")
	want(t, len(plan.Rows()), 100)
}

func TestBEsAdvertisedElsewhereServeOnlyWhenRemapped(t *testing.T) {
	server, db := startFilled(t, standin.Options{BEs: 2, AdvertiseElsewhere: true}, oneKeyedBucket)
	plan := db.Plan(everything)
	routings, params := plan.Tablets[plan.IDs()[0]].Routings, plan.OpenParams(plan.IDs()...)
	want(t, routings, server.AdvertisedScanAddrs())
	for _, address := range routings {
		host, _, _ := net.SplitHostPort(address)
		want(t, host, "127.0.0.1")
		if _, err := db.Dial(address).Try("open_scanner", params); err == nil {
			t.Errorf("%s serves", address)
		}
		want(t, len(db.Dial(server.ScanAddrMapping()[address]).Open(params).Drain()), 100)
	}
}

func TestHookBreaksScans(t *testing.T) {
	server, db := startFilled(t, standin.Options{BEs: 2}, oneKeyedBucket)
	plan := db.Plan(everything)
	on := func(op standin.Op, after bool, action standin.Action) {
		server.SetHook(func(call standin.Call) standin.Action {
			if call.Op != op || call.After != after {
				return standin.Action{}
			}
			if op != standin.OpPlan {
				want(t, call, standin.Call{Op: op, After: after, Database: db.Name, Table: "t", BE: 1, Tablets: plan.IDs()})
			}
			return action
		})
	}
	for _, c := range []struct {
		after  bool
		action standin.Action
		offset int
	}{{false, standin.Action{Drop: true}, 0}, {true, standin.Action{Drop: true}, 100}, {true, standin.Action{Halve: true}, 100}} {
		on(standin.OpGetNext, c.after, c.action)
		scanner := openOn(server, db, 1, plan)
		if _, err := scanner.Try("get_next", contract.Struct{1: scanner.ID}); err == nil {
			t.Errorf("%+v: the reply came", c)
		}
		server.SetHook(nil)
		scanner.Backend = db.Dial(server.ScanAddrs()[1])
		scanner.Next(1).Want(31, fmt.Sprintf("context_offset=%d", c.offset))
		scanner.Close()
	}
	on(standin.OpOpenScanner, false, standin.Action{Fail: "no memory", Status: 5})
	failed := openOn(server, db, 1, plan)
	failed.Opened.Want(5, "no memory")
	on(standin.OpCloseScanner, false, standin.Action{Fail: "busy"})
	failed.Close().Want(6, "busy")
	want(t, server.OpenScanners(), 1)
	on(standin.OpPlan, false, standin.Action{Fail: "not ready", Status: 503})
	want(t, db.Send(db.PlanRequest(everything)).Want("exception=not ready").Code, 503)
}

func TestPlanNeedsSelect(t *testing.T) {
	server, db := startFilled(t, standin.Options{}, oneKeyedBucket)
	server.Restrict(standin.Grant{Privilege: "INSERT"}, standin.Grant{Privilege: "DROP"})
	want(t, db.Send(db.PlanRequest(everything)).Want("exception~SELECT privilege").Code, 401)
	server.Restrict(standin.Grant{Privilege: "SELECT", Database: db.Name, Table: "t"}, standin.Grant{Privilege: "DROP"})
	want(t, len(db.Plan(everything).Rows()), 100)
}

func TestEmptyPlanFails(t *testing.T) {
	_, db := start(t, standin.Options{EmptyPlanFails: true})
	db.Send(db.PlanRequest(everything)).Want("status=500", "exception~found [ 0]")
}

func TestMapWithANullKeyCannotBeScanned(t *testing.T) {
	server, db := start(t, standin.Options{})
	db.Exec("DROP TABLE t")
	db.CreateTable("v MAP<INT,INT>")
	db.Load("1\t{null:1}").Want("Status=Success")
	openOn(server, db, 0, db.Plan(everything)).Failure().Want(33, "null key")
}

func TestACopiedSketchListsItsMembersInAnotherOrder(t *testing.T) {
	_, db := start(t, standin.Options{})
	const one, two = "0100000000000000", "0200000000000000"
	db.WantQuery("SELECT hex(hll_serialize(hll_deserialize(unhex('0102"+one+two+"'))))", "0102"+two+one)
	db.WantQuery("SELECT bitmap_to_base64(base64_to_bitmap('CgIAAAAJAAAAAAAAAAMAAAAAAAAA'))", "CgIAAAADAAAAAAAAAAkAAAAAAAAA")
}
