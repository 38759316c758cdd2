// Command meter runs a program and writes what it cost to a file, as JSON:
//
//	meter FILE PROGRAM [ARGUMENT...]
//
// On Linux a child's ru_maxrss starts from the peak of the process that spawned it. The harness is large, so it
// leaves the spawning to this program, whose few MiB are below any contestant's own peak.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "meter:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) < 2 {
		return errors.New("usage: meter FILE PROGRAM [ARGUMENT...]")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	cmd := exec.CommandContext(ctx, args[1], args[2:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	started := time.Now()
	if err := cmd.Run(); err != nil {
		return err
	}
	wall := time.Since(started)
	state := cmd.ProcessState
	peakRSS := state.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peakRSS *= 1024 // macOS counts bytes, the others KiB
	}
	return os.WriteFile(args[0], fmt.Appendf(nil, `{"wall_seconds":%f,"cpu_seconds":%f,"peak_rss_bytes":%d}`,
		wall.Seconds(), (state.UserTime()+state.SystemTime()).Seconds(), peakRSS), 0o600)
}
