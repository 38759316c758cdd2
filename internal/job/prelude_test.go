package job

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"sidereal/cdc"
	"sidereal/internal/fault"
)

func TestAPreludeLeavesWhatAReplayHasFilled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, runs := newBench("debezium-json", false), 0
		b.Prelude = func(context.Context) ([]string, error) {
			runs++
			return nil, fault.Setupf("access denied")
		}
		if err := b.Run(t.Context()); err == nil || runs != 1 {
			t.Fatalf("a new job ran its prelude %d times, and ended with %v", runs, err)
		}
		adopt := Wish{Action: Adopt, Filled: &Filled{Table: "t", UpTo: cdc.Positions{"t": {Entry: 5}}}}
		if err := b.Submit(t.Context(), Order{Wish: adopt, Patience: time.Hour, Report: func(*Answer, cdc.Shard, bool) {}}); err != nil {
			t.Fatal(err)
		}
		if err := b.Run(t.Context()); err != nil || runs != 1 {
			t.Errorf("after a replay the prelude has run %d times, and the job ended with %v", runs, err)
		}
		time.Sleep(time.Minute) // for the timers
	})
}
