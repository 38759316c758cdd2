package sqlparse_test

import (
	"strings"
	"testing"

	"sidereal/internal/testbed/standin/internal/sqlparse"
)

// Every prefix of a statement ends somewhere awkward, where a parser that goes on after an error might loop or panic.
func TestNoStatementCutShortOrRunOnIsMishandled(t *testing.T) {
	for _, sql := range []string{
		"CREATE TABLE IF NOT EXISTS `d`.t (a INT NOT NULL COMMENT 'x', b MAP<INT,ARRAY<STRUCT<c DECIMAL(5,2)>>>) ENGINE=OLAP " +
			`PRIMARY KEY (a) DISTRIBUTED BY HASH (a) BUCKETS 2 ORDER BY (a) PROPERTIES ("k" = 'v\'')`,
		"ALTER TABLE t ADD COLUMN (a VARCHAR(2) DEFAULT '', b JSON), MODIFY COLUMN c BIGINT NULL",
		"/* c */ SELECT hex(a) AS b, @@session.x FROM t WHERE a = -1.5 AND b != 'x' ORDER BY a DESC, b LIMIT 1;",
		"SELECT * FROM d.t TABLET (1, 2) WHERE NOT (a NOT BETWEEN 1 AND 2 OR b IS NOT NULL) AND c NOT LIKE 'x%' AND d <> DATE '2020-01-01'",
		"SELECT a FROM (SELECT * FROM t WHERE a NOT IN (1, NULL) AND b) AS s GROUP BY a",
		"INSERT INTO t (a, b) VALUES (1, NULL), (TRUE, '')",
		"SET NAMES utf8 COLLATE utf8_bin, @@a = 1",
	} {
		if _, err := sqlparse.Parse(sql); err != nil {
			t.Errorf("%s: %v", sql, err)
		}
		for end := range len(sql) {
			if _, err := sqlparse.Parse(sql[:end]); err != nil && !strings.Contains(err.Error(), "syntax error") {
				t.Errorf("%s: %v", sql[:end], err)
			}
		}
		if _, err := sqlparse.Parse(sql + " SELECT 1"); err == nil {
			t.Errorf("%s: accepted with more after it", sql)
		}
	}
}
