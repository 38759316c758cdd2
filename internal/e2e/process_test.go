package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

type output struct {
	mutex sync.Mutex
	text  []byte
}

func (o *output) Write(p []byte) (int, error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.text = append(o.text, p...)
	return len(p), nil
}

func (o *output) bytes() []byte {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return slices.Clone(o.text)
}

// process is a run of the binary.
type process struct {
	rig            *rig
	command        *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

func (r *rig) sidereal(args ...string) *process {
	p := &process{rig: r, command: exec.Command(r.binary, args...), exited: make(chan struct{})}
	// The zone is far from UTC, to show that it does not matter.
	p.command.Env = slices.Concat(os.Environ(), r.Env(), r.variables, []string{"TZ=Pacific/Chatham"})
	p.command.Stdout, p.command.Stderr = &p.stdout, &p.stderr
	r.must(p.command.Start())
	go func() {
		_ = p.command.Wait()
		close(p.exited)
	}()
	r.Cleanup(func() {
		select {
		case <-p.exited:
		default:
			if p.kill(); r.Failed() {
				r.Logf("log of a process that was still running:\n%s", p.log())
			}
		}
	})
	return p
}

func (r *rig) daemon(flags ...string) *process {
	return r.sidereal(slices.Concat([]string{"run"}, flags, []string{r.config})...)
}

func (r *rig) catchUp(flags ...string) *process {
	return r.daemon(append(flags, "--until-caught-up")...)
}

func (p *process) log() string { return string(p.stderr.bytes()) }

func (p *process) signal(signal syscall.Signal) *process {
	_ = p.command.Process.Signal(signal)
	return p
}

func (p *process) kill() { <-p.signal(syscall.SIGKILL).exited }

func (p *process) wait() int {
	p.rig.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.signal(syscall.SIGQUIT)
		<-p.exited
		p.rig.Fatalf("%v did not exit:\n%.5000s", p.command.Args, p.log())
	}
	return p.command.ProcessState.ExitCode()
}

// want waits for the exit, and checks the status and that the log has each fragment.
func (p *process) want(status int, fragments ...string) *process {
	p.rig.Helper()
	if got := p.wait(); got != status {
		p.rig.Fatalf("%v exited with %d, want %d:\n%s", p.command.Args, got, status, p.log())
	}
	for _, fragment := range fragments {
		if !strings.Contains(p.log(), fragment) {
			p.rig.Fatalf("the log lacks %q:\n%s", fragment, p.log())
		}
	}
	return p
}

// logs waits until the log has a fragment.
func (p *process) logs(fragment string) *process {
	p.rig.Helper()
	p.rig.eventually("the log says "+fragment, func() bool {
		select {
		case <-p.exited:
			p.want(p.wait(), fragment)
		default:
		}
		return bytes.Contains(p.stderr.bytes(), []byte(fragment))
	})
	return p
}

func (p *process) stop(fragments ...string) {
	p.rig.Helper()
	p.signal(syscall.SIGTERM).want(0, fragments...)
}
