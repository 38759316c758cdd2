package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"

	"sidereal/internal/testbed/demo/rig"
	"sidereal/internal/testbed/shop"
	"sidereal/internal/testbed/standin"
)

// rowCheckEvents bounds the untimed run, whose rows are all held in memory.
const rowCheckEvents = 20_000

type harness struct {
	*rig.Rig
	settings
	progress io.Writer
}

// run measures every contestant on the chosen workloads, and removes all that it made.
func run(ctx context.Context, s settings, progress io.Writer) (results *report, err error) {
	h := &harness{settings: s, progress: progress}
	if h.Rig, err = rig.Open(ctx, progress); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, h.Close()) }()
	fmt.Fprintln(progress, "Building the contestants")
	if err := errors.Join(h.BuildProgram("meter"), h.BuildProgram("floor"), h.Build(ctx)); err != nil {
		return nil, err
	}

	var measured []workloadResult
	for _, w := range s.workloads {
		events := max(1, s.events/w.divisor)
		if err := h.checkFinalRows(ctx, w, min(events, rowCheckEvents)); err != nil {
			return nil, fmt.Errorf("%s: final rows in StarRocks: %w", w.name, err)
		}
		result, err := h.race(ctx, w, events)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", w.name, err)
		}
		measured = append(measured, result)
	}
	updated, err := h.updateMirrors(ctx)
	if err != nil {
		return nil, err
	}
	return newReport(measured, updated, s), nil
}

// checkFinalRows makes up for what timed runs cannot see, since their stand-in only counts rows.
func (h *harness) checkFinalRows(ctx context.Context, w workload, events int) (err error) {
	fmt.Fprintf(h.progress, "%s: checking the final rows of %d events, untimed\n", w.name, events)
	topic, err := h.NewTopic(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, topic.Delete()) }()
	source := shop.New(seed, w.options...)
	if err := topic.Publish(ctx, events, source.Next); err != nil {
		return err
	}
	if err := h.checkRows(ctx, rig.Pipeline{Name: "final-rows", Topic: topic}, shop.ColumnNames(), rig.SourceRows(source)); err != nil {
		return err
	}
	return h.checkRows(ctx, rig.Pipeline{Name: "queried-rows", Topic: topic, Select: querySelect, Where: queryWhere}, queryColumns, queriedRows(source))
}

func (h *harness) checkRows(ctx context.Context, pipeline rig.Pipeline, columns []string, want []rig.Row) error {
	server, err := standin.Start(standin.Options{})
	if err != nil {
		return err
	}
	defer server.Close()
	pipeline.StarRocks = server
	if _, err := h.catchUp(ctx, pipeline, pipeline.StarRocksSubscription()); err != nil {
		return err
	}
	rows, err := rig.QueryColumns(ctx, server.QueryAddr(), rig.Table, columns)
	if err != nil {
		return err
	}
	return rig.Compare(want, rows, "id")
}

// race fills one topic and has the contestants take turns at it. Each round starts with the next contestant,
// so that none always meets the broker cold.
func (h *harness) race(ctx context.Context, w workload, events int) (result workloadResult, err error) {
	fmt.Fprintf(h.progress, "%s: publishing %d events\n", w.name, events)
	topic, err := h.NewTopic(ctx)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, topic.Delete()) }()
	filled, err := fill(ctx, topic, shop.New(seed, w.options...), events)
	if err != nil {
		return result, err
	}
	debug.FreeOSMemory() // collect the shop now, and not beside a contestant

	costs := map[string][]usage{}
	for round := range h.runs {
		for turn := range contestants {
			c := contestants[(round+turn)%len(contestants)]
			cost, err := c.drain(h, ctx, filled, fmt.Sprintf("run%d-%d", round+1, turn+1))
			if err != nil {
				return result, fmt.Errorf("%s: %w", c.name, err)
			}
			fmt.Fprintf(h.progress, "%s: run %d of %d: %-18s %6.2f s, %6.2f CPU-s, %3d MiB\n",
				w.name, round+1, h.runs, c.name, cost.WallSeconds, cost.CPUSeconds, cost.PeakRSSBytes/mebibyte)
			costs[c.name] = append(costs[c.name], cost)
		}
	}
	return summarize(w.name, filled.tally, costs), nil
}
