package certificate_test

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/certtest"
	pt "github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/internal/runtest"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/run"
)

// certify signs a body that names the transcript, as a signer who skips our checks could.
func certify(t *testing.T, transcript []byte) string {
	t.Helper()
	body := pt.ParseDoc([]byte(plainBody)).With("files.transcript",
		pt.Doc{"sha256": digest.Sum(transcript).String(), "bytes": len(transcript)})
	return signRaw(t, string(body.JSON()), "")
}

func TestRecordedRun(t *testing.T) {
	issuer := runtest.NewIssuer(pt.NewWorld())
	trusting := run.Options{Proofs: proof.Options{
		Issuers:   pt.Must(proof.NewKeyring(issuer.Trust(), true, nil)),
		Witnesses: anchor.NewVerifier(issuer.Trust(), true, nil),
	}}
	runWith := func(members pt.Doc) *runtest.Run {
		r := runtest.NewRun("eval")
		issuer.Batch(r, members, issuer.Calls(3)...)
		return r
	}
	whole := runWith(pt.Doc{"ended": "asked"})
	stopped := runWith(pt.Doc{"ended": "stopped"})
	resumed := runWith(pt.Doc{"ended": "asked", "follows": stopped.ID})
	edited := func(edit func(runtest.Files)) runtest.Files {
		files := runtest.FilesOf(whole)
		edit(files)
		return files
	}
	onlyListed := runtest.FilesOf(stopped)
	onlyListed.List(resumed)

	const passes, gap = "verified recorded_run:pass", "incomplete recorded_run:unavailable:run_not_ended"
	for name, test := range map[string]struct {
		files runtest.Files
		want  string
	}{
		"a whole run":             {runtest.FilesOf(whole), passes + " | all the calls (3)"},
		"a run and its sequel":    {runtest.FilesOf(stopped, resumed), passes + " | (6)"},
		"one that was stopped":    {runtest.FilesOf(stopped), gap + " | ended as stopped"},
		"a sequel that is listed": {onlyListed, gap},
		"a sequel alone":          {runtest.FilesOf(resumed), gap + " | which is not shown"},
		"one that is open":        {runtest.FilesOf(runWith(nil)), gap},
		"no run file":             {runtest.Files{"log.txt": []byte("said")}, "verified checks=5"},
		"a step withheld": {edited(func(f runtest.Files) {
			f.SetLine(whole.StepsName(), 2, runtest.Withheld(whole.Steps[1].Proof))
		}), "incomplete recorded_run:unavailable"},
		"an edited answer": {edited(func(f runtest.Files) {
			f[whole.Body(2, "response")] = []byte(`{"recovered": false}`)
		}), "failed transcript:pass recorded_run:fail:body_mismatch"},
		"a call taken out": {edited(func(f runtest.Files) {
			f.DeleteLine(whole.StepsName(), 2)
		}), "failed recorded_run:fail"},
		"a stray file": {edited(func(f runtest.Files) {
			f["summary.txt"] = []byte("0 of 20")
		}), "failed recorded_run:fail | summary.txt"},
	} {
		t.Run(name, func(t *testing.T) {
			transcript := test.files.ZIP()
			// The first reader can seek, and the second is a stream.
			for _, r := range []io.Reader{bytes.NewReader(transcript), bytes.NewBuffer(transcript)} {
				_, report := verify(t, certify(t, transcript), certificate.Options{Transcript: r, Runs: trusting})
				certtest.NoError(t, pt.Mismatch(report, test.want))
			}
			// A signer has no trust in the issuer, and must be stopped all the same.
			body := pt.ParseDoc([]byte(plainBody)).Without("files.transcript").JSON()
			_, err := certificate.SignJSON(t.Context(), body,
				certificate.SignOptions{Key: certtest.Key(1), Transcript: bytes.NewReader(transcript)})
			if (err != nil) != strings.HasPrefix(test.want, "failed") {
				t.Errorf("signing: %v", err)
			}
		})
	}

	transcript := runtest.FilesOf(whole).ZIP()
	_, report := verify(t, certify(t, transcript), certificate.Options{Transcript: bytes.NewReader(transcript)})
	certtest.NoError(t, pt.Mismatch(report, "incomplete recorded_run:unavailable:unknown_key"))
}
