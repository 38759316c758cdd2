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
	Target     *verdict         `json:"target"`
}

func newReport(results []workloadResult, floorFlags []string) *report {
	return &report{
		Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH, Cores: runtime.NumCPU(),
		FloorFlags: floorFlags, Workloads: results, Target: judge(results),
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
	fmt.Fprintf(table, "\nTarget: %.3f of the floor's events per CPU-second, to StarRocks on the %s workload, under %d MiB.\n%s\n",
		targetFloorRatio, bareWorkload, targetRSSMiB, r.Target.describe())
	return table.Flush()
}

func (s spread) in(unit float64) string {
	return fmt.Sprintf("%.0f (%.0f-%.0f)", s.Median/unit, s.Min/unit, s.Max/unit)
}

func (v *verdict) describe() string {
	if v == nil {
		return "Not measured: that workload was left out."
	}
	outcome := "Missed"
	if v.Met {
		outcome = "Met"
	}
	return fmt.Sprintf("%s: %.3f of the floor, with at most %.0f MiB.", outcome, v.FloorRatio, v.HighestRSSMiB)
}

func (r *report) writeJSON(path string) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}
