package proofkit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/verdict"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/run"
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

	// AllowWithheld accepts a run file whose steps are withheld or closed, or whose bodies are missing.
	AllowWithheld bool
	// MaxDelay is how long the list of a run's steps may have gone unwitnessed: two hours if zero.
	MaxDelay time.Duration

	// Signers is the keys whose certificates are accepted. Anyone can sign a
	// certificate, so without this none can pass for a proof.
	Signers []signature.PublicKey
	// SignerFingerprints names further signers by [signature.PublicKey.Fingerprint].
	// That has only 64 bits, so prefer Signers where a forgery would pay.
	SignerFingerprints []string
	// UnsafeAnySigner accepts a certificate whoever signed it.
	UnsafeAnySigner bool
}

// A Verifier verifies documents, and caches the witnesses that it has checked.
// It is safe for concurrent use.
type Verifier struct {
	parser       *proof.Parser
	proofs       proof.Options
	runs         run.Options
	certificates certificate.Options
	issuers      *issuerAPIs // nil when offline
	// bodySlots limits how many kept bodies are open at once. Each may take 64 MiB
	// of memory, and hundreds of proofs may be in progress while they wait for a log.
	bodySlots chan struct{}
}

// NewVerifier returns a verifier. It does no I/O.
func NewVerifier(opts Options) (*Verifier, error) {
	if opts.MinWitnesses < 0 {
		return nil, errors.New("the least number of witnesses cannot be negative")
	}
	if opts.MinWitnesses > 0 && opts.UnsafeAllowUnwitnessed {
		return nil, errors.New("MinWitnesses and UnsafeAllowUnwitnessed contradict each other")
	}
	if opts.MaxDelay < 0 {
		return nil, errors.New("the greatest delay of a run cannot be negative")
	}
	issuers, err := proof.NewKeyring(opts.Trust, opts.Offline, opts.HTTPClient)
	if err != nil {
		return nil, err
	}
	witnesses := anchor.NewVerifier(opts.Trust, opts.Offline, opts.HTTPClient)
	v := &Verifier{
		parser: proof.NewParser(),
		proofs: proof.Options{
			Issuers:                issuers,
			Witnesses:              witnesses,
			MinWitnesses:           opts.MinWitnesses,
			UnsafeAllowUnwitnessed: opts.UnsafeAllowUnwitnessed,
		},
		certificates: certificate.Options{
			Witnesses:    witnesses,
			MinWitnesses: opts.MinWitnesses,
			Signers: &certificate.Signers{
				Keys:         slices.Clone(opts.Signers),
				Fingerprints: slices.Clone(opts.SignerFingerprints),
				UnsafeAny:    opts.UnsafeAnySigner,
			},
		},
		bodySlots: make(chan struct{}, runtime.GOMAXPROCS(0)),
	}
	if !opts.Offline {
		if v.issuers, err = newIssuerAPIs(opts); err != nil {
			return nil, err
		}
	}
	v.runs = run.Options{
		Proofs: v.proofs, AllowWithheld: opts.AllowWithheld, MaxDelay: opts.MaxDelay, Concurrency: v.workers(),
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
// [check.ErrWaiting]. If ctx ends first, the verdict is incomplete, and the error
// matches that of ctx too.
func (v *Verifier) Verify(ctx context.Context, in Input) (*check.Report, error) {
	report := v.report(ctx, in)
	return report, errorOf(ctx, report)
}

func (v *Verifier) report(ctx context.Context, in Input) *check.Report {
	var report *check.Report
	switch in.kind() {
	case check.KindRuns:
		report = v.verifyRuns(ctx, in)
	case check.KindCertificate:
		report = v.verifyCertificate(ctx, in)
	default:
		if p, err := v.readProof(ctx, in); err != nil {
			report = refused(ctx, check.KindProof, err)
		} else {
			report = v.verifyProof(ctx, p, in)
		}
	}
	report.Source = in.Source
	return report
}

// readProof returns the proof of an input, with its disclosure.
func (v *Verifier) readProof(ctx context.Context, in Input) (p *proof.Proof, err error) {
	if err := in.validate(); err != nil {
		return nil, err
	}
	if in.ServedRows != nil || in.Transcript != nil {
		return nil, verdict.Malformedf(check.ReasonNotAProof,
			"this is not a certificate, so it cannot be compared with served rows or a transcript")
	}
	if in.ID != "" {
		p, err = v.issuers.fetch(ctx, in.ID)
	} else {
		p, err = v.parser.Parse(in.Document)
	}
	if err != nil || in.Disclosure == nil {
		return p, err
	}
	return p.WithDisclosure(in.Disclosure)
}

func (v *Verifier) verifyProof(ctx context.Context, p *proof.Proof, in Input) *check.Report {
	opts := v.proofs
	opts.Request, opts.Response = v.bodies(in, p.ID())
	opts.Expect = in.Expect
	return proof.Verify(ctx, p, opts)
}

// refused returns the report on a document that err stopped, unless that is because ctx ended.
func refused(ctx context.Context, kind check.Kind, err error) *check.Report {
	return verdict.Refused(kind, cmp.Or(verdict.Cancelled(ctx), err))
}

func errorOf(ctx context.Context, report *check.Report) error {
	if report.Reason == check.ReasonCancelled {
		return fmt.Errorf("%w: %w", report.Err(), ctx.Err())
	}
	return report.Err()
}
