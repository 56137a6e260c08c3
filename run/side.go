package run

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/exchange"
)

// A side is the request or the response of a step.
type side int

const (
	requestSide side = iota
	responseSide
)

var sides = [...]side{requestSide, responseSide}

func (s side) String() string   { return [...]string{"request", "response"}[s] }
func (s side) hashName() string { return [...]string{"request_hash", "response_hash"}[s] }
func (s side) dataName() string { return [...]string{"request_data", "response_data"}[s] }

// recordedBody is what a step records of one body.
type recordedBody struct {
	// hash is the request or response hash. It is that of the body itself unless isExchange.
	hash       digest.Hash
	isExchange bool
	digest     exchange.BodyDigest
}

// readSides reads the documents of a step, which are nil unless they are those of an exchange.
func readSides(request, response proof.UnverifiedSide) (*exchange.Request, *exchange.Response, [len(sides)]recordedBody) {
	requestDoc, hasRequest := exchange.ParseRequest(request.Data)
	responseDoc, hasResponse := exchange.ParseResponse(response.Data)
	return pointerIf(hasRequest, requestDoc), pointerIf(hasResponse, responseDoc), [...]recordedBody{
		{request.Hash, hasRequest, requestDoc.BodyDigest},
		{response.Hash, hasResponse, responseDoc.BodyDigest},
	}
}

func pointerIf[T any](ok bool, value T) *T {
	if !ok {
		return nil
	}
	return &value
}

// hasNoDigest reports whether no body can be compared, as for a call that was not answered.
func (r *recordedBody) hasNoDigest() bool { return r.isExchange && r.digest == exchange.BodyDigest{} }

// isEmpty reports whether the step proves that the body has no bytes.
func (r *recordedBody) isEmpty() bool {
	return r.isExchange && r.digest.Bytes != nil && *r.digest.Bytes == digest.Sum(nil)
}

// isDue reports whether a recorder that kept the bodies has this one to show.
func (r *recordedBody) isDue() bool { return r.isExchange && !r.hasNoDigest() && !r.isEmpty() }

// errUncovered is for a step that hashes its body with no document. An honest
// caller may have sealed such JSON, and a forger may have made it from the real body.
var errUncovered = errors.New("its hash does not cover all of it, so other bodies have that hash too")

// match has the errors of [exchange.Body.MatchRequest], and errUncovered.
func (r *recordedBody) match(s side, body *exchange.Body) error {
	if r.isExchange {
		return body.MatchDigest(r.digest)
	}
	// Most bodies match as they are, which is all that a request can do.
	err := body.MatchRequest(r.hash, nil)
	asArkForge := s == responseSide && errors.Is(err, exchange.ErrMismatch)
	if asArkForge {
		err = body.MatchResponse(r.hash, nil)
	}
	switch {
	case err != nil:
		return err
	case body.Lossy():
		return fmt.Errorf("%w: it repeats a name, or has a number that JSON hashing rounds", errUncovered)
	case asArkForge && hasAttestation(body):
		return fmt.Errorf("%w: it has an _arkforge_attestation, which anyone can add", errUncovered)
	}
	return nil
}

// hasAttestation reports whether a response has the member that ArkForge adds after hashing it.
func hasAttestation(body *exchange.Body) bool {
	text, err := body.Canonical()
	return err == nil && bytes.Contains(text, []byte(`"_arkforge_attestation":`))
}

// isInterrupted reports whether the recorder died during a call, and so may not have kept its bodies.
func isInterrupted(response *exchange.Response) bool {
	return response != nil && response.Unanswered == exchange.Interrupted
}
