package starrocks

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestBackendsThatHoldEveryTabletDifferByAtMostOne(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 1))
	for range 300 {
		backends, plan := make([]string, 1+random.IntN(7)), &ScanPlan{}
		loads := map[string]int{}
		for i := range backends {
			backends[i] = fmt.Sprintf("be%d:9060", i)
			loads[backends[i]] = 0
		}
		for id := range random.IntN(60) {
			random.Shuffle(len(backends), func(i, j int) { backends[i], backends[j] = backends[j], backends[i] })
			plan.Tablets = append(plan.Tablets, Tablet{ID: int64(id), Replicas: slices.Clone(backends)})
		}
		spread(plan.Tablets)
		size, seen := random.IntN(5), map[int64]int{}
		for _, split := range plan.Splits(size) {
			if len(split) == 0 || size > 0 && len(split) > size {
				t.Fatalf("a split of %d tablets, with a limit of %d", len(split), size)
			}
			for _, tablet := range split {
				if tablet.Replicas[0] != split[0].Replicas[0] || len(slices.Compact(slices.Sorted(slices.Values(tablet.Replicas)))) != len(backends) {
					t.Fatalf("split %v mixes BEs, or has lost a replica", split)
				}
				loads[tablet.Replicas[0]]++
				seen[tablet.ID]++
			}
		}
		counts := slices.Collect(maps.Values(loads))
		if slices.Max(counts)-slices.Min(counts) > 1 {
			t.Fatalf("loads %v", loads)
		}
		for _, tablet := range plan.Tablets {
			if seen[tablet.ID] != 1 {
				t.Fatalf("tablet %d is in %d splits", tablet.ID, seen[tablet.ID])
			}
		}
	}
}

func TestTabletsWithoutAChoiceAreCountedFirst(t *testing.T) {
	tablets := []Tablet{{Replicas: []string{"a", "b"}}, {Replicas: []string{"a", "b"}}, {Replicas: []string{"a"}}, {Replicas: []string{"a"}}}
	spread(tablets)
	if tablets[0].Replicas[0] != "b" || tablets[1].Replicas[0] != "b" {
		t.Errorf("got %v", tablets)
	}
}

func TestAFilterStaysWithinItsBrackets(t *testing.T) {
	for filter, isOne := range map[string]bool{
		"": true, "a > 1 AND (b = ';' OR `c)` = \"(\")": true, `a = 'it\'s' -- )`: true, "a = 'it''s' /* ; */": true,
		"a = 1) OR (1 = 1": false, "a = 1; DROP TABLE t": false, "(a = 1": false, "a = 'x": false,
	} {
		if err := checkFilter(filter); (err == nil) != isOne {
			t.Errorf("%s: %v", filter, err)
		}
	}
}
