package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/report"
	"github.com/proofkit/proofkit/internal/verdict"
	"github.com/proofkit/proofkit/proof"
)

type verifyFlags struct {
	trust        cli.TrustFlags
	signers      []string
	minWitnesses int
	asJSON       bool
	report       cli.ReportFile
}

func verifyCommand() *cobra.Command {
	var f verifyFlags
	cmd := &cobra.Command{
		Use:   "verify FILE",
		Short: "Check a certificate, and show its numbers",
		Long: `Check a certificate (standard input if FILE is -), and show its numbers.

  body_digest   the body is byte for byte the one that was digested
  receipt_body  the receipt names that digest
  signature     the key in the receipt signed the receipt
  served_rows   your copy of the rows is the one named in the body
  transcript    your copy of the transcript is the one named in the body
  recorded_run  if the transcript is a run file: it verifies under --issuer, and
                is the whole of what that recorder saw

A registry runs the first three, and refuses a file with the failure class that
is shown here. A timestamp and a log entry are checked if the file has them.

Verified means that this key signed these bytes. Anyone can make a key, so name
the one that you expect with --signer. Prefer the whole key: a fingerprint has only
64 bits. Whether a run was contaminated is for you to read from the numbers.

Exit status: 0 verified, 1 failed, 2 malformed or a wrong call, 4 another signer,
too few witnesses, or a witness or a run file that could not be checked.`,
		Example: `  certverify verify certificate.json
  certverify verify certificate.json --signer "$LAB_PUBLIC_KEY" --min-witnesses 2
  certverify verify certificate.json --transcript run.zip --issuer lab=keys.json
  certverify verify certificate.json --served-rows rows.jsonl --transcript transcript.txt --json`,
		Args: oneFile,
		RunE: f.run,
	}
	addRunFlags(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.signers, "signer", nil,
		"accept only certificates that this key signed (`KEY|FINGERPRINT`, repeatable; default: any key)")
	flags.IntVar(&f.minWitnesses, "min-witnesses", 0, "how many of the two independent witnesses must pass (`N`)")
	f.trust.Register(cmd)
	flags.BoolVar(&f.asJSON, "json", false, "print the report as one line of JSON")
	f.report.Register(cmd)
	return cmd
}

func (f *verifyFlags) run(cmd *cobra.Command, args []string) error {
	if f.minWitnesses < 0 {
		return errors.New("--min-witnesses cannot be negative")
	}
	f.trust.Log = f.report.Log
	chosen, err := f.trust.Options(cmd.Context())
	if err != nil {
		return err
	}
	trusted := chosen.Trust
	opts := certificate.Options{Witnesses: anchor.NewVerifier(trusted, chosen.Offline, nil), MinWitnesses: f.minWitnesses}
	opts.Runs.Proofs.Witnesses = opts.Witnesses
	if opts.Runs.Proofs.Issuers, err = proof.NewKeyring(trusted, chosen.Offline, nil); err != nil {
		return err
	}
	if cmd.Flag("signer").Changed {
		if opts.Signers, err = certificate.ParseSigners(f.signers...); err != nil {
			return fmt.Errorf("--signer: %w", err)
		}
	}
	return withRunFiles(cmd, func(servedRows, transcript io.Reader) error {
		path := args[0]
		beside := report.Names{
			ServedRows: cmd.Flag("served-rows").Value.String(), Transcript: cmd.Flag("transcript").Value.String(),
		}
		opts.ServedRows = f.report.Log.Watch(report.RoleServedRows, beside.ServedRows, servedRows)
		opts.Transcript = f.report.Log.Watch(report.RoleTranscript, beside.Transcript, transcript)
		doc := report.Document{Beside: beside}
		inputs := append(f.trust.Paths(), path, beside.ServedRows, beside.Transcript)
		err := f.report.Write(cmd, inputs, trusted, func(add func(report.Document) error) error {
			doc.Report = f.verify(cmd, path, opts)
			doc.Source = path
			if err := cmd.Context().Err(); err != nil {
				return err
			}
			return cmp.Or(f.print(cmd.OutOrStdout(), doc), add(doc))
		})
		if err != nil {
			return err
		}
		return cli.Exit(doc.Verdict)
	})
}

func (f *verifyFlags) verify(cmd *cobra.Command, path string, opts certificate.Options) *check.Report {
	data, err := readCertificate(cmd, path)
	if err != nil {
		return verdict.Refused(check.KindCertificate, err)
	}
	f.report.Log.Add(report.File{
		Role: report.RoleDocument, Name: path, SHA256: digest.Sum(data), Partial: len(data) > certificate.MaxSize,
	})
	_, r := certificate.Verify(cmd.Context(), data, opts)
	return r
}

func (f *verifyFlags) print(w io.Writer, doc report.Document) error {
	if f.asJSON {
		return cli.WriteJSON(w, doc.Report)
	}
	return cli.WriteText(w, doc)
}
