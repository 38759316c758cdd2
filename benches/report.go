package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"
)

// report is the benchmark's outcome, and the form of its JSON.
type report struct {
	machine
	Invocations []invocation `json:"invocations"`
	FloorFlags  []string     `json:"floor_flags,omitempty"`
	// Courses names those that were taken, whether or not they gave results.
	Courses   []string         `json:"courses"`
	Workloads []workloadResult `json:"workloads"`
	Starts    []startResult    `json:"starts,omitempty"`
	Latencies []latencyResult  `json:"latencies,omitempty"`
	Idle      []idleResult     `json:"idle,omitempty"`
	// Updates ran with UpdatesMemory as --memory.
	Updates       []updatesResult `json:"updates,omitempty"`
	UpdatesMemory string          `json:"updates_memory,omitempty"`
	Failures      failures        `json:"failures,omitempty"`
	// Targets follows from the rest, and is filled when it is saved.
	Targets []verdict `json:"targets"`
}

// machine is what results must share to be merged.
type machine struct {
	Go        string `json:"go"`
	Platform  string `json:"platform"`
	Cores     int    `json:"cores"`
	Processor string `json:"processor"`
	MemoryGiB int    `json:"memory_gib"`
	// OwnStarRocks is set if backlogs went to a real cluster.
	OwnStarRocks bool `json:"own_starrocks,omitempty"`
}

type invocation struct {
	Started   string   `json:"started"`
	Arguments []string `json:"arguments"`
	// Tuned holds the flags that took a contestant off its usual settings.
	Tuned []string `json:"tuned,omitempty"`
}

type failure struct {
	Course string `json:"course"`
	Error  string `json:"error"`
}

type failures []failure

// lines has the first line of each.
func (all failures) lines() (lines []string) {
	for _, f := range all {
		first, _, _ := strings.Cut(f.Error, "\n")
		lines = append(lines, fmt.Sprintf("%s: %.300s", f.Course, first))
	}
	return lines
}

func newReport(s settings) *report {
	m := machine{
		Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH, Cores: runtime.NumCPU(),
		Processor: systemFact("/proc/cpuinfo", "model name"), OwnStarRocks: s.starRocks.LoadURL != "",
	}
	var kibibytes int
	_, _ = fmt.Sscan(systemFact("/proc/meminfo", "MemTotal"), &kibibytes) // unknown but on Linux
	m.MemoryGiB = (kibibytes + 1<<19) >> 20
	return &report{machine: m, FloorFlags: s.floorFlags, Invocations: []invocation{{
		Started: time.Now().UTC().Format(time.RFC3339), Arguments: s.arguments,
		Tuned: slices.Concat(s.siderealEnv, s.siderealFlags, s.floorFlags, s.flinkOptions),
	}}}
}

// systemFact returns the value of a file's first "name: value", or nothing.
func systemFact(path, name string) string {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// save writes the files that the settings ask for.
func (r *report) save(s settings) error {
	r.Targets = r.judge()
	text, err := json.MarshalIndent(r, "", "  ")
	if err == nil && s.jsonPath != "" {
		err = os.WriteFile(s.jsonPath, append(text, '\n'), 0o644)
	}
	if s.chartPath != "" {
		err = errors.Join(err, os.WriteFile(s.chartPath, r.chart(), 0o644))
	}
	return err
}

// mergeFiles reads results. Of a course that several have, the last file's counts.
func mergeFiles(paths []string) (*report, error) {
	var merged *report
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		next := &report{}
		switch err := json.Unmarshal(text, next); {
		case err != nil:
			return nil, fmt.Errorf("%s: %w", path, err)
		case len(next.Courses) == 0:
			return nil, fmt.Errorf("%s holds no results of this harness", path)
		case merged == nil:
			merged = next
		case merged.machine != next.machine:
			return nil, fmt.Errorf("%s is from another set-up than %s: %+v, and not %+v", path, paths[0], next.machine, merged.machine)
		default:
			merged.take(next)
		}
	}
	return merged, nil
}

func (r *report) take(next *report) {
	replaced := func(course string) bool { return slices.Contains(next.Courses, course) }
	r.Invocations = append(r.Invocations, next.Invocations...)
	r.Courses = append(slices.DeleteFunc(r.Courses, replaced), next.Courses...)
	r.Failures = append(slices.DeleteFunc(r.Failures, func(f failure) bool { return replaced(f.Course) }), next.Failures...)
	r.Workloads = append(slices.DeleteFunc(r.Workloads, func(w workloadResult) bool { return replaced(w.Course) }), next.Workloads...)
	order := courseNames()
	slices.SortStableFunc(r.Workloads, func(a, b workloadResult) int { return slices.Index(order, a.Course) - slices.Index(order, b.Course) })
	if replaced(startCourse) {
		r.Starts = next.Starts
	}
	if replaced(latencyCourse) {
		r.Latencies = next.Latencies
	}
	if replaced(idleCourse) {
		r.Idle = next.Idle
	}
	if replaced(updatesCourse) {
		r.Updates, r.UpdatesMemory = next.Updates, next.UpdatesMemory
	}
}
