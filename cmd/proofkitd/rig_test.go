package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/kmstest"
	"github.com/proofkit/proofkit/internal/proctest"
	"github.com/proofkit/proofkit/internal/testenv"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/proofhttp"
)

const patience = proctest.Patience

// binary is the path of the program under test.
var binary string

var testKMS *kmstest.KMS

func TestMain(m *testing.M) {
	// These tests mostly wait for timeouts, so they need no core each.
	if err := flag.Set("test.parallel", "16"); err != nil {
		panic(err)
	}
	dir, err := os.MkdirTemp("", "proofkitd-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "proofkitd.exe")
	testKMS = kmstest.Install(dir)
	m.Run()
}

var build = sync.OnceValue(func() error { return proctest.Build(testenv.Root(), "proofkitd", binary) })

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run runs a command to its end.
func run(t *testing.T, args ...string) (stdout, stderr string, code int) {
	t.Helper()
	ok(t, build())
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var out, log bytes.Buffer
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.TempDir(), &out, &log
	err := cmd.Run()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return out.String(), log.String(), cmd.ProcessState.ExitCode()
}

func succeeds(t *testing.T, args ...string) string {
	t.Helper()
	stdout, stderr, code := run(t, args...)
	if code != 0 {
		t.Fatalf("%q: exit %d: %s", args, code, stderr)
	}
	return stdout
}

// refuses returns the message of a command that must fail and say want.
func refuses(t *testing.T, want string, args ...string) string {
	t.Helper()
	_, stderr, code := run(t, args...)
	if code != 2 || !strings.Contains(stderr, want) {
		t.Errorf("%q: exit %d: %swant exit 2 and %q", args, code, stderr, want)
	}
	return stderr
}

// A server is a running proofkitd.
type server struct {
	*proctest.Process

	t   *testing.T
	url string
}

// start runs a server on a free port, and returns once it listens.
func start(t *testing.T, args ...string) *server {
	t.Helper()
	ok(t, build())
	p := proctest.Start(t, exec.Command(binary, append(args, "--listen", ":0")...))
	return &server{p, t, "http://" + p.Logged(`msg=listening \S+ address=(\S+)\n`)}
}

// stop requires a clean exit after SIGTERM.
func (s *server) stop() {
	s.t.Helper()
	s.Signal(syscall.SIGTERM)
	s.Wait()
}

// A reply is a response that was read to its end.
type reply struct {
	status  int
	proofID string
	request []byte
	body    []byte
}

var client = &http.Client{Timeout: patience, Transport: &http.Transport{MaxIdleConnsPerHost: 16}}

// send posts body, or gets if that is nil. The header is alternating names and values.
func send(url string, body []byte, header ...string) (reply, error) {
	method := http.MethodPost
	if body == nil {
		method = http.MethodGet
	}
	request := must(http.NewRequest(method, url, bytes.NewReader(body)))
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := client.Do(request)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header.Get(proofhttp.ProofHeader), body, answer}, err
}

func (s *server) expect(status int, path string, body []byte, header ...string) reply {
	s.t.Helper()
	r, err := send(s.url+path, body, header...)
	if err != nil || r.status != status {
		s.t.Fatalf("%s: %d %s (%v), want %d", path, r.status, r.body, err, status)
	}
	return r
}

// call makes one call through a proxy.
func (s *server) call() reply {
	s.t.Helper()
	return s.expect(http.StatusOK, "/v1/rates", []byte(`{"pair": "EUR/USD"}`))
}

func (s *server) proof(id string) []byte {
	s.t.Helper()
	return s.expect(http.StatusOK, "/v1/proof/"+id, nil).body
}

// anchored waits until the server's proof of a call verifies under a state directory's trust file.
func (s *server) anchored(state string, call reply) {
	s.t.Helper()
	proctest.Eventually(s.t, func() error {
		document := s.proof(call.proofID)
		report, err := verifier(s.t, state).Verify(s.t.Context(), proofkit.Input{Document: document})
		if report.Verdict == check.VerdictFailed || report.Verdict == check.VerdictMalformed {
			s.t.Fatalf("an honest proof is %v", err)
		}
		return err
	})
}

func (s *server) backlog() (backlog issue.Backlog) {
	s.t.Helper()
	ok(s.t, jsonio.Read(s.expect(http.StatusOK, "/healthz", nil).body, &backlog))
	return backlog
}

// finish waits until /healthz says that nothing waits.
func (s *server) finish() {
	s.t.Helper()
	proctest.Eventually(s.t, func() error {
		if backlog := s.backlog(); backlog != (issue.Backlog{}) {
			return fmt.Errorf("/healthz still says %+v", backlog)
		}
		return nil
	})
}

// load calls a proxy from several goroutines until it stops answering, and
// reports each call that was answered in full.
func (s *server) load(answered func(reply)) (wait func()) {
	var callers sync.WaitGroup
	for caller := range 8 {
		callers.Go(func() {
			for n := 0; ; n++ {
				r, err := send(s.url+"/v1/rates", fmt.Appendf(nil, `{"caller": %d, "n": %d}`, caller, n))
				if err != nil {
					return
				}
				if r.status != http.StatusOK {
					s.t.Errorf("a call got %d %s", r.status, r.body)
					return
				}
				answered(r)
			}
		})
	}
	return callers.Wait
}

// killAfter kills a proxy under load, a moment after it has answered n calls.
func (s *server) killAfter(n int, moment time.Duration) (calls []reply) {
	var mu sync.Mutex
	s.load(func(r reply) {
		mu.Lock()
		defer mu.Unlock()
		calls = append(calls, r)
		if len(calls) == n {
			time.AfterFunc(moment, s.Kill)
		}
	})()
	s.Kill()
	if len(calls) < n {
		s.t.Fatalf("the server answered %d calls, want at least %d", len(calls), n)
	}
	return calls
}

func serveHTTP(t *testing.T, handler http.HandlerFunc) string {
	s := httptest.NewServer(handler)
	t.Cleanup(s.Close)
	return s.URL
}

// echo returns the URL of an API that answers with the request's body.
func echo(t *testing.T) string {
	return serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"echo": %q}`, body)
	})
}

func newState(t *testing.T) string { return filepath.Join(t.TempDir(), "state") }

func devArgs(state, upstream string, more ...string) []string {
	return append([]string{"proxy", "--dev", "--state", state, "--upstream", upstream}, more...)
}

// withFlag appends a flag and its value to args, in place of any earlier value.
func withFlag(args []string, flag ...string) []string {
	if n := slices.Index(args, flag[0]); n >= 0 {
		args = slices.Delete(args, n, n+2)
	}
	return append(args, flag...)
}

// verifier asks for both witnesses, offline, under a state directory's trust file.
func verifier(t *testing.T, state string) *proofkit.Verifier {
	t.Helper()
	trusted, err := cli.LoadTrust(filepath.Join(state, trustFile))
	ok(t, err)
	return must(proofkit.NewVerifier(proofkit.Options{Trust: trusted, Offline: true, MinWitnesses: 2}))
}

// audit exports a store, and requires that every call has a proof of its two
// bodies, and that every proof verifies and is in exactly one batch.
func audit(t *testing.T, state string, calls []reply, flags ...string) (batches int) {
	t.Helper()
	unproved := map[string]reply{}
	for _, call := range calls {
		unproved[call.proofID] = call
	}
	if len(unproved) != len(calls) || len(calls) == 0 {
		t.Fatalf("%d calls have %d ids", len(calls), len(unproved))
	}
	v, seen := verifier(t, state), map[string]bool{}
	steps := map[string]int64{} // of each batch; its checkpoints come after them
	for line := range strings.Lines(succeeds(t, append([]string{"export", "--owner", "--state", state}, flags...)...)) {
		var p struct {
			ID    string           `json:"proof_id"`
			Batch anchor.Inclusion `json:"batch_anchor"`
		}
		ok(t, jsonio.Read([]byte(line), &p))
		call := unproved[p.ID]
		delete(unproved, p.ID)
		input := proofkit.Input{Document: []byte(line), Request: call.request, Response: call.body}
		if _, err := v.Verify(t.Context(), input); err != nil {
			t.Fatalf("%s: %v", p.ID, err)
		}
		root := p.Batch.Root.String()
		if seen[p.ID] || *p.Batch.LeafIndex != steps[root] {
			t.Fatalf("%s occurs twice, or is leaf %d after %d others", p.ID, *p.Batch.LeafIndex, steps[root])
		}
		seen[p.ID] = true
		steps[root]++
	}
	if len(unproved) > 0 {
		t.Errorf("%d of %d answered calls have no proof", len(unproved), len(calls))
	}
	t.Logf("%d answered calls, %d proofs, %d batches", len(calls), len(seen), len(steps))
	return len(steps)
}
