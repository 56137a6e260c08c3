package proof

import (
	"cmp"
	"fmt"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/spec"
	"github.com/proofkit/proofkit/internal/verdict"
)

func (v *verification) checkChain() check.Result {
	if v.rules.Algorithm == spec.Commitments {
		return v.checkCommitments()
	}
	return v.recomputeChain()
}

func chainResult(reason check.Reason, format string, args ...any) check.Result {
	return verdict.Because(check.NameChainHash, reason, fmt.Sprintf(format, args...))
}

// checkCommitments checks the chain hash of a proof from 3.0 on.
func (v *verification) checkCommitments() check.Result {
	commitments := v.record.Commitments
	committed := commitments.fields()
	// The root binds names only by their order, so the exact set of names is what
	// keeps one version from passing as another.
	if missing := v.rules.Required &^ committed; missing != 0 {
		return chainResult(check.ReasonVersionMismatch,
			"a part of the proof was removed, or its version was changed: "+
				"version %s commits to %v, and this proof does not", v.record.Version, missing)
	}
	extra := committed &^ (v.rules.Required | spec.Optional)
	if name := cmp.Or(commitments.unknownName(), extra.String()); name != "" {
		return chainResult(check.ReasonVersionMismatch, "a part was added to the proof, or its version was changed: "+
			"version %s has no commitment named %s", v.record.Version, name)
	}
	for _, c := range v.copies {
		if spec.Optional.Has(c.field) && !committed.Has(c.field) && !spec.IsEmpty(c.value) {
			return chainResult(check.ReasonUncommittedField,
				"%s was added after signing: this copy shows %s, and has no commitment to it (%v)",
				c.field.Phrase(), excerpt(c.value), c.field)
		}
	}
	if chainRoot(commitments) != v.ChainHash() {
		return chainResult(check.ReasonChainMismatch,
			"the proof was changed after signing: its sealed values no longer give its chain hash")
	}
	return verdict.Pass(check.NameChainHash, "the proof's sealed values give its chain hash, which is what an issuer signs")
}

func chainRoot(commitments *byField[digest.Prefixed]) digest.Prefixed {
	list := make([]commit.Commitment, 0, spec.NumFields)
	for f, hash := range commitments.all() {
		list = append(list, commit.Commitment{Field: f.String(), Hash: digest.Hash(hash)})
	}
	return digest.Prefixed(commit.Root(list))
}

// recomputeChain checks the chain hash of a proof from before 3.0, which binds all its fields or none.
func (v *verification) recomputeChain() check.Result {
	r := &v.record
	if !r.Commitments.empty() || r.Batch != nil || v.hasOpenings() {
		return chainResult(check.ReasonVersionMismatch,
			"the proof's version was changed: it has commitments, openings or a batch, which came only with version 3.0")
	}
	values := v.rules.Select(&v.stated)
	// The very first proofs had no parties, and were hashed with those two fields empty.
	if r.Version == "" && r.Parties == nil && values[spec.TransactionID] != nil {
		values[spec.BuyerFingerprint] = canon.String("")
		values[spec.Seller] = canon.String("")
	}
	switch missing := v.rules.Required &^ values.Present(); {
	case missing.Has(spec.TransactionID) || missing.Has(spec.BuyerFingerprint):
		return chainResult(check.ReasonFieldsWithheld,
			"the chain hash cannot be recomputed, because this copy withholds %v", missing)
	case missing != 0: // a view that has both secrets has every other field too
		return chainResult(check.ReasonChainMismatch,
			"a value was removed after signing: the chain hash covers %v, which this owner's view lacks", missing)
	}
	if v.rules.Algorithm == spec.Concatenation {
		shaped := values.Present()
		if r.Version == "" && string(values[spec.BuyerFingerprint]) == `""` && string(values[spec.Seller]) == `""` {
			shaped &^= 1<<spec.BuyerFingerprint | 1<<spec.Seller
		}
		for f := range shaped.All() {
			text, _ := values.Text(f)
			if want, ok := spec.Shape(f, text); !ok {
				return chainResult(check.ReasonAmbiguousField,
					"%s may have been changed: %v is not %s, so it may hold bytes of the field next to it",
					f.Phrase(), f, want)
			}
		}
	}
	if digest.Sum(v.rules.Preimage(values)) != digest.Hash(v.ChainHash()) {
		return chainResult(check.ReasonChainMismatch,
			"the proof was changed after signing: its values no longer give its chain hash")
	}
	v.bound = *values
	return verdict.Pass(check.NameChainHash, "the proof's values give its chain hash, which is what an issuer signs")
}
