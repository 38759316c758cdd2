package contract_test

import (
	"net/http"
	"strings"
	"testing"
)

func TestError_TooManyFilteredRowsLoadsNothingAndLogsTheRow(t *testing.T) {
	db := newTable(t, "v INT")
	reply := db.Load("1\t1\n2\tculprit\n", strict).Want("Status=Fail", "NumberTotalRows=2", "NumberFilteredRows=1")
	wantFiltered(t, db, reply, "culprit")
	db.WantRows()
}

func TestError_PrimaryKeyOver128Bytes(t *testing.T) {
	db := newDatabase(t)
	db.Exec("CREATE TABLE t (id VARCHAR(200) NOT NULL, v INT) PRIMARY KEY (id) DISTRIBUTED BY HASH (id)" + properties)
	db.Load(strings.Repeat("é", 64) + "\t1").Want("Status=Success")
	db.Load(strings.Repeat("é", 64)+"x\t1", "max_filter_ratio: 1").Want("Status=Fail", "Message~primary key size exceed the limit")
}

func TestError_CompositeKeyCountsItsEncoding(t *testing.T) {
	db := newDatabase(t)
	db.Exec("CREATE TABLE t (name VARCHAR(200) NOT NULL, id BIGINT NOT NULL, v INT) PRIMARY KEY (name, id) DISTRIBUTED BY HASH (id)" + properties)
	// The BIGINT takes 8 bytes, and a string that is not last 2 more than its own.
	db.Load(strings.Repeat("x", 118) + "\t1\t1").Want("Status=Success")
	db.Load(strings.Repeat("x", 119)+"\t1\t1").Want("Status=Fail", "Message~primary key size exceed the limit")
}

func TestError_EmptyLoad(t *testing.T) {
	db := newTable(t, "v INT")
	db.Load("\n").Want("Status=Fail", "Message~partitions have")
	db.Load("[]", asJSON, "strip_outer_array: true").Want("Status=Fail", "Message~partitions have")
}

func TestError_BodyOverTheSizeLimit(t *testing.T) {
	db := newTable(t, "v INT")
	request := db.LoadRequest("")
	request.Stream, request.Length = unreadBody{t}, 1<<40
	db.Send(request).Want("Status=Fail", "Message~exceed limit")
}

func TestError_MappingColumnIsNotInTable(t *testing.T) {
	newTable(t, "v INT").Load("1\t1", "columns: id, tmp, w=tmp").Want("Status=Fail", "Message~Mapping column is not in table")
}

func TestError_PlainColumnNotInTableIsSilentlyDropped(t *testing.T) {
	db := newTable(t, "v INT")
	db.Load("1\t1", strict, "columns: id, w").Want("Status=Success")
	db.WantRows("1|<null>")
}

func TestError_DuplicateColumn(t *testing.T) {
	newTable(t, "v INT").Load("1\t1\t1", "columns: id, v, V").Want("Status=Fail", "Message~Duplicate column")
}

func TestError_AccessDenied(t *testing.T) {
	db := newTable(t, "v INT")
	wrong := *db
	wrong.Password += "-wrong"
	if reply := wrong.Load("1\t1"); reply.Code != http.StatusUnauthorized || !strings.Contains(reply.Body, "Access denied") {
		t.Errorf("HTTP %d: %s", reply.Code, reply.Body)
	}
	if err := wrong.Connect(t, "").PingContext(t.Context()); err == nil || !strings.Contains(err.Error(), "Access denied") {
		t.Errorf("MySQL: %v", err)
	}
}
