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

// readStarRocksCluster reads the keys that the source and the sink share.
func readStarRocksCluster(s *section, needsQueryPort bool) starrocks.Config {
	const loadURL = "http://localhost:8030"
	config := starrocks.Config{LoadURLs: s.get("load_url").required("[" + loadURL + "]").list(func(v value) string { return v.url(loadURL, "http", "https") })}
	queryURL := s.get("query_url")
	if needsQueryPort {
		queryURL.required("localhost:9030")
	}
	config.QueryAddrs = queryURL.list(value.hostPort)
	config.User, config.Password = s.get("user").filled("root"), s.secret("password")
	config.Database = s.get("database").required("shop").filled("")
	tls := s.get("tls")
	config.TLS, config.AllowHTTPRedirect = readTLS(tls), s.get("allow_http_redirect").flag()
	config.QueryTLS = *cmp.Or(s.get("query_tls").optionalBool(), new(!tls.isEmpty() || slices.ContainsFunc(config.LoadURLs, usesTLS)))
	if !config.QueryTLS {
		tls.needsTLSURL("write https:// in `load_url` or set `query_tls: true`", config.LoadURLs...)
	}
	return config
}

func readStarRocks(s *section, p *plan.Pipeline) *plan.StarRocks {
	sink := &plan.StarRocks{Config: readStarRocksCluster(s, true)}
	sink.AtLeastOnce = s.get("delivery").choice("exactly-once", "at-least-once") == "at-least-once"
	sink.JSON = s.get("format").choice("csv", "json") == "json"
	sink.LoadTimeout = s.get("load_timeout").duration(10*time.Minute, time.Second, maxTimeout)
	sink.PreparedTimeout = s.get("prepared_timeout").duration(time.Hour, time.Second, maxTimeout)
	sink.MaxLoadsPerSecond = s.get("max_loads_per_second").count(50)
	// The server's cap for a database is 1000, and 100 in older versions.
	sink.MaxOpenTransactions = s.get("max_open_transactions").count(80)
	sink.TableProperties = s.get("table_properties").textMap()
	zone := s.get("time_zone")
	if sink.TimeZone = zone.filled(""); strings.EqualFold(sink.TimeZone, starrocks.ServerZone) {
		sink.TimeZone = starrocks.ServerZone
	} else if !zone.isEmpty() {
		_, err := ParseZone(sink.TimeZone)
		zone.check(err)
	}
	sink.NeverCreates = s.get("missing_tables").choice("create", "stop") == "stop"
	readFirstStart(s.get("first_start").section(), p, sink)
	sink.Retries = readRetries(s.get("retry").section())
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
