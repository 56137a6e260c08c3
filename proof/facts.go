package proof

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/spec"
)

// Facts is what a proof records of one exchange.
type Facts struct {
	// RequestHash and ResponseHash are SHA-256 of canonical JSON.
	RequestHash, ResponseHash digest.Hash
	// RequestData and ResponseData, if not nil, are the documents that have
	// those hashes. They go into the owner's view.
	RequestData, ResponseData canon.Value

	Time          time.Time
	TransactionID string
	// BuyerFingerprint is the hash of the caller's API key, or zero for none.
	BuyerFingerprint digest.Hash
	// Seller is the host name of the API.
	Seller string
	// UpstreamTimestamp is the API's Date header, if it sent one.
	UpstreamTimestamp string
	// ReceiptHash is the hash of a payment's receipt, or zero for none.
	ReceiptHash digest.Hash
	Identity    Identity
}

// An Identity is who the caller says that the agent is. It is public. Each zero
// member is committed as null.
type Identity struct {
	Agent string
	// Verified says that the caller has checked that the agent controls that identity.
	Verified bool
	// DIDResolutionStatus says how, such as "bound".
	DIDResolutionStatus string
	// Consistent says whether the agent has always given this identity.
	Consistent *bool
}

// maxFact keeps a sealed proof far below the limit on a document, however its text is escaped.
const maxFact = 8 << 10

func (f *Facts) validate() error {
	longest := max(len(f.TransactionID), len(f.Seller), len(f.UpstreamTimestamp),
		len(f.Identity.Agent), len(f.Identity.DIDResolutionStatus))
	switch {
	case f.RequestHash == digest.Hash{} || f.ResponseHash == digest.Hash{}:
		return errors.New("a proof needs the hashes of a request and a response")
	case f.RequestData != nil && digest.Sum(f.RequestData) != f.RequestHash,
		f.ResponseData != nil && digest.Sum(f.ResponseData) != f.ResponseHash:
		return errors.New("the request or response data does not have the stated hash")
	case f.Time.IsZero() || f.Time.UTC().Year() > 9999 || f.Time.UTC().Year() < 1:
		return errors.New("a proof needs a time")
	case f.Identity.Verified && f.Identity.Agent == "":
		return errors.New("an identity cannot be verified without an agent")
	case longest > maxFact:
		return errors.New("a transaction id, seller, upstream timestamp or identity is longer than the limit of 8 KiB")
	case len(f.RequestData)+len(f.ResponseData) > jsonio.MaxDocument/4:
		return errors.New("the request and response data are larger than the limit of 256 KiB")
	}
	for _, data := range [...]canon.Value{f.RequestData, f.ResponseData} {
		// In a proof they are one level down, and in an envelope up to three.
		if len(data) > jsonio.MaxDepth && jsonio.CheckDepth(slices.Concat([]byte("[[["), data)) != nil {
			return errors.New("the request or response data nests too deep to fit in a proof")
		}
	}
	return nil
}

// values returns the facts as plain values, with nil for those that are absent.
func (f *Facts) values() *spec.Values {
	v := &spec.Values{
		spec.RequestHash:      spec.HashValue(f.RequestHash),
		spec.ResponseHash:     spec.HashValue(f.ResponseHash),
		spec.Timestamp:        canon.String(f.Time.UTC().Format(time.RFC3339)),
		spec.TransactionID:    canon.String(f.TransactionID),
		spec.BuyerFingerprint: canon.String(""),
		spec.Seller:           canon.String(f.Seller),
	}
	optional := func(field spec.Field, text string) {
		if text != "" {
			v[field] = canon.String(text)
		}
	}
	optional(spec.UpstreamTimestamp, f.UpstreamTimestamp)
	optional(spec.AgentIdentity, f.Identity.Agent)
	optional(spec.DIDResolutionStatus, f.Identity.DIDResolutionStatus)
	if f.BuyerFingerprint != (digest.Hash{}) {
		v[spec.BuyerFingerprint] = spec.HashValue(f.BuyerFingerprint)
	}
	if f.ReceiptHash != (digest.Hash{}) {
		v[spec.ReceiptContentHash] = spec.HashValue(f.ReceiptHash)
	}
	if f.Identity.Verified {
		v[spec.AgentIdentityVerified] = canon.Value("true")
	}
	if f.Identity.Consistent != nil {
		v[spec.IdentityConsistent] = strconv.AppendBool(nil, *f.Identity.Consistent)
	}
	return v
}
