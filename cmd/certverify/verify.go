package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/verdict"
)

func verifyCommand() *cobra.Command {
	var trustFile string
	var offline, asJSON bool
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

Verified means that this key signed these bytes. Anyone can make a key, and
whether a run was contaminated is for you to read from the numbers.

Exit status: 0 verified, 1 failed, 2 malformed or a wrong call, 4 a witness could not be checked.`,
		Example: `  certverify verify certificate.json
  certverify verify certificate.json --served-rows rows.jsonl --transcript transcript.txt --json`,
		Args: oneFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			trusted, err := cli.LoadTrust(trustFile)
			if err != nil {
				return err
			}
			return withRunFiles(cmd, func(servedRows, transcript io.Reader) error {
				c, report := verifyFile(cmd, args[0], certificate.Options{
					ServedRows: servedRows, Transcript: transcript, Witnesses: anchor.NewVerifier(trusted, offline, nil),
				})
				switch report.Source = args[0]; {
				case cmd.Context().Err() != nil:
					err = cmd.Context().Err()
				case asJSON:
					err = cli.WriteJSON(cmd.OutOrStdout(), report)
				default:
					err = showReport(cmd.OutOrStdout(), c, report)
				}
				if err != nil {
					return err
				}
				return cli.Exit(report.Verdict)
			})
		},
	}
	addRunFlags(cmd)
	cmd.Flags().StringVar(&trustFile, "trust", "", cli.TrustUsage)
	cmd.Flags().BoolVar(&offline, "offline", false, "do not fetch a log entry that the file lacks")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report as one line of JSON")
	return cmd
}

func verifyFile(cmd *cobra.Command, path string, opts certificate.Options) (*certificate.Certificate, *check.Report) {
	data, err := readCertificate(cmd, path)
	if err != nil {
		return nil, verdict.Refused(check.KindCertificate, err)
	}
	return certificate.Verify(cmd.Context(), data, opts)
}
