package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/cli"
)

func trustCommand() *cobra.Command {
	var flags cli.TrustFlags
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Print the trust in effect, as a trust file",
		Long: `Print the issuers, timestamp authorities and logs that verify would trust with the same
flags, as a trust file to carry to an offline machine. Unless it is --offline, it adds what
each issuer's live key history says; if an issuer is down, only its pins are printed.`,
		Example: `  proofkit trust --offline
  proofkit trust --issuer https://proofs.example.com > trust.json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			opts, err := interruptible(ctx, func() (proofkit.Options, error) { return flags.Options(ctx) })
			if err != nil {
				return err
			}
			t := opts.Trust.Effective()
			for i, issuer := range t.Issuers {
				if !flags.Offline {
					t.Issuers[i], err = issuer.Refreshed(ctx, nil)
					if ctx.Err() != nil {
						return ctx.Err()
					}
					if err != nil {
						cmd.PrintErrf("proofkit: only the pins of %q are printed: %v\n", issuer.Name, err)
					}
				}
				if issuer.URL != "" && len(t.Issuers[i].Keys) == 0 {
					err := fmt.Errorf("no key of %s is known", issuer.Name)
					return &cli.ExitError{Code: check.VerdictIncomplete.ExitCode(), Err: err}
				}
			}
			text, err := t.MarshalJSON()
			if err == nil {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", text)
			}
			return err
		},
	}
	flags.Register(cmd)
	return cmd
}
