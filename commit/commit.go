// Package commit binds named values under one hash, so that each can later be
// shown alone while the others stay hidden.
//
// Use [NewOpening] and [Opening.Commit] to commit to a value, [Root] to bind
// the commitments together, and [Commitment.OpenedBy] to check a value that
// someone shows. It does not depend on the format of proofs.
package commit

import (
	"cmp"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/commit/merkle"
)

// A Nonce keeps a committed value from being guessed. Its text form is 64
// lower-case hex digits. Its length is fixed, since a longer one could absorb
// the first bytes of the value.
type Nonce [32]byte

// MarshalText returns the text form. It never fails.
func (n Nonce) MarshalText() ([]byte, error) { return digest.Hash(n).MarshalText() }

// UnmarshalText reads the text form.
func (n *Nonce) UnmarshalText(text []byte) error {
	if len(text) != 2*len(n) || (*digest.Hash)(n).UnmarshalText(text) != nil {
		return errors.New("not a nonce of 32 bytes in lower-case hex")
	}
	return nil
}

// An Opening is the secret behind a commitment.
type Opening struct {
	Nonce Nonce       `json:"nonce"`
	Value canon.Value `json:"value"`
}

// NewOpening pairs value with a random nonce.
func NewOpening(value canon.Value) Opening {
	o := Opening{Value: value}
	rand.Read(o.Nonce[:])
	return o
}

// Commit returns the commitment to the opening's value as the named field: the
// SHA-256 of the name, a zero byte, the nonce and the value.
func (o Opening) Commit(field string) Commitment {
	text := append(make([]byte, 0, 256), field...)
	text = append(append(append(text, 0), o.Nonce[:]...), o.Value...)
	return Commitment{field, digest.Sum(text)}
}

// A Commitment binds the value of one field without revealing it.
type Commitment struct {
	Field string
	Hash  digest.Hash
}

// OpenedBy reports whether o is the nonce and value that were committed.
func (c Commitment) OpenedBy(o Opening) bool { return o.Commit(c.Field) == c }

// Root returns the RFC 6962 root of the commitments, in order of field name.
// Until a field is opened, only that order binds its name.
func Root(commitments []Commitment) digest.Hash {
	byField := func(a, b Commitment) int { return cmp.Compare(a.Field, b.Field) }
	if !slices.IsSortedFunc(commitments, byField) {
		commitments = slices.SortedFunc(slices.Values(commitments), byField)
	}
	leaves := make([]digest.Hash, 0, 16) // those of a proof stay on the stack
	for _, c := range commitments {
		leaves = append(leaves, c.Hash)
	}
	return merkle.Root(leaves)
}
