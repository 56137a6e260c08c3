package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/internal/agentshim"
	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/safetext"
)

const recordHelp = `Run a command, record its calls as one run, and write the run file with their bodies.

Each --upstream VAR is set to a loopback URL that leads to that API through the recorder.
With none, they are OPENAI_BASE_URL and ANTHROPIC_BASE_URL, which the official SDKs read;
they lead to their present values, or else to those services. An MCP server that the
command starts behind "proofkitd mcp" joins the same run. A call to any other address is
not recorded.

Signals, standard streams and the exit code pass through. The default state directory is
in your configuration directory, and is another for --dev.`

func recordCommand() *cobra.Command {
	var opts agentshim.Options
	output := cli.Path("run.zip")
	var state cli.Path
	cmd := &cobra.Command{
		Use:   "record [flags] -- COMMAND [ARG]...",
		Short: "Record every call of an agent, and write a run file",
		Long:  recordHelp,
		Example: `  proofkitd record -o run.zip -- python agent.py
  proofkitd record --dev --upstream SHOP_URL=http://127.0.0.1:9000 -- node agent.js`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name the agent's command after --, as in: proofkitd record -- python agent.py")
			}
			cli.SurviveClosedOutput()
			opts.Command = args
			opts.Output = output.String()
			opts.State.Dir = state.String()
			opts.State.Issuer.KeyPassword = cli.PasswordPrompt(cmd.Context())
			messages := cmd.ErrOrStderr()
			opts.State.Issuer.Logger = slog.New(slog.NewTextHandler(messages, &slog.HandlerOptions{Level: slog.LevelWarn}))
			result, err := agentshim.Run(cmd.Context(), opts)
			if result.Run.ID != "" || err == nil {
				printRecording(messages, result, opts.Output)
			}
			if result.Code == 0 && err == nil {
				return nil
			}
			return &cli.ExitError{Code: cmp.Or(result.Code, 2), Err: err}
		},
	}
	addKeyFlags(cmd, &opts.State.Keys)
	flags := cmd.Flags()
	flags.SetInterspersed(false) // what follows the agent's name is the agent's
	flags.VarP(&output, "output", "o", "the run `file` to write, with mode 0600")
	flags.StringVar(&opts.Name, "name", "", "the run's `name` (default: that of the program)")
	flags.Var(&state, "state", "the `directory` of the keys, the store, the bodies and trust.json")
	flags.BoolVar(&opts.State.Dev, "dev", false,
		"use witnesses in this process, which need no network and are not independent")
	flags.StringArrayVar(&opts.Upstreams, "upstream", nil,
		"set a variable to a URL that leads to an API (`VAR=URL`, repeatable)")
	return cmd
}

func printRecording(w io.Writer, r agentshim.Result, output string) {
	say := func(format string, args ...any) { fmt.Fprintln(w, safetext.Escape(fmt.Sprintf(format, args...))) }
	command := func(words ...string) { say("  %s", shellLine(words)) }
	if r.Run.ID == "" {
		say("proofkitd: no call came through the recorder, so no run file was written. " +
			"The command must take its API's address from the variables of --upstream.")
		if _, err := os.Stat(output); err == nil {
			say("proofkitd: %s is from an earlier run, and was left as it is.", output)
		}
		return
	}
	if strings.HasPrefix(output, "-") {
		output = "./" + output
	}
	say("proofkitd: recorded the run %s (%s); calls: %d.", quoteName(r.Run.Name), r.Run.ID, r.Run.Steps)
	for _, other := range r.Overlapping {
		say("proofkitd: the run %s (%s) of this state overlapped it, and its calls are not in the file.",
			quoteName(other.Name), other.ID)
	}
	if !r.Witnessed || !r.Written {
		problem := "no witness has answered yet"
		if r.Witnessed {
			problem = "the run file is not written"
		}
		say("proofkitd: %s. Nothing is lost; to finish later:", problem)
		command("proofkitd", "runs", "end", "--state", r.Dir, "--", r.Run.Name)
		command("proofkitd", "runs", "export", "--state", r.Dir, "--run", r.Run.ID, "-o", output)
	}
	if r.KeysFile == "" {
		return
	}
	say("proofkitd: the issuer's public keys are in %s", r.KeysFile)
	say("proofkitd: to verify the run:")
	if r.TrustFile != "" {
		command("proofkit", "verify", output, "--offline", "--trust", r.TrustFile)
	} else {
		command("proofkit", "verify", output, "--issuer", "me="+r.KeysFile)
	}
}

// shellLine returns words as a POSIX shell's command line.
func shellLine(words []string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./=:"
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if word == "" || strings.Trim(word, plain) != "" {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
