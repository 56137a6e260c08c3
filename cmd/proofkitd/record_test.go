//go:build unix

package main

import (
	"archive/zip"
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/agentshim"
	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/testenv"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/rekor/rekortest"
	runfile "github.com/proofkit/proofkit/run"
	"github.com/proofkit/proofkit/trust"
	"github.com/proofkit/proofkit/tsa"
	"github.com/proofkit/proofkit/tsa/tsatest"
)

// A mockAPI notes the path of each call that it gets.
type mockAPI struct {
	url   string
	mu    sync.Mutex
	paths []string
}

func newMockAPI(t *testing.T, answer http.HandlerFunc) *mockAPI {
	api := new(mockAPI)
	api.url = serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		api.mu.Lock()
		api.paths = append(api.paths, r.URL.Path)
		api.mu.Unlock()
		_, _ = io.Copy(io.Discard, r.Body)
		answer(w, r)
	})
	return api
}

func sayHello(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "hello") }

// seen returns the URLs that were called, of those whose path has a prefix.
func (api *mockAPI) seen(prefix string) (urls []string) {
	api.mu.Lock()
	defer api.mu.Unlock()
	for _, path := range api.paths {
		if strings.HasPrefix(path, prefix) {
			urls = append(urls, api.url+path)
		}
	}
	return urls
}

// A recording is a running "proofkitd record".
type recording struct {
	t             *testing.T
	cmd           *exec.Cmd
	state, output string
	stdout        *bufio.Reader
	stderr        bytes.Buffer
}

func startRecord(t *testing.T, state string, env []string, args ...string) *recording {
	t.Helper()
	ok(t, build())
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	r := &recording{t: t, state: state, output: filepath.Join(t.TempDir(), "run.zip")}
	recordArgs := []string{"record", "--dev", "--state", state, "-o", r.output}
	r.cmd = exec.CommandContext(ctx, binary, slices.Concat(recordArgs, args)...)
	r.cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, env...)
	r.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // away from any terminal of the test's
	r.cmd.Stdin = strings.NewReader("typed\n")
	r.cmd.Stderr = &r.stderr
	r.stdout = bufio.NewReader(must(r.cmd.StdoutPipe()))
	ok(t, r.cmd.Start())
	return r
}

// recordScript records a shell script, in which "call PATH [ARG]..." calls the API.
func recordScript(t *testing.T, state string, api *mockAPI, script string) *recording {
	t.Helper()
	testenv.Program(t, "curl")
	const call = `call() { path=$1; shift; curl -sS -d '{}' "$@" "$API$path"; }; `
	return startRecord(t, state, nil, "--upstream", "API="+api.url, "--", "sh", "-c", call+script)
}

func (r *recording) prints(want string) {
	r.t.Helper()
	if line, err := r.stdout.ReadString('\n'); line != want+"\n" {
		r.t.Fatalf("read %q, %v, want %q", line, err, want)
	}
}

func (r *recording) exits(code int, says string) {
	r.t.Helper()
	rest := must(io.ReadAll(r.stdout))
	_ = r.cmd.Wait() // the state says how it ended
	if r.cmd.ProcessState.ExitCode() != code || len(rest) > 0 || !strings.Contains(r.stderr.String(), says) {
		r.t.Fatalf("%v, want %d and %q; it also printed %q\n%s", r.cmd.ProcessState, code, says, rest, &r.stderr)
	}
}

// calls verifies the run file, and returns each step's target or, for MCP, its method and name.
func (r *recording) calls(ended check.Ended) (calls []string) {
	r.t.Helper()
	in := proofkit.Input{Document: must(os.ReadFile(r.output))}
	in.OnStep = func(step *runfile.Step) {
		switch {
		case step.Request == nil:
		case step.Request.RPC != nil:
			calls = append(calls, strings.TrimSpace(step.Request.RPC.Method+" "+step.Request.RPC.Name))
		default:
			calls = append(calls, step.Request.Target)
		}
	}
	report, err := verifier(r.t, r.state).Verify(r.t.Context(), in)
	if err != nil || len(report.Runs) != 1 || report.Runs[0].Ended != ended || report.BodiesCompared < len(calls) {
		r.t.Fatalf("%v: %+v", err, report)
	}
	return calls
}

func sameCalls(t *testing.T, got, want []string) {
	t.Helper()
	if len(want) == 0 || !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("the run has %q, want %q", got, want)
	}
}

func TestRecordPassesOnStreamsAndTheExitCode(t *testing.T) {
	t.Parallel()
	api := newMockAPI(t, sayHello)
	r := recordScript(t, newState(t), api, `cat; call /a; call /b -H 'X-Proofkit-Run: other'; exit 7`)
	r.prints("typed")
	r.prints("hello")
	r.prints("hello")
	r.exits(7, "proofkit verify "+r.output+" --offline --trust ")
	sameCalls(t, r.calls(runfile.EndedAsked), api.seen("/"))
	if mode := must(os.Stat(r.output)).Mode().Perm(); mode != 0o600 {
		t.Errorf("the run file has mode %v", mode)
	}
	if keys := must(os.ReadFile(filepath.Join(r.state, "public-keys.json"))); !bytes.Contains(keys, []byte("ed25519:")) {
		t.Errorf("the public keys are %s", keys)
	}
}

func TestRecordOutlivesTheReaderOfItsMessages(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "curl")
	ok(t, build())
	api := newMockAPI(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }) // which is logged
	reader, closed, err := os.Pipe()
	ok(t, errors.Join(err, reader.Close()))
	defer closed.Close()
	state := newState(t)
	output := filepath.Join(t.TempDir(), "run.zip")
	cmd := exec.CommandContext(t.Context(), binary, "record", "--dev", "--state", state, "-o", output,
		"--upstream", "API="+api.url, "--", "sh", "-c", `curl -s -d '{}' "$API/a"; exit 7`)
	cmd.Stderr = closed
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != 7 {
		t.Fatalf("%v, want the agent's exit code", err)
	}
	_, err = verifier(t, state).Verify(t.Context(), proofkit.Input{Document: must(os.ReadFile(output))})
	ok(t, err)
}

func TestRecordKeepsTheKeysPasswordFromTheAgent(t *testing.T) {
	t.Parallel()
	r := startRecord(t, newState(t), []string{"PROOFKIT_KEY_PASSWORD=secret", "OTHER=kept"},
		"--upstream", "API="+newMockAPI(t, sayHello).url, "--", "sh", "-c", `echo "${PROOFKIT_KEY_PASSWORD-unset} $OTHER"`)
	r.prints("unset kept")
	r.exits(0, "no call came")
}

func TestRecordingsInARowDoNotOverlap(t *testing.T) {
	t.Parallel()
	api, state := newMockAPI(t, func(http.ResponseWriter, *http.Request) {}), newState(t)
	for range 3 {
		r := recordScript(t, state, api, `call /a`)
		r.exits(0, "calls: 1")
		if strings.Contains(r.stderr.String(), "overlapped") {
			t.Error(r.stderr.String())
		}
	}
}

func TestRecordAnAgentThatCrashesDuringACall(t *testing.T) {
	t.Parallel()
	arrived := make(chan struct{})
	api := newMockAPI(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			close(arrived)
			<-r.Context().Done()
		}
		<-arrived
	})
	r := recordScript(t, newState(t), api, `call /slow & call /sync; kill -KILL 0`)
	r.exits(128+int(syscall.SIGKILL), "calls: 2")
	sameCalls(t, r.calls(runfile.EndedAsked), api.seen("/"))
}

func TestRecordAnAgentThatIsInterrupted(t *testing.T) {
	t.Parallel()
	api := newMockAPI(t, sayHello)
	r := recordScript(t, newState(t), api, `trap 'call /goodbye; exit 130' INT; call /a; while :; do sleep 0.05; done`)
	r.prints("hello")
	ok(t, syscall.Kill(-r.cmd.Process.Pid, syscall.SIGINT)) // to the whole group, as Ctrl-C goes
	r.prints("hello")
	r.exits(130, "calls: 2")
	sameCalls(t, r.calls(runfile.EndedAsked), api.seen("/"))
}

func TestThreeRecordingsShareAStateDirectory(t *testing.T) {
	t.Parallel()
	var together sync.WaitGroup
	together.Add(3)
	api := newMockAPI(t, func(_ http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/meet") {
			together.Done()
			together.Wait()
		}
	})
	state := newState(t)
	var all []*recording
	for n := range 3 {
		all = append(all, recordScript(t, state, api, fmt.Sprintf(`call /%d/first; call /%[1]d/meet; call /%[1]d/last`, n)))
	}
	for n, r := range all {
		r.exits(0, "overlapped it")
		sameCalls(t, r.calls(runfile.EndedAsked), api.seen(fmt.Sprintf("/%d/", n)))
	}
}

func TestTheNextStartEndsTheRunOfAKilledRecord(t *testing.T) {
	t.Parallel()
	api := newMockAPI(t, sayHello)
	killed := recordScript(t, newState(t), api, `call /a; exec sleep 20`)
	killed.prints("hello")
	ok(t, killed.cmd.Process.Kill())
	_ = killed.cmd.Wait()

	next := recordScript(t, killed.state, api, `true`)
	next.exits(0, "no call came")
	if _, err := os.Stat(next.output); err == nil {
		t.Error("a run with no call has a file")
	}
	succeeds(t, "runs", "export", "--state", killed.state, "-o", killed.output)
	sameCalls(t, killed.calls(runfile.EndedInterrupted), api.seen("/"))
}

func TestRecordRefusesBeforeTheAgentRuns(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	notes := filepath.Join(dir, "notes.txt")
	ok(t, os.WriteFile(notes, []byte("mine"), 0o600))
	var archive bytes.Buffer
	zipped := zip.NewWriter(&archive)
	_, err := zipped.Create("photo.jpg")
	ok(t, err)
	ok(t, zipped.Close())
	photos := filepath.Join(dir, "photos.zip")
	ok(t, os.WriteFile(photos, archive.Bytes(), 0o600))
	const upstream = "--upstream=API=http://127.0.0.1:1"
	for want, args := range map[string][]string{
		"is not a run file":     {upstream, "-o", notes},
		"photos.zip exists":     {upstream, "-o", photos},
		"cannot write in":       {upstream, "-o", filepath.Join(dir, "missing", "run.zip")},
		"is a directory":        {upstream, "-o", dir},
		"VAR=URL":               {"--upstream", "http://127.0.0.1:1/?key=secret"},
		"have the variable API": {upstream, upstream},
		"not an http or https":  {"--upstream", "API=example.com"},
	} {
		ran := filepath.Join(dir, "ran")
		recordArgs := []string{"record", "--dev", "--state", filepath.Join(dir, "state")}
		args = slices.Concat(recordArgs, args, []string{"--", "touch", ran})
		if said := refuses(t, want, args...); strings.Contains(said, "secret") {
			t.Errorf("the refusal has the URL: %s", said)
		}
		if _, err := os.Stat(ran); err == nil {
			t.Fatalf("%s: the agent ran", want)
		}
	}
	startRecord(t, newState(t), nil, upstream, "--", "no-such-program").exits(127, "no-such-program")
}

// This is not parallel: it announces a run from this process, which any mcp of another test would join.
func TestARecordingWithNoWitnessCanBeFinishedLater(t *testing.T) {
	curl := testenv.Program(t, "curl")
	api := newMockAPI(t, sayHello)
	opts := agentshim.Options{
		Command:        []string{"sh", "-c", curl + ` -sS -o /dev/null "$API/a"`},
		Upstreams:      []string{"API=" + api.url},
		Output:         filepath.Join(t.TempDir(), "it's.zip"),
		WitnessTimeout: 300 * time.Millisecond,
	}
	opts.State.Dir = newState(t)
	var up atomic.Bool
	opts.State.Issuer = loopbackWitnesses(t, &up)
	result, err := agentshim.Run(t.Context(), opts)
	if err != nil || result.Witnessed || !result.Written {
		t.Fatalf("%+v, %v", result, err)
	}

	var said strings.Builder
	printRecording(&said, result, opts.Output)
	up.Store(true)
	ok(t, build())
	for line := range strings.Lines(said.String()) {
		if advice, found := strings.CutPrefix(line, "  proofkitd "); found {
			if out, err := exec.CommandContext(t.Context(), "sh", "-c", binary+" "+advice).CombinedOutput(); err != nil {
				t.Fatalf("%s: %v\n%s", advice, err, out)
			}
		}
	}
	trusted := must(cli.LoadTrust(result.TrustFile))
	v := must(proofkit.NewVerifier(proofkit.Options{Trust: trusted, Offline: true}))
	must(v.Verify(t.Context(), proofkit.Input{Document: must(os.ReadFile(opts.Output))}))
}

// loopbackWitnesses returns the options of an issuer whose witnesses answer only while up is set.
func loopbackWitnesses(t *testing.T, up *atomic.Bool) issue.Options {
	authority := must(tsatest.New(tsatest.Options{}))
	log := must(rekortest.New(rekortest.Options{}))
	serve := func(handler http.Handler) string {
		return serveHTTP(t, func(rw http.ResponseWriter, r *http.Request) {
			if !up.Load() {
				rw.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			handler.ServeHTTP(rw, r)
		})
	}
	return issue.Options{
		TSAURLs: []string{serve(authority)}, RekorURL: serve(log), BatchGap: issue.NoGap,
		Trust: trust.Trust{Authorities: []tsa.Authority{authority.Trust()}, Logs: []rekor.Log{log.Trust()}},
	}
}

func TestRecordANodeAgentWithItsMCPServer(t *testing.T) {
	t.Parallel()
	node := testenv.Program(t, "node")
	modules := os.Getenv("PROOFKIT_TEST_NODE_MODULES")
	if modules == "" {
		testenv.Missing(t, "PROOFKIT_TEST_NODE_MODULES, with the packages of testdata/node/package.json")
	}
	dir := t.TempDir()
	ok(t, os.CopyFS(dir, os.DirFS("testdata/node")))
	ok(t, os.Symlink(modules, filepath.Join(dir, "node_modules")))

	api := newMockAPI(t, streamHello)
	env := []string{
		"OPENAI_BASE_URL=" + api.url + "/openai/v1", "OPENAI_API_KEY=k",
		"ANTHROPIC_BASE_URL=" + api.url + "/anthropic", "ANTHROPIC_API_KEY=k",
	}
	server := filepath.Join(modules, ".bin", "mcp-server-everything")
	r := startRecord(t, newState(t), env, "--", node, filepath.Join(dir, "agent.js"), binary, "mcp", "--", node, server)
	r.prints("Echo: Hello, world")
	r.exits(0, "to verify the run")
	want := append(api.seen("/"), "initialize", "notifications/initialized", "tools/call echo")
	sameCalls(t, r.calls(runfile.EndedAsked), want)
	if len(api.seen("/openai/v1/chat/completions")) != 1 || len(api.seen("/anthropic/v1/messages")) != 1 {
		t.Errorf("the models got %q", api.seen("/"))
	}
}

// streamHello answers as the two model APIs stream.
func streamHello(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(event, data string) {
		if event != "" {
			fmt.Fprintf(w, "event: %s\n", event)
			data = fmt.Sprintf(`{"type":%q%s}`, event, data)
		}
		fmt.Fprintf(w, "data: %s\n\n", data)
		w.(http.Flusher).Flush()
	}
	if strings.HasPrefix(r.URL.Path, "/openai/") {
		send("", `{"choices":[{"delta":{"content":"Hello, "}}]}`)
		send("", "[DONE]")
		return
	}
	send("message_start", `,"message":{"role":"assistant","content":[],"usage":{}}`)
	send("content_block_start", `,"index":0,"content_block":{"type":"text","text":""}`)
	send("content_block_delta", `,"index":0,"delta":{"type":"text_delta","text":"world"}`)
	send("content_block_stop", `,"index":0`)
	send("message_stop", "")
}
