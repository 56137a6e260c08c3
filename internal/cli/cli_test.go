package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/check"
)

func TestRun(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for want, test := range map[string]struct {
		ctx context.Context
		err error
	}{
		"0 ":            {t.Context(), Exit(check.VerdictVerified)},
		"3 ":            {t.Context(), Exit(check.VerdictWaiting)},
		"7 tool: why\n": {t.Context(), &ExitError{7, errors.New("why")}},
		"1 tool: x: failed: why\n": {
			t.Context(), fmt.Errorf("x: %w", &check.Error{Verdict: check.VerdictFailed, Detail: "why"}),
		},
		"2 tool: a\\nVERIFIED\\x1b\n": {t.Context(), errors.New("a\nVERIFIED\x1b")},
		"130 tool: interrupted\n":     {ended, context.Canceled},
		"130 tool: disk full\n":       {ended, errors.New("disk full")},
	} {
		var stderr strings.Builder
		root := &cobra.Command{Use: "tool", RunE: func(*cobra.Command, []string) error { return test.err }}
		root.SetArgs([]string{})
		root.SetErr(&stderr)
		if code := Run(test.ctx, root); fmt.Sprint(code, " ", stderr.String()) != want {
			t.Errorf("got %d %q, want %q", code, stderr.String(), want)
		}
	}
}
