package rig

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// runTimeout ends a contestant that waits for messages that never come.
const runTimeout = 30 * time.Minute

// Usage is what one process cost, from its start to its exit, as benches/meter writes it.
type Usage struct {
	WallSeconds  float64 `json:"wall_seconds"`
	CPUSeconds   float64 `json:"cpu_seconds"`
	PeakRSSBytes int64   `json:"peak_rss_bytes"`
}

// BuildProgram builds a folder of benches/ as sidereal is built, to Program(name). See Build on cancelling.
func (r *Rig) BuildProgram(name string) error {
	cmd := exec.Command("go", "build", "-o", r.Program(name), "sidereal/benches/"+name)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	return Run(cmd)
}

// Program is where BuildProgram puts one.
func (r *Rig) Program(name string) string { return filepath.Join(r.Folder, name) }

// Measure runs a command, which must exit 0, under the program meter. Stdout may be nil.
func (r *Rig) Measure(ctx context.Context, stdout io.Writer, command ...string) (cost Usage, err error) {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	path := filepath.Join(r.Folder, "usage.json")
	cmd := r.Command(ctx, r.Program("meter"), append([]string{path}, command...)...)
	cmd.Stdout = stdout
	// Killing the meter would orphan its child.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if err := Run(cmd); err != nil {
		return cost, err
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return cost, err
	}
	err = json.Unmarshal(text, &cost)
	return cost, err
}
