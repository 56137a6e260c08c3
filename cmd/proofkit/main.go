// Command proofkit verifies ArkForge proofs and contamination certificates,
// makes bundles and disclosure files, and runs conformance vectors.
//
// Run "proofkit help" for its commands.
package main

import (
	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/internal/cli"
)

func main() { cli.Main(rootCommand()) }

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "proofkit",
		Short: "Check what an AI agent did, without trusting whoever tells you",
		Example: `  proofkit verify proof.json
  proofkit bundle proof.json -o keep.json`,
	}
	root.AddCommand(verifyCommand(), bundleCommand(), discloseCommand(), trustCommand(), vectorsCommand())
	return root
}
