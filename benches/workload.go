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
	return strings.Join(names, ",")
}

func chooseWorkloads(names string) (chosen []workload, err error) {
	for name := range strings.SplitSeq(names, ",") {
		i := slices.IndexFunc(workloads, func(w workload) bool { return w.name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no workload %q; choose from %s", name, workloadNames())
		}
		chosen = append(chosen, workloads[i])
	}
	return chosen, nil
}

// backlog is a filled topic.
type backlog struct {
	topic *rig.Topic
	tally
}

// fill publishes the shop's next events.
func fill(ctx context.Context, topic *rig.Topic, source *shop.Shop, events int) (backlog, error) {
	filled := backlog{topic: topic}
	err := topic.Publish(ctx, events, func() shop.Event {
		event := source.Next()
		filled.add(event)
		return event
	})
	return filled, err
}
