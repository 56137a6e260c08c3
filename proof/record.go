package proof

import (
	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/commit"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/internal/spec"
	"github.com/proofkit/proofkit/signature"
)

// A record is the JSON of a proof: the union of its public, owner's and stored shapes.
// Its plain values are in canonical form, which is how they are compared, hashed and reported.
type record struct {
	ID          string                    `json:"proof_id,omitzero"`
	Version     version                   `json:"spec_version,omitzero"`
	Hashes      hashes                    `json:"hashes"`
	Commitments *byField[digest.Prefixed] `json:"commitments,omitzero"`

	Signature *signature.Signature `json:"arkforge_signature,omitzero"`
	Key       *signature.PublicKey `json:"arkforge_pubkey,omitzero"`
	KeyID     string               `json:"arkforge_kid,omitzero"`

	Timestamp         canon.Value `json:"timestamp,omitzero"`
	UpstreamTimestamp canon.Value `json:"upstream_timestamp,omitzero"`
	publicParties     `json:",embed"`
	Receipt           *receipt `json:"provider_payment,omitzero"`
	informational     `json:",embed"`

	Disclosed    *byField[commit.Opening] `json:"disclosed,omitzero"`
	exchangeData `json:",embed"`
	secrets      `json:",embed"`

	Batch            *anchor.Inclusion `json:"batch_anchor,omitzero"`
	anchor.Witnesses `json:",embed"`
}

// A version is a known spec_version.
type version string

func (v *version) UnmarshalText(label []byte) error {
	if _, ok := spec.Lookup(string(label)); !ok || len(label) == 0 {
		return jsonio.Errorf(jsonio.ErrVersion,
			"spec_version: %s is not a known version of a proof (the latest is %s)",
			safetext.Quote(string(label)), spec.Latest)
	}
	*v = version(label)
	return nil
}

type hashes struct {
	Request  *digest.Prefixed `json:"request,omitzero"`
	Response *digest.Prefixed `json:"response,omitzero"`
	Chain    *digest.Prefixed `json:"chain"`
}

// publicParties appears at the top of a public view, and inside the parties of an owner's view.
type publicParties struct {
	Seller                canon.Value `json:"seller,omitzero"`
	AgentIdentity         canon.Value `json:"agent_identity,omitzero"`
	AgentIdentityVerified canon.Value `json:"agent_identity_verified,omitzero"`
	DIDResolutionStatus   canon.Value `json:"did_resolution_status,omitzero"`
	IdentityConsistent    canon.Value `json:"identity_consistent,omitzero"`
}

type receipt struct {
	Type        canon.Value `json:"type,omitzero"`
	ContentHash canon.Value `json:"receipt_content_hash,omitzero"`
	Status      canon.Value `json:"verification_status,omitzero"`
}

// informational is the members that nothing binds, and that may change after issuance.
type informational struct {
	IsDemo             canon.Value `json:"is_demo,omitzero"`
	TransactionSuccess canon.Value `json:"transaction_success,omitzero"`
	UpstreamStatusCode canon.Value `json:"upstream_status_code,omitzero"`
	Disputed           canon.Value `json:"disputed,omitzero"`
	DisputeID          canon.Value `json:"dispute_id,omitzero"`
	IntegrityVerified  canon.Value `json:"integrity_verified,omitzero"`
}

// exchangeData is the documents behind the request hash and the response hash.
type exchangeData struct {
	RequestData  canon.Value `json:"request_data,omitzero"`
	ResponseData canon.Value `json:"response_data,omitzero"`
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
	BuyerFingerprint canon.Value `json:"buyer_fingerprint,omitzero"`
	publicParties    `json:",embed"`
	AgentVersion     canon.Value `json:"agent_version,omitzero"`
}

type payment struct {
	TransactionID canon.Value `json:"transaction_id,omitzero"`
	Amount        canon.Value `json:"amount,omitzero"`
	Currency      canon.Value `json:"currency,omitzero"`
}

// checkForm applies the rules that the types of the members do not enforce.
func (r *record) checkForm() error {
	if r.Hashes.Chain == nil {
		return jsonio.Invalid("hashes.chain", "is missing")
	}
	if r.Timestamp != nil {
		stated, _ := spec.Text(r.Timestamp)
		if _, ok := spec.ParseTime(stated); !ok {
			return jsonio.Invalid("timestamp", "is not an ISO 8601 time such as 2026-09-23T07:21:44Z")
		}
	}
	return nil
}

// rules returns the rules of the record's version, which was looked up when it was read.
func (r *record) rules() spec.Rules {
	rules, _ := spec.Lookup(string(r.Version))
	return rules
}
