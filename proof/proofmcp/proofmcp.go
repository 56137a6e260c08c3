// Package proofmcp records the Model Context Protocol over standard input and
// output. A [Recorder] stands between a client and a server, passes each line on
// unchanged and in order, and issues a proof of each call:
//
//	recorder, err := proofmcp.New(proofmcp.Options{Issuer: issuer, BodyDir: "bodies", Server: "files"})
//	err = recorder.Relay(ctx, client, server)
//
// A request and its answer are one proof, in either direction. Whatever else the
// client sends is a proof with an empty response. Whatever else the server sends,
// such as a notification, is passed on and not recorded.
//
// No message that needs a proof is passed on until its intent is on disk. If that
// fails, the sender of a request gets a JSON-RPC error in place of an answer.
//
// For MCP over HTTP, use package proofhttp.
package proofmcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/url"

	"github.com/proofkit/proofkit/proof/internal/recorder"
	"github.com/proofkit/proofkit/proof/issue"
)

const (
	// maxCalls limits the calls in flight. One that waits for its answer holds no file and no body.
	maxCalls = 10_000
	// maxServerName keeps the seller within its limit, however the name is escaped.
	maxServerName = 80
)

// Options configure a [Recorder]. All but the Logger are required.
type Options struct {
	// Issuer stores the intents and seals the proofs.
	Issuer *issue.Issuer
	// BodyDir is the directory in which the two messages of each proof are kept,
	// as ID.request and ID.response. It is created if need be.
	BodyDir string
	// Server names the server in proofs, as "stdio:" and this, in at most 80 bytes. It must hold no secret.
	Server string
	// Logger, if not nil, logs calls that are refused or unanswered, with the trace id
	// of params._meta.traceparent. It gets nothing else of a message's content.
	Logger *slog.Logger
}

// A Recorder records sessions with one server. It is safe for concurrent use.
type Recorder struct {
	core   *recorder.Recorder
	target string
}

// New returns a recorder. It holds nothing that needs closing.
func New(opts Options) (*Recorder, error) { return newRecorder(opts, maxCalls) }

func newRecorder(opts Options, callLimit int) (*Recorder, error) {
	if opts.Issuer == nil || opts.BodyDir == "" || opts.Server == "" {
		return nil, errors.New("recording MCP needs an issuer, a directory for bodies and the server's name")
	}
	if len(opts.Server) > maxServerName {
		return nil, fmt.Errorf("the server's name is longer than the limit of %d bytes", maxServerName)
	}
	bodies, err := recorder.OpenDirectory(opts.BodyDir)
	if err != nil {
		return nil, fmt.Errorf("the directory for bodies: %w", err)
	}
	return &Recorder{
		core: recorder.New(recorder.Options{
			Issuer: opts.Issuer, Keep: bodies.Keep, MaxCalls: callLimit, Logger: opts.Logger,
		}),
		target: "stdio:" + url.PathEscape(opts.Server),
	}, nil
}

// A Peer is the client or the server of a session.
type Peer struct {
	// Output is what the peer writes, such as a server's standard output.
	Output io.Reader
	// Input is what the peer reads. Close must be safe to call during a Write.
	Input io.WriteCloser
}

// Relay carries one session. Its calls join the run of ctx: see [issue.WithRunName] and [issue.Run.Context].
//
// When the client's output ends, Relay closes the server's input and goes on. The
// session ends when the server's output ends, the client's input fails, or ctx
// ends. Relay then seals the calls that have no answer, closes both inputs, and
// returns nil, that failure, or the context's cause.
//
// A Read that is blocked then stays so until the caller closes that output. What it returns is not passed on.
func (r *Recorder) Relay(ctx context.Context, client, server Peer) error {
	s := &session{Recorder: r, ctx: ctx, calls: newLedger()}
	clientSide := newSide(client, clientToServer)
	serverSide := newSide(server, serverToClient)
	go func() {
		_ = s.carry(clientSide, serverSide) // the server's end says how the session went
		serverSide.input.close(ctx)
	}()
	ended := make(chan error, 1)
	go func() { ended <- s.carry(serverSide, clientSide) }()

	var err error
	select {
	case err = <-ended:
	case <-ctx.Done():
	}
	s.calls.end()
	serverSide.input.abort()
	clientSide.input.close(ctx)
	return cmp.Or(err, context.Cause(ctx))
}
