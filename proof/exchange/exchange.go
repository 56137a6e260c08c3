// Package exchange is the two small documents that stand for an HTTP request
// and its response in a proof, and the rules for comparing a saved body with
// what a proof records.
//
// A proof hashes these documents instead of the bodies, so that a body can be
// of any size and kind, and need never be stored. Use [Request] and [Response]
// to record an exchange, and a [Body] to check one.
package exchange

import (
	"crypto/rand"
	"encoding/hex"

	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
)

// Type is the type member of a [Request] or [Response].
const Type = "proofkit.http/1"

// MaxJSON is the size of the largest body that is hashed as JSON.
const MaxJSON = jsonio.MaxBody

// A Request stands for an HTTP request. It holds no header and no query.
type Request struct {
	Type   string `json:"type"`
	Salt   string `json:"salt"`
	Method string `json:"method"`
	// Target is the URL without its query and user info.
	Target string `json:"target"`
	// Query is the hash of the raw query, if there is one.
	Query      *digest.Hash `json:"query_sha256,omitzero"`
	BodyDigest `json:",embed"`
	// Truncated marks a body that broke off, or had not ended soon after the
	// response did. The digest is of what came.
	Truncated bool `json:"truncated,omitzero"`
}

// A Response stands for an HTTP response.
type Response struct {
	Type       string `json:"type"`
	Salt       string `json:"salt"`
	Status     int    `json:"status"`
	BodyDigest `json:",embed"`
	// Truncated marks a body that broke off. The digest is of what came.
	Truncated bool `json:"truncated,omitzero"`
}

// A BodyDigest identifies a decompressed body by one of two hashes.
type BodyDigest struct {
	// JSON is the hash of the canonical form of a body that has a JSON content
	// type, parses, and is no larger than [MaxJSON].
	JSON *digest.Hash `json:"json_sha256,omitzero"`
	// Bytes is the hash of any other body, an empty one too.
	Bytes *digest.Hash `json:"bytes_sha256,omitzero"`
}

// NewSalt returns a salt for one document. The document's hash is public, so
// without a salt a short request could be guessed from it.
func NewSalt() string {
	var salt [16]byte
	rand.Read(salt[:])
	return hex.EncodeToString(salt[:])
}

// ParseRequest reads a proof's request_data, and reports whether that is a [Request].
func ParseRequest(data canon.Value) (Request, bool) {
	var doc Request
	ok := data != nil && jsonio.Unmarshal(data, &doc) == nil && doc.Type == Type
	return doc, ok
}

// ParseResponse reads a proof's response_data, and reports whether that is a [Response].
func ParseResponse(data canon.Value) (Response, bool) {
	var doc Response
	ok := data != nil && jsonio.Unmarshal(data, &doc) == nil && doc.Type == Type
	return doc, ok
}
