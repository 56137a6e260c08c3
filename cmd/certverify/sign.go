package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/keyfile"
	"github.com/proofkit/proofkit/kms"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/tsa"
)

type signFlags struct {
	key, output     string
	anchor          bool
	trust, rekorURL string
	tsaURLs         []string
	timeout         time.Duration
}

func signCommand() *cobra.Command {
	var f signFlags
	cmd := &cobra.Command{
		Use:   "sign BODY --key KEY --served-rows FILE --transcript FILE",
		Short: "Make a certificate from a harness's results",
		Long: `Make a certificate from BODY, a JSON object like this one. The hashes of the two
files are added as "files". Any other members are kept, and signed too.

  {"run_id": "run-1", "harness": "my-harness 1.0", "model": "my-model",
   "window": "2023-01-01/2023-03-31", "arms": ["true_date", "shifted"], "valid": true,
   "arm_deltas": [{"arm": "shifted", "baseline": "true_date", "metric": "sharpe",
                   "n": 62, "delta": -0.41, "low": -0.7, "high": -0.12}],
   "positive_control": {"name": "planted_leak", "detected": true, "score": 0.93}}

All faults of the body are named at once. Among them are numbers that cannot be: a
negative count, low above high, more recoveries than trials, or a delta of an arm that
is not in "arms". A near miss, such as "dateprobe", is signed with a warning.

The transcript may be a run file from 'proofkitd record', which lets a reader check
that no call was edited or left out. One that is failed or malformed is refused.

KEY is an Ed25519 private key from 'certverify keygen', openssl or ssh-keygen. If it
is encrypted, its password is read from ` + keyfile.PasswordVariable + ` or asked for.
KEY may also be a KMS reference, SCHEME://NAME, for the plug-in sigstore-kms-SCHEME.

The body is signed byte for byte, so do not let an editor or Git reformat the
certificate. Prefer -o to a redirection, which some shells write as UTF-16.

--anchor adds a timestamp and an entry in a transparency log, from public services
unless you name others. They see only a hash, and a log entry is permanent.`,
		Example: `  certverify sign body.json --key lab.key --served-rows rows.jsonl --transcript transcript.txt \
      -o certificate.json
  certverify sign body.json --key lab.key --served-rows rows.jsonl --transcript transcript.txt \
      --anchor --trust trust.json --tsa http://127.0.0.1:3000/api/v1/timestamp --rekor http://127.0.0.1:3001`,
		Args: oneFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			sign := func() ([]byte, error) { return f.sign(cmd, args[0]) }
			if f.output != "" {
				return createFile(f.output, 0o666, sign)
			}
			data, err := sign()
			if err == nil {
				_, err = cmd.OutOrStdout().Write(data)
			}
			return err
		},
	}
	addRunFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.key, "key", "", "the signing `key`: a file, or a KMS reference such as hashivault://NAME")
	flags.StringVarP(&f.output, "output", "o", "", "a `file` to create, in place of standard output")
	flags.BoolVar(&f.anchor, "anchor", false, "add a timestamp and a log entry")
	flags.StringArrayVar(&f.tsaURLs, "tsa", nil,
		"the `URL` of a timestamp authority; may be repeated (default: FreeTSA, DigiCert, Sectigo)")
	flags.StringVar(&f.rekorURL, "rekor", "", "the `URL` of a Rekor log (default: Sigstore's public one)")
	flags.StringVar(&f.trust, "trust", "", cli.TrustUsage)
	flags.DurationVar(&f.timeout, "timeout", time.Minute, "how long to retry the witnesses")
	_ = cmd.MarkFlagRequired("key") // the flag exists
	return cmd
}

func (f *signFlags) sign(cmd *cobra.Command, bodyFile string) (data []byte, err error) {
	witnesses, err := f.witnesses()
	if err != nil {
		return nil, err
	}
	key, err := kms.SigningKey(cmd.Context(), f.key, cli.PasswordPrompt(cmd.Context()))
	if err != nil {
		return nil, fmt.Errorf("--key: %w", err)
	}
	body, err := cli.ReadFile(bodyFile)
	if err != nil {
		return nil, err
	}
	err = withRunFiles(cmd, func(servedRows, transcript io.Reader) error {
		data, err = certificate.SignJSON(cmd.Context(), body, certificate.SignOptions{
			Key: key, ServedRows: servedRows, Transcript: transcript,
			Warn: func(warning string) { cmd.PrintErrln("certverify: warning:", warning) },
		})
		return err
	})
	if refused, ok := errors.AsType[*certificate.BodyError](err); ok {
		return nil, printFaults(cmd, refused)
	}
	if err != nil || witnesses == nil {
		return data, err
	}
	ctx, cancel := context.WithTimeoutCause(cmd.Context(), f.timeout, fmt.Errorf("gave up after %v", f.timeout))
	defer cancel()
	data, err = certificate.Anchor(ctx, data, witnesses)
	if err != nil && cmd.Context().Err() == nil {
		err = &cli.ExitError{
			Code: check.VerdictIncomplete.ExitCode(),
			Err:  fmt.Errorf("%w; nothing was written: try again, or sign without --anchor", err),
		}
	}
	return data, err
}

// printFaults gives each fault a line, and returns the error that ends the command.
func printFaults(cmd *cobra.Command, refused *certificate.BodyError) error {
	for _, fault := range refused.Faults {
		cmd.PrintErrln("certverify:", fault)
	}
	if refused.More {
		return errors.New("nothing was signed, and the body has more faults than these")
	}
	return errors.New("nothing was signed")
}

// witnesses returns the client that the flags ask for, or nil without --anchor.
func (f *signFlags) witnesses() (*anchor.Client, error) {
	if !f.anchor {
		if f.tsaURLs != nil || f.rekorURL != "" || f.trust != "" {
			return nil, errors.New("--tsa, --rekor and --trust have no effect without --anchor")
		}
		return nil, nil
	}
	trusted, err := cli.LoadTrust(f.trust)
	switch {
	case err != nil:
		return nil, err
	// Someone with witnesses of their own must not reach a public one by leaving out a flag.
	case trusted.Authorities != nil && f.tsaURLs == nil:
		return nil, errors.New("the trust file has timestamp authorities of its own, so say with --tsa which to ask")
	case trusted.Logs != nil && f.rekorURL == "":
		return nil, errors.New("the trust file has logs of its own, so say with --rekor which to ask")
	case trusted.Logs == nil && f.rekorURL != "" && f.rekorURL != rekor.PublicURL:
		return nil, errors.New("--rekor needs that log's key in a --trust file")
	}
	trusted = trusted.Effective()
	timestamps := &tsa.Client{URLs: f.tsaURLs, Authorities: trusted.Authorities}
	if f.tsaURLs == nil {
		timestamps.URLs = tsa.DefaultURLs()
	}
	return &anchor.Client{
		Timestamps: timestamps,
		Log:        &rekor.Client{URL: cmp.Or(f.rekorURL, rekor.PublicURL), Logs: trusted.Logs},
	}, nil
}
