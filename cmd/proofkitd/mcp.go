package main

import (
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/mcpshim"
)

const mcpHelp = `Use this in an MCP client's configuration in place of a stdio server's command. Each line
is passed on unchanged, each call gets a proof, and the messages are kept in the state
directory. The server's arguments and environment are not recorded. Signals, standard
error and the exit code pass through.

Under "proofkitd record" it needs no flags: it joins that run, in that state directory.
Otherwise the session is a run of its own, named after the server, unless --run names one.
The default state directory is in your configuration directory, and is another for --dev.`

func mcpCommand() *cobra.Command {
	var opts mcpshim.Options
	var runName string
	cmd := &cobra.Command{
		Use:   "mcp [flags] -- SERVER [ARG]...",
		Short: "Record the calls to an MCP server on standard input and output",
		Long:  mcpHelp,
		Example: `  proofkitd mcp --dev -- python server.py
  proofkitd mcp --run nightly --server-name files -- npx @modelcontextprotocol/server-filesystem .`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name the server's command after --, as in: proofkitd mcp -- python server.py")
			}
			opts.Command = args
			if cmd.Flags().Changed("run") {
				opts.Run = &runName
			}
			opts.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
			code, err := mcpshim.Run(cmd.Context(), opts)
			if code != 0 {
				return &cli.ExitError{Code: code, Err: err}
			}
			return err
		},
	}
	addKeyFlags(cmd, &opts.Keys)
	flags := cmd.Flags()
	flags.SetInterspersed(false) // what follows the server's name is the server's
	flags.StringVar(&runName, "run", "", "join the open run of this `name`, or begin one")
	flags.StringVar(&opts.ServerName, "server-name", "", "the server's `name` in proofs (default: that of its program)")
	flags.StringVar(&opts.Dir, "state", "", "the `directory` of the keys, the store, the messages and trust.json")
	flags.BoolVar(&opts.Dev, "dev", false, "use witnesses in this process, which need no network and are not independent")
	return cmd
}
