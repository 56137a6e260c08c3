package proof

import (
	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/commit"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/spec"
	"github.com/proofkit/proofkit/signature"
)

// A record is the JSON of a proof: the union of its public, owner's and stored shapes.
type record struct {
	ID          string                    `json:"proof_id,omitzero"`
	Version     version                   `json:"spec_version,omitzero"`
	Hashes      hashes                    `json:"hashes"`
	Commitments *byField[digest.Prefixed] `json:"commitments,omitzero"`

	Signature *signature.Signature `json:"arkforge_signature,omitzero"`
	Key       *signature.PublicKey `json:"arkforge_pubkey,omitzero"`
	KeyID     string               `json:"arkforge_kid,omitzero"`

	Timestamp         text `json:"timestamp,omitzero"`
	UpstreamTimestamp text `json:"upstream_timestamp,omitzero"`
	publicParties     `json:",embed"`
	Receipt           *receipt `json:"provider_payment,omitzero"`
	informational     `json:",embed"`

	Disclosed    *byField[commit.Opening] `json:"disclosed,omitzero"`
	exchangeData `json:",embed"`
	secrets      `json:",embed"`

	Batch            *anchor.Inclusion `json:"batch_anchor,omitzero"`
	anchor.Witnesses `json:",embed"`
}

type hashes struct {
	Request  *digest.Prefixed `json:"request,omitzero"`
	Response *digest.Prefixed `json:"response,omitzero"`
	Chain    *digest.Prefixed `json:"chain"`
}

// publicParties stands at the top of a public view, and inside an owner's parties.
type publicParties struct {
	Seller                text `json:"seller,omitzero"`
	AgentIdentity         text `json:"agent_identity,omitzero"`
	AgentIdentityVerified flag `json:"agent_identity_verified,omitzero"`
	DIDResolutionStatus   text `json:"did_resolution_status,omitzero"`
	IdentityConsistent    flag `json:"identity_consistent,omitzero"`
}

type receipt struct {
	Type        loose      `json:"type,omitzero"`
	ContentHash hashOrNone `json:"receipt_content_hash,omitzero"`
	Status      loose      `json:"verification_status,omitzero"`
}

// informational is the members that nothing binds, and that may change after issuance.
type informational struct {
	IsDemo             loose `json:"is_demo,omitzero"`
	TransactionSuccess loose `json:"transaction_success,omitzero"`
	UpstreamStatusCode loose `json:"upstream_status_code,omitzero"`
	Disputed           loose `json:"disputed,omitzero"`
	DisputeID          loose `json:"dispute_id,omitzero"`
	IntegrityVerified  loose `json:"integrity_verified,omitzero"`
}

// exchangeData is the documents behind the request hash and the response hash.
type exchangeData struct {
	RequestData  loose `json:"request_data,omitzero"`
	ResponseData loose `json:"response_data,omitzero"`
}

// secrets is every member that only the owner may see.
type secrets struct {
	Parties *parties `json:"parties,omitzero"`
	Fee     *payment `json:"certification_fee,omitzero"`
	Payment *payment `json:"payment,omitzero"` // the fee's name before March 2026

	Nonces *byField[commit.Nonce] `json:"commitment_nonces,omitzero"`
	Values *byField[canon.Value]  `json:"chain_data,omitzero"`
	// The same two, as the issuer stores them.
	StoredNonces *byField[commit.Nonce] `json:"_commitment_nonces,omitzero"`
	StoredValues *byField[canon.Value]  `json:"_chain_data,omitzero"`
}

type parties struct {
	BuyerFingerprint hashOrNone `json:"buyer_fingerprint,omitzero"`
	publicParties    `json:",embed"`
	AgentVersion     loose `json:"agent_version,omitzero"`
}

type payment struct {
	TransactionID text  `json:"transaction_id,omitzero"`
	Amount        loose `json:"amount,omitzero"`
	Currency      loose `json:"currency,omitzero"`
}

// checkForm refuses what the types of the members let through.
func (r *record) checkForm() error {
	if r.Hashes.Chain == nil {
		return jsonio.Invalid("hashes.chain", "is missing")
	}
	if r.Timestamp != nil {
		stated, _ := spec.Text(canon.Value(r.Timestamp))
		if _, ok := spec.ParseTime(stated); !ok {
			return jsonio.Invalid("timestamp", "is not an ISO 8601 time such as 2026-09-23T07:21:44Z")
		}
	}
	if err := checkOpenings("disclosed.", r.Disclosed); err != nil {
		return err
	}
	if r.Batch != nil {
		if err := r.Batch.CheckForm(); err != nil {
			return err
		}
	}
	return r.CheckForm()
}

// checkOpenings refuses an opening that lacks a half. A value of null is not a missing one.
func checkOpenings(path string, openings *byField[commit.Opening]) error {
	for f, opening := range openings.all() {
		if opening.Value == nil {
			return jsonio.Invalid(path+f.String()+".value", "is missing")
		}
		if opening.Nonce == (commit.Nonce{}) {
			return jsonio.Invalid(path+f.String()+".nonce", "is missing")
		}
	}
	return nil
}

// rules returns the rules of the record's version, which was looked up when it was read.
func (r *record) rules() spec.Rules {
	rules, _ := spec.Lookup(string(r.Version))
	return rules
}
