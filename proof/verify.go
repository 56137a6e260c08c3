package proof

import (
	"context"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/spec"
	"github.com/proofkit/proofkit/internal/verdict"
	"github.com/proofkit/proofkit/proof/exchange"
	"github.com/proofkit/proofkit/trust"
)

// Options say whom a reader trusts, and what it holds beside a proof. The zero
// value checks a proof offline against the built-in trust.
type Options struct {
	// Issuers holds the trusted issuers' keys, and Witnesses checks timestamps and
	// log entries. Both cache their work, so share them between calls.
	Issuers   *Keyring
	Witnesses *anchor.Verifier

	// MinWitnesses is how many independent witnesses must pass: one if zero.
	MinWitnesses int
	// UnsafeAllowUnwitnessed verifies a proof on its issuer's word alone, unless MinWitnesses is set.
	UnsafeAllowUnwitnessed bool

	// Request and Response, if not nil, are bodies that the proof must be about.
	Request, Response *exchange.Body
	// Expect is what the proof must prove.
	Expect Expect
}

// Verify runs every check on a proof. The report is never nil.
func Verify(ctx context.Context, p *Proof, opts Options) *check.Report {
	v := p.newVerification()
	report, err := v.run(ctx, opts)
	if cancelled := verdict.Cancelled(ctx); cancelled != nil {
		err = cancelled
	}
	if err != nil {
		report = verdict.Refused(check.KindProof, err)
	}
	report.ID = p.record.ID
	report.SpecVersion = string(p.record.Version)
	return report
}

func (o *Options) setDefaults() (err error) {
	if o.MinWitnesses <= 0 && !o.UnsafeAllowUnwitnessed {
		o.MinWitnesses = 1
	}
	if o.Witnesses == nil {
		o.Witnesses = anchor.NewVerifier(trust.Trust{}, true, nil)
	}
	if o.Issuers == nil {
		o.Issuers, err = NewKeyring(trust.Trust{}, true, nil)
	}
	return err
}

// A verification is the state that the checks of one proof share.
type verification struct {
	*Proof
	rules  spec.Rules
	copies plainCopies
	// stated is the value of each field as the proof shows it in the clear.
	stated spec.Values
	// bound is each value that a recomputed hash or a matching opening has tied to the chain hash.
	bound spec.Values
	// hashesBodies is whether the signer is ArkForge, which hashes bodies and not documents that stand for them.
	hashesBodies bool
	// lossy is the sides whose given body matched, though its canonical form loses something.
	lossy []side
}

func (p *Proof) newVerification() verification {
	copies := p.record.plainCopies()
	return verification{Proof: p, rules: p.record.rules(), copies: copies, stated: copies.first()}
}

// value returns a field's bound value, or failing that its stated one.
func (v *verification) value(f spec.Field) canon.Value {
	if v.bound[f] != nil {
		return v.bound[f]
	}
	return v.stated[f]
}

func (v *verification) run(ctx context.Context, opts Options) (*check.Report, error) {
	if err := opts.setDefaults(); err != nil {
		return nil, err
	}
	chain := v.checkChain()
	disclosure := v.checkDisclosure()
	// The signer says whose log entry to expect, and the witnesses say when it signed.
	signer, signed := v.findSigner(ctx, opts.Issuers.keys)
	genuine := signed.Status == check.StatusPass
	batch, witnesses, err := v.checkAnchor(ctx, opts.Witnesses, submitterPolicy(ctx, signer.Issuer))
	if err != nil {
		return nil, err
	}
	signed = v.checkSigningTime(signer, signed, witnesses)

	report := &check.Report{Kind: check.KindProof, ChainHash: v.ChainHash().String(), WitnessedAt: witnesses.Time}
	if genuine {
		report.Issuer = signer.Issuer.Name
		report.Key = signer.Key.String()
		signed.Supplied = !signer.Issuer.BuiltIn
		v.hashesBodies = signer.Issuer.HashesBodies
	}
	report.Checks = []check.Result{chain, disclosure, signed, batch, witnesses.Timestamp, witnesses.Log}
	if err := v.checkExchange(report, opts); err != nil {
		return nil, err
	}
	report.Proven, report.Claimed = v.fields()
	if err := v.checkExpected(report, opts); err != nil {
		return nil, err
	}
	report.Notes = v.notes(witnesses.Time)
	verdict.Decide(report, opts.MinWitnesses)
	if report.Verdict != check.VerdictVerified {
		report.RPC = nil
	}
	return report, nil
}

// checkAnchor follows the chain hash to the hash that was witnessed, and checks its witnesses.
func (v *verification) checkAnchor(
	ctx context.Context, verifier *anchor.Verifier, policy anchor.SubmitterPolicy,
) (check.Result, anchor.Findings, error) {
	witnessed := digest.Hash(v.ChainHash())
	batch := verdict.Because(check.NameBatchAnchor, check.ReasonNotPresent,
		"the proof is not part of a batch, so its witnesses must be of its own chain hash")
	if inclusion := v.record.Batch; inclusion != nil {
		batch = inclusion.Check(witnessed)
		if batch.Status != check.StatusPass {
			return batch, anchor.Unchecked(batch), nil
		}
		witnessed = digest.Hash(*inclusion.Root)
	}
	findings, err := verifier.Verify(ctx, witnessed, v.record.Witnesses, policy)
	return batch, findings, err
}

// fields sorts the proof's values into those that are bound and those that are only stated.
func (v *verification) fields() (bound, stated check.Fields) {
	bound = make(check.Fields, 0, v.bound.Present().Len())
	stated = make(check.Fields, 0, spec.NumFields)
	add := func(name string, value canon.Value, isBound bool) {
		field := check.Field{Name: name, Value: []byte(value)}
		switch {
		case value == nil:
		case isBound:
			bound = append(bound, field)
		default:
			stated = append(stated, field)
		}
	}
	for f := range spec.Every.All() {
		add(f.String(), v.value(f), v.bound[f] != nil)
	}
	for _, s := range sides {
		add(s.dataName(), v.data(s), v.document(s) != nil)
	}
	return bound, v.record.appendInformational(stated)
}
