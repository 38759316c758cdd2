package ahead_test

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"sidereal/lakehouse/internal/ahead"
)

// load is a list of tasks that each emit ten numbers of 10 bytes, the earlier tasks more slowly.
type load struct {
	tasks, failing            int
	bytes                     int64
	started, emitted, running atomic.Int64
}

var errBroken = errors.New("broken")

func (l *load) all(context.Context) iter.Seq2[ahead.Task[int], error] {
	return func(yield func(ahead.Task[int], error) bool) {
		for i := range l.tasks {
			if !yield(ahead.Task[int]{Bytes: l.bytes, Run: func(_ context.Context, emit func(int, int64) error) error {
				l.started.Add(1)
				l.running.Add(1)
				defer l.running.Add(-1)
				time.Sleep(time.Duration(l.tasks-i) * time.Millisecond)
				if i > 0 && i == l.failing {
					return errBroken
				}
				for n := range 10 {
					if err := emit(10*i+n, 10); err != nil {
						return err
					}
					l.emitted.Add(1)
				}
				return nil
			}}, nil) {
				return
			}
		}
	}
}

func TestResultsComeInOrderUpToAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Every task and every result exceeds its limit in the second.
		for _, limits := range []ahead.Limits{{Tasks: 4, TaskBytes: 1000, ResultBytes: 30}, {Tasks: 1, TaskBytes: 1, ResultBytes: 1}} {
			var got []int
			var last error
			for n, err := range ahead.Run(t.Context(), limits, (&load{tasks: 9, failing: 6, bytes: 5}).all) {
				if last = err; err == nil {
					got = append(got, n)
				}
			}
			if len(got) != 60 || !slices.IsSorted(got) || !errors.Is(last, errBroken) {
				t.Errorf("%+v: %v, and then %v", limits, got, last)
			}
		}
	})
}

func TestAStalledConsumerHoldsTheTasksBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for taskBytes, want := range map[int64]int64{0: 4, 50: 2, 1000: 1} {
			l := &load{tasks: 100, bytes: taskBytes}
			for _, err := range ahead.Run(t.Context(), ahead.Limits{Tasks: 4, TaskBytes: 100, ResultBytes: 30}, l.all) {
				if err != nil {
					t.Fatal(err)
				}
				time.Sleep(time.Hour)
				break
			}
			if l.started.Load() != want || l.emitted.Load() != 3*want+1 || l.running.Load() != 0 {
				t.Errorf("of tasks of %d bytes, %d started and emitted %d results, and %d still run", taskBytes, l.started.Load(), l.emitted.Load(), l.running.Load())
			}
		}
	})
}
