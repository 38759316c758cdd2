package starrocks

import (
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/testbed/standin"
)

// faults are what may befall a call.
var faults = map[string]struct {
	after bool
	act   func(*cluster) standin.Action
}{
	"dropped before":      {false, func(*cluster) standin.Action { return standin.Action{Drop: true} }},
	"dropped after":       {true, func(*cluster) standin.Action { return standin.Action{Drop: true} }},
	"failed before":       {false, func(*cluster) standin.Action { return standin.Action{Fail: "rpc timeout"} }},
	"failed after":        {true, func(*cluster) standin.Action { return standin.Action{Fail: "Transaction status unknown"} }},
	"FE restarted before": {false, func(c *cluster) standin.Action { c.RestartFE(); return standin.Action{} }},
	"FE restarted after":  {true, func(c *cluster) standin.Action { c.RestartFE(); return standin.Action{} }},
	"BE restarted before": {false, func(c *cluster) standin.Action { c.RestartBE(); return standin.Action{} }},
	"BE restarted after":  {true, func(c *cluster) standin.Action { c.RestartBE(); return standin.Action{} }},
	"leader lost after":   {true, func(c *cluster) standin.Action { c.StopFE(0); return standin.Action{} }},
}

// TestEachCallFailsInTurn repeats one story with a fault at its first call, its second, and so on. A first
// failure of the given kind brings out the calls that recover from it.
func TestEachCallFailsInTurn(t *testing.T) {
	for _, story := range []struct {
		mode      mode
		lostReply standin.Op
	}{
		{}, {lostReply: standin.OpBegin}, {lostReply: standin.OpLoad}, {lostReply: standin.OpPrepare}, {lostReply: standin.OpCommit},
		{mode: mode{atLeastOnce: true}}, {mode{atLeastOnce: true}, standin.OpStreamLoad},
	} {
		for name, f := range faults {
			t.Run(fmt.Sprintf("at-least-once=%t lost=%s %s", story.mode.atLeastOnce, story.lostReply, name), func(t *testing.T) {
				for turn, struck := int64(1), true; struck; turn++ {
					t.Run(fmt.Sprint(turn), func(t *testing.T) {
						c := unopened(t, standin.Options{}, story.mode.apply)
						var calls atomic.Int64
						var lost atomic.Bool
						c.SetHook(func(call standin.Call) standin.Action {
							counts := call.After == f.after && (story.lostReply == "" || lost.Load())
							if counts && calls.Add(1) == turn {
								return f.act(c)
							}
							return standin.Action{Drop: call.After && call.Op == story.lostReply && !lost.Swap(true)}
						})
						defer func() { struck = calls.Load() >= turn }()
						must(t, c.open())
						rows := newSource(t, "log", "id INT")
						c.load(rows.changes(inserted(`"id":1`), deleted(`"id":1`)))
						c.load(rows.changes(inserted(`"id":1`)))
						c.wantRows("log", "_cdc_entry _cdc_kind id", "0|+I|1", "1|-D|1", "2|+I|1")
						c.wantNothingOpen()
						if turn == 1 && calls.Load() == 0 {
							t.Error("the fault never struck")
						}
					})
				}
			})
		}
	}
}

func manyTables(t *testing.T, count int) (tables []*cdc.Changes) {
	for i := range count {
		tables = append(tables, oneRow(t, fmt.Sprint("t", i)))
	}
	return tables
}

func (c *cluster) wantLoadedOnce(tables []*cdc.Changes) {
	c.t.Helper()
	for _, changes := range tables {
		c.wantRows(changes.Table.Name, "id v", "1|a")
	}
	c.wantNothingOpen()
}

func TestAnotherTryRepeatsOnlyTheTablesThatFailed(t *testing.T) {
	inEach(t, deliveries, func(t *testing.T, m mode) {
		c := start(t, standin.Options{}, m.apply)
		c.once(func(call standin.Call) bool {
			return call.Table == "t5" && call.After && (call.Op == standin.OpPrepare || call.Op == standin.OpStreamLoad)
		}, func() standin.Action { return standin.Action{Drop: true} })
		tables := manyTables(t, 12)
		c.load(tables...)
		c.wantLoadedOnce(tables)
		if labels := len(c.Transactions()); labels > len(tables)+1 {
			t.Errorf("%d tables took %d labels", len(tables), labels)
		}
	})
}

func TestBatchesAreLoadedConcurrently(t *testing.T) {
	c := start(t, standin.Options{})
	tokens, errs := make([][]cdc.Token, 8), make([]error, 8)
	var batches sync.WaitGroup
	for i := range tokens {
		batch := c.batch(newSource(t, "t", "id INT", "id").changes(inserted(fmt.Sprint(`"id":`, i))))
		batches.Go(func() { tokens[i], errs[i] = c.prepare(batch) })
	}
	batches.Wait()
	for i := range tokens {
		must(t, errs[i])
		c.wantOutcome(cdc.Committed, tokens[i]...)
	}
	c.wantRows("t", "id", "0", "1", "2", "3", "4", "5", "6", "7")
}

func TestStoppedFEIsPassedOverWithinOneCall(t *testing.T) {
	inEach(t, deliveries, func(t *testing.T, m mode) {
		c := unopened(t, standin.Options{FEs: 3}, m.apply)
		c.StopFE(0)
		c.StopFE(1)
		must(t, c.sink.Open(t.Context(), nil, &c.identities))
		c.load(oneRow(t, "t"))
		c.wantRows("t", "id v", "1|a")
	})
}

func TestQueryPortFailsOver(t *testing.T) {
	for _, accepts := range []bool{false, true} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer listener.Close()
		if !accepts {
			must(t, listener.Close())
		}
		go func() {
			for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
				_ = connection.Close()
			}
		}()
		c := start(t, standin.Options{}, func(config *Config) {
			config.QueryAddrs = append([]string{listener.Addr().String()}, config.QueryAddrs...)
		})
		c.load(oneRow(t, "t"))
		c.wantRows("t", "id v", "1|a")
	}
}

func TestOutageOfTheBEPasses(t *testing.T) {
	inEach(t, deliveries, func(t *testing.T, m mode) {
		c := start(t, standin.Options{}, m.apply)
		c.StopBE()
		tables := manyTables(t, 6)
		batch := c.batch(tables...)
		if _, err := c.prepare(batch); !fault.IsPassing(err) || fault.IsOverload(err) {
			t.Fatalf("got %v, want a passing error", err)
		}
		must(t, c.StartBE())
		c.finish(batch)
		c.wantLoadedOnce(tables)
	})
}

func TestCredentialsFollowARedirectAcrossHosts(t *testing.T) {
	inEach(t, deliveries, func(t *testing.T, m mode) {
		c := start(t, standin.Options{RedirectAcrossHosts: true, Password: "p:@/ä"}, m.apply, func(config *Config) { config.LoadURLs = config.LoadURLs[1:] })
		c.load(oneRow(t, "t"))
		c.wantRows("t", "id v", "1|a")
	})
}

func TestWrongPasswordIsASetupError(t *testing.T) {
	c := unopened(t, standin.Options{Password: "right"}, func(config *Config) { config.Password = "wrong" })
	wantSetup(t, c.open(), "`password`")
	_, err := c.commit(cdc.Token{Table: "t", Label: "any"})
	wantSetup(t, err, "`password`")
}

func TestPublishTimeoutCountsAsCommitted(t *testing.T) {
	inEach(t, deliveries, func(t *testing.T, m mode) {
		c := start(t, standin.Options{PublishTimeout: time.Millisecond}, m.apply)
		c.SetPublishDelay(time.Hour)
		c.load(oneRow(t, "t"))
		c.wantRows("t", "id v")
		if loaded := c.LoadedRows("shop", "t"); loaded != 1 {
			t.Errorf("%d rows are committed, want 1", loaded)
		}
	})
}

func TestAnotherProcessSettlesTokens(t *testing.T) {
	c := start(t, standin.Options{})
	tokens := c.mustPrepare(oneRow(t, "kept", "id"), oneRow(t, "expired"))
	if !tokens[0].Repeatable || tokens[1].Repeatable || tokens[0].Table != "kept" || tokens[1].Table != "expired" {
		t.Errorf("the tokens are %+v; only the keyed table's is repeatable", tokens)
	}
	c.wantRows("kept", "id")
	c.RestartFE()
	c.RestartBE()
	c.replaceSink()
	must(t, c.open())
	c.wantOutcome(cdc.Committed, tokens[0], tokens[0])
	c.ExpirePrepared()
	c.wantOutcome(cdc.Absent, tokens[1])
	c.EvictLabels()
	c.wantOutcome(cdc.Unknown, tokens...)
	c.wantRows("kept", "id v", "1|a")
	c.wantRows("expired", "id")
}

func TestTokenPromisesNoMoreThanTheServerKeeps(t *testing.T) {
	c := start(t, standin.Options{Version: "3.5.4"})
	c.once(func(call standin.Call) bool {
		return call.Op == standin.OpPrepare && call.Header.Get("prepared_timeout") == "3600"
	},
		func() standin.Action { return standin.Action{} })
	before := time.Now()
	if until := c.mustPrepare(oneRow(t, "t"))[0].KeptUntil; !until.After(before) || until.After(before.Add(time.Hour)) {
		t.Errorf("a load prepared at %s for an hour is kept until %s", before, until)
	}
	if until := start(t, standin.Options{Version: "3.5.3"}).mustPrepare(oneRow(t, "t"))[0].KeptUntil; !until.IsZero() {
		t.Errorf("a server that ignores prepared_timeout is said to keep a load until %s", until)
	}
}

func TestTooManyVersionsIsOverload(t *testing.T) {
	inEach(t, deliveries, func(t *testing.T, m mode) {
		c := start(t, standin.Options{MaxVersions: 1, CompactionInterval: time.Hour}, m.apply)
		c.load(oneRow(t, "t"))
		batch := c.batch(oneRow(t, "t"))
		if _, err := c.prepare(batch); !fault.IsOverload(err) || !fault.IsPassing(err) {
			t.Fatalf("got %v, want overload", err)
		}
		c.wantNothingOpen()
		c.Compact()
		c.finish(batch)
		c.wantRows("t", "id v", "1|a", "1|a")
	})
}

func TestBatchAtTheCapOnTransactionsHoldsNone(t *testing.T) {
	c := start(t, standin.Options{MaxRunningTxns: 3})
	tables := manyTables(t, 4)
	held := c.mustPrepare(tables[0])
	batch := c.batch(tables[1:]...)
	if _, err := c.prepare(batch); !fault.IsOverload(err) {
		t.Fatalf("got %v, want overload", err)
	}
	c.wantOutcome(cdc.Committed, held...)
	c.wantNothingOpen()
	c.finish(batch)
	c.wantLoadedOnce(tables)
}

func TestAbandonRollsBackWhatAnotherProcessLeft(t *testing.T) {
	c := start(t, standin.Options{})
	kept := c.mustPrepare(oneRow(t, "kept"))
	c.SetHook(func(call standin.Call) standin.Action {
		return standin.Action{Drop: call.Table == "t19" && call.Op != standin.OpBegin}
	})
	batch := c.batch(manyTables(t, 20)...)
	if _, err := c.prepare(batch); !fault.IsPassing(err) {
		t.Fatalf("got %v, want a passing error", err)
	}
	c.SetHook(nil)
	c.replaceSink()
	must(t, c.open())
	must(t, c.sink.Abandon(t.Context(), batch.ID))
	must(t, c.sink.Abandon(t.Context(), "never-begun"))
	c.wantOutcome(cdc.Committed, kept...)
	c.wantNothingOpen()
	c.wantRows("t0", "id")
}

func TestOutageLeavesNoGapThatHidesALabelFromAbandon(t *testing.T) {
	c := start(t, standin.Options{})
	c.SetHook(func(call standin.Call) standin.Action {
		return standin.Action{Drop: call.Op == standin.OpBegin && call.Table != "t19"}
	})
	batch := c.batch(manyTables(t, 20)...)
	if _, err := c.prepare(batch); !fault.IsPassing(err) {
		t.Fatalf("got %v, want a passing error", err)
	}
	c.replaceSink()
	must(t, c.open())
	must(t, c.sink.Abandon(t.Context(), batch.ID))
	c.wantNothingOpen()
}

func TestAbandonFindsItsOwnLabelBehindEvictedOnes(t *testing.T) {
	c := start(t, standin.Options{})
	batch := c.batch(oneRow(t, "t"))
	c.failEvery(standin.OpPrepare, "Too many versions")
	_, _ = c.prepare(batch)
	c.SetHook(func(call standin.Call) standin.Action {
		return standin.Action{Drop: call.Op == standin.OpPrepare || call.Op == standin.OpRollback}
	})
	_, _ = c.prepare(batch)
	c.SetHook(nil)
	if evicted, left := len(c.EvictLabels()), len(c.Transactions()); evicted <= abandonProbes || left != 1 {
		t.Fatalf("%d labels are evicted and %d left, which tests nothing", evicted, left)
	}
	must(t, c.sink.Abandon(t.Context(), batch.ID))
	c.wantNothingOpen()
}
