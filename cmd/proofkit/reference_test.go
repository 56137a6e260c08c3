package main

import (
	"strings"
	"testing"

	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/testenv"
)

func TestReferenceData(t *testing.T) {
	for want, args := range map[string][]string{
		"existed by 2026-09-23 07:31:48 UTC": {
			"verify", "--offline", testenv.Shared(t, "data/arkforge/proof_proveit_gel.json"),
		},
		"9 passed, 0 failed": {"vectors", testenv.Shared(t, "data/arkforge/test-vectors.json")},
	} {
		var out strings.Builder
		root := rootCommand()
		root.SetArgs(args)
		root.SetOut(&out)
		root.SetErr(&out)
		if code := cli.Run(t.Context(), root); code != 0 || !strings.Contains(out.String(), want) {
			t.Errorf("%s: exit code %d after %s", args[0], code, &out)
		}
	}
}
