package contract_test

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

func TestStreamLoad_SuccessIsVisibleAndCounted(t *testing.T) {
	db := newTable(t, "v STRING")
	label := db.NewTxn()
	db.Load("1\ta\n2\tb\n", "label: "+label.Label).Want("Status=Success", "Message=OK", "Label="+label.Label, "TxnId~",
		"NumberTotalRows=2", "NumberLoadedRows=2", "NumberFilteredRows=0", "NumberUnselectedRows=0", "LoadBytes=8", "LoadTimeMs~")
	label.WantState("VISIBLE")
	db.WantRows("1|a", "2|b")
}

func TestStreamLoad_FEDemandsExpectContinue(t *testing.T) {
	db := newTable(t, "v STRING")
	db.Load("1\ta", "Expect:").Want("Status=FAILED", "Message~There is no 100-continue header")
}

func TestStreamLoad_FERedirectsUnreadAndCloses(t *testing.T) {
	db := newTable(t, "v STRING")
	request := db.LoadRequest("")
	request.Stream, request.Length = unreadBody{t}, 10
	reply, err := db.Hop(db.LoadURL+request.Path, request)
	if err != nil || reply.Code != http.StatusTemporaryRedirect || !reply.Closed {
		t.Fatalf("got %+v, %v", reply, err)
	}
	location, err := url.Parse(reply.Header.Get("Location"))
	if err != nil || location.Scheme != "http" || location.User != nil || location.Path != request.Path {
		t.Errorf("Location is %v, %v", location, err)
	}
}

func TestStreamLoad_BENeedsCredentialsAgain(t *testing.T) {
	db := newTable(t, "v STRING")
	redirect, err := db.Hop(db.LoadURL+db.LoadRequest("").Path, db.LoadRequest("1\ta"))
	if err != nil {
		t.Fatal(err)
	}
	reply, err := db.Hop(redirect.Header.Get("Location"), db.LoadRequest("1\ta", "Authorization:"))
	if err != nil {
		t.Fatal(err)
	}
	reply.Want("Status=Fail", "Message~no valid Basic authorization")
	db.WantRows()
}

func TestStreamLoad_FailureIsHTTP200AndMayPrecedeTheBody(t *testing.T) {
	db := newTable(t, "v STRING")
	request := db.LoadRequest("", "format: xml")
	request.Stream, request.Length = unreadBody{t}, 10
	if reply := db.Send(request).Want("Status=Fail", "Message~unknown data format"); reply.Code != http.StatusOK {
		t.Errorf("HTTP %d", reply.Code)
	}
}

func TestStreamLoad_LabelDefaultsToUUID(t *testing.T) {
	db := newLogTable(t)
	first, second := db.Load("1\ta").Want("Status=Success"), db.Load("1\ta").Want("Status=Success")
	if label := first.Fields["Label"]; len(label) != 36 || label == second.Fields["Label"] {
		t.Errorf("labels are %q and %q", label, second.Fields["Label"])
	}
	db.WantRows("1|a", "1|a")
}

func compress(t *testing.T, algorithm, text string) string {
	t.Helper()
	var (
		out    bytes.Buffer
		writer io.WriteCloser
		err    error
	)
	switch algorithm {
	case "gzip":
		writer = gzip.NewWriter(&out)
	case "deflate":
		writer = zlib.NewWriter(&out)
	case "lz4", "lz4_frame":
		writer = lz4.NewWriter(&out)
	case "zstd":
		if writer, err = zstd.NewWriter(&out); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := io.WriteString(writer, text); err != nil {
		t.Fatal(err)
	}
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestStreamLoad_FormatNamesCompressedCSV(t *testing.T) {
	db := newTable(t, "v STRING")
	for id, format := range []string{"gzip", "deflate", "lz4", "zstd"} {
		db.Load(compress(t, format, fmt.Sprintf("%d\t%s\n", id, format)), "format: "+format).Want("Status=Success")
	}
	// Go cannot write bzip2. This is the row 4, bzip2.
	bzip2, err := hex.DecodeString("425a68393141592653591821c0fb000001c98000301400102040102000220627a8430212e6c0f1772453850901821c0fb0")
	if err != nil {
		t.Fatal(err)
	}
	db.Load(string(bzip2), "format: bzip2").Want("Status=Success")
	db.WantRows("0|gzip", "1|deflate", "2|lz4", "3|zstd", "4|bzip2")
}

func TestStreamLoad_JSONCompressionTakesOneOfTwoHeaders(t *testing.T) {
	db := newTable(t, "v STRING")
	db.Load(compress(t, "lz4_frame", `{"id":1}`), asJSON, "compression: lz4_frame").Want("Status=Success")
	db.Load(compress(t, "zstd", `{"id":2}`), asJSON, "Content-Encoding: zstd").Want("Status=Success")
	db.Load(compress(t, "gzip", `{"id":3}`), asJSON, "compression: gzip", "Content-Encoding: gzip").Want("Status=Fail")
	db.WantRows("1|<null>", "2|<null>")
}

func TestStreamLoad_ColumnsReorderSkipComputeAndIgnoreCase(t *testing.T) {
	db := newTable(t, "a STRING, b STRING")
	db.Load("x\tskipped\t1\t6869", "columns: A, unused, ID, tmp, b=hex(TMP)").Want("Status=Success")
	db.WantRows("1|x|36383639")
}

func TestStreamLoad_JSONPathsPairWithColumnsByPosition(t *testing.T) {
	db := newTable(t, "a STRING, b STRING, c STRING")
	db.Load(`{"id":"not the key","n":{"k":1},"list":["x","y"]}`, asJSON,
		"columns: a, id, b, c", `jsonpaths: ["$.id", "$.n.k", "$.list[1]"]`).Want("Status=Success")
	db.WantRows("1|not the key|y|<null>")
}

func TestStreamLoad_JSONPathsSplitAtUnquotedDotsAndDoNotUnescapeKeys(t *testing.T) {
	db := newTable(t, "a STRING, b STRING, c STRING, d STRING")
	db.Load(`{"id":1,"x.y":"dotted","é, f":"plain","\u00e8":"escaped"}`, asJSON, strict,
		`jsonpaths: ["$.id", "$.x.y", "$.\"x.y\"", "$.é, f", "$.è"]`).Want("Status=Success")
	db.WantRows("1|<null>|dotted|plain|<null>")
}

func TestStreamLoad_StripOuterArrayMustMatchTheBody(t *testing.T) {
	db := newTable(t, "v STRING")
	db.Load(`[{"id":1},{"id":2}]`, asJSON, "strip_outer_array: true").Want("Status=Success")
	db.Load(`{"id":3} {"id":4}`, asJSON).Want("Status=Success")
	db.Load(`[{"id":5}]`, asJSON).Want("Status=Fail")
	db.Load(`{"id":6}`, asJSON, "strip_outer_array: true").Want("Status=Fail")
	db.WantQuery("SELECT id FROM t ORDER BY id", "1", "2", "3", "4")
}

func TestStreamLoad_JSONCapTestsContentLengthUnlessIgnored(t *testing.T) {
	db := newTable(t, "v STRING")
	capped := db.LoadRequest("", asJSON)
	capped.Stream, capped.Length = unreadBody{t}, jsonCap+1
	db.Send(capped).Want("Status=Fail", "Message~The size of this batch exceed the max size")

	// That the BE asks for the body shows that the cap is lifted, without sending that much.
	body, feed := io.Pipe()
	ignored := db.LoadRequest("", asJSON, "ignore_json_size: true")
	ignored.Stream, ignored.Length = body, jsonCap+1
	go func() {
		reply, err := db.Try(ignored)
		_ = body.CloseWithError(errors.Join(errors.New(reply.Body), err))
	}()
	if _, err := io.WriteString(feed, "{"); err != nil {
		t.Errorf("the body was not wanted: %v", err)
	}
	_ = feed.Close()
}

func TestStreamLoad_MaxFilterRatioDropsRowsAndSucceeds(t *testing.T) {
	db := newTable(t, "v INT")
	const body = "1\t1\n2\tbad\n3\t3\n4\t4\n"
	db.Load(body, strict, "max_filter_ratio: 0.2").Want("Status=Fail")
	db.Load(body, strict, "max_filter_ratio: 0.25").Want("Status=Success", "NumberFilteredRows=1", "ErrorURL~http://")
	db.WantRows("1|1", "3|3", "4|4")
}

func TestStreamLoad_TimeoutHasBounds(t *testing.T) {
	db := newTable(t, "v STRING")
	db.Load("1\ta", "timeout: 259200").Want("Status=Success")
	for _, timeout := range []string{"0", "259201", "soon"} {
		db.Load("2\tb", "timeout: "+timeout).Want("Status=Fail")
	}
}

func TestStreamLoad_TimezoneAffectsFunctionsOnly(t *testing.T) {
	db := newTable(t, "given DATETIME, computed DATETIME")
	const columns = "columns: id, given, seconds, computed=from_unixtime(seconds)"
	db.Load("1\t2020-01-01 00:00:00\t86400", columns).Want("Status=Success")
	db.Load("2\t2020-01-01 00:00:00\t86400", columns, "timezone: UTC").Want("Status=Success")
	db.Load("3\t2020-01-01 00:00:00\t86400", columns, "timezone: -03:30").Want("Status=Success")
	db.Load("4\t2020-01-01 00:00:00\t86400", columns, "timezone: Nowhere/Land").Want("Status=Fail")
	db.WantRows("1|2020-01-01 00:00:00|1970-01-02 08:00:00", "2|2020-01-01 00:00:00|1970-01-02 00:00:00",
		"3|2020-01-01 00:00:00|1970-01-01 20:30:00")
}

func TestStreamLoad_PartialUpdateWritesOnlyItsColumnsInEveryMode(t *testing.T) {
	db := newTable(t, "a STRING, b STRING")
	db.Exec("INSERT INTO t VALUES (0, 'a', 'b'), (1, 'a', 'b'), (2, 'a', 'b'), (3, 'a', 'b')")
	for id, mode := range []string{"row", "column", "auto", "unheard_of"} {
		db.Load(fmt.Sprint(id, "\t", mode), partial, "columns: id, a", "partial_update_mode: "+mode).Want("Status=Success")
	}
	db.WantRows("0|row|b", "1|column|b", "2|auto|b", "3|unheard_of|b")
	db.Load("x", partial, "columns: a").Want("Status=Fail", "Message~key column id not in partial update columns")
}

func TestStreamLoad_MergeConditionKeepsTheHighestOfOneLoad(t *testing.T) {
	db := newTable(t, "version INT, v STRING")
	db.Load("1\t5\thigh\n1\t4\tlow\n", "merge_condition: version").Want("Status=Success")
	db.WantRows("1|5|high")
}

func TestStreamLoad_SeparatorsMayBeLongOrHex(t *testing.T) {
	db := newTable(t, "v STRING")
	db.Load("1<>a\tb;;2<>c\n;;", "column_separator: <>", "row_delimiter: ;;").Want("Status=Success")
	db.Load("3\x01\x02d\r\n", `column_separator: \x01\x02`, `row_delimiter: \r\n`).Want("Status=Success")
	db.Load("4", "column_separator: "+strings.Repeat("-", 51)).Want("Status=Fail")
	db.WantRows("1|a\tb", "2|c\n", "3|d")
}

func TestStreamLoad_EncloseAndEscapeUseTheirFirstByte(t *testing.T) {
	db := newTable(t, "v STRING")
	db.Load("1,'a,\nb'\n2,'it''s'\n3,c!,d\n", commas, "enclose: 'x", "escape: !x").Want("Status=Success")
	db.WantRows("1|a,\nb", "2|it's", "3|c,d")
}

func TestStreamLoad_MergeCommitIgnoresTheLabel(t *testing.T) {
	db := newLogTable(t)
	label := "label: " + db.NewTxn().Label
	if reply := db.Load("1\ta", label, "enable_merge_commit: true"); reply.Fields["Status"] == "Success" {
		t.Errorf("merged without an interval: %s", reply.Body)
	}
	for range 2 {
		db.Load("1\ta", label, "enable_merge_commit: true", "merge_commit_interval_ms: 500", "merge_commit_parallel: 1").
			Want("Status=Success")
	}
	db.WantRows("1|a", "1|a")
}

func TestStreamLoad_LabelOfCommittedLoadIsFinished(t *testing.T) {
	db := newLogTable(t)
	label := "label: " + db.NewTxn().Label
	db.Load("1\ta", label).Want("Status=Success")
	db.Load("2\tb", label).Want("Status=Label Already Exists", "ExistingJobStatus=FINISHED")
	db.WantRows("1|a")
}

func TestStreamLoad_LabelOfOpenTransactionIsRunning(t *testing.T) {
	db := newTable(t, "v STRING")
	db.Load("3\tc", "label: "+db.Open("1\ta").Label).Want("Status=Label Already Exists", "ExistingJobStatus=RUNNING")
	db.Load("3\tc", "label: "+db.Prepared("2\tb").Label).Want("Status=Label Already Exists", "ExistingJobStatus=RUNNING")
}

func TestStreamLoad_FailAbortsAndTheLabelCanBeRetried(t *testing.T) {
	db := newTable(t, "v INT")
	txn := db.NewTxn()
	db.Load("1\tbad", strict, "label: "+txn.Label).Want("Status=Fail")
	txn.WantState("ABORTED")
	db.Load("1\t1", strict, "label: "+txn.Label).Want("Status=Success")
}

func TestStreamLoad_UnknownTableHasNoTxnID(t *testing.T) {
	newDatabase(t).Load("1\ta").Want("Status=Fail", "TxnId=-1")
}
