package anchor

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/verdict"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/trust"
	"github.com/proofkit/proofkit/tsa"
)

// A Verifier checks witnesses against one trust. It is safe for concurrent use.
type Verifier struct {
	authorities            *tsa.Verifier
	logs                   []rekor.Log
	authorityNote, logNote string
	fetcher                *fetcher // nil when offline
	stamps                 *memo[[]byte, stamp]
	records                *memo[EntryJSON, *record]
}

// suppliedNote follows the name of a witness that is not a built-in one.
const suppliedNote = " (from the supplied trust file, not built in)"

// NewVerifier returns a verifier of the authorities and logs in t. Unless it is
// offline, it fetches entries that a document lacks with client, or with the
// default client if that is nil.
func NewVerifier(t trust.Trust, offline bool, client *http.Client) *Verifier {
	effective := t.Effective()
	v := &Verifier{authorities: tsa.NewVerifier(effective.Authorities), logs: effective.Logs, stamps: newMemo[[]byte, stamp](), records: newMemo[EntryJSON, *record]()}
	if t.Authorities != nil {
		v.authorityNote = suppliedNote
	}
	if t.Logs != nil {
		v.logNote = suppliedNote
	}
	if !offline {
		v.fetcher = newFetcher(v.logs, client)
	}
	return v
}

// Verify checks the witnesses of h. The error is a malformed [*check.Error];
// every other outcome, a log that is down included, is in the findings.
func (v *Verifier) Verify(ctx context.Context, h digest.Hash, w Witnesses, policy SubmitterPolicy) (f Findings, err error) {
	var loggedAt time.Time
	f.Timestamp, f.Time = v.checkTimestamp(h, w.Timestamp)
	if f.Log, loggedAt, err = v.checkLog(ctx, h, w.Log, policy); err != nil {
		return Findings{}, err
	}
	f.Timestamp.Supplied = v.authorityNote != "" && f.Timestamp.Status == check.StatusPass
	f.Log.Supplied = v.logNote != "" && f.Log.Status == check.StatusPass
	if w.Log != nil {
		f.statedLogTime = w.Log.IntegratedTime
	}
	if f.Time.IsZero() || !loggedAt.IsZero() && loggedAt.Before(f.Time) {
		f.Time = loggedAt
	}
	return f, nil
}

// A stamp is a verified token, with the sentence that reports it.
type stamp struct {
	time   time.Time
	detail string
}

func (v *Verifier) checkTimestamp(h digest.Hash, t *Timestamp) (check.Result, time.Time) {
	const name = check.NameTimestamp
	if !t.present() {
		return verdict.Because(name, check.ReasonNotPresent, "the document carries no timestamp token"), time.Time{}
	}
	s, err := v.stamps.do(h, t.Token, func() (stamp, error) {
		s, err := v.authorities.VerifyMessage(t.Token, h[:])
		if err != nil {
			return stamp{}, err
		}
		return stamp{s.Time, s.Authority + v.authorityNote + " timestamped it at " + s.Time.Format(time.RFC3339)}, nil
	})
	reason := check.ReasonBadToken
	switch {
	case err == nil:
		return verdict.Pass(name, s.detail), s.time
	case errors.Is(err, tsa.ErrUnknownAuthority):
		return verdict.Because(name, check.ReasonUnknownAuthority, "the timestamp token could not be checked: "+err.Error()), time.Time{}
	case errors.Is(err, tsa.ErrUnsupported):
		return verdict.Because(name, check.ReasonUnsupportedWitness, "the timestamp token could not be checked: "+err.Error()), time.Time{}
	case errors.Is(err, tsa.ErrOtherHash):
		reason = check.ReasonWitnessOfOtherHash
	case errors.Is(err, tsa.ErrOutsideWindow):
		reason = check.ReasonKeyOutsideWindow
	}
	return verdict.Because(name, reason, "the timestamp token is not valid: "+err.Error()), time.Time{}
}
