package standin

import (
	"cmp"
	"fmt"
	"slices"

	"sidereal/internal/testbed/standin/internal/storage"
	"sidereal/internal/testbed/standin/internal/tablets"
)

// layout is a table's tablets, one for each bucket. TRUNCATE makes a new one.
type layout struct {
	// first is the id of the first tablet; the others follow it.
	first int64
	// replicas lists the BEs of each bucket.
	replicas [][]int
	// filled is false until the first load. The FE does not plan to read tablets that were never written.
	filled bool
	// latest is nil unless the present version has been scanned.
	latest *tablets.Snapshot
}

// newLayout deals the replicas out in turn. Where there are too few BEs it makes fewer, and does not refuse.
func (s *Server) newLayout(schema *storage.Schema) *layout {
	bes := len(s.scanBEs)
	l := &layout{first: s.lastID + 1, replicas: make([][]int, cmp.Or(schema.Buckets, 2*bes))}
	s.lastID += int64(len(l.replicas))
	for bucket := range l.replicas {
		for i := range min(cmp.Or(schema.Replicas, 3), bes) {
			l.replicas[bucket] = append(l.replicas[bucket], (bucket+i)%bes)
		}
	}
	return l
}

func (l *layout) bucket(tablet int64) (bucket int, known bool) {
	return int(tablet - l.first), l.first <= tablet && tablet < l.first+int64(len(l.replicas))
}

// snapshot returns the table's present version.
func (t *table) snapshot() *tablets.Snapshot {
	if t.generated != nil {
		return t.generated
	}
	if t.layout.latest == nil || t.layout.latest.Schema != t.Schema {
		t.layout.latest = tablets.Stored(t.Table, len(t.layout.replicas))
	}
	return t.layout.latest
}

// rowCount is exact, where a real FE has what the BEs last reported. A generated table's count is kept as loaded.
func (t *table) rowCount() int64 {
	if t.generated != nil {
		return t.loaded
	}
	return int64(t.Len())
}

// Tablet describes a bucket of a table.
type Tablet struct {
	ID, Version int64
	// BEs hold its replicas. Plans list them in this order.
	BEs  []int
	Rows int64
}

// Tablets describes the buckets of a table, in order.
func (s *Server) Tablets(database, table string) ([]Tablet, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, t, err := s.findTable(database, table)
	if err != nil {
		return nil, err
	}
	var all []Tablet
	for bucket, bes := range t.layout.replicas {
		all = append(all, Tablet{t.layout.first + int64(bucket), t.version(), slices.Clone(bes), t.snapshot().Count([]int{bucket}, nil)})
	}
	return all, nil
}

// PlaceTablets moves the replicas of each bucket of a table to the given BEs. Those of an earlier plan may then lack them.
func (s *Server) PlaceTablets(database, table string, bes ...[]int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, t, err := s.findTable(database, table)
	if err != nil {
		return err
	}
	if len(bes) != len(t.layout.replicas) {
		return fmt.Errorf("%s has %d buckets, not %d", table, len(t.layout.replicas), len(bes))
	}
	replicas := make([][]int, len(bes))
	for bucket, holders := range bes {
		if len(holders) == 0 || slices.Min(holders) < 0 || slices.Max(holders) >= len(s.scanBEs) {
			return fmt.Errorf("bucket %d: want some of the BEs 0 to %d, not %v", bucket, len(s.scanBEs)-1, holders)
		}
		replicas[bucket] = slices.Clone(holders)
	}
	t.layout.replicas = replicas
	return nil
}
