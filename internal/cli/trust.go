package cli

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
	"github.com/proofkit/proofkit/internal/report"
	"github.com/proofkit/proofkit/internal/verdict"
	"github.com/proofkit/proofkit/internal/web"
	"github.com/proofkit/proofkit/trust"
)

// TrustUsage is the help text of a --trust flag.
const TrustUsage = "a trust `file`, whose sections replace the built-in ones, " +
	"or Sigstore's trusted_root.json, which replaces all witnesses"

// LoadTrust reads the file of a --trust flag. With no path it returns the built-in trust.
func LoadTrust(path string) (trust.Trust, error) { return new(FileLog).loadTrust(path) }

func (l *FileLog) loadTrust(path string) (trust.Trust, error) {
	if path == "" {
		return trust.Trust{}, nil
	}
	data, err := l.ReadFile(report.RoleTrust, path)
	if err != nil {
		return trust.Trust{}, fmt.Errorf("--trust: %w", err)
	}
	t, err := trust.Parse(data)
	if err != nil {
		return trust.Trust{}, fmt.Errorf("--trust: %s: %w", path, err)
	}
	return t, nil
}

// baseVariable names an issuer's URL, as it does for ArkForge's own script.
const baseVariable = "TRUST_LAYER_BASE"

// TrustFlags holds the flags that say whom to trust.
type TrustFlags struct {
	File    Path
	Issuers []string
	Offline bool
	// Log, if not nil, records the files that are read.
	Log *FileLog
}

// Register adds the flags to cmd.
func (f *TrustFlags) Register(cmd *cobra.Command) {
	cmd.Flags().Var(&f.File, "trust", TrustUsage)
	cmd.Flags().StringArrayVar(&f.Issuers, "issuer", nil,
		"also accept the issuer with these public keys or this base URL, under NAME if given "+
			"(`[NAME=]file|URL`, repeatable; $"+baseVariable+" adds one)")
	cmd.Flags().BoolVar(&f.Offline, "offline", false, "use no network")
}

// Options returns the verifier's options that the flags decide.
func (f *TrustFlags) Options(ctx context.Context) (proofkit.Options, error) {
	t, err := f.Log.loadTrust(f.File.String())
	if err != nil {
		return proofkit.Options{}, err
	}
	opts := proofkit.Options{Trust: t, Offline: f.Offline}
	for _, arg := range f.Issuers {
		if err := f.addIssuer(ctx, &opts, arg); err != nil {
			return opts, fmt.Errorf("--issuer: %w", err)
		}
	}
	if base := os.Getenv(baseVariable); base != "" && !f.Offline {
		issuer, err := f.fetch(ctx, base)
		if err != nil {
			return opts, fmt.Errorf("%s: %w", baseVariable, err)
		}
		opts.IssuerURL = cmp.Or(opts.IssuerURL, issuer.URL)
		opts.Trust = opts.Trust.WithIssuer(issuer)
	}
	return opts, nil
}

// Paths returns every name under which the flags may have a file read.
func (f *TrustFlags) Paths() []string {
	paths := []string{f.File.String()}
	for _, arg := range f.Issuers {
		_, file, _ := strings.Cut(arg, "=")
		paths = append(paths, arg, file)
	}
	return paths
}

// addIssuer adds the issuer of one --issuer flag to opts.
func (f *TrustFlags) addIssuer(ctx context.Context, opts *proofkit.Options, arg string) error {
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
func (f *TrustFlags) load(ctx context.Context, source string) (trust.Issuer, error) {
	if strings.Contains(source, "://") {
		return f.fetch(ctx, source)
	}
	document := []byte(source)
	isKey := strings.HasPrefix(source, "ed25519:") || strings.HasPrefix(source, "did:key:")
	if !isKey || exists(source) {
		var err error
		if document, err = f.Log.ReadFile(report.RoleIssuerKeys, source); err != nil {
			return trust.Issuer{}, err
		}
	}
	issuer, err := trust.ParseIssuer(filepath.Base(source), document)
	if err != nil {
		return issuer, fmt.Errorf("%s: %w", source, err)
	}
	return issuer, nil
}

func (f *TrustFlags) fetch(ctx context.Context, address string) (trust.Issuer, error) {
	if err := web.CheckSecure(address); err != nil {
		return trust.Issuer{}, err
	}
	if f.Offline {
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
