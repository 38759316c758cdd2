package main

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"sidereal/internal/testbed/demo/rig"
)

// runTimeout ends a contestant that waits for messages that never come.
const runTimeout = 30 * time.Minute

// usage is what one process cost, from its start to its exit, as ./meter writes it.
type usage struct {
	WallSeconds  float64 `json:"wall_seconds"`
	CPUSeconds   float64 `json:"cpu_seconds"`
	PeakRSSBytes int64   `json:"peak_rss_bytes"`
}

// buildProgram builds a folder of benches/ as sidereal is built, to h.program(name). See rig.Build on cancelling.
func (h *harness) buildProgram(name string) error {
	cmd := exec.Command("go", "build", "-o", h.program(name), "sidereal/benches/"+name)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	return rig.Run(cmd)
}

func (h *harness) program(name string) string { return filepath.Join(h.Folder, name) }

// measure runs a command, which must exit 0, under the meter. Stdout may be nil.
func (h *harness) measure(ctx context.Context, stdout io.Writer, command ...string) (cost usage, err error) {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	path := filepath.Join(h.Folder, "usage.json")
	cmd := h.Command(ctx, h.program("meter"), append([]string{path}, command...)...)
	cmd.Stdout = stdout
	// Killing the meter would orphan its child.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if err := rig.Run(cmd); err != nil {
		return cost, err
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return cost, err
	}
	err = json.Unmarshal(text, &cost)
	return cost, err
}
