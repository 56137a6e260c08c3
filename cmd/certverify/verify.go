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
	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/verdict"
)

type verifyFlags struct {
	trust           string
	signers         []string
	minWitnesses    int
	offline, asJSON bool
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

A registry runs the first three, and refuses a file with the failure class that
is shown here. A timestamp and a log entry are checked if the file has them.

Verified means that this key signed these bytes. Anyone can make a key, so name
the one that you expect with --signer. Prefer the whole key: a fingerprint has only
64 bits. Whether a run was contaminated is for you to read from the numbers.

Exit status: 0 verified, 1 failed, 2 malformed or a wrong call, 4 another signer,
too few witnesses, or a witness that could not be checked.`,
		Example: `  certverify verify certificate.json
  certverify verify certificate.json --signer "$LAB_PUBLIC_KEY" --min-witnesses 2
  certverify verify certificate.json --served-rows rows.jsonl --transcript transcript.txt --json`,
		Args: oneFile,
		RunE: f.run,
	}
	addRunFlags(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.signers, "signer", nil,
		"accept only certificates that this key signed (`KEY|FINGERPRINT`, repeatable; default: any key)")
	flags.IntVar(&f.minWitnesses, "min-witnesses", 0, "how many of the two independent witnesses must pass (`N`)")
	flags.StringVar(&f.trust, "trust", "", cli.TrustUsage)
	flags.BoolVar(&f.offline, "offline", false, "do not fetch a log entry that the file lacks")
	flags.BoolVar(&f.asJSON, "json", false, "print the report as one line of JSON")
	return cmd
}

func (f *verifyFlags) run(cmd *cobra.Command, args []string) error {
	if f.minWitnesses < 0 {
		return errors.New("--min-witnesses cannot be negative")
	}
	trusted, err := cli.LoadTrust(f.trust)
	if err != nil {
		return err
	}
	opts := certificate.Options{Witnesses: anchor.NewVerifier(trusted, f.offline, nil), MinWitnesses: f.minWitnesses}
	if cmd.Flag("signer").Changed {
		if opts.Signers, err = certificate.ParseSigners(f.signers...); err != nil {
			return fmt.Errorf("--signer: %w", err)
		}
	}
	return withRunFiles(cmd, func(servedRows, transcript io.Reader) error {
		opts.ServedRows, opts.Transcript = servedRows, transcript
		c, report := verifyFile(cmd, args[0], opts)
		report.Source = args[0]
		switch {
		case cmd.Context().Err() != nil:
			return cmd.Context().Err()
		case f.asJSON:
			err = cli.WriteJSON(cmd.OutOrStdout(), report)
		default:
			err = showReport(cmd.OutOrStdout(), c, report)
		}
		return cmp.Or(err, cli.Exit(report.Verdict))
	})
}

func verifyFile(cmd *cobra.Command, path string, opts certificate.Options) (*certificate.Certificate, *check.Report) {
	data, err := readCertificate(cmd, path)
	if err != nil {
		return nil, verdict.Refused(check.KindCertificate, err)
	}
	return certificate.Verify(cmd.Context(), data, opts)
}
