package main

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/report"
	"github.com/proofkit/proofkit/run"
)

const verifyHelp = `Verify proofs, run files and certificates. An input is a proof's id, a file, a directory (every
run file, .json and .jsonl file below it), or - for standard input.

A run file, zipped or unzipped, shows that its proofs are all the calls that a recorder listed
under a run. It gets one report, with a line for each step; --expect applies to every step.

Before you act on a proof, say what it must prove with --expect. The names are issuer,
seller, agent, transaction, method, target (the URL with its query, if it had one), status,
after and before (a time in RFC 3339, or a date).

Exit codes; with several documents, that of the first row that occurred:
  2  malformed   not a document that can be checked, or a wrong call
  1  failed      the document is false
  4  incomplete  something could not be decided, such as an unknown key or a log that is down
  3  waiting     the proof's batch is not anchored yet
  0  verified

A verified proof does not establish:
  1. that the response is right, only that the service gave it;
  2. that no call bypassed the proxy;
  3. anything independent of the issuer before its batch has closed;
  4. the values that it shows in the clear, until their commitments are opened;
  5. that the agent's identity was really checked, only that the issuer said so;
  6. informational members such as transaction_success, upstream_status_code and disputed;
  7. a qualified timestamp in the sense of eIDAS;
  8. if it is self-issued, more than what its issuer recorded, and by when.`

type verifyFlags struct {
	checkFlags
	asJSON, quiet bool
	report        cli.ReportFile

	lines jsonLines
}

func verifyCommand() *cobra.Command {
	var flags verifyFlags
	cmd := &cobra.Command{
		Use:   "verify [ID | FILE | DIR | -]...",
		Short: "Verify proofs, run files and certificates",
		Long:  verifyHelp,
		Example: `  proofkit verify prf_20260923_072144_2ad720
  proofkit verify --issuer acme=keys.json run.zip --report report.html
  proofkit verify --offline --min-witnesses 2 bundle.json
  proofkit verify --issuer their-keys.json --disclose opened.json --response body.json proof.json
  proofkit verify --issuer acme=keys.json --expect issuer=acme --expect status=200 proof.json
  proofkit verify --offline --quiet --bodies bodies/ archive/`,
		RunE: flags.run,
	}
	flags.register(cmd)
	cmd.Flags().StringArrayVar(&flags.signers, "signer", nil,
		"accept certificates that this key signed (`KEY|FINGERPRINT|any`, repeatable)")
	cmd.Flags().Var(&flags.request, "request", "a `file` with the request that the proof must be about")
	cmd.Flags().Var(&flags.response, "response", "a `file` with the response that the proof must be about")
	cmd.Flags().Var(&flags.bodies, "bodies",
		"a `directory` with ID.request and ID.response for each proof, as --keep-bodies writes it")
	cmd.MarkFlagsMutuallyExclusive("bodies", "request")
	cmd.MarkFlagsMutuallyExclusive("bodies", "response")
	cmd.Flags().StringArrayVar(&flags.expect, "expect", nil, "a value that each proof must prove (`NAME=VALUE`, repeatable)")
	cmd.Flags().BoolVar(&flags.allowWithheld, "allow-withheld", false,
		"accept a run whose steps are withheld or closed, or whose bodies are missing")
	cmd.Flags().DurationVar(&flags.maxDelay, "max-delay", run.DefaultMaxDelay,
		"how long the list of a run's steps may have gone unwitnessed (a `duration` such as 90m or 48h)")
	cmd.Flags().BoolVar(&flags.asJSON, "json", false, "print one line of JSON for each document")
	cmd.Flags().BoolVarP(&flags.quiet, "quiet", "q", false, "print only the documents and steps that are not verified")
	flags.report.Register(cmd)
	return cmd
}

func (f *verifyFlags) run(cmd *cobra.Command, args []string) error {
	f.Log = f.report.Log
	verifier, inputs, err := f.prepare(cmd, args)
	if err != nil {
		return err
	}
	out := newOutput(cmd.OutOrStdout(), cmd.ErrOrStderr())
	inputs, timelines := watchSteps(inputs, out, f.timeline())
	sum := summary{always: f.bodies != ""}
	err = f.report.Write(cmd, f.paths(args), f.trusted, func(add func(report.Document) error) error {
		err := sum.collect(verifier.Audit(cmd.Context(), inputs), out, func(r *check.Report) error {
			doc := report.Document{Report: r, Steps: <-timelines, Beside: f.beside(r)}
			return cmp.Or(f.print(out, doc), add(doc))
		})
		return cmp.Or(err, out.close())
	})
	return sum.finish(cmd.ErrOrStderr(), err)
}

// beside names the files that a document was compared with.
func (f *verifyFlags) beside(r *check.Report) report.Names {
	names := report.Names{Disclosure: f.disclose.String(), Request: f.request.String(), Response: f.response.String()}
	if f.bodies != "" && proofkit.IsID(r.ID) {
		names.Request = filepath.Join(f.bodies.String(), r.ID+".request")
		names.Response = filepath.Join(f.bodies.String(), r.ID+".response")
	}
	return names
}

// timeline returns an empty timeline that keeps what the output needs of a run's steps, or nil if that is nothing.
func (f *verifyFlags) timeline() *report.Timeline {
	textOnly := f.report.String() == ""
	if textOnly && f.asJSON {
		return nil
	}
	return &report.Timeline{TextOnly: textOnly, Quiet: f.quiet}
}

func (f *verifyFlags) print(out *output, doc report.Document) error {
	switch {
	case f.quiet && doc.Verdict == check.VerdictVerified:
		return nil
	case f.asJSON:
		return f.lines.write(out, doc.Report)
	case out.written:
		fmt.Fprintln(out)
	}
	return cli.WriteText(out, doc)
}
