package contract_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestTransaction_RowsAppearOnlyAtCommit(t *testing.T) {
	db := newTable(t, "v STRING")
	txn := db.NewTxn()
	txn.WantState("UNKNOWN")
	id := txn.Begin().Want("Status=OK", "TxnId~").Fields["TxnId"]
	txn.WantState("PREPARE")
	txn.Load("1\ta\n2\tb\n").Want("Status=OK", "TxnId="+id)
	txn.Prepare().Want("Status=OK", "NumberTotalRows=2", "NumberLoadedRows=2", "NumberFilteredRows=0")
	txn.WantState("PREPARED")
	db.WantRows()
	if reply := txn.Commit().Want("Status=OK", "TxnId="+id); reply.Fields["NumberTotalRows"] != "" {
		t.Errorf("a commit after prepare has row counts: %s", reply.Body)
	}
	txn.WantState("VISIBLE")
	db.WantRows("1|a", "2|b")
}

func TestTransaction_ChunkedBodyWithControlDelimitersAndExpressions(t *testing.T) {
	db := newTable(t, "`a, é` STRING, b VARBINARY, j JSON")
	db.Exec("INSERT INTO t (id) VALUES (2)")
	txn := db.NewTxn()
	txn.Begin("timeout: 60").Want("Status=OK")
	request := txn.Request("load", "", strict, "max_filter_ratio: 0", "timezone: UTC", `column_separator: \x01`, `row_delimiter: \x02`,
		"columns: `id`,`a, é`,`t1`,`t2`,`__op`,`b`=to_binary(`t1`,'hex'),`j`=parse_json(`t2`)")
	request.Stream = strings.NewReader("1\x01x\ty\n\x0100ff\x01{\"k\":1}\x010\x02" + "2\x01\\N\x01\\N\x01\\N\x011\x02")
	db.Send(request).Want("Status=OK")
	txn.Prepare("prepared_timeout: 60").Want("Status=OK")
	txn.Commit().Want("Status=OK")
	db.WantQuery("SELECT id, `a, é`, hex(b), j FROM t", "1|x\ty\n|00FF|{\"k\": 1}")
}

func TestTransaction_BeginIsRedirected(t *testing.T) {
	db := newTable(t, "v STRING")
	request := db.NewTxn().Request("begin", "")
	reply, err := db.Hop(db.LoadURL+request.Path, request)
	if err != nil || reply.Code != http.StatusTemporaryRedirect {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func TestTransaction_BeginWithoutLabelFails(t *testing.T) {
	db := newTable(t, "v STRING")
	db.NewTxn().Begin("label:").Want("Status=FAILED", "Message~class ")
}

func TestTransaction_BeginReusesAbortedLabel(t *testing.T) {
	db := newTable(t, "v STRING")
	txn := db.Open("1\told")
	txn.Rollback().Want("Status=OK")
	txn.Begin().Want("Status=OK")
	txn.Load("2\tnew").Want("Status=OK")
	txn.Commit().Want("Status=OK")
	db.WantRows("2|new")
}

func TestTransaction_BeginRefusesLabelInUseAndLeavesItsTransaction(t *testing.T) {
	db := newTable(t, "v STRING")
	txn := db.Open("1\ta")
	// The status is empty on the BE that holds the transaction, and RUNNING on another.
	if job := txn.Begin().Want("Status=LABEL_ALREADY_EXISTS", "ExistingJobStatus~").Fields["ExistingJobStatus"]; job != "" && job != "RUNNING" {
		t.Errorf("ExistingJobStatus is %q", job)
	}
	txn.WantState("PREPARE")
	prepared := db.Prepared("2\tb")
	prepared.Begin().Want("Status=LABEL_ALREADY_EXISTS", "ExistingJobStatus=RUNNING")
	prepared.Commit().Want("Status=OK")
	prepared.Begin().Want("Status=LABEL_ALREADY_EXISTS", "ExistingJobStatus=FINISHED")
}

func TestTransaction_BadRowsPassLoadAndFailPrepare(t *testing.T) {
	db := newTable(t, "v INT")
	txn := db.Open("1\t1\n2\tbad\n", strict)
	wantFiltered(t, db, txn.Prepare().Want("Status=INTERNAL_ERROR"), "bad")
	txn.WantState("ABORTED")
}

func TestTransaction_CallDuringLoadIsInProcessing(t *testing.T) {
	db := newTable(t, "v STRING")
	txn := db.NewTxn()
	txn.Begin().Want("Status=OK")
	body, feed := io.Pipe()
	request := txn.Request("load", "")
	request.Stream = body
	done := make(chan error)
	go func() {
		_, err := db.Try(request)
		_ = body.Close()
		done <- err
	}()
	// The write returns once the BE has asked for the body.
	if _, err := io.WriteString(feed, "1\ta\n"); err != nil {
		t.Fatal(err, <-done)
	}
	txn.Load("2\tb\n").Want("Status=TXN_IN_PROCESSING")
	txn.Prepare().Want("Status=TXN_IN_PROCESSING")
	_ = feed.Close()
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	txn.Commit().Want("Status=OK")
	db.WantRows("1|a")
}

func TestTransaction_LoadWithOtherHeadersRollsBack(t *testing.T) {
	db := newTable(t, "v STRING")
	txn := db.Open("1\ta\n")
	txn.Load("2,b\n", commas).Want("Status=INTERNAL_ERROR", "Message~load request not equal last")
	txn.WantState("ABORTED")
}

func TestTransaction_LoadOrRepeatedPrepareAfterPrepareIsNotExists(t *testing.T) {
	db := newTable(t, "v STRING")
	txn := db.Prepared("1\ta\n")
	txn.Prepare().Want("Status=TXN_NOT_EXISTS")
	txn.Load("2\tb\n").Want("Status=TXN_NOT_EXISTS")
	txn.WantState("PREPARED")
}

func TestTransaction_PrepareOrCommitOfNothingFails(t *testing.T) {
	db := newTable(t, "v STRING")
	for _, op := range []string{"prepare", "commit"} {
		txn := db.NewTxn()
		txn.Begin().Want("Status=OK")
		db.Send(txn.Request(op, "")).Want("Status=INTERNAL_ERROR", "Message~hasn't send any data yet")
	}
}

func TestTransaction_CommitWithoutPrepareCommitsWhatArrived(t *testing.T) {
	db := newTable(t, "v STRING")
	db.Open("1\thalf of a val").Commit().Want("Status=OK", "NumberLoadedRows=1")
	db.WantRows("1|half of a val")
}

func TestTransaction_RepeatedCommitIsOK(t *testing.T) {
	db := newTable(t, "v STRING")
	txn := db.Prepared("1\ta")
	id := txn.Commit().Want("Status=OK").Fields["TxnId"]
	txn.Commit().Want("Status=OK", "Message=Transaction "+id+" has already committed, label is "+txn.Label)
}

func TestTransaction_CommitOfAbortedFails(t *testing.T) {
	db := newTable(t, "v STRING")
	txn := db.Prepared("1\ta")
	txn.Rollback().Want("Status=OK")
	txn.Commit().Want("Status=FAILED", "Message~class ", "Message~Can not commit ABORTED transaction")
	db.WantRows()
}

func TestTransaction_RollbackBeforeCommitIsOKAndRepeatable(t *testing.T) {
	db := newTable(t, "v STRING")
	open, prepared := db.Open("1\ta"), db.Prepared("2\tb")
	open.Rollback().Want("Status=OK")
	open.WantState("ABORTED")
	prepared.Rollback().Want("Status=OK")
	prepared.WantState("ABORTED")
	prepared.Rollback().Want("Status=OK", "Message~has already aborted")
}

func TestTransaction_RollbackAfterCommitFails(t *testing.T) {
	db := newTable(t, "v STRING")
	txn := db.Prepared("1\ta")
	txn.Commit().Want("Status=OK")
	txn.Rollback().Want("Status=FAILED", "Message~Can not abort VISIBLE transaction")
	db.WantRows("1|a")
}

func TestTransaction_UnknownLabelFails(t *testing.T) {
	db := newTable(t, "v STRING")
	txn := db.NewTxn()
	txn.Load("1\ta").Want("Status=FAILED", "Message~Can't find the transaction")
	for _, op := range []string{"prepare", "commit", "rollback"} {
		db.Send(txn.Request(op, "")).Want("Status=FAILED", "Message~No transaction found")
	}
}

func TestTransaction_ResentLoadAppendsAgain(t *testing.T) {
	db := newLogTable(t)
	txn := db.Open("1\ta\n")
	txn.Load("1\ta\n").Want("Status=OK")
	txn.Commit().Want("Status=OK")
	db.WantRows("1|a", "1|a")
}

func TestTransaction_CSVBodiesAreConcatenated(t *testing.T) {
	db := newTable(t, "v STRING")
	txn := db.Open("1\tno delimiter")
	txn.Load(" follows\n").Want("Status=OK")
	txn.Commit().Want("Status=OK")
	db.WantRows("1|no delimiter follows")
}

func TestTransaction_EachJSONBodyMustBeComplete(t *testing.T) {
	db := newTable(t, "v STRING")
	whole := db.Open(`[{"id":1}]`, asJSON, "strip_outer_array: true")
	whole.Load(`[{"id":2}]`, asJSON, "strip_outer_array: true").Want("Status=OK")
	whole.Commit().Want("Status=OK")

	split := db.Open(`[{"id":3},`, asJSON, "strip_outer_array: true")
	split.Load(`{"id":4}]`, asJSON, "strip_outer_array: true")
	if reply := split.Commit(); reply.Fields["Status"] == "OK" {
		t.Errorf("committed a split document: %s", reply.Body)
	}
	db.WantRows("1|<null>", "2|<null>")
}

func TestTransaction_PartialUpdateMustBeLowerCase(t *testing.T) {
	db := newTable(t, "a STRING, b STRING")
	db.Exec("INSERT INTO t VALUES (1, 'a', 'b'), (2, 'a', 'b')")
	db.Open("1\tnew", "columns: id,a", partial).Commit().Want("Status=OK")
	db.Open("2\tnew", "columns: id,a", "partial_update: TRUE").Commit().Want("Status=OK")
	db.WantRows("1|new|b", "2|new|<null>")
}

func TestTransaction_SizeCapCountsAllLoadsTogether(t *testing.T) {
	db := newTable(t, "v STRING")
	txn := db.Open(`{"id":1}`, asJSON)
	request := txn.Request("load", "", asJSON)
	request.Stream, request.Length = unreadBody{t}, jsonCap
	db.Send(request).Want("Status=INTERNAL_ERROR", "Message~The size of this batch exceed the max size")
}

func TestTransaction_TimeoutAbortsUnprepared(t *testing.T) {
	db := newTable(t, "v STRING")
	txn := db.NewTxn()
	txn.Begin("timeout: 1").Want("Status=OK")
	db.Await("ABORTED", txn.State)
}

func TestTransaction_IdleTimeoutAbortsUnprepared(t *testing.T) {
	db := newTable(t, "v STRING")
	txn := db.NewTxn()
	txn.Begin("idle_transaction_timeout: 1").Want("Status=OK")
	db.Await("ABORTED", txn.State)
}

func TestTransaction_PreparedTimeoutAbortsPrepared(t *testing.T) {
	db := newTable(t, "v STRING")
	txn := db.Open("1\ta")
	txn.Prepare("prepared_timeout: 1").Want("Status=OK")
	db.Await("ABORTED", txn.State)
	txn.Commit().Want("Status=FAILED", "Message~Can not commit ABORTED transaction")
	db.WantRows()
}

func TestTransaction_CommitOrderDecidesWhichWriteWins(t *testing.T) {
	db := newTable(t, "v STRING")
	first, second := db.Prepared("1\tbegun first"), db.Prepared("1\tbegun second")
	second.Commit().Want("Status=OK")
	first.Commit().Want("Status=OK")
	db.WantRows("1|begun first")
}

func TestTransaction_LoadStateHasLowerCaseFields(t *testing.T) {
	db := newTable(t, "v STRING")
	db.Send(db.NewTxn().StateRequest()).Want("status=OK", "msg~", "state=UNKNOWN")
}
