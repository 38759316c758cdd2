package contract_test

import (
	"fmt"
	"strings"
	"testing"

	"sidereal/internal/testbed/contract"
)

// Thrift status codes.
const (
	ok              = 0
	notFound        = 31
	invalidArgument = 33
)

// openOnly opens a scanner on the one tablet of a query.
func openOnly(db *contract.Database, query string) contract.Scanner {
	plan := db.Plan(query)
	return plan.Backend(plan.IDs()[0]).Open(plan.OpenParams(plan.IDs()...))
}

func TestScan_OffsetCountsTheRowsSentAndCannotGoBack(t *testing.T) {
	db, rows := newSpreadTable(t, 1, 5000)
	scanner := openOnly(db, "SELECT id FROM $t")
	scanner.Next(1).Want(notFound, "send_offset=1, context_offset=0")
	received := len(scanner.Next(0).Want(ok, "").Rows())
	if received > 4096 {
		t.Errorf("a batch of %d rows", received)
	}
	scanner.Next(0).Want(notFound, fmt.Sprintf("send_offset=0, context_offset=%d", received))
	for received < len(rows) {
		received += len(scanner.Next(received).Want(ok, "").Rows())
	}
	for range 2 {
		if end := scanner.Next(len(rows)).Want(ok, ""); !end.End() || end.Struct[3] != nil {
			t.Errorf("want the end without rows, got %v", end.Struct)
		}
	}
}

func TestScan_ContextOutlivesItsConnectionUntilClosed(t *testing.T) {
	db, rows := newSpreadTable(t, 1, 3)
	plan := db.Plan("SELECT * FROM $t")
	scanner := plan.Backend(plan.IDs()[0]).Open(plan.OpenParams(plan.IDs()...))
	scanner.Backend = plan.Backend(plan.IDs()[0])
	wantEqual(t, len(scanner.Drain()), len(rows))
	scanner.Next(3).Want(notFound, "context_id: "+scanner.ID+" not found")
	scanner.Close().Want(ok, "")
}

func TestScan_FailedOpeningStillGivesAContext(t *testing.T) {
	db, _ := newSpreadTable(t, 1, 1)
	plan := db.Plan("SELECT v FROM $t")
	backend, damaged := plan.Backend(plan.IDs()[0]), plan.OpenParams(plan.IDs()...)
	damaged[5] = plan.Opaque[:20]
	for _, c := range []struct {
		scanner  contract.Scanner
		code     int32
		fragment string
	}{
		{backend.Open(damaged), invalidArgument, "should not be modified"},
		{backend.Open(plan.OpenParams(1)), notFound, "tablet_id: 1 not found"},
		{openOnly(db, "SELECT hex(v) FROM $t"), invalidArgument, ""},
	} {
		c.scanner.Opened.Want(c.code, c.fragment)
		c.scanner.Next(1).Want(notFound, "context_offset=0")
		c.scanner.Close().Want(ok, "")
		c.scanner.Next(1).Want(notFound, "not found")
	}
}

func TestScan_CallWithoutARequiredFieldEndsTheConnection(t *testing.T) {
	db, _ := newSpreadTable(t, 1, 1)
	plan := db.Plan("SELECT v FROM $t")
	for field := range int16(5) {
		params := plan.OpenParams(plan.IDs()...)
		delete(params, field+1)
		if result, err := plan.Backend(plan.IDs()[0]).Try("open_scanner", params); err == nil {
			t.Errorf("without field %d: %v", field+1, result.Struct)
		}
	}
	if _, err := plan.Backend(plan.IDs()[0]).Try("open", nil); err == nil || !strings.Contains(err.Error(), "Invalid method name") {
		t.Errorf("an unknown method: %v", err)
	}
}

func TestScan_ColumnsComeInTheOrderOfTheSelectList(t *testing.T) {
	db, _ := newSpreadTable(t, 1, 1)
	scanner := openOnly(db, "SELECT v, id FROM $t")
	const integer, varchar = int32(5), int32(15)
	var types []any
	for _, column := range scanner.Opened.Struct[3].([]any) {
		types = append(types, column.(contract.Struct)[2])
	}
	wantEqual(t, types, []any{varchar, integer})
	wantEqual(t, scanner.Drain(), []string{"v0|0"})
}

func TestScan_Types(t *testing.T) {
	t.Parallel()
	const largest = "170141183460469231731687303715884105727"
	for _, c := range []struct{ column, json, arrow, want string }{
		{"BOOLEAN", "true", "bool", "true"},
		{"TINYINT", "-128", "int8", "-128"},
		{"SMALLINT", "-32768", "int16", "-32768"},
		{"INT", "2147483647", "int32", "2147483647"},
		{"BIGINT", "-9223372036854775808", "int64", "-9223372036854775808"},
		{"LARGEINT", `"` + largest + `"`, "utf8", largest},
		{"FLOAT", "0.1", "float32", "0.1"},
		{"DOUBLE", "1e300", "float64", "1e+300"},
		{"DECIMAL(5,2)", `"-1.5"`, "decimal(5, 2)", "-1.50"},
		{"DECIMAL(38,1)", `"-` + largest[:37] + `.9"`, "decimal(38, 1)", "-" + largest[:37] + ".9"},
		{"DECIMAL(50,1)", `"-` + largest + `0.9"`, "decimal256(50, 1)", "-" + largest + "0.9"},
		{"CHAR(5)", `"ab"`, "utf8", "ab"},
		{"STRING", `"é\n"`, "utf8", "é\n"},
		{"DATE", `"0001-01-01"`, "utf8", "0001-01-01"},
		{"DATETIME", `"2024-02-29 01:02:03"`, "utf8", "2024-02-29 01:02:03"},
		{"DATETIME", `"2024-02-29 01:02:03.5"`, "utf8", "2024-02-29 01:02:03.500000"},
		{"JSON", `{"b":1,"a":[null]}`, "utf8", `{"a": [null], "b": 1}`},
		{"ARRAY<ARRAY<DATE>>", `[["2024-01-01",null],[],null]`, "list<item: list<item: utf8, nullable>, nullable>", `[["2024-01-01",null],[],null]`},
		{"MAP<STRING,INT>", `{"a":null}`, "map<utf8, int32, items_nullable>", `[{"key":"a","value":null}]`},
		{"STRUCT<a INT, b ARRAY<INT>>", `{"b":[1]}`, "struct<a: int32 nullable, b: list<item: int32, nullable> nullable>", `{"a":null,"b":[1]}`},
	} {
		t.Run(c.column, func(t *testing.T) {
			db := newTable(t, "v "+c.column)
			db.Load(`{"id":1,"v":`+c.json+`}{"id":2}`, asJSON, strict).Want("Status=Success")
			wantEqual(t, db.Plan("SELECT id, v FROM $t").Rows(), []string{"1|" + c.want, "2|<null>"})
			wantEqual(t, fmt.Sprint(openOnly(db, "SELECT v FROM $t").Next(0).Batch().Column(0).DataType()), c.arrow)
		})
	}
}

func TestScan_VarbinaryIsBinaryAndHLLIsBytesInText(t *testing.T) {
	db := newTable(t, "v VARBINARY, h HLL")
	db.Load("1\t00ff\tx", "columns: id, a, b, v=to_binary(a), h=hll_hash(b)").Want("Status=Success")
	wantEqual(t, db.Plan("SELECT v FROM $t").Rows(), []string{"AP8="})
	batch := openOnly(db, "SELECT h FROM $t").Next(0).Want(ok, "").Batch()
	wantEqual(t, batch.Column(0).DataType().Name(), "utf8")
	db.WantQuery("SELECT hex(hll_serialize(h)) FROM t", fmt.Sprintf("%X", batch.Column(0).ValueStr(0)))
}

func TestScan_BitmapIsPlannedButCannotBeRead(t *testing.T) {
	db := newTable(t, "b BITMAP")
	db.Load("1\t7", "columns: id, n, b=to_bitmap(n)").Want("Status=Success")
	openOnly(db, "SELECT * FROM $t").Failure().Want(invalidArgument, "Unknown logical type")
	wantEqual(t, db.Plan("SELECT id FROM $t").Rows(), []string{"1"})
}
