// Package parallel works on a sequence on several cores, in bounded memory, and keeps its order.
package parallel

import (
	"context"
	"iter"

	"golang.org/x/sync/semaphore"
)

// How far work may run ahead of the result that the consumer is waiting for.
const (
	// MaxAhead counts inputs. It spans several batches of proofs, so that their fetches overlap.
	MaxAhead = 512
	// maxAheadAlone is for a single worker, which has nothing to overlap: few enough to stay in the CPU's cache.
	maxAheadAlone = 32
	// MaxAheadBytes is exceeded only by one input that is larger by itself. No other is drawn during the work on it.
	MaxAheadBytes = 16 << 20
)

type job[In, Out any] struct {
	in   In
	size int64
	out  Out
	done chan struct{}
}

// Map yields the result of work on each input, in order, each as soon as it is
// ready. The inputs are drawn in another goroutine, which stops at its next input
// if the sequence ends early. The only error is that of ctx, and it is the last element.
func Map[In, Out any](
	ctx context.Context, workers int, inputs iter.Seq[In], size func(In) int, work func(context.Context, In) Out,
) iter.Seq2[Out, error] {
	return func(yield func(Out, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		ahead := MaxAhead
		if workers == 1 {
			ahead = maxAheadAlone
		}
		todo := make(chan *job[In, Out], ahead)
		ordered := make(chan *job[In, Out], ahead)
		memory := semaphore.NewWeighted(MaxAheadBytes)
		go func() {
			defer close(ordered)
			defer close(todo)
			started := 0
			for in := range inputs {
				j := &job[In, Out]{in: in, size: int64(min(size(in), MaxAheadBytes)), done: make(chan struct{})}
				if memory.Acquire(ctx, j.size) != nil {
					return
				}
				if started < workers {
					started++
					go runJobs(ctx, todo, work)
				}
				select {
				case ordered <- j:
					todo <- j
				case <-ctx.Done():
					return
				}
				// Drawing the next input would hold a second one of any size, which could not be started.
				if j.size == MaxAheadBytes {
					receive(ctx, j.done)
				}
			}
		}()

		for {
			j, more := receive(ctx, ordered)
			if more {
				receive(ctx, j.done)
			}
			// A result that was computed after ctx ended may reflect that, and not its input.
			if ctx.Err() != nil {
				var none Out
				yield(none, context.Cause(ctx))
				return
			}
			if !more || !yield(j.out, nil) {
				return
			}
			memory.Release(j.size)
		}
	}
}

func runJobs[In, Out any](ctx context.Context, todo <-chan *job[In, Out], work func(context.Context, In) Out) {
	var released In
	for j := range todo {
		if ctx.Err() == nil {
			j.out = work(ctx, j.in)
		}
		j.in = released
		close(j.done)
	}
}

// receive waits for c, unless ctx ends first.
func receive[T any](ctx context.Context, c <-chan T) (value T, ok bool) {
	select {
	case value, ok = <-c:
	case <-ctx.Done():
	}
	return value, ok
}
