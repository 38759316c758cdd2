package contract_test

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"sidereal/internal/testbed/contract"
)

// Each test here pins the facts of a result that StarRocks recorded from a real server.
// Its comment names the case, under test/sql/ in StarRocks/starrocks.

// test_stream_load/R/test_stream_load_with_merge_condition
func TestRecorded_MergeConditionIgnoresOnlyLowerVersions(t *testing.T) {
	db := newTable(t, "owner STRING, revision INT NOT NULL")
	loadAtOnce := func(bodies ...string) {
		replies, errs := make([]contract.Reply, len(bodies)), make([]error, len(bodies))
		var loads sync.WaitGroup
		for i, body := range bodies {
			loads.Go(func() { replies[i], errs[i] = db.Try(db.LoadRequest(body, asJSON, "merge_condition: revision")) })
		}
		loads.Wait()
		for i, reply := range replies {
			if errs[i] != nil {
				t.Fatal(errs[i])
			}
			reply.Want("Status=Success", "Message=OK")
		}
	}
	loadAtOnce(`{"id":1,"owner":"first","revision":5}`, `{"id":2,"owner":"first","revision":5}`, `{"id":3,"owner":"first","revision":5}`)
	loadAtOnce(`{"id":1,"owner":"lower","revision":4}`, `{"id":2,"owner":"equal","revision":5}`, `{"id":3,"owner":"higher","revision":6}`)
	db.WantRows("1|first|5", "2|equal|5", "3|higher|6")
}

// test_condition_update/R/test_condition_update
func TestRecorded_MergeConditionErrorsAndPartialUpdate(t *testing.T) {
	db := newDatabase(t)
	db.Exec("CREATE TABLE t (id INTEGER, site VARCHAR(20), stock INTEGER, price INTEGER) ENGINE=OLAP " +
		"PRIMARY KEY (id, site) DISTRIBUTED BY HASH (id) BUCKETS 4" + properties)
	db.Exec(`INSERT INTO t VALUES (1, "north", 10, 1), (2, "south", 20, 2)`)
	const whole, part, some = "1,north,11,5\n2,south,19,5\n", "1,north,10\n2,south,21\n", "columns: id,site,stock"
	const missing = " does not exist. If you are doing partial update with condition update, please check condition " +
		"column is in the given update columns. Otherwise please check condition column is in table t"

	db.Load(whole, commas, "merge_condition: id").Want("Status=Fail", "Message=Merge condition column id should not be primary key!")
	db.Load(whole, commas, "merge_condition: age").Want("Status=Fail", "Message=Merge condition column age"+missing)
	db.Load(part, commas, partial, some, "merge_condition: price").Want("Status=Fail", "Message=Merge condition column price"+missing)
	db.WantRows("1|north|10|1", "2|south|20|2")

	db.Load(whole, commas, "merge_condition: stock").Want("Status=Success", "Message=OK")
	db.WantRows("1|north|11|5", "2|south|20|2")
	db.Load(part, commas, partial, some, "merge_condition: stock").Want("Status=Success", "Message=OK")
	db.WantRows("1|north|11|5", "2|south|21|2")
}

func newPetTable(t *testing.T) *contract.Database {
	t.Helper()
	db := newTable(t, `pet CHAR(12) NULL DEFAULT "" COMMENT "", town CHAR(12) NULL DEFAULT "", legs CHAR(4) NULL DEFAULT ""`)
	db.Exec("INSERT INTO t VALUES (1, 'cat', 'Oslo', 4), (2, 'hen', 'Rome', 2)")
	return db
}

// test_stream_load/R/test_partial_update_with_char
func TestRecorded_JSONPartialUpdateKeepsOtherColumns(t *testing.T) {
	db := newPetTable(t)
	db.Load(`{"id":1, "town": "Bern"}`, asJSON, partial, "columns: id, town").Want("Status=Success", "Message=OK")
	db.WantRows("1|cat|Bern|4", "2|hen|Rome|2")
	db.WantQuery(`SELECT * FROM t WHERE pet = "cat"`, "1|cat|Bern|4")
}

// test_stream_load/R/test_partial_update_case_sensitive
func TestRecorded_ColumnsIgnoreCaseAndQuotesAreLiteral(t *testing.T) {
	db := newPetTable(t)
	db.Load(`1,"Bern"`, "format: csv", commas, partial, "columns: ID, town").Want("Status=Success", "Message=OK")
	db.WantRows(`1|cat|"Bern"|4`, "2|hen|Rome|2")
	db.WantQuery(`SELECT * FROM t WHERE pet = "cat"`, `1|cat|"Bern"|4`)
}

// test_partial_update_column_mode/R/test_partial_update_upsert
func TestRecorded_ColumnModeInsertsNewKeysUnlessSortedByAValue(t *testing.T) {
	db := newDatabase(t)
	sortedBy := func(columns string) {
		db.Exec("DROP TABLE IF EXISTS t")
		db.Exec("CREATE TABLE IF NOT EXISTS t (id INT, part INT, weight INT, a INT, b INT) PRIMARY KEY (id, part) " +
			"DISTRIBUTED BY HASH (id) BUCKETS 1 ORDER BY (" + columns + ")" + properties)
	}
	loadBoth := func(expectations ...string) {
		db.Load("1,1,7,10", commas, partial, "partial_update_mode: column", "columns: id,part,weight,a").Want(expectations...)
		db.Load("2,1,20", commas, partial, "partial_update_mode: column", "columns: id,part,a").Want(expectations...)
	}
	sortedBy("weight, part")
	loadBoth("Status=Fail", "Message~table with sort key do not support partial update")
	db.WantRows()
	sortedBy("id, part")
	loadBoth("Status=Success", "Message=OK")
	db.WantRows("1|1|7|10|<null>", "2|1|<null>|20|<null>")
}

// test_stream_load/R/test_stream_load_txn_csv_format
func TestRecorded_TransactionHonoursCSVOptionsAcrossLoads(t *testing.T) {
	db := newTable(t, "a VARCHAR(40), b VARCHAR(40)")
	options := []string{commas, `enclose: "`, `escape: \`, "skip_header: 2", "trim_space: true"}
	txn := db.Open("first header\n", options...)
	txn.Load("second header\n"+`1,"salt, pepper",   left`+"\n2,  also,x\n"+`3,"a \"b\"",y`+"\n", options...).Want("Status=OK")
	txn.Prepare().Want("Status=OK")
	txn.Commit().Want("Status=OK")
	db.WantRows("1|salt, pepper|left", "2|also|x", `3|a "b"|y`)
}

const debezium = "envelope: debezium"

var debeziumUpserts = []string{
	`{"op":"c","before":null,"after":{"id":1,"item":"nail","qty":9}}`,
	`{"op":"r","before":null,"after":{"id":2,"item":"bolt","qty":8}}`,
	`{"op":"u","before":{"id":3,"item":"was","qty":0},"after":{"id":3,"item":"nut","qty":7}}`,
}

func inPayloads(events ...string) string {
	return `{"payload":` + strings.Join(events, `} {"payload":`) + "}"
}

// test_stream_load/R/test_stream_load_debezium_json
func TestRecorded_DebeziumEnvelope(t *testing.T) {
	t.Parallel()
	const columns = "item VARCHAR(20), qty INT"
	for name, body := range map[string]string{"payload": inPayloads(debeziumUpserts...), "bare": strings.Join(debeziumUpserts, " ")} {
		t.Run(name, func(t *testing.T) {
			db := newTable(t, columns)
			db.Load(body, asJSON, debezium).Want("Status=Success")
			db.WantRows("1|nail|9", "2|bolt|8", "3|nut|7")
		})
	}
	t.Run("delete", func(t *testing.T) {
		db := newTable(t, columns)
		db.Exec("INSERT INTO t VALUES (1, 'nail', 9), (2, 'bolt', 8)")
		db.Load(inPayloads(`{"op":"d","before":{"id":1,"item":"nail","qty":9},"after":null}`), asJSON, debezium).Want("Status=Success")
		db.WantRows("2|bolt|8")
	})
	t.Run("jsonpaths", func(t *testing.T) {
		db := newTable(t, "item VARCHAR(20)")
		db.Load(inPayloads(debeziumUpserts...), asJSON, debezium, `jsonpaths: ["$.id","$.item"]`).Want("Status=Success")
		db.WantRows("1|nail", "2|bolt", "3|nut")
	})
	t.Run("tombstone", func(t *testing.T) {
		db := newTable(t, columns)
		db.Load(inPayloads("null", debeziumUpserts[0]), asJSON, debezium).Want("Status=Success")
		db.WantRows("1|nail|9")
	})
	for name, event := range map[string]string{
		"no op":       `{"before":null,"after":{"id":1}}`,
		"unknown op":  `{"op":"z","before":null,"after":{"id":1}}`,
		"null after":  `{"op":"c","before":null,"after":null}`,
		"null before": `{"op":"d","before":null,"after":null}`,
	} {
		t.Run(name, func(t *testing.T) {
			newTable(t, columns).Load(inPayloads(event), asJSON, debezium).Want("Status=Fail")
		})
	}
}

// test_stream_load/R/test_stream_load_txn_debezium_json
func TestRecorded_DebeziumTransactionNeedsNeitherPrepareNorExpect(t *testing.T) {
	db := newTable(t, "item VARCHAR(20), qty INT")
	db.Open(inPayloads(debeziumUpserts...), asJSON, debezium, "Expect:").Commit().Want("Status=OK")
	db.WantRows("1|nail|9", "2|bolt|8", "3|nut|7")
}

// test_stream_load/R/test_stream_load_basic_txn, the commit operations
func TestRecorded_CallsAfterCommit(t *testing.T) {
	db := newLogTable(t)
	txn := db.Open("1,kept", commas)
	txn.Commit().Want("Status=OK")
	txn.Commit().Want("Status=OK")
	txn.Load("2,late", commas).Want("Status=TXN_NOT_EXISTS")
	txn.Rollback().Want("Status=FAILED")
	db.WantRows("1|kept")
	txn.Begin().Want("Status=LABEL_ALREADY_EXISTS")
}

// test_stream_load/R/test_stream_load_basic_txn, the rollback operations
func TestRecorded_CallsAfterRollback(t *testing.T) {
	db := newLogTable(t)
	txn := db.Open("1,undone", commas)
	txn.Rollback().Want("Status=OK")
	txn.Rollback().Want("Status=OK")
	txn.Load("2,late", commas).Want("Status=TXN_NOT_EXISTS")
	txn.Commit().Want("Status=FAILED")
	db.WantQuery("SELECT count(*) FROM t", "0")
	txn.Begin().Want("Status=OK")
}

// test_stream_load/R/test_stream_load_basic_txn, the edge cases
func TestRecorded_UnknownEmptyAndTwiceBegunLabels(t *testing.T) {
	db := newLogTable(t)
	unknown := db.NewTxn()
	unknown.Load("1,a", commas).Want("Status=FAILED")
	unknown.Commit().Want("Status=FAILED")
	unknown.Rollback().Want("Status=FAILED")

	committed, rolledBack, twice := db.NewTxn(), db.NewTxn(), db.NewTxn()
	committed.Begin().Want("Status=OK")
	committed.Commit().Want("Status=INTERNAL_ERROR")
	rolledBack.Begin().Want("Status=OK")
	rolledBack.Rollback().Want("Status=OK")
	twice.Begin().Want("Status=OK")
	twice.Begin().Want("Status=LABEL_ALREADY_EXISTS")
	twice.Rollback().Want("Status=OK")
	db.WantQuery("SELECT count(*) FROM t", "0")
}

// test_stream_load/R/test_prepared_timeout
func TestRecorded_ReplyBodiesAndPreparedTimeouts(t *testing.T) {
	db := newLogTable(t)
	prepare := func(body string, headers ...string) contract.Txn {
		txn := db.NewTxn()
		wantOK(t, txn, txn.Begin(), "BeginTxnTimeMs")
		wantOK(t, txn, txn.Load(body).Want("LoadBytes=3"), "LoadBytes StreamLoadPlanTimeMs ReceivedDataTimeMs")
		wantOK(t, txn, txn.Prepare(headers...).Want("NumberTotalRows=1", "NumberLoadedRows=1", "NumberFilteredRows=0",
			"NumberUnselectedRows=0", "LoadBytes=3"),
			"NumberTotalRows NumberLoadedRows NumberFilteredRows NumberUnselectedRows LoadBytes LoadTimeMs "+
				"StreamLoadPlanTimeMs ReceivedDataTimeMs WriteDataTimeMs CommitAndPublishTimeMs")
		return txn
	}
	long, standard, short := prepare("1\ta", "prepared_timeout: 300"), prepare("2\tb"), prepare("3\tc", "prepared_timeout: 1")
	db.Await("ABORTED", short.State)
	for _, txn := range []contract.Txn{long, standard} {
		wantOK(t, txn, txn.Commit(), "")
		txn.WantState("VISIBLE")
	}
	db.WantRows("1|a", "2|b")
}

// wantOK checks that a reply has the fields of every successful call, these others, and no more.
func wantOK(t *testing.T, txn contract.Txn, reply contract.Reply, others string) {
	t.Helper()
	reply.Want("Status=OK", "Message=", "Label="+txn.Label)
	got := slices.Sorted(maps.Keys(reply.Fields))
	if want := slices.Sorted(strings.FieldsSeq("Status Message Label TxnId " + others)); !slices.Equal(got, want) {
		t.Errorf("fields are %q, want %q", got, want)
	}
}

// test_stream_load/R/test_stream_load_label_already_exist
func TestRecorded_DuplicateLabelReply(t *testing.T) {
	db := newLogTable(t)
	label := db.NewTxn().Label
	db.Load("1,a", commas, "label: "+label).Want("Label="+label, "Status=Success", "Message=OK")
	db.Load("1,a", commas, "label: "+label).Want("TxnId=-1", "Label="+label, "Status=Label Already Exists",
		"ExistingJobStatus=FINISHED", "Message=Label ["+label+"] has already been used.")
	db.WantRows("1|a")
}
