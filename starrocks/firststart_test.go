package starrocks

import (
	"strings"
	"testing"

	"sidereal/internal/fault"
	"sidereal/internal/testbed/standin"
)

func TestAFirstStartNeverClearsTheTableThatIsRead(t *testing.T) {
	filled := func() *cluster {
		c := unopened(t, standin.Options{})
		for _, statement := range []string{
			"CREATE DATABASE shop", "CREATE TABLE shop.orders (id INT NOT NULL) PRIMARY KEY (id) DISTRIBUTED BY HASH (id)", "INSERT INTO shop.orders VALUES (1)",
		} {
			must(t, c.Exec(statement))
		}
		c.config.FirstStart = FirstStart{Tables: []string{"orders"}, Existing: TruncateTable}
		return c
	}
	wantRows := func(c *cluster, want int) {
		t.Helper()
		if rows, err := c.Rows("shop", "orders"); err != nil || len(rows) != want {
			t.Errorf("the table has %d rows, want %d (%v)", len(rows), want, err)
		}
	}
	read, other := filled(), filled()
	source := &ScanConfig{Config: Config{LoadURLs: read.LoadURLs()[1:], User: "root", Database: "shop"}, Table: "orders"}
	read.config.LoadURLs = read.LoadURLs()[:1]

	if _, err := RunFirstStart(t.Context(), read.config, nil, source); !fault.IsSetup(err) || !strings.Contains(err.Error(), "the table that the job reads") {
		t.Errorf("through another FE of the source: got %v", err)
	}
	_, err := RunFirstStart(t.Context(), other.config, nil, source)
	must(t, err)
	wantRows(read, 1)
	wantRows(other, 0)
}
