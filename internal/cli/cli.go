// Package cli is what the three commands share: running under cobra with exit
// codes and signals, the flags that say whom to trust, and printing reports.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/safetext"
)

// The exit codes that are not those of a verdict.
const (
	exitWrongCall   = 2
	exitInterrupted = 130
)

// maxMessage keeps a refusal short however long the argument that it quotes.
const maxMessage = 1000

// An ExitError ends a command with a code of its own.
type ExitError struct {
	Code int
	Err  error // nil if the command has printed its own message
}

func (e *ExitError) Error() string {
	if e.Err == nil {
		return fmt.Sprintf("exit status %d", e.Code)
	}
	return e.Err.Error()
}

func (e *ExitError) Unwrap() error { return e.Err }

// Exit returns the error that ends a command, without a message, with the code of a verdict.
func Exit(verdict check.Verdict) error {
	if verdict == check.VerdictVerified {
		return nil
	}
	return &ExitError{Code: verdict.ExitCode()}
}

// Main runs a program and exits. The commands' context ends at the first
// interrupt, SIGTERM or SIGHUP; an interrupt or SIGTERM after that kills the process.
//
// An error is printed, and exits with the code of its [ExitError] or its
// [check.Error], or else with 2.
func Main(root *cobra.Command) {
	ctx := context.Background()
	// SIGHUP stays ignored under nohup. Otherwise it stays caught, since a terminal that closes sends several.
	if !signal.Ignored(syscall.SIGHUP) {
		ctx, _ = signal.NotifyContext(ctx, syscall.SIGHUP) // it lasts as long as the process
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	os.Exit(Run(ctx, root))
}

// SurviveClosedOutput keeps a server alive when the reader of its log has gone.
// A write to that pipe would otherwise kill it with calls in flight.
func SurviveClosedOutput() {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // unlike Ignore, child processes do not inherit this
}

// Run is [Main] without the signals and the exit. It returns the exit code.
func Run(ctx context.Context, root *cobra.Command) int {
	root.Version = version()
	root.SilenceErrors, root.SilenceUsage = true, true
	refuseRepeatedFlags(root)
	root.SetFlagErrorFunc(flagError)
	if !root.Runnable() {
		root.RunE = func(cmd *cobra.Command, _ []string) error {
			cmd.PrintErr(cmd.UsageString())
			return &ExitError{Code: exitWrongCall}
		}
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	code := exitWrongCall
	if exit, ok := errors.AsType[*ExitError](err); ok {
		code, err = exit.Code, exit.Err
	} else if ctx.Err() != nil {
		code = exitInterrupted
		if errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx)) {
			err = errors.New("interrupted")
		}
	} else if why, ok := errors.AsType[*check.Error](err); ok {
		code = why.Verdict.ExitCode()
	}
	if err != nil {
		text := message(err)
		if code == exitWrongCall {
			text += blameVariables(cmd, text)
		}
		root.PrintErrf("%s: %s\n", root.Name(), text)
	}
	return code
}

// message returns the text of an error on one line, so that a file's name cannot forge another.
func message(err error) string {
	text := err.Error()
	if strings.HasPrefix(text, "unknown command ") { // cobra lists its suggestions below
		text = strings.Join(strings.Fields(strings.Replace(text, "\n", ".", 1)), " ")
	}
	return safetext.Escape(safetext.Clip(text, maxMessage))
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// ReadFile reads a file that is meant to hold at most 1 MiB of text, such as a
// trust file or a key, and refuses a huge one without reading it all.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := jsonio.ReadAll(file, jsonio.MaxDocument)
	if errors.Is(err, jsonio.ErrTooLarge) {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, err
}
