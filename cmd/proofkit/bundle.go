package main

import (
	"cmp"
	"fmt"
	"io"
	"iter"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/safetext"
)

func bundleCommand() *cobra.Command {
	var flags checkFlags
	var open []string
	var target string
	cmd := &cobra.Command{
		Use:   "bundle [ID | FILE | DIR | -]...",
		Short: "Make a copy of a proof that can be verified offline forever",
		Long: `Write the public view of each verified proof, one a line, with its log entry inside. A
pending proof is first fetched again from its issuer. A proof that is not verified is left
out and named on standard error; the exit codes are those of verify.

A bundle opens the four identity fields, what the input had disclosed already, and the
--open fields. It holds no other secret, so it does not replace an owner's view. A proof
from before version 3.0 opens all its fields or none.`,
		Example: `  proofkit bundle prf_20260923_072144_2ad720 -o proof.json
  proofkit bundle owner-view.json --open seller,response_hash -o for-the-court.json
  proofkit bundle archive/ -o archive.jsonl`,
	}
	flags.register(cmd)
	cmd.Flags().StringSliceVar(&open, "open", nil, "also open these fields (`FIELD,...|all`); takes an owner's view")
	cmd.Flags().StringVarP(&target, "output", "o", "", "write to this `file` instead of standard output")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		verifier, inputs, err := flags.prepare(cmd, args)
		if err != nil {
			return err
		}
		var sum summary
		write := func(w io.Writer) (wrote bool, err error) {
			out := newOutput(w, cmd.ErrOrStderr())
			err = writeBundles(out, verifier.BundleAll(cmd.Context(), inputs, open...), &sum)
			return out.written, err
		}
		if target == "" || target == "-" {
			_, err = write(cmd.OutOrStdout())
		} else {
			err = replaceFile(target, flags.paths(args), write)
		}
		return sum.finish(cmd.ErrOrStderr(), err)
	}
	return cmd
}

func writeBundles(out *output, bundles iter.Seq2[proofkit.Bundle, error], sum *summary) (err error) {
	defer func() { err = cmp.Or(err, out.close()) }()
	withoutEntry := 0
	for bundle, err := range bundles {
		if err != nil {
			return err
		}
		report := bundle.Report
		sum.add(report)
		out.advance()
		if bundle.Document == nil {
			out.say(safetext.Escape(fmt.Sprintf("proofkit: %s is left out: %v", report.Source, report.Err())))
			continue
		}
		if report.Check(check.NameTransparencyLog).Reason == check.ReasonOffline {
			withoutEntry++
		}
		if _, err := out.Write(append(bundle.Document, '\n')); err != nil {
			return err
		}
	}
	if withoutEntry > 0 {
		out.say(fmt.Sprintf("proofkit: bundles without their log entry, which cannot be fetched offline: %d", withoutEntry))
	}
	return nil
}
