// Command proofkitd runs proofkit's two servers: a reverse proxy that issues a
// proof of every call, and a registry of contamination certificates.
//
// Run "proofkitd help" for its commands.
package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/internal/cli"
)

func main() { cli.Main(rootCommand()) }

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "proofkitd",
		Short: "Issue proofs of API calls, or run a registry of certificates",
		Example: `  proofkitd proxy --dev --state state --upstream http://127.0.0.1:9000
  proofkitd export --state state > proofs.jsonl
  proofkitd registry --keys keys.json`,
	}
	root.AddCommand(recordCommand(), mcpCommand(), proxyCommand(),
		exportCommand(), runsCommand(), retireCommand(), eraseCommand(), backupCommand(), restoredCommand(),
		registryCommand())
	cli.BindEnv(root, "yes", "force")
	return root
}

// onlyFlags is [cobra.NoArgs] without the quotation, since a stray argument may
// be the rest of a DSN.
func onlyFlags(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("this command takes no arguments, only flags (see '%s --help')", cmd.CommandPath())
	}
	return nil
}
