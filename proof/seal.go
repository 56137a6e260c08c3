package proof

import (
	"crypto"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/commit"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/spec"
	"github.com/proofkit/proofkit/signature"
)

// Seal returns the owner's view of a pending proof of version 3.1, signed by an
// Ed25519 signer, whose key id may be empty. It stores nothing and asks no
// witness: package issue does that.
func Seal(id string, facts Facts, signer crypto.Signer, keyID string) (*Proof, error) {
	if err := facts.validate(); err != nil {
		return nil, err
	}
	stated := facts.values()
	key, err := signature.PublicKeyOf(signer)
	if err != nil {
		return nil, err
	}
	rules, _ := spec.Lookup(spec.Latest)
	p := &Proof{record: pendingRecord(stated, exchangeData{facts.RequestData, facts.ResponseData})}
	r := &p.record
	r.commitTo(rules.Select(stated))

	sig, err := signature.Sign(signer, signedMessage(digest.Hash(p.ChainHash())))
	if err != nil {
		return nil, err
	}
	r.ID = id
	r.Signature, r.Key, r.KeyID = &sig, &key, keyID
	return p, nil
}

// pendingRecord lays out the plain copies as ArkForge's owner view has them.
func pendingRecord(v *spec.Values, data exchangeData) record {
	public := publicParties{
		Seller:                v[spec.Seller],
		AgentIdentity:         v[spec.AgentIdentity],
		AgentIdentityVerified: v[spec.AgentIdentityVerified],
		DIDResolutionStatus:   v[spec.DIDResolutionStatus],
		IdentityConsistent:    v[spec.IdentityConsistent],
	}
	r := record{
		Version: spec.Latest,
		Hashes: hashes{
			Request:  new(digest.Prefixed(spec.Hash(v[spec.RequestHash]))),
			Response: new(digest.Prefixed(spec.Hash(v[spec.ResponseHash]))),
		},
		Timestamp:         v[spec.Timestamp],
		UpstreamTimestamp: v[spec.UpstreamTimestamp],
		publicParties:     public,
		exchangeData:      data,
		secrets: secrets{
			Parties: &parties{BuyerFingerprint: v[spec.BuyerFingerprint], publicParties: public},
			Fee:     &payment{TransactionID: v[spec.TransactionID]},
		},
		Batch:     &anchor.Inclusion{Status: anchor.Pending},
		Witnesses: anchor.Witnesses{Timestamp: &anchor.Timestamp{Status: "pending_batch"}},
	}
	if hash := v[spec.ReceiptContentHash]; hash != nil {
		r.Receipt = &receipt{ContentHash: hash}
	}
	return r
}

// commitTo commits to the values, opens those of the identity, and sets the chain hash.
func (r *record) commitTo(values *spec.Values) {
	r.Commitments, r.Disclosed = new(byField[digest.Prefixed]), new(byField[commit.Opening])
	r.Nonces, r.Values = new(byField[commit.Nonce]), new(byField[canon.Value])
	for f := range values.Present().All() {
		opening := commit.NewOpening(values[f])
		r.Commitments.set(f, digest.Prefixed(opening.Commit(f.String()).Hash))
		r.Nonces.set(f, opening.Nonce)
		r.Values.set(f, opening.Value)
		if spec.Identity.Has(f) {
			r.Disclosed.set(f, opening)
		}
	}
	r.Hashes.Chain = new(chainRoot(r.Commitments))
}
