package sigstoretest

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"testing"
	"time"

	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	protocommon "github.com/sigstore/protobuf-specs/gen/pb-go/common/v1"
	protorekor "github.com/sigstore/protobuf-specs/gen/pb-go/rekor/v1"
	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/verify"
	"github.com/sigstore/sigstore/pkg/signature"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/proofkit/proofkit/commit/digest"
	pt "github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/tsa/tsatest"
)

const keyHint = "issuer"

// A peer is sigstore-go, trusting a world's witnesses and the key of its log entries. A key
// and not a Fulcio certificate is its cheapest case, and is how a proof's issuer is trusted too.
type peer struct{ *verify.Verifier }

func newPeer(w *pt.World) peer {
	authority := w.Authority.Trust()
	logKey := w.Log.Trust().Key
	logID := digest.Sum(pt.Must(x509.MarshalPKIXPublicKey(logKey)))
	witnesses := pt.Must(root.NewTrustedRoot(root.TrustedRootMediaType01, nil, nil,
		[]root.TimestampingAuthority{
			&root.SigstoreTimestampingAuthority{Root: authority.Roots[0], Leaf: authority.Certificates[0]},
		},
		map[string]*root.TransparencyLog{logID.String(): {
			ID: logID[:], PublicKey: logKey, HashFunc: crypto.SHA256, SignatureHashFunc: crypto.SHA256,
			ValidityPeriodStart: pt.SealedAt,
		}}))
	key := pt.Must(signature.LoadVerifier(w.RekorKey.Public(), crypto.SHA256))
	keys := root.NewTrustedPublicKeyMaterialFromMapping(map[string]*root.ExpiringKey{
		keyHint: root.NewExpiringKey(key, time.Time{}, time.Time{}),
	})
	return peer{pt.Must(verify.NewVerifier(root.TrustedMaterialCollection{witnesses, keys},
		verify.WithSignedTimestamps(1), verify.WithTransparencyLog(1)))}
}

// verify checks a bundle from its bytes, as proofkit does a proof.
func (p peer) verify(text, artifact []byte) error {
	var b bundle.Bundle
	if err := b.UnmarshalJSON(text); err != nil {
		return err
	}
	_, err := p.Verify(&b, verify.NewPolicy(verify.WithArtifact(bytes.NewReader(artifact)), verify.WithKey()))
	return err
}

// newBundle signs an artifact, and has the witnesses of a world's proofs timestamp and log that.
func newBundle(w *pt.World, artifact []byte) *protobundle.Bundle {
	sum := digest.Sum(artifact)
	proposal := pt.Must(rekor.Sign(w.RekorKey, sum))
	var rekord struct {
		Spec struct{ Signature struct{ Content []byte } }
	}
	sig := pt.Must(&rekord, json.Unmarshal(proposal, &rekord)).Spec.Signature.Content
	token := pt.Must(w.Authority.Issue(digest.Sum(sig), tsatest.TokenOptions{Time: w.StampedAt}))
	return &protobundle.Bundle{
		MediaType: "application/vnd.dev.sigstore.bundle.v0.3+json",
		Content: &protobundle.Bundle_MessageSignature{MessageSignature: &protocommon.MessageSignature{
			MessageDigest: &protocommon.HashOutput{Algorithm: protocommon.HashAlgorithm_SHA2_256, Digest: sum[:]},
			Signature:     sig,
		}},
		VerificationMaterial: &protobundle.VerificationMaterial{
			Content: &protobundle.VerificationMaterial_PublicKey{
				PublicKey: &protocommon.PublicKeyIdentifier{Hint: keyHint},
			},
			TlogEntries: []*protorekor.TransparencyLogEntry{logEntry(pt.Must(w.Log.Add(proposal, w.LoggedAt)).JSON)},
			TimestampVerificationData: &protobundle.TimestampVerificationData{
				Rfc3161Timestamps: []*protocommon.RFC3161SignedTimestamp{{SignedTimestamp: token}},
			},
		},
	}
}

// logEntry converts an entry from the form in which Rekor serves it to that of a bundle.
func logEntry(text []byte) *protorekor.TransparencyLogEntry {
	var served struct {
		Body                     []byte
		IntegratedTime, LogIndex int64
		LogID                    string
		Verification             struct {
			SignedEntryTimestamp []byte
			InclusionProof       struct {
				Checkpoint, RootHash string
				Hashes               []string
				LogIndex, TreeSize   int64
			}
		}
	}
	path := pt.Must(&served, json.Unmarshal(text, &served)).Verification.InclusionProof
	var hashes [][]byte
	for _, hash := range path.Hashes {
		hashes = append(hashes, pt.Must(hex.DecodeString(hash)))
	}
	return &protorekor.TransparencyLogEntry{
		LogIndex:          served.LogIndex,
		LogId:             &protocommon.LogId{KeyId: pt.Must(hex.DecodeString(served.LogID))},
		KindVersion:       &protorekor.KindVersion{Kind: "hashedrekord", Version: "0.0.1"},
		IntegratedTime:    served.IntegratedTime,
		CanonicalizedBody: served.Body,
		InclusionPromise:  &protorekor.InclusionPromise{SignedEntryTimestamp: served.Verification.SignedEntryTimestamp},
		InclusionProof: &protorekor.InclusionProof{
			LogIndex: path.LogIndex, TreeSize: path.TreeSize, Hashes: hashes,
			RootHash:   pt.Must(hex.DecodeString(path.RootHash)),
			Checkpoint: &protorekor.Checkpoint{Envelope: path.Checkpoint},
		},
	}
}

// The comparison is fair only if the peer checks the artifact and both witnesses.
func TestPeerVerifiesAndRejects(t *testing.T) {
	w, stranger := pt.NewWorld(), pt.NewWorld()
	p, artifact := newPeer(w), []byte("artifact")
	honest := pt.Must(protojson.Marshal(newBundle(w, artifact)))
	if err := p.verify(honest, artifact); err != nil {
		t.Fatal(err)
	}
	if p.verify(honest, []byte("other")) == nil {
		t.Error("another artifact was accepted")
	}

	type material = protobundle.VerificationMaterial
	for name, edit := range map[string]func(*material){
		"entry's time":   func(m *material) { m.TlogEntries[0].IntegratedTime++ },
		"inclusion path": func(m *material) { m.TlogEntries[0].InclusionProof.Hashes[0][0]++ },
		"token's signature": func(m *material) {
			token := m.TimestampVerificationData.Rfc3161Timestamps[0].SignedTimestamp
			token[len(token)-1]++
		},
	} {
		b := newBundle(w, artifact)
		edit(b.VerificationMaterial)
		if p.verify(pt.Must(protojson.Marshal(b)), artifact) == nil {
			t.Errorf("a changed %s was accepted", name)
		}
	}

	otherKey, otherAuthority, otherLog := *w, *w, *w
	otherKey.RekorKey = stranger.RekorKey
	otherAuthority.Authority = stranger.Authority
	otherLog.Log = stranger.Log
	for name, other := range map[string]*pt.World{"key": &otherKey, "authority": &otherAuthority, "log": &otherLog} {
		if p.verify(pt.Must(protojson.Marshal(newBundle(other, artifact))), artifact) == nil {
			t.Errorf("an unknown %s was accepted", name)
		}
	}
}
