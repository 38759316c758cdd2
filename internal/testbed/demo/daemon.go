package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"

	"sidereal/internal/testbed/demo/rig"
)

// daemon is one life of `sidereal run`.
type daemon struct {
	cmd *exec.Cmd
	// alive ends with the process, or with the context that it was started under.
	alive context.Context
	// log and waitErr may be read once exited is closed.
	exited  chan struct{}
	log     strings.Builder
	waitErr error
}

func startDaemon(ctx context.Context, r *rig.Rig, config string) (*daemon, error) {
	d := &daemon{cmd: r.Command(ctx, r.Binary(), "run", config), exited: make(chan struct{})}
	d.cmd.Stderr = &d.log
	if err := d.cmd.Start(); err != nil {
		return nil, err
	}
	alive, markDead := context.WithCancel(ctx)
	d.alive = alive
	go func() {
		defer markDead()
		d.waitErr = d.cmd.Wait()
		close(d.exited)
	}()
	return d, nil
}

// during does work that needs the process to be running. If the work fails, it kills the process and quotes its log.
func (d *daemon) during(work func(context.Context) error) error {
	err := work(d.alive)
	select {
	case <-d.exited:
		err = errors.New("sidereal exited too soon")
	default:
	}
	if err == nil {
		return nil
	}
	d.kill()
	return d.explain(err)
}

// kill returns once the process has gone. It may have gone already.
func (d *daemon) kill() {
	_ = d.cmd.Process.Kill()
	<-d.exited
}

// terminate fails unless SIGTERM makes the process exit 0.
func (d *daemon) terminate() error {
	err := d.cmd.Process.Signal(syscall.SIGTERM)
	<-d.exited
	if err != nil || d.waitErr != nil {
		return d.explain(errors.New("sidereal did not stop cleanly on SIGTERM"))
	}
	return nil
}

func (d *daemon) explain(err error) error {
	return fmt.Errorf("%w; it ended with %s, and logged:\n%s", err, d.cmd.ProcessState, d.log.String())
}
