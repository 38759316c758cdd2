package scan

import (
	"strings"
	"testing"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
)

func TestOnlyWhatMeansTheSameIsPushedDown(t *testing.T) {
	columns := func(list string) []cdc.Column {
		parsed, err := flinksql.ParseColumns(list)
		if err != nil {
			t.Fatal(err)
		}
		return parsed
	}
	stored := &cdc.Table{Columns: columns("id INT, old BIGINT, price DECIMAL(6,2), fine DECIMAL(38,30), weight DOUBLE, ok BOOLEAN, v STRING, d DATE, ts TIMESTAMP(6), " +
		"code INT, bits STRING, `a``b` INT, r ROW<id INT>")}
	route := cdc.Route{
		Types: columns("id SMALLINT, code STRING"), Policy: cdc.Policy{Renames: map[string]string{"old": "n"}}, Metadata: []cdc.MetadataColumn{{Name: "p", Field: "partition"}},
	}
	// The branches of a union are parted by a semicolon.
	for where, want := range map[string]string{
		"ID = 1 AND 007 < n AND -3 >= id":                          "`id` = 1, `old` > 7, `id` <= -3",
		"NOT (id < 1) AND id BETWEEN 2 AND n AND `a``b` <> 0":      "`id` >= 1, `id` >= 2, `a``b` <> 0",
		"id IN (1, -2) AND v NOT IN ('a', 'é') AND d IS NOT NULL":  "`id` IN (1, -2), `v` NOT IN ('a', 'é'), `d` IS NOT NULL",
		"ok AND NOT ok AND ok = FALSE AND v = '' AND price > -1.5": "`ok` = TRUE, `ok` <> TRUE, `ok` = FALSE, `v` = '', `price` > -1.5",
		"d >= DATE '2024-02-29' AND ts < '2024-03-01 00:00:00'":    "`d` >= '2024-02-29', `ts` < '2024-03-01 00:00:00'",
		"id = 1 AND v = 'a'; v = 'a' AND id = 2":                   "`v` = 'a'",

		"id = 1 OR id = 2": "", "NOT (id = 1 AND n = 2)": "", "id NOT BETWEEN 1 AND 2": "", "id = 1;": "", "id + 1 = 2": "", "id = n": "", "1 = 1": "", "TRUE": "",
		"id = 1.5": "", "id = 1e0": "", "id = '1'": "", "id < 9223372036854775808": "", "id = NULL": "", "id NOT IN (1, NULL)": "", "ok = UNKNOWN": "", "ok IS TRUE": "",
		"price = 1.505": "", "price < 10000": "", "fine > 1": "", "weight > 1": "", "code = '1'": "", "code = 1": "", "bits = 'AA=='": "", "p = 1": "", "old = 1": "",
		"v < 'a'": "", "v = 'a '": "", `v = 'a\'`: "", "v = 'it''s'": "", "v = 'a\nb'": "", "v = 1": "", "v LIKE 'a%'": "", "v = -'a'": "", "r.id = 1": "", "r IS NULL": "",
		"d = '2024-2-29'": "", "d = TIMESTAMP '2024-02-29 00:00:00'": "", "ts > TIMESTAMP '2024-01-01 00:00:00.5'": "", "ts > DATE '2024-01-01'": "",
		"id IN (1" + strings.Repeat(", 1", maxPushedList) + ")": "",
	} {
		use := Use{Route: route}
		for branch := range strings.SplitSeq(where, ";") {
			parsed, err := flinksql.ParseExpression(branch)
			if branch == "" {
				parsed = nil
			} else if err != nil {
				t.Fatal(where, err)
			}
			use.Wheres = append(use.Wheres, parsed)
		}
		if got := strings.Join(pushable(stored, []string{"bits"}, use), ", "); got != want {
			t.Errorf("%.100s: got %q, want %q", where, got, want)
		}
	}
}
