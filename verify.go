package proofkit

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/keyring"
	"github.com/proofkit/proofkit/internal/verdict"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/exchange"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/trust"
)

// Options configure a [Verifier]. The zero value is the strict one.
type Options struct {
	// Trust is whose signatures count. Its zero value is the built-in trust.
	Trust trust.Trust
	// Offline forbids all use of the network. The pinned keys then decide, and
	// a log entry that is not inside its proof is skipped.
	Offline bool
	// HTTPClient makes the calls to issuers and logs, if it is not nil.
	HTTPClient *http.Client
	// IssuerURL is the base of the API that ids are fetched from. If it is
	// empty, that is the first trusted issuer with a URL.
	IssuerURL string

	// MinWitnesses is how many of a proof's two independent witnesses must pass: one if zero.
	// It holds for certificates too, except that they need none if it is zero.
	MinWitnesses int
	// UnsafeAllowUnwitnessed verifies a proof on its issuer's word alone.
	UnsafeAllowUnwitnessed bool

	// Signers is the keys whose certificates are accepted. Anyone can sign a
	// certificate, so without this none can pass for a proof.
	Signers []signature.PublicKey
	// SignerFingerprints names further signers by [signature.PublicKey.Fingerprint].
	// That has only 64 bits, so prefer Signers where a forgery would pay.
	SignerFingerprints []string
	// UnsafeAnySigner accepts a certificate whoever signed it.
	UnsafeAnySigner bool
}

// An Input is one document to verify, with what the caller holds beside it.
type Input struct {
	// Document is a proof in any of its shapes, or a certificate.
	Document []byte
	// ID names a proof to fetch from its issuer, in place of Document.
	ID string
	// Source is copied into the report.
	Source string

	// Disclosure, if not nil, is a disclosure file that opens fields of the proof.
	Disclosure []byte
	// Request and Response, if not nil, are bodies that the proof must be about.
	// Nil compares nothing: refuse a counterparty's claim that leaves a body out.
	Request, Response []byte
	// RequestBody and ResponseBody serve in place of those two for a body that
	// is too large to hold, or is compared with many proofs.
	RequestBody, ResponseBody *exchange.Body

	// ServedRows and Transcript, if not nil, are the files that a certificate
	// must name. Each is read to its end, so it serves for one Input only.
	ServedRows, Transcript io.Reader

	err   error // why the document could not be read from its file
	utf16 bool  // whether that file was UTF-16
}

// A Verifier verifies documents, and remembers the witnesses that it has
// checked. It is safe for concurrent use.
type Verifier struct {
	policy       proof.Policy
	issuers      *issuerAPIs // nil when offline
	certificates certificate.Options
}

// NewVerifier returns a verifier. It does no I/O.
func NewVerifier(opts Options) (*Verifier, error) {
	if opts.MinWitnesses < 0 {
		return nil, errors.New("the least number of witnesses cannot be negative")
	}
	if opts.MinWitnesses > 0 && opts.UnsafeAllowUnwitnessed {
		return nil, errors.New("MinWitnesses and UnsafeAllowUnwitnessed contradict each other")
	}
	issuers, err := keyring.New(opts.Trust, opts.Offline, opts.HTTPClient)
	if err != nil {
		return nil, err
	}
	v := &Verifier{
		policy: proof.Policy{
			Issuers:   issuers,
			Witnesses: anchor.NewVerifier(opts.Trust, opts.Offline, opts.HTTPClient),
		},
	}
	v.certificates = certificate.Options{
		Witnesses:    v.policy.Witnesses,
		MinWitnesses: opts.MinWitnesses,
		Signers: &certificate.Signers{
			Keys:         slices.Clone(opts.Signers),
			Fingerprints: slices.Clone(opts.SignerFingerprints),
			UnsafeAny:    opts.UnsafeAnySigner,
		},
	}
	if !opts.UnsafeAllowUnwitnessed {
		v.policy.MinWitnesses = max(opts.MinWitnesses, 1)
	}
	if !opts.Offline {
		if v.issuers, err = newIssuerAPIs(opts); err != nil {
			return nil, err
		}
	}
	return v, nil
}

var defaultVerifier = sync.OnceValues(func() (*Verifier, error) { return NewVerifier(Options{}) })

// Verify verifies a document online, with the built-in trust, as [Verifier.Verify] does.
func Verify(ctx context.Context, document []byte) (*check.Report, error) {
	v, err := defaultVerifier()
	if err != nil {
		return verdict.Refused(check.KindProof, err), err
	}
	return v.Verify(ctx, Input{Document: document})
}

// Verify runs every check on a document. The report is never nil. The error is
// nil only if the verdict is verified; otherwise it is a [*check.Error] that
// matches [check.ErrFailed], [check.ErrMalformed], [check.ErrIncomplete] or
// [check.ErrWaiting].
func (v *Verifier) Verify(ctx context.Context, in Input) (*check.Report, error) {
	report := v.report(ctx, in)
	return report, report.Err()
}

func (v *Verifier) report(ctx context.Context, in Input) (report *check.Report) {
	switch p, err := v.read(ctx, in); {
	case err == nil:
		report = v.verifyProof(ctx, p, in)
	case isCertificate(in.Document):
		report = v.verifyCertificate(ctx, in)
	default:
		report = verdict.Refused(check.KindProof, err)
	}
	report.Source = in.Source
	return report
}

// read returns the proof of an input, with its disclosure.
func (v *Verifier) read(ctx context.Context, in Input) (p *proof.Proof, err error) {
	switch {
	case in.err != nil:
		return nil, in.err
	case in.ID != "" && in.Document != nil, in.Request != nil && in.RequestBody != nil, in.Response != nil && in.ResponseBody != nil:
		return nil, errors.New("the input gives its document, request or response in two ways")
	case in.ID != "":
		p, err = v.issuers.fetch(ctx, in.ID)
	default:
		p, err = proof.Parse(in.Document)
	}
	if err != nil || in.Disclosure == nil {
		return p, err
	}
	return p.WithDisclosure(in.Disclosure)
}

func (v *Verifier) verifyProof(ctx context.Context, p *proof.Proof, in Input) *check.Report {
	if in.ServedRows != nil || in.Transcript != nil {
		return verdict.Refused(check.KindProof, verdict.Malformedf(check.ReasonNotAProof,
			"this is a proof, so it cannot be compared with served rows or a transcript"))
	}
	if in.Request != nil {
		in.RequestBody = exchange.NewBody(in.Request)
	}
	if in.Response != nil {
		in.ResponseBody = exchange.NewBody(in.Response)
	}
	return p.Verify(ctx, v.policy, in.RequestBody, in.ResponseBody)
}
