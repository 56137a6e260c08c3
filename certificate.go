package proofkit

import (
	"context"
	"strings"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/verdict"
)

// isCertificate reports whether a document says that it is a certificate, however damaged it is.
func isCertificate(document []byte) bool {
	var head struct {
		Version string `json:"spec_version"`
	}
	if text, err := jsonio.Text(document, jsonio.MaxBody); err == nil {
		_ = jsonio.Unmarshal(text, &head) // what was read before a fault is enough
	}
	return strings.HasPrefix(head.Version, "certificate/")
}

func (v *Verifier) verifyCertificate(ctx context.Context, in Input) *check.Report {
	if in.Disclosure != nil || in.Request != nil || in.Response != nil || in.RequestBody != nil || in.ResponseBody != nil {
		return verdict.Refused(check.KindCertificate,
			verdict.Malformedf(check.ReasonNotAProof, "this is a certificate, so it cannot be compared with a disclosure, a request or a response"))
	}
	if in.ID != "" {
		return verdict.Refused(check.KindCertificate, verdict.Malformedf(check.ReasonNotAProof, "this is a certificate, so it is not the proof of the given id"))
	}
	if in.utf16 {
		in.Document = []byte("\xff\xfe") // the verifier refuses the file for its byte order mark
	}
	opts := v.certificates
	opts.ServedRows, opts.Transcript = in.ServedRows, in.Transcript
	_, report := certificate.Verify(ctx, in.Document, opts)
	return report
}
