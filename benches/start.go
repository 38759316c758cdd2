package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sidereal/internal/testbed/demo/rig"
)

const (
	// startDivisor scales -events to the backlog that a new process finds.
	startDivisor = 20
	// startInterval is short, so that the time is that of starting, and not of waiting for a flush or a checkpoint.
	startInterval = 100 * time.Millisecond
)

type startResult struct {
	Name    string    `json:"name"`
	Seconds spread    `json:"seconds"`
	Runs    []float64 `json:"runs"`
}

// raceToFirstCommit times new processes, from their start to their first commit.
func (h *harness) raceToFirstCommit(ctx context.Context) error {
	contestants := h.chooseDaemons(starRocksContestant, flinkContestant)
	runs := map[string][]float64{}
	err := h.withBacklog(ctx, workload{name: startCourse}, h.events/startDivisor, func(b *backlog) error {
		alternate(ctx, h, h.runs, contestants, func(c contestant) (string, error) {
			took, err := h.firstCommit(ctx, c, b)
			if err == nil {
				runs[c.name] = append(runs[c.name], took.Seconds())
			}
			return fmt.Sprintf("%6.2f s", took.Seconds()), err
		})
		return nil
	})
	for _, c := range contestants {
		if own := runs[c.name]; len(own) > 0 {
			h.results.Starts = append(h.results.Starts, startResult{c.name, spreadOf(own, func(s float64) float64 { return s }), own})
		}
	}
	return err
}

func (h *harness) firstCommit(ctx context.Context, c contestant, b *backlog) (took time.Duration, err error) {
	err = h.withJob(ctx, b, c.destination, rig.Cluster{}, func(j *job) error {
		j.interval = startInterval
		f, err := c.program.(daemon).follow(ctx, j, true)
		if err != nil {
			return err
		}
		if err := errors.Join(j.awaitBacklog(ctx, f), f.stop()); err != nil {
			return err
		}
		if loads := j.database.receiver.Committed(); len(loads) > 0 {
			took = loads[0].CommittedAt.Sub(f.started)
		}
		return nil
	})
	return took, err
}
