package main

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/quorum/registry"
)

func submitCommand() *cobra.Command {
	var f registryFlags
	var visibility string
	var trustFile cli.Path
	var offline bool
	cmd := &cobra.Command{
		Use:   "submit FILE",
		Short: "Send a certificate to a registry",
		Long: `Verify a certificate (standard input if FILE is -), and send it to a registry with
the API key in ` + keyVariable + `. One that 'certverify verify' calls failed or
malformed is not sent, also if the fault is in its timestamp or its log entry.

A new row is private, and is not counted, unless you pass --visibility listed. Send
the same file again to change that. The first account to send a certificate owns
its row, so submit before you publish.

Exit status: 0 registered, 1 failed or refused, 2 anything else.`,
		Example: `  export ` + registryVariable + `=https://registry.example.com
  certverify submit certificate.json --visibility listed
  certverify submit certificate.json --visibility private   # stops it from being counted`,
		Args: oneFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := f.client()
			switch v := registry.Visibility(visibility); {
			case err != nil:
				return err
			case client.APIKey == "":
				return errNoAPIKey
			case cmd.Flag("visibility").Changed && v != registry.Listed && v != registry.Private:
				return errors.New("--visibility is listed or private")
			}
			data, err := readCertificate(cmd, args[0])
			if err != nil {
				return err
			}
			trusted, err := cli.LoadTrust(trustFile.String())
			if err != nil {
				return err
			}
			witnesses := anchor.NewVerifier(trusted, offline, nil)
			// A witness that cannot be checked here leaves it incomplete, which is no reason to hold it back.
			_, report := certificate.Verify(cmd.Context(), data, certificate.Options{Witnesses: witnesses})
			if report.Err() != nil && report.Verdict != check.VerdictIncomplete {
				return fmt.Errorf("not sent, since it does not verify (%s): %w",
					cmp.Or(report.FailureClass, string(report.Reason)), report.Err())
			}
			row, created, err := client.Submit(cmd.Context(), data, registry.Visibility(visibility))
			if err != nil {
				return refusalExit(err)
			}
			if f.asJSON {
				return cli.WriteJSON(cmd.OutOrStdout(), row)
			}
			return rowTable(row, created).print(cmd.OutOrStdout())
		},
	}
	f.add(cmd)
	cmd.Flags().Var(&trustFile, "trust", cli.TrustUsage)
	cmd.Flags().BoolVar(&offline, "offline", false, "contact no witness while verifying, only the registry")
	cmd.Flags().StringVar(&visibility, "visibility", "",
		"listed or private (default: a new row is private, and an old one stays as it is)")
	return cmd
}

func rowTable(row registry.Row, created bool) *table {
	t := new(table)
	if created {
		t.line("Registered %s", row.ID)
	} else {
		t.line("Already yours: %s", row.ID)
	}
	t.line("  visibility\t%s", string(row.Visibility))
	t.line("  window\t%s", row.Window)
	t.line("  arms\t%s", row.Arms)
	t.line("  fingerprint\t%s", row.Fingerprint)
	t.line("  registered\t%s by %s", row.RegisteredAt.Format(time.RFC3339), row.Account)
	if row.Visibility == registry.Private {
		t.line("A private row is not counted. To list it, submit it again with --visibility listed.")
	}
	return t
}
