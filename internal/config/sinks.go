package config

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"sidereal/internal/job"
	"sidereal/internal/plan"
	"sidereal/starrocks"
)

// maxTimeout is the longest that StarRocks takes.
const maxTimeout = 72 * time.Hour

func readStarRocks(s *section) *plan.StarRocks {
	const loadURL = "http://localhost:8030"
	sink := &plan.StarRocks{Config: starrocks.Config{
		LoadURLs:          s.get("load_url").required("[" + loadURL + "]").list(func(v value) string { return v.url(loadURL, "http", "https") }),
		QueryAddrs:        s.get("query_url").required("localhost:9030").list(value.hostPort),
		User:              s.get("user").filled("root"),
		Password:          s.secret("password"),
		Database:          s.get("database").required("shop").filled(""),
		AtLeastOnce:       s.get("delivery").choice("exactly-once", "at-least-once") == "at-least-once",
		JSON:              s.get("format").choice("csv", "json") == "json",
		LoadTimeout:       s.get("load_timeout").duration(10*time.Minute, time.Second, maxTimeout),
		PreparedTimeout:   s.get("prepared_timeout").duration(time.Hour, time.Second, maxTimeout),
		MaxLoadsPerSecond: s.get("max_loads_per_second").count(50),
		// The server's cap for a database is 1000, and 100 in older versions.
		MaxOpenTransactions: s.get("max_open_transactions").count(80),
		TableProperties:     s.get("table_properties").textMap(),
	}}
	zone := s.get("time_zone")
	if sink.TimeZone = zone.filled(""); strings.EqualFold(sink.TimeZone, starrocks.ServerZone) {
		sink.TimeZone = starrocks.ServerZone
	} else if !zone.isEmpty() {
		_, err := ParseZone(sink.TimeZone)
		zone.check(err)
	}
	tls := s.get("tls")
	sink.TLS, sink.AllowHTTPRedirect = readTLS(tls), s.get("allow_http_redirect").flag()
	sink.QueryTLS = *cmp.Or(s.get("query_tls").optionalBool(), new(!tls.isEmpty() || slices.ContainsFunc(sink.LoadURLs, usesTLS)))
	if !sink.QueryTLS {
		tls.needsTLSURL("write https:// in `load_url` or set `query_tls: true`", sink.LoadURLs...)
	}
	sink.Flush = readFlush(s.get("flush").section(), plan.StarRocksFlush)
	sink.Flush.Tables = min(sink.Flush.Tables, sink.TablesPerBatch())
	return sink
}

func readFlush(s *section, defaults job.Flush) job.Flush {
	return job.Flush{
		Interval: s.get("interval").duration(defaults.Interval, time.Millisecond, 24*time.Hour),
		Rows:     s.get("rows").count(defaults.Rows),
		Bytes:    s.get("bytes").size(defaults.Bytes),
		Tables:   s.get("tables").count(defaults.Tables),
	}
}
