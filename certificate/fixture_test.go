package certificate_test

import (
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/gowebpki/jcs"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/certtest"
	"github.com/proofkit/proofkit/signature"
)

const rows, transcript = "one\ntwo\n", "said\n"

var plainBody = fmt.Sprintf(`{
  "run_id": "r", "harness": "h", "model": "m", "window": "w", "arms": ["a", "b"], "valid": true,
  "invalid_reasons": ["none"],
  "arm_deltas": [{"arm": "b", "baseline": "a", "metric": "sharpe", "n": 62, "delta": -0.41, "low": -0.7, "high": -0.12}],
  "positive_control": {"name": "leak", "detected": true, "score": 0.93},
  "date_probe": {"trials": 20, "recovered": 1},
  "audit_findings": [{"rule": "figure", "quote": "4.75", "step": 31}],
  "files": {"served_rows": {"sha256": "%x", "bytes": 8}, "transcript": {"sha256": "%x", "bytes": 5}}
}`, sha256.Sum256([]byte(rows)), sha256.Sum256([]byte(transcript)))

// signRaw signs any text as a body, with any extra members in the receipt. It
// shares no code with Sign, and takes RFC 8785 from another library.
func signRaw(t testing.TB, body, moreReceipt string) string {
	t.Helper()
	sum := sha256.Sum256([]byte(body))
	receipt := fmt.Sprintf(`{"public_key": "%s", "issued_at": "2026-10-01T12:00:00Z", "body_digest": "sha256:%x"%s}`,
		signature.PublicKey(certtest.Key(1).Public().(ed25519.PublicKey)), sum, moreReceipt)
	canonical, err := jcs.Transform([]byte(receipt))
	certtest.NoError(t, err)
	sig := signature.Signature(ed25519.Sign(certtest.Key(1), append([]byte("proofkit certificate/1\n"), canonical...)))
	return fmt.Sprintf(`{"spec_version": "certificate/1", "body": %s, "body_digest": "sha256:%x", `+
		`"receipt": %s, "signature": "%s"}`, body, sum, receipt, sig)
}

// verify calls Verify, and checks the invariants of every report.
func verify(t testing.TB, data string, opts certificate.Options) (*certificate.Certificate, *check.Report) {
	t.Helper()
	c, report := certificate.Verify(t.Context(), []byte(data), opts)
	verified := report.Verdict == check.VerdictVerified
	if verified != (c != nil) || verified != (len(report.Proven) == 3) ||
		!verified && (report.Proven != nil || report.Detail == "") || len(report.Detail) > 600 {
		t.Fatalf("certificate %v with report %+v", c, report)
	}
	return c, report
}

func replace(t testing.TB, text, old, with string) string {
	t.Helper()
	if !strings.Contains(text, old) {
		t.Fatalf("no %q to replace", old)
	}
	return strings.Replace(text, old, with, 1)
}

func wantRefusal(t testing.TB, report *check.Report, class, words string) {
	t.Helper()
	if report.Err() == nil || report.FailureClass != class || !strings.Contains(report.Detail, words) {
		t.Errorf("%s, class %q: %s\nwant class %q and %q", report.Verdict, report.FailureClass, report.Detail, class, words)
	}
}
