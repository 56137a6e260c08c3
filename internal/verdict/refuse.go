package verdict

import (
	"context"
	"errors"
	"fmt"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/jsonio"
)

// Malformedf returns the error for a document that cannot be checked.
func Malformedf(reason check.Reason, format string, args ...any) *check.Error {
	return &check.Error{Verdict: check.VerdictMalformed, Reason: reason, Detail: fmt.Sprintf(format, args...)}
}

// Incompletef returns the error for a document that could not be decided.
func Incompletef(reason check.Reason, format string, args ...any) *check.Error {
	return &check.Error{Verdict: check.VerdictIncomplete, Reason: reason, Detail: fmt.Sprintf(format, args...)}
}

// Of returns the verdict for an error. Unless err holds one
// already, that is malformed, with the reason that matches its kind.
func Of(err error) *check.Error {
	if decided, ok := errors.AsType[*check.Error](err); ok {
		return decided
	}
	return Malformedf(reasonOf(err), "%v", err)
}

func reasonOf(err error) check.Reason {
	switch {
	case errors.Is(err, jsonio.ErrSyntax):
		return check.ReasonNotJSON
	case errors.Is(err, jsonio.ErrOtherDocument):
		return check.ReasonNotAProof
	case errors.Is(err, jsonio.ErrVersion):
		return check.ReasonUnsupportedVersion
	case errors.Is(err, jsonio.ErrDuplicate):
		return check.ReasonDuplicateMember
	case errors.Is(err, jsonio.ErrMember):
		return check.ReasonInvalidMember
	case errors.Is(err, jsonio.ErrTooLarge):
		return check.ReasonTooLarge
	case errors.Is(err, jsonio.ErrTooDeep):
		return check.ReasonTooDeep
	default:
		return check.ReasonUnreadable
	}
}

// Refused returns the report on a document whose checks were stopped by err.
func Refused(kind check.Kind, err error) *check.Report {
	why := Of(err)
	return &check.Report{Kind: kind, Verdict: why.Verdict, Reason: why.Reason, Detail: why.Detail}
}

// Cancelled returns an error with the verdict incomplete if ctx has ended, and
// otherwise nil. A verifier asks after its checks: a cancelled one may have
// missed a retired key or an entry, so its results say nothing about the document.
func Cancelled(ctx context.Context) error {
	if ctx.Err() == nil {
		return nil
	}
	return Incompletef(check.ReasonCancelled, "the check was cancelled before it finished")
}
