package config

import (
	"fmt"
	"strings"
	"testing"
)

const copying = `source:
  starrocks:
    load_url: http://localhost:8030
    query_url: localhost:9030
    database: shop
    table: orders
sinks:
  starrocks: {load_url: "http://127.0.0.1:8030", query_url: "127.0.0.1:9030", database: copy}
`

func copyingWith(settings ...string) string {
	return strings.Replace(copying, "sinks:", "    "+strings.Join(settings, "\n    ")+"\nsinks:", 1)
}

func TestAStarRocksSourceTakesItsKeys(t *testing.T) {
	for content, want := range map[string]string{
		copying: "[root  0 4 false 0 0 0s 0s 0s map[] map[] true]",
		copyingWith("user: reader", "filter: id > 7", "request_tablet_size: 2", "parallelism: 3", "on_lost_snapshot: Continue", "batch_rows: 500", "mem_limit: 2KiB",
			"connect_timeout: 500ms", "query_timeout: 2h", "keep_alive: 7m", "properties: {a: b}", `backends: {"be-0:9060": "localhost:19060"}`) +
			"tables: {plain_rows: false}": "[reader id > 7 2 3 true 500 2048 500ms 2h0m0s 7m0s map[a:b] map[be-0:9060:localhost:19060] false]",
		copying + "tables: {name: other}": "[root  0 4 false 0 0 0s 0s 0s map[] map[] true]",
	} {
		p := load(t, content)
		s := p.StarRocksSource
		route, _ := p.Tables.Route(s.Source())
		got := fmt.Sprint([]any{
			s.User, s.Filter, s.TabletsPerSplit, s.Parallelism, s.MixesSnapshots, s.BatchRows, s.MemLimit, s.ConnectTimeout, s.QueryTimeout, s.KeepAlive,
			s.Properties, s.BackendAddrs, route.PlainRows,
		})
		if got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestABadStarRocksSourceIsRefused(t *testing.T) {
	sameDatabase := strings.Replace(copying, "database: copy", "database: shop", 1)
	withoutPort := strings.Replace(copying, "    query_url: localhost:9030\n", "", 1)
	for content, want := range map[string]string{
		sameDatabase: "would write to shop.orders, which it reads",
		sameDatabase + `tables: {name: "{table}"}`:             "which it reads",
		sameDatabase + "tables: {name: orders_2}":              "",
		strings.ReplaceAll(sameDatabase, "127.0.0.1", "other"): "",
		withoutPort: "the columns of shop.orders are not known",
		withoutPort + "tables: {columns: id INT}":       "",
		copyingWith("request_tablet_size: 0"):           "line 7: source.starrocks.request_tablet_size",
		copyingWith("keep_alive: 5s"):                   "out of range",
		copyingWith("backends: {be-0: localhost:9060}"): `"be-0" is not a host and port`,
		copyingWith(`backends: {"be-0:9060": here}`):    `"here" is not a host and port`,
		copyingWith("\r  format: json"):                 "a StarRocks table's rows have no format",
		copyingWith("\r  lake: {}"):                     "give exactly one of",
	} {
		_, err := Parse("copy.yaml", []byte(strings.Replace(content, "    \r", "", 1)))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %q", content, err, want)
		}
	}
}
