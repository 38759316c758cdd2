package chaos

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"sidereal/internal/testbed"
	"sidereal/internal/testbed/faultproxy"
)

// kind is a kind of fault. inject reports whether the fault hit, and returns once it is over.
type kind struct {
	name string
	// weight is its share of a long run.
	weight int
	inject func(fault) (hit bool)
}

var kinds = append([]kind{
	{"kill -9 at a step", 14, fault.killAtStep},
	{"kill -9 of an owner, and of its successor as it starts", 5, fault.killTwice},
	{"SIGTERM", 2, func(f fault) bool { return f.replaceOwner(pick(f, sinks...), syscall.SIGTERM) }},
	{"SIGSTOP until a standby has taken over", 8, fault.pause},
	{"broker restart", 1, fault.restartBroker},
	{"unload of a partition", 5, func(f fault) bool { return f.unload(f.traffic.partitionNames()) }},
	{"unload of a commit log", 5, func(f fault) bool { return f.unload(f.commitLogs()) }},
	{"ledger rollover and trimming", 3, fault.rollOver},
	{"S3 errors", 6, fault.failS3},
	{"FE leader change", 5, fault.changeLeader},
	{"label eviction", 5, fault.evict},
	{"prepared-transaction expiry", 5, fault.expire},
	{"partition added after a drain", 1, fault.addPartition},
	{"resharding", 3, fault.reshard},
	{"kill -9 of lake compact", 8, fault.killCompactor},
	{"lake compact stalled beside the job", 3, fault.stallCompactor},
}, connectionKinds()...)

func connectionKinds() (all []kind) {
	for _, s := range servers {
		weight := map[server]int{pulsarPort: 4, adminPort: 2, loadPort: 4, queryPort: 1, s3Port: 3}[s]
		all = append(all,
			kind{"cut connection to " + string(s), weight, func(f fault) bool { return f.cut(s) }},
			kind{"stalled connection to " + string(s), weight, func(f fault) bool { return f.stall(s) }},
			kind{"half answer from " + string(s), weight, func(f fault) bool { return f.halve(s) }})
	}
	return all
}

// arena is what faults act on.
type arena struct {
	*rig
	broker     *testbed.Broker
	restarting sync.Mutex
	// pausing keeps an owner and its standby from being paused together.
	pausing sync.Mutex
	// labels guards expired, the labels that were made to expire early. No server would forget one of those
	// within half of its timeout, and sidereal relies on that, so they are never evicted.
	labels  sync.Mutex
	expired []string
	added   atomic.Int64
}

// fault is one fault, with its own random numbers. Others go on at the same time.
type fault struct {
	*arena
	random *rand.Rand
}

func pick[T any](f fault, choices ...T) T { return choices[f.random.IntN(len(choices))] }

func (f fault) upTo(limit time.Duration) time.Duration {
	return time.Duration(f.random.Int64N(int64(limit)))
}

func both(s server, steps ...string) (calls []call) {
	for _, step := range steps {
		calls = append(calls, call{server: s, step: step}, call{server: s, step: step, after: true})
	}
	return calls
}

var (
	// running has the steps that traffic brings about, and starting those that take a new owner.
	running = slices.Concat(
		both(pulsarPort, "begin record", "intent record", "done record", "acknowledgement"), both(pulsarPort, "delivery")[1:],
		both(adminPort, "internalStats"), both(loadPort, "begin", "load", "prepare", "commit"),
		both(s3Port, "data file", "manifest", "version file", "version hint", "history file", "deletion"))
	starting = slices.Concat(
		both(pulsarPort, "claim record", "snapshot record"), both(pulsarPort, "subscription")[:1], both(pulsarPort, "lookup")[:1],
		both(pulsarPort, "election")[1:],
		both(adminPort, "stats"), both(queryPort, "sql"), both(s3Port, "read"))
)

// sinkOf returns a sink whose job makes a call.
func (f fault) sinkOf(c call) sink {
	switch {
	case c.server == s3Port, c.server == catalogPort:
		return lake
	case c.server == loadPort, c.server == queryPort, c.step == "intent record":
		return starrocks
	}
	return pick(f, sinks...)
}

// reach is how long a fault waits for its step. One that misses is dealt again.
const reach = 30 * time.Second

// at has act decide the fate of the next call at a step, and reports whether there was one.
func (f fault) at(step call, act func(call) faultproxy.Verdict) bool {
	var sprung atomic.Bool
	over := make(chan struct{})
	defer f.wires.lay(func(c call) (faultproxy.Verdict, bool) {
		if c.server != step.server || c.step != step.step || c.after != step.after || !sprung.CompareAndSwap(false, true) {
			return faultproxy.Forward, false
		}
		defer close(over)
		f.note("caught %s %s", c, c.label)
		return act(c), true
	})()
	if slices.Contains(starting, step) {
		// act may be using the random numbers by now, so this takes none.
		owner := map[bool]sink{true: lake, false: starrocks}[step.server == s3Port]
		fault{f.arena, rand.New(rand.NewPCG(f.seed, 0))}.replaceOwner(owner, syscall.SIGKILL)
	}
	if f.within(reach, sprung.Load); sprung.CompareAndSwap(false, true) {
		return false
	}
	<-over
	return true
}

func (f fault) stepAt(s server, onlyAfter bool) call {
	return pick(f, slices.DeleteFunc(slices.Concat(running, starting), func(c call) bool { return c.server != s || onlyAfter && !c.after })...)
}

func (f fault) cut(s server) bool {
	return f.at(f.stepAt(s, false), func(call) faultproxy.Verdict { return faultproxy.Cut })
}

func (f fault) halve(s server) bool {
	return f.at(f.stepAt(s, true), func(call) faultproxy.Verdict { return faultproxy.Halve })
}

// stall may outlast the broker's keep-alive, or the process that made the call. The call then goes on, or is cut.
func (f fault) stall(s server) bool {
	return f.at(f.stepAt(s, false), func(call) faultproxy.Verdict {
		f.sleep(time.Second + f.upTo(2*keepAlive))
		return pick(f, faultproxy.Forward, faultproxy.Forward, faultproxy.Cut)
	})
}

// failS3 answers with errors from a step on, mostly for longer than the SDK's own retries bridge.
func (f fault) failS3() bool {
	verdict, lasting := pick(f, faultproxy.SlowDown, faultproxy.InternalError), f.upTo(time.Second)
	after := f.random.IntN(2) == 0
	hit := f.at(f.stepAt(s3Port, false), func(call) faultproxy.Verdict {
		time.AfterFunc(lasting, f.wires.lay(func(c call) (faultproxy.Verdict, bool) { return verdict, c.server == s3Port && c.after == after }))
		return verdict
	})
	f.sleep(lasting)
	return hit
}

func (f fault) replaceOwner(s sink, signal syscall.Signal) bool {
	f.fleet.layout.RLock()
	defer f.fleet.layout.RUnlock()
	owner := f.fleet.awaitOwner(s, f.random)
	if owner != nil {
		f.fleet.replace(owner, signal)
	}
	return owner != nil
}

// killOwner is for a hook, which must not wait for an owner: it may be holding up the only one.
func (f fault) killOwner(s sink) bool {
	owner := f.fleet.takeOwner(s, f.random)
	if owner != nil {
		f.fleet.replace(owner, syscall.SIGKILL)
	}
	return owner != nil
}

// killAtStep lets the call arrive all the same, or not. Among shards it may kill another owner than the caller.
func (f fault) killAtStep() bool { return f.killAt(pick(f, running...)) }

func (f fault) killAt(step call) (hit bool) {
	f.fleet.layout.RLock()
	defer f.fleet.layout.RUnlock()
	f.at(step, func(c call) faultproxy.Verdict {
		hit = f.killOwner(f.sinkOf(c))
		return pick(f, faultproxy.Forward, faultproxy.Cut)
	})
	return hit
}

// killTwice kills a process while it claims the log, or settles what its predecessor left.
func (f fault) killTwice() bool {
	f.fleet.layout.RLock()
	defer f.fleet.layout.RUnlock()
	owner := f.fleet.awaitOwner(pick(f, sinks...), f.random)
	if owner == nil {
		return false
	}
	var claimed atomic.Bool
	defer f.wires.lay(func(c call) (faultproxy.Verdict, bool) {
		if c.step == "claim record" {
			claimed.Store(true)
		}
		return faultproxy.Forward, false
	})()
	f.fleet.end(owner, syscall.SIGKILL)
	f.within(2*time.Second, claimed.Load)
	f.sleep(f.upTo(150 * time.Millisecond))
	for _, p := range f.fleet.all() {
		if p.shard == owner.shard && p.taken.CompareAndSwap(false, true) {
			f.fleet.replace(p, syscall.SIGKILL)
		}
	}
	f.fleet.start(owner.shard)
	return true
}

// pause stops an owner at a step, which it carries on from when it wakes.
func (f fault) pause() bool {
	f.pausing.Lock()
	defer f.pausing.Unlock()
	f.fleet.layout.RLock()
	defer f.fleet.layout.RUnlock()
	step := pick(f, running...)
	s := f.sinkOf(step)
	var owner *instance
	f.at(step, func(call) faultproxy.Verdict {
		if owner = f.fleet.takeOwner(s, f.random); owner != nil {
			f.note("%s is paused", owner.name)
			owner.signal(syscall.SIGSTOP)
		}
		return faultproxy.Forward
	})
	if owner == nil {
		return false
	}
	overtaken := f.await("a standby has taken over from "+owner.name, func() bool {
		return slices.ContainsFunc(f.fleet.all(), func(p *instance) bool { return p.shard == owner.shard && !p.taken.Load() && p.owns(s) })
	})
	f.sleep(f.upTo(1500 * time.Millisecond))
	f.note("%s wakes", owner.name)
	owner.signal(syscall.SIGCONT)
	owner.taken.Store(false)
	return overtaken
}

func (f fault) restartBroker() bool {
	f.restarting.Lock()
	defer f.restarting.Unlock()
	err := f.broker.Restart(f.ctx)
	if err != nil {
		f.fail(err)
	}
	return err == nil
}

func (f fault) commitLogs() (names []string) {
	f.admin(http.MethodGet, "persistent/"+f.home, nil, &names)
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, "-log") })
}

// unload takes one of the topics that are in use.
func (f fault) unload(names []string) bool {
	f.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	for _, name := range names {
		var stats struct {
			Subscriptions map[string]struct{ Consumers []struct{} }
		}
		f.admin(http.MethodGet, topicPath(name)+"/stats", nil, &stats)
		for _, subscription := range stats.Subscriptions {
			if len(subscription.Consumers) > 0 {
				f.note("unloading %s", name)
				return f.admin(http.MethodPut, topicPath(name)+"/unload", nil, nil)
			}
		}
	}
	return false
}

// rollOver counts once a ledger that was open is closed and gone. The broker does that all along.
func (f fault) rollOver() bool {
	path := topicPath(pick(f, f.traffic.partitionNames()...))
	ledgers := func() (first, last int64) {
		var stats struct{ Ledgers []struct{ LedgerID int64 } }
		if !f.admin(http.MethodGet, path+"/internalStats", nil, &stats) || len(stats.Ledgers) == 0 {
			return 0, 0
		}
		return stats.Ledgers[0].LedgerID, stats.Ledgers[len(stats.Ledgers)-1].LedgerID
	}
	_, open := ledgers()
	return f.within(reach, func() bool {
		f.sleep(200 * time.Millisecond)
		first, _ := ledgers()
		return first > open
	})
}

func (f fault) changeLeader() bool {
	return f.at(f.stepAt(loadPort, false), func(call) faultproxy.Verdict {
		f.standIn.ChangeLeader()
		return faultproxy.Forward
	})
}

// labelFault does something to a label at its commit, and may kill the owner there. It hits if somebody
// then has to ask what became of that label.
func (f fault) labelFault(after bool, spoil func(label string) (spoilt bool), verdict faultproxy.Verdict) bool {
	var label atomic.Pointer[string]
	var asked atomic.Bool
	defer f.wires.lay(func(c call) (faultproxy.Verdict, bool) {
		if spoilt := label.Load(); c.step == "state" && spoilt != nil && c.label == *spoilt {
			asked.Store(true)
		}
		return faultproxy.Forward, false
	})()
	f.fleet.layout.RLock()
	f.at(call{server: loadPort, step: "commit", after: after}, func(c call) faultproxy.Verdict {
		f.labels.Lock()
		if spoil(c.label) {
			label.Store(&c.label)
		}
		if f.labels.Unlock(); f.random.IntN(2) == 0 {
			f.killOwner(starrocks)
		}
		return verdict
	})
	f.fleet.layout.RUnlock()
	return label.Load() != nil && f.within(reach, asked.Load)
}

func (f fault) evict() bool {
	return f.labelFault(true, func(label string) bool { return slices.Contains(f.standIn.EvictLabels(f.expired...), label) }, faultproxy.Cut)
}

func (f fault) expire() bool {
	return f.labelFault(false, func(label string) bool {
		expired := f.standIn.ExpirePrepared()
		f.expired = append(f.expired, expired...)
		return slices.Contains(expired, label)
	}, faultproxy.Forward)
}

// addPartition moves most ids of a topic to another partition.
func (f fault) addPartition() bool {
	f.traffic.sending.Lock()
	topic := int(f.added.Add(1)) % len(topics)
	drained := f.drain()
	if drained {
		f.restarting.Lock() // the broker does not add a partition and its subscriptions in one step
		f.admin(http.MethodPost, topicPath(f.topicName(topic))+"/partitions", len(f.traffic.producers[topic])+1, nil)
		f.traffic.addProducer(topic)
		f.restarting.Unlock()
	}
	f.traffic.sending.Unlock()
	if f.added.Load()%3 != 0 { // or else the owners find it while they run, which takes up to half a minute
		f.fleet.layout.Lock()
		defer f.fleet.layout.Unlock()
		for _, p := range f.fleet.all() {
			if !p.taken.Load() {
				f.fleet.replace(p, syscall.SIGKILL)
			}
		}
	}
	return drained
}

// reshard starts the processes of a new N and ends the old ones, but for an owner that it pauses. It kills new
// ones while they take over.
func (f fault) reshard() bool {
	f.fleet.layout.Lock()
	defer f.fleet.layout.Unlock()
	sleeper := f.fleet.awaitOwner(pick(f, sinks...), f.random)
	if sleeper == nil {
		return false
	}
	old := f.fleet.all()
	count := pick(f, slices.DeleteFunc([]int{0, 2, 3}, func(n int) bool { return n == f.fleet.shards })...)
	f.note("resharding from %d to %d", f.fleet.shards, count)
	fresh := f.fleet.startShards(count)
	sleeper.signal(syscall.SIGSTOP)
	for _, p := range old {
		if f.sleep(f.upTo(200 * time.Millisecond)); p != sleeper {
			f.fleet.end(p, pick(f, syscall.SIGKILL, syscall.SIGKILL, syscall.SIGTERM))
		}
	}
	// A new process appends its first snapshot as it takes over the old logs.
	for range 2 {
		var snapshots atomic.Int64
		remove, wanted := f.wires.lay(func(c call) (faultproxy.Verdict, bool) {
			if c.step == "snapshot record" {
				snapshots.Add(1)
			}
			return faultproxy.Forward, false
		}), 1+f.random.Int64N(8)
		f.within(2*keepAlive, func() bool { return snapshots.Load() >= wanted })
		remove()
		for i, p := range fresh {
			if f.random.IntN(3) > 0 {
				fresh[i] = f.fleet.replace(p, syscall.SIGKILL)
			}
		}
	}
	f.awaitShards(fresh)
	f.bringBack(sleeper)
	// The newcomer may have found a moment without owners, and taken the job back. Only a new process undoes that.
	fresh[0] = f.fleet.replace(fresh[0], syscall.SIGKILL)
	return f.awaitShards(fresh)
}

// bringBack wakes a process of the last N, and starts another for a moment. The first stays until the next
// resharding if it has understood that its time is over.
func (f fault) bringBack(sleeper *instance) {
	f.note("%s wakes", sleeper.name)
	sleeper.signal(syscall.SIGCONT)
	newcomer := f.fleet.start(sleeper.shard)
	f.sleep(500*time.Millisecond + f.upTo(time.Second))
	f.fleet.end(newcomer, syscall.SIGKILL)
	if !f.within(keepAlive, func() bool { return sleeper.outmodedJobs() == len(sinks) }) {
		f.fleet.end(sleeper, syscall.SIGKILL)
	}
}

// awaitShards waits until each shard of each job has an owner among the processes.
func (f fault) awaitShards(processes []*instance) bool {
	return f.await(fmt.Sprintf("each of %d shards has an owner", f.fleet.shards), func() bool {
		owned := map[string]bool{}
		for _, p := range processes {
			for _, j := range p.jobs() {
				if j.owns() {
					owned[j.Job+p.shard] = true
				}
			}
		}
		return len(owned) == len(sinks)*max(1, f.fleet.shards)
	})
}
