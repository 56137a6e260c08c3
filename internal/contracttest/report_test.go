package contracttest

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/internal/testenv"
)

func sampleCertificate() []byte {
	return must(os.ReadFile(inRepo("certificate/testdata/certificate.json")))
}

func editedCertificate() []byte {
	return bytes.Replace(sampleCertificate(), []byte(`"run_id"`), []byte(`"extra": 1, "run_id"`), 1)
}

func TestReferenceCases(t *testing.T) {
	var cases []struct {
		Name    string
		Args    []string
		Verdict []check.Verdict
	}
	if err := json.Unmarshal(testenv.ReadShared(t, "cases/expected.json"), &cases); err != nil || len(cases) == 0 {
		t.Fatalf("%d cases: %v", len(cases), err)
	}
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			f := folder{t, testenv.Shared(t, "cases")}
			lines := f.verify("proofkit", append([]string{"--offline"}, c.Args...)...)
			if len(lines) != 1 || !slices.Contains(c.Verdict, lines[0].Verdict) {
				t.Errorf("%d reports, the first %s; want one of %v", len(lines), lines[0].Verdict, c.Verdict)
			}
			// To this command a proof is one more way to be malformed.
			f.offline("certverify", c.Args[len(c.Args)-1])
		})
	}
}

func TestReferenceRunFiles(t *testing.T) {
	var cases []struct {
		Name    string
		Args    []string
		Verdict []check.Verdict
		Checks  map[check.Name]check.Status
		Runs    []map[string]any
	}
	if err := json.Unmarshal(testenv.ReadShared(t, "run-cases/expected.json"), &cases); err != nil || len(cases) == 0 {
		t.Fatalf("%d cases: %v", len(cases), err)
	}
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			dir := folder{t, testenv.Shared(t, "run-cases")}
			lines := dir.verify("proofkit", append([]string{"--offline"}, c.Args...)...)
			if len(lines) != 1 || lines[0].Kind != check.KindRuns || !slices.Contains(c.Verdict, lines[0].Verdict) {
				t.Fatalf("%d reports, the first %s; want one of %v", len(lines), lines[0].text, c.Verdict)
			}
			for name, want := range c.Checks {
				if got := lines[0].Check(name); got.Status != want {
					t.Errorf("got %+v, want %s", got, want)
				}
			}
			var got struct{ Runs []map[string]any }
			must(0, json.Unmarshal(lines[0].text, &got))
			for _, want := range c.Runs {
				i := slices.IndexFunc(got.Runs, func(run map[string]any) bool { return run["run"] == want["run"] })
				for member, value := range want {
					if i < 0 || got.Runs[i][member] != value {
						t.Errorf("want a run with %s=%v in %v", member, value, got.Runs)
					}
				}
			}
		})
	}
}

// The conformance vectors have faults that no other test here makes.
func TestConformanceVectors(t *testing.T) {
	f := folder{t, inRepo("vectors/suite")}
	var verdicts []string
	for _, l := range f.verify("proofkit", "--offline", "--trust", "trust/pinned.json", "files") {
		verdicts = append(verdicts, string(l.Verdict))
	}
	f.expect(f.verify("proofkit", "--offline", "--trust", "trust/pinned.json", "--allow-withheld",
		"--expect", "issuer=issuer.test", "files/run-step-withheld.zip"),
		"verified checks=7 shown:skipped")
	sameSet(t, "verdicts", constants()["verdict"], verdicts)
}

func TestEachVersionAndVerdict(t *testing.T) {
	w := prooftest.NewWorld()
	for _, version := range prooftest.Versions {
		t.Run("version "+version, func(t *testing.T) {
			var documents [][]byte
			var wants []string
			add := func(want string, doc prooftest.Doc) {
				documents, wants = append(documents, doc.JSON()), append(wants, want)
			}
			for _, shape := range w.Shapes(version) {
				add("verified", shape.Doc)
			}
			owner := w.Proof(version)
			add("failed chain_mismatch", owner.With("hashes.chain", "sha256:"+digest.Sum(nil).String()))
			add("failed body_mismatch checks=7", prooftest.Envelope(owner, `{"price": 0}`))
			add("incomplete unsigned", owner.Without("arkforge_signature"))
			add("malformed invalid_member", owner.With("hashes.chain", 1))
			if strings.HasPrefix(version, "3.") {
				add("waiting batch_pending", w.Seal(version, prooftest.Fields()))
				add("failed timestamp:skipped:batch_failed", owner.With("batch_anchor.leaf_index", 0))
			} else {
				add("incomplete too_few_witnesses", w.Seal(version, prooftest.Fields()))
			}
			f := newFolder(t, w)
			f.expect(f.offline("proofkit", f.write("all.jsonl", bytes.Join(documents, []byte("\n")))), wants...)

			f.write("owner.json", owner.JSON())
			f.expect(f.offline("proofkit", "owner.json", "--response", f.write("body", []byte(prooftest.Response))),
				"verified exchange:pass")
			f.expect(f.verify("proofkit", "--offline", "owner.json"), "incomplete unknown_key timestamp:unavailable")
		})
	}
}

func TestEveryFieldOfAProof(t *testing.T) {
	w := prooftest.NewWorld()
	f := newFolder(t, w)
	full := w.ProofOf("3.1", prooftest.Fields().With("receipt_content_hash", digest.Sum(nil).String())).
		Merged(prooftest.Doc{
			"request_data": json.RawMessage(prooftest.Request), "response_data": json.RawMessage(prooftest.Response),
			"disputed": true, "dispute_id": "d1", "integrity_verified": true,
		}).With("parties.agent_version", "1")
	longReceipt := filepath.Join(testenv.Root(), "vectors", "suite", "files", "cert-receipt-member-added.json")
	lines := f.offline("proofkit", "--signer", "any", f.write("proof.json", full.JSON()),
		f.write("certificate.json", sampleCertificate()), longReceipt)
	f.expect(lines, "verified", "verified", "failed")

	var proven, claimed []string
	for _, l := range lines {
		report := prooftest.ParseDoc(l.text)
		proven, claimed = append(proven, keys(report["proven"].(prooftest.Doc))...),
			append(claimed, keys(report["claimed"].(prooftest.Doc))...)
	}
	defs := readOutline(t).Defs
	sameSet(t, "proven", keys(defs["signed_fields"].Properties), proven)
	// The failed certificate only claims what the verified one proves.
	claimed = slices.DeleteFunc(claimed, func(name string) bool { return slices.Contains(proven, name) })
	sameSet(t, "claimed", keys(defs["remarks"].Properties), claimed)
}

func TestDuplicates(t *testing.T) {
	w := prooftest.NewWorld()
	f, owner := newFolder(t, w), w.Proof("3.1")
	lines := f.offline("proofkit", f.write("owner.json", owner.JSON()),
		f.write("public.json", prooftest.Public(owner).JSON()))
	f.expect(lines, "verified", "verified")
	if lines[0].Duplicate || !lines[1].Duplicate {
		t.Errorf("want only the second marked as a duplicate:\n%s%s", lines[0].text, lines[1].text)
	}
}

func TestUnreadableInputs(t *testing.T) {
	w := prooftest.NewWorld()
	f, owner := newFolder(t, w), w.Proof("3.1")
	for _, c := range []struct{ file, want string }{
		{"missing.json", "unreadable"},
		{"prf_offline", "unreadable"},
		{f.write("empty.json", nil), "not_json"},
		{f.write("page.json", []byte("<html>")), "not_json"},
		{f.write("binary.json", []byte("\x80\x00\x1b")), "not_json"},
		{f.write("error.json", []byte(`{"error": {"message": "no"}}`)), "not_a_proof"},
		{f.write("twice.json", owner.Twice("seller", "x")), "duplicate_member"},
		{f.write("future.json", owner.With("spec_version", "9.0").JSON()), "unsupported_version"},
		{f.write("large.json", owner.With("note", strings.Repeat("x", certificate.MaxSize)).JSON()), "too_large"},
		{f.write("deep.json", owner.With("note",
			json.RawMessage(strings.Repeat("[", 99)+strings.Repeat("]", 99))).JSON()), "too_deep"},
	} {
		f.expect(f.offline("proofkit", c.file), "malformed "+c.want)
		f.expect(f.offline("certverify", c.file), "malformed")
	}
	f.expect(f.offline("proofkit", f.write("owner.json", owner.JSON()), "--disclose", "page.json"),
		"malformed invalid_disclosure")
}

func TestProofsThatCannotBeFetched(t *testing.T) {
	w := prooftest.NewWorld()
	other := w.Proof("3.1").JSON()
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/v1/proof/prf_swapped":
			_, _ = rw.Write(other)
		case "/v1/proof/prf_down":
			rw.WriteHeader(http.StatusServiceUnavailable)
		default:
			http.NotFound(rw, r)
		}
	}))
	defer server.Close()
	f, trusted := newFolder(t, w), w.Trust()
	trusted.Issuers[0].URL = server.URL
	f.write("trust.json", must(json.Marshal(trusted)))
	for id, want := range map[string]string{
		"prf_none": "malformed proof_not_found", "prf_swapped": "malformed wrong_proof",
		"prf_down": "incomplete issuer_unreachable checks=0",
	} {
		f.expect(f.verify("proofkit", "--trust", "trust.json", id), want)
	}
}

func TestCertificates(t *testing.T) {
	w := prooftest.NewWorld()
	f := newFolder(t, w)
	plain, edited := f.write("plain.json", sampleCertificate()), f.write("edited.json", editedCertificate())
	borrowed := f.write("borrowed.json", slices.Concat(bytes.TrimSuffix(w.Witnesses(digest.Sum(nil)).JSON(),
		[]byte("}")), []byte(","), sampleCertificate()[1:]))
	rows, transcript := inRepo("certificate/testdata/served-rows.jsonl"), inRepo("certificate/testdata/transcript.txt")

	f.expect(f.offline("certverify", plain), "verified checks=5 served_rows:skipped")
	f.expect(f.offline("certverify", plain, "--served-rows", rows, "--transcript", transcript),
		"verified served_rows:pass transcript:pass")
	f.expect(f.offline("certverify", plain, "--served-rows", transcript), "failed file_mismatch")
	f.expect(f.offline("certverify", plain, "--transcript", rows), "failed file_mismatch")
	f.expect(f.offline("certverify", edited), "failed digest_mismatch")
	f.expect(f.offline("certverify", borrowed), "failed witness_of_other_hash checks=7")
	f.expect(f.offline("proofkit", plain, edited, borrowed), "incomplete signer_not_named checks=6",
		"failed digest_mismatch", "failed checks=8")
}

func TestInvalidReportsAreRefused(t *testing.T) {
	w := prooftest.NewWorld()
	f, owner := newFolder(t, w), w.Proof("3.1")
	lines := f.offline("proofkit",
		f.write("verified.json", owner.JSON()),
		f.write("failed.json", owner.With("seller", "other.example").JSON()),
		f.write("waiting.json", w.Seal("3.1", prooftest.Fields()).JSON()),
		f.write("incomplete.json", owner.Without("arkforge_signature").JSON()),
		f.write("malformed.json", nil))
	f.expect(lines, "verified", "failed disclosure:fail", "waiting", "incomplete", "malformed")
	read := func(i int) prooftest.Doc { return prooftest.ParseDoc(lines[i].text) }
	verified, failed, waiting, incomplete, malformed := read(0), read(1), read(2), read(3), read(4)
	withCheck := func(report prooftest.Doc, i int, changes prooftest.Doc) prooftest.Doc {
		checks := slices.Clone(report["checks"].([]any))
		checks[i] = prooftest.Doc(checks[i].(map[string]any)).Merged(changes)
		return report.With("checks", checks)
	}
	err := validateReport(withCheck(failed, 1, prooftest.Doc{"reason": "data_mismatch"}).With("reason",
		"data_mismatch").JSON())
	if err != nil {
		t.Fatalf("an edit that keeps to the contract is refused: %v", err)
	}

	invalid := map[string]prooftest.Doc{
		"an unknown reason":                   failed.With("reason", "looks_odd"),
		"an unknown reason in a check":        withCheck(failed, 1, prooftest.Doc{"reason": "looks_odd"}),
		"an unknown verdict":                  failed.With("verdict", "fine"),
		"an unknown status":                   withCheck(incomplete, 0, prooftest.Doc{"status": "fine"}),
		"an unknown member":                   verified.With("score", 1),
		"an unknown member of a check":        withCheck(verified, 0, prooftest.Doc{"score": 1}),
		"the reason of another verdict":       incomplete.With("reason", "bad_signature"),
		"the reason of another status":        withCheck(failed, 1, prooftest.Doc{"reason": "offline"}),
		"a reason on a pass":                  withCheck(verified, 0, prooftest.Doc{"reason": "not_present"}),
		"a reason beside verified":            verified.With("reason", "offline"),
		"proven beside failed":                failed.With("proven", verified["proven"]),
		"proven beside waiting":               waiting.With("proven", verified["proven"]),
		"proven beside incomplete":            incomplete.With("proven", verified["proven"]),
		"a remark among the proven":           verified.With("proven.transaction_success", true),
		"verified with a check that failed":   verified.With("checks", failed["checks"]),
		"verified with a check that waits":    verified.With("checks", waiting["checks"]),
		"incomplete with a check that failed": incomplete.With("checks", failed["checks"]),
		"failed with no check that failed":    failed.With("checks", verified["checks"]),
		"waiting with no check that waits":    waiting.With("checks", verified["checks"]),
		"incomplete with no checks":           incomplete.Without("checks"),
		"malformed with checks": malformed.Merged(prooftest.Doc{
			"checks":     verified["checks"],
			"chain_hash": verified["chain_hash"],
		}),
		"malformed with no reason":             malformed.Without("reason"),
		"malformed with no detail":             malformed.Without("detail"),
		"a check dropped":                      verified.With("checks", verified["checks"].([]any)[:5]),
		"a check out of place":                 withCheck(verified, 0, prooftest.Doc{"name": "signature"}),
		"a signature that is independent":      withCheck(verified, 2, prooftest.Doc{"independent": true}),
		"a duplicate that failed":              failed.With("duplicate", true),
		"a failure class on a proof":           failed.With("failure_class", "signature"),
		"a time that is not in RFC 3339 style": verified.With("witnessed_at", "yesterday"),
	}
	for _, member := range []string{"kind", "verdict", "chain_hash", "checks", "proven", "claimed"} {
		invalid["no "+member] = verified.Without(member)
	}
	for name, report := range invalid {
		if validateReport(report.JSON()) == nil {
			t.Errorf("a report with %s fits the schema", name)
		}
	}
}
