package proofkit_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/proofkit/proofkit"
	pt "github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/internal/runtest"
	"github.com/proofkit/proofkit/run"
)

func newRunIssuer() *runtest.Issuer {
	copied := *world // the issuer moves the witnesses' clock
	return runtest.NewIssuer(&copied)
}

func TestRunFileInputs(t *testing.T) {
	files := runtest.FilesOf(newRunIssuer().Run("nightly", 2, 1))
	for _, in := range []proofkit.Input{{Document: files.ZIP()}, {RunFile: run.FromFS(files.FS())}} {
		var numbers []int64
		in.OnStep = func(step *run.Step) { numbers = append(numbers, step.Number) }
		report := verify(t, offline(), in, "verified complete:pass")
		if !slices.Equal(numbers, []int64{1, 2, 3}) || report.Runs[0].Name != "nightly" || report.Issuer != pt.IssuerName {
			t.Errorf("saw the steps %v, and the report is %+v", numbers, report)
		}
		in.Transcript = strings.NewReader("")
		verify(t, offline(), in, "malformed not_a_proof | this is a run file")
	}
	verify(t, offline(), proofkit.Input{Document: files.ZIP(), RunFile: run.FromFS(files.FS())}, "malformed | two ways")
	verify(t, offline(), proofkit.Input{RunFile: new(run.File)}, "malformed | no run file")
}

func TestLossyBodyOfOneProof(t *testing.T) {
	issuer := newRunIssuer()
	for _, lossy := range []string{`{"amount":9000,"amount":0.1}`, `{"amount":0.1000000000000000055511}`} {
		input := func(edit pt.Doc) proofkit.Input {
			owner := issuer.Witness(issuer.Call(`{}`, `{"amount":0.1}`, edit).Proof)[0]
			return proofkit.Input{Document: owner.JSON(), Request: []byte(`{}`), Response: []byte(lossy)}
		}
		verify(t, offline(), input(nil), "failed body_mismatch | repeats a name")
		report := verify(t, offline(), input(pt.Doc{"began": nil}), "verified exchange:pass")
		if len(report.Notes) != 1 || !strings.Contains(report.Notes[0], "The response body repeats a name") {
			t.Errorf("the notes are %q", report.Notes)
		}
	}
	hashedAsBytes := issuer.Call(`{"a":1,"a":2}`, `{"amount":0.10}`)
	report := verify(t, offline(), proofkit.Input{
		Document: issuer.Witness(hashedAsBytes.Proof)[0].JSON(),
		Request:  hashedAsBytes.Request, Response: hashedAsBytes.Response,
	}, "verified exchange:pass")
	if report.Notes != nil {
		t.Errorf("the notes are %q", report.Notes)
	}
}

func TestNotesOnCallsThatDidNotEndWell(t *testing.T) {
	issuer := newRunIssuer()
	for want, edit := range map[string]pt.Doc{
		"received nothing":              {"unanswered": "not_sent", "status": nil},
		"got no response":               {"unanswered": "no_response", "status": nil},
		"recorder was interrupted":      {"unanswered": "interrupted", "status": nil},
		`to "https://elsewhere.test\n"`: {"redirect": "https://elsewhere.test\n", "status": 307},
	} {
		report := verify(t, offline(), inputOf(issuer.Witness(issuer.Call(``, ``, nil, edit).Proof)[0]), "verified")
		if len(report.Notes) != 1 || !strings.Contains(report.Notes[0], want) {
			t.Errorf("the notes are %q, want %q", report.Notes, want)
		}
	}
}
