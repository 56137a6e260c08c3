package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/statedir"
)

func runsCommand() *cobra.Command {
	var at statedir.Location
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "runs --state DIR",
		Short: "List, end and export runs",
		Long: `List the runs of a store in the order in which they began. A run is a list of calls that the
issuer signs, and the witnesses date, while it grows. A call names its run with the header
X-Proofkit-Run; without that, it joins the run that is named after its agent.`,
		Example: `  proofkitd runs --state state
  proofkitd runs end --state state nightly-eval
  proofkitd runs export --state state --name nightly-eval -o run.zip`,
		Args: onlyFlags,
	}
	addLocationFlags(cmd, &at)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print each run as one line of JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		store, err := openStore(cmd.Context(), at)
		if err != nil {
			return err
		}
		defer store.Close()
		out := bufio.NewWriter(cmd.OutOrStdout())
		return cmp.Or(listRuns(cmd.Context(), store.Store, asJSON, out), out.Flush())
	}
	cmd.AddCommand(runsEndCommand(), runsExportCommand())
	return cmd
}

func listRuns(ctx context.Context, store *issue.Store, asJSON bool, out io.Writer) error {
	const row = "%-32s  %7v  %-20s  %-20s  %-11s  %s\n"
	if !asJSON {
		fmt.Fprintf(out, row, "RUN", "STEPS", "FIRST STEP", "LAST STEP", "ENDED", "NAME")
	}
	for r, err := range store.Runs(ctx, issue.RunFilter{}) {
		if err != nil {
			return err
		}
		if !asJSON {
			fmt.Fprintf(out, row, r.ID, r.Steps, timeOrDash(r.FirstStepAt), timeOrDash(r.LastStepAt),
				cmp.Or(r.Ended, "(open)"), quoteName(r.Name))
			continue
		}
		if err := cli.WriteJSON(out, r); err != nil {
			return err
		}
	}
	return nil
}

func timeOrDash(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.Format(time.RFC3339)
}

// quoteName gives a run's name whole, since that is what the user types next.
func quoteName(name string) string { return `"` + safetext.Escape(name) + `"` }

func runsEndCommand() *cobra.Command {
	var opts statedir.Options
	cmd := &cobra.Command{
		Use:   "end --state DIR NAME",
		Short: "End a run, and wait for its witness",
		Long: `End the open run of that name, and return once its last checkpoint has a witness. Later calls
with that name begin a new run. The name of the run of calls that name no run and no agent is "".

A running server does the work, and cuts off the run's calls after its --stop-timeout. With no
server, this command signs with the keys of --state and asks the witnesses of its last start.`,
		Example: `  proofkitd runs end --state state nightly-eval`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one run, as 'proofkitd runs' lists it")
			}
			return nil
		},
	}
	addLocationFlags(cmd, &opts.Location)
	addKeyFlags(cmd, &opts.Keys)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if opts.Location == (statedir.Location{}) {
			return errNoLocation
		}
		opts.Issuer.KeyPassword = cli.PasswordPrompt(cmd.Context())
		if err := statedir.EndRun(cmd.Context(), opts, args[0]); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "the run %s has ended, and its last checkpoint has a witness\n", quoteName(args[0]))
		return nil
	}
	return cmd
}

func runsExportCommand() *cobra.Command {
	var at statedir.Location
	var opts issue.ExportOptions
	var output cli.Path
	cmd := &cobra.Command{
		Use:   "export --state DIR -o FILE",
		Short: "Write ended runs as a run file",
		Long: `Write the runs that have ended, or those of them that match, as one ZIP file that
'proofkit verify' checks. It opens every field of each step but the buyer's fingerprint, and holds
the bodies that were kept. With --since or --until it also lists the names and sizes of the other
runs of that time, which shows what was left out.

It works beside a running server, and changes nothing. If the store is damaged, it writes no file.`,
		Example: `  proofkitd runs export --state state --name nightly-eval -o run.zip
  proofkitd runs export --state state --since 2026-10-01 --until 2026-10-31 -o october.zip`,
		Args: onlyFlags,
	}
	addLocationFlags(cmd, &at)
	flags := cmd.Flags()
	flags.VarP(&output, "output", "o", "the `file` to write, with mode 0600")
	flags.Func("name", "only the runs of this `name`", func(name string) error {
		opts.Name = &name
		return nil
	})
	flags.Func("run", "only the run with this `id`", setText(&opts.ID))
	addPeriodFlags(cmd, &opts.Period, "only runs with a step")
	flags.StringArrayVar(&opts.BodyDirs, "bodies", nil,
		"a `directory` to which kept bodies were moved (repeatable)")
	flags.StringArrayVar(&opts.Withhold, "withhold", nil,
		"show the step with this proof `id` only by its chain hash (repeatable)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if output == "" {
			return errors.New("-o is required: the run file to write")
		}
		store, err := openStore(cmd.Context(), at)
		if err != nil {
			return err
		}
		defer store.Close()
		return exportRuns(cmd.Context(), store, string(output), opts, newProgress(cmd.ErrOrStderr(), "steps"))
	}
	return cmd
}

// exportRuns prints only to standard error, since the file may be standard output.
func exportRuns(ctx context.Context, store *statedir.Store, path string, opts issue.ExportOptions, p *progress) error {
	defer p.hide()
	opts.OnStep = p.set
	opts.OnBodyLeftOut = func(proofID string, err error) { p.say("%s: %v", proofID, err) }
	exported, err := store.ExportRuns(ctx, path, opts)
	for _, open := range exported.Open {
		p.say(`the run "%s" (%s) is still open, and is left out: see 'proofkitd runs end'`, open.Name, open.ID)
	}
	if err != nil {
		return err
	}
	p.say("wrote %s (runs: %d, steps: %d)", path, len(exported.Runs), exported.Steps)
	for _, r := range exported.Runs {
		if r.Ended == issue.EndedByRestore {
			p.say(`the run "%s" (%s) was open in the backup that was restored, so it verifies as incomplete`, r.Name, r.ID)
		}
	}
	if exported.Erased > 0 {
		p.say("the file withholds steps that were erased (%d): verify it with --allow-withheld", exported.Erased)
	}
	if exported.BodiesLeftOut > 0 {
		p.say("the file lacks bodies that were kept (%d): if they were moved, give --bodies", exported.BodiesLeftOut)
	}
	if exported.Pending > 0 {
		p.say("the file has proofs with no witness yet (%d), so it verifies as waiting: export again later",
			exported.Pending)
	}
	return nil
}
