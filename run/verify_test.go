package run_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/internal/runtest"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/exchange"
	"github.com/proofkit/proofkit/run"
)

const allPass = "verified checks=6 checkpoints:pass steps:pass complete:pass shown:pass bodies:pass timely:pass"

func optionsOf(issuer *runtest.Issuer) run.Options {
	return run.Options{Proofs: proof.Options{
		Issuers:   prooftest.Must(proof.NewKeyring(issuer.Trust(), true, nil)),
		Witnesses: anchor.NewVerifier(issuer.Trust(), true, nil),
	}}
}

func zipped(data []byte) *run.File { return run.FromZIP(bytes.NewReader(data), int64(len(data))) }

// expect verifies files as a ZIP file and as a directory, and wants the words of [prooftest.Mismatch].
func expect(t *testing.T, files runtest.Files, opts run.Options, want string) *check.Report {
	t.Helper()
	report := run.Verify(t.Context(), zipped(files.ZIP()), opts)
	if err := prooftest.Mismatch(report, want); err != nil {
		t.Error(err)
	}
	if diff := cmp.Diff(report, run.Verify(t.Context(), run.FromFS(files.FS()), opts)); diff != "" {
		t.Errorf("the directory has another report:\n%s", diff)
	}
	return report
}

func dropBodies(f runtest.Files, r *runtest.Run, step int) {
	delete(f, r.Body(step, "request"))
	delete(f, r.Body(step, "response"))
}

func withhold(f runtest.Files, r *runtest.Run, steps ...int) {
	for _, n := range steps {
		f.SetLine(r.StepsName(), n, runtest.Withheld(r.Steps[n-1].Proof))
		dropBodies(f, r, n)
	}
}

func TestChecks(t *testing.T) {
	issuer := newIssuer()
	r := issuer.Run("nightly", 3, 2)
	steps := r.StepsName()
	last := r.Checkpoints[1]["request_data"].(Doc)
	checkpoint := func(data Doc, open ...string) Doc {
		return runtest.Open(issuer.Witness(issuer.Seal(run.Seller, data, nil))[0], open...)
	}
	setLast := func(data Doc) func(runtest.Files) {
		return func(f runtest.Files) { f.SetLine(runtest.List, 2, checkpoint(data, "request_hash", "seller")) }
	}
	addLine := func(name string, line Doc) func(runtest.Files) {
		return func(f runtest.Files) { f.SetLines(name, append(f.Lines(name), line)) }
	}
	closeStep := func(open ...string) func(runtest.Files) {
		return func(f runtest.Files) { f.SetLine(steps, 2, runtest.Open(r.Steps[1].Proof, open...)) }
	}
	const same = ""
	for name, c := range map[string]struct {
		edit func(runtest.Files)
		// allowed is what is wanted with AllowWithheld.
		want, allowed string
	}{
		"whole": {func(runtest.Files) {}, allPass, same},
		"checkpoints reversed and repeated": {func(f runtest.Files) {
			lines := f.Lines(runtest.List)
			f.SetLines(runtest.List, []Doc{lines[1], lines[0], lines[1]})
		}, allPass, same},
		"a checkpoint with an unknown member": {setLast(last.With("later", 1)), allPass, same},
		"an earlier checkpoint left out":      {func(f runtest.Files) { f.DeleteLine(runtest.List, 1) }, allPass, same},
		"UTF-16": {func(f runtest.Files) {
			f[steps] = prooftest.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(f[steps]))
		}, allPass, same},
		"a body indented again": {func(f runtest.Files) {
			f[r.Body(1, "response")] = bytes.ReplaceAll(f[r.Body(1, "response")], []byte(","), []byte(",\r\n  "))
		}, allPass, same},

		"another name": {setLast(last.With("name", "other")), "failed checkpoint_conflict | different names", same},
		"a seller that is not opened": {func(f runtest.Files) {
			f.SetLine(runtest.List, 2, checkpoint(last, "request_hash"))
		}, "failed checkpoint_unproven timely:skipped:proofs_not_verified", same},
		"request_data that is not opened": {func(f runtest.Files) {
			f.SetLine(runtest.List, 2, checkpoint(last, "seller").With("request_data", last))
		}, "failed checkpoint_unproven", same},
		"an edited step": {func(f runtest.Files) {
			f.SetLine(steps, 4, f.Lines(steps)[3].With("response_data.status", 500))
		}, "failed steps:fail:data_mismatch complete:skipped shown:skipped bodies:skipped timely:skipped | step 4", same},
		"an unsigned step": {func(f runtest.Files) { f.SetLine(steps, 1, f.Lines(steps)[0].Without("arkforge_signature")) },
			"incomplete steps:unavailable:unsigned", same},

		"a step past the end": {addLine(steps, runtest.Bundle(r.Steps[0].Proof)),
			"failed steps_mismatch | ends the run after 5 steps, and the file has 6", same},
		"an earlier end": {addLine(runtest.List, checkpoint(r.Checkpoints[0]["request_data"].(Doc).
			Merged(Doc{"number": 3, "ended": "idle"}), "request_hash", "seller")), "failed steps_mismatch", same},
		"no steps": {func(f runtest.Files) {
			clear(f)
			f.List(r)
			f[steps] = nil
		}, "failed steps_mismatch | the file has 0", same},
		"steps that no checkpoint covers yet": {func(f runtest.Files) { f.DeleteLine(runtest.List, 2) },
			"incomplete run_not_ended timely:pass", same},

		"withheld steps": {func(f runtest.Files) { withhold(f, r, 1, 3, 4) },
			"incomplete steps_withheld bodies:pass | steps 1, 3 to 4 of run", "verified shown:skipped bodies:pass"},
		"all withheld": {func(f runtest.Files) { withhold(f, r, 1, 2, 3, 4, 5) },
			"incomplete steps:pass complete:pass bodies:skipped:not_present", "verified"},
		"the body of a withheld step": {func(f runtest.Files) { f.SetLine(steps, 2, runtest.Withheld(r.Steps[1].Proof)) },
			"incomplete bodies:unavailable:hash_unopened", "incomplete hash_unopened shown:skipped"},
		"no timestamp": {closeStep("seller", "request_hash", "response_hash"),
			"incomplete steps_withheld bodies:pass | does not open timestamp", "verified"},
		"the body of a hash that is not opened": {closeStep("seller", "timestamp", "request_hash"),
			"incomplete bodies:unavailable:hash_unopened", "incomplete hash_unopened"},
		"a missing body": {func(f runtest.Files) { dropBodies(f, r, 5) },
			"incomplete body_missing shown:pass", "verified bodies:skipped:withheld_allowed"},
		"a missing body and an edited one": {func(f runtest.Files) {
			dropBodies(f, r, 1)
			f[r.Body(2, "request")] = []byte("{}")
		}, "failed body_mismatch | step 2 of", same},

		"a line that is no proof": {addLine(steps, Doc{"note": 1}), "malformed not_a_proof | steps.jsonl\", line 6", same},
		"a withheld step with a note": {func(f runtest.Files) {
			f.SetLine(steps, 1, runtest.Withheld(r.Steps[0].Proof).With("note", "harmless"))
		}, "malformed invalid_member | only member", same},
		"a withheld step that is no hash": {addLine(steps, Doc{"withheld": true}), "malformed invalid_member", same},
		"a withheld checkpoint":           {addLine(runtest.List, runtest.Withheld(r.Checkpoints[0])), "malformed", same},
		"a body of no step": {func(f runtest.Files) { f[r.Body(6, "request")] = nil },
			"malformed invalid_run_file | 6.request\": it is the body of no step", same},
		"bodies with no steps": {func(f runtest.Files) { delete(f, steps) }, "malformed | body of no step", same},
		"a folder with no checkpoint": {func(f runtest.Files) { f[run.NewID()+"/steps.jsonl"] = f[steps] },
			"malformed invalid_run_file | no checkpoint of this run", same},
		"no checkpoints": {func(f runtest.Files) { f[runtest.List] = nil }, "malformed | no checkpoint", same},
		"no run shown": {func(f runtest.Files) {
			clear(f)
			f.List(r)
		}, "malformed invalid_run_file | shows no run", same},
	} {
		t.Run(name, func(t *testing.T) {
			files := runtest.FilesOf(r)
			c.edit(files)
			opts := optionsOf(issuer)
			expect(t, files, opts, c.want)
			opts.AllowWithheld = true
			if c.allowed == same {
				c.allowed = c.want
			}
			expect(t, files, opts, c.allowed)
		})
	}
}

func TestWhichBodiesAreDue(t *testing.T) {
	issuer := newIssuer()
	unanswered := func(why string) Doc { return Doc{"unanswered": why, "status": nil, "bytes_sha256": nil} }
	r := runtest.NewRun("")
	issuer.Batch(r, Doc{"ended": "interrupted"},
		issuer.Call(``, ``),
		issuer.Call(`{"a":1}`, ``, nil, unanswered("interrupted")),
		issuer.Call(`{"a":2}`, ``, nil, unanswered("no_response")))
	files := runtest.FilesOf(r)
	expect(t, files, optionsOf(issuer), "incomplete bodies:unavailable:not_proven | steps 2 to 3")
	dropBodies(files, r, 1)
	dropBodies(files, r, 2)
	delete(files, r.Body(3, "response"))
	expect(t, files, optionsOf(issuer), allPass)
	dropBodies(files, r, 3)
	expect(t, files, optionsOf(issuer), "incomplete body_missing | step 3")
}

// A direct seal hashes the bodies themselves, and has no documents.
func TestStepsWithoutDocuments(t *testing.T) {
	issuer := newIssuer()
	for request, want := range map[string]string{
		`{"amount":10}`:            allPass,
		`{"type":"order"}`:         allPass,
		`[{"type":"proofkit.x"}]`:  allPass,
		`{"type":"proofkit.x"}`:    "incomplete steps_withheld bodies:pass",
		`{"amount":1,"amount":10}`: "incomplete steps_withheld bodies:unavailable:not_proven",
	} {
		fields := prooftest.Fields().With("request_hash", prooftest.HashJSON(request))
		r := runtest.NewRun("")
		issuer.Batch(r, Doc{"ended": "asked"}, runtest.Step{
			Proof: issuer.World.Seal("3.1", fields), Request: []byte(request), Response: []byte(prooftest.Response),
		})
		files := runtest.FilesOf(r)
		expect(t, files, optionsOf(issuer), want)
		delete(files, r.Body(1, "request"))
		expect(t, files, optionsOf(issuer), "incomplete steps_withheld bodies:pass | neither request_data nor")
	}
}

// The hash of a response leaves out an attestation, so a holder may put anything there.
func TestDocumentWithAnAttestationIsNoBody(t *testing.T) {
	issuer := newIssuer()
	const members = `"status":200,"type":"proofkit.http/1"}`
	fields := prooftest.Fields().With("response_hash", prooftest.HashJSON("{"+members))
	for _, attestation := range []string{`"paid"`, `{"\ud800":1,"\ud801":"paid"}`} {
		r := runtest.NewRun("")
		issuer.Batch(r, Doc{"ended": "asked"}, runtest.Step{
			Proof: issuer.World.Seal("3.1", fields), Request: []byte(prooftest.Request),
			Response: []byte(`{"_arkforge_attestation":` + attestation + "," + members),
		})
		expect(t, runtest.FilesOf(r), optionsOf(issuer), "incomplete steps_withheld | neither response_data nor")
	}
}

func TestAnAddedAttestationIsNotVerified(t *testing.T) {
	issuer := newIssuer()
	fields := prooftest.Fields().With("response_hash", prooftest.HashJSON(`{"paid":false}`))
	for response, want := range map[string]string{
		`{"paid":false}`: "verified",
		`{"paid":false,"_arkforge_attestation":{"paid":true}}`: "incomplete bodies:unavailable | anyone can add",
	} {
		r := runtest.NewRun("")
		issuer.Batch(r, Doc{"ended": "asked"}, runtest.Step{
			Proof: issuer.World.Seal("3.1", fields), Request: []byte(prooftest.Request), Response: []byte(response),
		})
		expect(t, runtest.FilesOf(r), optionsOf(issuer), want)
	}
}

func TestDelay(t *testing.T) {
	issuer := newIssuer()
	r := runtest.NewRun("nightly")
	issuer.Batch(r, nil, issuer.Calls(1)...)
	late := issuer.Calls(1)
	for range 3 {
		issuer.Now = issuer.Now.Add(time.Hour - time.Minute)
		issuer.Batch(r, nil)
	}
	issuer.Batch(r, Doc{"ended": "idle", "follows": strings.Repeat("0", 32)}, late...)
	files := runtest.FilesOf(r)
	opts := optionsOf(issuer)
	report := expect(t, files, opts, "incomplete fixed_late complete:pass | step 2 is from 2026-11-02T09:01:02Z")
	want := check.Run{
		ID: r.ID, Name: "nightly", Shown: true, Steps: 2, Follows: strings.Repeat("0", 32), Ended: run.EndedIdle,
		FirstStepAt: prooftest.SealedAt.Add(time.Second), FixedBy: issuer.Now, DelaySeconds: new(int64(3*3600 + 60)),
	}
	if diff := cmp.Diff([]check.Run{want}, report.Runs); diff != "" {
		t.Error(diff)
	}
	opts.MaxDelay = 3*time.Hour + time.Minute
	expect(t, files, opts, allPass)
	opts.MaxDelay -= time.Second
	expect(t, files, opts, "incomplete fixed_late")

	// With the late step withheld, the gaps between the checkpoints are left.
	withhold(files, r, 2)
	opts.MaxDelay = time.Hour + time.Second
	expect(t, files, opts, "timely:pass")
	files.DeleteLine(runtest.List, 3)
	report = expect(t, files, opts, "timely:unavailable | no checkpoint was witnessed between")
	if *report.MissingCheckpoints != 1 {
		t.Errorf("%d checkpoints are missing, want 1", *report.MissingCheckpoints)
	}

	files = runtest.FilesOf(r)
	files.SetLine(runtest.List, 1, files.Lines(runtest.List)[0].Without("timestamp_authority", "transparency_log"))
	expect(t, files, opts, "incomplete checkpoints:unavailable:too_few_witnesses")
	opts.Proofs.UnsafeAllowUnwitnessed = true
	report = expect(t, files, opts, "incomplete timely:unavailable:too_few_witnesses")
	if report.Runs[0].DelaySeconds != nil {
		t.Error("a run with an unwitnessed checkpoint has a delay")
	}
}

func TestExpect(t *testing.T) {
	issuer := newIssuer()
	r := runtest.NewRun("")
	issuer.Batch(r, Doc{"ended": "asked", "bodies": nil},
		issuer.Call(`1`, `2`), issuer.Call(`3`, `4`, nil, Doc{"status": 500}))
	whole, withheld, bare := runtest.FilesOf(r), runtest.FilesOf(r), runtest.FilesOf(r)
	withhold(withheld, r, 2)
	dropBodies(bare, r, 2)
	for _, c := range []struct {
		files  runtest.Files
		expect proof.Expect
		want   string
	}{
		{whole, proof.Expect{Seller: "api.example.com", Method: "POST"}, "verified expected:pass checks=7"},
		{whole, proof.Expect{Status: 200}, "failed not_as_expected steps:pass complete:pass | step 2 of"},
		{whole, proof.Expect{Target: "nowhere"}, "malformed | the expected target"},
		{withheld, proof.Expect{Status: 200}, "incomplete expected:unavailable:not_proven | step 2 of"},
		{withheld, proof.Expect{Issuer: prooftest.IssuerName}, "verified expected:pass"},
		{withheld, proof.Expect{Issuer: "other"}, "failed not_as_expected | steps 1 to 2"},
		{bare, proof.Expect{}, allPass},
		{bare, proof.Expect{ResponseBody: true}, "incomplete body_missing checks=6"},
	} {
		opts := optionsOf(issuer)
		opts.AllowWithheld = true
		opts.Proofs.Expect = c.expect
		expect(t, c.files, opts, c.want)
	}
}

func TestSteps(t *testing.T) {
	issuer := newIssuer()
	large := `"` + strings.Repeat("x", 2<<20) + `"`
	first := issuer.Run("a", 40, 30)
	second := runtest.NewRun("b")
	issuer.Batch(second, Doc{"ended": "asked"}, issuer.Call(large, large+" is not JSON"), issuer.Call(`1`, `2`))
	files := runtest.FilesOf(second, first)
	files[second.Body(2, "request")] = []byte("3")
	all := slices.Concat(first.Steps, second.Steps)

	opts := optionsOf(issuer)
	seen := 0
	opts.OnStep = func(step *run.Step) {
		want := all[seen]
		seen++
		chainHash := digest.Prefixed(prooftest.ChainHash(want.Proof))
		if step.Report.ChainHash != chainHash.String() || step.Response.Status != 200 {
			t.Fatalf("step %d is %+v", seen, step)
		}
		var response bytes.Buffer
		if n, err := step.ResponseBody.WriteTo(&response); err != nil || n != step.ResponseBody.Size() ||
			!bytes.Equal(response.Bytes(), want.Response) {
			t.Errorf("step %d: %d bytes of another response, %v", seen, n, err)
		}
		edited := seen == len(all)
		if edited != (step.RequestBody == nil) || edited != (step.Report.Verdict == check.VerdictFailed) {
			t.Errorf("step %d is %s, with the request %v", seen, step.Report.Verdict, step.RequestBody)
		}
		if step.Run == second.ID && step.Number == 1 {
			files[second.Body(1, "request")][1] = 'y'
			if _, err := step.RequestBody.WriteTo(io.Discard); !errors.Is(err, exchange.ErrMismatch) {
				t.Errorf("a body that changed after it was compared gives %v", err)
			}
		}
	}
	report := run.Verify(t.Context(), run.FromFS(files.FS()), opts)
	if seen != len(all) || report.BodiesCompared != 2*len(all) || report.Verdict != check.VerdictFailed {
		t.Errorf("saw %d steps of %d, and the report is %+v", seen, len(all), report)
	}
}

func TestCancel(t *testing.T) {
	issuer := newIssuer()
	ctx, cancel := context.WithCancel(t.Context())
	opts := optionsOf(issuer)
	opts.OnStep = func(*run.Step) { cancel() }
	report := run.Verify(ctx, zipped(runtest.FilesOf(issuer.Run("", 20)).ZIP()), opts)
	if err := prooftest.Mismatch(report, "incomplete cancelled checks=0"); err != nil {
		t.Error(err)
	}
}

// unreadable is a directory with one file that cannot be opened.
type unreadable struct {
	fs.FS
	name string
}

func (u unreadable) Open(name string) (fs.File, error) {
	if name == u.name {
		return nil, fs.ErrPermission
	}
	return u.FS.Open(name)
}

func TestUnreadableEntries(t *testing.T) {
	issuer := newIssuer()
	r := issuer.Run("", 1)
	for _, name := range []string{".", runtest.List, r.ID, r.StepsName(), r.Body(1, "response")} {
		report := run.Verify(t.Context(), run.FromFS(unreadable{runtest.FilesOf(r).FS(), name}), optionsOf(issuer))
		if err := prooftest.Mismatch(report, "malformed unreadable | permission denied"); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestZeroOptionsAreStrict(t *testing.T) {
	expect(t, runtest.FilesOf(newIssuer().Run("", 1)), run.Options{}, "incomplete unknown_key")
}
