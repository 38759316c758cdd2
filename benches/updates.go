package main

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"sidereal/benches/internal/dataset"
	"sidereal/internal/testbed/demo/rig"
	"sidereal/internal/testbed/shop"
)

// The mirror's target, at the most keys. flatRatio bounds its cost there, over that at the fewest.
const (
	mirrorFloorRatio = 1.0 / 6
	mirrorRSSMiB     = 1024
	mirrorKeys       = 20_000_000
	flatRatio        = 1.25
)

// updatesRun is one round of random updates.
type updatesRun struct {
	Floor usage `json:"floor"`
	// Start is a daemon that builds its key index for one update, and Drain one that does so for all the others.
	Start usage `json:"start"`
	Drain usage `json:"drain"`
}

// updatesResult sums up the runs on one table. They are added up, since upkeep's large rewrites fall into only some.
type updatesResult struct {
	Keys          int   `json:"keys"`
	Updates       int64 `json:"updates"`
	BytesPerEvent int64 `json:"bytes_per_event"`
	// These are CPU time per update. Micros is all of the drains', and NetMicros what is left without the starts'.
	FloorMicros float64 `json:"floor_micros"`
	Micros      float64 `json:"micros"`
	NetMicros   float64 `json:"net_micros"`
	// FloorRatio is FloorMicros over Micros.
	FloorRatio       float64      `json:"floor_ratio"`
	EventsPerSecond  float64      `json:"events_per_second"`
	HighestRSSMiB    float64      `json:"highest_rss_mib"`
	StartCPUSeconds  float64      `json:"start_cpu_seconds"`
	StartWallSeconds float64      `json:"start_wall_seconds"`
	Runs             []updatesRun `json:"runs"`
}

func summarizeUpdates(keys int, published tally, runs []updatesRun) updatesResult {
	r := updatesResult{Keys: keys, Updates: published.events(), BytesPerEvent: published.payloadBytes / published.events(), Runs: runs}
	micros, wall := 1e6/float64(r.Updates), 0.0
	for _, run := range runs {
		r.FloorMicros += run.Floor.CPUSeconds * micros
		r.Micros += run.Drain.CPUSeconds * micros
		r.NetMicros += (run.Drain.CPUSeconds - run.Start.CPUSeconds) * micros
		r.HighestRSSMiB = max(r.HighestRSSMiB, float64(max(run.Start.PeakRSSBytes, run.Drain.PeakRSSBytes))/mebibyte)
		r.StartCPUSeconds += run.Start.CPUSeconds / float64(len(runs))
		r.StartWallSeconds += run.Start.WallSeconds / float64(len(runs))
		wall += run.Drain.WallSeconds
	}
	r.FloorRatio, r.EventsPerSecond = r.FloorMicros/r.Micros, float64(r.Updates)/wall
	return r
}

// judgeUpdates takes results by rising keys. Flatness is not judged from one.
func judgeUpdates(results []updatesResult) (verdicts []verdict) {
	if len(results) == 0 {
		return nil
	}
	few, many := results[0], results[len(results)-1]
	reduced := ""
	if many.Keys < mirrorKeys {
		reduced = fmt.Sprintf(" (the real target is at %d)", mirrorKeys)
	}
	verdicts = append(verdicts, judgeCost(fmt.Sprintf("The mirror at %d keys%s", many.Keys, reduced),
		many.FloorRatio, mirrorFloorRatio, many.HighestRSSMiB, mirrorRSSMiB))
	if len(results) == 1 {
		return verdicts
	}
	// The machine's speed drifts, so each time is taken relative to its own floor.
	time, memory := many.NetMicros/many.FloorMicros/(few.NetMicros/few.FloorMicros), many.HighestRSSMiB/few.HighestRSSMiB
	return append(verdicts, verdict{
		Target:   fmt.Sprintf("The mirror from %d to %d keys", few.Keys, many.Keys),
		Measured: fmt.Sprintf("%.2f times the time per update, %.2f times the memory", time, memory),
		Must:     fmt.Sprintf("at most %.2f times", flatRatio),
		Met:      few.NetMicros > 0 && time <= flatRatio && memory <= flatRatio,
	})
}

// updateMirror loads a mirror untimed, and has each run update it further.
func (h *harness) updateMirror(ctx context.Context, keys int) (result updatesResult, err error) {
	lake, err := h.NewLake(ctx)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, lake.Delete()) }()
	fmt.Fprintf(h.progress, "%s: loading %d keys, untimed\n", updatesCourse, keys)
	stock := shop.NewStock(seed, keys)
	if err := h.loadMirror(ctx, lake, stock.Orders); err != nil {
		return result, err
	}
	var published tally
	var runs []updatesRun
	for round := range h.runs {
		next := func() shop.Event {
			event := stock.Next()
			published.add(event.Op, event.Value)
			return event
		}
		run, err := h.updateOnce(ctx, rig.Pipeline{Name: fmt.Sprint("run", round+1), Lake: lake, NoChangelog: true}, min(h.updates, keys), next)
		if err != nil {
			return result, err
		}
		fmt.Fprintf(h.progress, "%s: %d keys, run %d of %d: floor %.2f CPU-s, start %.2f CPU-s, drain %.2f s, %.2f CPU-s, %d MiB\n", updatesCourse,
			keys, round+1, h.runs, run.Floor.CPUSeconds, run.Start.CPUSeconds, run.Drain.WallSeconds, run.Drain.CPUSeconds, run.Drain.PeakRSSBytes/mebibyte)
		runs = append(runs, run)
	}
	return summarizeUpdates(keys, published, runs), checkMirror(ctx, lake, dataset.Spec{}, digestOf(stock.Orders))
}

// updateOnce publishes updates to a new topic, and measures their way into the pipeline's lake.
func (h *harness) updateOnce(ctx context.Context, pipeline rig.Pipeline, updates int, next func() shop.Event) (run updatesRun, err error) {
	if pipeline.Topic, err = h.NewTopic(ctx); err != nil {
		return run, err
	}
	defer func() { err = errors.Join(err, pipeline.Topic.Delete()) }()
	filled := &backlog{topic: pipeline.Topic}
	publishAndDrain := func(p rig.Pipeline, events int) (usage, error) {
		if err := filled.topic.Publish(ctx, events, func() shop.Event {
			event := next()
			filled.add(event.Op, event.Value)
			return event
		}); err != nil {
			return usage{}, err
		}
		debug.FreeOSMemory()
		return h.sidereal.catchUp(ctx, p, "--memory", h.memory)
	}
	// The start is taken off the drain's cost, so it must do none of the drain's upkeep.
	starting := pipeline
	starting.NoUpkeep = true
	if run.Start, err = publishAndDrain(starting, 1); err != nil {
		return run, err
	}
	if run.Drain, err = publishAndDrain(pipeline, updates-1); err != nil {
		return run, err
	}
	run.Floor, err = floor{h}.drain(ctx, &job{name: pipeline.Name, backlog: filled})
	return run, err
}

func (h *harness) updateMirrors(ctx context.Context) error {
	for _, keys := range slices.Sorted(slices.Values(h.keys)) {
		result, err := h.updateMirror(ctx, keys)
		if err != nil {
			return fmt.Errorf("%d keys: %w", keys, err)
		}
		h.results.Updates, h.results.UpdatesMemory = append(h.results.Updates, result), h.memory
	}
	return nil
}
