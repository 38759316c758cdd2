package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"sidereal/internal/testbed/demo/rig"
)

// The workloads that have a course of their own.
const (
	startCourse   = "start"
	latencyCourse = "latency"
	tenfoldCourse = "tenfold"
	idleCourse    = "idle"
	updatesCourse = "updates"
)

const (
	// patience ends the wait for a contestant that does not move.
	patience = 15 * time.Minute
	// statsPatience covers the broker's handling of acknowledgements that were sent before the contestant exited.
	statsPatience = 5 * time.Second
	pollInterval  = 100 * time.Millisecond
	// usualKeepAlive is Pulsar's default. The tests' broker drops a client that pauses for seconds, as a busy JVM does.
	usualKeepAlive = "keepAliveIntervalSeconds=30"
)

type course struct {
	name string
	run  func(*harness, context.Context) error
}

func courses() (all []course) {
	for _, w := range workloads {
		all = append(all, course{w.name, func(h *harness, ctx context.Context) error { return h.raceOn(ctx, w) }})
	}
	return append(all, course{startCourse, (*harness).raceToFirstCommit}, course{latencyCourse, (*harness).raceForLatency},
		course{tenfoldCourse, (*harness).raceTenfold}, course{idleCourse, (*harness).watchIdle}, course{updatesCourse, (*harness).updateMirrors})
}

func courseNames() (names []string) {
	for _, c := range courses() {
		names = append(names, c.name)
	}
	return names
}

type harness struct {
	*rig.Rig
	settings
	progress io.Writer
	results  *report
	// course is the one that runs.
	course     string
	jobs       int
	floorBuilt bool

	sidereal, other *sidereal
	// Each sink has a JVM of its own, so that it has the compiler's attention and the heap to itself.
	flinkToStarRocks, flinkToIceberg *flink
}

// run takes the chosen courses, and removes all that it made. A course that fails is noted in the results, and the others go on.
func run(ctx context.Context, s settings, progress io.Writer) (results *report, err error) {
	h := &harness{settings: s, progress: progress, results: newReport(s)}
	if h.Rig, err = rig.OpenWith(ctx, progress, s.own); err != nil {
		return nil, err
	}
	h.sidereal, h.other = &sidereal{h, h.Binary()}, &sidereal{h, s.otherBinary}
	h.flinkToStarRocks, h.flinkToIceberg = &flink{harness: h}, &flink{harness: h}
	defer func() {
		h.flinkToStarRocks.close()
		h.flinkToIceberg.close()
		err = errors.Join(err, h.Close())
	}()
	if err := h.build(ctx); err != nil {
		return nil, err
	}
	if s.own.PulsarURL == "" && s.mayRunFlink() {
		fmt.Fprintln(progress, "Starting a broker")
		broker, startErr := h.Servers.StartBroker(ctx, usualKeepAlive)
		if startErr != nil {
			return nil, startErr
		}
		defer func() { err = errors.Join(err, broker.Remove()) }()
		h.Servers = broker.Servers
	}
	for _, c := range courses() {
		if !slices.Contains(s.courses, c.name) {
			continue
		}
		h.course, h.results.Courses = c.name, append(h.results.Courses, c.name)
		started := time.Now()
		if err := c.run(h, ctx); ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil {
			h.fail(err)
		}
		fmt.Fprintf(progress, "%s: done in %s\n", c.name, time.Since(started).Round(time.Second))
		if err := h.results.save(s); err != nil {
			return h.results, err
		}
	}
	return h.results, nil
}

func (h *harness) build(ctx context.Context) error {
	fmt.Fprintln(h.progress, "Building the contestants")
	if err := h.BuildProgram("meter"); err != nil {
		return err
	}
	if h.binary != "" {
		return h.Adopt(h.binary)
	}
	return h.Build(ctx)
}

func (h *harness) fail(err error) {
	fmt.Fprintf(h.progress, "%s: FAILED: %v\n", h.course, err)
	h.results.Failures = append(h.results.Failures, failure{Course: h.course, Error: err.Error()})
}

// mostFailures is how often an entrant may fail in a course before it is left out of the rest.
const mostFailures = 2

// alternate has the entrants take turns, for some rounds. Each round starts with the next entrant, so that none always
// meets the broker cold. A turn returns a line of progress; one that fails is noted, and the others go on.
func alternate[T fmt.Stringer](ctx context.Context, h *harness, rounds int, entrants []T, turn func(T) (string, error)) {
	failures := make([]int, len(entrants))
	for round := range rounds {
		for place := range entrants {
			i := (round + place) % len(entrants)
			if failures[i] == mostFailures {
				continue
			}
			switch line, err := turn(entrants[i]); {
			case ctx.Err() != nil:
				return
			case err != nil:
				failures[i]++
				h.fail(fmt.Errorf("%s: %w", entrants[i], err))
			default:
				fmt.Fprintf(h.progress, "%s: run %d of %d: %-20s %s\n", h.course, round+1, rounds, entrants[i], line)
			}
		}
	}
}

// await polls until done, or until a contestant has failed.
func await(ctx context.Context, what string, done func() (bool, error)) error {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(pollInterval) {
		if finished, err := done(); finished || err != nil || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
	}
	return fmt.Errorf("waited %s for %s", patience, what)
}
