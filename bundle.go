package proofkit

import (
	"context"
	"iter"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/verdict"
	"github.com/proofkit/proofkit/proof"
)

// A Bundle is a verified proof in the form to keep or hand over.
type Bundle struct {
	// Document is the proof's public view on one line, with its log entry
	// inside if that could be had. It is nil unless the proof is verified.
	Document []byte
	// Report is the report on the proof that was given. It is never nil.
	Report *check.Report
}

// Bundle verifies a proof and makes its bundle, which needs no server to be
// verified again. It asks the issuer for a later copy of a pending proof, and the
// log for an entry that the proof lacks. The bundle opens the identity fields,
// those that were disclosed already, and the named ones, or every field
// for the name "all". The error is that of the report.
func (v *Verifier) Bundle(ctx context.Context, in Input, open ...string) (Bundle, error) {
	b, err := v.bundle(ctx, in, open)
	if err != nil {
		b = Bundle{Report: verdict.Refused(check.KindProof, err)}
	}
	b.Report.Source = in.Source
	return b, b.Report.Err()
}

// BundleAll is [Verifier.Bundle] for many proofs, in the manner of [Verifier.Audit].
func (v *Verifier) BundleAll(ctx context.Context, inputs iter.Seq[Input], open ...string) iter.Seq2[Bundle, error] {
	bundle := func(ctx context.Context, in Input) Bundle {
		b, _ := v.Bundle(ctx, in, open...) // the report has the error
		return b
	}
	return func(yield func(Bundle, error) bool) {
		seen := seenProofs{}
		for b, err := range inOrder(ctx, v.workers(), inputs, bundle) {
			if err == nil {
				seen.mark(b.Report)
			}
			if !yield(b, err) {
				return
			}
		}
	}
}

func (v *Verifier) bundle(ctx context.Context, in Input, open []string) (Bundle, error) {
	p, err := v.read(ctx, in)
	if err != nil {
		if isCertificate(in.Document) {
			err = verdict.Malformedf(check.ReasonNotAProof, "this is a certificate, which needs no bundle: keep the file as it is")
		}
		return Bundle{}, err
	}
	if p.Pending() && in.ID == "" {
		if p, err = v.refresh(ctx, p, in); err != nil {
			return Bundle{}, err
		}
	}
	report := v.verifyProof(ctx, p, in)
	if report.Verdict != check.VerdictVerified {
		return Bundle{Report: report}, nil
	}
	witnesses, err := v.policy.Witnesses.Embed(ctx, p.Witnesses())
	if err != nil {
		return Bundle{}, incomplete(check.ReasonLogUnreachable, err.Error())
	}
	if witnesses != p.Witnesses() {
		// The log may have been asked again, so these bytes need not be those just verified.
		p = p.WithWitnesses(witnesses)
		if report = v.verifyProof(ctx, p, in); report.Verdict != check.VerdictVerified {
			return Bundle{}, incomplete(check.ReasonLogUnreachable, "the log's answer is not valid: "+report.Detail)
		}
	}
	public, err := p.Public(open...)
	if err != nil {
		return Bundle{}, verdict.Malformedf(check.ReasonInvalidDisclosure, "%v", verdict.Of(err).Detail)
	}
	document, err := public.MarshalJSON()
	if len(document) > jsonio.MaxDocument {
		err = jsonio.TooLarge(jsonio.MaxDocument)
	}
	return Bundle{document, report}, err
}

// refresh returns a pending proof with what its issuer has added since. Ids are
// not signed and can collide, so no answer under one makes the proof malformed.
func (v *Verifier) refresh(ctx context.Context, p *proof.Proof, in Input) (*proof.Proof, error) {
	report := v.verifyProof(ctx, p, in)
	api := v.issuers.serving(report.Issuer)
	if api == nil || !IsID(p.ID()) || report.Verdict == check.VerdictFailed || report.Verdict == check.VerdictMalformed {
		return p, nil
	}
	const stale = "the proof is pending, and no later copy could be had: "
	later, err := api.fetch(ctx, p.ID())
	if err != nil {
		return nil, incomplete(check.ReasonIssuerUnreachable, stale+verdict.Of(err).Detail)
	}
	refreshed, same := p.Updated(later)
	if !same {
		return nil, incomplete(check.ReasonIssuerUnreachable, stale+"under the id "+p.ID()+" the issuer serves a proof with another chain hash")
	}
	return refreshed, nil
}
