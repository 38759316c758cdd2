package flinkjobs

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"sidereal/internal/testbed"
)

// write puts a file into the rig's folder, in which sidereal runs.
func (r *rig) write(name, text string) {
	r.Helper()
	r.must(os.WriteFile(filepath.Join(r.folder, name), []byte(text), 0o600))
}

// command runs a program with the rig's variables, and with sidereal on the PATH.
func (r *rig) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	// The zone is far from UTC, to show that it does not matter.
	cmd.Dir, cmd.Env = r.folder, slices.Concat(os.Environ(), r.Env(), []string{
		"TZ=Pacific/Chatham", "SIDEREAL_LISTEN=off",
		"PATH=" + filepath.Dir(testbed.Binary(r)) + string(filepath.ListSeparator) + os.Getenv("PATH"),
	})
	for name, value := range r.variables {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

// run runs a program that must succeed, and returns its output.
func (r *rig) run(program string, args ...string) []byte {
	r.Helper()
	testbed.Binary(r) // Building it is not the program's time.
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	var log bytes.Buffer
	cmd := r.command(ctx, program, args...)
	cmd.Stderr = &log
	output, err := cmd.Output()
	if err != nil {
		r.Fatalf("%v: %v\n%s%s", args, err, output, &log)
	}
	return output
}

func (r *rig) sidereal(args ...string) []byte {
	r.Helper()
	return r.run(testbed.Binary(r), args...)
}

// scan returns the rows of a lake table, named with its database.
func (r *rig) scan(table string) []row {
	r.Helper()
	return r.parseRows(r.sidereal("lake", "scan", "--url", filepath.Join(r.folder, "warehouse"), "--output", "jsonl", table))
}

// daemon is a sidereal that runs until it is stopped, or until the test ends.
type daemon struct {
	rig    *rig
	cmd    *exec.Cmd
	exited chan struct{}
	// These may be read once it has exited.
	log     bytes.Buffer
	failure error
}

func (r *rig) start(program string, args ...string) *daemon {
	r.Helper()
	d := &daemon{rig: r, cmd: r.command(r.Context(), program, args...), exited: make(chan struct{})}
	d.cmd.Stderr = &d.log
	r.must(d.cmd.Start())
	go func() {
		d.failure = d.cmd.Wait()
		close(d.exited)
	}()
	r.Cleanup(func() {
		if <-d.exited; r.Failed() {
			r.Logf("the log of %v:\n%.6000s", args, &d.log)
		}
	})
	return d
}

// until waits for a check to pass while the daemon runs.
func (d *daemon) until(check func() error) {
	d.rig.Helper()
	d.rig.must(d.poll(check))
}

func (d *daemon) poll(check func() error) error {
	for deadline := time.After(patience); ; {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-d.exited:
			return fmt.Errorf("sidereal has exited: %w", err)
		case <-deadline:
			return fmt.Errorf("after %s: %w", patience, err)
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func (d *daemon) stop() {
	d.rig.Helper()
	d.rig.must(d.cmd.Process.Signal(syscall.SIGTERM))
	<-d.exited
	d.rig.must(d.failure)
}
