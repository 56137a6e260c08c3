package proofkit

import (
	"context"
	"iter"
	"runtime"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/parallel"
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
	return audit(ctx, v, inputs, v.report, func(report *check.Report) *check.Report { return report })
}

// runFileWeight lets two run files be in progress at once. Each is verified on all cores already.
const runFileWeight = parallel.MaxAheadBytes / 2

// audit runs work on each input, and marks the reports of proofs that were verified before.
func audit[T any](
	ctx context.Context, v *Verifier, inputs iter.Seq[Input],
	work func(context.Context, Input) T, reportOf func(T) *check.Report,
) iter.Seq2[T, error] {
	size := func(in Input) int {
		if in.isRunFile() {
			return max(len(in.Document), runFileWeight)
		}
		return len(in.Document)
	}
	return func(yield func(T, error) bool) {
		seen := seenProofs{}
		for result, err := range parallel.Map(ctx, v.workers(), inputs, size, work) {
			if err == nil {
				seen.mark(reportOf(result))
			}
			if !yield(result, err) {
				return
			}
		}
	}
}

// seenProofs holds the first half of each verified chain hash, which no two honest proofs share.
type seenProofs map[[16]byte]struct{}

func (seen seenProofs) mark(report *check.Report) {
	if hash, err := digest.Parse(report.ChainHash); err == nil && report.Verdict == check.VerdictVerified {
		before := len(seen)
		seen[[16]byte(hash[:16])] = struct{}{}
		report.Duplicate = len(seen) == before
	}
}

// workers returns how many documents are verified at once. Online, most of them may be waiting for a log.
func (v *Verifier) workers() int {
	if v.issuers == nil {
		return runtime.GOMAXPROCS(0)
	}
	return parallel.MaxAhead
}
