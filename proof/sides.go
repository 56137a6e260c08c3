package proof

import (
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/internal/spec"
)

// A side is the request or the response of an exchange.
type side string

const (
	requestSide  side = "request"
	responseSide side = "response"
)

var sides = [...]side{requestSide, responseSide}

func (s side) hashField() spec.Field {
	if s == requestSide {
		return spec.RequestHash
	}
	return spec.ResponseHash
}

func (s side) dataName() string {
	if s == requestSide {
		return "request_data"
	}
	return "response_data"
}

// of returns the member that holds a side's document.
func (d *exchangeData) of(s side) *canon.Value {
	if s == requestSide {
		return &d.RequestData
	}
	return &d.ResponseData
}

// data returns a side's document from the proof, or else from its disclosure file, or nil.
func (p *Proof) data(s side) canon.Value {
	if own := *p.record.of(s); own != nil {
		return own
	}
	return *p.disclosure.of(s)
}

// document returns the document that represents a side, if its hash is bound.
// Under ArkForge's keys nothing does: what has that hash is the body itself, and
// a service can be made to answer with a body that looks like such a document.
func (v *verification) document(s side) canon.Value {
	if v.hashesBodies || v.bound[s.hashField()] == nil {
		return nil
	}
	return v.data(s)
}
