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
	Type string `json:"type"`
	Salt string `json:"salt"`
	// Began is when the recorder took the call, in the layout [BeganLayout].
	Began  string `json:"began,omitzero"`
	Method string `json:"method"`
	// Target is the URL without its query and user info, as from [Target].
	Target string `json:"target"`
	// Host is the Host header that was sent, if that is not the URL's host.
	Host string `json:"host,omitzero"`
	// Query is the hash of the raw query, if there is one.
	Query *digest.Hash `json:"query_sha256,omitzero"`
	// RPC describes a message of MCP over standard input and output.
	RPC *RPC `json:"rpc,omitzero"`
	// Attempts is how often the request was sent, if that was more than once.
	Attempts int `json:"attempts,omitzero"`
	// BodyDigest is empty if the recorder died before it had seen the whole body.
	BodyDigest `json:",embed"`
	// Truncated marks a body that broke off, or had not ended soon after the
	// response did. The digest is of the part that arrived.
	Truncated bool `json:"truncated,omitzero"`
}

// BeganLayout is RFC 3339 with milliseconds, for a time in UTC.
const BeganLayout = "2006-01-02T15:04:05.000Z"

// An RPC says what a JSON-RPC message asks for.
type RPC struct {
	Direction string `json:"direction"`
	Method    string `json:"method"`
	// Name is the tool, prompt or resource, if the message has one.
	Name string `json:"name,omitzero"`
}

// A Response stands for an HTTP response, or says why there was none.
type Response struct {
	Type   string `json:"type"`
	Salt   string `json:"salt"`
	Status int    `json:"status,omitzero"`
	// Unanswered, if not empty, takes the place of the status and the digest.
	Unanswered Unanswered `json:"unanswered,omitzero"`
	// Redirect is the origin that a redirect names, if that leads away from the recorder.
	Redirect   string `json:"redirect,omitzero"`
	BodyDigest `json:",embed"`
	// Truncated marks a body that broke off. The digest is of the part that arrived.
	Truncated bool `json:"truncated,omitzero"`
}

// Unanswered is why a call has no response.
type Unanswered string

// The reasons why a call has no response.
const (
	NotSent     Unanswered = "not_sent"    // it is certain that the upstream got nothing
	NoResponse  Unanswered = "no_response" // the upstream may have acted
	Interrupted Unanswered = "interrupted" // the recorder died, and the caller may have had an answer
)

// A BodyDigest identifies a decompressed body by one of two hashes.
type BodyDigest struct {
	// JSON is the hash of the canonical form of a body that has a JSON content
	// type, parses, loses nothing in that form, and is no larger than [MaxJSON].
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

// Canonical returns the document as a proof's request_data, whose hash is the request hash.
func (r *Request) Canonical() (canon.Value, error) { return canonical(r) }

// Canonical returns the document as a proof's response_data, whose hash is the response hash.
func (r *Response) Canonical() (canon.Value, error) { return canonical(r) }

func canonical[Document Request | Response](document *Document) (canon.Value, error) {
	text, err := jsonio.Marshal(document)
	if err != nil {
		return nil, err
	}
	return canon.Append(make([]byte, 0, len(text)), text)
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
