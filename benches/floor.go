package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// floorTableQueue keeps the queues of many topics within the floor's memory limit.
const floorTableQueue = "100"

// floor is the program benches/floor.
type floor struct{ *harness }

func (f floor) drain(ctx context.Context, j *job) (usage, error) {
	if !f.floorBuilt {
		if err := f.BuildProgram("floor"); err != nil {
			return usage{}, err
		}
		f.floorBuilt = true
	}
	command := []string{
		f.Program("floor"), "-url", f.Servers.PulsarURL, "-topic", strings.Join(j.topic.Names, ","),
		"-subscription", j.name, "-count", strconv.FormatInt(j.events(), 10),
	}
	if j.spec.Tables > 0 {
		command = append(command, "-queue", floorTableQueue)
	}
	var printed strings.Builder
	cost, err := f.Measure(ctx, &printed, slices.Concat(command, f.floorFlags)...)
	if err != nil {
		return usage{}, err
	}
	received, err := strconv.ParseInt(strings.TrimSpace(printed.String()), 10, 64)
	if err != nil {
		return usage{}, fmt.Errorf("read the floor's count: %w", err)
	}
	return usage{Usage: cost}, errors.Join(j.checkPayloadBytes(received), j.topic.AwaitAcknowledged(ctx, j.name, statsPatience))
}
