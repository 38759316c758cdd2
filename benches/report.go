package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime"
	"text/tabwriter"
)

// report is the benchmark's outcome, and the form of its JSON.
type report struct {
	Go         string           `json:"go"`
	Platform   string           `json:"platform"`
	Cores      int              `json:"cores"`
	FloorFlags []string         `json:"floor_flags,omitempty"`
	Workloads  []workloadResult `json:"workloads"`
	// Updates ran with UpdatesMemory as --memory.
	Updates       []updatesResult `json:"updates,omitempty"`
	UpdatesMemory string          `json:"updates_memory,omitempty"`
	Targets       []verdict       `json:"targets"`
}

func newReport(results []workloadResult, updates []updatesResult, s settings) *report {
	return &report{
		Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH, Cores: runtime.NumCPU(),
		FloorFlags: s.floorFlags, Workloads: results, Updates: updates, UpdatesMemory: s.memory,
		Targets: append(judge(results), judgeUpdates(updates)...),
	}
}

func (r *report) print(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\nMedians, with ranges. %s, %s, %d cores. StarRocks is a stand-in that only counts rows.\n", r.Go, r.Platform, r.Cores)
	if len(r.FloorFlags) > 0 {
		fmt.Fprintf(table, "The floor ran with %v, not at its defaults.\n", r.FloorFlags)
	}
	for _, w := range r.Workloads {
		fmt.Fprintf(table, "\n%s: %d events of %d bytes\n", w.Name, w.Events, w.BytesPerEvent)
		fmt.Fprintln(table, "CONTESTANT\t1000 EVENTS/S\t1000 EVENTS/CPU-S\tPEAK RSS, MiB\tOF THE FLOOR")
		for _, c := range w.Contestants {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%.2f\n", c.Name,
				c.EventsPerSecond.in(1000), c.EventsPerCPUSecond.in(1000), c.PeakRSSMiB.in(1), c.FloorRatio)
		}
	}
	if len(r.Updates) > 0 {
		fmt.Fprintf(table, "\n%s: the mirror alone with --memory %s, events of %d bytes. Sums over all runs, in CPU time.\n",
			updatesWorkload, r.UpdatesMemory, r.Updates[0].BytesPerEvent)
		fmt.Fprintln(table, "KEYS\tUPDATES\t1000 EVENTS/S\tFLOOR, µs\tMIRROR, µs\tWITHOUT STARTS, µs\tA START, s (WALL)\tPEAK RSS, MiB\tOF THE FLOOR")
	}
	for _, u := range r.Updates {
		fmt.Fprintf(table, "%d\t%d\t%.0f\t%.2f\t%.2f\t%.2f\t%.1f (%.1f)\t%.0f\t%.2f\n", u.Keys, u.Updates, u.EventsPerSecond/1000,
			u.FloorMicros, u.Micros, u.NetMicros, u.StartCPUSeconds, u.StartWallSeconds, u.HighestRSSMiB, u.FloorRatio)
	}
	for _, v := range r.Targets {
		fmt.Fprintf(table, "\nTarget: %s.\n%s\n", v.Target, v.describe())
	}
	return table.Flush()
}

func (s spread) in(unit float64) string {
	return fmt.Sprintf("%.0f (%.0f-%.0f)", s.Median/unit, s.Min/unit, s.Max/unit)
}

func (v verdict) describe() string {
	if v.Met {
		return "Met: " + v.Measured + "."
	}
	return "Missed: " + v.Measured + "."
}

func (r *report) writeJSON(path string) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}
