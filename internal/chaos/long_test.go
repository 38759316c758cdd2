//go:build chaos

package chaos

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"sidereal/internal/testbed"
	"sidereal/internal/testbed/faultproxy"
)

func TestManyFaults(t *testing.T) {
	faults, events := setting(t, "SIDEREAL_CHAOS_FAULTS", 500), setting(t, "SIDEREAL_CHAOS_EVENTS", 5_000_000)
	// The rate has the events last about as long as the faults.
	rate := min(max(events/max(1, faults)*3/4, 500), 20_000)
	run(t, plan{setup{model: seeded(t), starrocks: "flush: {interval: 250ms}", lake: "flush: {interval: 1s}, " + eagerUpkeep}, faults, events, rate, kinds})
}

// The backlog that builds up is several times the budget. All settings are the defaults but the lake's interval.
func TestSinkOutageKeepsToTheMemoryBudget(t *testing.T) {
	t.Parallel()
	const outage, rate, padding = 5 * time.Minute, 2500, 700
	for s, ports := range map[sink][]server{starrocks: {loadPort, queryPort}, lake: {s3Port}} {
		t.Run(s.String(), func(t *testing.T) {
			t.Parallel()
			m := seeded(t)
			m.padding = strings.Repeat("x", padding)
			r := newRig(t, testbed.Shared(t), setup{model: m, lake: "flush: {interval: 5s}"})
			p := r.fleet.start("")
			r.begin(rate)

			restore := r.wires.lay(func(c call) (faultproxy.Verdict, bool) { return faultproxy.Cut, slices.Contains(ports, c.server) })
			mark, before := r.oracle.now(), r.traffic.sent.Load()
			r.sleep(outage)
			if r.catchUp(1 - s); len(r.oracle.behind(s, r.oracle.now())) < len(tables) || !r.oracle.passed(1-s, mark) {
				t.Error("the sink was not down")
			}
			during, waiting := peakMiB(r, p), r.traffic.sent.Load()-before
			restore()
			back := time.Now()
			r.catchUp(sinks...)
			peak := peakMiB(r, p)
			t.Logf("%s was down for %s and %d events; caught up %.0f s later; peak RSS %d MiB in the outage and %d MiB with the catching up, of %d",
				s, outage, waiting, time.Since(back).Seconds(), during, peak, memoryMiB)
			if r.conclude(); peak > memoryMiB {
				t.Error("the process went over its budget")
			}
		})
	}
}

// peakMiB is the kernel's record of the process' resident memory. It takes Linux.
func peakMiB(r *rig, p *instance) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.command.Process.Pid))
	r.must(err)
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kiB int
	_, err = fmt.Sscan(line, &kiB)
	r.must(err)
	return (kiB + 1023) / 1024
}

// A connection that falls silent for good ends only by the client's own time limits.
func TestConnectionsThatNeverAnswer(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbed.Shared(t), setup{model: seeded(t), starrocks: "load_timeout: 1m", lake: "flush: {interval: 1s}"})
	r.fleet.start("")
	r.begin(200)
	for _, steps := range [][]call{
		{{server: loadPort, step: "load", after: true}, {server: s3Port, step: "version file", after: true}},
		{{server: pulsarPort, step: "intent record"}},
		{{server: queryPort, step: "sql"}, {server: adminPort, step: "internalStats"}},
	} {
		caught := make(chan struct{}, len(steps))
		for _, step := range steps {
			first := make(chan struct{}, 1)
			first <- struct{}{}
			r.wires.lay(func(c call) (faultproxy.Verdict, bool) {
				if c.label = ""; c == step {
					select {
					case <-first:
						caught <- struct{}{}
						<-r.ctx.Done()
					default:
					}
				}
				return faultproxy.Forward, false
			})
		}
		if steps[0].server == queryPort {
			r.fleet.replace(r.fleet.all()[0], syscall.SIGKILL)
		}
		r.await("the calls are made", func() bool { return len(caught) == len(steps) })
		began := time.Now()
		for _, s := range sinks {
			r.catchUp(s)
			t.Logf("silence %v: %s has caught up after %.0f s", steps, s, time.Since(began).Seconds())
		}
	}
	r.conclude()
}

// The time runs from the signal to the first commit of an event that was published after the process had gone.
// So it includes the flush interval, which is StarRocks' default for both sinks.
func TestTakeoverAfterKill(t *testing.T) {
	const kills, promise = 20, 5 * time.Second
	broker := testbed.OwnBroker(t, "keepAliveIntervalSeconds=30") // its default
	r := newRig(t, broker.Servers, setup{model: seeded(t), lake: "flush: {interval: 1s}"})
	r.fleet.startShards(0)
	r.begin(2000)
	random := rand.New(rand.NewPCG(r.seed, 1))
	times := map[sink][]time.Duration{}
	for i := range 2 * kills {
		s := sinks[i%2]
		r.await("each job has a standby", func() bool {
			standbys := 0
			for _, p := range r.fleet.all() {
				standbys += len(slices.DeleteFunc(p.jobs(), func(j jobStatus) bool { return j.State != "standby" }))
			}
			return standbys == len(sinks)
		})
		owner := r.fleet.awaitOwner(s, random)
		r.must(nil)
		r.sleep(time.Duration(random.Int64N(int64(time.Second))))
		killed := time.Now()
		r.fleet.end(owner, syscall.SIGKILL)
		mark := r.oracle.now()
		r.await("the standby commits", func() bool { return r.oracle.passed(s, mark) })
		times[s] = append(times[s], time.Since(killed))
		r.fleet.start("")
		r.catchUp(sinks...)
	}
	r.conclude()
	for _, s := range sinks {
		if t.Logf("%s, seconds over %d kills: %s", s, kills, spread(times[s])); slices.Max(times[s]) > promise {
			t.Errorf("a takeover of the %s job took longer than %s", s, promise)
		}
	}
}
