package config

import (
	"strconv"

	"sidereal/internal/plan"
	"sidereal/internal/scan"
)

func readLakeSource(s *section) *plan.LakeSource {
	source := &plan.LakeSource{
		LakeConfig: scan.LakeConfig{
			Config: readWarehouse(s), Database: s.get("database").required("shop").filled(""), Table: s.get("table").required("orders").filled(""),
		},
		StateDir: s.beside(s.get("state_dir").filled(".sidereal")),
	}
	snapshot, asOf := s.get("snapshot"), s.get("as_of")
	if !snapshot.isEmpty() {
		var err error
		if source.Snapshot, err = strconv.ParseInt(snapshot.filled(""), 10, 64); err != nil || source.Snapshot == 0 {
			snapshot.fail("%q is no snapshot's id; `sidereal lake snapshots` lists them", snapshot.filled(""))
		}
	}
	if !asOf.isEmpty() {
		start, _ := ParseStart(asOf.filled(""))
		if source.AsOf = start.Time; start.Time.IsZero() {
			asOf.fail("%q is no time with a zone; write it as in 2026-03-01T08:00:00Z", asOf.filled(""))
		} else if !snapshot.isEmpty() {
			asOf.fail("`snapshot` is set too; remove one")
		}
	}
	return source
}
