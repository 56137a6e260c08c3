package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/proctest"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	"github.com/proofkit/proofkit/proof/proofhttp"
)

// Package systemtest counts the calls under kills. This test counts what the witnesses get.
func TestEachBatchIsLoggedOnceAcrossKills(t *testing.T) {
	t.Parallel()
	w, state := newWitnesses(t), newState(t)
	args := w.args(state, echo(t), "--batch-size", "25")
	random := rand.New(rand.NewPCG(3161, 6962))
	var calls []reply
	for range 10 {
		n, moment := 1+random.IntN(80), time.Duration(random.IntN(5000))*time.Microsecond
		calls = append(calls, start(t, args...).killAfter(n, moment)...)
	}
	start(t, append(args, "--batch-age", "100ms")...).finish()
	w.loggedOnce(t, audit(t, state, calls))
}

func TestSIGKILLDuringTheFirstStart(t *testing.T) {
	t.Parallel()
	ok(t, build())
	upstream := echo(t)
	for _, file := range []string{lockFile, signingKeyFile, devAuthorityFile, storeFile, storeFile + "-wal", identityFile} {
		state := newState(t)
		first := proctest.Start(t, exec.Command(binary, devArgs(state, upstream, "--listen", ":0")...))
		for deadline := time.Now().Add(patience); !has(state, file) && time.Now().Before(deadline); {
			time.Sleep(100 * time.Microsecond)
		}
		first.Kill()
		s := start(t, devArgs(state, upstream)...)
		call := s.call()
		s.stop()
		audit(t, state, []reply{call})
	}
}

func TestAReplicaFinishesTheBatchesOfOneThatDied(t *testing.T) {
	t.Parallel()
	db, w, upstream := sqltest.Postgres(t), newWitnesses(t), echo(t)
	flags := []string{"--db", db.DSN, "--batch-size", "20", "--batch-age", "2s"}
	state := newState(t)
	survivor := start(t, w.args(state, upstream, flags...)...)
	victim := start(t, w.args(newState(t), upstream, flags...)...)
	if survivor.Logged(` kid=(\S+)`) == victim.Logged(` kid=(\S+)`) {
		t.Error("two replicas have one key")
	}
	w.set(down, dropping)
	calls := victim.killAfter(70, 0)
	calls = append(calls, survivor.call())
	report, _ := verifier(t, state).Verify(t.Context(),
		proofkit.Input{Document: survivor.proof(calls[len(calls)-1].proofID)})
	if report.Verdict != check.VerdictWaiting {
		t.Errorf("with no witness a proof is %s", report.Verdict)
	}
	w.set(healthy, healthy)
	succeeds(t, "runs", "end", "--state", state, "--db", db.DSN, "") // which waits for the victim's calls in flight
	survivor.finish()
	survivor.anchored(state, calls[0])
	audit(t, state, calls, "--db", db.DSN)
	if has(state, storeFile) {
		t.Error("a server on PostgreSQL made a SQLite store")
	}
}

func TestDevReplicasTrustEachOther(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db sqltest.Database) {
		upstream, states := echo(t), []string{newState(t), newState(t)}
		first := start(t, devArgs(states[0], upstream, "--db", db.DSN, "--batch-size", "1")...)
		second := start(t, devArgs(states[1], upstream, "--db", db.DSN, "--batch-size", "1")...)
		first.anchored(states[0], second.call())
		second.anchored(states[1], first.call())
		refuses(t, "the store is for --dev only",
			newWitnesses(t).args(newState(t), upstream, "--db", db.DSN, "--listen", ":0")...)
	})
}

// streamer returns an API that sends one event, and the rest once release is closed.
func streamer(t *testing.T, release <-chan struct{}) string {
	return serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, "data: first\n\n")
		_ = http.NewResponseController(w).Flush()
		select {
		case <-release:
			fmt.Fprint(w, "data: [DONE]\n\n")
		case <-r.Context().Done():
		}
	})
}

// openStream returns once the first event has come. Calling rest reads on to the end.
func openStream(t *testing.T, s *server) (rest func() (reply, error)) {
	t.Helper()
	response, err := client.Get(s.url + "/stream")
	ok(t, err)
	t.Cleanup(func() { response.Body.Close() })
	body := bufio.NewReader(response.Body)
	_, err = body.Peek(len("data: first"))
	ok(t, err)
	return func() (reply, error) {
		all, err := io.ReadAll(body)
		return reply{proofID: response.Header.Get(proofhttp.ProofHeader), body: all}, err
	}
}

func TestSIGTERM(t *testing.T) {
	t.Parallel()
	t.Run("lets a call end, and anchors the open batch", func(t *testing.T) {
		t.Parallel()
		release, state := make(chan struct{}), newState(t)
		s := start(t, newWitnesses(t).args(state, streamer(t, release), "--stop-timeout", "2m")...)
		rest := openStream(t, s)
		s.Signal(syscall.SIGTERM)
		proctest.Eventually(t, func() error {
			if _, err := send(s.url+"/healthz", nil); err == nil {
				return errors.New("the server still takes calls")
			}
			return nil
		})
		close(release)
		call, err := rest()
		if err != nil || !strings.Contains(string(call.body), "[DONE]") {
			t.Fatalf("the stream is %q (%v)", call.body, err)
		}
		s.Wait()
		audit(t, state, []reply{call})
	})
	t.Run("cuts off a stream that never ends, and seals what came", func(t *testing.T) {
		t.Parallel()
		state := newState(t)
		s := start(t, devArgs(state, streamer(t, nil), "--stop-timeout", "100ms")...)
		rest := openStream(t, s)
		s.stop()
		call, err := rest()
		if err == nil {
			t.Error("the stream seems to have ended well")
		}
		audit(t, state, []reply{call})
		if owner := succeeds(t, "export", "--owner", "--state", state); !strings.Contains(owner, `"truncated":true`) {
			t.Errorf("the proof does not say that the response was cut off: %s", owner)
		}
	})
	t.Run("with the witnesses down", func(t *testing.T) {
		t.Parallel()
		w, state := newWitnesses(t), newState(t)
		args := w.args(state, echo(t))
		w.set(down, slow)
		s := start(t, args...)
		call := s.call()
		s.stop()
		s.Logged("still lack a witness")
		w.set(healthy, healthy)
		start(t, args...).anchored(state, call)
	})
}

func TestALockedStore(t *testing.T) {
	t.Parallel()
	state := newState(t)
	args := devArgs(state, echo(t))
	s := start(t, args...)
	call := s.call()
	s.stop()
	db := sqltest.Database{Driver: "sqlite", DSN: filepath.Join(state, storeFile)}.Open(t)
	conn := must(db.Conn(context.Background()))
	defer conn.Close()
	must(conn.ExecContext(t.Context(), "BEGIN IMMEDIATE"))
	refuses(t, "the store is locked by another process", append(args, "--listen", ":0")...)
	audit(t, state, []reply{call})
}
