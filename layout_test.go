package proofkit_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const modulePath = "github.com/proofkit/proofkit"

// layers is the import order of docs/architecture.md, lowest first.
var layers = [][]string{
	{"commit/canon", "commit/merkle", "commit/digest", "check", "signature", "quorum"},
	{"commit", "proof/exchange", "tsa", "rekor", "tsa/tsatest", "rekor/rekortest"},
	{"trust"},
	{"anchor"},
	{"proof", "certificate"},
	{"", "proof/issue", "quorum/registry"},
	{"vectors", "proof/proofhttp", "proof/issue/issuetest"},
}

// dependencies returns everything that each package links, by import path.
func dependencies(t *testing.T) map[string][]string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	deps := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		deps[paths[0]] = paths[1:]
	}
	return deps
}

// layerOf returns the layer of a public package of the library, and false for any other package.
func layerOf(t *testing.T, path string) (int, bool) {
	t.Helper()
	name, ours := strings.CutPrefix(path, modulePath)
	if !ours || strings.Contains(name, "/internal/") || strings.HasPrefix(name, "/cmd/") || strings.HasPrefix(name, "/examples/") {
		return 0, false
	}
	layer := slices.IndexFunc(layers, func(names []string) bool { return slices.Contains(names, strings.TrimPrefix(name, "/")) })
	if layer < 0 {
		t.Fatalf("%s has no place in the import order", path)
	}
	return layer, true
}

func TestImportsRunOneWay(t *testing.T) {
	public := 0
	for path, deps := range dependencies(t) {
		layer, ok := layerOf(t, path)
		if !ok {
			continue
		}
		public++
		for _, dep := range deps {
			if above, ok := layerOf(t, dep); ok && above > layer {
				t.Errorf("%s links %s, which stands above it", path, dep)
			}
			for _, banned := range []string{"modernc.org/", "github.com/jackc/", "github.com/spf13/", "testing", modulePath + "/internal/prooftest"} {
				if strings.HasPrefix(dep, banned) {
					t.Errorf("%s links %s", path, dep)
				}
			}
			if path == modulePath && (strings.HasSuffix(dep, "/tsatest") || strings.HasSuffix(dep, "/rekortest") || dep == "database/sql") {
				t.Errorf("a program that only verifies links %s", dep)
			}
		}
	}
	if want := len(slices.Concat(layers...)); public != want {
		t.Errorf("found %d public packages, want %d", public, want)
	}
}
