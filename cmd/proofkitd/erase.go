package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/plural"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/statedir"
)

func eraseCommand() *cobra.Command {
	var at statedir.Location
	var opts issue.EraseOptions
	var yes bool
	cmd := &cobra.Command{
		Use:   "erase --state DIR (--buyer FINGERPRINT | --agent A | --run NAME | --before T) [--yes]",
		Short: "Erase proofs, keeping their batches and runs provable",
		Long: `Say how many proofs match and, with --yes, remove their secrets and kept bodies from the disk.
Each keeps only its id, its chain hash and its place. Its id then answers 410, the other proofs
of its batch still verify, and its run exports with that step withheld.

It works beside a running server. If the exit code is not 0, or it was killed, run it again.

A run keeps its name, which is its agent's identity unless the calls named a run, because its
checkpoints sign that name. --forget-runs gives up the run to erase the name too.`,
		Example: `  proofkitd erase --state state --agent billing-bot
  proofkitd erase --state state --before 2026-01-01 --forget-runs --yes`,
		Args: onlyFlags,
	}
	addLocationFlags(cmd, &at)
	flags := cmd.Flags()
	flags.Func("buyer", "the proofs of the buyer with this `fingerprint`, the SHA-256 of its key", setHash(&opts.Buyer))
	flags.Func("agent", "the proofs that state this `identity`", setText(&opts.Agent))
	flags.Func("run", "the steps of the run with this id, or of the runs of this `name`", setText(&opts.Run))
	flags.Func("before", "the proofs dated before this RFC 3339 `time`, or UTC date", setBound(&opts.Before, false))
	flags.BoolVar(&yes, "yes", false, "erase them, which cannot be undone")
	flags.BoolVar(&opts.ForgetRuns, "forget-runs", false,
		"also erase the names and checkpoints of the ended runs that have no step left")
	flags.StringArrayVar(&opts.BodyDirs, "bodies", nil,
		"another `directory` with kept bodies, or copies of them (repeatable)")
	flags.BoolVar(&opts.NoOtherBodies, "no-other-bodies", false,
		"confirm that the bodies which are not found are gone, or were never kept")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// A variable that was set for another command, as PROOFKITD_RUN for mcp, must not decide what is erased.
		for _, variable := range cli.Variables(cmd) {
			if yes && !slices.Contains([]string{"PROOFKITD_STATE", "PROOFKITD_DB", "PROOFKITD_BODIES"}, variable) {
				return fmt.Errorf("%s is refused with --yes: unset it, or give its flag on the command line", variable)
			}
		}
		store, err := openStore(cmd.Context(), at)
		if err != nil {
			return err
		}
		defer store.Close()
		opts.DryRun = !yes
		erased, err := store.Erase(cmd.Context(), opts)
		switch out := cmd.OutOrStdout(); {
		case err != nil && (opts.DryRun || erased.Proofs == 0 && erased.Bodies == 0):
		case opts.DryRun:
			printMatches(out, erased)
		default:
			fmt.Fprintf(out, "proofs erased: %d\nbody files removed: %d\n", erased.Proofs, erased.Bodies)
			if opts.ForgetRuns {
				fmt.Fprintf(out, "runs forgotten: %d\n", erased.ForgottenRuns)
			}
			if err == nil {
				printWhatStays(out, erased)
			}
		}
		for _, dir := range erased.SkippedBodyDirs {
			fmt.Fprintf(cmd.OutOrStdout(), "left alone: the bodies in %s, since this store is a copy and they are "+
				"the original's; --bodies includes them\n", safetext.Escape(dir))
		}
		return adviseOnErasure(err)
	}
	return cmd
}

func printMatches(out io.Writer, e issue.Erased) {
	fmt.Fprintf(out, "proofs that match: %d\n", e.Proofs)
	if e.InFlight > 0 {
		fmt.Fprintf(out, "calls in flight that match: %d\n", e.InFlight)
	}
	for _, dir := range e.BodyDirs {
		fmt.Fprintf(out, "bodies are looked for in %s\n", safetext.Escape(dir))
	}
	fmt.Fprintln(out, "nothing was changed: give --yes to erase")
}

func printWhatStays(out io.Writer, e issue.Erased) {
	const namesShown = 10
	fmt.Fprintln(out, "what stays:\n  each proof's id, which holds its time, and its chain hash and place")
	if len(e.RunNames) > 0 {
		var names []string
		for _, name := range e.RunNames[:min(len(e.RunNames), namesShown)] {
			names = append(names, quoteName(name))
		}
		if more := len(e.RunNames) - len(names); more > 0 {
			names = append(names, fmt.Sprintf("and %d more", more))
		}
		fmt.Fprintf(out, "  the sizes, times and names of the runs: %s\n"+
			"    (--forget-runs erases the name of a run that has ended and has no step left)\n", strings.Join(names, ", "))
	}
	if e.Unrecorded > 0 {
		fmt.Fprintf(out, "  any bodies of %s from the first release, which did not record whether it kept them:\n"+
			"    if it ran with --keep-bodies DIR, run this again with --bodies DIR\n", plural.Count(e.Unrecorded, "proof"))
	}
	if !e.Overwritten {
		fmt.Fprintln(out, "  the old rows in PostgreSQL's free space until VACUUM FULL, in its WAL until that is\n"+
			"    reused, and in its WAL archive and standbys; bodies on other replicas' disks until this runs there")
	}
	fmt.Fprintln(out, "  backups, logs, what was exported or served, and what the disk keeps of overwritten blocks")
}

func adviseOnErasure(err error) error {
	if errors.Is(err, issue.ErrBodiesNotFound) {
		err = fmt.Errorf("%w; name their directory with --bodies or, if there are none, give --no-other-bodies", err)
	}
	if errors.Is(err, issue.ErrInFlight) {
		err = fmt.Errorf("%w; if their server has died, start it, which seals them", err)
	}
	if errors.Is(err, issue.ErrBodiesNotFound) || errors.Is(err, issue.ErrInFlight) {
		return fmt.Errorf("the erasure is not finished, so run it again: %w", err)
	}
	return err
}
