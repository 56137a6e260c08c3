package proof

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/safetext"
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
			"a value was added that the signature does not cover: %s is not a field of a proof", unknown)
	}
	for f, opening := range v.openings {
		if v.rules.Algorithm != spec.Commitments || !r.Commitments.fields().Has(f) {
			return disclosureResult(check.ReasonUncommittedField,
				"%s was added after signing: %v is opened, and the proof has no commitment to it", f.Phrase(), f)
		}
		commitment := commit.Commitment{Field: f.String(), Hash: digest.Hash(r.Commitments.values[f])}
		if !commitment.OpenedBy(opening) {
			return v.wrongOpening(f, opening)
		}
		v.bound[f] = opening.Value
	}
	for _, c := range v.copies {
		if bound := v.bound[c.field]; bound != nil && !c.agrees(bound) {
			return disclosureResult(check.ReasonCopyMismatch,
				"%s was changed after signing: this copy shows %s, but %s was signed (%v at %s)",
				c.field.Phrase(), excerpt(c.value), excerpt(bound), c.field, c.where)
		}
	}
	for _, s := range sides {
		for _, data := range [...]canon.Value{*r.of(s), *v.disclosure.of(s)} {
			if data != nil && string(spec.HashValue(digest.Sum(data))) != string(v.value(s.hashField())) {
				return disclosureResult(check.ReasonDataMismatch,
					"the record of the %s is not the one that was signed: %s does not hash to the proof's %v",
					s, s.dataName(), s.hashField())
			}
		}
	}

	opened := v.bound.Present()
	switch closed := v.rules.Required & spec.Identity &^ opened; {
	case closed != 0 && v.Pending():
		return disclosureResult(check.ReasonBatchPending, "the identity fields are not opened in this pending copy")
	case closed != 0:
		return disclosureResult(check.ReasonIdentityUnopened,
			"this copy hides who the agent was, which a proof of this version must show: it leaves %v closed", closed)
	case opened == 0 || v.rules.Algorithm != spec.Commitments:
		return disclosureResult(check.ReasonNotPresent, "this copy has no disclosed values to check")
	}
	return verdict.Pass(check.NameDisclosure, "each value that this copy discloses is the one that was sealed")
}

// wrongOpening says which value does not match its commitment. If a disclosure file gave it, the proof may be intact.
func (v *verification) wrongOpening(f spec.Field, opening commit.Opening) check.Result {
	for field, given := range v.disclosure.Disclosed.all() {
		if field == f && given.Nonce == opening.Nonce && bytes.Equal(given.Value, opening.Value) {
			return disclosureResult(check.ReasonOpeningMismatch, "the disclosure file was changed, or is for "+
				"another proof: it gives %s as %s, which does not match this proof (%v)",
				f.Phrase(), excerpt(given.Value), f)
		}
	}
	return disclosureResult(check.ReasonOpeningMismatch,
		"%s was changed after signing: this copy shows %s, which does not match what was signed (%v)",
		f.Phrase(), excerpt(opening.Value), f)
}

// excerpt returns a JSON value for a message, with its letters as they read.
func excerpt(value canon.Value) string {
	if text, ok := spec.Text(value); ok {
		return safetext.Quote(text)
	}
	return safetext.Escape(safetext.Clip(string(value), 100))
}
