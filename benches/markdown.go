package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

// page is Markdown whose tables also line up in a terminal.
type page struct{ *tabwriter.Writer }

func (p page) paragraph(format string, args ...any) { fmt.Fprintf(p, "\n"+format+"\n", args...) }

func (p page) row(cells ...string) { fmt.Fprintf(p, "| %s\t|\n", strings.Join(cells, "\t| ")) }

func (p page) header(cells ...string) {
	fmt.Fprintln(p)
	p.row(cells...)
	p.row(slices.Repeat([]string{"---"}, len(cells))...)
}

func (s spread) in(unit float64, digits int) string {
	return fmt.Sprintf("%.*f (%.*f–%.*f)", digits, s.Median/unit, digits, s.Min/unit, digits, s.Max/unit)
}

func (m machine) String() string {
	return fmt.Sprintf("%d cores of %s, %d GiB, %s, %s", m.Cores, cmp.Or(m.Processor, "an unknown processor"), m.MemoryGiB, m.Platform, m.Go)
}

func (r *report) print(out io.Writer) error {
	p := page{tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)}
	receiver := "The receiver is not a StarRocks server."
	if r.OwnStarRocks {
		receiver = "Backlogs went to a StarRocks cluster."
	}
	p.paragraph("%s. Medians, with ranges. %s", r.machine, receiver)
	for _, i := range r.Invocations {
		if len(i.Tuned) > 0 {
			p.paragraph("Not at the usual settings: `%s`.", strings.Join(i.Arguments, " "))
		}
	}
	r.printWorkloads(p)
	r.printDaemons(p)
	r.printUpdates(p)
	r.printTargets(p)
	for _, line := range r.Failures.lines() {
		p.paragraph("**Failed**, and left out of the figures: %s", line)
	}
	return p.Flush()
}

// rivalOf returns the Flink that a contestant is compared with, if any.
func rivalOf(name string) string {
	switch _, kind, _ := strings.Cut(name, "-"); {
	case name == floorContestant, name == flinkContestant, name == icebergContestant:
		return ""
	case kind == "changelog", kind == "mirror", kind == "lake":
		return icebergContestant
	}
	return flinkContestant
}

func formatRatio(ratio float64) string {
	if ratio == 0 {
		return ""
	}
	return fmt.Sprintf("%.2f", ratio)
}

func (w workloadResult) describe() string {
	text := fmt.Sprintf("%d × %d B", w.Events, w.BytesPerEvent)
	if w.Tables > 0 {
		text += fmt.Sprintf(" in %d tables", w.Tables)
	}
	return text
}

func (r *report) printWorkloads(p page) {
	if len(r.Workloads) == 0 {
		return
	}
	p.header("Workload", "Contestant", "Runs", "1000 events/s", "1000 events/CPU-s", "Peak RSS, MiB", "Of the floor", "Times Flink")
	for _, w := range r.Workloads {
		title := fmt.Sprintf("`%s`, %s", w.Name, w.describe())
		for _, c := range w.Contestants {
			p.row(title, c.Name, fmt.Sprint(len(c.Runs)), c.EventsPerSecond.in(1000, 1), c.EventsPerCPUSecond.in(1000, 1), c.PeakRSSMiB.in(1, 0),
				formatRatio(c.FloorRatio), formatRatio(w.ratio(c.Name, rivalOf(c.Name))))
			title = ""
		}
	}
	for _, w := range r.Workloads {
		for _, n := range w.NotRun {
			p.paragraph("%s did not run `%s`: %s.", n.Name, w.Name, n.Reason)
		}
		if noise := w.ratio(againContestant, starRocksContestant); noise != 0 {
			p.paragraph("The noise on `%s`: the same build again made %.3f times the events per CPU-second.", w.Name, noise)
		}
		for _, c := range w.Contestants {
			if gain := w.ratio(c.Name, otherName(c.Name)); gain != 0 && otherName(c.Name) != c.Name {
				p.paragraph("On `%s`, %s made %.3f times the events per CPU-second of the other binary.", w.Name, c.Name, gain)
			}
		}
	}
}

func (r *report) printDaemons(p page) {
	if len(r.Starts) > 0 {
		p.header("Start to first commit", "Runs", "Seconds")
	}
	for _, s := range r.Starts {
		p.row(s.Name, fmt.Sprint(len(s.Runs)), s.Seconds.in(1, 2))
	}
	if len(r.Latencies) > 0 {
		p.header(fmt.Sprintf("Publish to commit at %d events/s", r.Latencies[0].Rate), "Best interval, ms", "Runs that kept up", "p50, ms", "p99, ms")
	}
	for _, l := range r.Latencies {
		p.row(l.Name, fmt.Sprint(l.Runs[0].IntervalMillis), fmt.Sprint(l.runsKeptUp(), " of ", len(l.Runs)), l.P50Millis.in(1, 0), l.P99Millis.in(1, 0))
	}
	if len(r.Idle) > 0 {
		p.header("Idle", "Tables", "Seconds", "% of a core", "Peak RSS, MiB")
	}
	for _, i := range r.Idle {
		p.row(i.Name, fmt.Sprint(i.Tables), fmt.Sprintf("%.0f", i.WallSeconds), fmt.Sprintf("%.2f", i.percentOfCore()), fmt.Sprint(i.PeakRSSBytes/mebibyte))
	}
}

func (r *report) printUpdates(p page) {
	if len(r.Updates) == 0 {
		return
	}
	p.paragraph("The mirror under random updates of %d bytes, with `--memory %s`. Times are CPU time, summed over the runs.", r.Updates[0].BytesPerEvent, r.UpdatesMemory)
	p.header("Keys", "Updates", "1000 events/s", "Floor, µs", "Mirror, µs", "Without starts, µs", "A start, s (wall)", "Peak RSS, MiB", "Of the floor")
	for _, u := range r.Updates {
		p.row(strings.Split(fmt.Sprintf("%d|%d|%.0f|%.2f|%.2f|%.2f|%.1f (%.1f)|%.0f|%.2f", u.Keys, u.Updates, u.EventsPerSecond/1000,
			u.FloorMicros, u.Micros, u.NetMicros, u.StartCPUSeconds, u.StartWallSeconds, u.HighestRSSMiB, u.FloorRatio), "|")...)
	}
}

func (r *report) printTargets(p page) {
	p.header("Target", "Measured", "Must", "Aim")
	for _, v := range r.judge() {
		outcome := func(bound string, met bool) string {
			switch {
			case bound == "" || v.Measured == "":
				return bound
			case met:
				return bound + ": met"
			}
			return bound + ": **missed**"
		}
		measured := cmp.Or(v.Measured, "not measured")
		if v.NotRun != "" {
			measured = "Flink cannot run it"
		}
		p.row(v.Target, measured, outcome(v.Must, v.Met), outcome(v.Aim, v.AimMet))
	}
}
