package main

import (
	"fmt"
	"slices"

	"sidereal/internal/testbed/demo/rig"
)

const mebibyte = 1 << 20

// usage is what one run cost.
type usage struct {
	rig.Usage
	// CompilerSeconds is the CPU time of a JVM's compiler, which CPUSeconds leaves out.
	CompilerSeconds float64 `json:"compiler_cpu_seconds,omitempty"`
}

func (u usage) describe(events int64) string {
	line := fmt.Sprintf("%6.2f s, %6.2f CPU-s, %4.0f k/CPU-s, %4d MiB", u.WallSeconds, u.CPUSeconds, float64(events)/u.CPUSeconds/1000, u.PeakRSSBytes/mebibyte)
	if u.CompilerSeconds > 0 {
		line += fmt.Sprintf(", and %.2f CPU-s of compiling", u.CompilerSeconds)
	}
	return line
}

// spread sums up one measure over the runs.
type spread struct {
	Median float64 `json:"median"`
	Min    float64 `json:"min"`
	Max    float64 `json:"max"`
}

// spreadOf needs at least one run.
func spreadOf[Run any](runs []Run, measure func(Run) float64) spread {
	values := make([]float64, len(runs))
	for i, run := range runs {
		values[i] = measure(run)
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
	// FloorRatio divides the median events per CPU-second by the floor's, if that ran.
	FloorRatio float64 `json:"floor_ratio,omitempty"`
	Runs       []usage `json:"runs"`
}

type notRun struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

type workloadResult struct {
	Name          string             `json:"name"`
	Course        string             `json:"course"`
	Events        int64              `json:"events"`
	BytesPerEvent int64              `json:"bytes_per_event"`
	Tables        int                `json:"tables,omitempty"`
	Contestants   []contestantResult `json:"contestants"`
	NotRun        []notRun           `json:"not_run,omitempty"`
}

// add takes a contestant's runs. The floor's come first.
func (w *workloadResult) add(name string, runs []usage) {
	w.Contestants = append(w.Contestants, contestantResult{
		Name: name, Runs: runs,
		EventsPerSecond:    spreadOf(runs, func(cost usage) float64 { return float64(w.Events) / cost.WallSeconds }),
		EventsPerCPUSecond: spreadOf(runs, func(cost usage) float64 { return float64(w.Events) / cost.CPUSeconds }),
		PeakRSSMiB:         spreadOf(runs, func(cost usage) float64 { return float64(cost.PeakRSSBytes) / mebibyte }),
	})
	w.Contestants[len(w.Contestants)-1].FloorRatio = w.ratio(name, floorContestant)
}

// find returns the first of the results that match, or the zero value.
func find[Result any](results []Result, match func(Result) bool) (found Result) {
	if i := slices.IndexFunc(results, match); i >= 0 {
		found = results[i]
	}
	return found
}

func (w workloadResult) of(contestant string) contestantResult {
	return find(w.Contestants, func(c contestantResult) bool { return c.Name == contestant })
}

// ratio divides one contestant's median events per CPU-second by another's.
func (w workloadResult) ratio(contestant, other string) float64 {
	return quotient(w.of(contestant).EventsPerCPUSecond.Median, w.of(other).EventsPerCPUSecond.Median)
}

// quotient is zero, for not measured, if either figure is.
func quotient(figure, other float64) float64 {
	if other == 0 {
		return 0
	}
	return figure / other
}
