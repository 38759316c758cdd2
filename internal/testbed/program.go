package testbed

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// Install returns the cache's folder of that name, calling fill first if it is missing. The folder
// is renamed once fill has succeeded, so what is installed must not depend on its path.
func Install(t testing.TB, name string, fill func(folder string) error) string {
	t.Helper()
	folder, err := InstallOutsideTest(t.Context(), name, fill)
	if err != nil {
		t.Fatal(err)
	}
	return folder
}

// InstallOutsideTest is Install for a program.
func InstallOutsideTest(ctx context.Context, name string, fill func(folder string) error) (string, error) {
	return install(ctx, os.Stderr, name, fill)
}

// RunQuietly runs cmd to its end, and shows its output only in an error.
func RunQuietly(cmd *exec.Cmd) error { return runQuietly(cmd) }

// Maven runs mvn in folder, against Maven Central alone.
func Maven(ctx context.Context, folder string, args ...string) error {
	const settingsName = "central-only.xml"
	settings, err := pulsarFiles.ReadFile("pulsar/" + settingsName)
	if err != nil {
		return err
	}
	if _, err := exec.LookPath("mvn"); err != nil {
		return missingPrerequisite("Maven (mvn) is not on the PATH")
	}
	if err := os.WriteFile(filepath.Join(folder, settingsName), settings, 0o644); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "mvn", slices.Concat([]string{"--batch-mode", "--quiet", "--global-settings", settingsName}, args)...)
	cmd.Dir = folder
	return runQuietly(cmd)
}

// Program is a process of one test's own.
type Program struct {
	t       testing.TB
	process process
}

// Start runs cmd until Kill or the end of the test. Should the test binary die, the program stops with
// the shared servers. Its log is in their run folder, and stays there if the test fails.
func (s *Servers) Start(t testing.TB, name string, cmd *exec.Cmd) *Program {
	t.Helper()
	p := &Program{t: t, process: s.run.process(name + "-" + uniqueName())}
	if err := p.process.start(cmd); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		p.Kill()
		_ = os.Remove(p.process.record())
		if t.Failed() {
			t.Logf("the log of %s is %s", name, p.process.log())
		} else {
			_ = os.Remove(p.process.log())
		}
	})
	return p
}

// Await polls probe until it succeeds. It fails the test if the program exits first, or after five minutes.
func (p *Program) Await(probe func(context.Context) error) {
	p.t.Helper()
	if err := p.process.awaitReady(p.t.Context(), probe); err != nil {
		p.t.Fatal(err)
	}
}

// Running reports whether the program, or a child that it forked, is alive.
func (p *Program) Running() bool { return p.process.running() }

// Log returns all that the program has printed.
func (p *Program) Log() string {
	text, _ := os.ReadFile(p.process.log())
	return string(text)
}

// LogTail returns the path and the end of the log, for an error message.
func (p *Program) LogTail() string { return p.process.logTail() }

// Kill ends the program with SIGKILL, and waits until it has gone.
func (p *Program) Kill() {
	if err := p.process.kill(); err != nil {
		p.t.Error(err)
	}
}
