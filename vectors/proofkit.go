package vectors

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/trust"
)

// Proofkit is this module's own [Verifier]. It caches nothing between cases.
func Proofkit(ctx context.Context, c Case) (Answer, error) {
	t, err := trust.Parse(c.Trust)
	if err != nil {
		return Answer{}, fmt.Errorf("the trust file: %w", err)
	}
	var signers *certificate.Signers
	if len(c.Signers) > 0 {
		if signers, err = certificate.ParseSigners(c.Signers...); err != nil {
			return Answer{}, fmt.Errorf("signers: %w", err)
		}
	}
	if c.CertificateOnly {
		_, report := certificate.Verify(ctx, c.Document, certificate.Options{
			ServedRows:   readerOf(c.ServedRows),
			Transcript:   readerOf(c.Transcript),
			Witnesses:    anchor.NewVerifier(t, c.Offline, nil),
			MinWitnesses: c.MinWitnesses,
			Signers:      signers,
		})
		return Answer{report.Verdict, report}, nil
	}
	opts := proofkit.Options{
		Trust: t, Offline: c.Offline, MinWitnesses: c.MinWitnesses, AllowWithheld: c.AllowWithheld, MaxDelay: c.MaxDelay,
	}
	if signers != nil {
		opts.Signers, opts.SignerFingerprints, opts.UnsafeAnySigner = signers.Keys, signers.Fingerprints,
			signers.UnsafeAny
	}
	v, err := proofkit.NewVerifier(opts)
	if err != nil {
		return Answer{}, err
	}
	input := proofkit.Input{
		Document: c.Document, ID: c.ID, Disclosure: c.Disclosure,
		Request: c.Request, Response: c.Response, Bodies: c.Bodies,
	}
	for _, expectation := range c.Expect {
		if err := input.Expect.Set(expectation); err != nil {
			return Answer{}, fmt.Errorf("require: %w", err)
		}
	}
	report, _ := v.Verify(ctx, input) // the error only repeats the verdict
	return Answer{report.Verdict, report}, nil
}

func readerOf(file []byte) io.Reader {
	if file == nil {
		return nil
	}
	return bytes.NewReader(file)
}
