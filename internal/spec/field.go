// Package spec is the table of the proof specification's versions: which fields
// each binds, and how it hashes them. Verifying, sealing and the conformance
// runner all read it, so they cannot disagree.
package spec

import (
	"iter"
	"math/bits"
	"strings"

	"github.com/proofkit/proofkit/commit/canon"
)

// A Field is a value that a chain hash can bind.
type Field uint8

// The fields, in order of name, which is the order of a commitment tree.
const (
	AgentIdentity Field = iota
	AgentIdentityVerified
	BuyerFingerprint
	DIDResolutionStatus
	IdentityConsistent
	ReceiptContentHash
	RequestHash
	ResponseHash
	Seller
	Timestamp
	TransactionID
	UpstreamTimestamp

	NumFields = iota
)

var names = [NumFields]string{
	"agent_identity", "agent_identity_verified", "buyer_fingerprint", "did_resolution_status",
	"identity_consistent", "receipt_content_hash", "request_hash", "response_hash",
	"seller", "timestamp", "transaction_id", "upstream_timestamp",
}

func (f Field) String() string { return names[f] }

var phrases = [NumFields]string{
	AgentIdentity:         "the agent's identity",
	AgentIdentityVerified: "the statement that the agent's identity was verified",
	BuyerFingerprint:      "the caller's fingerprint",
	DIDResolutionStatus:   "the result of looking up the agent's identity",
	IdentityConsistent:    "the statement that the agent kept one identity",
	ReceiptContentHash:    "the hash of the payment's receipt",
	RequestHash:           "the hash of the request",
	ResponseHash:          "the hash of the response",
	Seller:                "the name of the service that was called",
	Timestamp:             "the time of the call",
	TransactionID:         "the id of the transaction",
	UpstreamTimestamp:     "the time that the service gave",
}

// Phrase names the field for a reader who does not know the format.
func (f Field) Phrase() string { return phrases[f] }

// FieldNamed looks a field up by its name.
func FieldNamed(name string) (Field, bool) {
	for f, known := range &names {
		if name == known {
			return Field(f), true
		}
	}
	return 0, false
}

// A Set is a set of fields.
type Set uint16

// The groups of fields that versions are made of.
const (
	Core     Set = 1<<RequestHash | 1<<ResponseHash | 1<<TransactionID | 1<<Timestamp | 1<<BuyerFingerprint | 1<<Seller
	Optional Set = 1<<UpstreamTimestamp | 1<<ReceiptContentHash
	Identity Set = 1<<AgentIdentity | 1<<AgentIdentityVerified | 1<<DIDResolutionStatus | 1<<IdentityConsistent
	Every        = Core | Optional | Identity
)

// Has reports whether f is in the set.
func (s Set) Has(f Field) bool { return s&(1<<f) != 0 }

// Len returns the number of fields in the set.
func (s Set) Len() int { return bits.OnesCount16(uint16(s)) }

// Add puts f in the set.
func (s *Set) Add(f Field) { *s |= 1 << f }

// All yields the fields of the set in order of name.
func (s Set) All() iter.Seq[Field] {
	return func(yield func(Field) bool) {
		for rest := uint16(s); rest != 0; rest &= rest - 1 {
			if !yield(Field(bits.TrailingZeros16(rest))) {
				return
			}
		}
	}
}

// String lists the names for a message.
func (s Set) String() string {
	list := make([]string, 0, NumFields)
	for f := range s.All() {
		list = append(list, f.String())
	}
	return strings.Join(list, ", ")
}

// Values holds a value, or nil, for each field. Hashes are bare hex strings.
type Values [NumFields]canon.Value

// Present returns the fields that have a value.
func (v *Values) Present() (s Set) {
	for f, value := range v {
		if value != nil {
			s.Add(Field(f))
		}
	}
	return s
}

// Text returns the value of f as a Go string, or false if it is not a string.
func (v *Values) Text(f Field) (string, bool) { return Text(v[f]) }
