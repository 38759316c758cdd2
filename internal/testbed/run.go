package testbed

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// Names of the recorded processes.
const (
	pulsarName     = "pulsar"
	s3Name         = "s3"
	supervisorName = "supervisor"
)

// runFolder holds the locks, process records, logs and data of one set of
// servers. Whoever starts, stops or inspects them holds the control lock.
type runFolder struct {
	path string
	// usualPorts is set for the default folder, whose addresses then stay the
	// same from one start to the next. Other folders must not race it for them.
	usualPorts bool
}

func openRunFolder() (runFolder, error) {
	path := os.Getenv("SIDEREAL_RUN")
	isDefault := path == ""
	if isDefault {
		cache, err := cacheFolder()
		if err != nil {
			return runFolder{}, err
		}
		path = filepath.Join(cache, "run")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return runFolder{}, err
	}
	return runFolder{path: path, usualPorts: isDefault}, os.MkdirAll(path, 0o755)
}

func (r runFolder) controlLock() string { return filepath.Join(r.path, "control.lock") }
func (r runFolder) leaseLock() string   { return filepath.Join(r.path, "lease.lock") }

// data names a path that lasts from one start to the following stop.
func (r runFolder) data(name string) string { return filepath.Join(r.path, "servers.data", name) }

// addressFile is written once the servers answer.
func (r runFolder) addressFile() string { return r.data("addresses.json") }

// pinFile exists while the servers are to stay up with no lease.
func (r runFolder) pinFile() string { return r.data("pinned") }

func (r runFolder) process(name string) process { return process{folder: r.path, name: name} }

// runningServers returns the addresses if a start was completed and both
// servers are still alive.
func (r runFolder) runningServers() (*Servers, bool) {
	text, err := os.ReadFile(r.addressFile())
	servers := new(Servers)
	if err != nil || json.Unmarshal(text, servers) != nil {
		return nil, false
	}
	return servers, r.process(pulsarName).running() && r.process(s3Name).running()
}

// startServers replaces whatever an earlier run left with fresh servers.
func (r runFolder) startServers(ctx context.Context, progress io.Writer) (_ *Servers, err error) {
	if err := r.stopAll(); err != nil {
		return nil, err
	}
	jars, err := installPulsar(ctx, progress)
	if err != nil {
		return nil, err
	}
	gateway, err := installS3(ctx, progress)
	if err != nil {
		return nil, err
	}

	defer func() {
		if err != nil {
			err = errors.Join(err, r.stopAll())
		}
	}()
	defer announce(progress, "Starting Pulsar and the S3 server")()
	// The supervisor comes first, so that it cleans up if this process is killed.
	if err := r.ensureSupervisor(); err != nil {
		return nil, err
	}
	servers := new(Servers)
	if err := r.startS3(ctx, gateway, servers); err != nil {
		return nil, err
	}
	if err := r.startPulsar(ctx, jars, servers); err != nil {
		return nil, err
	}
	text, err := json.Marshal(servers)
	if err != nil {
		return nil, err
	}
	return servers, os.WriteFile(r.addressFile(), text, 0o600)
}

// stopAll ends every recorded process but the caller, and removes the data.
// Logs stay until the next start.
func (r runFolder) stopAll() error {
	entries, err := os.ReadDir(r.path)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if name, isRecord := strings.CutSuffix(entry.Name(), recordSuffix); isRecord {
			err = errors.Join(err, r.process(name).kill())
		}
	}
	if err != nil {
		return fmt.Errorf("stop the servers: %w", err)
	}
	return os.RemoveAll(r.data(""))
}
