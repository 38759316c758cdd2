package main

import (
	"context"
	"io"

	"sidereal/internal/testbed/demo/rig"
)

type usage rig.Usage

func (h *harness) measure(ctx context.Context, stdout io.Writer, command ...string) (usage, error) {
	cost, err := h.Measure(ctx, stdout, command...)
	return usage(cost), err
}
