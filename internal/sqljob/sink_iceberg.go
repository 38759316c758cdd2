package sqljob

import (
	"strconv"
	"strings"

	"sidereal/internal/translate"
)

// icebergSink writes the one table that Flink would: a mirror, or without a key, the plain rows.
func icebergSink(u *use) sink {
	const section = "sinks.lake."
	o, d := u.options, u.draft
	written := sink{name: icebergLake(u, "sinks.lake")}
	d.SetText(section+"changelog", "false", translate.Option{})
	if u.session.checkpointInterval() > 0 {
		u.session.flushAtCheckpoints(d, section+"flush.interval")
	}
	if u.key == nil {
		d.SetText("tables.plain_rows", "true", translate.Option{})
		written.appendOnly = "give it a PRIMARY KEY"
	}
	if u.partitionedBy != nil {
		var terms []string
		for _, name := range u.partitionedBy {
			terms = append(terms, "`"+strings.ReplaceAll(name, "`", "``")+"`")
		}
		d.SetList("tables.partition_by", terms, translate.Option{Pair: translate.Pair{Place: u.at}})
	}

	if upsert := o.TakeAny("upsert-enabled", "write.upsert.enabled"); !upsert.Bool(false) && u.key != nil {
		upsert.NoEffect("a table with a key always has one row for each")
	} else if upsert.Bool(false) && u.key == nil {
		upsert.Fail("an upsert needs a key; give the table a PRIMARY KEY, or remove this")
	}
	if version := o.Take("format-version"); version.Int(2) != 2 {
		version.NoEffect("sidereal writes format 2")
	}
	if format := o.TakeAny("write-format", "write.format.default"); !strings.EqualFold(format.Text("parquet"), "parquet") {
		format.NoEffect("sidereal writes Parquet")
	}
	if overwrite := o.Take("overwrite-enabled"); overwrite.Bool(false) {
		overwrite.Fail("sidereal never empties a table; remove this, or run this job in Flink")
	}
	if branch := o.Take("branch"); branch.Text("main") != "main" {
		branch.Fail("sidereal writes only the branch main; remove this, or write to another table")
	}
	if staged := o.Take("write.wap.enabled"); staged.Bool(false) {
		staged.Fail("sidereal publishes each commit at once; remove this, or write to another table")
	}
	if collects := o.Take("gc.enabled"); !collects.Bool(true) {
		d.SetText(section+"upkeep.enabled", "false", collects)
	}
	age := o.Take("history.expire.max-snapshot-age-ms")
	d.Set(section+"upkeep.history", age.As(strconv.FormatInt(age.Int(0), 10)+"ms"))

	o.Refuse("the catalog decides where a table is; remove this", "location")
	o.NoEffect("sidereal lays out and compresses its files itself, and compacts them by `upkeep`", "write.*", "target-file-size-bytes", "compression-*",
		"distribution-mode", "range-distribution-*", "write-parallelism", "compaction-enabled", "table-refresh-interval")
	o.NoEffect("sidereal retries a commit for as long as it takes, and expires snapshots by `upkeep`", "commit.*", "history.*", "flink.max-continuous-empty-commits")
	o.NoEffect("sidereal stores no property of its user's in a table", "*")
	return written
}
