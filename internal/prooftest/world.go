// Package prooftest makes honest proofs of every version and shape, for tests,
// benchmarks and the conformance vectors. It follows the specification's
// formulas itself, and so shares no rule with package proof.
//
// It panics on any error: only a mistake in a test can cause one.
package prooftest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/rekor/rekortest"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/trust"
	"github.com/proofkit/proofkit/tsa"
	"github.com/proofkit/proofkit/tsa/tsatest"
)

// When proofs are sealed and witnessed, unless a test says otherwise.
var (
	SealedAt  = time.Date(2026, 11, 2, 9, 0, 0, 0, time.UTC)
	StampedAt = SealedAt.Add(4 * time.Minute)
	LoggedAt  = StampedAt.Add(2 * time.Second)
)

// The names under which [World.Trust] lists the issuer and its key.
const (
	IssuerName = "issuer.test"
	KeyID      = "key-1"
)

// A World is an issuer and its two witnesses. A test may change its members
// between proofs.
type World struct {
	Key       ed25519.PrivateKey
	RekorKey  crypto.Signer
	Authority *tsatest.Authority
	Log       *rekortest.Log

	StampedAt, LoggedAt time.Time
}

// NewWorld returns a world with new keys.
func NewWorld() *World { return newWorld(tsatest.Options{}, rekortest.Options{PathLength: 3}) }

// NewRealisticWorld returns a world whose witnesses cost what the public ones
// do: a P-384 signer under an RSA-4096 root, and inclusion paths of 30 nodes.
func NewRealisticWorld() *World {
	return newWorld(tsatest.Options{
		RootKey:   Must(rsa.GenerateKey(rand.Reader, 4096)),
		SignerKey: Must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader)),
	}, rekortest.Options{PathLength: 30})
}

func newWorld(authority tsatest.Options, log rekortest.Options) *World {
	_, key, _ := ed25519.GenerateKey(rand.Reader) // crypto/rand does not fail
	return &World{
		Key:       key,
		RekorKey:  Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)),
		Authority: Must(tsatest.New(authority)),
		Log:       Must(rekortest.New(log)),
		StampedAt: StampedAt,
		LoggedAt:  LoggedAt,
	}
}

// Trust returns the trust under which the world's proofs verify.
func (w *World) Trust() trust.Trust {
	return trust.Trust{
		Issuers: []trust.Issuer{{Name: IssuerName, History: signature.History{
			Keys:      []signature.Key{{ID: KeyID, Public: Must(signature.PublicKeyOf(w.Key))}},
			RekorKeys: []signature.RekorKey{{ID: "rekor-1", Public: w.RekorKey.Public()}},
		}}},
		Authorities: []tsa.Authority{w.Authority.Trust()},
		Logs:        []rekor.Log{w.Log.Trust()},
	}
}

// Witnesses returns the members timestamp_authority and transparency_log for h.
func (w *World) Witnesses(h digest.Hash) Doc {
	token := Must(w.Authority.Issue(digest.Sum(h[:]), tsatest.TokenOptions{Time: w.StampedAt}))
	entry := Must(w.Log.Add(Must(rekor.Sign(w.RekorKey, digest.Sum([]byte(h.String())))), w.LoggedAt))
	inside := ParseDoc(entry.JSON)
	return Doc{
		"timestamp_authority": Doc{
			"status": "verified", "provider": "tsa.test",
			"tsr_base64": base64.StdEncoding.EncodeToString(token),
		},
		"transparency_log": Doc{
			"provider": "sigstore-rekor", "status": "verified", "uuid": entry.UUID,
			"log_index": inside["logIndex"].(json.Number), "integrated_time": inside["integratedTime"].(json.Number),
			"entry": inside,
		},
	}
}

// Must returns value, or panics with err.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
