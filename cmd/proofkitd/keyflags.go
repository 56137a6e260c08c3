package main

import (
	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/proof/issue/statedir"
)

// addKeyFlags adds --key and --rekor-key to a command that issues.
func addKeyFlags(cmd *cobra.Command, keys *statedir.Keys) {
	const fallback = " (default: the one that --state was last given, or else its own)"
	cmd.Flags().Var((*cli.Path)(&keys.Signing), "key",
		"the Ed25519 `key` that signs proofs: a KMS reference such as hashivault://NAME, or a file"+fallback)
	cmd.Flags().Var((*cli.Path)(&keys.Rekor), "rekor-key",
		"the ECDSA P-256 `key` that signs log entries: a KMS reference or a file"+fallback)
}
