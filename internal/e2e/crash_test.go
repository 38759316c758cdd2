package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"sidereal/internal/testbed/standin"
)

// crashPlan is a crash test. The seed decides the data, the order of the steps, the delays and the
// faults; how they meet the process is left to the machine.
type crashPlan struct {
	seed uint64
	// rounds is how often the process is killed at each step, and randomKills how often at no step.
	rounds, randomKills int
	// binary replaces the product's, if it is set.
	binary string
}

// eagerUpkeep has the kills meet compactions, expiries and sweeps too.
const eagerUpkeep = "upkeep: {snapshots: 12, history: 2s, safe_age: 2s}"

func TestCrashes(t *testing.T) {
	for _, violation := range runCrashes(newRig(t, standin.Options{}), crashPlan{seed: 1, rounds: 2, randomKills: 12}) {
		t.Error(violation)
	}
}

// runCrashes kills the process again and again under traffic, and returns the promises that were broken.
func runCrashes(r *rig, plan crashPlan) (violations []string) {
	random := rand.New(rand.NewPCG(plan.seed, 0))
	faults, traffic := newFaults(r, plan.seed), newTraffic(r, plan.seed)
	r.configure(pipeline{
		topics:    traffic.topics,
		tables:    ordersRule + `, {match: hot, primary_key: [id], columns: "id INT, revision INT"}, {name: audit, primary_key: [], columns: "n INT"}`,
		starrocks: "flush: {interval: 60ms}", lake: "flush: {interval: 150ms}, " + eagerUpkeep,
	})
	daemon := *r
	if plan.binary != "" {
		daemon.binary = plan.binary
	}

	kills := append(slices.Repeat(steps, plan.rounds), slices.Repeat([]string{atRandom}, plan.randomKills)...)
	random.Shuffle(len(kills), func(i, j int) { kills[i], kills[j] = kills[j], kills[i] })
	stopTraffic, times, planned := traffic.start(), map[string]int{}, len(kills)
	for i := 0; i < len(kills); i++ {
		step, run := kills[i], daemon.daemon()
		if step == atRandom {
			time.Sleep(time.Duration(random.IntN(1500)) * time.Millisecond)
			run.kill()
		} else {
			faults.arm(step, 1+random.IntN(3), random.IntN(2) == 0 && i < planned, run)
		}
		if status := run.wait(); status != -1 {
			stopTraffic()
			return []string{fmt.Sprintf("the process exited with %d before it was killed %s:\n%s", status, step, run.log())}
		}
		times[step]++
		faults.died(step, run.log(), times[step]%2 == 1 || i >= planned)
		// A kill can miss what it was meant to provoke, so the test goes on until every fault has happened.
		if i == len(kills)-1 && i < 2*planned && slices.Contains(slices.Collect(maps.Values(faults.provoked())), 0) {
			if faults.provoked()["expired loads made again"] == 0 {
				kills = append(kills, "after intent record")
			}
			kills = append(kills, afterHotCommit)
		}
	}
	stopTraffic()
	faults.disarm()
	if last := daemon.catchUp(); last.wait() != 0 {
		return []string{"the last run failed:\n" + last.log()}
	}

	r.Logf("seed %d, %d messages", plan.seed, traffic.published)
	provoked := faults.provoked()
	for _, what := range slices.Sorted(maps.Keys(provoked)) {
		if r.Logf("%s: %d", what, provoked[what]); provoked[what] == 0 && plan.binary == "" {
			r.Errorf("the test provoked no %s", what)
		}
	}
	return traffic.violations()
}
