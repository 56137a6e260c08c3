package anchor

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"net/url"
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

// errNoAnswer marks whatever went wrong on the log's side, which says nothing about the document.
var errNoAnswer = errors.New("the log entry could not be fetched")

func (v *Verifier) checkLog(ctx context.Context, h digest.Hash, stated *LogEntry, policy SubmitterPolicy) (check.Result, time.Time, error) {
	const name = check.NameTransparencyLog
	not := func(reason check.Reason, detail string) (check.Result, time.Time, error) {
		return verdict.Because(name, reason, detail), time.Time{}, nil
	}
	var r *record
	var err error
	switch {
	case !stated.present():
		return not(check.ReasonNotPresent, "the document names no log entry")
	case stated.Entry != "":
		r, err = v.verifyEntry(h, stated.Entry)
	case v.fetcher == nil:
		return not(check.ReasonOffline, "the log entry is not in the document, and was not fetched because the check ran offline")
	default:
		r, err = v.verifyFetched(ctx, h, stated.UUID)
	}
	if err != nil {
		if why, ok := errors.AsType[*jsonio.Error](err); ok && !errors.Is(err, errNoAnswer) {
			return check.Result{}, time.Time{}, verdict.Of(fmt.Errorf("transparency_log.entry: %w", why))
		}
		return not(explainEntry(err))
	}
	if member := stated.contradiction(r.Record); member != "" {
		return not(check.ReasonEntryMismatch, "the stated "+member+" is not that of the log's entry")
	}
	reason, detail := policy(r.Submitter, r.Time)
	if reason != "" {
		return not(reason, detail)
	}
	return verdict.Pass(name, r.detail+"; "+detail), r.Time, nil
}

func explainEntry(err error) (check.Reason, string) {
	const invalid = "the log entry is not valid: "
	switch {
	case errors.Is(err, rekor.ErrUnknownLog):
		return check.ReasonUnknownLog, "the log entry could not be checked: " + err.Error()
	case errors.Is(err, errNoAnswer):
		return check.ReasonLogUnreachable, err.Error()
	case errors.Is(err, rekor.ErrNotFound):
		return check.ReasonEntryNotFound, "the log has no entry with the stated uuid"
	case errors.Is(err, rekor.ErrOtherHash):
		return check.ReasonWitnessOfOtherHash, invalid + err.Error()
	case errors.Is(err, rekor.ErrOutsideWindow):
		return check.ReasonKeyOutsideWindow, invalid + err.Error()
	default:
		return check.ReasonBadEntry, invalid + err.Error()
	}
}

// contradiction names a member that differs from the verified entry, or returns "".
func (l *LogEntry) contradiction(r *rekor.Record) string {
	switch {
	case !r.HasUUID(l.UUID):
		return "uuid"
	case l.LogIndex != nil && *l.LogIndex != r.Index:
		return "log_index"
	case l.IntegratedTime != nil && *l.IntegratedTime != r.Time.Unix():
		return "integrated_time"
	}
	return ""
}

func (v *Verifier) verifyEntry(h digest.Hash, entry EntryJSON) (*record, error) {
	return v.records.do(h, entry, func() (*record, error) {
		sum := logged(h)
		r, err := rekor.Verify([]byte(entry), crypto.SHA256, sum[:], v.logs)
		if err != nil {
			return nil, err
		}
		log := "a log"
		if u, err := url.Parse(r.Log.URL); err == nil && u.Host != "" {
			log = u.Host
		}
		return &record{r, fmt.Sprintf("%s%s recorded it at %s as entry %d", log, v.logNote, r.Time.Format(time.RFC3339), r.Index)}, nil
	})
}

func (v *Verifier) verifyFetched(ctx context.Context, h digest.Hash, uuid string) (*record, error) {
	// A uuid is hex and an entry is an object, so the two kinds of key never meet.
	key := memoKey(h, uuid)
	if r, ok := v.records.verified.Get(key); ok {
		return r, nil
	}
	entry, err := v.fetcher.fetch(ctx, uuid)
	if err != nil {
		return nil, err
	}
	r, err := v.verifyEntry(h, entry)
	switch {
	case err == nil:
		v.records.verified.Add(key, r)
	case !errors.Is(err, rekor.ErrOtherHash) && !errors.Is(err, rekor.ErrOutsideWindow):
		// The uuid fixes only the body. The rest came from the server, not from the document.
		err = fmt.Errorf("%w: the log's answer is not valid: %w", errNoAnswer, err)
	}
	return r, err
}

// Embed returns w with its log entry inside, fetching that if need be, so that
// it can be verified offline. It verifies nothing, and offline it changes nothing.
func (v *Verifier) Embed(ctx context.Context, w Witnesses) (Witnesses, error) {
	if !w.Log.present() || w.Log.Entry != "" || v.fetcher == nil {
		return w, nil
	}
	entry, err := v.fetcher.fetch(ctx, w.Log.UUID)
	if err != nil {
		return w, err
	}
	log := *w.Log
	log.Entry = entry
	return Witnesses{w.Timestamp, &log}, nil
}
