// Package contract pins the behaviour of StarRocks that sidereal relies on. Its tests speak only HTTP, MySQL
// and Thrift, so they run against the stand-in or, if SIDEREAL_TEST_STARROCKS names one, against a real cluster.
//
// The package itself is the plain client that they use. It retries nothing and hides no reply.
package contract

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
)

// Cluster says how to reach a cluster.
type Cluster struct {
	LoadURL, QueryAddr string
	User, Password     string
}

// ParseCluster reads the form http://user:password@fe-host:8030?query_port=9030.
func ParseCluster(address string) (Cluster, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "http" || parsed.Hostname() == "" {
		// The parser's own error would repeat the password.
		return Cluster{}, errors.New("want http://user:password@fe-host:8030?query_port=9030")
	}
	password, _ := parsed.User.Password()
	return Cluster{
		LoadURL:   "http://" + parsed.Host,
		QueryAddr: net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Query().Get("query_port"), "9030")),
		User:      cmp.Or(parsed.User.Username(), "root"),
		Password:  password,
	}, nil
}

// Connect opens a MySQL pool that interpolates parameters. It closes with the test.
func (c Cluster) Connect(t testing.TB, database string) *sql.DB {
	t.Helper()
	config := mysql.NewConfig()
	config.Net, config.Addr, config.User, config.Passwd, config.DBName = "tcp", c.QueryAddr, c.User, c.Password, database
	config.InterpolateParams, config.Logger = true, &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		t.Fatal(err)
	}
	pool := sql.OpenDB(connector)
	t.Cleanup(func() { _ = pool.Close() })
	return pool
}

// Database is a database that one test owns. Its methods fail that test. Loads go to its table named t.
type Database struct {
	Cluster
	Name string
	SQL  *sql.DB
	t    testing.TB
}

// NewDatabase creates a database with a random name, and drops it when the test ends.
func (c Cluster) NewDatabase(t testing.TB) *Database {
	t.Helper()
	name, admin := "sidereal_contract_"+strings.ToLower(rand.Text()), c.Connect(t, "")
	if _, err := admin.ExecContext(t.Context(), "CREATE DATABASE "+name); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _, err := c.Connect(t, "").ExecContext(context.Background(), "DROP DATABASE IF EXISTS "+name+" FORCE"); err != nil {
			t.Errorf("drop %s: %v", name, err)
		}
	})
	return &Database{Cluster: c, Name: name, SQL: c.Connect(t, name), t: t}
}

// Exec runs a statement that must succeed.
func (d *Database) Exec(statement string, args ...any) {
	d.t.Helper()
	if _, err := d.SQL.ExecContext(d.t.Context(), statement, args...); err != nil {
		d.t.Fatalf("%s: %v", statement, err)
	}
}

// Refuses runs a statement that the server must refuse, with the fragment in its message.
func (d *Database) Refuses(statement, fragment string) {
	d.t.Helper()
	_, err := d.SQL.ExecContext(d.t.Context(), statement)
	var refusal *mysql.MySQLError
	if !errors.As(err, &refusal) || !strings.Contains(refusal.Message, fragment) {
		d.t.Errorf("%s: got %v, want a refusal with %q", statement, err, fragment)
	}
}

// TableProperties suits a cluster of any size, and makes every ALTER a job.
const TableProperties = ` PROPERTIES ("replication_num" = "1", "fast_schema_evolution" = "false")`

// CreateTable creates t with the primary key id INT, followed by these columns.
func (d *Database) CreateTable(columns string) {
	d.t.Helper()
	d.Exec("CREATE TABLE t (id INT NOT NULL, " + columns + ") PRIMARY KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 1" + TableProperties)
}

// Query returns each row as its values joined by |, with NULL as <null>.
func (d *Database) Query(query string, args ...any) []string {
	d.t.Helper()
	rows, err := d.SQL.QueryContext(d.t.Context(), query, args...)
	if err != nil {
		d.t.Fatalf("%s: %v", query, err)
	}
	defer func() { _ = rows.Close() }()
	columns, err := rows.Columns()
	if err != nil {
		d.t.Fatal(err)
	}
	var lines []string
	for rows.Next() {
		targets := make([]any, len(columns))
		for i := range targets {
			targets[i] = &sql.NullString{}
		}
		if err := rows.Scan(targets...); err != nil {
			d.t.Fatal(err)
		}
		texts := make([]string, len(columns))
		for i, target := range targets {
			texts[i] = "<null>"
			if value := target.(*sql.NullString); value.Valid {
				texts[i] = value.String
			}
		}
		lines = append(lines, strings.Join(texts, "|"))
	}
	if err := rows.Err(); err != nil {
		d.t.Fatal(err)
	}
	return lines
}

// WantQuery checks the rows of a query, spelled as Query spells them.
func (d *Database) WantQuery(query string, want ...string) {
	d.t.Helper()
	if got, want := fmt.Sprintf("%q", d.Query(query)), fmt.Sprintf("%q", want); got != want {
		d.t.Errorf("%s:\n got %s\nwant %s", query, got, want)
	}
}

// WantRows checks the content of t.
func (d *Database) WantRows(want ...string) {
	d.t.Helper()
	d.WantQuery("SELECT * FROM t ORDER BY id", want...)
}

// AlterState returns the state of the latest schema change of t.
func (d *Database) AlterState() string {
	d.t.Helper()
	const stateColumn = 9
	jobs := d.Query("SHOW ALTER TABLE COLUMN FROM `" + d.Name + "` WHERE TableName='t' ORDER BY JobId DESC LIMIT 1")
	if len(jobs) != 1 {
		d.t.Fatalf("schema changes: %q", jobs)
	}
	return strings.Split(jobs[0], "|")[stateColumn]
}

// Await polls until a state is reached. Its patience is for a real cluster, whose daemons run at long intervals.
func (d *Database) Await(want string, state func() string) {
	d.t.Helper()
	deadline := time.Now().Add(3 * time.Minute)
	for got := state(); got != want; got = state() {
		if time.Now().After(deadline) {
			d.t.Fatalf("state is still %s, want %s", got, want)
		}
		time.Sleep(20 * time.Millisecond)
	}
}
