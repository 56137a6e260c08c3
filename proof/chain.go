package proof

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/spec"
	"github.com/proofkit/proofkit/internal/verdict"
)

func (e *examination) checkChain() check.Result {
	if e.rules.Algorithm == spec.Commitments {
		return e.checkCommitments()
	}
	return e.recompute()
}

// checkCommitments checks the chain hash of a proof from 3.0 on.
func (e *examination) checkCommitments() check.Result {
	const name = check.NameChainHash
	commitments := e.record.Commitments
	committed := commitments.fields()
	// The root binds names only by their order, so this is what keeps one version from passing as another.
	if missing := e.rules.Required &^ committed; missing != 0 {
		return verdict.Because(name, check.ReasonVersionMismatch, fmt.Sprintf("version %s commits to %v, and this proof does not", e.record.Version, missing))
	}
	if extra := committed &^ (e.rules.Required | spec.Optional); extra != 0 || commitments.stray() != "" {
		return verdict.Because(name, check.ReasonVersionMismatch,
			fmt.Sprintf("version %s has no commitment named %s", e.record.Version, cmp.Or(commitments.stray(), extra.String())))
	}
	for _, c := range e.copies {
		if spec.Optional.Has(c.field) && !committed.Has(c.field) && !spec.IsEmpty(c.value) {
			return verdict.Because(name, check.ReasonUncommittedField, fmt.Sprintf("the proof states %v, and has no commitment to it", c.field))
		}
	}
	if chainRoot(commitments) != e.ChainHash() {
		return verdict.Because(name, check.ReasonChainMismatch, "the chain hash is not the root of the proof's commitments")
	}
	return verdict.Pass(name, "the chain hash is the root of the proof's commitments")
}

func chainRoot(commitments *byField[digest.Prefixed]) digest.Hash {
	list := make([]commit.Commitment, 0, spec.NumFields)
	for f, hash := range commitments.all() {
		list = append(list, commit.Commitment{Field: f.String(), Hash: digest.Hash(hash)})
	}
	return commit.Root(list)
}

// recompute checks the chain hash of a proof from before 3.0, which binds all its fields or none.
func (e *examination) recompute() check.Result {
	const name = check.NameChainHash
	r := &e.record
	if !r.Commitments.empty() || r.Batch != nil || e.hasOpenings() {
		return verdict.Because(name, check.ReasonVersionMismatch, "the proof has commitments, openings or a batch, which came only with version 3.0")
	}
	values := e.rules.Select(&e.stated)
	// The very first proofs had no parties, and were hashed with those two fields empty.
	none := canon.String("")
	if r.Version == "" && r.Parties == nil && values[spec.TransactionID] != nil {
		values[spec.BuyerFingerprint], values[spec.Seller] = none, none
	}
	switch missing := e.rules.Required &^ values.Present(); {
	case missing.Has(spec.TransactionID) || missing.Has(spec.BuyerFingerprint):
		return verdict.Because(name, check.ReasonFieldsWithheld, fmt.Sprintf("it cannot be recomputed, because this view withholds %v", missing))
	case missing != 0: // no view that has both secrets lacks another field
		return verdict.Because(name, check.ReasonChainMismatch, fmt.Sprintf("the chain hash covers %v, which this owner's view lacks", missing))
	}
	if e.rules.Algorithm == spec.Concatenation {
		shaped := values.Present()
		if r.Version == "" && bytes.Equal(values[spec.BuyerFingerprint], none) && bytes.Equal(values[spec.Seller], none) {
			shaped &^= 1<<spec.BuyerFingerprint | 1<<spec.Seller
		}
		for f := range shaped.All() {
			text, _ := values.Text(f)
			if want, ok := spec.Shape(f, text); !ok {
				return verdict.Because(name, check.ReasonAmbiguousField, fmt.Sprintf("%v is not %s, so it may hold bytes of the field next to it", f, want))
			}
		}
	}
	if digest.Sum(e.rules.Preimage(values)) != e.ChainHash() {
		return verdict.Because(name, check.ReasonChainMismatch, "the chain hash is not the hash of the proof's fields")
	}
	e.bound = *values
	return verdict.Pass(name, "the chain hash is the hash of the proof's fields")
}
