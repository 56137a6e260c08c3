package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/vectors"
)

func vectorsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "vectors FILE...",
		Short: "Run conformance vectors",
		Long: `Run files in the format of the specification's test-vectors.json. The exit code is 0 only if
there are vectors and all of them pass, 1 if one fails, and 2 if a file cannot be read.`,
		Example: `  proofkit vectors test-vectors.json`,
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			var all []vectors.Outcome
			for _, path := range paths {
				data, err := cli.ReadFile(path)
				if err != nil {
					return err
				}
				outcomes, err := vectors.RunOfficial(data)
				if err != nil {
					return fmt.Errorf("%s: %w", path, err)
				}
				all = append(all, outcomes...)
			}
			out, failed := cmd.OutOrStdout(), 0
			for _, outcome := range all {
				status := "pass"
				if len(outcome.Faults) > 0 {
					status = "FAIL"
					failed++
				}
				fmt.Fprintf(out, "%s  %s\n", status, safetext.Escape(outcome.Name))
				for _, fault := range outcome.Faults {
					fmt.Fprintf(out, "      %s\n", safetext.Escape(fault))
				}
			}
			fmt.Fprintf(out, "%d passed, %d failed\n", len(all)-failed, failed)
			if !vectors.Passed(all) {
				return cli.Exit(check.VerdictFailed)
			}
			return nil
		},
	}
}
