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

func (p *Proof) hasOpenings() bool {
	r := &p.record
	return !r.Disclosed.empty() || !r.Nonces.empty() || !r.StoredNonces.empty() || !p.disclosure.Disclosed.empty()
}

// openings yields every opening: the public ones, those of a disclosure file,
// and those that an owner's nonces give. A field can have several.
func (v *verification) openings(yield func(spec.Field, commit.Opening) bool) {
	r := &v.record
	for _, openings := range [...]*byField[commit.Opening]{r.Disclosed, v.disclosure.Disclosed} {
		for f, opening := range openings.all() {
			if !yield(f, opening) {
				return
			}
		}
	}
	values := r.Values.union(r.StoredValues)
	for _, nonces := range [...]*byField[commit.Nonce]{r.Nonces, r.StoredNonces} {
		for f, nonce := range nonces.all() {
			opening := commit.Opening{Nonce: nonce, Value: v.stated[f]}
			if values.fields().Has(f) {
				opening.Value = values.values[f]
			} else if f == spec.AgentIdentityVerified && string(opening.Value) == "false" {
				opening.Value = canon.Value("null")
			}
			// A nonce with no value anywhere opens nothing.
			if opening.Value != nil && !yield(f, opening) {
				return
			}
		}
	}
}

func disclosureResult(reason check.Reason, format string, args ...any) check.Result {
	return verdict.Because(check.NameDisclosure, reason, fmt.Sprintf(format, args...))
}

// checkDisclosure binds the value of each opening that matches its commitment,
// and checks that every other copy of those values agrees.
func (v *verification) checkDisclosure() check.Result {
	r := &v.record
	unknown := cmp.Or(r.Disclosed.unknownName(), v.disclosure.Disclosed.unknownName(),
		r.Nonces.unknownName(), r.StoredNonces.unknownName())
	if unknown != "" {
		return disclosureResult(check.ReasonUncommittedField,
			"there is an opening of %s, which is not a field of a proof", unknown)
	}
	for f, opening := range v.openings {
		if v.rules.Algorithm != spec.Commitments || !r.Commitments.fields().Has(f) {
			return disclosureResult(check.ReasonUncommittedField, "%v is opened, and the proof has no commitment to it", f)
		}
		commitment := commit.Commitment{Field: f.String(), Hash: digest.Hash(r.Commitments.values[f])}
		if !commitment.OpenedBy(opening) {
			return disclosureResult(check.ReasonOpeningMismatch,
				"the nonce and value shown for %v are not those that were committed", f)
		}
		v.bound[f] = opening.Value
	}
	for _, c := range v.copies {
		if bound := v.bound[c.field]; bound != nil && !c.agrees(bound) {
			return disclosureResult(check.ReasonCopyMismatch,
				"the %v at %s differs from the value that the chain hash binds", c.field, c.where)
		}
	}
	for _, s := range sides {
		for _, data := range [...]canon.Value{*r.of(s), *v.disclosure.of(s)} {
			if data != nil && string(spec.HashValue(digest.Sum(data))) != string(v.value(s.hashField())) {
				return disclosureResult(check.ReasonDataMismatch,
					"%s does not hash to the proof's %v", s.dataName(), s.hashField())
			}
		}
	}

	opened := v.bound.Present()
	switch closed := v.rules.Required & spec.Identity &^ opened; {
	case closed != 0 && v.Pending():
		return disclosureResult(check.ReasonBatchPending, "the identity fields are not opened in this pending copy")
	case closed != 0:
		return disclosureResult(check.ReasonIdentityUnopened,
			"a proof of this version opens its identity, and this copy leaves %v closed", closed)
	case opened == 0 || v.rules.Algorithm != spec.Commitments:
		return disclosureResult(check.ReasonNotPresent, "there is nothing to open")
	}
	return verdict.Pass(check.NameDisclosure, "each opened field matches its commitment")
}
