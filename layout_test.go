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
	{"commit/canon", "commit/merkle", "commit/digest", "check", "signature", "quorum", "kms"},
	{"commit", "proof/exchange", "proof/event", "tsa", "rekor", "tsa/tsatest", "rekor/rekortest"},
	{"trust"},
	{"anchor"},
	{"proof"},
	{"run"},
	{"certificate"},
	{"", "proof/issue", "quorum/registry"},
	{"vectors", "proof/proofhttp", "proof/proofmcp", "proof/issue/issuetest", "proof/issue/statedir"},
	{"metrics"},
}

// dependencies returns everything that each package links, by import path.
func dependencies(t *testing.T) map[string][]string {
	t.Helper()
	const format = `{{.ImportPath}} {{join .Deps " "}}`
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", format, "./...").Output()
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
	if !ours || strings.Contains(name, "/internal/") || hasPrefix(name, "/cmd/", "/examples/") {
		return 0, false
	}
	name = strings.TrimPrefix(name, "/")
	layer := slices.IndexFunc(layers, func(names []string) bool { return slices.Contains(names, name) })
	if layer < 0 {
		t.Fatalf("%s has no place in the import order", path)
	}
	return layer, true
}

func hasPrefix(path string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
}

// isBanned reports whether a public package must not link dep.
func isBanned(path, dep string) bool {
	switch {
	case hasPrefix(dep, "github.com/spf13/", "testing", modulePath+"/internal/prooftest"):
		return true
	case hasPrefix(dep, "modernc.org/", "github.com/jackc/"): // only a state directory picks its own driver
		return path != modulePath+"/proof/issue/statedir"
	case hasPrefix(dep, "github.com/prometheus/"):
		return path != modulePath+"/metrics"
	case hasPrefix(dep, "google.golang.org/protobuf"): // it comes with the KMS and Prometheus clients
		return !hasPrefix(path, modulePath+"/kms", modulePath+"/metrics", modulePath+"/proof/issue/statedir")
	case path == modulePath: // a program that only verifies
		return hasPrefix(dep, "database/sql", modulePath+"/tsa/tsatest", modulePath+"/rekor/rekortest")
	}
	return false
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
				t.Errorf("%s links %s, which is above it", path, dep)
			}
			if isBanned(path, dep) {
				t.Errorf("%s links %s", path, dep)
			}
		}
	}
	if want := len(slices.Concat(layers...)); public != want {
		t.Errorf("found %d public packages, want %d", public, want)
	}
}

func TestVerifyingProgramsLinkNoProtobuf(t *testing.T) {
	for program, platform := range map[string][]string{
		"./cmd/proofkit":     nil,
		"./examples/web/...": {"GOOS=js", "GOARCH=wasm"},
	} {
		list := exec.CommandContext(t.Context(), "go", "list", "-deps", program)
		list.Env = append(list.Environ(), platform...)
		out, err := list.Output()
		if err != nil || !strings.Contains(string(out), modulePath+"/proof\n") {
			t.Fatalf("listing what %s links: %v", program, err)
		}
		if strings.Contains(string(out), "protobuf") {
			t.Errorf("%s links protobuf", program)
		}
	}
}
