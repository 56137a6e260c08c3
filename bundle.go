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
	// inside if that could be fetched. It is nil unless the proof is verified.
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
		b = Bundle{Report: refused(ctx, check.KindProof, err)}
	}
	b.Report.Source = in.Source
	return b, errorOf(ctx, b.Report)
}

// BundleAll is [Verifier.Bundle] for many proofs, in the manner of [Verifier.Audit].
func (v *Verifier) BundleAll(ctx context.Context, inputs iter.Seq[Input], open ...string) iter.Seq2[Bundle, error] {
	bundle := func(ctx context.Context, in Input) Bundle {
		b, _ := v.Bundle(ctx, in, open...) // the report has the error
		return b
	}
	return audit(ctx, v, inputs, bundle, func(b Bundle) *check.Report { return b.Report })
}

func (v *Verifier) bundle(ctx context.Context, in Input, open []string) (Bundle, error) {
	switch in.kind() {
	case check.KindCertificate:
		return Bundle{}, verdict.Malformedf(check.ReasonNotAProof,
			"this is a certificate, which needs no bundle: keep the file as it is")
	case check.KindRuns:
		return Bundle{}, verdict.Malformedf(check.ReasonNotAProof,
			"this is a run file or another ZIP file, not a proof; a run file needs no bundle: keep it as it is")
	}
	p, err := v.readProof(ctx, in)
	if err == nil && p.Pending() && in.ID == "" {
		p, err = v.refresh(ctx, p)
	}
	if err != nil {
		return Bundle{}, err
	}
	whole, report := v.verifyWithEntry(ctx, p, in)
	if report.Verdict != check.VerdictVerified {
		return Bundle{Report: report}, nil
	}
	public, err := whole.Public(open...)
	if err != nil {
		return Bundle{}, verdict.Malformedf(check.ReasonInvalidDisclosure, "%v", err)
	}
	document, err := public.MarshalJSON()
	if len(document) > jsonio.MaxDocument {
		err = jsonio.TooLarge(jsonio.MaxDocument)
	}
	return Bundle{document, report}, err
}

// verifyWithEntry puts a proof's log entry inside it, and verifies exactly what will be written.
func (v *Verifier) verifyWithEntry(ctx context.Context, p *proof.Proof, in Input) (*proof.Proof, *check.Report) {
	given := p.Witnesses()
	witnesses, err := v.proofs.Witnesses.Embed(ctx, given)
	if err == nil {
		whole := p.WithWitnesses(witnesses)
		report := v.verifyProof(ctx, whole, in)
		if report.Verdict == check.VerdictVerified || witnesses == given {
			return whole, report
		}
		err = report.Err()
	}
	// What the log said, or failed to say, is no evidence against the proof, so judge that as it was given.
	if report := v.verifyProof(ctx, p, in); report.Verdict != check.VerdictVerified {
		return nil, report
	}
	err = verdict.Incompletef(check.ReasonLogUnreachable, "the log gave no valid entry: %v", err)
	return nil, refused(ctx, check.KindProof, err)
}

// refresh returns a pending proof with what its issuer has added since. Ids are
// not signed and can collide, so no answer under one makes the proof malformed.
func (v *Verifier) refresh(ctx context.Context, p *proof.Proof) (*proof.Proof, error) {
	if v.issuers == nil || !IsID(p.ID()) {
		return p, nil
	}
	// Only the signature says which issuer to ask.
	pending := proof.Verify(ctx, p, v.proofs)
	api := v.issuers.serving(pending.Issuer)
	if api == nil || pending.Verdict == check.VerdictFailed {
		return p, nil
	}
	const stale = "the proof is pending, and no later copy could be fetched: "
	later, err := api.fetch(ctx, p.ID())
	if err != nil {
		return nil, verdict.Incompletef(check.ReasonIssuerUnreachable, stale+"%s", verdict.Of(err).Detail)
	}
	refreshed, same := p.Updated(later)
	if !same {
		return nil, verdict.Incompletef(check.ReasonIssuerUnreachable,
			stale+"under the id %s the issuer serves a proof with another chain hash", p.ID())
	}
	// Whatever is wrong with the later copy is the server's fault, and no evidence against the proof.
	if report := proof.Verify(ctx, refreshed, v.proofs); report.Verdict.Worse(check.VerdictFailed) == report.Verdict {
		return nil, verdict.Incompletef(check.ReasonIssuerUnreachable,
			stale+"the issuer's copy is not valid: %s", report.Detail)
	}
	return refreshed, nil
}
