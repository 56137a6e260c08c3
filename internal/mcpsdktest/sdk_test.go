package mcpsdktest

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/internal/versus"
	"github.com/proofkit/proofkit/run"
	"github.com/proofkit/proofkit/trust"
)

const (
	withInitialize = "2025-11-25"
	stateless      = "2026-07-28"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func execute(t testing.TB, dir, name string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s %q: %v\n%s", name, args, err, out)
	}
}

// build builds proofkitd in the main module, as users do.
func build(t testing.TB) string {
	binary := filepath.Join(t.TempDir(), "proofkitd.exe")
	execute(t, "../..", "go", "build", "-buildvcs=false", "-ldflags=-s", "-o", binary, "./cmd/proofkitd")
	return binary
}

// connect starts the mock server behind the words of wrapper, and returns the file of what it reads.
func connect(t testing.TB, version string, wrapper ...string) (session *mcp.ClientSession, log string) {
	log = filepath.Join(t.TempDir(), "seen.jsonl")
	command := slices.Concat(wrapper, []string{must(os.Executable())})
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Env = []string{logVariable + "=" + log}
	cmd.Stderr = os.Stderr
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil)
	transport := &mcp.CommandTransport{Command: cmd, TerminateDuration: time.Minute}
	return must(client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})), log
}

func callTool(t testing.TB, session *mcp.ClientSession, name string) {
	result := must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: echo{"héllo"}}))
	if text := result.Content[0].(*mcp.TextContent).Text; result.IsError || !strings.Contains(text, "héllo") {
		t.Fatalf("%s returned %s", name, text)
	}
}

func TestRunHasExactlyWhatTheServerSaw(t *testing.T) {
	binary := build(t)
	common := []string{"tools/list", "tools/call echo", "tools/call missing", "resources/read file:///notes"}
	for version, own := range map[string][]string{
		withInitialize: {"initialize", "notifications/initialized", "tools/call ask", "ping"},
		stateless:      {"server/discover"},
	} {
		t.Run(version, func(t *testing.T) {
			state := filepath.Join(t.TempDir(), "state")
			session, log := connect(t, version, binary, "mcp", "--dev", "--state", state, "--")
			must(session.ListTools(t.Context(), nil))
			callTool(t, session, "echo")
			if _, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "missing"}); err == nil {
				t.Error("a missing tool gave no error")
			}
			must(session.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "file:///notes"}))
			if version == withInitialize {
				callTool(t, session, "ask")
			}
			if err := session.Close(); err != nil {
				t.Fatal(err)
			}

			execute(t, state, binary, "runs", "export", "--state", ".", "-o", "run.zip")
			calls, fromClient := verifyRun(t, state)
			wantSame(t, calls, slices.Concat(common, own))
			wantSame(t, fromClient, strings.Split(strings.TrimSpace(string(must(os.ReadFile(log)))), "\n"))
		})
	}
}

// verifyRun returns the method and name of each step, and the messages that went to the server.
func verifyRun(t *testing.T, state string) (calls, fromClient []string) {
	trusted := must(trust.Parse(must(os.ReadFile(filepath.Join(state, "trust.json")))))
	verifier := must(proofkit.NewVerifier(proofkit.Options{Trust: trusted, Offline: true}))
	report, err := verifier.Verify(t.Context(), proofkit.Input{
		RunFile: run.FromPath(filepath.Join(state, "run.zip")),
		OnStep: func(step *run.Step) {
			rpc := step.Request.RPC
			calls = append(calls, strings.TrimSpace(rpc.Method+" "+rpc.Name))
			if step.Response.Unanswered != "" {
				t.Errorf("%+v is %s", rpc, step.Response.Unanswered)
			}
			body := step.RequestBody
			if rpc.Direction == "server_to_client" {
				body = step.ResponseBody
			}
			var message strings.Builder
			must(body.WriteTo(&message))
			fromClient = append(fromClient, message.String())
		},
	})
	if err != nil || len(report.Runs) != 1 || report.Runs[0].Ended != run.EndedAsked {
		t.Fatalf("the run file is %s: %v: %+v", report.Verdict, err, report.Runs)
	}
	return calls, fromClient
}

func wantSame(t *testing.T, got, want []string) {
	t.Helper()
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("recorded\n%q\nwant\n%q", got, want)
	}
}

// BenchmarkCall times one tool call through the command, beside the same call straight to the server.
func BenchmarkCall(b *testing.B) {
	bare, _ := connect(b, stateless)
	defer bare.Close()
	recorded, _ := connect(b, stateless, build(b), "mcp", "--dev", "--state", filepath.Join(b.TempDir(), "state"), "--")
	defer recorded.Close()
	versus.Run(b, "bare", func() { callTool(b, bare, "echo") }, 1, func() { callTool(b, recorded, "echo") })
}
