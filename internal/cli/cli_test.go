package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/fatih/color"
	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/verdict"
)

func init() { color.NoColor = true }

func TestRun(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for want, test := range map[string]struct {
		ctx context.Context
		err error
	}{
		"0 ":                          {t.Context(), Exit(check.VerdictVerified)},
		"3 ":                          {t.Context(), Exit(check.VerdictWaiting)},
		"7 tool: why\n":               {t.Context(), &ExitError{7, errors.New("why")}},
		"1 tool: x: failed: why\n":    {t.Context(), fmt.Errorf("x: %w", &check.Error{Verdict: check.VerdictFailed, Detail: "why"})},
		"2 tool: a\\nVERIFIED\\x1b\n": {t.Context(), errors.New("a\nVERIFIED\x1b")},
		"130 tool: interrupted\n":     {ended, context.Canceled},
	} {
		var stderr strings.Builder
		root := &cobra.Command{Use: "tool", RunE: func(*cobra.Command, []string) error { return test.err }}
		root.SetArgs([]string{})
		root.SetErr(&stderr)
		if code := Run(test.ctx, root); fmt.Sprint(code, " ", stderr.String()) != want {
			t.Errorf("got %d %q, want %q", code, stderr.String(), want)
		}
	}
}

func render(t *testing.T, r check.Report) string {
	var out strings.Builder
	if err := errors.Join(WriteText(&out, &r), WriteJSON(&out, &r)); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTextSaysWhatIsNotProven(t *testing.T) {
	field := func(name, value string) check.Field { return check.Field{Name: name, Value: []byte(value)} }
	identity, hash := field("agent_identity", `"did:x"`), field("response_hash", `"00"`)
	notes := []string{"No field is proven", "does not prove which request", "only what the caller stated", "issuer's own statement", "cut short"}
	for want, proven := range map[string]check.Fields{
		notes[0]: nil,
		notes[1]: {field("agent_identity", "null")},
		notes[2]: {hash, identity, field("agent_identity_verified", "null")},
		notes[3]: {hash, identity, field("agent_identity_verified", "true")},
		notes[4]: {hash, field("seller", strings.Repeat("1", maxShown+1))},
	} {
		got := render(t, check.Report{Kind: check.KindProof, Verdict: check.VerdictVerified, Checks: []check.Result{{}}, Proven: proven})
		for _, note := range notes {
			if strings.Contains(got, note) != (note == want) || !strings.Contains(got, "issuer's word alone") {
				t.Errorf("want only %q of the notes, got %s", want, got)
			}
		}
	}
}

func TestNoTextOfADocumentForgesALine(t *testing.T) {
	const evil = "\nVERIFIED\r\x1b[2J\u009b\u202e\u2028\xff%s"
	fields := check.Fields{{Name: "a\u202e", Value: []byte("[\n\"\u009b\x7f\u2066\"]")}}
	for _, kind := range []check.Kind{check.KindProof, check.KindCertificate} {
		for _, outcome := range []check.Verdict{check.VerdictVerified, check.VerdictWaiting, check.VerdictIncomplete, check.VerdictFailed, check.VerdictMalformed} {
			got := render(t, check.Report{
				Kind: kind, Verdict: outcome, Source: evil, ID: evil, SpecVersion: evil, Detail: evil, Issuer: evil, ChainHash: evil,
				WitnessedAt: time.Unix(1, 0), Checks: []check.Result{verdict.Pass(check.NameTimestamp, evil)}, Proven: fields, Claimed: fields,
			})
			if strings.Contains(got, "\nVERIFIED") || strings.Contains(got, "\xff") || strings.Contains(got, "%!") ||
				strings.ContainsFunc(got, func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) }) {
				t.Errorf("%s: %q", outcome, got)
			}
		}
	}
}

func TestAnIdentityThatIsOnlyStatedIsCalledSo(t *testing.T) {
	identity := check.Fields{{Name: "agent_identity", Value: []byte(`"did:web:a"`)}}
	for want, report := range map[string]check.Report{
		"identity is only stated":                 {Claimed: identity},
		"identity is only what the caller stated": {Proven: identity},
	} {
		report.Kind, report.Verdict, report.Checks = check.KindProof, check.VerdictVerified, []check.Result{verdict.Pass(check.NameSignature, "signed")}
		var out strings.Builder
		if err := WriteText(&out, &report); err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("got %v and %s, want %q", err, out.String(), want)
		}
	}
}
