package seatunnel

import (
	"slices"
	"strings"
	"time"

	"sidereal/internal/seatunnel/hocon"
	"sidereal/internal/translate"
)

// ofOneTable reports whether an option of the StarRocks source belongs in an element of table_list, if there is one.
func ofOneTable(key string) bool {
	first, _, _ := strings.Cut(key, ".")
	return slices.Contains([]string{"table", "schema", "fields", "scan_filter"}, first)
}

func starRocksSource(j *job, plugin *hocon.Value) []*sourceTable {
	j.env.checkMode(true)
	return j.tablesOf(plugin, "table_list", ofOneTable, readStarRocksTable)
}

// tablesOf reads a source's one table, or each of a list, whose options hold over the source's own. Those of which
// isPrivate, unless it is nil, says so are the only ones that an element may have, and are not inherited.
func (j *job) tablesOf(plugin *hocon.Value, listKey string, isPrivate func(key string) bool, read func(*block) *sourceTable) (tables []*sourceTable) {
	owner, shared := "the source "+nameOf(plugin), only(plugin, except(append([]string{listKey}, endKeys...)...))
	head := j.block(owner, only(plugin, among(listKey)))
	list, elements := head.objects(listKey)
	if head.finish(); !list.Given() {
		elements = []*hocon.Value{{Place: plugin.Place}}
	} else if len(elements) == 0 {
		list.Fail("the list is empty; fill it in")
	}
	for _, element := range elements {
		whole := &hocon.Value{Place: element.Place, Kind: hocon.Object}
		for _, f := range shared.Fields {
			if element.Get(f.Key) != nil || list.Given() && isPrivate != nil && isPrivate(lower(f.Key)) {
				j.notes = append(j.notes, translate.Note(f.Place, "'"+f.Key+"'", "each element of '"+listKey+"' has its own"))
			} else {
				whole.Fields = append(whole.Fields, f)
			}
		}
		for _, f := range element.Fields {
			if whole.Fields = append(whole.Fields, f); isPrivate != nil && !isPrivate(lower(f.Key)) {
				j.report.Fail(f.Place, "'%s': SeaTunnel does not look for this in an element of '%s'; move it out of the list", f.Key, listKey)
			}
		}
		if !j.spend(len(shared.Fields) * len(element.Fields)) {
			return nil
		}
		b := j.block(owner, whole)
		table := read(b)
		table.own, tables = ownOptions(b), append(tables, table)
		b.finish()
	}
	return tables
}

func readStarRocksTable(b *block) *sourceTable {
	const section = "source.starrocks."
	failed := b.job.report.Watch()
	t := &sourceTable{schema: readSchema(b), draft: translate.Draft{Place: b.at}}
	if t.columns == nil && !failed() {
		b.Take("schema.fields").Required("{ id = bigint, name = string }")
	}
	d, name := &t.draft, b.take("table").Required("orders")
	t.name, t.path = name.Text(""), []string{name.Text("")}
	for _, key := range []string{"schema.table", "schema.schema_first"} {
		b.Take(key).NoEffect("the rows go by the name in 'table'")
	}
	readCluster(b, d, section)
	d.Set(section+"database", b.take("database").Required("shop"))
	d.Set(section+"table", name)
	if filter := b.take("scan_filter"); filter.Text("") != "" {
		d.Set(section+"filter", filter)
	}
	d.Set(section+"request_tablet_size", b.take("request_tablet_size"))
	parallelism := b.take("parallelism")
	if !parallelism.Given() {
		parallelism = b.job.env.parallelism
		parallelism.NoEffect("")
	}
	d.Set(section+"parallelism", parallelism)
	d.Set(section+"batch_rows", b.take("scan_batch_rows"))
	d.Set(section+"mem_limit", whole(b.take("scan_mem_limit")))
	d.Set(section+"connect_timeout", duration(b.take("scan_connect_timeout_ms"), time.Millisecond))
	d.Set(section+"keep_alive", duration(b.take("scan_keep_alive_min"), time.Minute))
	if timeout := b.take("scan_query_timeout_sec"); timeout.Int(0) == -1 {
		d.SetText(section+"query_timeout", "72h", timeout) // the longest that StarRocks takes
	} else {
		d.Set(section+"query_timeout", duration(timeout, time.Second))
	}
	d.Set(section+"retry.limit", b.take("max_retries"))
	const parameters = "scan.params."
	for _, o := range b.entries(parameters) {
		d.SetEntry(section+"properties", o.Key[len(parameters):], o.Value, o)
	}
	b.each("be_host_port_mapping", func(mapping *block) { readBackend(mapping, d) })
	return t
}

func readBackend(b *block, d *translate.Draft) {
	given, reached := b.take("host_port").Required("be1:9060"), b.take("ip_port").Required("192.0.2.1:31088")
	d.SetEntry("source.starrocks.backends", given.Text(""), reached.Value, reached)
}

// readCluster reads the options that the source and the sink share.
func readCluster(b *block, d *translate.Draft, section string) {
	nodes, addresses := b.list("nodeUrls")
	d.SetLoadURLs(section+"load_url", addresses, nodes.Required(`["localhost:8030"]`))
	d.Set(section+"user", b.job.env.unshaded(b.take("username").Required("root")))
	d.Set(section+"password", b.job.env.unshaded(b.take("password")))
}
