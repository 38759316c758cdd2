package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sidereal/benches/internal/dataset"
	"sidereal/internal/testbed/demo/rig"
)

// eventsBeforeIdle is about how many events each table gets, so that the daemon has loaded all of them.
const eventsBeforeIdle = 10

type idleResult struct {
	Name   string `json:"name"`
	Tables int    `json:"tables"`
	// The peak is of the process's whole life.
	rig.Usage
}

func (r idleResult) percentOfCore() float64 { return 100 * r.CPUSeconds / r.WallSeconds }

// watchIdle watches a daemon that has loaded many tables into StarRocks, and gets no more events. It takes one long
// look, since the median of short ones would hide work that is rare.
func (h *harness) watchIdle(ctx context.Context) error {
	w := workload{name: idleCourse, spec: dataset.Spec{Tables: h.idleTables}}
	contestants := slices.DeleteFunc(h.chooseDaemons(starRocksContestant), contestant.isFlink)
	return h.withBacklog(ctx, w, eventsBeforeIdle*h.idleTables, func(b *backlog) error {
		alternate(ctx, h, 1, contestants, func(c contestant) (string, error) {
			result := idleResult{Name: c.name, Tables: h.idleTables}
			err := h.withJob(ctx, b, c.destination, rig.Cluster{}, func(j *job) error {
				f, err := c.program.(daemon).follow(ctx, j, true)
				if err != nil {
					return err
				}
				if err = j.awaitBacklog(ctx, f); err == nil {
					result.Usage, err = watch(ctx, rig.ProcessOf(f.pid), h.idle)
				}
				return errors.Join(err, f.failed(), f.stop())
			})
			if err == nil {
				h.results.Idle = append(h.results.Idle, result)
			}
			return fmt.Sprintf("%.2f%% of a core", result.percentOfCore()), err
		})
		return nil
	})
}

func watch(ctx context.Context, process rig.Process, length time.Duration) (cost rig.Usage, err error) {
	sleep(ctx, length) // a new daemon looks at each topic once more
	started := time.Now()
	before, beforeErr := process.CPUSeconds()
	sleep(ctx, length)
	after, afterErr := process.CPUSeconds()
	cost.WallSeconds, cost.CPUSeconds = time.Since(started).Seconds(), after-before
	cost.PeakRSSBytes, err = process.PeakRSS()
	return cost, errors.Join(beforeErr, afterErr, err, ctx.Err())
}

func sleep(ctx context.Context, length time.Duration) {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
}
