//go:build linux && !race

package systemtest

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/proofkit/proofkit/internal/proctest"
	"github.com/proofkit/proofkit/internal/testenv"
)

// release is the commit of the first release.
const release = "18c3e5a"

// checkOutRelease returns a directory with the files of the release.
func checkOutRelease(t testing.TB) string {
	t.Helper()
	packed, err := exec.Command("git", "-C", testenv.Root(), "archive", "--format=zip", "-0", release).Output()
	if err != nil {
		testenv.Missing(t, "git, and the history back to commit "+release)
	}
	archive, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	ok(t, err)
	dir := t.TempDir()
	ok(t, os.CopyFS(dir, archive))
	return dir
}

// buildReleased builds a command in the release's directory, and returns the program's path.
func buildReleased(t testing.TB, dir, command string) string {
	t.Helper()
	program := filepath.Join(dir, command+".exe")
	err := proctest.Build(dir, command, program)
	if err != nil && strings.Contains(err.Error(), "GOPROXY=off") {
		testenv.Missing(t, "the modules of commit "+release+" in the module cache")
	}
	ok(t, err)
	return program
}

func TestReleasedVerifierVerifiesNewProofs(t *testing.T) {
	begin(t)
	dir := checkOutRelease(t)
	verifier := buildReleased(t, dir, "proofkit")

	// Every kind of call, one that is interrupted, one that is cut off, and one that is never sent.
	tr := newTraffic(t, 11)
	r := tr.newReplica("")
	r.flags = []string{"--stop-timeout", "100ms"}
	r.start()
	for k := range kinds {
		tr.send(*r.address.Load(), tr.add(&call{kind: k}))
	}
	for _, end := range []func(){r.kill, r.stop} {
		_, finish := tr.hold(r)
		end()
		finish()
		r.start()
	}
	tr.upstream.Close()
	tr.send(*r.address.Load(), tr.add(new(call)))
	r.stop()
	proofs, runFile := tr.audit()
	if len(proofs) != int(kinds)+3 {
		t.Fatalf("%d calls have %d proofs", len(tr.calls), len(proofs))
	}

	verify := func(documents []byte, flags ...string) {
		t.Helper()
		file := filepath.Join(t.TempDir(), "proofs.jsonl")
		ok(t, os.WriteFile(file, documents, 0o600))
		run(t, verifier, append([]string{
			"verify", "--offline", "--min-witnesses", "2", "--trust", r.trustFile(), file,
		}, flags...)...)
	}
	verify(run(t, proofkitd, r.onStore("export")...))
	kept := tr.keptBodies()
	for _, p := range proofs {
		flags := []string{"--request", kept[p.ID+".request"]}
		if p.Response.Unanswered == "" {
			flags = append(flags, "--response", kept[p.ID+".response"])
		}
		verify(run(t, proofkitd, r.onStore("export", "--owner", p.ID)...), flags...)
	}

	// Checkpoints and steps are ordinary proofs too.
	archive, err := zip.OpenReader(runFile)
	ok(t, err)
	defer archive.Close()
	steps, err := fs.Glob(archive, "*/steps.jsonl")
	ok(t, err)
	for _, name := range append(steps, "proofkit-runs.jsonl") {
		documents, err := fs.ReadFile(archive, name)
		ok(t, err)
		verify(documents)
	}
}

// The go command sees the released examples in place of today's, and runs them with the output that they expect.
func TestReleasedExamplesRunUnchanged(t *testing.T) {
	begin(t)
	root := testenv.Root()
	released := checkOutRelease(t)
	replace := map[string]string{}
	for _, dir := range []string{root, released} {
		ok(t, fs.WalkDir(os.DirFS(dir), "examples", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			replace[filepath.Join(root, name)] = "" // which hides it
			if dir == released {
				replace[filepath.Join(root, name)] = filepath.Join(dir, name)
			}
			return nil
		}))
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replace})
	ok(t, err)
	overlayFile := filepath.Join(released, "overlay.json")
	ok(t, os.WriteFile(overlayFile, overlay, 0o600))

	page := exec.CommandContext(t.Context(), "go", "build", "-overlay", overlayFile, "-o", os.DevNull, "./examples/web/wasm")
	page.Dir = root
	page.Env = append(os.Environ(), "GOOS=js", "GOARCH=wasm")
	if out, err := page.CombinedOutput(); err != nil {
		t.Errorf("the released page does not build (%v):\n%s", err, out)
	}

	programs := []string{"./examples/agent", "./examples/certificate", "./examples/handover", "./examples/quickstart"}
	args := append([]string{"test", "-overlay", overlayFile, "-v", "-vet=off", "-ldflags=-s"}, programs...)
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir = root
	out, err := cmd.CombinedOutput()
	if passed := bytes.Count(out, []byte("--- PASS: Example ")); err != nil || passed != len(programs) {
		t.Errorf("%d of %d examples passed (%v):\n%s", passed, len(programs), err, out)
	}
}
