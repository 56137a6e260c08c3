// Package wire holds the formats of Rekor v1 that the client, the verifier and
// the in-process log share. Nothing here is a complete check of an entry.
package wire

import (
	"errors"
	"fmt"

	"github.com/gowebpki/jcs"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
)

// EntriesPath is the route at which entries are added and fetched.
const EntriesPath = "/api/v1/log/entries"

// maxExact is the largest integer that RFC 8785 keeps apart from its neighbours.
const maxExact = 1<<53 - 1

// An Entry is a log entry as the REST API serves it. A missing member is nil.
type Entry struct {
	Body           jsonio.Base64 `json:"body,omitzero"`
	IntegratedTime *int64        `json:"integratedTime,omitzero"`
	LogID          *Hash         `json:"logID,omitzero"`
	LogIndex       *int64        `json:"logIndex,omitzero"` // counts across all shards
	Verification   Verification  `json:"verification,omitzero"`
}

// A Verification is the log's evidence for an entry.
type Verification struct {
	InclusionProof       *InclusionProof `json:"inclusionProof,omitzero"`
	SignedEntryTimestamp jsonio.Base64   `json:"signedEntryTimestamp,omitzero"`
}

// An InclusionProof places an entry in the tree of one shard.
type InclusionProof struct {
	Checkpoint string `json:"checkpoint,omitzero"`
	Hashes     []Hash `json:"hashes"`
	LogIndex   *int64 `json:"logIndex,omitzero"` // counts within this tree
	RootHash   *Hash  `json:"rootHash,omitzero"`
	TreeSize   *int64 `json:"treeSize,omitzero"`
}

// A Hash is a SHA-256 value with Rekor's one spelling: bare lower-case hex.
type Hash digest.Hash

// MarshalText returns the hex digits.
func (h Hash) MarshalText() ([]byte, error) { return digest.Hash(h).MarshalText() }

// UnmarshalText reads the hex digits.
func (h *Hash) UnmarshalText(text []byte) error {
	if len(text) != 2*len(h) {
		return errors.New("not a SHA-256 hash of 64 lower-case hex digits")
	}
	return (*digest.Hash)(h).UnmarshalText(text)
}

// LeafHash returns the hash under which a log keeps body.
func LeafHash(body []byte) digest.Hash { return digest.Hash(rfc6962.DefaultHasher.HashLeaf(body)) }

// SignedBytes returns the bytes that the signed entry timestamp signs. The entry's
// time and index must not be nil.
func (e Entry) SignedBytes() ([]byte, error) {
	for _, n := range []int64{*e.IntegratedTime, *e.LogIndex} {
		if n < 0 || n > maxExact {
			return nil, fmt.Errorf("its time or index, %d, is outside the range that a log can sign exactly", n)
		}
	}
	e.Verification = Verification{}
	text, err := jsonio.Marshal(e)
	if err != nil {
		return nil, err
	}
	return jcs.Transform(text)
}
