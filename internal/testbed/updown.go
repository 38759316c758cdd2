package testbed

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
)

// Pin keeps the servers up, leased or not, until Down.
func (s *Servers) Pin() error {
	return os.WriteFile(s.run.pinFile(), nil, 0o600)
}

// StartCompanion runs cmd, detached, for as long as the servers are up, unless
// a companion of that name already runs. The companion prints one line when it
// is ready, which is returned.
func (s *Servers) StartCompanion(ctx context.Context, name string, cmd *exec.Cmd) (string, error) {
	control, err := lockFile(ctx, s.run.controlLock(), io.Discard, "")
	if err != nil {
		return "", err
	}
	defer control.Close()

	companion := s.run.process(name)
	if !companion.running() {
		if err := companion.start(cmd); err != nil {
			return "", err
		}
	}
	var line string
	err = companion.awaitReady(ctx, func(context.Context) error {
		text, err := os.ReadFile(companion.log())
		if err != nil {
			return err
		}
		var complete bool
		if line, _, complete = strings.Cut(string(text), "\n"); !complete {
			return errors.New("it has printed no line")
		}
		return nil
	})
	return line, err
}

// Down stops the servers and their companions at once, leased or not, and
// removes their data. It succeeds if nothing is running.
func Down(ctx context.Context, progress io.Writer) error {
	run, err := openRunFolder()
	if err != nil {
		return err
	}
	control, err := lockFile(ctx, run.controlLock(), progress, "another process to finish starting the servers")
	if err != nil {
		return err
	}
	defer control.Close()
	return run.stopAll()
}
