package chaos

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// instance is a sidereal process.
type instance struct {
	name, log string
	// shard is its --shard, and empty for a whole job.
	shard   string
	command *exec.Cmd
	exited  chan struct{}
	// taken is set while a fault has it, and doomed once its exit is meant.
	taken, doomed atomic.Bool
	// spills is set once its key index has been seen on disk.
	spills atomic.Bool
	url    atomic.Pointer[string]
}

// fleet has the processes that are alive. One that exits by itself fails the run.
type fleet struct {
	rig *rig
	// layout is held to read by faults that replace a process, and to write by those that change the shards.
	layout sync.RWMutex
	// shards is the current N, or 0 for none.
	shards int
	// terminated has the logs of the processes that got SIGTERM.
	terminated sync.Map

	mutex     sync.Mutex
	instances []*instance
	started   int
}

func (f *fleet) all() []*instance {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return slices.Clone(f.instances)
}

func (f *fleet) start(shard string) *instance {
	r := f.rig
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.started++
	p := &instance{name: fmt.Sprintf("process %d", f.started), shard: shard, exited: make(chan struct{})}
	p.log = filepath.Join(r.folder, fmt.Sprintf("process-%d.log", f.started))
	args := []string{"run", "--listen", "127.0.0.1:0", "--shutdown-timeout", "5s", "--memory", fmt.Sprint(memoryMiB, "MiB")}
	if shard != "" {
		args, p.name = append(args, "--shard", shard), p.name+" (shard "+shard+")"
	}
	p.command = exec.Command(r.binary, append(args, r.config)...)
	p.command.Env = append(os.Environ(), r.Env()...)
	log, err := os.Create(p.log)
	if err == nil {
		defer log.Close()
		p.command.Stdout, p.command.Stderr = log, log
		err = p.command.Start()
	}
	if err != nil {
		r.fail(err)
		close(p.exited)
		return p
	}
	r.note("%s starts", p.name)
	f.instances = append(f.instances, p)
	go func() {
		defer close(p.exited)
		err := p.command.Wait()
		if text := p.logText(); !p.doomed.Load() || strings.Contains(text, "panic:") {
			r.fail(fmt.Errorf("%s exited by itself (%v); its log ends:\n%s", p.name, err, text[max(0, len(text)-2000):])) //nolint:errorlint // it may be nil
		}
		f.mutex.Lock()
		defer f.mutex.Unlock()
		f.instances = slices.DeleteFunc(f.instances, func(other *instance) bool { return other == p })
	}()
	return p
}

// startShards starts an owner and a standby for each of so many shards.
func (f *fleet) startShards(count int) (started []*instance) {
	f.shards = count
	for i := range 2 * max(1, count) {
		shard := ""
		if count > 0 {
			shard = fmt.Sprintf("%d/%d", i%count, count)
		}
		started = append(started, f.start(shard))
	}
	return started
}

func (p *instance) logText() string {
	text, _ := os.ReadFile(p.log)
	return string(text)
}

func (p *instance) signal(signal syscall.Signal) {
	if p.command.Process != nil {
		_ = p.command.Process.Signal(signal) // it may have gone
	}
}

// end returns once a signal has ended the process, and fails the run if that takes for ever.
func (f *fleet) end(p *instance, signal syscall.Signal) {
	f.rig.note("%s gets signal %d", p.name, signal)
	if p.doomed.Store(true); signal == syscall.SIGTERM {
		f.terminated.Store(p.log, true)
	}
	p.signal(signal)
	p.signal(syscall.SIGCONT)
	select {
	case <-p.exited:
	case <-time.After(patience):
		f.rig.fail(fmt.Errorf("%s does not exit at signal %d", p.name, signal))
	}
}

// replace ends a process, and starts another as a service manager would.
func (f *fleet) replace(p *instance, signal syscall.Signal) *instance {
	f.end(p, signal)
	return f.start(p.shard)
}

// jobStatus is what the test needs of /status.
type jobStatus struct {
	Job, State, Detail string
	Stops              []struct{ Text string }
}

func (j jobStatus) owns() bool { return j.State == "running" }

var (
	statusURL    = regexp.MustCompile(`http://127\.0\.0\.1:\d+/`)
	statusClient = &http.Client{Timeout: 5 * time.Second}
)

// jobs returns none for a process that does not answer yet.
func (p *instance) jobs() []jobStatus {
	if p.url.Load() == nil {
		_, line, _ := strings.Cut(p.logText(), "serving status")
		url := statusURL.FindString(line)
		if url == "" {
			return nil
		}
		p.url.Store(&url)
	}
	response, err := statusClient.Get(*p.url.Load() + "status")
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	var report struct {
		PID  int
		Jobs []jobStatus
	}
	if json.NewDecoder(response.Body).Decode(&report) != nil || report.PID != p.command.Process.Pid { // a dead process' port may be reused
		return nil
	}
	return report.Jobs
}

func (p *instance) owns(s sink) bool {
	return slices.ContainsFunc(p.jobs(), func(j jobStatus) bool { return j.Job == jobName(s) && j.owns() })
}

// outmodedJobs counts the jobs that wait for good, as they now run in another number of shards.
func (p *instance) outmodedJobs() int {
	return len(slices.DeleteFunc(p.jobs(), func(j jobStatus) bool { return !strings.Contains(j.Detail, "stop this process") }))
}

func jobName(s sink) string { return "job-" + s.String() }

// takeOwner returns a process that owns a sink's job or a shard of it, and that no other fault has, or else nil.
func (f *fleet) takeOwner(s sink, random *rand.Rand) *instance {
	candidates := f.all()
	random.Shuffle(len(candidates), func(i, j int) { candidates[i], candidates[j] = candidates[j], candidates[i] })
	for _, p := range candidates {
		if !p.taken.Load() && p.owns(s) && p.taken.CompareAndSwap(false, true) {
			return p
		}
	}
	return nil
}

// awaitOwner is takeOwner, and returns nil only if the run has failed.
func (f *fleet) awaitOwner(s sink, random *rand.Rand) (owner *instance) {
	f.rig.await("a process owns the "+s.String()+" job", func() bool {
		owner = f.takeOwner(s, random)
		return owner != nil
	})
	return owner
}

// checkNoneStopped fails the run if a job or a table waits for an operator.
func (f *fleet) checkNoneStopped() {
	for _, p := range f.all() {
		if p.taken.Load() {
			continue
		}
		for _, j := range p.jobs() {
			if (j.State == "stopped" || len(j.Stops) > 0) && !p.doomed.Load() {
				f.rig.fail(fmt.Errorf("%s has stopped: %+v", p.name, j))
			}
		}
	}
}

var (
	logMessage = regexp.MustCompile(`level=(\w+) msg=("[^"]*"|\S+)`)
	errorLine  = regexp.MustCompile(`.*level=ERROR.*`)
	// failedShutdown is how a process rightly reports a last commit that a fault has spoilt after SIGTERM.
	failedShutdown = regexp.MustCompile(`msg="the job has stopped" [^"]*error="(this process may no longer own the job|the changes in flight could not be committed in time)`)
)

// readLogs counts the messages of all processes there have been. An error among them fails the run: it may
// tell of a stop that a later kill has undone.
func (f *fleet) readLogs() map[string]int {
	counts := map[string]int{}
	logs, _ := filepath.Glob(filepath.Join(f.rig.folder, "process-*.log"))
	for _, log := range logs {
		text, _ := os.ReadFile(log)
		for _, match := range logMessage.FindAllSubmatch(text, -1) {
			counts[strings.Trim(string(match[2]), `"`)]++
		}
		_, terminated := f.terminated.Load(log)
		for _, line := range errorLine.FindAll(text, -1) {
			if !terminated || !failedShutdown.Match(line) {
				f.rig.t.Errorf("%s: %s", filepath.Base(log), line)
			}
		}
	}
	return counts
}
