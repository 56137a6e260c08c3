package parallel

import (
	"cmp"
	"context"
	"iter"
	"sync"
)

// A group is the inputs that one worker takes at once, since handing over each by itself would cost too much.
type group[In any] struct {
	inputs []In
	size   int
}

func groups[In any](inputs iter.Seq[In], size func(In) int) iter.Seq[group[In]] {
	const fullSize = 128 << 10
	return func(yield func(group[In]) bool) {
		var g group[In]
		for in := range inputs {
			g.inputs = append(g.inputs, in)
			g.size += size(in)
			if g.size < fullSize {
				continue
			}
			if !yield(g) {
				return
			}
			g = group[In]{}
		}
		yield(g)
	}
}

// Each is [Map] for many small inputs that never block for long. It passes the results to use in order,
// stops at the first error in that order, and returns only once inputs and work are no longer running.
// Size estimates the memory that an input takes until its result has been used.
func Each[In, Out any](
	ctx context.Context, workers int, inputs iter.Seq[In], size func(In) int,
	work func(context.Context, In) (Out, error), use func(Out) error,
) error {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.RWMutex
	defer func() {
		cancel()
		running.Lock()
		defer running.Unlock()
	}()
	grouped := func(yield func(group[In]) bool) {
		running.RLock()
		defer running.RUnlock()
		if ctx.Err() == nil {
			groups(inputs, size)(yield)
		}
	}
	type outcome struct {
		results []Out
		err     error
	}
	workGroup := func(ctx context.Context, g group[In]) outcome {
		running.RLock()
		defer running.RUnlock()
		results := make([]Out, 0, len(g.inputs))
		for _, in := range g.inputs {
			if ctx.Err() != nil {
				return outcome{results, ctx.Err()}
			}
			result, err := work(ctx, in)
			if err != nil {
				return outcome{results, err}
			}
			results = append(results, result)
		}
		return outcome{results, nil}
	}
	for out, err := range Map(ctx, workers, grouped, func(g group[In]) int { return g.size }, workGroup) {
		for _, result := range out.results {
			if err := use(result); err != nil {
				return err
			}
		}
		if err := cmp.Or(err, out.err); err != nil {
			return err
		}
	}
	return nil
}
