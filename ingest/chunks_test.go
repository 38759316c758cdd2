package ingest

import (
	"testing"
	"time"
)

func TestHoldIsAbandonedOnlyIfNoMessageMayOwnIt(t *testing.T) {
	published := time.Unix(1_000_000, 0)
	late, nothing := published.Add(chunkPatience+time.Second), wholeEntry(1, -1)
	tracker := chunkTracker{holds: []hold{{after: nothing, last: wholeEntry(1, 0), published: published}}}
	if released, _ := tracker.release(nothing, published.Add(chunkPatience)); released {
		t.Fatal("released before its time")
	}
	tracker.complete = []chunkedMessage{{first: wholeEntry(1, 0).Before(), at: wholeEntry(1, 5)}}
	if released, _ := tracker.release(nothing, late); released {
		t.Fatal("released although its message waits to be committed")
	}
	tracker.complete[0].first = wholeEntry(1, 4)
	if released, abandoned := tracker.release(nothing, late); !released || abandoned == nil {
		t.Fatal("kept although no message owns it")
	}
	if limit, held := tracker.limit(wholeEntry(1, 3)); held || limit != wholeEntry(1, 3) {
		t.Errorf("still limited to %v", limit)
	}
}
