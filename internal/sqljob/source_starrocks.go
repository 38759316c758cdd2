package sqljob

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/translate"
)

// starRocksSource is StarRocks' own connector, which reads a table once.
func starRocksSource(u *use) source {
	const section = "source.starrocks."
	o, d := u.options, u.draft
	d.SetText(section+"table", starRocksTable(u, section, "scan-url"), translate.Option{})
	for _, limit := range []struct{ option, key, unit string }{
		{"scan.connect.timeout-ms", "connect_timeout", "ms"}, {"scan.params.batch-rows", "batch_rows", ""}, {"scan.params.keep-alive-min", "keep_alive", "m"},
		{"scan.params.query-timeout-s", "query_timeout", "s"}, {"scan.params.mem-limit-byte", "mem_limit", ""},
	} {
		if option := o.Take(limit.option); option.Given() {
			option.Int(0)
			d.SetText(section+limit.key, option.Text("")+limit.unit, option)
		}
	}
	mapping := o.Take("scan.be-host-mapping-list")
	for _, pair := range mapping.List(";") {
		if addresses := mapping.As(pair).List(","); len(addresses) == 2 {
			d.SetEntry(section+"backends", addresses[1], addresses[0], mapping)
		} else {
			mapping.Fail("%q is no pair of addresses; write each BE's as it is reached and as the FE gives it, as in 10.0.0.5:9060,be-0:9060;10.0.0.6:9060,be-1:9060", pair)
		}
	}
	var values map[string]any
	properties := o.Take("scan.params.properties")
	if json.Unmarshal([]byte(properties.Text("{}")), &values) != nil {
		properties.Fail(`this is no JSON object; write it as in {"name": "value"}`)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if text, is := values[name].(string); is { // the connector drops the others too
			d.SetEntry(section+"properties", name, text, properties)
		}
	}
	o.NoEffect("Flink SQL does not apply it either; use WHERE, or SET 'sidereal.source.starrocks.filter'", "scan.filter")
	o.NoEffect("the columns that the query uses are read", "scan.columns")
	o.NoEffect("the connector does not send it either", "scan.params.limit")
	o.NoEffect("sidereal tries each replica of a tablet, and then again after a while", "scan.max-retries")
	o.NoEffect("sidereal has no lookup joins", "lookup.cache.max-rows", "lookup.cache.ttl-ms", "lookup.max-retries")
	o.Refuse("sidereal reads through the account's default warehouse; remove this, and make that the default", "scan.params.warehouse")
	o.NoEffect("the connector does not read it either", "scan.params.*")
	for _, c := range u.physical() {
		if strings.HasPrefix(strings.ToLower(c.Name), cdc.MetadataPrefix) {
			o.Fail("%s is a column that sidereal has added, and is not read; remove it", c.Name)
		}
	}
	return source{}
}
