package run

import (
	"context"

	"github.com/proofkit/proofkit/check"
)

// FindFault returns an error if a run file would be failed or malformed for a
// reader who trusts its issuer and its witnesses. It is for someone who hands a
// file on without having those keys, and uses no network. A nil error does not
// mean that the file is genuine: only [Verify] can show that.
func FindFault(ctx context.Context, file *File) error {
	report := verify(ctx, file, Options{}, true)
	if report.Reason == check.ReasonCancelled || report.Verdict.Worse(check.VerdictFailed) == report.Verdict {
		return report.Err()
	}
	return nil
}

// assumeTrusted returns the report that a proof would get if all that could not be decided about it passed.
func assumeTrusted(report *check.Report) *check.Report {
	if report.Verdict != check.VerdictIncomplete && report.Verdict != check.VerdictWaiting {
		return report
	}
	return &check.Report{Kind: report.Kind, Verdict: check.VerdictVerified, Proven: report.Claimed}
}
