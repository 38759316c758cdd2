package job

import (
	"testing"
	"time"
)

func TestPacerGrowsWithinMemoryAndRecovers(t *testing.T) {
	configured := Flush{Interval: time.Second, Rows: 100, Bytes: 1000, Tables: 5}
	var p pacer
	for range 9 {
		p.slowDown()
	}
	if got, want := p.limits(configured, 5000), (Flush{32 * time.Second, 3200, 5000, 5}); got != want {
		t.Errorf("overloaded: got %+v, want %+v", got, want)
	}
	for range maxDoublings*calmCommits - 1 {
		p.committed()
	}
	if got := p.limits(configured, 5000); got.Interval != 2*time.Second {
		t.Errorf("nearly recovered: got %+v", got)
	}
	if p.committed(); p.limits(configured, 5000) != configured {
		t.Errorf("recovered: got %+v", p.limits(configured, 5000))
	}
}
