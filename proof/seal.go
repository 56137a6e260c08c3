package proof

import (
	"crypto"
	"crypto/rand"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/commit"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/spec"
	"github.com/proofkit/proofkit/signature"
)

// sealedVersion is the version of a sealed proof. A packed proof is rebuilt by
// the code of this file, so sealing another version takes a new packed format.
const sealedVersion = "3.1"

// Seal returns the owner's view of a pending proof of version 3.1, signed by an
// Ed25519 signer, whose key id may be empty. It stores nothing and asks no
// witness: package issue does that.
func Seal(id string, facts Facts, signer crypto.Signer, keyID string) (*Proof, error) {
	return seal(id, &facts, newSeed(), signer, keyID)
}

func seal(id string, facts *Facts, secret *seed, signer crypto.Signer, keyID string) (*Proof, error) {
	if err := facts.validate(); err != nil {
		return nil, err
	}
	key, err := signature.PublicKeyOf(signer)
	if err != nil {
		return nil, err
	}
	p := unsigned(id, facts, secret, key, keyID)
	sig, err := signature.Sign(signer, signedMessage(digest.Hash(p.ChainHash())))
	if err != nil {
		return nil, err
	}
	p.record.Signature = &sig
	return p, nil
}

// unsigned returns all of a proof but its signature. The same arguments always give the same proof.
func unsigned(id string, facts *Facts, secret *seed, key signature.PublicKey, keyID string) *Proof {
	stated := facts.values()
	rules, _ := spec.Lookup(sealedVersion)
	p := &Proof{record: pendingRecord(stated, exchangeData{facts.RequestData, facts.ResponseData}), sealedHere: true}
	r := &p.record
	r.commitTo(rules.Select(stated), secret)
	r.ID = id
	r.Key, r.KeyID = &key, keyID
	return p
}

// A seed is the secret from which all nonces of one proof are derived.
type seed [32]byte

func newSeed() *seed {
	s := new(seed)
	rand.Read(s[:])
	return s
}

// nonce is the one-step key derivation of NIST SP 800-56C with SHA-256: the hash
// of a counter, the secret and a context. So an opened nonce reveals neither the
// seed nor another nonce. No context is another one with SHA-256's padding after
// it, which rules out length extension.
func (s *seed) nonce(f spec.Field) commit.Nonce {
	input := append(make([]byte, 0, 128), 0, 0, 0, 1)
	input = append(input, s[:]...)
	input = append(input, "proofkit nonce "...)
	input = append(input, f.String()...)
	return commit.Nonce(digest.Sum(input))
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
		Version: sealedVersion,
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
func (r *record) commitTo(values *spec.Values, secret *seed) {
	r.Commitments, r.Disclosed = new(byField[digest.Prefixed]), new(byField[commit.Opening])
	r.Nonces, r.Values = new(byField[commit.Nonce]), new(byField[canon.Value])
	for f := range values.Present().All() {
		opening := commit.Opening{Nonce: secret.nonce(f), Value: values[f]}
		r.Commitments.set(f, digest.Prefixed(opening.Commit(f.String()).Hash))
		r.Nonces.set(f, opening.Nonce)
		r.Values.set(f, opening.Value)
		if spec.Identity.Has(f) {
			r.Disclosed.set(f, opening)
		}
	}
	r.Hashes.Chain = new(chainRoot(r.Commitments))
}
