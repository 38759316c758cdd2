package main

import (
	"context"
	"fmt"
	"slices"
)

// The backlogs of the tenfold course. The larger has tenfoldFactor times -events.
const (
	smallBacklog  = "tenfold-small"
	largeBacklog  = "tenfold-large"
	tenfoldFactor = 4
)

// raceOn has the contestants drain one backlog.
func (h *harness) raceOn(ctx context.Context, w workload) error {
	usual := []string{floorContestant, starRocksContestant, flinkContestant}
	if w.name == bareWorkload {
		usual = append(usual, againContestant, queryContestant, changelogContestant, mirrorContestant, icebergContestant)
	}
	if w.spec.Tables > 0 {
		w.spec.Tables = h.tables
		defer h.flinkToStarRocks.close() // the code of so many operators would slow its later jobs
	}
	return h.withBacklog(ctx, w, h.events/w.divisor, func(b *backlog) error {
		h.race(ctx, h.choose(usual...), b)
		return nil
	})
}

// raceTenfold has sidereal drain two backlogs of bare events in turn, of which one is ten times the other.
func (h *harness) raceTenfold(ctx context.Context) error {
	contestants := slices.DeleteFunc(h.choose(starRocksContestant), contestant.isFlink)
	events := max(1, h.events*tenfoldFactor/10)
	return h.withBacklog(ctx, workload{name: smallBacklog}, events, func(small *backlog) error {
		return h.withBacklog(ctx, workload{name: largeBacklog}, 10*events, func(large *backlog) error {
			h.race(ctx, contestants, small, large)
			return nil
		})
	})
}

// entrant is a contestant on a backlog.
type entrant struct {
	contestant
	backlog *backlog
	runs    []usage
}

// race has the contestants take turns at the backlogs, and adds a result for each backlog.
func (h *harness) race(ctx context.Context, contestants []contestant, backlogs ...*backlog) {
	var entrants []*entrant
	for _, b := range backlogs {
		for _, c := range contestants {
			if c.cannotRun(b.workload) != "" {
				continue
			}
			if err := h.warmUp(ctx, c, b); err != nil {
				h.fail(fmt.Errorf("%s, warming up: %w", c, err))
				continue
			}
			entrants = append(entrants, &entrant{contestant: c, backlog: b})
		}
	}
	alternate(ctx, h, h.runs, entrants, func(e *entrant) (string, error) {
		cost, err := h.drain(ctx, e.contestant, e.backlog)
		if err == nil {
			e.runs = append(e.runs, cost)
		}
		return cost.describe(e.backlog.events()), err
	})
	for _, b := range backlogs {
		result := workloadResult{Name: b.name, Course: h.course, Events: b.events(), BytesPerEvent: b.payloadBytes / b.events(), Tables: b.spec.Tables}
		for _, c := range contestants {
			if reason := c.cannotRun(b.workload); reason != "" {
				result.NotRun = append(result.NotRun, notRun{c.name, reason})
			}
		}
		for _, e := range entrants {
			if e.backlog == b && len(e.runs) > 0 {
				result.add(e.name, e.runs)
			}
		}
		h.results.Workloads = append(h.results.Workloads, result)
	}
}

// drain is one timed and checked run.
func (h *harness) drain(ctx context.Context, c contestant, b *backlog) (cost usage, err error) {
	err = h.withJob(ctx, b, c.destination, h.starRocks, func(j *job) (err error) {
		cost, err = c.drain(ctx, j)
		return err
	})
	return cost, err
}

// warmShare is the most that the compiler of a warm JVM takes, as a share of a run's other CPU time.
const warmShare = 0.25

// warmUp has Flink drain a backlog until its compiler has little left to do.
func (h *harness) warmUp(ctx context.Context, c contestant, b *backlog) error {
	for i := 0; i < h.warmUps && c.isFlink(); i++ {
		cost, err := h.drain(ctx, c, b)
		if err != nil {
			return err
		}
		fmt.Fprintf(h.progress, "%s: warm-up %d:  %-20s %s\n", h.course, i+1, c, cost.describe(b.events()))
		if cost.CompilerSeconds < warmShare*cost.CPUSeconds {
			break
		}
	}
	return nil
}
