package sqljob

import (
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"
	"time"

	"sidereal/internal/translate"
)

// starRocksSink is StarRocks' own connector. As there, the table that exists decides the key and the types.
func starRocksSink(u *use) sink {
	const section = "sinks.starrocks."
	o, d := u.options, u.draft
	name := starRocksTable(u, section, "load-url")
	d.SetText("tables.fixed_target", "true", translate.Option{})
	d.SetText("tables.plain_rows", "true", translate.Option{})
	if u.partitionedBy != nil {
		o.Fail("StarRocks' connector takes no PARTITIONED BY; remove it, and partition the table in StarRocks")
	}

	starRocksDelivery(u)
	starRocksProperties(u)
	o.NoEffect("an update that changes its key always deletes the old row", "sink.ignore.update-before")
	o.NoEffect("labels start with sidereal and the pipeline's name, and are never used twice",
		"sink.label-prefix", "sink.exactly-once.enable-label-gen", "sink.exactly-once.enable-abort-lingering-txn", "sink.exactly-once.check-num-lingering-txn")
	o.NoEffect("sidereal retries an outage for as long as it lasts", "sink.max-retries", "sink.retry.interval-ms")
	o.NoEffect("a load is bounded as a whole, by 'sink.properties.timeout'", "sink.connect.timeout-ms", "sink.socket.timeout-ms",
		"sink.wait-for-continue.timeout-ms", "sink.publish-timeout.ms", "sink.buffer-flush.enqueue-timeout-ms")
	o.NoEffect("it tunes the connector's own workings", "sink.version", "sink.use.new-sink-api", "sink.parallelism", "sink.io.thread-count", "sink.chunk-limit",
		"sink.scan-frequency.ms", "sink.metric.histogram-window-size", "sink.wrap-json-as-array", "sink.merge-commit.*", "sink.transaction.multi-table.*")
	o.NoEffect("--redact-values keeps rows out of the log", "sink.sanitize-error-log")
	o.Refuse("sidereal drops no row; remove this, or write to the connector print", "sink.blackhole")
	return sink{name: name}
}

// starRocksTable reads the options that both roles have, and returns the table's name.
func starRocksTable(u *use, section, urlOption string) string {
	o, d := u.options, u.draft
	loadURL := refuseAccount(o.Take(urlOption).Required("localhost:8030"))
	var loadURLs []string
	for _, address := range loadURL.List(";,") {
		if !strings.Contains(address, "://") {
			address = "http://" + address
		}
		loadURLs = append(loadURLs, address)
	}
	d.SetList(section+"load_url", loadURLs, loadURL)
	readJDBCURL(d, section, refuseAccount(o.Take("jdbc-url").Required("jdbc:mysql://localhost:9030")))
	d.Set(section+"user", o.Take("username").Required("root"))
	d.Set(section+"password", o.Take("password"))
	d.Set(section+"database", o.Take("database-name").Required("shop"))
	return o.Take("table-name").Required("orders").Text("")
}

var jdbcSyntax = regexp.MustCompile(`^(?i:jdbc:(?:mysql|mariadb|starrocks)(?::(?:loadbalance|replication|sequential))?://)([^/?]+)[^?]*(?:\?(.*))?$`)

// readJDBCURL never repeats the URL, whose parameters may hold a password.
func readJDBCURL(d *translate.Draft, section string, option translate.Option) {
	parts := jdbcSyntax.FindStringSubmatch(option.Text(""))
	if parts == nil {
		option.Fail("this is no URL for MySQL's protocol; write it as in jdbc:mysql://localhost:9030")
		return
	}
	hosts := option.As(parts[1]).List(",")
	for i, host := range hosts {
		if _, _, err := net.SplitHostPort(host); err != nil && !strings.Contains(host, ":") {
			hosts[i] += ":3306"
		}
	}
	d.SetList(section+"query_url", hosts, option)
	parameters, _ := url.ParseQuery(strings.ToLower(parts[2])) // the others concern only Java's driver
	if mode := parameters.Get("sslmode"); mode == "required" || strings.HasPrefix(mode, "verify") || mode == "" && parameters.Get("requiressl") == "true" {
		d.SetText(section+"query_tls", "true", option)
	}
}

// starRocksDelivery commits when Flink would: at a checkpoint, and under at-least-once also at the buffer's interval.
func starRocksDelivery(u *use) {
	const section = "sinks.starrocks."
	o, d := u.options, u.draft
	semantic, transactions := o.Take("sink.semantic"), o.Take("sink.at-least-once.use-transaction-stream-load")
	exactlyOnce := semantic.Choice("at-least-once", "exactly-once") == "exactly-once"
	switch usesTransactions := transactions.Bool(true); {
	case exactlyOnce:
		transactions.NoEffect("'sink.semantic' is exactly-once")
	case usesTransactions:
		semantic.NoEffect("each change is loaded exactly once, which here delays nothing")
	default:
		d.SetText(section+"delivery", "at-least-once", transactions)
	}
	d.Set(section+"flush.rows", o.Take("sink.buffer-flush.max-rows"))
	d.Set(section+"flush.bytes", o.Take("sink.buffer-flush.max-bytes"))

	buffer := o.Take("sink.buffer-flush.interval-ms")
	interval := time.Duration(min(buffer.Int(0), 1<<40)) * time.Millisecond
	switch checkpoints := u.session.checkpointInterval(); {
	case checkpoints > 0 && (exactlyOnce || !buffer.Given() || checkpoints < interval):
		buffer.NoEffect("loads are committed at the interval of checkpoints")
		u.session.flushAtCheckpoints(d, section+"flush.interval")
	case buffer.Given():
		d.SetText(section+"flush.interval", fmt.Sprint(interval), buffer)
	}
}
