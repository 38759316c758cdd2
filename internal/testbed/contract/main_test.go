package contract_test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"sidereal/internal/testbed/contract"
	"sidereal/internal/testbed/standin"
)

// Headers that many tests send.
const (
	asJSON  = "format: json"
	commas  = "column_separator: ,"
	strict  = "strict_mode: true"
	partial = "partial_update: true"
)

const properties = contract.TableProperties

var cluster contract.Cluster

func TestMain(m *testing.M) {
	stop, err := chooseCluster(os.Getenv("SIDEREAL_TEST_STARROCKS"))
	if err != nil {
		fmt.Fprintln(os.Stderr, "SIDEREAL_TEST_STARROCKS:", err)
		os.Exit(2)
	}
	defer stop()
	m.Run()
}

func chooseCluster(address string) (stop func(), err error) {
	if address != "" {
		cluster, err = contract.ParseCluster(address)
		return func() {}, err
	}
	server, err := standin.Start(standin.Options{Password: "secret", BEs: 3})
	if err != nil {
		return nil, err
	}
	// The follower is the longest way in.
	cluster = contract.Cluster{LoadURL: server.LoadURLs()[1], QueryAddr: server.QueryAddr(), User: "root", Password: "secret"}
	return server.Close, nil
}

func newDatabase(t *testing.T) *contract.Database {
	t.Helper()
	t.Parallel()
	return cluster.NewDatabase(t)
}

// newTable returns a database whose table t has the key id INT and these columns.
func newTable(t *testing.T, columns string) *contract.Database {
	t.Helper()
	db := newDatabase(t)
	db.CreateTable(columns)
	return db
}

// wantFiltered checks that a load failed for its rows, and that its error log holds the fragment.
func wantFiltered(t *testing.T, db *contract.Database, reply contract.Reply, fragment string) {
	t.Helper()
	reply.Want("Message~too many filtered rows", "ErrorURL~http://")
	if log := db.Fetch(reply.Fields["ErrorURL"]); !strings.Contains(log, fragment) {
		t.Errorf("error log %q lacks %q", log, fragment)
	}
}

// newLogTable returns a database whose table t (id, v) keeps every row that it is sent.
func newLogTable(t *testing.T) *contract.Database {
	t.Helper()
	db := newDatabase(t)
	db.Exec("CREATE TABLE t (id INT, v VARCHAR(100)) DUPLICATE KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 1" + properties)
	return db
}

const jsonCap = 100 << 20

// unreadBody is the body of a request that must be answered from its headers alone.
type unreadBody struct{ t *testing.T }

func (b unreadBody) Read([]byte) (int, error) {
	b.t.Error("the server asked for the body")
	return 0, io.ErrUnexpectedEOF
}
