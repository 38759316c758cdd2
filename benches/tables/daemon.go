package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"sidereal/internal/testbed/demo/rig"
	"sidereal/internal/testbed/shop"
)

type daemon struct {
	command *exec.Cmd
	// exited is closed once err is set.
	exited chan struct{}
	err    error
}

func startDaemon(ctx context.Context, r *rig.Rig, f *fleet, memory string) (*daemon, error) {
	path := filepath.Join(r.Folder, jobName+".yaml")
	config := fmt.Sprintf(`source:
  pulsar: {url: %q, admin_url: %q, topic_pattern: '%s/t\d+'}
  format: debezium-json
tables: [{primary_key: [id], columns: %q}]
sinks:
  starrocks: {load_url: %q, query_url: %q, database: %s}
  lake: {url: %q, database: %[7]s, s3: {endpoint: %[9]q}}
`, r.Servers.PulsarURL, r.Servers.AdminURL, f.namespace, shop.Columns, f.starrocks.LoadURLs()[0], f.starrocks.QueryAddr(), rig.Database,
		f.lake.URL(), r.Servers.S3Endpoint)
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		return nil, err
	}
	d := &daemon{command: r.Command(ctx, r.Binary(), "run", "--log-level", "warn", "--memory", memory, path), exited: make(chan struct{})}
	d.command.Stderr = os.Stderr
	if err := d.command.Start(); err != nil {
		return nil, err
	}
	go func() {
		d.err = d.command.Wait()
		close(d.exited)
	}()
	return d, nil
}

func (d *daemon) stop() error {
	_ = d.command.Process.Signal(syscall.SIGTERM) // it may have exited
	<-d.exited
	return d.err
}

func (d *daemon) usage() (cpuSeconds float64, peakBytes int64, err error) {
	process := rig.ProcessOf(d.command.Process.Pid)
	cpuSeconds, cpuErr := process.CPUSeconds()
	peakBytes, err = process.PeakRSS()
	return cpuSeconds, peakBytes, errors.Join(cpuErr, err)
}
