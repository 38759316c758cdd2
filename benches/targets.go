package main

import (
	"fmt"
	"slices"
)

const (
	targetRSSMiB     = 256
	targetRate       = 30_000
	targetIdleTables = 1000
	// targetQueryCost is the share of the plain path's events per CPU-second that the query may cost.
	targetQueryCost = 0.15
)

// verdict says whether a target was met. Only some have an aim beyond their must.
type verdict struct {
	Target string `json:"target"`
	// Measured is empty if nothing was, and NotRun may then say why.
	Measured string `json:"measured"`
	NotRun   string `json:"not_run,omitempty"`
	Must     string `json:"must,omitempty"`
	Met      bool   `json:"met"`
	Aim      string `json:"aim,omitempty"`
	AimMet   bool   `json:"aim_met,omitempty"`
}

// bound is a limit on a figure. The zero value is none.
type bound struct {
	text  string
	holds func(figure float64) bool
}

func atLeast(least float64) bound {
	return bound{fmt.Sprint("at least ", least), func(figure float64) bool { return figure >= least }}
}

func atMost(most float64) bound {
	return bound{fmt.Sprintf("at most %.3g", most), func(figure float64) bool { return figure <= most }}
}

func below(limit float64) bound {
	return bound{fmt.Sprint("below ", limit), func(figure float64) bool { return figure < limit }}
}

// judge takes a figure of zero for one that was not measured.
func judge(target string, figure float64, must, aim bound) verdict {
	v := verdict{Target: target, Must: must.text, Aim: aim.text}
	if figure != 0 {
		v.Measured = fmt.Sprintf("%.3g", figure)
		v.Met, v.AimMet = must.holds == nil || must.holds(figure), aim.holds != nil && aim.holds(figure)
	}
	return v
}

// judgeCost takes the RSS of the worst run, since memory is a limit.
func judgeCost(target string, floorRatio, leastRatio, highestRSSMiB, limitMiB float64) verdict {
	v := verdict{Target: target, Must: fmt.Sprintf("%.3f of the floor, under %.0f MiB", leastRatio, limitMiB)}
	if floorRatio != 0 {
		v.Measured = fmt.Sprintf("%.3f of the floor, in %.0f MiB", floorRatio, highestRSSMiB)
		v.Met = floorRatio >= leastRatio && highestRSSMiB < limitMiB
	}
	return v
}

func (r *report) workload(name string) workloadResult {
	return find(r.Workloads, func(w workloadResult) bool { return w.Name == name })
}

// judge returns the targets of the courses that were taken.
func (r *report) judge() (verdicts []verdict) {
	for _, course := range courseNames() {
		if slices.Contains(r.Courses, course) {
			verdicts = append(verdicts, r.judgeCourse(course)...)
		}
	}
	return verdicts
}

func (r *report) judgeCourse(course string) []verdict {
	switch course {
	case bareWorkload:
		return judgeBare(r.workload(course))
	case schemaWorkload:
		return []verdict{judgeSpeed(r.workload(course), course, 4, 6)}
	case startCourse:
		seconds := func(name string) float64 {
			return find(r.Starts, func(s startResult) bool { return s.Name == name }).Seconds.Median
		}
		return []verdict{judge("Start to first commit, Flink's over sidereal's",
			quotient(seconds(flinkContestant), seconds(starRocksContestant)), atLeast(10), atLeast(30))}
	case latencyCourse:
		return []verdict{judgeLatency(r.Latencies)}
	case tenfoldCourse:
		small, large := r.workload(smallBacklog).of(starRocksContestant), r.workload(largeBacklog).of(starRocksContestant)
		return []verdict{
			judge("Ten times the backlog: CPU per event, times", quotient(small.EventsPerCPUSecond.Median, large.EventsPerCPUSecond.Median), atMost(1.1), bound{}),
			judge("Ten times the backlog: peak RSS, times", quotient(large.PeakRSSMiB.Median, small.PeakRSSMiB.Median), atMost(1.1), bound{}),
		}
	case idleCourse:
		return []verdict{judgeIdle(find(r.Idle, func(i idleResult) bool { return i.Name == starRocksContestant }))}
	case updatesCourse:
		return judgeUpdates(r.Updates)
	}
	return []verdict{judgeSpeed(r.workload(course), course, 1.5, 3)}
}

func judgeSpeed(w workloadResult, name string, must, aim float64) verdict {
	v := judge("`"+name+"` to StarRocks: events per CPU-second, times Flink's", w.ratio(starRocksContestant, flinkContestant), atLeast(must), atLeast(aim))
	v.NotRun = find(w.NotRun, func(n notRun) bool { return n.Name == flinkContestant }).Reason
	return v
}

func judgeBare(w workloadResult) []verdict {
	rss, changelog := w.of(starRocksContestant).PeakRSSMiB, w.of(changelogContestant)
	return []verdict{
		judgeSpeed(w, bareWorkload, 2.5, 4),
		judge("The same, as a share of the floor's", w.ratio(starRocksContestant, floorContestant), atLeast(0.5), bound{}),
		judge("With a query, as a share of that without", w.ratio(queryContestant, starRocksContestant), atLeast(1-targetQueryCost), bound{}),
		judge("Lake mirror, times Flink's Iceberg upsert", w.ratio(mirrorContestant, icebergContestant), atLeast(1.5), atLeast(3)),
		judge("Lake changelog, times Flink's Iceberg upsert", w.ratio(changelogContestant, icebergContestant), atLeast(2.5), atLeast(4)),
		judgeCost("Lake changelog", changelog.FloorRatio, 1.0/3, changelog.PeakRSSMiB.Max, targetRSSMiB),
		judge("Peak RSS to StarRocks in the worst run, MiB", rss.Max, atMost(targetRSSMiB), bound{}),
		judge("Peak RSS to StarRocks, as a share of Flink's", quotient(rss.Median, w.of(flinkContestant).PeakRSSMiB.Median), bound{}, atMost(0.1)),
	}
}

// judgeLatency fails sidereal unless most of its runs kept up.
func judgeLatency(results []latencyResult) verdict {
	ours := find(results, func(l latencyResult) bool { return l.Name == starRocksContestant })
	flinks := find(results, func(l latencyResult) bool { return l.Name == flinkContestant })
	v := judge("p99 from publish to commit, as a share of Flink's", quotient(ours.P99Millis.Median, flinks.P99Millis.Median), below(1), atMost(0.5))
	if v.Measured == "" {
		return v
	}
	if ours.Rate != targetRate {
		v.Measured += fmt.Sprintf(", at %d events/s and not %d", ours.Rate, targetRate)
	}
	if 2*flinks.runsKeptUp() <= len(flinks.Runs) {
		v.Measured += "; Flink fell behind"
	}
	if 2*ours.runsKeptUp() <= len(ours.Runs) {
		v.Measured, v.Met, v.AimMet = v.Measured+"; sidereal fell behind", false, false
	}
	return v
}

func judgeIdle(result idleResult) verdict {
	limit := below(2)
	v := verdict{Target: "Idle, % of a core", Must: limit.text}
	if result.WallSeconds > 0 {
		v.Measured, v.Met = fmt.Sprintf("%.2f, with %d tables", result.percentOfCore(), result.Tables), limit.holds(result.percentOfCore())
		if result.Tables != targetIdleTables {
			v.Measured += fmt.Sprint(" and not ", targetIdleTables)
		}
	}
	return v
}
