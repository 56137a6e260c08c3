package main

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/vectors"
)

const vectorsHelp = `Run conformance vectors. A file is either in the format of the specification's
test-vectors.json, which tests hashing, or a manifest of proofkit's suite of whole documents,
honest and forged (vectors/suite in its source).

With --command, the suite tests another verifier. That is run once for each vector with the
arguments of "proofkit verify --json" (for certificates.json, "certverify verify --json").
Its exit code is its verdict, and its JSON report is compared too if it prints one. The
command is split at spaces, except inside double quotes; no shell reads it.

The exit code is 0 only if there are vectors and all of them pass, 1 if one fails, and 2 if
a file cannot be run or a --name matches no vector.`

func vectorsCommand() *cobra.Command {
	var command string
	var names []string
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "vectors FILE...",
		Short: "Run conformance vectors",
		Long:  vectorsHelp,
		Example: `  proofkit vectors test-vectors.json vectors/suite/*.json
  proofkit vectors --command 'python3 my_verifier.py' --name 'v3.1-*' vectors/suite/*.json`,
		Args: cobra.MinimumNArgs(1),
	}
	cmd.Flags().StringVar(&command, "command", "", "test the verifier that this `command` runs, not proofkit")
	cmd.Flags().StringArrayVar(&names, "name", nil,
		"run only the vectors whose name matches this `pattern`, in which * is any text (repeatable)")
	cmd.Flags().DurationVar(&timeout, "timeout", 30*time.Second, "how long the command may take for one vector")

	cmd.RunE = func(cmd *cobra.Command, files []string) (err error) {
		var other vectors.Verifier
		// An empty command is usually a shell variable that was not set, and must not test proofkit instead.
		if cmd.Flags().Changed("command") {
			if other, err = commandVerifier(command, timeout); err != nil {
				return fmt.Errorf("--command: %w", err)
			}
		}
		var all []vectors.Outcome
		for _, file := range files {
			data, err := interruptible(cmd.Context(), func() ([]byte, error) { return cli.ReadFile(file) })
			if err != nil {
				return err
			}
			outcomes, err := runVectors(cmd.Context(), data, filepath.Dir(file), other, names)
			if err != nil {
				return fmt.Errorf("%s: %w", file, err)
			}
			printOutcomes(cmd.OutOrStdout(), outcomes)
			all = append(all, outcomes...)
		}
		if err := checkNamesMatch(names, all); err != nil {
			return err
		}
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), countOutcomes(all)); err != nil || vectors.Passed(all) {
			return err
		}
		return cli.Exit(check.VerdictFailed)
	}
	return cmd
}

func commandVerifier(command string, timeout time.Duration) (vectors.Verifier, error) {
	reader := csv.NewReader(strings.NewReader(command))
	reader.Comma, reader.FieldsPerRecord = ' ', -1
	lines, err := reader.ReadAll()
	if err != nil {
		return nil, errors.New("double quotes must enclose a whole word")
	}
	return vectors.Command(slices.DeleteFunc(slices.Concat(lines...),
		func(word string) bool { return word == "" }), timeout)
}

// runVectors runs a file of either format, against proofkit if other is nil.
func runVectors(
	ctx context.Context, data []byte, dir string, other vectors.Verifier, names []string,
) ([]vectors.Outcome, error) {
	if vectors.IsSuite(data) {
		if other == nil {
			other = vectors.Proofkit
		}
		return vectors.Run(ctx, data, os.DirFS(dir), other, names...)
	}
	outcomes, err := vectors.RunOfficial(data, names...)
	if err == nil && other != nil {
		return nil, errors.New("--command needs a manifest of proofkit's suite, and this file has no document to verify")
	}
	return outcomes, err
}

// checkNamesMatch refuses a pattern that selected nothing, so that a typo cannot skip vectors unnoticed.
func checkNamesMatch(patterns []string, outcomes []vectors.Outcome) error {
	for _, pattern := range patterns {
		matches := func(outcome vectors.Outcome) bool {
			matched, _ := path.Match(pattern, outcome.Name) // package vectors has refused a bad pattern
			return matched
		}
		if !slices.ContainsFunc(outcomes, matches) {
			return fmt.Errorf("--name %s matches no vector", safetext.Quote(pattern))
		}
	}
	return nil
}

func printOutcomes(out io.Writer, outcomes []vectors.Outcome) {
	for _, outcome := range outcomes {
		status := "pass"
		if len(outcome.Faults) > 0 {
			status = "FAIL"
		}
		fmt.Fprintf(out, "%s  %s\n", status, safetext.Escape(safetext.Clip(outcome.Name, 200)))
		for _, fault := range outcome.Faults {
			fmt.Fprintf(out, "      %s\n", safetext.Escape(fault))
		}
	}
}

func countOutcomes(outcomes []vectors.Outcome) string {
	failed, verdictOnly := 0, 0
	for _, outcome := range outcomes {
		if len(outcome.Faults) > 0 {
			failed++
		}
		if outcome.VerdictOnly {
			verdictOnly++
		}
	}
	text := fmt.Sprintf("%d passed, %d failed", len(outcomes)-failed, failed)
	if verdictOnly > 0 {
		text += fmt.Sprintf(" (%d judged by exit code alone, as the command printed no JSON report)", verdictOnly)
	}
	return text
}
