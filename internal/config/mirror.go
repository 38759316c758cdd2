package config

import (
	"sidereal/internal/plan"
	"sidereal/lakehouse"
)

// readMirror reads which of its two tables a lake keeps for each of the source's, and where the key indexes are.
func readMirror(s *section, sink *plan.Lake) {
	changelog, mirror := s.get("changelog"), s.get("mirror")
	sink.Sink.NoChangelog, sink.Sink.NoMirror = changelog.choice("true", "false") == "false", mirror.choice("true", "false") == "false"
	if sink.Sink.NoChangelog && sink.Sink.NoMirror {
		mirror.fail("with `changelog` off too, the lake would keep nothing; set one of the two to true")
	}
	if memory := s.get("index_memory"); memory.given() {
		sink.Sink.IndexBytes = memory.size(1)
	}
	if folder := s.get("index_dir").filled(""); folder != "" {
		sink.Sink.IndexDir = s.beside(folder)
	}
}

func readPartitionBy(v value) []string {
	var items []string
	for _, item := range v.items() {
		items = append(items, item.filled(""))
	}
	terms, err := lakehouse.ParsePartitionBy(items)
	v.check(err)
	return terms
}
