package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/gofrs/flock"
)

// supervisedFolderVariable turns any program that links this package into the
// supervisor of the run folder that it names, so that none has to be built.
const supervisedFolderVariable = "SIDEREAL_SUPERVISED_FOLDER"

// defaultLinger bridges the pauses between the test binaries of one `go test`.
// $SIDEREAL_LINGER overrides it.
const defaultLinger = 30 * time.Second

func init() {
	path := os.Getenv(supervisedFolderVariable)
	if path == "" {
		return
	}
	if err := (runFolder{path: path}).supervise(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func lingerTime() (time.Duration, error) {
	text := os.Getenv("SIDEREAL_LINGER")
	if text == "" {
		return defaultLinger, nil
	}
	linger, err := time.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("SIDEREAL_LINGER must be a duration such as 30s: %w", err)
	}
	return linger, nil
}

func (r runFolder) ensureSupervisor() error {
	supervisor := r.process(supervisorName)
	if supervisor.running() {
		return nil
	}
	// The supervisor could report a bad value only in its log.
	if _, err := lingerTime(); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self)
	cmd.Args[0] = "sidereal-testbed-supervisor"
	cmd.Dir = r.path
	cmd.Env = append(os.Environ(), supervisedFolderVariable+"="+r.path)
	return supervisor.start(cmd)
}

// supervise stops the servers when nobody has wanted them for the linger time,
// when one of them has died, or when their start was abandoned.
func (r runFolder) supervise() error {
	linger, err := lingerTime()
	if err != nil {
		return err
	}
	control := flock.New(r.controlLock())
	defer control.Close()
	for lastWanted := time.Now(); ; time.Sleep(5 * pollInterval) {
		if err := control.Lock(); err != nil {
			return err
		}
		if _, up := r.runningServers(); !up {
			return r.stopAll()
		}
		if r.wanted() {
			lastWanted = time.Now()
		} else if time.Since(lastWanted) >= linger {
			return r.stopAll()
		}
		if err := control.Unlock(); err != nil {
			return err
		}
	}
}

// wanted reports whether the servers are pinned or leased.
func (r runFolder) wanted() bool {
	if _, err := os.Stat(r.pinFile()); err == nil {
		return true
	}
	lease := flock.New(r.leaseLock())
	defer lease.Close()
	unleased, _ := lease.TryLock()
	return !unleased
}
