package main

import (
	"fmt"
	"slices"
)

const mebibyte = 1 << 20

// The target, for StarRocks and for the changelog on the bare workload.
const (
	targetFloorRatio = 1.0 / 3
	targetRSSMiB     = 256
)

// spread sums up one measure over the runs.
type spread struct {
	Median float64 `json:"median"`
	Min    float64 `json:"min"`
	Max    float64 `json:"max"`
}

// spreadOf needs at least one run.
func spreadOf(runs []usage, measure func(usage) float64) spread {
	values := make([]float64, len(runs))
	for i, cost := range runs {
		values[i] = measure(cost)
	}
	slices.Sort(values)
	n := len(values)
	return spread{Median: (values[(n-1)/2] + values[n/2]) / 2, Min: values[0], Max: values[n-1]}
}

type contestantResult struct {
	Name               string `json:"name"`
	EventsPerSecond    spread `json:"events_per_second"`
	EventsPerCPUSecond spread `json:"events_per_cpu_second"`
	PeakRSSMiB         spread `json:"peak_rss_mib"`
	// FloorRatio divides the median events per CPU-second by the floor's.
	FloorRatio float64 `json:"floor_ratio"`
	Runs       []usage `json:"runs"`
}

type workloadResult struct {
	Name          string             `json:"name"`
	Events        int64              `json:"events"`
	BytesPerEvent int64              `json:"bytes_per_event"`
	Contestants   []contestantResult `json:"contestants"`
}

func (w workloadResult) of(contestant string) contestantResult {
	return w.Contestants[slices.IndexFunc(w.Contestants, func(c contestantResult) bool { return c.Name == contestant })]
}

// summarize takes the runs of every contestant, by name.
func summarize(name string, published tally, costs map[string][]usage) workloadResult {
	result := workloadResult{Name: name, Events: published.events(), BytesPerEvent: published.payloadBytes / published.events()}
	perSecond := func(cost usage) float64 { return float64(result.Events) / cost.WallSeconds }
	perCPUSecond := func(cost usage) float64 { return float64(result.Events) / cost.CPUSeconds }
	peakRSS := func(cost usage) float64 { return float64(cost.PeakRSSBytes) / mebibyte }
	floor := spreadOf(costs[floorContestant], perCPUSecond)
	for _, c := range contestants {
		runs := costs[c.name]
		efficiency := spreadOf(runs, perCPUSecond)
		result.Contestants = append(result.Contestants, contestantResult{
			Name: c.name, EventsPerSecond: spreadOf(runs, perSecond), EventsPerCPUSecond: efficiency,
			PeakRSSMiB: spreadOf(runs, peakRSS), FloorRatio: efficiency.Median / floor.Median, Runs: runs,
		})
	}
	return result
}

// verdict says whether a target was met.
type verdict struct {
	Target   string `json:"target"`
	Measured string `json:"measured"`
	Met      bool   `json:"met"`
}

// judgeCost takes the RSS of the worst run, since memory is a limit.
func judgeCost(subject string, floorRatio, leastRatio, highestRSSMiB, limitMiB float64) verdict {
	return verdict{
		Target:   fmt.Sprintf("%s, %.3f of the floor's events per CPU-second under %.0f MiB", subject, leastRatio, limitMiB),
		Measured: fmt.Sprintf("%.3f of the floor, with at most %.0f MiB", floorRatio, highestRSSMiB),
		Met:      floorRatio >= leastRatio && highestRSSMiB < limitMiB,
	}
}

func judge(results []workloadResult) (verdicts []verdict) {
	for _, w := range results {
		for _, c := range w.Contestants {
			if w.Name == bareWorkload && (c.Name == starRocksContestant || c.Name == changelogContestant) {
				verdicts = append(verdicts, judgeCost(c.Name+" on "+w.Name, c.FloorRatio, targetFloorRatio, c.PeakRSSMiB.Max, targetRSSMiB))
			}
		}
		if w.Name == bareWorkload {
			verdicts = append(verdicts, judgeQuery(queryContestant+" on "+w.Name, w.of(queryContestant), w.of(starRocksContestant)))
		}
	}
	return verdicts
}
