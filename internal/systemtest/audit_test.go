//go:build linux && !race

package systemtest

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
)

// A record is a proof as the commands print it, read without the library.
type record struct {
	ID      string `json:"proof_id"`
	Request struct {
		Target    string
		Truncated bool
		Number    int // of a checkpoint
	} `json:"request_data"`
	Response struct {
		Status     int
		Unanswered string
		Truncated  bool
	} `json:"response_data"`
}

// A listedRun is a line of "proofkitd runs --json".
type listedRun struct {
	Run, Name, Ended string
	Steps            int
}

func readLines[T any](t *testing.T, text []byte) (all []T) {
	t.Helper()
	for line := range bytes.Lines(text) {
		var value T
		ok(t, json.Unmarshal(line, &value))
		all = append(all, value)
	}
	return all
}

func (r *replica) runs() []listedRun {
	r.t.Helper()
	return readLines[listedRun](r.t, run(r.t, proofkitd, r.onStore("runs", "--json")...))
}

// endRuns ends the open runs. On PostgreSQL that waits for the leases of dead
// processes, whereas a stop before those lapse would leave the runs open.
func (r *replica) endRuns() {
	r.t.Helper()
	for _, listed := range r.runs() {
		if listed.Ended == "" {
			run(r.t, proofkitd, append(r.onStore("runs", "end"), listed.Name)...)
		}
	}
}

// audit compares what the upstream and the callers saw with the store, the kept
// bodies and the run file. Every replica must have stopped, the first one last.
// It returns the proofs, and the path of the run file.
func (tr *traffic) audit() (map[*call]record, string) {
	tr.t.Helper()
	tr.upstream.Close() // so that every arrival is counted
	proofs := tr.auditProofs()
	tr.auditBodies(proofs)
	runFile := tr.auditRuns(proofs)

	unanswered := map[string]int{}
	for _, p := range proofs {
		unanswered[p.Response.Unanswered]++
	}
	delete(unanswered, "")
	tr.t.Logf("%d calls: %d refused, %d arrived, %d answered whole; %d proofs, unanswered: %v",
		len(tr.calls), tr.count(refused), tr.count(arrived), tr.count(answered), len(proofs), unanswered)
	return proofs, runFile
}

// auditProofs requires exactly one proof of each call that arrived, which agrees with what its caller saw.
func (tr *traffic) auditProofs() map[*call]record {
	t := tr.t
	proofs := map[*call]record{}
	for _, p := range readLines[record](t, run(t, proofkitd, tr.replicas[0].onStore("export", "--owner")...)) {
		n, err := strconv.Atoi(path.Base(p.Request.Target))
		ok(t, err)
		if first, twice := proofs[tr.calls[n]]; twice {
			t.Errorf("%v has the proofs %s and %s", tr.calls[n], first.ID, p.ID)
		}
		proofs[tr.calls[n]] = p
	}
	for _, c := range tr.calls {
		p, proved := proofs[c]
		switch {
		case c.arrivals > 1:
			t.Errorf("%v arrived %d times", c, c.arrivals)
		case arrived(c) && !proved:
			t.Errorf("%v arrived, and has no proof", c)
		case arrived(c) && (refused(c) || p.Response.Unanswered == "not_sent"):
			t.Errorf("%v arrived, but its caller or its proof %+v says that it did not", c, p)
		case !arrived(c) && p.Response.Status != 0:
			t.Errorf("%v never arrived, but has the proof %+v", c, p)
		case (c.proofID != "" || c.whole) && c.proofID != p.ID:
			t.Errorf("%v was told of the proof %q, and has %q", c, c.proofID, p.ID)
		case c.whole && (p.Response.Status != c.status || p.Response.Truncated || p.Request.Truncated):
			t.Errorf("%v was answered whole, but has the proof %+v", c, p)
		}
	}
	if tr.count(answered) == 0 {
		t.Error("no call was answered")
	}
	return proofs
}

// keptBodies returns the path of each file in the replicas' directories of bodies, by its name.
func (tr *traffic) keptBodies() map[string]string {
	files := map[string]string{}
	for _, r := range tr.replicas {
		ok(tr.t, filepath.WalkDir(r.bodies, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files[entry.Name()] = path
			}
			return err
		}))
	}
	return files
}

// auditBodies requires both bodies of each proof that is not interrupted, and no other or partial file.
func (tr *traffic) auditBodies(proofs map[*call]record) {
	t := tr.t
	files := tr.keptBodies()
	for c, p := range proofs {
		_, response := c.response()
		if p.Response.Unanswered != "" && p.Response.Unanswered != "interrupted" {
			response = nil
		}
		for _, side := range []struct {
			name      string
			sent      []byte
			truncated bool
		}{
			{p.ID + ".request", c.request(), p.Request.Truncated},
			{p.ID + ".response", response, p.Response.Truncated},
		} {
			file, exists := files[side.name]
			delete(files, side.name)
			interrupted := p.Response.Unanswered == "interrupted"
			if !exists {
				// The intent of a call that was refused may have been stored, and such a call never had bodies.
				if !interrupted && !refused(c) {
					t.Errorf("%v lacks %s of its proof %+v", c, side.name, p)
				}
				continue
			}
			kept, err := os.ReadFile(file)
			ok(t, err)
			// A call that was hung up on and then interrupted has no proof of where its bodies broke off.
			mayBeCut := side.truncated || interrupted && (c.hangUp != never || c.hold != nil)
			if !bytes.HasPrefix(side.sent, kept) || len(kept) < len(side.sent) && !mayBeCut {
				t.Errorf("%v: %s has %d bytes, which are not the %d sent", c, side.name, len(kept), len(side.sent))
			}
		}
	}
	for _, file := range files {
		t.Errorf("%s belongs to no proof", file)
	}
}

// auditRuns requires that each run has ended and verifies, that each proof is a step
// of exactly one, which has its call's name, and that no checkpoint is missing.
func (tr *traffic) auditRuns(proofs map[*call]record) (runFile string) {
	t := tr.t
	first := tr.replicas[0]
	runFile = filepath.Join(t.TempDir(), "runs.zip")
	run(t, proofkitd, first.onStore("runs", "export", "-o", runFile)...)
	run(t, proofkit, "verify", "--quiet", "--offline", "--trust", first.trustFile(), runFile)
	archive, err := zip.OpenReader(runFile)
	ok(t, err)
	defer archive.Close()
	entry := func(name string) []record {
		text, err := fs.ReadFile(archive, name)
		ok(t, err)
		return readLines[record](t, text)
	}

	runsOf := map[string][]string{} // the names, by the id of a proof
	for _, listed := range first.runs() {
		if listed.Ended == "" {
			t.Fatalf("the run %+v has not ended", listed)
		}
		steps := entry(listed.Run + "/steps.jsonl")
		if len(steps) != listed.Steps {
			t.Errorf("the file has %d steps of the run %+v", len(steps), listed)
		}
		for _, step := range steps {
			runsOf[step.ID] = append(runsOf[step.ID], listed.Name)
		}
	}
	for c, p := range proofs {
		if !slices.Equal(runsOf[p.ID], []string{c.run}) {
			t.Errorf("%v of the run %q is a step of the runs %q", c, c.run, runsOf[p.ID])
		}
	}
	if len(runsOf) != len(proofs) {
		t.Errorf("the runs have %d steps, and the store has %d proofs", len(runsOf), len(proofs))
	}

	var numbers []int
	for _, checkpoint := range entry("proofkit-runs.jsonl") {
		numbers = append(numbers, checkpoint.Request.Number)
	}
	slices.Sort(numbers)
	for n, number := range numbers {
		if number != n+1 {
			t.Fatalf("the checkpoints have the numbers %v", numbers)
		}
	}
	return runFile
}
