package sqljob

import (
	"strings"

	"sidereal/cdc"
	"sidereal/internal/translate"
)

// icebergMetadata has what a changelog keeps beside its rows. Flink's own connector has no such keys.
var icebergMetadata = map[string]string{
	"kind": "kind", "topic": "topic", "partition": "partition", "message_id": "message_id",
	"publish_time": "publish_time", "event_time": "event_time", "source_time": "source_time",
}

func icebergSource(u *use) source {
	const section = "source.lake"
	o := u.options
	snapshot, asOf := o.Take("snapshot-id"), o.Take("as-of-timestamp")
	if u.draft.Set(section+".snapshot", snapshot); asOf.Given() {
		u.draft.SetText(section+".as_of", publishTime(asOf), asOf)
	}
	if streaming := o.Take("streaming"); streaming.Bool(false) {
		streaming.Fail("sidereal reads one snapshot to its end; remove this, and to follow the changes, read the topic that feeds the table")
	}
	if branch := o.Take("branch"); branch.Text("main") != "main" {
		branch.Fail("sidereal reads only the main branch; give the id of the branch's snapshot in 'snapshot-id'")
	}
	o.Refuse("sidereal finds no snapshot by its tag; give its id in 'snapshot-id'", "tag")
	o.Refuse("sidereal reads a whole snapshot, and not what lies between two; remove this, and choose rows with WHERE",
		"start-snapshot-id", "start-snapshot-timestamp", "start-tag", "end-snapshot-id", "end-tag")
	o.Refuse("sidereal reads all rows; remove this, or use `sidereal lake scan`", "limit")
	o.NoEffect("it is for 'streaming'", "starting-strategy", "monitor-interval", "max-planning-snapshot-count", "max-allowed-planning-failures")
	o.NoEffect("sidereal reads the files in order, within its memory", "split-size", "split-lookback", "split-file-open-cost", "include-column-stats", "read.*")
	o.NoEffect("sidereal has no watermarks", "watermark-column", "watermark-column-time-unit")
	o.NoEffect("columns' names always ignore letter case", "case-sensitive")
	table := icebergLake(u, section)
	u.draft.SetText(section+".table", table, translate.Option{})
	for _, c := range u.physical() {
		if strings.HasPrefix(strings.ToLower(c.Name), cdc.MetadataPrefix) {
			o.Fail("a changelog is read as its changes, so %s is no column; remove it, or declare it as METADATA, as in kind STRING METADATA VIRTUAL", c.Name)
		}
	}
	return source{updates: strings.HasSuffix(table, "_changelog"), metadata: icebergMetadata}
}
