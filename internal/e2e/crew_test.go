package e2e

import (
	"slices"
	"testing"
	"time"

	"sidereal/internal/testbed/standin"
)

func TestAnOldBacklogIsDecodedSideBySide(t *testing.T) {
	r := newRig(t, standin.Options{})
	const rows, small = 600, "flush: {rows: 50}"
	topic := r.topic("t", 4)
	r.configure(pipeline{source: "topics: [" + topic + "]\n    parallelism: 3", tables: keyless, starrocks: small, lake: small})
	r.publish(topic, unbatched, inserts("t", 1, rows)...)
	time.Sleep(5 * time.Second) // from which age a lane counts as behind
	r.catchUp().want(0, "to catch up\" job=job-starrocks", "to catch up\" job=job-lake", "lanes=3")
	all := slices.Sorted(slices.Values(ids(1, rows)))
	r.equal("StarRocks' rows", all, slices.Sorted(slices.Values(r.column("t", "id"))))
	r.equal("the lake's rows", all, r.lakeIDs("t"))
}
