package issue_test

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/proof"
	documents "github.com/proofkit/proofkit/proof/exchange"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/run"
)

// recordCall seals a usual HTTP call, keeps its bodies in dir unless that is empty, and returns its id.
func recordCall(ctx context.Context, i *issue.Issuer, dir string) (string, error) {
	request, response := []byte(`{"pair":"EUR/USD"}`), []byte(`{"rate":"1.0842"}`)
	outcome := issue.Outcome{
		Request: documents.Request{
			Type: documents.Type, Salt: documents.NewSalt(), Began: time.Now().UTC().Format(documents.BeganLayout),
			Method: "POST", Target: "https://api.example.com/v1/chat/completions",
			BodyDigest: documents.BodyDigest{JSON: new(digest.Sum(request))},
		},
		Response: documents.Response{
			Type: documents.Type, Salt: documents.NewSalt(), Status: 200,
			BodyDigest: documents.BodyDigest{JSON: new(digest.Sum(response))},
		},
		UpstreamTimestamp: time.Now().UTC().Format("Mon, 02 Jan 2006 15:04:05 GMT"),
	}
	intent, err := i.Begin(ctx, issue.Call{
		Request: outcome.Request, Seller: "api.example.com", BuyerFingerprint: digest.Sum([]byte("api key")),
		Identity: proof.Identity{Agent: "billing-bot", DIDResolutionStatus: "unverified"}, BodyDir: dir,
	})
	if err != nil {
		return "", err
	}
	if dir != "" {
		err = errors.Join(os.WriteFile(filepath.Join(dir, intent.ID()+".request"), request, 0o600),
			os.WriteFile(filepath.Join(dir, intent.ID()+".response"), response, 0o600))
	}
	_, sealErr := intent.Seal(ctx, outcome)
	return intent.ID(), errors.Join(err, sealErr)
}

// recordCalls makes n calls in the run of a name, and returns their ids.
func (r *rig) recordCalls(i *issue.Issuer, name string, n int, dir string) (ids []string) {
	for range n {
		ids = append(ids, must(recordCall(issue.WithRunName(r.t.Context(), name), i, dir)))
	}
	return ids
}

func (r *rig) verifyRunFile(s *issue.Store, path string, want check.Verdict) *check.Report {
	r.t.Helper()
	v := must(proofkit.NewVerifier(proofkit.Options{Trust: must(s.Trust(r.t.Context())), Offline: true}))
	report, err := v.Verify(r.t.Context(), proofkit.Input{RunFile: run.FromPath(path)})
	if report.Verdict != want {
		r.t.Fatalf("the run file is %s, want %s: %v", report.Verdict, want, err)
	}
	return report
}

// runsIn describes the runs of a report, as "name:steps" or, if only listed, "(name)".
func runsIn(report *check.Report) string {
	var runs []string
	for _, r := range report.Runs {
		if r.Shown {
			runs = append(runs, fmt.Sprint(r.Name, ":", r.Steps))
		} else {
			runs = append(runs, "("+r.Name+")")
		}
	}
	return strings.Join(runs, " ")
}

func named(name string) issue.RunFilter { return issue.RunFilter{Name: &name} }

func TestAHeldRunWritesItsFile(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		ctx, bodies, path := t.Context(), t.TempDir(), filepath.Join(t.TempDir(), "run.zip")
		r.opts.BatchSize = 60
		i := r.start()
		held := must(i.BeginRun(ctx, "eval"))
		const steps = 140 // more than one page
		for range steps {
			must(recordCall(held.Context(ctx), i, bodies))
		}
		r.recordCalls(i, "eval", 1, "")
		if err := held.WriteFile(ctx, path); err == nil || !strings.Contains(err.Error(), "has not ended") {
			t.Errorf("an open run: %v", err)
		}
		noError(t, held.End(ctx))
		noError(t, held.WriteFile(ctx, path))
		report := r.verifyRunFile(i.Store, path, check.VerdictVerified)
		if runsIn(report) != "eval:140" || report.BodiesCompared != 2*steps || report.Runs[0].ID != held.ID() {
			t.Errorf("the file has %s and %d bodies", runsIn(report), report.BodiesCompared)
		}
		if mode := must(os.Stat(path)).Mode(); mode != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("the file has mode %v", mode)
		}

		empty := must(i.BeginRun(ctx, "empty"))
		noError(t, empty.End(ctx))
		if err := empty.WriteFile(ctx, path); !errors.Is(err, issue.ErrNoRun) {
			t.Errorf("a run with no call: %v", err)
		}
	})
}

func TestRunsAreChosenByNameAndPeriod(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		ctx, path := t.Context(), filepath.Join(t.TempDir(), "run.zip")
		i := r.start()
		start := time.Now().Add(-20 * time.Minute)
		minute := func(n int) time.Time { return start.Add(time.Duration(n) * time.Minute) }
		seal := func(name string, at int) string {
			facts := proof.Facts{Time: minute(at), RequestData: []byte(`"q"`), ResponseData: []byte(`"a"`)}
			id := must(i.Seal(issue.WithRunName(ctx, name), issue.Exchange{Facts: facts})).ID()
			noError(t, i.Flush(ctx))
			return id
		}
		first := seal("long", 0)
		short := seal("", 2)
		seal("open", 5)
		seal("long", 5)
		noError(t, i.EndRun(ctx, ""))
		seal("long", 10)
		noError(t, i.EndRun(ctx, "long"))
		seal("long", 15)
		noError(t, i.EndRun(ctx, "long"))
		eventually(t, "all is witnessed", func() bool { return r.backlog(i).Proofs == 0 })

		between := func(since, until int) issue.RunFilter {
			return issue.RunFilter{Period: issue.Period{Since: minute(since), Until: minute(until)}}
		}
		for _, c := range []struct {
			filter issue.RunFilter
			want   string
			open   int
		}{
			{issue.RunFilter{}, "long:3 :1 long:1", 1},
			{named("long"), "long:3 long:1", 0},
			{named(""), ":1", 0},
			{named("open"), "", 1},
			{named("un\x00known"), "", 0},
			{between(4, 6), "long:3 () (open)", 1},
			{between(6, 9), "", 0},
			{between(11, 19), "long:1", 0},
		} {
			exported, err := i.ExportRuns(ctx, path, issue.ExportOptions{RunFilter: c.filter})
			if len(exported.Open) != c.open || errors.Is(err, issue.ErrNoRun) != (c.want == "") {
				t.Fatalf("for %q, %d runs are open: %v", c.want, len(exported.Open), err)
			}
			if c.want == "" {
				continue
			}
			noError(t, err)
			report := r.verifyRunFile(i.Store, path, check.VerdictVerified)
			if runsIn(report) != c.want || !c.filter.Since.IsZero() && *report.MissingCheckpoints != 0 {
				t.Errorf("the file has %s, want %s; %d checkpoints are missing",
					runsIn(report), c.want, *report.MissingCheckpoints)
			}
		}

		var listed []issue.RunInfo
		for info, err := range i.Runs(ctx, issue.RunFilter{}) {
			listed = append(listed, must(info, err))
		}
		if len(listed) != 4 || listed[0].Steps != 3 || listed[0].Ended != run.EndedAsked || listed[2].Ended != "" ||
			listed[0].FirstStepAt.Unix() != minute(0).Unix() || listed[0].LastStepAt.Unix() != minute(10).Unix() {
			t.Fatalf("the runs are %+v", listed)
		}
		for want, f := range map[int]issue.Filter{
			6: {},
			4: {Run: "long"},
			3: {Run: listed[0].ID},
			2: {Run: "long", Period: issue.Period{Since: minute(10)}},
			1: {Run: "long", IDs: []string{short, first}},
		} {
			if got, errs := found(t, i.Store, f); len(got) != want || errs != nil {
				t.Errorf("found %d proofs, want %d: %q", len(got), want, errs)
			}
		}
		if _, errs := found(t, i.Store, issue.Filter{Run: "unknown"}); len(errs) != 1 {
			t.Errorf("an unknown run: %q", errs)
		}
	})
}

func TestWithheldStepsAndMovedBodies(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		ctx, dir := t.Context(), t.TempDir()
		kept, moved, path := filepath.Join(dir, "kept"), filepath.Join(dir, "moved"), filepath.Join(dir, "run.zip")
		noError(t, os.Mkdir(kept, 0o700))
		i := r.start()
		ids, other := r.recordCalls(i, "eval", 3, kept), r.recordCalls(i, "other", 1, "")
		noError(t, i.EndRun(ctx, "eval"))
		export := func(opts issue.ExportOptions, leftOut int, want check.Verdict) *check.Report {
			t.Helper()
			if exported := must(i.ExportRuns(ctx, path, opts)); exported.BodiesLeftOut != leftOut {
				t.Errorf("%d bodies are left out, want %d", exported.BodiesLeftOut, leftOut)
			}
			return r.verifyRunFile(i.Store, path, want)
		}

		report := export(issue.ExportOptions{Withhold: ids[1:2]}, 0, check.VerdictIncomplete)
		file := must(zip.OpenReader(path))
		steps := string(must(fs.ReadFile(file, report.Runs[0].ID+"/steps.jsonl")))
		if report.Runs[0].Withheld != 1 || strings.Contains(steps, ids[1]) || len(file.File) != 6 ||
			strings.Contains(steps, digest.Sum([]byte("api key")).String()) {
			t.Errorf("the file has %d entries, and shows the withheld step or the buyer", len(file.File))
		}
		noError(t, file.Close())
		for _, id := range []string{other[0], issue.NewID(), ""} {
			if _, err := i.ExportRuns(ctx, path, issue.ExportOptions{Withhold: []string{id}}); err == nil {
				t.Errorf("%q, which is no step of the file, was withheld", id)
			}
		}

		noError(t, os.Rename(kept, moved))
		export(issue.ExportOptions{}, 6, check.VerdictIncomplete)
		export(issue.ExportOptions{BodyDirs: []string{dir, moved}}, 0, check.VerdictVerified)
		noError(t, os.WriteFile(filepath.Join(moved, ids[0]+".response"), []byte(`{"rate":"9"}`), 0o600))
		export(issue.ExportOptions{BodyDirs: []string{moved}}, 1, check.VerdictIncomplete)
		if _, err := i.ExportRuns(ctx, path, issue.ExportOptions{BodyDirs: []string{kept}}); err == nil {
			t.Error("a directory that does not exist was searched")
		}

		precious := filepath.Join(moved, ids[0]+".request")
		_, err := i.ExportRuns(ctx, precious, issue.ExportOptions{})
		if err == nil || must(os.ReadFile(precious))[0] != '{' {
			t.Errorf("a file that is no run file was replaced: %v", err)
		}
	})
}

func TestADamagedRunIsNotExported(t *testing.T) {
	t.Parallel()
	const lastCheckpoint = `(SELECT max(proof_seq) FROM issuer_checkpoints)`
	for change, want := range map[string]string{
		`DELETE FROM issuer_proofs WHERE step = 2`:                         "proofs has",
		`UPDATE issuer_proofs SET step = NULL WHERE step = 2`:              "step 2 of run",
		`UPDATE issuer_proofs SET run = 9 WHERE step = 4`:                  "step 4 of run",
		`UPDATE issuer_proofs SET body = substr(body, 2) WHERE step = 3`:   "the proof",
		`UPDATE issuer_proofs SET signer = signer + 1 WHERE step = 3`:      "checksum",
		`UPDATE issuer_runs SET steps = 3`:                                 "checkpoint 2",
		`UPDATE issuer_runs SET name = 'other'`:                            "checkpoint 1",
		`DELETE FROM issuer_runs`:                                          "the run of checkpoint 1",
		`DELETE FROM issuer_checkpoints WHERE number = 1`:                  "a checkpoint is missing",
		`DELETE FROM issuer_proofs WHERE seq = ` + lastCheckpoint:          "checkpoint 2 is missing",
		`DELETE FROM issuer_batches WHERE first_seq = 0`:                   "batch that begins",
		`DELETE FROM issuer_answers WHERE batch > 0 AND witness = 'entry'`: "a witness of",
		`UPDATE issuer_proofs SET step = step + 10 WHERE step <= 2;
			UPDATE issuer_proofs SET step = 13 - step WHERE step > 10`: "not those that it listed",
	} {
		t.Run(want, func(t *testing.T) {
			onBoth(t, func(t *testing.T, r *rig) {
				i := r.start()
				r.recordCalls(i, "eval", 2, "")
				noError(t, i.Flush(t.Context()))
				r.recordCalls(i, "eval", 2, "")
				noError(t, i.EndRun(t.Context(), "eval"))
				noError(t, i.Close(t.Context()))

				db, dir := r.database.Open(t), t.TempDir()
				must(db.Exec(change))
				store := must(issue.OpenStore(t.Context(), db))
				_, err := store.ExportRuns(t.Context(), filepath.Join(dir, "run.zip"), issue.ExportOptions{})
				if err == nil || !strings.Contains(err.Error(), "the store is damaged") ||
					!strings.Contains(err.Error(), want) {
					t.Errorf("the error is %v, want %q", err, want)
				}
				if left := must(os.ReadDir(dir)); len(left) > 0 {
					t.Errorf("the export left %v", left)
				}
			})
		})
	}
}

func TestARunThatWouldFailIsNotExported(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		ctx, path := t.Context(), filepath.Join(t.TempDir(), "run.zip")
		r.opts.NextKey = nextKey
		r.set(late)
		i := r.start()
		ids := r.recordCalls(i, "eval", 1, "")
		must(i.ForceRetire(ctx, must(i.History(ctx)).Keys[0].ID))
		r.recordCalls(i, "eval", 1, "")
		noError(t, i.EndRun(ctx, "eval"))
		if _, err := i.ExportRuns(ctx, path, issue.ExportOptions{}); err == nil || !strings.Contains(err.Error(), ids[0]) {
			t.Errorf("a step that was witnessed after its key was retired: %v", err)
		}
		must(i.ExportRuns(ctx, path, issue.ExportOptions{Withhold: ids}))
		r.verifyRunFile(i.Store, path, check.VerdictIncomplete)
	})
}

func TestARunWithNoWitnessIsExportedAsWaiting(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		ctx, path := t.Context(), filepath.Join(t.TempDir(), "run.zip")
		r.set(down)
		i := r.start()
		r.recordCalls(i, "eval", 2, "")
		asking, giveUp := context.WithCancel(ctx)
		ended := make(chan error)
		go func() { ended <- i.Store.EndRun(asking, "eval") }()
		var exported issue.Exported
		eventually(t, "the run has ended", func() bool {
			exported, _ = i.ExportRuns(ctx, path, issue.ExportOptions{})
			return exported.Runs != nil
		})
		giveUp()
		if err := <-ended; exported.Pending != 3 || !errors.Is(err, issue.ErrWaiting) {
			t.Errorf("%d proofs are pending, and ending gave %v", exported.Pending, err)
		}
		r.verifyRunFile(i.Store, path, check.VerdictWaiting)
	})
}

func TestAStoreEndsARunOnlyBesideAnIssuer(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		ctx := within(t, patience)
		i := r.start()
		r.recordCalls(i, "eval", 1, "")
		store := must(issue.OpenStore(ctx, r.database.Open(t)))
		noError(t, store.EndRun(ctx, "eval"))
		if err := store.EndRun(ctx, "unknown"); !errors.Is(err, issue.ErrNotFound) {
			t.Errorf("an unknown run: %v", err)
		}
		r.set(down)
		r.recordCalls(i, "late", 1, "")
		_ = i.Close(within(t, time.Second)) // it gives up on the witnesses
		noError(t, store.EndRun(ctx, "eval"))
		if err := store.EndRun(ctx, "late"); !errors.Is(err, issue.ErrNoIssuer) {
			t.Errorf("with no issuer: %v", err)
		}
	})
}

func TestAReleasedStoreHasNoRuns(t *testing.T) {
	t.Parallel()
	store := must(issue.OpenStore(t.Context(), releasedStore(t).Open(t)))
	_, exportErr := store.ExportRuns(t.Context(), filepath.Join(t.TempDir(), "run.zip"), issue.ExportOptions{})
	if endErr := store.EndRun(t.Context(), "agent-7"); !errors.Is(exportErr, issue.ErrNoRun) ||
		!errors.Is(endErr, issue.ErrNotFound) {
		t.Errorf("exporting: %v; ending: %v", exportErr, endErr)
	}
}
