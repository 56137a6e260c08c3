package issue

import (
	"errors"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/run"
)

// A Filter selects the proofs that match all of its members that are set.
type Filter struct {
	// IDs are the only proofs to look at, in this order.
	IDs []string
	// Run is a run's id, or the name of any number of runs. Their steps come run by
	// run. If no run has it, the error matches [ErrNotFound].
	Run string
	// Agent is the identity that the proof states, whether or not it was verified.
	Agent         string
	Buyer         digest.Hash
	TransactionID string
	ChainHash     digest.Hash
	Period

	// OnErased, if not nil, is told of each erased proof that is left out. It
	// is not called if the filter asks about what was erased: an agent, buyer, transaction or time.
	OnErased func(id string)
}

// A Period is the time from Since to Until, both included, to the whole second
// like a proof's timestamp. A zero time leaves that end open.
type Period struct{ Since, Until time.Time }

// overlaps reports whether any second from first to last is in the period.
func (p Period) overlaps(first, last time.Time) bool {
	return (p.Since.IsZero() || last.Unix() >= p.Since.Unix()) && (p.Until.IsZero() || first.Unix() <= p.Until.Unix())
}

func (p Period) has(t time.Time) bool { return p.overlaps(t, t) }

func (p Period) isSet() bool { return !p.Since.IsZero() || !p.Until.IsZero() }

func (p Period) check() error {
	if !p.Until.IsZero() && p.Until.Unix() < p.Since.Unix() {
		return errors.New("the period ends before it begins")
	}
	return nil
}

// looksInside reports whether the filter asks about what a proof records.
func (f *Filter) looksInside() bool {
	return f.asksForSecrets() || f.ChainHash != digest.Hash{}
}

// hasColumns reports whether the database can rule out proofs without their being unpacked.
func (f *Filter) hasColumns() bool {
	return f.Buyer != digest.Hash{} || f.ChainHash != digest.Hash{} || f.isSet()
}

// asksForSecrets reports whether the filter asks about what an erased proof no longer has.
func (f *Filter) asksForSecrets() bool {
	return f.Agent != "" || f.TransactionID != "" || f.Buyer != digest.Hash{} || f.isSet()
}

// matches applies all of the filter but its ids and its run. It checks even the
// rows that it leaves out, since damage could be why they do not match. [queries.sift] does not.
func (f *Filter) matches(row *proofRow) (bool, error) {
	if row.isErased() {
		return false, nil
	}
	if !row.isCheckpoint() && !f.looksInside() {
		return true, nil // unpacking checks it
	}
	facts, err := row.Facts()
	switch {
	case err != nil:
		return false, row.damaged(err)
	case row.isCheckpoint() && facts.Seller != run.Seller:
		return false, row.damaged(errors.New("it has lost its place in its run"))
	case row.isCheckpoint():
		return false, nil
	}
	return f.accepts(row, &facts), nil
}

// accepts reports whether the facts of a row are those that the filter asks for.
func (f *Filter) accepts(row *proofRow, facts *proof.Facts) bool {
	return wanted(f.Agent, facts.Identity.Agent) && wanted(f.TransactionID, facts.TransactionID) &&
		wanted(f.Buyer, row.Buyer) && wanted(f.ChainHash, row.ChainHash) && f.has(facts.Time)
}

// wanted reports whether want is unset or is value.
func wanted[T comparable](want, value T) bool {
	var unset T
	return want == unset || want == value
}
