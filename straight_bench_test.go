package proofkit_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/digitorus/pkcs7"
	"github.com/digitorus/timestamp"
	"github.com/gowebpki/jcs"
	"github.com/transparency-dev/merkle/compact"
	merkleproof "github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/proofkit/proofkit/internal/prooftest"
)

// straight is the baseline of the benchmarks: the usual libraries called in
// order for each proof, with no cache. It handles only what the benchmarks give it.
type straight struct {
	b      *testing.B
	issuer ed25519.PublicKey
	log    *ecdsa.PublicKey
	signer *x509.Certificate
	roots  *x509.CertPool
}

type straightProof struct {
	Hashes      struct{ Chain string }
	Commitments map[string]string
	Disclosed   map[string]struct {
		Nonce string
		Value json.RawMessage
	}
	Signature string `json:"arkforge_signature"`
	Batch     struct {
		Index uint64   `json:"leaf_index"`
		Size  uint64   `json:"tree_size"`
		Path  []string `json:"audit_path"`
		Root  string
	} `json:"batch_anchor"`
	Timestamp struct {
		Token []byte `json:"tsr_base64"`
	} `json:"timestamp_authority"`
	Log struct{ Entry straightEntry } `json:"transparency_log"`
}

type straightEntry struct {
	straightSigned
	Verification struct {
		SignedEntryTimestamp []byte
		InclusionProof       struct {
			Checkpoint, RootHash string
			Hashes               []string
			LogIndex, TreeSize   uint64
		}
	}
}

type straightSigned struct {
	Body           []byte `json:"body"`
	IntegratedTime int64  `json:"integratedTime"`
	LogID          string `json:"logID"`
	LogIndex       int64  `json:"logIndex"`
}

func newStraight(b *testing.B, w *prooftest.World) *straight {
	authority := w.Authority.Trust()
	issuerKey := w.Key.Public().(ed25519.PublicKey)
	logKey := w.Log.Trust().Key.(*ecdsa.PublicKey)
	s := &straight{b, issuerKey, logKey, authority.Certificates[0], x509.NewCertPool()}
	s.roots.AddCert(authority.Roots[0])
	return s
}

func (s *straight) require(ok bool) {
	if !ok {
		s.b.Helper()
		s.b.Fatal("the straight composition refuses an honest proof")
	}
}

func (s *straight) verifyAll(proofs [][]byte) {
	for _, text := range proofs {
		var p straightProof
		s.require(json.Unmarshal(text, &p) == nil)
		root := s.verifyChain(&p)
		s.verifyToken(p.Timestamp.Token, root)
		s.verifyEntry(&p.Log.Entry, root)
	}
}

func (s *straight) verifyChain(p *straightProof) (root []byte) {
	hasher := rfc6962.DefaultHasher
	tree := (&compact.RangeFactory{Hash: hasher.HashChildren}).NewEmptyRange(0)
	for _, name := range slices.Sorted(maps.Keys(p.Commitments)) {
		s.require(tree.Append(hasher.HashLeaf(straightHex(p.Commitments[name])), nil) == nil)
	}
	chain := prooftest.Must(tree.GetRootHash(nil))
	s.require(bytes.Equal(chain, straightHex(p.Hashes.Chain)))
	for name, opening := range p.Disclosed {
		commitment := straightSum(slices.Concat([]byte(name+"\x00"), straightHex(opening.Nonce), opening.Value))
		s.require(bytes.Equal(commitment, straightHex(p.Commitments[name])))
	}
	signature := prooftest.Must(base64.RawURLEncoding.DecodeString(strings.TrimPrefix(p.Signature, "ed25519:")))
	s.require(ed25519.Verify(s.issuer, hex.AppendEncode(nil, chain), signature))
	root = straightHex(p.Batch.Root)
	batchLeaf := hasher.HashLeaf(chain)
	batchPath := straightPath(p.Batch.Path)
	s.require(merkleproof.VerifyInclusion(hasher, p.Batch.Index, p.Batch.Size, batchLeaf, batchPath, root) == nil)
	return root
}

func (s *straight) verifyToken(response, root []byte) {
	token := prooftest.Must(timestamp.ParseResponse(response))
	s.require(bytes.Equal(token.HashedMessage, straightSum(root)))
	signed := prooftest.Must(pkcs7.Parse(token.RawToken))
	signed.Certificates = []*x509.Certificate{s.signer}
	s.require(signed.VerifyWithOpts(x509.VerifyOptions{
		Roots: s.roots, CurrentTime: token.Time, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageTimeStamping},
	}) == nil)
}

func (s *straight) verifyEntry(e *straightEntry, root []byte) {
	var body struct {
		Spec struct {
			Signature struct {
				Content   []byte
				PublicKey struct{ Content []byte }
			}
		}
	}
	s.require(json.Unmarshal(e.Body, &body) == nil)
	block, _ := pem.Decode(body.Spec.Signature.PublicKey.Content)
	submitter := prooftest.Must(x509.ParsePKIXPublicKey(block.Bytes)).(*ecdsa.PublicKey)
	s.require(ecdsa.VerifyASN1(submitter, straightSum(hex.AppendEncode(nil, root)), body.Spec.Signature.Content))

	promised := prooftest.Must(jcs.Transform(prooftest.Must(json.Marshal(e.straightSigned))))
	s.require(ecdsa.VerifyASN1(s.log, straightSum(promised), e.Verification.SignedEntryTimestamp))

	in, hasher := e.Verification.InclusionProof, rfc6962.DefaultHasher
	logLeaf := hasher.HashLeaf(e.Body)
	logPath := straightPath(in.Hashes)
	logRoot := straightHex(in.RootHash)
	s.require(merkleproof.VerifyInclusion(hasher, in.LogIndex, in.TreeSize, logLeaf, logPath, logRoot) == nil)
	note, signatureLine, _ := strings.Cut(in.Checkpoint, "\n\n")
	signature := prooftest.Must(base64.StdEncoding.DecodeString(strings.Fields(signatureLine)[2]))
	s.require(ecdsa.VerifyASN1(s.log, straightSum([]byte(note+"\n")), signature[4:]))
}

func straightSum(data []byte) []byte {
	sum := sha256.Sum256(data)
	return sum[:]
}

func straightHex(text string) []byte {
	return prooftest.Must(hex.DecodeString(strings.TrimPrefix(text, "sha256:")))
}

func straightPath(nodes []string) (path [][]byte) {
	for _, node := range nodes {
		path = append(path, straightHex(node))
	}
	return path
}
