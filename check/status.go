package check

import (
	"errors"
	"slices"
)

// A Status is the outcome of one check.
type Status string

// The outcomes of a check.
const (
	StatusPass        Status = "pass"        // checked, and it holds
	StatusFail        Status = "fail"        // the document contradicts itself, its signer or a witness
	StatusUnavailable Status = "unavailable" // it applies, but could not be decided
	StatusWaiting     Status = "waiting"     // the proof's batch is still open
	StatusSkipped     Status = "skipped"     // it does not apply
)

// A Verdict is the outcome of all the checks of a document.
type Verdict string

// The verdicts, from the best to the worst.
const (
	VerdictVerified   Verdict = "verified"   // every check that applies passed
	VerdictWaiting    Verdict = "waiting"    // nothing is wrong so far, and the witnesses are yet to come
	VerdictIncomplete Verdict = "incomplete" // nothing is wrong so far, and something could not be decided
	VerdictFailed     Verdict = "failed"     // a check failed
	VerdictMalformed  Verdict = "malformed"  // not a document that can be checked
)

// The error of a report that is not verified matches one of these under
// [errors.Is]. Only ErrFailed says that a document is false.
var (
	ErrWaiting    = errors.New("waiting")
	ErrIncomplete = errors.New("incomplete")
	ErrFailed     = errors.New("failed")
	ErrMalformed  = errors.New("malformed")
)

type verdictRow struct {
	verdict Verdict
	exit    int
	err     error
}

var verdicts = []verdictRow{
	{VerdictVerified, 0, nil},
	{VerdictWaiting, 3, ErrWaiting},
	{VerdictIncomplete, 4, ErrIncomplete},
	{VerdictFailed, 1, ErrFailed},
	{VerdictMalformed, 2, ErrMalformed},
}

// rank places v in verdicts. An unknown verdict, such as the zero one, is the worst.
func (v Verdict) rank() int {
	if i := slices.IndexFunc(verdicts, func(row verdictRow) bool { return row.verdict == v }); i >= 0 {
		return i
	}
	return len(verdicts) - 1
}

// ExitCode returns the status with which a command exits on this verdict.
func (v Verdict) ExitCode() int { return verdicts[v.rank()].exit }

// Worse returns the worse of two verdicts.
func (v Verdict) Worse(other Verdict) Verdict {
	if other.rank() > v.rank() {
		return other
	}
	return v
}

// Verdict returns the best verdict that a check with this status allows.
func (s Status) Verdict() Verdict {
	switch s {
	case StatusPass, StatusSkipped:
		return VerdictVerified
	case StatusWaiting:
		return VerdictWaiting
	case StatusUnavailable:
		return VerdictIncomplete
	default:
		return VerdictFailed
	}
}

// An Error says why a document is not verified.
type Error struct {
	Verdict Verdict
	Reason  Reason
	Detail  string
}

// Error returns the verdict and the detail.
func (e *Error) Error() string { return string(e.Verdict) + ": " + e.Detail }

// Unwrap returns the sentinel of the verdict, such as [ErrWaiting].
func (e *Error) Unwrap() error { return verdicts[e.Verdict.rank()].err }
