package anchor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/verdict"
	"github.com/proofkit/proofkit/rekor"
)

// A record is a verified entry, with the sentence that reports it.
type record struct {
	*rekor.Record
	detail string
}

// logFinding returns the finding of a log check that did not pass.
func logFinding(reason check.Reason, detail string) finding {
	return finding{Result: verdict.Because(check.NameTransparencyLog, reason, detail)}
}

// checkLog returns an error only for a malformed entry in the document.
func (v *Verifier) checkLog(ctx context.Context, h digest.Hash, l *LogEntry, policy SubmitterPolicy) (finding, error) {
	switch {
	case !l.present():
		return logFinding(check.ReasonNotPresent, "the document names no log entry"), nil
	case l.Entry == nil && v.fetcher == nil:
		const detail = "the log entry is not in the document, and was not fetched because the check ran offline"
		return logFinding(check.ReasonOffline, detail), nil
	case l.Entry == nil:
		return v.checkFetched(ctx, h, l, policy), nil
	}
	r, err := v.verifyEntry(h, l.Entry)
	if why, ok := errors.AsType[*jsonio.Error](err); ok {
		return finding{}, verdict.Of(fmt.Errorf("transparency_log.entry: %w", why))
	}
	if err != nil {
		return explainEntry(err), nil
	}
	return l.compare(r, policy), nil
}

func (v *Verifier) verifyEntry(h digest.Hash, entry []byte) (*record, error) {
	return v.entries.do(h, entry, func() (*record, error) {
		r, err := rekor.VerifyMessage(entry, []byte(h.String()), v.logs)
		if err != nil {
			return nil, err
		}
		log, when := "a log", ""
		if u, err := url.Parse(r.Log.URL); err == nil && u.Host != "" {
			log = u.Host
		}
		if !r.Time.IsZero() {
			when = " at " + r.Time.Format(time.RFC3339)
		}
		return &record{r, fmt.Sprintf("%s%s recorded it%s as entry %d", log, v.logNote, when, r.Index)}, nil
	})
}

func explainEntry(err error) finding {
	const undecided, invalid = "the log entry could not be checked: ", "the log entry is not valid: "
	switch {
	case errors.Is(err, rekor.ErrUnknownLog):
		return logFinding(check.ReasonUnknownLog, undecided+err.Error())
	case errors.Is(err, rekor.ErrUnsupported):
		return logFinding(check.ReasonUnsupportedWitness, undecided+err.Error())
	case errors.Is(err, rekor.ErrOtherHash):
		return logFinding(check.ReasonWitnessOfOtherHash, invalid+err.Error())
	case errors.Is(err, rekor.ErrOutsideWindow):
		return logFinding(check.ReasonKeyOutsideWindow, invalid+err.Error())
	}
	return logFinding(check.ReasonBadEntry, invalid+err.Error())
}

// compare checks what the document states, and the submitter, against a verified entry.
func (l *LogEntry) compare(r *record, policy SubmitterPolicy) finding {
	const changed = "what the document says of the public log was changed: the stated "
	const differs = " is not that of the log's entry"
	switch {
	case !r.HasUUID(l.UUID):
		return logFinding(check.ReasonEntryMismatch, changed+"uuid"+differs)
	case l.LogIndex != nil && *l.LogIndex != r.Index:
		return logFinding(check.ReasonEntryMismatch, changed+"log_index"+differs)
	case l.IntegratedTime != nil && !r.Time.IsZero() && *l.IntegratedTime != r.Time.Unix():
		return logFinding(check.ReasonEntryMismatch, changed+"integrated_time"+differs)
	}
	at := r.Time
	if at.IsZero() {
		at = time.Now()
	}
	reason, detail := policy(r.Submitter, at)
	if reason != "" {
		return logFinding(reason, detail)
	}
	return finding{verdict.Pass(check.NameTransparencyLog, r.detail+"; "+detail), r.Time}
}

// checkFetched asks each log for the entry, until an answer passes or fails.
func (v *Verifier) checkFetched(ctx context.Context, h digest.Hash, l *LogEntry, policy SubmitterPolicy) finding {
	// A uuid is hex and an entry is an object, so the two kinds of key never collide.
	key := cacheKey(h, []byte(l.UUID))
	if r, ok := v.entries.verified.Get(key); ok {
		if found := v.judgeAnswer(l, r, nil, policy); found.Reason != check.ReasonLogUnreachable {
			return found
		}
	}
	best := explainEntry(errNoLogURL)
	for i, log := range v.fetcher.logs {
		var found finding
		entry, err := v.fetcher.fetch(ctx, log, l.UUID)
		switch {
		case errors.Is(err, rekor.ErrNotFound):
			found = logFinding(check.ReasonEntryNotFound, notFetched+": the log answered 404, which proves nothing")
		case err != nil:
			found = logFinding(check.ReasonLogUnreachable, err.Error())
		default:
			r, err := v.verifyEntry(h, entry)
			if err == nil {
				v.entries.verified.Add(key, r)
			}
			found = v.judgeAnswer(l, r, err, policy)
		}
		if found.Status != check.StatusUnavailable {
			return found
		}
		if i == 0 || best.Reason == check.ReasonEntryNotFound { // any other cause says more than a 404
			best = found
		}
	}
	return best
}

// judgeAnswer returns the finding for a fetched entry, given the outcome of verifying it.
//
// The document's uuid fixes only the entry's body. The rest came from a server,
// so it fails the document only if the log signed it, and it is the very entry
// that the uuid names: anyone can log a copy of the body again, at a later time.
func (v *Verifier) judgeAnswer(l *LogEntry, r *record, err error, policy SubmitterPolicy) finding {
	var found finding
	named := len(v.logs) == 1
	if err != nil {
		found = explainEntry(err)
	} else {
		found = l.compare(r, policy)
		if r.TreeID != "" { // one log can have several trees, and a short uuid names none
			named = len(l.UUID) > 2*len(r.LeafHash) && strings.HasPrefix(l.UUID, r.TreeID)
		}
	}
	switch {
	case found.Status != check.StatusFail, found.Reason == check.ReasonWitnessOfOtherHash:
		return found
	case found.Reason == check.ReasonBadEntry:
		return logFinding(check.ReasonLogUnreachable, notFetched+": the log's answer is not valid: "+err.Error())
	case !named:
		return logFinding(check.ReasonLogUnreachable,
			notFetched+": the log's answer may be a copy of the entry in another tree, and "+found.Detail)
	}
	return found
}

// Embed returns w with its log entry inside, fetching that if need be, so that
// it can be verified offline. It verifies nothing, and offline it changes nothing.
func (v *Verifier) Embed(ctx context.Context, w Witnesses) (Witnesses, error) {
	if !w.Log.present() || w.Log.Entry != nil || v.fetcher == nil {
		return w, nil
	}
	var failures []error
	for _, log := range v.fetcher.logs {
		entry, err := v.fetcher.fetch(ctx, log, w.Log.UUID)
		if err == nil {
			embedded := *w.Log
			embedded.Entry = entry
			w.Log = &embedded
			return w, nil
		}
		failures = append(failures, err)
	}
	return w, cmp.Or(append(failures, errNoLogURL)...)
}
