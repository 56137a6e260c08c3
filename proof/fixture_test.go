package proof_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/digest"
	pt "github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/internal/verdict"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/exchange"
	"github.com/proofkit/proofkit/trust"
)

type (
	doc = pt.Doc
	raw = json.RawMessage
)

var (
	world     = pt.NewWorld()
	stranger  = pt.NewWorld()
	trusting  = policyOf(world.Trust())
	otherHash = digest.Sum([]byte("other")).String()
	identity  = []string{"agent_identity", "agent_identity_verified", "did_resolution_status", "identity_consistent"}
)

func policyOf(t trust.Trust) proof.Options {
	return proof.Options{
		Issuers: pt.Must(proof.NewKeyring(t, true, nil)), Witnesses: anchor.NewVerifier(t, true, nil), MinWitnesses: 1,
	}
}

// An input is a document with what is held beside it. Each member is a doc, text or nil.
type input struct {
	document, disclosure, request, response any
	policy                                  *proof.Options
	expect                                  proof.Expect
}

func bytesOf(v any) []byte {
	switch v := v.(type) {
	case doc:
		return v.JSON()
	case string:
		return []byte(v)
	default:
		return v.([]byte)
	}
}

func bodyOf(v any) *exchange.Body {
	if v == nil {
		return nil
	}
	return exchange.NewBody(bytesOf(v))
}

// verify takes an input, or just its document.
func verify(v any) *check.Report {
	in, ok := v.(input)
	if !ok {
		in = input{document: v}
	}
	if in.policy == nil {
		in.policy = &trusting
	}
	var err error
	p, ok := in.document.(*proof.Proof)
	if !ok {
		p, err = proof.Parse(bytesOf(in.document))
	}
	if err == nil && in.disclosure != nil {
		p, err = p.WithDisclosure(bytesOf(in.disclosure))
	}
	if err != nil {
		return verdict.Refused(check.KindProof, err)
	}
	opts := *in.policy
	opts.Request, opts.Response = bodyOf(in.request), bodyOf(in.response)
	opts.Expect = in.expect
	return proof.Verify(context.Background(), p, opts)
}

// A row is an input for verify, and its report as [pt.Mismatch] takes it.
type row struct {
	name string
	in   any
	want string
}

func run(t *testing.T, rows []row) {
	t.Helper()
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) { expect(t, r.in, r.want) })
	}
}

func expect(t *testing.T, in any, want string) *check.Report {
	t.Helper()
	report := verify(in)
	if err := pt.Mismatch(report, want); err != nil {
		t.Error(err)
	}
	return report
}

func parse(d doc) *proof.Proof { return pt.Must(proof.Parse(d.JSON())) }

func textOf(p *proof.Proof) string { return string(pt.Must(p.MarshalJSON())) }

func with(version, field string, value any) doc {
	return world.ProofOf(version, pt.Fields().With(field, value))
}

func nested(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) }

func names(fields check.Fields) string {
	var list []string
	for _, f := range fields {
		list = append(list, f.Name)
	}
	return strings.Join(list, " ")
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got error %v, want one with %q", err, words)
	}
}
