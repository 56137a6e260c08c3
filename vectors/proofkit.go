package vectors

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/trust"
)

// Proofkit is this module's own [Verifier]. It caches nothing between cases.
func Proofkit(ctx context.Context, c Case) (Answer, error) {
	t, err := trust.Parse(c.Trust)
	if err != nil {
		return Answer{}, fmt.Errorf("the trust file: %w", err)
	}
	if c.CertificateOnly {
		_, report := certificate.Verify(ctx, c.Document, certificate.Options{
			ServedRows: readerOf(c.ServedRows),
			Transcript: readerOf(c.Transcript),
			Witnesses:  anchor.NewVerifier(t, c.Offline, nil),
		})
		return Answer{report.Verdict, report}, nil
	}
	opts := proofkit.Options{Trust: t, Offline: c.Offline, MinWitnesses: c.MinWitnesses}
	for _, signer := range c.Signers {
		if signer == "any" {
			opts.UnsafeAnySigner = true
			continue
		}
		key, err := signature.ParsePublicKey(signer)
		if err != nil {
			return Answer{}, fmt.Errorf("signers: %w", err)
		}
		opts.Signers = append(opts.Signers, key)
	}
	v, err := proofkit.NewVerifier(opts)
	if err != nil {
		return Answer{}, err
	}
	report, _ := v.Verify(ctx, proofkit.Input{ // the error only repeats the verdict
		Document: c.Document, ID: c.ID, Disclosure: c.Disclosure, Request: c.Request, Response: c.Response,
	})
	return Answer{report.Verdict, report}, nil
}

func readerOf(file []byte) io.Reader {
	if file == nil {
		return nil
	}
	return bytes.NewReader(file)
}
