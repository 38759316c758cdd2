package standin_test

import (
	"database/sql"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"

	"sidereal/internal/testbed/contract"
	"sidereal/internal/testbed/standin"
)

// start returns a server of the test's own, and a database whose table t has the key id and the column v STRING.
func start(t *testing.T, options standin.Options) (*standin.Server, *contract.Database) {
	t.Helper()
	t.Parallel()
	server, err := standin.Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	db := contract.Cluster{LoadURL: server.LoadURLs()[0], QueryAddr: server.QueryAddr(), User: "root"}.NewDatabase(t)
	db.CreateTable("v STRING")
	// The database is dropped over MySQL, which no hook may disturb.
	t.Cleanup(func() { server.SetHook(nil) })
	return server, db
}

func want[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestStartReportsAFixedPortInUse(t *testing.T) {
	server, _ := start(t, standin.Options{FEs: 3})
	want(t, len(server.LoadURLs()), 3)
	host, port, err := net.SplitHostPort(server.QueryAddr())
	must(t, err)
	want(t, host, "127.0.0.1")
	taken, err := strconv.Atoi(port)
	must(t, err)
	for _, options := range []standin.Options{{HTTPPort: taken}, {QueryPort: taken}, {BEPort: taken}} {
		if second, err := standin.Start(options); err == nil {
			second.Close()
			t.Errorf("started with %+v", options)
		}
	}
}

func TestRowsArePrintedInKeyOrder(t *testing.T) {
	server, db := start(t, standin.Options{})
	db.Exec("DROP TABLE t")
	must(t, server.Exec("CREATE TABLE "+db.Name+".t (id INT, b VARBINARY, f DOUBLE, j JSON) PRIMARY KEY (id) DISTRIBUTED BY HASH (id)"))
	db.Load("10\tAP8=\t1e16\t[1e21,1e-7,123456789012345678901234567890]\n9\t\\N\tnan\t\\N\n").Want("Status=Success")
	rows, err := server.Rows(db.Name, "t")
	must(t, err)
	want(t, rows, []map[string]*string{
		{"id": new("9"), "b": nil, "f": new("nan"), "j": nil},
		{"id": new("10"), "b": new("\x00\xff"), "f": new("1e+16"), "j": new("[1e+21, 1e-7, 1.2345678901234568e+29]")},
	})
	want(t, server.LoadedRows(db.Name, "t"), 2)
	if _, err := server.Rows(db.Name, "missing"); err == nil {
		t.Error("read a table that does not exist")
	}
}

func TestDiscardRowsOnlyCounts(t *testing.T) {
	server, db := start(t, standin.Options{DiscardRows: true})
	for _, load := range []struct {
		body    string
		headers []string
	}{
		{"1\x01a\x022\x01b\x02", []string{`row_delimiter: \x02`}},
		{"not even a row<>nor this", []string{"row_delimiter: <>"}},
		{`[{"v":"}\"{"},{"v":[{}]}]`, []string{"format: json", "strip_outer_array: true"}},
		{`{"v":{}} {}`, []string{"format: json"}},
	} {
		txn := db.NewTxn()
		txn.Begin().Want("Status=OK")
		request := txn.Request("load", "", load.headers...)
		request.Stream = iotest.OneByteReader(strings.NewReader(load.body))
		db.Send(request).Want("Status=OK")
		txn.Prepare().Want("Status=OK", "NumberLoadedRows=2")
		txn.Commit().Want("Status=OK")
	}
	db.Prepared("uncommitted")
	want(t, server.LoadedRows(db.Name, "t"), 8)
	db.WantRows()
}

func TestTooManyVersionsUntilCompaction(t *testing.T) {
	server, db := start(t, standin.Options{MaxVersions: 2, CompactionInterval: time.Hour})
	db.Load("1\ta").Want("Status=Success")
	db.Load("2\ta").Want("Status=Success")
	db.Load("3\ta").Want("Status=Fail", "Message~too many versions")
	txn := db.Open("3\ta")
	txn.Prepare().Want("Status=SERVICE_UNAVAILABLE", "Message~too many versions")
	txn.WantState("ABORTED")
	server.Compact()
	db.Load("3\ta").Want("Status=Success")
}

func TestCompactionRunsByItself(t *testing.T) {
	_, db := start(t, standin.Options{MaxVersions: 1, CompactionInterval: 30 * time.Millisecond})
	for range 3 {
		db.Await("Success", func() string { return db.Load("1\ta").Fields["Status"] })
	}
}

func TestRunningTransactionsAreCappedWithPrepared(t *testing.T) {
	_, db := start(t, standin.Options{MaxRunningTxns: 2})
	db.Open("1\ta")
	prepared := db.Prepared("2\tb")
	db.NewTxn().Begin().Want("Message~current running txns on db")
	db.Load("3\tc").Want("Status=Fail", "Message~current running txns on db")
	prepared.Commit().Want("Status=OK")
	db.NewTxn().Begin().Want("Status=OK")
}

func TestLabelsBeyondTheKeptCountAreEvictedAndLoadAgain(t *testing.T) {
	server, db := start(t, standin.Options{LabelKeepMax: 3})
	prepared := db.Prepared("9\tz")
	for _, label := range []string{"a", "b", "c"} {
		db.Load("1\t"+label, "label: "+label).Want("Status=Success")
	}
	want(t, server.Transactions(), map[string]string{prepared.Label: "PREPARED", "b": "VISIBLE", "c": "VISIBLE"})
	db.Load("1\ta", "label: a").Want("Status=Success")
	db.WantRows("1|a")
}

func TestBEKeysOpenTransactionsByLabelAlone(t *testing.T) {
	_, db := start(t, standin.Options{})
	other := db.NewDatabase(t)
	other.CreateTable("v STRING")
	other.Txn(db.Open("1\ta").Label).Begin().Want("Status=LABEL_ALREADY_EXISTS", "ExistingJobStatus=")
}

func TestSizeCaps(t *testing.T) {
	_, db := start(t, standin.Options{MaxJSONBytes: 10, MaxBodyBytes: 20})
	chunked := func(body string, headers ...string) contract.Reply {
		request := db.LoadRequest("", headers...)
		request.Stream = strings.NewReader(body)
		return db.Send(request)
	}
	db.Load(`{"id": 1000}`, "format: json").Want("Status=Fail", "Message~exceed the max size")
	chunked(`{"id": 1000}`, "format: json").Want("Status=Success")
	chunked("1\t"+strings.Repeat("x", 20)).Want("Status=Fail", "Message~exceed limit")
	db.Open("1\tfifteen bytes").Load("2\tfifteen bytes").Want("Status=INTERNAL_ERROR", "Message~body size 30 exceed limit")
	want(t, db.Load("1\ta", "columns: "+strings.Repeat("c", 1<<15)).Code, http.StatusBadRequest)
}

func TestSharedDataAppliesDeletesLast(t *testing.T) {
	_, db := start(t, standin.Options{SharedData: true})
	db.Load("1\t\t1\n1\tlost\t0\n2\tkept\t0\n", "columns: id, v, __op").Want("Status=Success")
	db.WantRows("2|kept")
	db.Exec("ALTER TABLE t ADD COLUMN `a=b` INT")
	if job := db.Query("SHOW ALTER TABLE COLUMN")[0]; !strings.HasSuffix(job, "|default_warehouse") {
		t.Errorf("no warehouse in %s", job)
	}
}

func TestSharedNothingRefusesOperatorsInColumnNames(t *testing.T) {
	_, db := start(t, standin.Options{})
	for _, operator := range "=<>!*" {
		db.Refuses(fmt.Sprintf("ALTER TABLE t ADD COLUMN `a%cb` INT", operator), "Incorrect column name")
	}
}

func TestOlderTransactionAPIIgnoresEnclose(t *testing.T) {
	_, db := start(t, standin.Options{TxnLoadIgnoresCSVOptions: true})
	db.Open("1\t'a'", "enclose: '").Commit().Want("Status=OK")
	db.Load("2\t'a'", "enclose: '").Want("Status=Success")
	db.WantRows("1|'a'", "2|a")
}

func TestMapKeysAreUnescapedTwice(t *testing.T) {
	_, db := start(t, standin.Options{})
	db.Exec("CREATE TABLE m (id INT NOT NULL, v MAP<STRING,INT>) PRIMARY KEY (id) DISTRIBUTED BY HASH (id)")
	load := func(key string) contract.Reply {
		request := db.LoadRequest(`{"id":1,"v":{"`+key+`":1}}`, "format: json", "strict_mode: true")
		request.Path = strings.Replace(request.Path, "/t/", "/m/", 1)
		return db.Send(request)
	}
	load(`a\\tb`).Want("Status=Success")
	db.WantQuery("SELECT v FROM m", "{\"a\tb\":1}")
	load(`a\"b`).Want("Status=Fail")
}

func TestOlderInformationSchema(t *testing.T) {
	_, db := start(t, standin.Options{OldInformationSchema: true, Version: "3.0.4"})
	db.Exec("CREATE TABLE u (id INT, a ARRAY<INT>, b VARBINARY, d DECIMAL(5,2) DEFAULT '1') DUPLICATE KEY (id)")
	db.WantQuery("SELECT COLUMN_TYPE, IS_NULLABLE, COLUMN_DEFAULT FROM information_schema.COLUMNS WHERE TABLE_NAME = 'u' ORDER BY ORDINAL_POSITION",
		"int(11)|NO|<null>", "unknown|NO|<null>", "unknown|NO|<null>", "decimal(5,2)|NO|<null>")
	db.WantQuery("select current_version() as version", "3.0.4")
}

func TestFollowerRedirectsToLeaderAndLeaderToBE(t *testing.T) {
	server, db := start(t, standin.Options{RedirectAcrossHosts: true})
	request := db.NewTxn().Request("begin", "")
	next := func(base string) *url.URL {
		reply, err := db.Hop(base+request.Path, request)
		must(t, err)
		location, err := url.Parse(reply.Header.Get("Location"))
		must(t, err)
		return location
	}
	want(t, next(server.LoadURLs()[1]).String(), server.LoadURLs()[0]+request.Path)
	want(t, next(server.LoadURLs()[0]).Hostname(), "localhost")
}

func TestEveryNodeChecksCredentials(t *testing.T) {
	_, db := start(t, standin.Options{})
	txn := db.Open("1\ta")
	request := txn.Request("prepare", "")
	redirect, err := db.Hop(db.LoadURL+request.Path, request)
	must(t, err)
	stranger := *db
	stranger.User = "stranger"
	reply, err := stranger.Hop(redirect.Header.Get("Location"), request)
	must(t, err)
	reply.Want("Status=NOT_AUTHORIZED", "Message~Access denied")
	want(t, db.Send(txn.Request("prepare", "", "Authorization:")).Code, http.StatusUnauthorized)
	if err := stranger.Connect(t, "").PingContext(t.Context()); err == nil {
		t.Error("an unknown user connected")
	}
	txn.WantState("PREPARE")
}

func TestAlterTakesItsDelay(t *testing.T) {
	_, db := start(t, standin.Options{AlterDelay: time.Hour})
	db.Exec("ALTER TABLE t ADD COLUMN w INT")
	want(t, db.AlterState(), "PENDING")
	db.Load("1\ta\t5", "columns: id, v, w", "strict_mode: true").Want("Status=Success")
	db.WantRows("1|a")
	db.Refuses("TRUNCATE TABLE t", "not NORMAL")
}

func TestLoadBegunDuringAlterFitsTheNewSchema(t *testing.T) {
	_, db := start(t, standin.Options{})
	earlier := db.Prepared("1\ta")
	db.Exec("ALTER TABLE t ADD COLUMN w INT DEFAULT '7', DROP COLUMN v")
	later := db.Prepared("2\tb")
	earlier.Rollback().Want("Status=OK")
	db.Await("FINISHED", db.AlterState)
	later.Commit().Want("Status=OK")
	db.WantRows("2|7")
}

func TestAlterIsCancelledIfAValueDoesNotFit(t *testing.T) {
	_, db := start(t, standin.Options{})
	db.Exec("DROP TABLE t")
	db.CreateTable("v INT")
	db.Exec("INSERT INTO t VALUES (1, 12345)")
	db.Exec("ALTER TABLE t MODIFY COLUMN v VARCHAR(2)")
	db.Await("CANCELLED", db.AlterState)
	db.WantRows("1|12345")
}

func TestTruncateAndDropUnderAPreparedTransaction(t *testing.T) {
	_, db := start(t, standin.Options{})
	truncated := db.Prepared("1\ta")
	db.Exec("TRUNCATE TABLE t")
	truncated.Commit().Want("Status=OK")
	db.WantRows()
	dropped := db.Prepared("1\ta")
	db.Exec("DROP TABLE t")
	db.CreateTable("v STRING")
	dropped.Commit().Want("Status=FAILED", "Message~does not exist")
	db.WantRows()
}

func TestWhatIsNotModelledIsRefused(t *testing.T) {
	_, db := start(t, standin.Options{})
	const refusal = "the stand-in does not model"
	db.Load("1\ta", "where: id > 0").Want("Status=Fail", "Message~"+refusal)
	db.Load("1\ta", "columns: id, x, v=upper(x)").Want("Status=Fail", "Message~"+refusal)
	db.NewTxn().Begin("transaction_type: multi").Want("Status=FAILED", "Message~"+refusal)
	db.Refuses("SELECT * FROM information_schema.loads", refusal)
	db.Refuses("UPDATE t SET v = 'a'", "syntax error")
	db.Exec("DROP TABLE t")
	db.CreateTable("b VARBINARY, m MAP<INT,STRUCT<a INT>>")
	db.Load(`{"id":1}`, "format: json", "columns: id, b").Want("Status=Fail", "Message~"+refusal)
	db.Load("1\t{}", "columns: id, m").Want("Status=Fail", "Message~"+refusal)
}

func TestPartialUpdateOfANewKeyInventsNotNullValues(t *testing.T) {
	_, db := start(t, standin.Options{})
	db.Exec("DROP TABLE t")
	db.CreateTable("n INT NOT NULL, d DECIMAL(3,1) NOT NULL, s STRING NOT NULL, a ARRAY<INT> NOT NULL")
	db.Load("1", "columns: id", "partial_update: true", "strict_mode: true").Want("Status=Success")
	db.WantRows("1|0|0.0||[]")
}

func TestKeysOrderByValueNotByText(t *testing.T) {
	server, db := start(t, standin.Options{})
	db.Exec("CREATE TABLE u (seen DATE, big LARGEINT) PRIMARY KEY (seen, big) DISTRIBUTED BY HASH (big)")
	db.Exec("INSERT INTO u VALUES ('2024-01-02', -1), ('2024-01-01', 10), ('2024-01-01', 9)")
	rows, err := server.Rows(db.Name, "u")
	must(t, err)
	var order []string
	for _, row := range rows {
		order = append(order, *row["big"])
	}
	want(t, order, []string{"9", "10", "-1"})
}

func TestJSONMustBeUnicode(t *testing.T) {
	_, db := start(t, standin.Options{})
	for _, text := range []string{"\xff", `\ud83d`, `\ud83d\u0041`, `\ude00`, "\n"} {
		db.Load(`{"id":1,"v":"`+text+`"}`, "format: json", "max_filter_ratio: 1").Want("Status=Fail", "Message~Failed to parse json")
	}
}

func TestJSONPathsCannotNameAQuoteOrBracket(t *testing.T) {
	_, db := start(t, standin.Options{})
	for _, path := range []string{`$.\"a[b]\"`, `$.a\\\"b`, `$.a\\b`} {
		db.Load(`{"id":1}`, "format: json", `jsonpaths: ["$.id", "`+path+`"]`).Want("Status=Fail", "Message~Invalid json path")
	}
}

func TestStatementsOfDriversWhenTheyConnect(t *testing.T) {
	server, db := start(t, standin.Options{})
	db.WantQuery("/* mysql-connector-java */SELECT @@session.auto_increment_increment AS auto_increment_increment, @@time_zone AS time_zone", "1|UTC")
	db.Exec("SET character_set_results = NULL, autocommit=1")
	pool, err := sql.Open("mysql", "root@tcp("+server.QueryAddr()+")/?charset=utf8mb4&maxAllowedPacket=0")
	must(t, err)
	defer func() { _ = pool.Close() }()
	must(t, pool.PingContext(t.Context()))
}
