package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/web"
	"github.com/proofkit/proofkit/trust"
)

// baseVariable names an issuer's URL, as it does for ArkForge's own script.
const baseVariable = "TRUST_LAYER_BASE"

// trustFlags is the flags that say whom to trust.
type trustFlags struct {
	file    cli.Path
	issuers []string
	offline bool
}

func (f *trustFlags) register(cmd *cobra.Command) {
	cmd.Flags().Var(&f.file, "trust", cli.TrustUsage)
	cmd.Flags().StringArrayVar(&f.issuers, "issuer", nil,
		"also accept the issuer with this key document or base URL (`file|URL`, repeatable; $"+baseVariable+" adds one)")
	cmd.Flags().BoolVar(&f.offline, "offline", false, "use no network")
}

// options returns the verifier's options that the flags decide.
func (f *trustFlags) options(ctx context.Context) (proofkit.Options, error) {
	t, err := cli.LoadTrust(f.file.String())
	if err != nil {
		return proofkit.Options{}, err
	}
	opts := proofkit.Options{Trust: t, Offline: f.offline}
	add := func(origin string, issuer trust.Issuer, err error) error {
		if err != nil {
			return fmt.Errorf("%s: %w", origin, err)
		}
		if opts.IssuerURL == "" {
			opts.IssuerURL = issuer.URL
		}
		opts.Trust = opts.Trust.WithIssuer(issuer)
		return nil
	}
	for _, name := range f.issuers {
		issuer, err := f.load(ctx, name)
		if err := add("--issuer", issuer, err); err != nil {
			return opts, err
		}
	}
	if base := os.Getenv(baseVariable); base != "" && !f.offline {
		issuer, err := f.fetch(ctx, base)
		return opts, add(baseVariable, issuer, err)
	}
	return opts, nil
}

func (f *trustFlags) load(ctx context.Context, name string) (trust.Issuer, error) {
	if strings.Contains(name, "://") {
		return f.fetch(ctx, name)
	}
	document, err := cli.ReadFile(name)
	if err != nil {
		return trust.Issuer{}, err
	}
	issuer, err := trust.ParseIssuer(filepath.Base(name), document)
	if err != nil {
		return issuer, fmt.Errorf("%s: %w", name, err)
	}
	return issuer, nil
}

func (f *trustFlags) fetch(ctx context.Context, address string) (trust.Issuer, error) {
	if err := web.CheckSecure(address); err != nil {
		return trust.Issuer{}, err
	}
	if f.offline {
		return trust.IssuerAt(ctx, &http.Client{Transport: noNetwork{}}, address)
	}
	issuer, err := trust.IssuerAt(ctx, nil, address)
	if err != nil {
		err = &check.Error{Verdict: check.VerdictIncomplete, Reason: check.ReasonIssuerUnreachable, Detail: err.Error()}
	}
	return issuer, err
}

type noNetwork struct{}

func (noNetwork) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("a key document cannot be fetched offline: save it, and name the file")
}

func trustCommand() *cobra.Command {
	var flags trustFlags
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Print the trust in effect, as a trust file",
		Long: `Print the issuers, timestamp authorities and logs that verify would trust with the same
flags, as a trust file to carry to an offline machine. Unless it is --offline, it adds what
each issuer's live key history says; if an issuer is down, its pins stand.`,
		Example: `  proofkit trust --offline
  proofkit trust --issuer https://proofs.example.com > trust.json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			opts, err := interruptible(ctx, func() (proofkit.Options, error) { return flags.options(ctx) })
			if err != nil {
				return err
			}
			t := opts.Trust.Effective()
			for i, issuer := range t.Issuers {
				if !flags.offline {
					if t.Issuers[i], err = issuer.Refreshed(ctx, nil); ctx.Err() != nil {
						return ctx.Err()
					} else if err != nil {
						cmd.PrintErrf("proofkit: only the pins of %q are printed: %v\n", issuer.Name, err)
					}
				}
				if issuer.URL != "" && len(t.Issuers[i].Keys) == 0 {
					return &cli.ExitError{Code: check.VerdictIncomplete.ExitCode(), Err: fmt.Errorf("no key of %s is known", issuer.Name)}
				}
			}
			text, err := t.MarshalJSON()
			if err == nil {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", text)
			}
			return err
		},
	}
	flags.register(cmd)
	return cmd
}
