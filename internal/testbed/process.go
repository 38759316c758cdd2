package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	recordSuffix = ".process"
	pollInterval = 100 * time.Millisecond
	startTimeout = 5 * time.Minute
	killTimeout  = 30 * time.Second
)

// process is a detached program with a record and a log in a run folder.
//
// The record holds its id, and the program inherits a lock on the record. The
// lock lasts exactly as long as the program, so an id that the system has since
// given to something else is never taken for ours.
type process struct {
	folder, name string
}

func (p process) record() string { return filepath.Join(p.folder, p.name+recordSuffix) }
func (p process) log() string    { return filepath.Join(p.folder, p.name+".log") }

// start runs cmd in a session of its own, where it outlives the caller and
// signals to the caller's process group.
func (p process) start(cmd *exec.Cmd) error {
	record, err := os.OpenFile(p.record(), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	// Closing without unlocking leaves the lock with the child's descriptor.
	defer record.Close()
	if err := syscall.Flock(int(record.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return fmt.Errorf("%s is already running: %w", p.name, err)
	}
	if err := record.Truncate(0); err != nil {
		return err
	}
	log, err := os.Create(p.log())
	if err != nil {
		return err
	}
	defer log.Close()

	cmd.Stdout, cmd.Stderr = log, log
	cmd.ExtraFiles = []*os.File{record}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start %s: %w", p.name, err)
	}
	go func() { _ = cmd.Wait() }()
	if _, err := record.WriteString(strconv.Itoa(cmd.Process.Pid)); err != nil {
		return errors.Join(err, cmd.Process.Kill())
	}
	return nil
}

func (p process) running() bool {
	record, err := os.Open(p.record())
	if err != nil {
		return false
	}
	defer record.Close()
	if err := syscall.Flock(int(record.Fd()), syscall.LOCK_SH|syscall.LOCK_NB); err != nil {
		return errors.Is(err, syscall.EWOULDBLOCK)
	}
	_ = syscall.Flock(int(record.Fd()), syscall.LOCK_UN)
	return false
}

// awaitReady polls probe until it succeeds. If the program exits or takes too
// long, the error carries the end of its log.
func (p process) awaitReady(ctx context.Context, probe func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := probe(ctx)
		switch {
		case err == nil:
			return nil
		case !p.running():
			return fmt.Errorf("%s exited while starting; %s", p.name, p.logTail())
		case ctx.Err() != nil:
			return fmt.Errorf("%s is not ready: %w; %s", p.name, err, p.logTail())
		}
		time.Sleep(pollInterval)
	}
}

func (p process) logTail() string {
	text, _ := os.ReadFile(p.log())
	return fmt.Sprintf("%s ends:\n%s", p.log(), lastLines(string(text)))
}

// kill ends the program and waits until it has gone, unless it is the caller.
// Its data is about to be removed, so a clean shutdown would only cost time.
func (p process) kill() error {
	if !p.running() {
		return nil
	}
	text, err := os.ReadFile(p.record())
	if err != nil {
		return err
	}
	pid, err := strconv.Atoi(string(text))
	if err != nil || pid <= 1 {
		return fmt.Errorf("%s is running, but %s holds no process id", p.name, p.record())
	}
	if pid == os.Getpid() {
		return nil
	}
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil && !errors.Is(err, syscall.ESRCH) {
		return fmt.Errorf("kill %s (process %d): %w", p.name, pid, err)
	}
	for deadline := time.Now().Add(killTimeout); p.running(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			return fmt.Errorf("%s (process %d) did not end", p.name, pid)
		}
	}
	return nil
}

func lastLines(text string) string {
	const count = 30
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-count):], "\n")
}
