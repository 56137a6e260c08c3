package run_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/internal/runtest"
	"github.com/proofkit/proofkit/run"
)

// A forger edits the file of one run at random.
type forger struct {
	*rand.Rand
	run   *runtest.Run
	files runtest.Files
}

func (f forger) line(name string) (lines []Doc, i int) {
	lines = f.files.Lines(name)
	if len(lines) == 0 {
		return []Doc{{}}, 0
	}
	return lines, f.IntN(len(lines))
}

func (f forger) body() string {
	return f.run.Body(1+f.IntN(len(f.run.Steps)), []string{"request", "response"}[f.IntN(2)])
}

// paths lists the members of a document at every depth.
func paths(doc Doc) (all []string) {
	for _, name := range slices.Sorted(maps.Keys(doc)) {
		all = append(all, name)
		if inner, ok := doc[name].(Doc); ok {
			for _, path := range paths(inner) {
				all = append(all, name+"."+path)
			}
		}
	}
	return all
}

// editLines removes, swaps, repeats, blanks or edits a line.
func (f forger) editLines(name string) {
	lines, i := f.line(name)
	j := f.IntN(len(lines))
	members := append(paths(lines[i]), "note")
	member := members[f.IntN(len(members))]
	switch f.IntN(7) {
	case 0:
		lines = slices.Delete(lines, i, i+1)
	case 1:
		lines[i], lines[j] = lines[j], lines[i]
	case 2:
		lines = slices.Insert(lines, j, lines[i])
	case 3:
		lines[i] = runtest.Withheld(lines[i])
	case 4:
		lines[i] = lines[i].Without(member)
	case 5:
		lines[i] = lines[i].With(member, lines[j].Get(member))
	case 6:
		lines[i] = lines[i].With(member, []any{"x", 1, nil, true}[f.IntN(4)])
	}
	f.files.SetLines(name, lines)
}

// editSteps rearranges whole steps with their bodies, as a careful forger would.
func (f forger) editSteps() {
	edited := *f.run
	edited.Steps = slices.Clone(edited.Steps)
	i, j := f.IntN(len(edited.Steps)), f.IntN(len(edited.Steps))
	switch f.IntN(5) {
	case 0:
		edited.Steps = slices.Delete(edited.Steps, i, i+1)
	case 1:
		edited.Steps[i], edited.Steps[j] = edited.Steps[j], edited.Steps[i]
	case 2:
		edited.Steps = slices.Insert(edited.Steps, j, edited.Steps[i])
	case 3:
		edited.Checkpoints = edited.Checkpoints[:1]
		edited.Steps = edited.Steps[:edited.Checkpoints[0].Get("request_data.steps").(int)]
	case 4:
		owner := edited.Steps[i].Proof
		edited.Steps[i] = runtest.Step{Proof: owner.Without("request_data"), Request: owner["request_data"].(Doc).JSON(),
			Response: edited.Steps[i].Response}
	}
	clear(f.files)
	maps.Copy(f.files, runtest.FilesOf(&edited))
}

func (f forger) editBodies() {
	name, other := f.body(), f.body()
	body := slices.Clone(f.files[name])
	switch f.IntN(5) {
	case 0:
		delete(f.files, name)
	case 1:
		f.files[name], f.files[other] = f.files[other], body
	case 2:
		f.files[name] = []byte{}
	case 3:
		f.files[name] = bytes.Replace(body, []byte("{"), []byte(`{"amount":9000,`), 1)
	case 4:
		if len(body) > 0 {
			body[f.IntN(len(body))] ^= 1 << f.IntN(7)
		}
		f.files[name] = body
	}
}

// story returns the report on a file, and everything that it shows of the calls.
func story(t *testing.T, files runtest.Files, opts run.Options) (*check.Report, string) {
	t.Helper()
	var told strings.Builder
	opts.OnStep = func(step *run.Step) {
		fmt.Fprintln(&told, step.Run, step.Number, step.Report.ChainHash)
		for _, field := range []string{"seller", "timestamp", "agent_identity", "request_data", "response_data"} {
			fmt.Fprintf(&told, "%s\n", step.Report.Proven.Get(field))
		}
		for _, body := range []*run.Body{step.RequestBody, step.ResponseBody} {
			if body != nil {
				prooftest.Must(body.WriteTo(&told))
			}
		}
	}
	report := run.Verify(t.Context(), run.FromFS(files.FS()), opts)
	for _, r := range report.Runs {
		fmt.Fprintln(&told, r.ID, r.Name, r.Steps, r.Withheld, r.Ended)
	}
	return report, told.String()
}

func TestNothingHiddenOrChangedIsVerified(t *testing.T) {
	issuer := newIssuer()
	opts := optionsOf(issuer)
	random := rand.New(rand.NewPCG(13, 1))
	verdicts := map[check.Verdict]int{}
	for _, batches := range [][]int{{1, 1}, {2, 0, 1}, {3, 2}} {
		r := issuer.Run("nightly", batches...)
		honest := runtest.FilesOf(r)
		report, want := story(t, honest, opts)
		if report.Verdict != check.VerdictVerified {
			t.Fatal(report.Err())
		}
		for trial := range 300 {
			f := forger{random, r, maps.Clone(honest)}
			for range 1 + random.IntN(2) {
				[]func(){
					f.editSteps, f.editBodies,
					func() { f.editLines(r.StepsName()) },
					func() { f.editLines(runtest.List) },
				}[random.IntN(4)]()
			}
			report, got := story(t, f.files, opts)
			verdicts[report.Verdict]++
			if report.Verdict == check.VerdictVerified && got != want {
				t.Fatalf("batches %v, trial %d: verified, yet it shows\n%s\nin place of\n%s", batches, trial, got, want)
			}
		}
	}
	for _, verdict := range []check.Verdict{"verified", "incomplete", "failed", "malformed"} {
		if verdicts[verdict] < 20 {
			t.Errorf("the edits are too much alike: %v", verdicts)
		}
	}
}
