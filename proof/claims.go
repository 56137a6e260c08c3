package proof

import (
	"fmt"

	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/internal/spec"
)

// An UnverifiedSide is what a proof states of its request or its response.
type UnverifiedSide struct {
	// Hash is zero if the proof states none.
	Hash digest.Hash
	// Data is the document behind the hash, or nil. The caller must not change it.
	Data canon.Value
}

// UnverifiedSides returns what the proof states of its exchange. It is for an
// issuer that files its own proofs; a reader takes these from a report's Proven.
func (p *Proof) UnverifiedSides() (request, response UnverifiedSide) {
	stated := func(s side, hash *digest.Prefixed) UnverifiedSide {
		if hash == nil {
			return UnverifiedSide{Data: p.data(s)}
		}
		return UnverifiedSide{digest.Hash(*hash), p.data(s)}
	}
	return stated(requestSide, p.record.Hashes.Request), stated(responseSide, p.record.Hashes.Response)
}

// PublicExcept is [Proof.Public] for every field that the proof commits to but the named ones.
func (p *Proof) PublicExcept(closed ...string) (*Proof, error) {
	open := p.record.Commitments.fields()
	for _, name := range closed {
		f, ok := spec.FieldNamed(name)
		if !ok {
			return nil, fmt.Errorf("%s is not a field; the fields are %v", safetext.Quote(name), spec.Every)
		}
		open &^= 1 << f
	}
	names := make([]string, 0, spec.NumFields)
	for f := range open.All() {
		names = append(names, f.String())
	}
	return p.Public(names...)
}
