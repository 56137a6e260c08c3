//go:build unix

package doctest

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/internal/testenv"
)

func read(name string) string {
	return string(prooftest.Must(os.ReadFile(filepath.Join(testenv.Root(), name))))
}

// blocks returns the code blocks of one language on a page.
func blocks(page, language string) (found []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(read(page), -1) {
		found = append(found, match[1])
	}
	return found
}

// A walkthrough says how to follow a page as its reader would.
type walkthrough struct {
	// setUp is shell that makes what the page assumes that the reader has.
	setUp string
	// lastFirst runs the page's last block before the others.
	lastFirst bool
	// fillIn lists pairs of a placeholder on the page and what the reader would type.
	fillIn []string
	// want is text that the output must have.
	want []string
}

// preamble stops a page's servers when it ends, and makes its pauses last as long as this machine needs.
const preamble = `set -euo pipefail
trap 'jobs -p | xargs kill 2>/dev/null || true; wait' EXIT
sleep() {
  for _ in $(seq 600); do
    health=$(curl -fs "http://$SERVER/healthz") && ! grep -q '": *[1-9]' <<<"$health" && return
    command sleep 0.1
  done
  return 1
}
`

func walkthroughs(upstream string) map[string]walkthrough {
	recordOneCall := `proofkitd record --dev --state state --upstream API=` + upstream +
		` -- sh -c 'curl -s -H "X-Agent-Identity: billing-bot" "$API"'`
	return map[string]walkthrough{
		"README.md": {
			setUp: `cd "$ROOT"`,
			fillIn: []string{
				"go test ./...", "go list ./... # running it would never end",
				"/tmp/demo", `"$OLDPWD"/demo`,
				"http://127.0.0.1:9000", upstream,
			},
			want: []string{"fail disclosure", "VERIFIED  testdata", "accounts for every call"},
		},
		"docs/verifying.md": {want: []string{"VERIFIED  bundle.json", "the given response is the one"}},
		"docs/issuing.md": {
			fillIn: []string{
				"http://127.0.0.1:9000", upstream + ` --listen "$SERVER"`,
				"127.0.0.1:8080", "$SERVER",
				"--owner ID", `--owner "$(grep -o 'prf_[0-9a-f_]*' proofs.jsonl)"`,
				"key-3f9a61c07be2d458", `"$(grep -o 'key-[0-9a-f]*' state/trust.json)"`,
			},
			want: []string{"Proof-I", "VERIFIED", "retired"},
		},
		"docs/record.md": {fillIn: []string{"http://127.0.0.1:9000", upstream}, want: []string{"VERIFIED  run.zip"}},
		"docs/runs.md": {
			fillIn: []string{"http://127.0.0.1:9000", upstream + ` --listen "$SERVER"`, "127.0.0.1:8080", "$SERVER"},
			want:   []string{"VERIFIED", "nightly-eval"},
		},
		"docs/certificates.md": {
			setUp: `cp "$ROOT"/certificate/testdata/served-rows.jsonl rows.jsonl; ` +
				`cp "$ROOT"/certificate/testdata/transcript.txt .`,
			lastFirst: true,
			fillIn: []string{
				"proofkitd registry add-key --keys keys.json --account example-lab",
				"export CERTVERIFY_API_KEY=$(proofkitd registry add-key --keys keys.json --account example-lab)",
				"--db registry.db", "--db registry.db & sleep",
				"127.0.0.1:8080", "$SERVER",
				"https://registry.example.com", "http://$SERVER",
				"$ID", `$(certverify rows | grep -o '^[0-9a-f]\{64\}')`,
			},
			want: []string{"VERIFIED", `"visibility":"listed"`},
		},
		"docs/operating.md": {
			setUp: recordOneCall + `; mkdir backups; proofkitd registry add-key --keys keys.json --account lab; ` +
				`proofkitd registry --keys keys.json --listen "$SERVER" & sleep`,
			want: []string{"backups/state", "backups/registry.db"},
		},
		"docs/erasure.md": {setUp: recordOneCall, want: []string{"proofs that match: 1", "body files removed: 2"}},
		"docs/mcp.md":     {want: []string{"VERIFIED", "tools/call add"}},
		"docs/conformance.md": {
			setUp:  `cp vectors/testdata/hashing.json test-vectors.json`,
			fillIn: []string{"python3 my_verifier.py", "proofkit verify"},
			want:   []string{" 0 failed"},
		},
		"docs/performance.md": {
			setUp:  `cd "$ROOT"`,
			fillIn: []string{"-bench . ", "-bench 'Seal$' -benchtime 1x ", "./...", "./proof/issue"},
			want:   []string{"BenchmarkSeal"},
		},
	}
}

func TestCommandsInTheDocsRun(t *testing.T) {
	bash := testenv.Program(t, "bash")
	testenv.Program(t, "curl")
	testenv.Program(t, "openssl")
	bin := t.TempDir()
	env := append(os.Environ(), "ROOT="+testenv.Root(), "GOBIN="+bin,
		"PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	install := exec.CommandContext(t.Context(), "go", "install", "./cmd/...")
	install.Dir, install.Env = testenv.Root(), env
	if out, err := install.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "1.08\n")
	}))
	defer upstream.Close()

	for _, path := range append(prooftest.Must(filepath.Glob(filepath.Join(testenv.Root(), "docs", "*.md"))),
		filepath.Join(testenv.Root(), "README.md")) {
		page := filepath.ToSlash(prooftest.Must(filepath.Rel(testenv.Root(), path)))
		commands := blocks(page, "sh")
		if len(commands) == 0 {
			continue
		}
		t.Run(page, func(t *testing.T) {
			w, ok := walkthroughs(upstream.URL)[page]
			if !ok {
				t.Fatal("the page has commands, and no walkthrough")
			}
			if last := len(commands) - 1; w.lastFirst {
				commands = slices.Concat(commands[last:], commands[:last])
			}
			script := strings.Join(commands, "")
			for pair := range slices.Chunk(w.fillIn, 2) {
				if !strings.Contains(script, pair[0]) {
					t.Fatalf("the page no longer has %q", pair[0])
				}
				script = strings.ReplaceAll(script, pair[0], pair[1])
			}
			shell := exec.CommandContext(t.Context(), bash, "-c", preamble+w.setUp+"\n"+script)
			shell.Dir, shell.Env = workspace(t), append(slices.Clip(env), "SERVER="+freeAddress())
			out, err := shell.CombinedOutput()
			if err != nil || slices.ContainsFunc(w.want,
				func(want string) bool { return !strings.Contains(string(out), want) }) {
				t.Errorf("%v; want %q in:\n%s", err, w.want, out)
			}
		})
	}
}

// workspace returns a directory with the samples of the checkout, and a certificate's body.
func workspace(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for _, name := range []string{"testdata", "vectors"} {
		if err := os.Symlink(filepath.Join(testenv.Root(), name), filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	var golden struct{ Body json.RawMessage }
	if err := json.Unmarshal([]byte(read("certificate/testdata/certificate.json")), &golden); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "body.json"), golden.Body, 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

func freeAddress() string {
	listener := prooftest.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}

// snippets surrounds the Go of the docs with the imports and variables that it assumes.
const snippets = `package snippets

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/exchange"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/proofhttp"
	"github.com/proofkit/proofkit/proof/proofmcp"
	"github.com/proofkit/proofkit/trust"
)

var (
	ctx                                         context.Context
	data, keys, opened, body, request, response []byte
	requestDocument exchange.Request
	responseDocument exchange.Response
	order string
	issuer *issue.Issuer
	serverStdin, serverStdout *os.File
	pay func(transaction string)
)
`

func TestGoInTheDocsCompiles(t *testing.T) {
	source := snippets
	for page, unused := range map[string]string{
		"README.md": "err", "docs/verifying.md": "err", "docs/mcp.md": "err",
		"docs/issuing.md": "err", "docs/recording.md": "client",
	} {
		source += "func _() {\n" + strings.Join(blocks(page, "go"), "") + "_ = " + unused + "\n}\n"
	}
	file := filepath.Join(t.TempDir(), "snippets.go")
	if err := os.WriteFile(file, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.CommandContext(t.Context(), "go", "build", file).CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}
