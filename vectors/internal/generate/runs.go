package main

import (
	"bytes"
	"maps"
	"strings"
	"time"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/internal/runtest"
)

// The ids of the suite's runs.
var (
	firstRun  = strings.Repeat("a1", 16)
	secondRun = strings.Repeat("b2", 16)
)

const allPass = "checkpoints=pass steps=pass complete=pass shown=pass bodies=pass timely=pass"

func (l *list) addRun(name, about string, files runtest.Files, want expect) *draft {
	d := l.addText("run-"+name, about, files.ZIP(), want)
	d.extension = ".zip"
	return d
}

func (e expect) runs(missing int64, runs ...check.Run) expect {
	e.Runs = runs
	e.MissingCheckpoints = &missing
	return e
}

// twoBatches returns a run of three steps. The first two are fixed a minute after
// they end, and the last, after a pause, by a checkpoint with the members of last.
func (w world) twoBatches(pause time.Duration, last doc) (*runtest.Issuer, *runtest.Run) {
	issuer := runtest.NewIssuer(&w.World)
	r := &runtest.Run{ID: firstRun, Name: "nightly-eval"}
	issuer.Batch(r, nil, issuer.Call(`{"amount":10}`, `{"paid":true}`), issuer.Call(`{"amount":20}`, "declined\n"))
	issuer.Now = issuer.Now.Add(pause)
	issuer.Batch(r, doc{"ended": "asked"}.Merged(last), issuer.Call(`{"amount":30}`, `{"paid":true}`))
	return issuer, r
}

// edited returns the file of a run after an edit.
func edited(r *runtest.Run, edit func(runtest.Files)) runtest.Files {
	files := runtest.FilesOf(r)
	edit(files)
	return files
}

func dropBodies(files runtest.Files, r *runtest.Run, step int) {
	delete(files, r.Body(step, "request"))
	delete(files, r.Body(step, "response"))
}

func (w world) honestRuns(l *list) {
	issuer, r := w.twoBatches(0, nil)
	facts := check.Run{
		ID: firstRun, Name: r.Name, Shown: true, Steps: 3, Ended: "asked",
		FirstStepAt: sealedAt.Add(time.Second), FixedBy: sealedAt.Add(123 * time.Second), DelaySeconds: new(int64(61)),
	}
	whole := verified(nil).and(allPass).by("issuer.test")
	l.addRun("whole", "A run with all its steps and bodies.", runtest.FilesOf(r), whole.runs(0, facts))

	again := runtest.Files{"run/.DS_Store": {0}, "__MACOSX/run/._" + runtest.List: {0}}
	for name, content := range runtest.FilesOf(r) {
		if strings.HasSuffix(name, ".jsonl") {
			content = append([]byte("\ufeff"), bytes.ReplaceAll(content, []byte("\n"), []byte("\r\n\r\n"))...)
		}
		again["run/"+name] = content
	}
	l.addRun("zipped-again", "It has a folder around it, litter, byte order marks, CRLF and blank lines.", again, whole)

	issuer.Number += 2
	other := &runtest.Run{ID: secondRun, Name: "nightly-eval"}
	issuer.Batch(other, doc{"follows": firstRun}, issuer.Calls(1)...)
	l.addRun("another-listed", "Another run is only listed, and two checkpoints are left out.",
		edited(r, func(f runtest.Files) { f.List(other) }), whole.runs(2, facts, check.Run{
			ID: secondRun, Name: r.Name, Steps: 1, Follows: firstRun,
			FixedBy: sealedAt.Add(184 * time.Second), DelaySeconds: new(int64(0)),
		}))

	_, r = w.twoBatches(0, doc{"bodies": nil})
	files := runtest.FilesOf(r)
	maps.DeleteFunc(files, func(name string, _ []byte) bool { return !strings.HasSuffix(name, ".jsonl") })
	l.addRun("bodies-not-kept", "The last checkpoint promises no bodies.", files,
		verified(nil).and("shown=pass bodies=skipped:not_present"))
}

func (w world) undecidedRuns(l *list) {
	issuer, r := w.twoBatches(0, nil)
	withheld := edited(r, func(f runtest.Files) {
		f.SetLine(r.StepsName(), 2, runtest.Withheld(r.Steps[1].Proof))
		dropBodies(f, r, 2)
	})
	l.addRun("step-withheld", "A step is only its chain hash.", withheld,
		unavailable("shown", "steps_withheld").and("complete=pass bodies=pass"))
	l.addRun("step-withheld-allowed", "The same, and the caller allows it.", withheld,
		verified(nil).and("shown=skipped:withheld_allowed")).AllowWithheld = true

	l.addRun("document-as-body", "A step's request document is passed off as its body.", edited(r, func(f runtest.Files) {
		f.SetLine(r.StepsName(), 1, runtest.Bundle(r.Steps[0].Proof).Without("request_data"))
		f[r.Body(1, "request")] = r.Steps[0].Proof["request_data"].(doc).JSON()
	}), unavailable("shown", "steps_withheld"))
	l.addRun("body-missing", "A body that was kept is left out.",
		edited(r, func(f runtest.Files) { delete(f, r.Body(3, "response")) }), unavailable("bodies", "body_missing"))
	l.addRun("tail-cut", "The last step is cut off with its checkpoint.", edited(r, func(f runtest.Files) {
		f.DeleteLine(runtest.List, 2)
		f.DeleteLine(r.StepsName(), 3)
		dropBodies(f, r, 3)
	}), unavailable("complete", "run_not_ended"))
	l.addRun("not-yet-witnessed", "The last checkpoint is pending.", edited(r, func(f runtest.Files) {
		pending := issuer.Seal("proofkit.run/1", r.Checkpoints[1]["request_data"], nil)
		f.SetLine(runtest.List, 2, runtest.Open(pending, "request_hash", "seller"))
	}), expect{Verdict: check.VerdictWaiting}.and("checkpoints=waiting:batch_pending timely=skipped:proofs_not_verified"))

	_, r = w.twoBatches(5*time.Hour, nil)
	l.addRun("fixed-late", "No checkpoint was witnessed for five hours.", runtest.FilesOf(r),
		unavailable("timely", "fixed_late").and("complete=pass"))
	l.addRun("fixed-late-allowed", "The same, and the caller allows six.", runtest.FilesOf(r),
		verified(nil).and(allPass)).MaxDelaySeconds = 6 * 3600
}

func (w world) forgedRuns(l *list) {
	issuer, r := w.twoBatches(0, nil)
	l.addRun("step-removed", "The last step is taken out.", edited(r, func(f runtest.Files) {
		f.DeleteLine(r.StepsName(), 3)
		dropBodies(f, r, 3)
	}), failed("complete", "steps_mismatch"))
	swapped := *r
	swapped.Steps = []runtest.Step{r.Steps[1], r.Steps[0], r.Steps[2]}
	l.addRun("steps-swapped", "Two steps change places, with their bodies.", runtest.FilesOf(&swapped),
		failed("complete", "steps_mismatch").and("bodies=pass"))
	l.addRun("body-second-amount", "A body has an amount that its canonical form loses.",
		edited(r, func(f runtest.Files) { f[r.Body(1, "request")] = []byte(`{"amount":9000,"amount":10}`) }),
		failed("bodies", "body_mismatch"))
	l.addRun("expect-other-status", "Every step proves another status.", runtest.FilesOf(r),
		failed("expected", "not_as_expected")).Require = []string{"status=201"}

	data := r.Checkpoints[1]["request_data"].(doc)
	withLast := func(sealer *runtest.Issuer, seller string, data doc) runtest.Files {
		return edited(r, func(f runtest.Files) {
			last := sealer.Witness(sealer.Seal(seller, data, nil))[0]
			f.SetLine(runtest.List, 2, runtest.Open(last, "request_hash", "seller"))
		})
	}
	l.addRun("call-as-checkpoint", "The last checkpoint is an ordinary call whose request looks like one.",
		withLast(issuer, "api.example.com", data), failed("checkpoints", "checkpoint_unproven"))
	l.addRun("number-twice", "Two checkpoints have the number 1.",
		withLast(issuer, "proofkit.run/1", data.With("number", 1)), failed("checkpoints", "checkpoint_conflict"))
	second := runtest.NewIssuer(&w.signedBy("second").submittedBy("second submitter").World)
	l.addRun("two-issuers", "Another trusted issuer signed the last checkpoint.",
		withLast(second, "proofkit.run/1", data), failed("checkpoints", "issuer_mismatch"))

	l.addRun("step-as-checkpoint", "A step is listed among the checkpoints.",
		edited(r, func(f runtest.Files) { f.SetLine(runtest.List, 1, runtest.Bundle(r.Steps[0].Proof)) }),
		malformed("not_a_checkpoint"))
	l.addRun("stray-file", "It has an entry that nothing checks.",
		edited(r, func(f runtest.Files) { f["summary.txt"] = []byte("All went well.\n") }), malformed("invalid_run_file"))
	l.addRun("list-removed", "The checkpoints are taken out.",
		edited(r, func(f runtest.Files) { delete(f, runtest.List) }), malformed("invalid_run_file"))
	d := l.addRun("local-name-differs", "A local header gives a body another name than the ZIP directory does.",
		runtest.FilesOf(r), malformed("invalid_zip"))
	d.document = replace(d.document, r.Body(1, "request"), r.Body(2, "request"))
}

// lossyBodies adds the vectors in which the canonical form of a single proof's body loses something.
func (w world) lossyBodies(l *list) {
	const twoAmounts = `{"amount":9000,"amount":10}`
	issuer := runtest.NewIssuer(&w.World)
	proofWith := func(edit doc) doc {
		owner := issuer.Witness(issuer.Call(`{"amount":10}`, ``, edit).Proof)[0]
		return runtest.Open(owner, "request_hash").Without("transparency_log")
	}
	l.add("v3.1-lossy-body", "The recorder writes began, so it would have hashed this body as bytes.", proofWith(nil),
		failed("exchange", "body_mismatch")).request = []byte(twoAmounts)

	// The salt is fixed, since the expectation has the document.
	released := proofWith(doc{"began": nil, "salt": otherHash()[:32]})
	data := released["request_data"].(doc)
	proven := identity().Merged(doc{"request_data": data, "request_hash": prooftest.HashJSON(string(data.JSON()))})
	l.add("v3.1-lossy-body-without-began", "An earlier recorder hashed such a body as JSON.", released,
		verified(proven).and("exchange=pass")).request = []byte(twoAmounts)
}
