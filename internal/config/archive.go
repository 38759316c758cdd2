package config

import "sidereal/internal/plan"

// settleArchive comes after all else of a pipeline in the format archive. It refuses whatever could leave a message out.
func settleArchive(root, sinks *section, p *plan.Pipeline) {
	if p.Files != nil {
		root.get("source").fail("the format archive is for Pulsar's messages, not for files; choose another format")
	} else if p.Pulsar != nil {
		p.Pulsar.Verbatim = true
	}
	if p.StarRocks != nil {
		sinks.get("starrocks").fail("the format archive is only for the lake, as StarRocks limits a value's size; " +
			"remove this sink, and query the lake's table from StarRocks")
	}
	if p.DeadLetters.Enabled {
		root.get("on_error").fail("the format archive has no bad messages; remove this setting")
	}
}
