package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"sidereal/internal/testbed/demo/rig"
	"sidereal/internal/testbed/shop"
)

const (
	seed         = 1
	bareWorkload = "bare"
	// updatesWorkload has a course of its own, for the mirror alone.
	updatesWorkload = "updates"
)

// workload is a form of the shop's events.
type workload struct {
	name    string
	options []shop.Option
	// divisor scales the number of events down, so that larger ones do not make a far larger topic.
	divisor int
}

var workloads = []workload{
	{name: bareWorkload, divisor: 1},
	{name: "schema", options: []shop.Option{shop.WithSchema()}, divisor: 4},
}

func workloadNames() string {
	var names []string
	for _, w := range workloads {
		names = append(names, w.name)
	}
	return strings.Join(append(names, updatesWorkload), ",")
}

func chooseWorkloads(names string) (chosen []workload, withUpdates bool, err error) {
	for name := range strings.SplitSeq(names, ",") {
		if name == updatesWorkload {
			withUpdates = true
			continue
		}
		i := slices.IndexFunc(workloads, func(w workload) bool { return w.name == name })
		if i < 0 {
			return nil, false, fmt.Errorf("there is no workload %q; choose from %s", name, workloadNames())
		}
		chosen = append(chosen, workloads[i])
	}
	return chosen, withUpdates, nil
}

// backlog is a filled topic.
type backlog struct {
	topic *rig.Topic
	tally
	// final is of the rows that the events leave.
	final digest
}

func (b *backlog) publish(ctx context.Context, events int, next func() shop.Event) error {
	return b.topic.Publish(ctx, events, func() shop.Event {
		event := next()
		b.add(event)
		return event
	})
}

// fill publishes a new shop's events.
func fill(ctx context.Context, topic *rig.Topic, source *shop.Shop, events int) (filled backlog, err error) {
	filled.topic = topic
	if err := filled.publish(ctx, events, source.Next); err != nil {
		return filled, err
	}
	filled.final, err = digestOf(slices.Values(source.Orders()))
	return filled, err
}
