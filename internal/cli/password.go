package cli

import (
	"context"
	"fmt"
	"os"
	"sync"

	"golang.org/x/term"

	"github.com/proofkit/proofkit/internal/flight"
	"github.com/proofkit/proofkit/internal/safetext"
)

// PasswordPrompt returns a function that asks on the terminal for the password
// of a key file, until ctx ends. It asks once for each file, since a server may
// read its keys again. PasswordPrompt returns nil if standard input is not a terminal.
func PasswordPrompt(ctx context.Context) func(path string) ([]byte, error) {
	stdin := int(os.Stdin.Fd())
	state, err := term.GetState(stdin)
	if err != nil {
		return nil
	}
	var mu sync.Mutex
	answers := map[string][]byte{}
	return func(path string) ([]byte, error) {
		mu.Lock()
		defer mu.Unlock()
		if password, ok := answers[path]; ok {
			return password, nil
		}
		fmt.Fprintf(os.Stderr, "Password for %s: ", safetext.Escape(path))
		defer fmt.Fprintln(os.Stderr)
		defer term.Restore(stdin, state) //nolint:errcheck // an interrupt would otherwise leave echo off
		password, err := new(flight.Group[[]byte]).Do(ctx, "", func(context.Context) ([]byte, error) {
			return term.ReadPassword(stdin)
		})
		if err == nil {
			answers[path] = password
		}
		return password, err
	}
}
