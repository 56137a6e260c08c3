package main

import (
	"cmp"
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
	"github.com/proofkit/proofkit/internal/report"
	"github.com/proofkit/proofkit/internal/verdict"
	"github.com/proofkit/proofkit/internal/web"
	"github.com/proofkit/proofkit/trust"
)

// baseVariable names an issuer's URL, as it does for ArkForge's own script.
const baseVariable = "TRUST_LAYER_BASE"

// trustFlags holds the flags that say whom to trust.
type trustFlags struct {
	file    cli.Path
	issuers []string
	offline bool
	// log, if not nil, records the files that are read.
	log *cli.FileLog
}

func (f *trustFlags) register(cmd *cobra.Command) {
	cmd.Flags().Var(&f.file, "trust", cli.TrustUsage)
	cmd.Flags().StringArrayVar(&f.issuers, "issuer", nil,
		"also accept the issuer with these public keys or this base URL, under NAME if given "+
			"(`[NAME=]file|URL`, repeatable; $"+baseVariable+" adds one)")
	cmd.Flags().BoolVar(&f.offline, "offline", false, "use no network")
}

// options returns the verifier's options that the flags decide.
func (f *trustFlags) options(ctx context.Context) (proofkit.Options, error) {
	t, err := f.log.LoadTrust(f.file.String())
	if err != nil {
		return proofkit.Options{}, err
	}
	opts := proofkit.Options{Trust: t, Offline: f.offline}
	for _, arg := range f.issuers {
		if err := f.addIssuer(ctx, &opts, arg); err != nil {
			return opts, fmt.Errorf("--issuer: %w", err)
		}
	}
	if base := os.Getenv(baseVariable); base != "" && !f.offline {
		issuer, err := f.fetch(ctx, base)
		if err != nil {
			return opts, fmt.Errorf("%s: %w", baseVariable, err)
		}
		opts.IssuerURL = cmp.Or(opts.IssuerURL, issuer.URL)
		opts.Trust = opts.Trust.WithIssuer(issuer)
	}
	return opts, nil
}

// addIssuer adds the issuer of one --issuer flag to opts.
func (f *trustFlags) addIssuer(ctx context.Context, opts *proofkit.Options, arg string) error {
	name, source, named := strings.Cut(arg, "=")
	// An "=" may also be part of a URL or a path, or of the name of a file that exists.
	if !named || strings.ContainsAny(name, `/\`) || exists(arg) {
		source, named = arg, false
	}
	issuer, err := f.load(ctx, source)
	if err != nil {
		return err
	}
	opts.IssuerURL = cmp.Or(opts.IssuerURL, issuer.URL)
	if !named {
		opts.Trust = opts.Trust.WithIssuer(issuer)
		return nil
	}
	issuer.Name = name
	opts.Trust, err = opts.Trust.WithNamedIssuer(issuer)
	return err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// load returns the issuer whose source is a URL, a file, or one key in text form.
func (f *trustFlags) load(ctx context.Context, source string) (trust.Issuer, error) {
	if strings.Contains(source, "://") {
		return f.fetch(ctx, source)
	}
	document := []byte(source)
	isKey := strings.HasPrefix(source, "ed25519:") || strings.HasPrefix(source, "did:key:")
	if !isKey || exists(source) {
		var err error
		if document, err = f.log.ReadFile(report.RoleIssuerKeys, source); err != nil {
			return trust.Issuer{}, err
		}
	}
	issuer, err := trust.ParseIssuer(filepath.Base(source), document)
	if err != nil {
		return issuer, fmt.Errorf("%s: %w", source, err)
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
		err = verdict.Incompletef(check.ReasonIssuerUnreachable, "%v", err)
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
each issuer's live key history says; if an issuer is down, only its pins are printed.`,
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
	flags.register(cmd)
	return cmd
}
