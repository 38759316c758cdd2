package e2e

import (
	"sync"
	"testing"

	"sidereal/internal/testbed/standin"
)

func (r *rig) seed(table string, flags ...string) *process {
	return r.sidereal(append([]string{"lake", "seed", r.config, table}, flags...)...)
}

// killSeedAt kills a seed of the stock at its first call of some kind, after doing something meanwhile.
func (l *ledger) killSeedAt(op standin.Op, meanwhile func()) {
	reached, killed := make(chan struct{}), make(chan struct{})
	reach := sync.OnceFunc(func() { close(reached) })
	l.starrocks.SetHook(func(c standin.Call) standin.Action {
		if c.Op != op {
			return standin.Action{}
		}
		reach()
		<-killed
		return standin.Action{Drop: true}
	})
	seed := l.seed("stock")
	select {
	case <-reached:
	case <-seed.exited:
		l.Fatalf("the seed has ended before its step:\n%s", seed.log())
	}
	meanwhile()
	seed.kill()
	close(killed)
	l.starrocks.SetHook(nil)
}

func (l *ledger) awaitBothJobs() {
	l.eventually("both jobs have caught up", func() bool {
		return l.backlog(l.partitions[0], "lake")+l.backlog(l.partitions[1], "lake")+l.backlog(l.partitions[0], "starrocks")+l.backlog(l.partitions[1], "starrocks") == 0
	})
}

func TestSeedMakesALateMirrorWholeWhileTheProducerWrites(t *testing.T) {
	l := newLedger(t)
	var err error
	l.starrocks, err = standin.Start(standin.Options{AdvertiseElsewhere: true})
	l.must(err)
	t.Cleanup(l.starrocks.Close)
	l.sinks(quick, "")
	l.offload(600)
	l.sinks(quick, quick)
	run := l.bothStarted()
	stop := l.keepWriting()
	l.eventually("the lake has a mirror", func() bool { return l.scans("stock") })

	l.killSeedAt(standin.OpPlan, func() { l.seed("stock").want(2, "another process is seeding") })
	// One reply is lost, so that a tablet is read twice.
	var lose sync.Once
	l.starrocks.SetHook(func(c standin.Call) (action standin.Action) {
		if c.Op == standin.OpGetNext && c.Offset > 0 {
			lose.Do(func() { action.Drop = true })
		}
		return action
	})
	l.seed("stock", "--backends", "be=there").want(2, "host:port")
	var backends []string
	for given, reached := range l.starrocks.ScanAddrMapping() {
		backends = append(backends, "--backends", given+"="+reached)
	}
	l.seed("stock", backends...).prints(0, "the mirror of stock is seeded with")
	stop()
	l.write(50)
	l.awaitBothJobs()
	l.equal("the mirror", l.stock, byKey(l.lakeRows("stock"), "id"))
	l.equal("its rows", len(l.stock), len(l.mirrorLines("stock")))

	l.order("replay", "stock", "--from", "changelog").want(2, "the lake began there")
	l.order("replay", "stock").prints(0, "from the mirror", "table stock is rebuilt")
	l.wantSource()
	l.wantNoReplayLeft()
	run.stop()
}
