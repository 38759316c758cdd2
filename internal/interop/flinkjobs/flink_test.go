//go:build interop

package flinkjobs

import (
	"context"
	"log"
	"os"
	"regexp"
	"sync"
	"testing"

	"sidereal/internal/testbed"
	"sidereal/internal/testbed/engine"
)

var shared struct {
	sync.Mutex
	engine.FlinkEngine
	broker   *testbed.Broker
	cleanups []func()
}

func TestMain(m *testing.M) {
	status := m.Run()
	if shared.Engine != nil {
		shared.Close()
	}
	for _, cleanup := range shared.cleanups {
		cleanup()
	}
	os.Exit(status)
}

// lasting is a test whose cleanups wait for the end of the package's run, when it can report no more.
type lasting struct{ testing.TB }

func (lasting) Cleanup(cleanup func()) { shared.cleanups = append(shared.cleanups, cleanup) }
func (lasting) Failed() bool           { return false }
func (lasting) Error(args ...any)      { log.Println(args...) }

// newFlinkRig uses the package's own broker. The usual one drops a client that pauses for a few seconds, as a JVM on a
// busy machine does, and Flink's source then repeats what it has not acknowledged.
func newFlinkRig(t *testing.T) *rig {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.broker == nil {
		shared.broker = testbed.OwnBroker(lasting{t}, "keepAliveIntervalSeconds=300")
	}
	return newRig(t, shared.broker.Servers)
}

// sharedFlink returns the package's Flink, in a new session. Tests that use it do not run in parallel.
func sharedFlink(t *testing.T) engine.FlinkEngine {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.Engine == nil {
		shared.FlinkEngine = engine.StartFlink(t)
	}
	must(t, shared.NewSession(t.Context()))
	return shared.FlinkEngine
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// logNoise matches stack frames, and the warnings of every job.
var logNoise = regexp.MustCompile(`(?m)^(\t+at .*|.* WARN .*\.(MetricGroup|PulsarSourceBuilder|HadoopUtils|WebMonitorUtils|DefaultDelegationTokenManager) .*)\n`)

// submit runs a job file in Flink, from a savepoint unless that is empty, and until the end of the test at most.
func (r *rig) submit(text, savepoint string) *engine.Job {
	r.Helper()
	flink := sharedFlink(r.T)
	logged := len(flink.Log())
	job, err := flink.Submit(r.Context(), r.expand(text), savepoint)
	r.must(err)
	r.Cleanup(func() {
		if since := flink.Log()[logged:]; r.Failed() {
			r.Logf("Flink has logged since the job's start:\n%.2500s", logNoise.ReplaceAllString(since, ""))
		}
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		if err := job.Cancel(ctx); err != nil {
			r.Error(err)
		}
	})
	return job
}

// until waits for a check to pass while a job runs.
func (r *rig) until(job *engine.Job, check func() error) {
	r.Helper()
	r.must(job.Until(r.Context(), patience, check))
}
