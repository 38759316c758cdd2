// Package testbed runs a real Pulsar broker and a real S3 server on loopback
// for tests, the demo and the benchmark.
//
// All processes of one user share one set of servers. Each holds a lease, a
// shared file lock that the kernel drops however the process ends, and a
// detached supervisor stops the servers once no lease has been held for a
// while. Users keep apart by taking their own namespaces and buckets.
//
// Software is installed under $SIDEREAL_CACHE, by default "sidereal" in the
// user's cache folder. Data and logs go under $SIDEREAL_RUN, by default "run"
// in that cache; a different run folder gives a separate set of servers.
package testbed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

// Servers holds the addresses of the running servers and a lease on them.
type Servers struct {
	PulsarURL   string // pulsar://127.0.0.1:port
	AdminURL    string // http://127.0.0.1:port
	S3Endpoint  string // http://127.0.0.1:port, for path-style requests
	S3AccessKey string
	S3SecretKey string
	S3Region    string

	run   runFolder
	lease *flock.Flock
}

// Acquire returns the shared servers, installing and starting them if need be.
// It tells progress, which may be nil, of anything that takes time. The servers
// stay up until Release or the end of the process, so the caller keeps the result until then.
func Acquire(ctx context.Context, progress io.Writer) (*Servers, error) {
	if progress == nil {
		progress = io.Discard
	}
	run, err := openRunFolder()
	if err != nil {
		return nil, err
	}
	control, err := lockFile(ctx, run.controlLock(), progress, "another process to start the servers")
	if err != nil {
		return nil, err
	}
	defer control.Close()

	servers, up := run.runningServers()
	if up {
		err = run.ensureSupervisor()
	} else {
		servers, err = run.startServers(ctx, progress)
	}
	if err != nil {
		return nil, err
	}
	servers.run = run
	servers.lease = flock.New(run.leaseLock())
	if err := servers.lease.RLock(); err != nil {
		return nil, fmt.Errorf("take a lease on the servers: %w", err)
	}
	return servers, nil
}

// Release gives up the lease. The servers stop soon after the last one goes.
func (s *Servers) Release() {
	_ = s.lease.Close()
}

// Shared returns the shared servers, leased until the test binary ends, and
// puts Env into the process's environment. It fails the test if they cannot
// start. Do not Release the result.
func Shared(t testing.TB) *Servers {
	t.Helper()
	servers, err := acquireForProcess()
	if err != nil {
		t.Fatalf("start the test servers: %v", err)
	}
	return servers
}

var acquireForProcess = sync.OnceValues(func() (*Servers, error) {
	servers, err := Acquire(context.Background(), os.Stderr)
	if err != nil {
		return nil, err
	}
	for _, setting := range servers.Env() {
		if name, value, _ := strings.Cut(setting, "="); value == "" {
			err = errors.Join(err, os.Unsetenv(name))
		} else {
			err = errors.Join(err, os.Setenv(name, value))
		}
	}
	return servers, err
})
