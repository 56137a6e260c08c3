package proof

import (
	"errors"
	"fmt"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/spec"
	"github.com/proofkit/proofkit/internal/verdict"
	"github.com/proofkit/proofkit/proof/exchange"
)

// A side is the request or the response of an exchange.
type side struct {
	dataName string
	hash     spec.Field
	data     func(*exchangeData) *canon.Value
	match    func(*exchange.Body, digest.Hash, canon.Value) error
}

var (
	requestSide = &side{"request_data", spec.RequestHash,
		func(d *exchangeData) *canon.Value { return &d.RequestData }, (*exchange.Body).MatchRequest}
	responseSide = &side{"response_data", spec.ResponseHash,
		func(d *exchangeData) *canon.Value { return &d.ResponseData }, (*exchange.Body).MatchResponse}
	sides = [...]*side{requestSide, responseSide}
)

// allData returns a side's document from the proof and from its disclosure file, or nil for either.
func (p *Proof) allData(s *side) (all [2]canon.Value) {
	all[0] = *s.data(&p.record.exchangeData)
	if p.extra != nil {
		all[1] = *s.data(&p.extra.exchangeData)
	}
	return all
}

func (p *Proof) data(s *side) canon.Value {
	all := p.allData(s)
	if all[0] != nil {
		return all[0]
	}
	return all[1]
}

// checkExchange compares bodies with the proof. The result is the zero one if
// the caller gave none, and the envelope's own body, if any, matches.
func (e *examination) checkExchange(request, response *exchange.Body) (check.Result, error) {
	const name = check.NameExchange
	// A stated hash will do for the envelope's body, since a match proves nothing.
	comparisons := [...]struct {
		*side
		body *exchange.Body
		hash canon.Value
		what string
	}{
		{requestSide, request, e.bound[spec.RequestHash], "the given request"},
		{responseSide, response, e.bound[spec.ResponseHash], "the given response"},
		{responseSide, e.envelopeBody, e.value(spec.ResponseHash), "the response body in the envelope"},
	}
	var result check.Result
	for _, c := range comparisons {
		if c.body == nil {
			continue
		}
		if c.hash == nil {
			result = verdict.Because(name, check.ReasonHashUnopened,
				fmt.Sprintf("%v is not opened, so this copy cannot say whether it is about %s; its owner can disclose that field", c.side.hash, c.what))
			continue
		}
		err := c.match(c.body, spec.Hash(c.hash), e.data(c.side))
		if why, ok := errors.AsType[*check.Error](err); ok {
			return result, verdict.Malformedf(why.Reason, "%s: %s", c.what, why.Detail)
		}
		if err != nil {
			return verdict.Because(name, check.ReasonBodyMismatch, fmt.Sprintf("%s is not the one that the proof records: %v", c.what, err)), nil
		}
	}
	switch {
	case result.Name != "" || request == nil && response == nil:
		return result, nil
	case request != nil && response != nil:
		return verdict.Pass(name, "the given request and response are those that the proof records"), nil
	case request != nil:
		return verdict.Pass(name, "the given request is the one that the proof records"), nil
	}
	return verdict.Pass(name, "the given response is the one that the proof records"), nil
}
