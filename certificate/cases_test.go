package certificate_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/certtest"
	"github.com/proofkit/proofkit/internal/testenv"
	"github.com/proofkit/proofkit/trust"
)

func TestReferenceCases(t *testing.T) {
	var cases []struct {
		Name    string
		Args    []string
		Verdict []check.Verdict
		Checks  map[check.Name]check.Status
		Proven  map[string]any
	}
	if err := json.Unmarshal(testenv.ReadShared(t, "cases/expected.json"), &cases); err != nil {
		t.Fatal(err)
	}
	trusted, err := trust.Parse(testenv.ReadShared(t, "cases/trust.json"))
	if err != nil {
		t.Fatal(err)
	}
	ran := 0
	for _, c := range cases {
		if !strings.HasPrefix(c.Name, "certificate") {
			continue
		}
		ran++
		t.Run(c.Name, func(t *testing.T) {
			data := testenv.ReadShared(t, "cases/"+c.Name+".json")
			opts := certificate.Options{
				Witnesses: anchor.NewVerifier(trusted, true, nil), Signers: new(certificate.Signers),
			}
			if i := slices.Index(c.Args, "--signer"); i >= 0 {
				opts.Signers, err = certificate.ParseSigners(c.Args[i+1])
				certtest.NoError(t, err)
			}
			_, report := certificate.Verify(t.Context(), data, opts)
			if !slices.Contains(c.Verdict, report.Verdict) {
				t.Errorf("verdict %s (%s), want %v", report.Verdict, report.Detail, c.Verdict)
			}
			for name, want := range c.Checks {
				if got := report.Check(name); got.Status != want {
					t.Errorf("%+v, want %s", got, want)
				}
			}
			for name, want := range c.Proven {
				var got any
				if err := json.Unmarshal(report.Proven.Get(name), &got); err != nil || !cmp.Equal(got, want) {
					t.Errorf("proven %s is %v, want %v", name, got, want)
				}
			}
			named := strings.Contains(report.Detail, "--data-binary")
			if named != (c.Name == "certificate-newlines-stripped") {
				t.Errorf("detail: %s", report.Detail)
			}
		})
	}
	if ran == 0 {
		t.Fatal("no certificate cases")
	}
}

func TestReferenceCertificatePassesAllFiveChecks(t *testing.T) {
	_, report := certificate.Verify(t.Context(), testenv.ReadShared(t, "cases/certificate.json"), certificate.Options{
		ServedRows: bytes.NewReader(testenv.ReadShared(t, "cases/served-rows.jsonl")),
		Transcript: bytes.NewReader(testenv.ReadShared(t, "cases/transcript.txt")),
	})
	if got := statuses(report); got != "pass pass pass pass pass" {
		t.Errorf("%s: %s", got, report.Detail)
	}
}

func statuses(report *check.Report) string {
	var words []string
	for _, c := range report.Checks {
		words = append(words, string(c.Status))
	}
	return strings.Join(words, " ")
}
