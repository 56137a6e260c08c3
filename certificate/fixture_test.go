package certificate_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/gowebpki/jcs"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/signature"
)

const rows, transcript = "one\ntwo\n", "said\n"

var plainBody = fmt.Sprintf(`{
  "run_id": "r", "harness": "h", "model": "m", "window": "w", "arms": ["a", "b"], "valid": true, "invalid_reasons": ["none"],
  "arm_deltas": [{"arm": "b", "baseline": "a", "metric": "sharpe", "n": 62, "delta": -0.41, "low": -0.7, "high": -0.12}],
  "positive_control": {"name": "leak", "detected": true, "score": 0.93},
  "date_probe": {"trials": 20, "recovered": 1},
  "audit_findings": [{"rule": "figure", "quote": "4.75", "step": 31}],
  "files": {"served_rows": {"sha256": "%x", "bytes": 8}, "transcript": {"sha256": "%x", "bytes": 5}}
}`, sha256.Sum256([]byte(rows)), sha256.Sum256([]byte(transcript)))

func key(seed byte) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))
}

// byHand signs any text as a body, and any further members of the receipt. It
// shares no code with Sign, and takes RFC 8785 from another library.
func byHand(t testing.TB, body, moreReceipt string) string {
	t.Helper()
	sum := sha256.Sum256([]byte(body))
	receipt := fmt.Sprintf(`{"public_key": "%s", "issued_at": "2026-10-01T12:00:00Z", "body_digest": "sha256:%x"%s}`,
		signature.PublicKey(key(1).Public().(ed25519.PublicKey)), sum, moreReceipt)
	canonical, err := jcs.Transform([]byte(receipt))
	must(t, err)
	sig := signature.Signature(ed25519.Sign(key(1), append([]byte("proofkit certificate/1\n"), canonical...)))
	return fmt.Sprintf(`{"spec_version": "certificate/1", "body": %s, "body_digest": "sha256:%x", "receipt": %s, "signature": "%s"}`, body, sum, receipt, sig)
}

// verify also holds each report against what is promised of all of them.
func verify(t testing.TB, data string, opts certificate.Options) (*certificate.Certificate, *check.Report) {
	t.Helper()
	c, report := certificate.Verify(t.Context(), []byte(data), opts)
	verified := report.Verdict == check.VerdictVerified
	if verified != (c != nil) || verified != (len(report.Proven) == 3) || !verified && (report.Proven != nil || report.Detail == "") || len(report.Detail) > 600 {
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

func testdata(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	must(t, err)
	return data
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func wantRefusal(t testing.TB, report *check.Report, class, words string) {
	t.Helper()
	if report.Err() == nil || report.FailureClass != class || !strings.Contains(report.Detail, words) {
		t.Errorf("%s, class %q: %s\nwant class %q and %q", report.Verdict, report.FailureClass, report.Detail, class, words)
	}
}
