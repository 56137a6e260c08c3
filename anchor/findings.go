package anchor

import (
	"crypto"
	"time"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/verdict"
)

// Findings is what the witnesses of one hash show. Code that uses only Time and
// the methods works unchanged with any kind of witness.
type Findings struct {
	Timestamp, Log check.Result
	// Time is the earliest time that a passing witness gives, or zero if none gives one.
	Time time.Time

	statedLogTime *int64 // the document's integrated_time, which a passing entry must have
}

// Results returns one result for each kind of witness, in the order of a report.
func (f Findings) Results() []check.Result { return []check.Result{f.Timestamp, f.Log} }

// MayYetShow reports whether a witness that could not be checked might pass with
// a time that accept allows. One witness can be days later than another, so a
// caller must not fail a document on Time alone while this is true.
func (f Findings) MayYetShow(accept func(time.Time) bool) bool {
	if undecided(f.Log) && (f.statedLogTime == nil || accept(time.Unix(*f.statedLogTime, 0))) {
		return true
	}
	return undecided(f.Timestamp)
}

func undecided(r check.Result) bool {
	return r.Status == check.StatusUnavailable || r.Reason == check.ReasonOffline
}

// Unchecked returns the findings for a hash that is not shown to be in a
// witnessed batch. Its argument is the result of [Inclusion.Check] that did not pass.
func Unchecked(batch check.Result) Findings {
	reason, detail := check.ReasonBatchFailed, "the proof is not shown to be in the batch that was witnessed"
	if batch.Status == check.StatusWaiting {
		reason, detail = check.ReasonBatchPending, "it comes when the batch is anchored"
	}
	return Findings{
		Timestamp: verdict.Because(check.NameTimestamp, reason, detail),
		Log:       verdict.Because(check.NameTransparencyLog, reason, detail),
	}
}

// A SubmitterPolicy judges the key that made a genuine log entry, since anyone
// may log any hash. The entry was made no later than at. To accept the key, the
// policy returns no reason and a phrase that says whose the key is. Otherwise it
// returns the reason and an explanation.
type SubmitterPolicy func(key crypto.PublicKey, at time.Time) (reason check.Reason, detail string)

// AnySubmitter is the policy for a hash that needs only to have existed.
func AnySubmitter(crypto.PublicKey, time.Time) (check.Reason, string) {
	return "", "any key may submit"
}
