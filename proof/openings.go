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
	return !r.Disclosed.empty() || !r.Nonces.empty() || !r.StoredNonces.empty() || p.extra != nil
}

// published returns the openings that are not only the owner's.
func (p *Proof) published() [2]*byField[commit.Opening] {
	if p.extra == nil {
		return [2]*byField[commit.Opening]{p.record.Disclosed}
	}
	return [2]*byField[commit.Opening]{p.record.Disclosed, p.extra.Disclosed}
}

// openings yields every opening, from wherever it comes. A field can have several.
func (e *examination) openings(yield func(spec.Field, commit.Opening) bool) {
	for _, openings := range e.published() {
		for f, opening := range openings.all() {
			if !yield(f, opening) {
				return
			}
		}
	}
	r := &e.record
	values := r.Values.union(r.StoredValues)
	for _, nonces := range [...]*byField[commit.Nonce]{r.Nonces, r.StoredNonces} {
		for f, nonce := range nonces.all() {
			opening := commit.Opening{Nonce: nonce, Value: e.stated[f]}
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

// open checks each opening against its commitment, and binds its value. It
// returns a failed result, or the zero one.
func (e *examination) open() check.Result {
	const name = check.NameDisclosure
	r, published := &e.record, e.published()
	if stray := cmp.Or(published[0].stray(), published[1].stray(), r.Nonces.stray(), r.StoredNonces.stray()); stray != "" {
		return verdict.Because(name, check.ReasonUncommittedField, "there is an opening of "+stray+", which is not a field of a proof")
	}
	for f, opening := range e.openings {
		if e.rules.Algorithm != spec.Commitments || !r.Commitments.fields().Has(f) {
			return verdict.Because(name, check.ReasonUncommittedField, fmt.Sprintf("%v is opened, and the proof has no commitment to it", f))
		}
		commitment := commit.Commitment{Field: f.String(), Hash: digest.Hash(r.Commitments.values[f])}
		if !commitment.OpenedBy(opening) {
			return verdict.Because(name, check.ReasonOpeningMismatch, fmt.Sprintf("the nonce and value shown for %v are not those that were committed", f))
		}
		e.bound[f] = opening.Value
	}
	return check.Result{}
}

func (e *examination) checkDisclosure() check.Result {
	const name = check.NameDisclosure
	if failed := e.open(); failed.Status != "" {
		return failed
	}
	for _, c := range e.copies {
		if bound := e.bound[c.field]; bound != nil && !c.agrees(bound) {
			return verdict.Because(name, check.ReasonCopyMismatch, fmt.Sprintf("the %v at %s differs from the value that the chain hash binds", c.field, c.where))
		}
	}
	for _, s := range sides {
		for _, data := range e.allData(s) {
			if data != nil && string(spec.HashValue(digest.Sum(data))) != string(e.value(s.hash)) {
				return verdict.Because(name, check.ReasonDataMismatch, fmt.Sprintf("%s does not hash to the proof's %v", s.dataName, s.hash))
			}
		}
	}

	opened := e.bound.Present()
	switch closed := e.rules.Required & spec.Identity &^ opened; {
	case closed != 0 && e.Pending():
		return verdict.Because(name, check.ReasonBatchPending, "the identity fields are not opened in this pending copy")
	case closed != 0:
		return verdict.Because(name, check.ReasonIdentityUnopened, fmt.Sprintf("a proof of this version opens its identity, and this copy leaves %v closed", closed))
	case opened == 0 || e.rules.Algorithm != spec.Commitments:
		return verdict.Because(name, check.ReasonNotPresent, "there is nothing to open")
	}
	return verdict.Pass(name, "each opened field matches its commitment")
}
