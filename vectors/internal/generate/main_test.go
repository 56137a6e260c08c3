package main

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/vectors"
	"github.com/proofkit/proofkit/vectors/internal/format"
)

func copyOfSuite(t *testing.T) string {
	dir := t.TempDir()
	must(0, os.CopyFS(dir, os.DirFS("../../suite")))
	return dir
}

func contents(dir string) map[string]string {
	files := map[string]string{}
	must(0, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path] = string(must(os.ReadFile(filepath.Join(dir, path))))
		}
		return err
	}))
	return files
}

func editManifest(dir string, edit func(*format.Manifest)) {
	path := filepath.Join(dir, "proofs.json")
	m := must(format.Parse(must(os.ReadFile(path))))
	edit(m)
	must(0, os.WriteFile(path, must(jsonio.Marshal(m)), 0o644))
}

func TestSuiteIsUpToDate(t *testing.T) {
	dir := copyOfSuite(t)
	if err := generate(dir); err != nil || !maps.Equal(contents(dir), contents("../../suite")) {
		t.Errorf("the generator changes the suite (%v): run go generate ./vectors", err)
	}
}

func TestAddsMissingVectorUnderRecordedTrust(t *testing.T) {
	dir := copyOfSuite(t)
	editManifest(dir, func(m *format.Manifest) {
		must(0, os.Remove(filepath.Join(dir, m.Vectors[0].Document)))
		m.Vectors = m.Vectors[1:]
	})
	before := contents(dir)
	must(0, generate(dir))
	after := contents(dir)
	for path, content := range before {
		if (after[path] != content) != (path == "proofs.json") {
			t.Errorf("%s: only the manifest must change", path)
		}
	}
	outcomes := must(vectors.Run(t.Context(), []byte(after["proofs.json"]), os.DirFS(dir), vectors.Proofkit))
	last := outcomes[len(outcomes)-1]
	if !vectors.Passed(outcomes) || last.Name != "v0-owner" || len(after) != len(before)+1 {
		t.Errorf("%d files became %d, and the last vector is %+v", len(before), len(after), last)
	}
}

func TestRefusesToRewrite(t *testing.T) {
	for want, edit := range map[string]func(*format.Manifest){
		"v0-owner is on record with another expectation": func(m *format.Manifest) {
			m.Vectors[0].Expect.Issuer = "other.test"
		},
		"files/v0-owner.json exists already": func(m *format.Manifest) { m.Vectors = m.Vectors[1:] },
	} {
		dir := copyOfSuite(t)
		editManifest(dir, edit)
		before := contents(dir)
		err := generate(dir)
		if err == nil || !strings.Contains(err.Error(), want) || !maps.Equal(before, contents(dir)) {
			t.Errorf("%v, want no change and an error with %q", err, want)
		}
	}
}
