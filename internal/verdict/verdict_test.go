package verdict

import (
	"errors"
	"fmt"
	"testing"

	"github.com/proofkit/proofkit/check"
)

func TestDecide(t *testing.T) {
	var (
		signed   = Pass(check.NameSignature, "")
		stamped  = Pass(check.NameTimestamp, "")
		logged   = Pass(check.NameTransparencyLog, "")
		skipped  = Because(check.NameTransparencyLog, check.ReasonOffline, "offline")
		waiting  = Because(check.NameBatchAnchor, check.ReasonBatchPending, "pending")
		unknown  = Because(check.NameSignature, check.ReasonUnknownKey, "unknown")
		failed   = Because(check.NameChainHash, check.ReasonChainMismatch, "chain")
		failedTo = Because(check.NameExchange, check.ReasonBodyMismatch, "body")
	)
	for name, test := range map[string]struct {
		checks    []check.Result
		witnesses int
		verdict   check.Verdict
		reason    check.Reason
	}{
		"one witness":           {[]check.Result{signed, stamped, skipped}, 1, check.VerdictVerified, ""},
		"two witnesses":         {[]check.Result{signed, stamped, logged}, 2, check.VerdictVerified, ""},
		"none asked for":        {[]check.Result{signed}, 0, check.VerdictVerified, ""},
		"the signer is no help": {[]check.Result{signed}, 1, check.VerdictIncomplete, check.ReasonTooFewWitnesses},
		"nor is a skipped one": {[]check.Result{stamped, skipped}, 2,
			check.VerdictIncomplete, check.ReasonTooFewWitnesses},
		"waiting, not too few": {[]check.Result{signed, waiting}, 1, check.VerdictWaiting, check.ReasonBatchPending},
		"unavailable beats wait": {[]check.Result{waiting, unknown, waiting}, 1,
			check.VerdictIncomplete, check.ReasonUnknownKey},
		"the first failure wins": {[]check.Result{unknown, failed, failedTo, waiting, stamped}, 1,
			check.VerdictFailed, check.ReasonChainMismatch},
		"an unknown status fails": {[]check.Result{{Status: "fine"}, stamped}, 1, check.VerdictFailed, ""},
		"no checks":               {nil, 0, check.VerdictMalformed, check.ReasonUnreadable},
	} {
		r := check.Report{
			Reason:  "stale",
			Checks:  test.checks,
			Proven:  check.Fields{{Name: "a"}},
			Claimed: check.Fields{{Name: "b"}},
		}
		Decide(&r, test.witnesses)
		want := `{"a":null} {"b":null}`
		if test.verdict != check.VerdictVerified {
			want = `{} {"a":null,"b":null}`
		}
		proven, _ := r.Proven.MarshalJSON()
		claimed, _ := r.Claimed.MarshalJSON()
		got := fmt.Sprintf("%s %s", proven, claimed)
		if r.Verdict != test.verdict || r.Reason != test.reason || got != want || (r.Detail == "") != (r.Reason == "") {
			t.Errorf("%s: %s, %q, %q, %s", name, r.Verdict, r.Reason, r.Detail, got)
		}
	}
}

func TestRefused(t *testing.T) {
	for err, want := range map[error]string{
		errors.New("no such file"):                                    "malformed unreadable no such file",
		fmt.Errorf("x: %w", Malformedf(check.ReasonTooDeep, "%d", 9)): "malformed too_deep 9",
		Incompletef(check.ReasonIssuerUnreachable, "z"):               "incomplete issuer_unreachable z",
	} {
		r := Refused(check.KindCertificate, err)
		if fmt.Sprint(r.Verdict, " ", r.Reason, " ", r.Detail) != want || r.Kind != check.KindCertificate {
			t.Errorf("got %+v, want %s", r, want)
		}
	}
}
