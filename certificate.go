package proofkit

import (
	"context"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/verdict"
)

func (v *Verifier) verifyCertificate(ctx context.Context, in Input) *check.Report {
	err := in.validate()
	if in.Disclosure != nil || in.hasBody() || in.Expect != (Expect{}) {
		err = verdict.Malformedf(check.ReasonNotAProof,
			"this is a certificate, so it cannot be compared with a disclosure, a request, a response or an expectation")
	}
	if in.ID != "" {
		err = verdict.Malformedf(check.ReasonNotAProof, "this is a certificate, so it is not the proof of the given id")
	}
	if err != nil {
		return verdict.Refused(check.KindCertificate, err)
	}
	opts := v.certificates
	opts.ServedRows, opts.Transcript = in.ServedRows, in.Transcript
	opts.Runs = v.runs
	_, report := certificate.Verify(ctx, in.Document, opts)
	return report
}
