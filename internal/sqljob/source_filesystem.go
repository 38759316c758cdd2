package sqljob

import (
	"sidereal/internal/translate"
)

var fileMetadata = map[string]string{
	"file.path": "file.path", "file.name": "file.name", "file.size": "file.size", "file.modification-time": "file.modification-time",
}

func filesystemSource(u *use) source {
	location := u.options.Take("path").Required("file:///data/orders")
	path, isLocal := translate.LocalPath(location.Text(""))
	if !isLocal {
		location.Fail("sidereal reads only local files; copy or mount them, and give their path or file: URL")
	}
	u.draft.SetList("source.file.paths", []string{path}, location)
	u.draft.Set("source.file.pattern", u.options.Take("source.path.regex-pattern"))
	if null := u.options.Take("partition.default-name"); len(u.partitionedBy) > 0 {
		u.draft.SetList("source.file.partition_by", u.partitionedBy, translate.Option{})
		u.draft.Set("source.file.null_partition", null)
	} else {
		null.NoEffect("the table is not PARTITIONED BY any column")
	}
	u.options.Refuse("sidereal reads files to their ends, and exits; remove it, and run the job from a timer: each run loads only what is new",
		"source.monitor-interval")
	u.options.NoEffect("sidereal plans without statistics", "source.report-statistics")
	u.options.NoEffect(forWriting, "sink.*", "partition.time-extractor.*", "auto-compaction", "compaction.*")

	_, columns := splitColumns(u, u.partitionedBy, location)
	rows := readFormat(u, u.options.Take("format").Required("json"), "source", columns, true)
	return source{updates: rows.updates, metadata: fileMetadata}
}
