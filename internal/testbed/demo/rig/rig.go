// Package rig is what the demo and the benchmark have in common: it runs the real binary on a shop's
// changelog, and reads back what reached the sinks. It sees the product only from outside.
package rig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"sidereal/internal/testbed"
)

// Rig holds a lease on the servers and a temporary folder.
type Rig struct {
	Servers *testbed.Servers
	Folder  string
}

// Open starts the servers if need be, and tells progress of anything slow. The caller must Close the rig.
func Open(ctx context.Context, progress io.Writer) (*Rig, error) {
	servers, err := testbed.Acquire(ctx, progress)
	if err != nil {
		return nil, err
	}
	folder, err := os.MkdirTemp("", "sidereal-rig-")
	if err != nil {
		servers.Release()
		return nil, err
	}
	return &Rig{Servers: servers, Folder: folder}, nil
}

// Close removes the folder and gives up the lease.
func (r *Rig) Close() error {
	r.Servers.Release()
	return os.RemoveAll(r.Folder)
}

// Binary is where Build puts sidereal.
func (r *Rig) Binary() string { return filepath.Join(r.Folder, "sidereal") }

// Build builds sidereal. It lets the go command end by itself, since killing it would orphan its compilers.
func (r *Rig) Build(ctx context.Context) error {
	return errors.Join(testbed.BuildBinary(context.WithoutCancel(ctx), r.Binary()), ctx.Err())
}

// Command prepares a child that has the test servers' keys, and none of the user's settings of Go's runtime.
func (r *Rig) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	inherited := slices.DeleteFunc(os.Environ(), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return slices.Contains([]string{"GOGC", "GOMEMLIMIT", "GOMAXPROCS", "GODEBUG"}, name)
	})
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(inherited, r.Servers.Env()...)
	return cmd
}

// Run runs a command to its end. An error quotes its standard error.
func Run(cmd *exec.Cmd) error {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, strings.TrimSpace(stderr.String()))
	}
	return nil
}

// Main runs a program's body, and exits 1 if it fails or 130 if it was interrupted. Signals only end the
// body's context, and a closed standard output does nothing, so that the body always gets to clean up.
func Main(name string, body func(context.Context) error) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := withOwnBuildFolder(ctx, body)
	interrupted := ctx.Err() != nil
	stop()
	switch {
	case err == nil:
	case interrupted:
		fmt.Fprintf(os.Stderr, "\n%s: interrupted\n", name)
		os.Exit(130)
	default:
		fmt.Fprintf(os.Stderr, "\n%s: %v\n", name, err)
		os.Exit(1)
	}
}

// withOwnBuildFolder removes the go command's work files, which it leaves behind on Ctrl-C.
func withOwnBuildFolder(ctx context.Context, body func(context.Context) error) error {
	folder, err := os.MkdirTemp(os.Getenv("GOTMPDIR"), "sidereal-build-")
	if err != nil {
		return err
	}
	if err = os.Setenv("GOTMPDIR", folder); err == nil {
		err = body(ctx)
	}
	return errors.Join(err, os.RemoveAll(folder))
}
