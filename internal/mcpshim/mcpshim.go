// Package mcpshim is "proofkitd mcp" without its flags: it runs an MCP server in
// place of this process, and records the session in a shared state directory.
package mcpshim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/proofkit/proofkit/internal/child"
	"github.com/proofkit/proofkit/proof/issue/statedir"
	"github.com/proofkit/proofkit/proof/proofmcp"
	"github.com/proofkit/proofkit/run"
)

const (
	// The npm client sends SIGKILL 2 seconds after SIGTERM. So the server has
	// sessionGrace for its last messages, and the witnesses have until stopGrace.
	sessionGrace = time.Second
	stopGrace    = 1700 * time.Millisecond
)

// Options configure [Run].
type Options struct {
	// Command is the server's program and arguments.
	Command []string
	// ServerName names the server in proofs. If empty, it is the name of the program.
	ServerName string
	// Run, if not nil, names the run to join.
	Run *string
	// Dir is the state directory, and Dev says that its witnesses run in this process.
	Dir string
	Dev bool
	// Keys names the keys to use in place of those of the directory.
	Keys statedir.Keys
	// Logger must not write to standard output.
	Logger *slog.Logger
}

// Run carries one session between this process's standard streams and a server,
// and returns the server's exit code. With an error that kept the server from
// starting, the code is a shell's if the fault is the program's, and else zero.
//
// The context bounds only the start: signals go to the server, and its end is the session's.
func Run(ctx context.Context, opts Options) (code int, err error) {
	program := filepath.Base(opts.Command[0])
	opts.ServerName = cmp.Or(opts.ServerName, strings.TrimSuffix(program, ".exe"))
	if opts.Run != nil {
		if err := run.CheckName(*opts.Run); err != nil {
			return 0, err
		}
	}
	// A wrong command leaves no state directory behind.
	if _, err := exec.LookPath(opts.Command[0]); err != nil {
		return child.StartFailureCode(err), programError(err)
	}
	above, err := opts.locate()
	if err != nil {
		return 0, err
	}
	rec, err := startRecording(ctx, opts, above)
	if err != nil {
		return 0, err
	}

	startCtx := ctx
	ctx = context.WithoutCancel(ctx)
	terminated, stopCatching := catchSignals(ctx)
	defer stopCatching()
	if err := startCtx.Err(); err != nil { // a signal came before there was a server to pass it to
		return 0, errors.Join(err, rec.finish(ctx))
	}
	server, err := startServer(opts.Command)
	if err != nil {
		return child.StartFailureCode(err), errors.Join(programError(err), rec.finish(ctx))
	}
	defer server.Release()

	sessionCtx, endSession := outlast(terminated, sessionGrace)
	defer endSession()
	stopCtx, stop := outlast(terminated, stopGrace)
	defer stop()
	client := proofmcp.Peer{Output: os.Stdin, Input: os.Stdout}
	if err := rec.Relay(rec.join(sessionCtx), client, server.peer()); err != nil && sessionCtx.Err() == nil {
		opts.Logger.WarnContext(ctx, "the session broke off", "error", err)
	}
	server.output.Close()
	err = rec.finish(stopCtx)
	return server.Wait(), err
}

// programError leaves out the program's name. A whole command line in its place may hold secrets.
func programError(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return fmt.Errorf("the server's program, which is the first word after --, cannot be started: %w", err)
}

// catchSignals returns a context that ends at SIGTERM. It also turns SIGPIPE from a client that has gone into an error.
func catchSignals(ctx context.Context) (terminated context.Context, stop func()) {
	terminated, stopTerm := signal.NotifyContext(ctx, syscall.SIGTERM)
	pipe := make(chan os.Signal, 1)
	signal.Notify(pipe, syscall.SIGPIPE)
	return terminated, func() {
		stopTerm()
		signal.Stop(pipe)
	}
}

// outlast returns a context that ends a while after ctx does.
func outlast(ctx context.Context, by time.Duration) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { time.AfterFunc(by, cancel) })
	return later, cancel
}
