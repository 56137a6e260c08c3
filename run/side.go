package run

import (
	"errors"

	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/proof/exchange"
)

// A side is the request or the response of a step.
type side int

const (
	requestSide side = iota
	responseSide
)

var sides = [...]side{requestSide, responseSide}

func (s side) String() string { return [...]string{"request", "response"}[s] }

// recordedBody is what a step records of one body.
type recordedBody struct {
	// hash is the request or response hash. It is that of the body itself unless isExchange.
	hash       digest.Hash
	isExchange bool
	digest     exchange.BodyDigest
}

// recordedBodyOf reads a side's document, which may be nil.
func recordedBodyOf(s side, hash digest.Hash, data canon.Value) recordedBody {
	if s == requestSide {
		doc, ok := exchange.ParseRequest(data)
		return recordedBody{hash, ok, doc.BodyDigest}
	}
	doc, ok := exchange.ParseResponse(data)
	return recordedBody{hash, ok, doc.BodyDigest}
}

// hasNoDigest reports whether no body can be compared, as for a call that was not answered.
func (r *recordedBody) hasNoDigest() bool { return r.isExchange && r.digest == exchange.BodyDigest{} }

// isDue reports whether a recorder that kept the bodies has this one to show.
func (r *recordedBody) isDue() bool {
	return r.isExchange && (r.digest.JSON != nil || r.digest.Bytes != nil && *r.digest.Bytes != digest.Sum(nil))
}

// errLossy is for a step that hashes its body with no document. An honest caller
// may have sealed such JSON, and a forger may have made it from the real body.
var errLossy = errors.New("it repeats a name or has a number that JSON hashing rounds, so other bodies have its hash too")

// match has the errors of [exchange.Body.MatchRequest], and errLossy.
func (r *recordedBody) match(s side, body *exchange.Body) error {
	if r.isExchange {
		return body.MatchDigest(r.digest)
	}
	match := body.MatchRequest
	if s == responseSide {
		match = body.MatchResponse
	}
	err := match(r.hash, nil)
	if err == nil && body.Lossy() {
		return errLossy
	}
	return err
}
