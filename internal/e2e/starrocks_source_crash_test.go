package e2e

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sidereal/internal/testbed/faultproxy"
	"sidereal/internal/testbed/standin"
)

// copyCrashes is a copy that is killed again and again, while its source is written to.
type copyCrashes struct {
	kills, tablets int
	// batchRows is what the sink commits at a time. The source has enough rows that no run before the last can finish.
	batchRows int
}

// A run is killed at one of its first so many calls to the BEs, or to the sink, whichever comes first. The latter
// commit at most batchesPerRun, as a batch takes at least 8 and the last run may have left one. The lake takes twice as many.
const mostScanCalls, mostSinkCalls, batchesPerRun = 150, 32, 5

// fuse kills one run.
type fuse struct {
	scanCalls, sinkCalls atomic.Int64
	blown                chan struct{}
	blow                 func()
}

func (c copyCrashes) run(t *testing.T) {
	for target, rule := range map[string]string{"primary key": "", "append-only": "primary_key: [], plain_rows: false", "plain rows": "primary_key: []", "lake": ""} {
		t.Run(target, func(t *testing.T) {
			r, rows := newRig(t, standin.Options{BEs: 3}), (c.kills+1)*batchesPerRun*c.batchRows
			r.fillSource(keyedByID, c.tablets, rows)
			pinned := r.table("src")
			var current atomic.Pointer[fuse]
			var writing sync.WaitGroup
			ended := make(chan struct{})
			defer writing.Wait()
			defer close(ended)
			startWriting := sync.OnceFunc(func() { writing.Go(func() { r.keepWritingSource(rows, ended) }) })
			// burn holds a call from the fatal one on, but lets the process's other work go on until it is killed.
			burn := func(calls func(*fuse) *atomic.Int64) {
				if f := current.Load(); f != nil && calls(f).Add(-1) <= 0 {
					f.blow()
					<-f.blown
				}
			}
			scans, loads := func(f *fuse) *atomic.Int64 { return &f.scanCalls }, func(f *fuse) *atomic.Int64 { return &f.sinkCalls }
			r.starrocks.SetHook(func(call standin.Call) standin.Action {
				switch call.Op {
				case standin.OpOpenScanner, standin.OpGetNext, standin.OpCloseScanner:
					startWriting() // the snapshot is pinned
					burn(scans)
				case standin.OpBegin, standin.OpLoad, standin.OpPrepare, standin.OpCommit:
					burn(loads)
				}
				return standin.Action{}
			})
			source, flush := fmt.Sprintf("parallelism: 2, batch_rows: %d", c.batchRows*7/5), fmt.Sprintf("flush: {rows: %d}", c.batchRows)
			copied, sinkCalls := func() []row { return r.table("dst") }, int64(mostSinkCalls)
			if r.configureCopy(source, rule, flush); target == "lake" {
				s3, err := faultproxy.HTTP(r.S3Endpoint, func(request faultproxy.Request) faultproxy.Verdict {
					if request.Method == http.MethodPut {
						burn(loads)
					}
					return faultproxy.Forward
				})
				r.must(err)
				defer s3.Close()
				r.editConfig("sinks:.*", fmt.Sprintf(`sinks: {lake: {url: "s3://%s/lake", s3: {endpoint: %q}, database: db, %s}}`, r.bucket, s3.URL(), flush))
				copied, sinkCalls = func() []row { return r.lakeRows("dst") }, 2*mostSinkCalls
			}

			random := rand.New(rand.NewPCG(1, uint64(len(target))))
			var atKills []int
			for kill := range c.kills {
				blowing := make(chan struct{})
				f := &fuse{blown: make(chan struct{}), blow: sync.OnceFunc(func() { close(blowing) })}
				f.scanCalls.Store(1 + random.Int64N(mostScanCalls))
				if f.sinkCalls.Store(1 + random.Int64N(sinkCalls)); kill == 0 { // so that some rows are in the target at every kill
					f.scanCalls.Store(math.MaxInt64)
					f.sinkCalls.Store(sinkCalls)
				}
				current.Store(f)
				run := r.daemon()
				select {
				case <-blowing:
				case <-run.exited:
					t.Fatalf("the copy ended before kill %d:\n%s", kill+1, run.log())
				}
				time.Sleep(time.Duration(random.Int64N(int64(3 * time.Millisecond))))
				run.kill()
				current.Store(nil)
				close(f.blown)
				atKills = append(atKills, len(copied()))
			}
			t.Logf("of %d rows, the target had at each kill: %v", rows, atKills)
			if first, last := atKills[0], atKills[c.kills-1]; first == 0 || last >= rows {
				t.Error("not every kill came in the middle of the copy")
			}
			r.daemon().want(0)
			if r.sameRows("the copy", pinned, copied()); target == "lake" {
				r.sameRows("the changelog", pinned, r.changelog("dst"))
			}
			r.equal("spools", 0, len(r.spools()))
			if now := r.table("src"); len(now) == len(pinned) || now[0]["v"] == pinned[0]["v"] {
				t.Error("the source has not changed")
			}
		})
	}
}

// keepWritingSource updates rows and adds others.
func (r *rig) keepWritingSource(rows int, ended <-chan struct{}) {
	for n := 0; ; n++ {
		for _, first := range []int{1 + n*37%rows, rows + 1 + 20*n} {
			if err := r.writeSource(first, first+19, "later"); err != nil {
				r.Error(err)
			}
		}
		select {
		case <-ended:
			return
		case <-time.After(250 * time.Millisecond):
		}
	}
}

func TestAKilledCopyEndsEqualToItsSnapshot(t *testing.T) {
	t.Parallel()
	copyCrashes{kills: 3, tablets: 6, batchRows: 40}.run(t)
}
