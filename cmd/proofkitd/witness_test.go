package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/proctest"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/rekor/rekortest"
	"github.com/proofkit/proofkit/trust"
	"github.com/proofkit/proofkit/tsa"
	"github.com/proofkit/proofkit/tsa/tsatest"
)

// A fault is how a witness misbehaves.
type fault string

const (
	healthy  fault = "healthy"
	down     fault = "down"
	slow     fault = "slow"     // it never answers
	lying    fault = "lying"    // it answers in due form, with another key
	dropping fault = "dropping" // it does the work, and its reply is lost
)

type witness struct {
	url     string
	fault   atomic.Value
	faulted atomic.Int64 // calls
}

func newWitness(t *testing.T, honest, impostor http.Handler) *witness {
	w := new(witness)
	w.fault.Store(healthy)
	w.url = serveHTTP(t, func(out http.ResponseWriter, r *http.Request) {
		f := w.fault.Load().(fault)
		if f != healthy {
			w.faulted.Add(1)
		}
		switch f {
		case healthy:
			honest.ServeHTTP(out, r)
		case down:
			http.Error(out, "<html>Bad Gateway</html>", http.StatusBadGateway)
		case slow:
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		case lying:
			impostor.ServeHTTP(out, r)
		case dropping:
			honest.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
	})
	return w
}

// witnesses is an authority and a log on loopback.
type witnesses struct {
	authority, log *witness
	trust          string

	mu        sync.Mutex
	proposals map[string]bool // that reached the honest log
}

func newWitnesses(t *testing.T) *witnesses {
	authority, log := must(tsatest.New(tsatest.Options{})), must(rekortest.New(rekortest.Options{}))
	w := &witnesses{trust: filepath.Join(t.TempDir(), "witnesses.json"), proposals: map[string]bool{}}
	w.authority = newWitness(t, authority, must(tsatest.New(tsatest.Options{})))
	w.log = newWitness(t, http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err == nil && r.Method == http.MethodPost {
			w.mu.Lock()
			w.proposals[string(body)] = true
			w.mu.Unlock()
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		log.ServeHTTP(out, r)
	}), must(rekortest.New(rekortest.Options{})))
	file := trust.Trust{Authorities: []tsa.Authority{authority.Trust()}, Logs: []rekor.Log{log.Trust()}}
	ok(t, os.WriteFile(w.trust, must(file.MarshalJSON()), 0o600))
	return w
}

func (w *witnesses) set(authority, log fault) {
	w.authority.fault.Store(authority)
	w.log.fault.Store(log)
}

func (w *witnesses) args(state, upstream string, more ...string) []string {
	return append([]string{
		"proxy", "--state", state, "--upstream", upstream, "--batch-gap", "0",
		"--tsa", w.authority.url, "--rekor", w.log.url, "--trust", w.trust,
	}, more...)
}

// loggedOnce requires that no batch was signed for the log a second time.
func (w *witnesses) loggedOnce(t *testing.T, batches int) {
	t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.proposals) != batches {
		t.Errorf("%d batches have %d log entries", batches, len(w.proposals))
	}
}

func TestOutagesAcrossARestart(t *testing.T) {
	t.Parallel()
	for _, f := range []fault{down, slow, lying, dropping} {
		for _, pair := range [][2]fault{{f, healthy}, {healthy, f}, {f, f}} {
			t.Run(fmt.Sprintf("authority %s, log %s", pair[0], pair[1]), func(t *testing.T) {
				t.Parallel()
				testOutage(t, pair[0], pair[1])
			})
		}
	}
}

func testOutage(t *testing.T, authority, log fault) {
	w, state := newWitnesses(t), newState(t)
	args := w.args(state, echo(t), "--batch-size", "2")
	w.set(authority, log)
	var calls []reply
	var s *server
	for restart := range 2 {
		stamps, entries := w.authority.faulted.Load(), w.log.faulted.Load()
		s = start(t, args...)
		calls = append(calls, s.call(), s.call())
		proctest.Eventually(t, func() error {
			if authority != healthy && w.authority.faulted.Load() == stamps ||
				log != healthy && w.log.faulted.Load() == entries {
				return fmt.Errorf("a faulty witness was not asked after %d restarts", restart)
			}
			return nil
		})
		calls = append(calls, s.call(), s.call())
		for _, call := range calls {
			proctest.Eventually(t, func() error { return hasOnlyHealthyWitnesses(s, state, call, authority, log) })
		}
		if restart == 0 {
			s.Kill()
		}
	}
	if backlog := s.backlog(); authority == log && (backlog.Proofs != len(calls) || backlog.Since.IsZero()) {
		t.Errorf("/healthz says %+v while %d proofs wait", backlog, len(calls))
	}

	w.set(healthy, healthy)
	for _, call := range calls {
		s.anchored(state, call)
	}
	s.stop()
	w.loggedOnce(t, audit(t, state, calls)+1) // the last batch has only the checkpoint that ends the run
}

func hasOnlyHealthyWitnesses(s *server, state string, call reply, authority, log fault) error {
	report, err := verifier(s.t, state).Verify(s.t.Context(), proofkit.Input{Document: s.proof(call.proofID)})
	if report.Verdict != check.VerdictWaiting && (authority == log || report.Verdict != check.VerdictIncomplete) {
		s.t.Fatalf("during the outage a proof is %s: %v", report.Verdict, err)
	}
	for name, f := range map[check.Name]fault{check.NameTimestamp: authority, check.NameTransparencyLog: log} {
		if status := report.Check(name).Status; (status == check.StatusPass) != (f == healthy) {
			return fmt.Errorf("%s is %s while its witness is %s", name, status, f)
		}
	}
	return nil
}

func TestOldProofsVerifyAfterAChangeOfWitnesses(t *testing.T) {
	t.Parallel()
	state, upstream := newState(t), echo(t)
	var calls []reply
	var w *witnesses
	for range 2 {
		w = newWitnesses(t)
		s := start(t, w.args(state, upstream)...)
		calls = append(calls, s.call())
		s.stop()
	}
	audit(t, state, calls)

	// Named again with a window, a witness does not keep its earlier, open one.
	closed := must(trust.Parse(must(os.ReadFile(w.trust))))
	closed.Logs[0].RetiredAt = closed.Authorities[0].Roots[0].NotBefore
	ok(t, os.WriteFile(w.trust, must(closed.MarshalJSON()), 0o600))
	s := start(t, w.args(state, upstream)...)
	s.anchored(state, calls[0])
	if _, err := verifier(t, state).Verify(t.Context(), proofkit.Input{Document: s.proof(calls[1].proofID)}); err == nil {
		t.Error("an entry from after its log's window still verifies")
	}
}
