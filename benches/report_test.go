package main

import (
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"sidereal/internal/testbed/demo/rig"
)

func costOf(wallSeconds, cpuSeconds float64, peakMiB int64) usage {
	return usage{Usage: rig.Usage{WallSeconds: wallSeconds, CPUSeconds: cpuSeconds, PeakRSSBytes: peakMiB * mebibyte}}
}

func TestMedianOfOddAndEvenRuns(t *testing.T) {
	runs := []float64{9, 1, 2, 4}
	for count, want := range map[int]spread{1: {9, 9, 9}, 3: {2, 1, 9}, 4: {3, 1, 9}} {
		if got := spreadOf(runs[:count], func(run float64) float64 { return run }); got != want {
			t.Errorf("%d runs: got %v, want %v", count, got, want)
		}
	}
}

// reportOf gives the floor one CPU-second for the events, and Flink six.
func reportOf(name string, starRocks ...usage) *report {
	w := workloadResult{Name: name, Course: name, Events: 120_000, BytesPerEvent: 600}
	w.add(floorContestant, []usage{costOf(1, 1, 200)})
	w.add(starRocksContestant, starRocks)
	w.add(flinkContestant, []usage{costOf(4, 6, 1000)})
	w.add(queryContestant, []usage{costOf(3, 2.4, 200)})
	w.add(changelogContestant, []usage{costOf(4, 4, 200)})
	w.add(icebergContestant, []usage{costOf(8, 16, 1500)})
	r := newReport(settings{})
	r.Courses, r.Workloads = []string{name}, []workloadResult{w}
	return r
}

func wantPrinted(t *testing.T, r *report, wants ...string) {
	t.Helper()
	var page strings.Builder
	if err := r.print(&page); err != nil {
		t.Fatal(err)
	}
	for _, want := range wants {
		if !strings.Contains(strings.Join(strings.Fields(page.String()), " "), want) {
			t.Errorf("no %q in:\n%s", want, page.String())
		}
	}
}

func TestTheTargetsOfABacklog(t *testing.T) {
	wantPrinted(t, reportOf(bareWorkload, costOf(1, 2, 100), costOf(4, 3, 257), costOf(3, 1.5, 90)),
		"The receiver is not a StarRocks server.",
		"| sidereal-starrocks | 3 | 40.0 (30.0–120.0) | 60.0 (40.0–80.0) | 100 (90–257) | 0.50 | 3.00 |",
		"times Flink's | 3 | at least 2.5: met | at least 4: **missed** |",
		"the floor's | 0.5 | at least 0.5: met |",
		"without | 0.833 | at least 0.85: **missed** |",
		"Lake mirror, times Flink's Iceberg upsert | not measured | at least 1.5 | at least 3 |",
		"Lake changelog, times Flink's Iceberg upsert | 4 | at least 2.5: met | at least 4: met |",
		"0.250 of the floor, in 200 MiB | 0.333 of the floor, under 256 MiB: **missed** |",
		"MiB | 257 | at most 256: **missed** |",
		"Flink's | 0.1 | | at most 0.1: met |")
	wantPrinted(t, reportOf(schemaWorkload, costOf(1, 2, 100)), "| 3 | at least 4: **missed** | at least 6: **missed** |")
	wantPrinted(t, reportOf("hot", costOf(1, 2, 100)), "| 3 | at least 1.5: met | at least 3: met |")
}

func TestTheTargetsOfADaemon(t *testing.T) {
	r := reportOf(smallBacklog, costOf(1, 2, 100))
	r.Workloads = append(r.Workloads, reportOf(largeBacklog, costOf(1, 2.4, 105)).Workloads...)
	r.Courses = []string{startCourse, latencyCourse, tenfoldCourse, idleCourse}
	r.Starts = []startResult{{Name: starRocksContestant, Seconds: spread{Median: 1}}, {Name: flinkContestant, Seconds: spread{Median: 20}}}
	r.Idle = []idleResult{{starRocksContestant, 1000, costOf(50, 1, 100).Usage}}
	r.Latencies = []latencyResult{
		{Name: starRocksContestant, Rate: targetRate, P99Millis: spread{Median: 60}, Runs: []latencyRun{{KeptUp: true}}},
		{Name: flinkContestant, Rate: targetRate, P99Millis: spread{Median: 100}, Runs: []latencyRun{{KeptUp: true}}},
	}
	wantPrinted(t, r, "| 20 | at least 10: met | at least 30: **missed** |", "| 0.6 | below 1: met | at most 0.5: **missed** |",
		"CPU per event, times | 1.2 | at most 1.1: **missed** |", "RSS, times | 1.05 | at most 1.1: met |", "| 2.00, with 1000 tables | below 2: **missed** |")
	r.Latencies[0].Runs[0].KeptUp = false
	wantPrinted(t, r, "| 0.6; sidereal fell behind | below 1: **missed** |")
}

func TestTheMirrorsTargets(t *testing.T) {
	// Each table has two runs, whose floors take a CPU-second and whose starts take one per 20 million keys.
	sized := func(keys int, first, second float64, peakMiB int64) updatesResult {
		floor, start := costOf(1, 1, 0), costOf(1, float64(keys)/mirrorKeys, 0)
		return summarizeUpdates(keys, tally{updates: 1_000_000}, []updatesRun{{floor, start, costOf(1, first, peakMiB)}, {floor, start, costOf(1, second, 0)}})
	}
	few := sized(2_000_000, 4.1, 4.1, 800)
	for name, c := range map[string]struct {
		many      updatesResult
		met, flat bool
	}{
		"a start is not held against flatness": {sized(mirrorKeys, 5.9, 5.9, 900), true, true},
		"one run has all the rewrites":         {sized(mirrorKeys, 4, 8.2, 900), false, false},
		"memory grows":                         {sized(mirrorKeys, 5, 5, 1023), true, false},
		"at the limit of memory":               {sized(mirrorKeys, 5, 5, 1024), false, false},
	} {
		if got := judgeUpdates([]updatesResult{few, c.many}); got[0].Met != c.met || got[1].Met != c.flat {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestResultsMergeByCourse(t *testing.T) {
	failed, hot, again := reportOf(bareWorkload, costOf(1, 5, 100)), reportOf("hot", costOf(1, 3, 100)), reportOf(bareWorkload, costOf(1, 2, 100))
	failed.Failures, hot.Failures = failures{{bareWorkload, "mended since"}}, failures{{"hot", "a run was wrong\nin detail"}}
	elsewhere := reportOf("wide", costOf(1, 1, 1))
	elsewhere.Cores++
	var paths []string
	for i, r := range []*report{failed, hot, again, elsewhere} {
		paths = append(paths, filepath.Join(t.TempDir(), fmt.Sprint(i, ".json")))
		must(t, r.save(settings{jsonPath: paths[i]}))
	}
	merged, err := mergeFiles(paths[:3])
	must(t, err)
	if diff := cmp.Diff(slices.Concat(again.Workloads, hot.Workloads), merged.Workloads) + cmp.Diff(hot.Failures, merged.Failures); diff != "" {
		t.Error(diff)
	}
	wantPrinted(t, merged, "**Failed**, and left out of the figures: hot: a run was wrong")
	if _, err := mergeFiles(paths); err == nil || !strings.Contains(err.Error(), "another set-up") {
		t.Errorf("results of two machines: got %v", err)
	}
	must(t, os.WriteFile(paths[0], []byte("{}"), 0o600))
	if _, err := mergeFiles(paths[:1]); err == nil || !strings.Contains(err.Error(), "holds no results") {
		t.Errorf("other JSON: got %v", err)
	}
}

func TestTheChartsBarsAreToScale(t *testing.T) {
	r := reportOf("<hot>", costOf(1, 2, 100))
	var chart struct {
		Bars []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
		Texts []string `xml:"text"`
	}
	must(t, xml.Unmarshal(r.chart(), &chart))
	if got := fmt.Sprint(chart.Bars[1:4]); got != "[{440.0} {220.0} {73.3}]" || !slices.Contains(chart.Texts, "60.0, 3.0 times Flink") {
		t.Errorf("got the bars %s and the texts %q", got, chart.Texts)
	}
}

func TestAContestantThatFallsBehindIsNotAtItsBest(t *testing.T) {
	// Each run has 1000 events, and its commits come every 200 of them.
	run := func(publishEvery, commitEvery time.Duration) latencyRun {
		var sent, committed []time.Time
		for i := range time.Duration(1000) {
			sent, committed = append(sent, time.Time{}.Add(i*publishEvery)), append(committed, time.Time{}.Add((i/200+1)*commitEvery))
		}
		return summarizeLatencies(sent, committed, 200*time.Millisecond, 1000)
	}
	steady, behind := run(time.Millisecond, 200*time.Millisecond), run(time.Millisecond, 400*time.Millisecond)
	if want := (latencyRun{IntervalMillis: 200, P50Millis: 100, P99Millis: 198, Rate: 1000, KeptUp: true}); steady.String() != want.String() {
		t.Errorf("got %v, want %v", steady, want)
	}
	if slow := run(2*time.Millisecond, 400*time.Millisecond); behind.KeptUp || slow.KeptUp {
		t.Errorf("with a slow contestant: %v; with a slow publisher: %v", behind, slow)
	}
	behind.P99Millis = 1
	if got := bestOf([]latencyRun{behind, {P99Millis: 300, KeptUp: true}, steady}); got != steady {
		t.Errorf("the best is %v", got)
	}
}

func TestFlinksCostEndsAtItsLastCommitAndLeavesOutItsCompiler(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	samples := []sample{{at(10), 100, 40, 1 * mebibyte}, {at(12), 103, 41, 3 * mebibyte}, {at(14), 107, 42, 2 * mebibyte}, {at(16), 120, 42, 9 * mebibyte}}
	got, err := (&trace{samples: samples}).until(at(15))
	if want := (usage{costOf(4, 5, 3).Usage, 2}); got != want || err != nil {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
}
