//go:build interop

package flinkjobs

import (
	"context"
	"os"
	"regexp"
	"sync"
	"testing"

	"sidereal/internal/testbed/engine"
)

var shared struct {
	sync.Mutex
	engine.FlinkEngine
}

func TestMain(m *testing.M) {
	status := m.Run()
	if shared.Engine != nil {
		shared.Close()
	}
	os.Exit(status)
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
		if log := flink.Log()[logged:]; r.Failed() {
			r.Logf("Flink has logged since the job's start:\n%.2500s", logNoise.ReplaceAllString(log, ""))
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
