package proofkit

import (
	"context"
	"iter"
	"runtime"

	"golang.org/x/sync/semaphore"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/digest"
)

// How far work may run ahead of the result that is awaited.
const (
	maxAhead      = 512      // documents: several batches, so that their fetches overlap
	maxAheadAlone = 32       // for a lone worker, with nothing to overlap: few enough to stay in its cache
	maxAheadBytes = 16 << 20 // unless one document is larger
)

// Audit verifies documents on all cores, and yields their reports in the order
// of the inputs, each as soon as it is ready. A verified proof whose chain hash
// was verified earlier in the audit is marked Duplicate. Memory is bounded, but
// for some 40 bytes for each verified proof.
//
// The error says nothing of a document: it is that of ctx, comes with a nil
// report, and ends the audit. The inputs are drawn in another goroutine, which
// stops at its next input if the audit ends early.
func (v *Verifier) Audit(ctx context.Context, inputs iter.Seq[Input]) iter.Seq2[*check.Report, error] {
	return func(yield func(*check.Report, error) bool) {
		seen := seenProofs{}
		for report, err := range inOrder(ctx, v.workers(), inputs, v.report) {
			if err == nil {
				seen.mark(report)
			}
			if !yield(report, err) {
				return
			}
		}
	}
}

// seenProofs holds the first half of each verified chain hash: no honest pair shares that.
type seenProofs map[[16]byte]struct{}

func (seen seenProofs) mark(report *check.Report) {
	if hash, err := digest.Parse(report.ChainHash); err == nil && report.Verdict == check.VerdictVerified {
		before := len(seen)
		seen[[16]byte(hash[:16])] = struct{}{}
		report.Duplicate = len(seen) == before
	}
}

// workers returns how many documents are worked on at once. Online, most may be waiting for a log.
func (v *Verifier) workers() int {
	if v.issuers == nil {
		return runtime.GOMAXPROCS(0)
	}
	return maxAhead
}

// A job is one input on its way through [inOrder].
type job[T any] struct {
	in     Input
	weight int64
	out    T
	done   chan struct{}
}

// inOrder yields the outcome of work on each input, in order.
func inOrder[T any](ctx context.Context, workers int, inputs iter.Seq[Input], work func(context.Context, Input) T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		ahead := maxAhead
		if workers == 1 {
			ahead = maxAheadAlone
		}
		todo, results := make(chan *job[T], ahead), make(chan *job[T], ahead)
		room := semaphore.NewWeighted(maxAheadBytes)
		worker := func() {
			for j := range todo {
				if ctx.Err() == nil {
					j.out, j.in = work(ctx, j.in), Input{}
				}
				close(j.done)
			}
		}
		go func() {
			defer close(results)
			defer close(todo)
			started := 0
			for in := range inputs {
				j := &job[T]{in: in, weight: int64(min(len(in.Document), maxAheadBytes)), done: make(chan struct{})}
				if room.Acquire(ctx, j.weight) != nil {
					return
				}
				if started < workers {
					started++
					go worker()
				}
				select {
				case results <- j:
					todo <- j
				case <-ctx.Done():
					return
				}
			}
		}()

		for {
			j, more := receive(ctx, results)
			if more {
				receive(ctx, j.done)
			}
			// What was worked out after the end may tell of that, not of the document.
			if ctx.Err() != nil {
				var none T
				yield(none, context.Cause(ctx))
				return
			}
			if !more || !yield(j.out, nil) {
				return
			}
			room.Release(j.weight)
		}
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
