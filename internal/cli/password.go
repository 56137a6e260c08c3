package cli

import (
	"context"
	"fmt"
	"os"

	"golang.org/x/term"

	"github.com/proofkit/proofkit/internal/flight"
	"github.com/proofkit/proofkit/internal/safetext"
)

// PasswordPrompt returns a function that asks on the terminal for the password
// of a key file, until ctx ends. It returns nil if standard input is not a terminal.
func PasswordPrompt(ctx context.Context) func(path string) ([]byte, error) {
	stdin := int(os.Stdin.Fd())
	state, err := term.GetState(stdin)
	if err != nil {
		return nil
	}
	return func(path string) ([]byte, error) {
		fmt.Fprintf(os.Stderr, "Password for %s: ", safetext.Escape(path))
		defer fmt.Fprintln(os.Stderr)
		defer term.Restore(stdin, state) //nolint:errcheck // an interrupt would otherwise leave echo off
		return new(flight.Group[[]byte]).Do(ctx, "", func(context.Context) ([]byte, error) {
			return term.ReadPassword(stdin)
		})
	}
}
