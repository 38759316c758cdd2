// Package ahead runs several tasks at once, and yields their results in the order of the tasks.
package ahead

import (
	"context"
	"iter"
	"sync"

	"golang.org/x/sync/semaphore"
)

// Task gives results to emit, which waits while the consumer is behind. It returns the first error of emit.
type Task[T any] struct {
	// Bytes is the memory that the task takes until its last result is consumed, besides that of the results.
	Bytes int64
	Run   func(ctx context.Context, emit func(result T, bytes int64) error) error
}

// Limits bound the work that is ahead of the consumer. A task or a result that exceeds one has it to itself.
type Limits struct {
	// Tasks counts those that were started and are not consumed yet, and TaskBytes sums their Bytes.
	Tasks     int
	TaskBytes int64
	// ResultBytes sums the waiting results of one task.
	ResultBytes int64
}

// resultsQueued is the most results that wait of one task, however small they are.
const resultsQueued = 64

type result[T any] struct {
	value T
	bytes int64
}

// started is a task on its way. err is set before results is closed.
type started[T any] struct {
	results chan result[T]
	room    *semaphore.Weighted
	bytes   int64
	err     error
}

// Run yields the results of the tasks up to the first error in their order, which may be that of tasks itself.
// Nothing starts before the loop over the sequence does, and all has ended when that loop has.
func Run[T any](ctx context.Context, limits Limits, tasks func(context.Context) iter.Seq2[Task[T], error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		var running sync.WaitGroup
		defer running.Wait()
		defer cancel()
		// The task that is being consumed has left the queue.
		queue, memory := make(chan *started[T], limits.Tasks-1), semaphore.NewWeighted(limits.TaskBytes)
		var failure error
		running.Go(func() {
			defer close(queue)
			for task, err := range tasks(ctx) {
				s := &started[T]{
					results: make(chan result[T], resultsQueued), room: semaphore.NewWeighted(limits.ResultBytes),
					bytes: min(max(task.Bytes, 0), limits.TaskBytes),
				}
				if failure = err; failure == nil {
					failure = memory.Acquire(ctx, s.bytes)
				}
				if failure == nil {
					failure = send(ctx, queue, s)
				}
				if failure != nil {
					return
				}
				running.Go(func() { s.run(ctx, task, limits.ResultBytes) })
			}
		})
		var none T
		for s := range queue {
			for r := range s.results {
				if err := ctx.Err(); err != nil {
					yield(none, err)
					return
				}
				if s.room.Release(r.bytes); !yield(r.value, nil) {
					return
				}
			}
			if s.err != nil {
				yield(none, s.err)
				return
			}
			memory.Release(s.bytes)
		}
		if failure != nil {
			yield(none, failure)
		}
	}
}

func (s *started[T]) run(ctx context.Context, task Task[T], room int64) {
	defer close(s.results)
	s.err = task.Run(ctx, func(value T, bytes int64) error {
		bytes = min(bytes, room)
		if err := s.room.Acquire(ctx, bytes); err != nil {
			return err
		}
		return send(ctx, s.results, result[T]{value, bytes})
	})
}

func send[T any](ctx context.Context, to chan<- T, value T) error {
	select {
	case to <- value:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
