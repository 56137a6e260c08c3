package proof

import (
	"context"
	"slices"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/keyring"
	"github.com/proofkit/proofkit/internal/spec"
	"github.com/proofkit/proofkit/internal/verdict"
	"github.com/proofkit/proofkit/proof/exchange"
)

// A Policy is what a proof is verified against.
type Policy struct {
	Issuers   *keyring.Keyring
	Witnesses *anchor.Verifier
	// MinWitnesses is how many independent witnesses must pass.
	MinWitnesses int
}

// Verify runs every check on the proof. The request and response are bodies to
// compare with it, and may be nil.
func (p *Proof) Verify(ctx context.Context, policy Policy, request, response *exchange.Body) *check.Report {
	e := p.examine()
	report, err := e.run(ctx, policy, request, response)
	if err != nil {
		report = verdict.Refused(check.KindProof, err)
	}
	report.ID, report.SpecVersion = p.record.ID, string(p.record.Version)
	return report
}

// An examination is the state that the checks of one proof share.
type examination struct {
	*Proof
	rules  spec.Rules
	copies plainCopies
	// stated is the plain value of each field. bound is each value that a
	// recomputed hash or a matching opening has tied to the chain hash.
	stated, bound spec.Values
}

func (p *Proof) examine() examination {
	copies := p.record.plainCopies()
	return examination{Proof: p, rules: p.record.rules(), copies: copies, stated: copies.first()}
}

// value returns a field's bound value, or failing that its stated one.
func (e *examination) value(f spec.Field) canon.Value {
	if e.bound[f] != nil {
		return e.bound[f]
	}
	return e.stated[f]
}

func (e *examination) run(ctx context.Context, policy Policy, request, response *exchange.Body) (*check.Report, error) {
	chain := e.checkChain()
	disclosure := e.checkDisclosure()
	// The signer says whose log entry to expect, and the witnesses when it signed.
	signer, signed := e.findSigner(ctx, policy.Issuers)
	batch, witnesses, err := e.checkAnchor(ctx, policy.Witnesses, submitterPolicy(ctx, signer.Issuer))
	if err != nil {
		return nil, err
	}
	report := &check.Report{Kind: check.KindProof, ChainHash: e.record.Hashes.Chain.String(), WitnessedAt: witnesses.Time}
	genuine := signed.Status == check.StatusPass
	if signed = e.checkSigningTime(signer, signed, witnesses); genuine {
		report.Issuer = signer.Issuer.Name
		report.Key = signer.Key.String()
		signed.Supplied = !signer.Issuer.BuiltIn
	}
	report.Checks = slices.Concat([]check.Result{chain, disclosure, signed, batch}, witnesses.Results())

	exchanged, err := e.checkExchange(request, response)
	if err != nil {
		return nil, err
	}
	if exchanged.Name != "" {
		report.Checks = append(report.Checks, exchanged)
	}

	report.Proven, report.Claimed = e.fields()
	verdict.Decide(report, policy.MinWitnesses)
	return report, nil
}

// checkAnchor follows the chain hash to the hash that was witnessed, and checks its witnesses.
func (e *examination) checkAnchor(ctx context.Context, v *anchor.Verifier, policy anchor.SubmitterPolicy) (check.Result, anchor.Findings, error) {
	witnessed := e.ChainHash()
	batch := verdict.Because(check.NameBatchAnchor, check.ReasonNotPresent, "the proof is not part of a batch, so its witnesses must be of its own chain hash")
	if inclusion := e.record.Batch; inclusion != nil {
		if batch = inclusion.Check(witnessed); batch.Status != check.StatusPass {
			return batch, anchor.Unchecked(batch), nil
		}
		witnessed = digest.Hash(*inclusion.Root)
	}
	findings, err := v.Verify(ctx, witnessed, e.record.Witnesses, policy)
	return batch, findings, err
}

// fields sorts the proof's values into those that are bound and those that are only stated.
func (e *examination) fields() (bound, stated check.Fields) {
	bound, stated = make(check.Fields, 0, e.bound.Present().Len()), make(check.Fields, 0, spec.NumFields)
	add := func(f spec.Field, name string, value canon.Value) {
		if field := (check.Field{Name: name, Value: []byte(value)}); e.bound[f] != nil && value != nil {
			bound = append(bound, field)
		} else if value != nil {
			stated = append(stated, field)
		}
	}
	for f := range spec.Every.All() {
		add(f, f.String(), e.value(f))
	}
	for _, s := range sides {
		add(s.hash, s.dataName, e.data(s))
	}
	return bound, e.record.appendRemarks(stated)
}
