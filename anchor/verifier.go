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

// A Verifier checks witnesses against one trust, and caches those that it has
// verified. It is safe for concurrent use.
type Verifier struct {
	authorities   *tsa.Verifier
	authorityNote string // suppliedNote or ""
	tokens        *cache[finding]

	logs    []rekor.Log
	logNote string // suppliedNote or ""
	entries *cache[*record]
	fetcher *fetcher // nil when offline
}

// suppliedNote follows the name of a witness that is not a built-in one.
const suppliedNote = " (from the supplied trust file, not built in)"

// NewVerifier returns a verifier of the authorities and logs in t. Unless it is
// offline, it fetches entries that a document lacks with client, or with the
// default client if that is nil.
func NewVerifier(t trust.Trust, offline bool, client *http.Client) *Verifier {
	effective := t.Effective()
	v := &Verifier{
		authorities: tsa.NewVerifier(effective.Authorities),
		tokens:      newCache[finding](),
		logs:        effective.Logs,
		entries:     newCache[*record](),
	}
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

// A finding is the result for one witness, with the time that it gives if it passed.
type finding struct {
	check.Result
	time time.Time
}

// Verify checks the witnesses of h. The error is a malformed [*check.Error];
// every other outcome, a log that is down included, is in the findings.
func (v *Verifier) Verify(ctx context.Context, h digest.Hash, w Witnesses, policy SubmitterPolicy) (Findings, error) {
	stamp := v.checkTimestamp(h, w.Timestamp)
	entry, err := v.checkLog(ctx, h, w.Log, policy)
	if err != nil {
		return Findings{}, err
	}
	stamp.Supplied = v.authorityNote != "" && stamp.Status == check.StatusPass
	entry.Supplied = v.logNote != "" && entry.Status == check.StatusPass
	f := Findings{Timestamp: stamp.Result, Log: entry.Result, Time: stamp.time}
	if f.Time.IsZero() || !entry.time.IsZero() && entry.time.Before(f.Time) {
		f.Time = entry.time
	}
	if w.Log != nil {
		f.statedLogTime = w.Log.IntegratedTime
	}
	return f, nil
}

func (v *Verifier) checkTimestamp(h digest.Hash, t *Timestamp) finding {
	const name = check.NameTimestamp
	if !t.present() {
		return finding{Result: verdict.Because(name, check.ReasonNotPresent, "the document carries no timestamp token")}
	}
	found, err := v.tokens.do(h, t.Token, func() (finding, error) {
		stamp, err := v.authorities.VerifyMessage(t.Token, h[:])
		if err != nil {
			return finding{}, err
		}
		detail := stamp.Authority + v.authorityNote + " timestamped it at " + stamp.Time.Format(time.RFC3339)
		return finding{verdict.Pass(name, detail), stamp.Time}, nil
	})
	if err != nil {
		reason, words := explainToken(err)
		found.Result = verdict.Because(name, reason, words+err.Error())
	}
	return found
}

func explainToken(err error) (reason check.Reason, words string) {
	const undecided, invalid = "the witness's timestamp could not be checked: ", "the witness's timestamp is not valid: "
	switch {
	case errors.Is(err, tsa.ErrUnknownAuthority):
		return check.ReasonUnknownAuthority, undecided
	case errors.Is(err, tsa.ErrUnsupported):
		return check.ReasonUnsupportedWitness, undecided
	case errors.Is(err, tsa.ErrOtherHash):
		return check.ReasonWitnessOfOtherHash, invalid
	case errors.Is(err, tsa.ErrOutsideWindow):
		return check.ReasonKeyOutsideWindow, invalid
	}
	return check.ReasonBadToken, invalid
}
