package proofmcp_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/statedir"
	"github.com/proofkit/proofkit/proof/proofmcp"
	"github.com/proofkit/proofkit/run"
)

// patience is how long a test waits for what should happen, even on a loaded machine.
const patience = 90 * time.Second

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func request(id, method string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":%q}`, id, method)
}

func notification(method string) string { return fmt.Sprintf(`{"jsonrpc":"2.0","method":%q}`, method) }

func result(id, value string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%q}`, id, value)
}

// An end is the test's end of a peer's two pipes, which buffer nothing.
type end struct {
	t testing.TB
	*io.PipeReader
	*io.PipeWriter
}

func newEnd(t testing.TB) (*end, proofmcp.Peer) {
	output, writer := io.Pipe()
	reader, input := io.Pipe()
	watchdog := time.AfterFunc(patience, func() {
		output.CloseWithError(context.DeadlineExceeded)
		input.CloseWithError(context.DeadlineExceeded)
	})
	t.Cleanup(func() {
		watchdog.Stop()
		writer.Close()
		reader.Close()
	})
	return &end{t, reader, writer}, proofmcp.Peer{Output: output, Input: input}
}

func (e *end) send(text string) {
	e.t.Helper()
	_, err := io.WriteString(e, text)
	ok(e.t, err)
}

func (e *end) expect(want string) {
	e.t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(e, got); err != nil || string(got) != want {
		e.t.Fatalf("read %.300q, %v; want %.300q", got, err, want)
	}
}

func (e *end) expectEOF() {
	e.t.Helper()
	if got, err := io.ReadAll(e); err != nil || len(got) > 0 {
		e.t.Fatalf("read %.300q, %v; want the end", got, err)
	}
}

// tell sends one line, and checks that it arrives as it was.
func (e *end) tell(to *end, line string) {
	e.t.Helper()
	e.send(line + "\n")
	to.expect(line + "\n")
}

// A rig is a session whose calls join the run named "test".
type rig struct {
	t              testing.TB
	issuer         *statedir.Issuer
	bodies         string
	client, server *end
	cancel         context.CancelFunc
	ended          chan error
}

func newRig(t testing.TB) *rig { return newRigWith(t, proofmcp.New) }

func newRigWith(t testing.TB, newRecorder func(proofmcp.Options) (*proofmcp.Recorder, error)) *rig {
	dir := t.TempDir()
	issuer, err := statedir.Start(t.Context(), statedir.Options{
		Location: statedir.Location{Dir: dir}, Dev: true,
		Issuer: issue.Options{BatchGap: issue.NoGap, StopTimeout: time.Millisecond},
	})
	ok(t, err)
	t.Cleanup(func() { ok(t, issuer.Close(context.Background())) })
	ctx, cancel := context.WithCancel(issue.WithRunName(t.Context(), "test"))
	r := &rig{t: t, issuer: issuer, bodies: statedir.BodyDir(dir), cancel: cancel, ended: make(chan error, 1)}
	recorder, err := newRecorder(proofmcp.Options{Issuer: issuer.Issuer, BodyDir: r.bodies, Server: "my server"})
	ok(t, err)
	var client, server proofmcp.Peer
	r.client, client = newEnd(t)
	r.server, server = newEnd(t)
	go func() { r.ended <- recorder.Relay(ctx, client, server) }()
	return r
}

// hangUp ends the session as a client does, and checks that neither side has more to read.
func (r *rig) hangUp() {
	r.t.Helper()
	r.client.PipeWriter.Close()
	r.server.expectEOF()
	r.server.PipeWriter.Close()
	r.client.expectEOF()
	ok(r.t, <-r.ended)
}

// A step is what a verified run file says of a call.
type step struct {
	// Call is the direction as > or <, the method, the name, and the status or why there is none.
	Call              string
	Request, Response string
}

// steps ends the run, and returns the steps of its verified file.
func (r *rig) steps() (steps []step) {
	r.t.Helper()
	ctx := r.t.Context()
	file := filepath.Join(r.t.TempDir(), "run.zip")
	ok(r.t, r.issuer.EndRun(ctx, "test"))
	_, err := r.issuer.ExportRuns(ctx, file, issue.ExportOptions{})
	ok(r.t, err)
	trusted, err := r.issuer.Trust(ctx)
	ok(r.t, err)
	arrows := map[string]string{"client_to_server": ">", "server_to_client": "<"}
	verifier, err := proofkit.NewVerifier(proofkit.Options{Trust: trusted, Offline: true})
	ok(r.t, err)
	_, err = verifier.Verify(ctx, proofkit.Input{
		RunFile: run.FromPath(file),
		OnStep: func(s *run.Step) {
			if s.Seller != "stdio:my%20server" || s.Request.Target != s.Seller || s.Request.Method != "STDIO" {
				r.t.Errorf("step %d is to %s: %+v", s.Number, s.Seller, s.Request)
			}
			outcome := cmp.Or(string(s.Response.Unanswered), strconv.Itoa(s.Response.Status))
			words := []string{arrows[s.Request.RPC.Direction], s.Request.RPC.Method, s.Request.RPC.Name, outcome}
			call := strings.Join(strings.Fields(strings.Join(words, " ")), " ")
			steps = append(steps, step{call, r.text(s.RequestBody), r.text(s.ResponseBody)})
		},
	})
	ok(r.t, err)
	return steps
}

func (r *rig) text(body *run.Body) string {
	var text bytes.Buffer
	if body != nil {
		if _, err := body.WriteTo(&text); err != nil {
			r.t.Error(err)
		}
	}
	return text.String()
}

func (r *rig) wantSteps(want ...step) {
	r.t.Helper()
	if diff := gocmp.Diff(want, r.steps()); diff != "" {
		r.t.Errorf("the steps differ (-want +got):\n%.3000s", diff)
	}
}
