package proofkit_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/internal/testenv"
	"github.com/proofkit/proofkit/internal/versus"
	"github.com/proofkit/proofkit/trust"
	"github.com/proofkit/proofkit/tsa"
)

const batchSize = 100

var realisticWorld = sync.OnceValue(prooftest.NewRealisticWorld)

func benchVerifier(b *testing.B) *proofkit.Verifier {
	return benchVerifierOf(b, realisticWorld().Trust())
}

func benchVerifierOf(b *testing.B, trusted trust.Trust) *proofkit.Verifier {
	b.Helper()
	v, err := proofkit.NewVerifier(proofkit.Options{Trust: trusted, Offline: true, MinWitnesses: 2})
	if err != nil {
		b.Fatal(err)
	}
	return v
}

func benchVerify(b *testing.B, v *proofkit.Verifier, document []byte) {
	if _, err := v.Verify(b.Context(), proofkit.Input{Document: document}); err != nil {
		b.Fatal(err)
	}
}

func benchBatches(n int) (proofs [][]byte) {
	for range n {
		proofs = append(proofs, realisticWorld().PublicBatch(batchSize)...)
	}
	return proofs
}

func shuffle(proofs [][]byte) (shuffled [][]byte) {
	for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(len(proofs)) {
		shuffled = append(shuffled, proofs[i])
	}
	return shuffled
}

// The goal for a public proof is at most 0.8 times the standard library's check of its signature.
func BenchmarkVerifyKnownBatch(b *testing.B) {
	w := realisticWorld()
	many := func(version string) (proofs [][]byte) {
		for range 10 {
			proofs = append(proofs, w.Proof(version).JSON())
		}
		return proofs
	}
	var indented [][]byte
	for _, text := range benchBatches(1) {
		indented = append(indented, prooftest.Must(json.MarshalIndent(json.RawMessage(text), "", "  ")))
	}
	shapes := []struct {
		name   string
		proofs [][]byte
	}{
		{"public", benchBatches(1)}, {"indented", indented}, {"interleaved", shuffle(benchBatches(10))},
		{"owner", many("3.1")}, {"owner-2.0", many("2.0")}, {"owner-2.1", many("2.1")},
	}
	for _, shape := range shapes {
		b.Run(shape.name, func(b *testing.B) {
			v, proofs := benchVerifier(b), shape.proofs
			versus.Run(b, "ed25519", versus.Ed25519(len(proofs)), len(proofs), func() {
				for _, text := range proofs {
					benchVerify(b, v, text)
				}
			})
		})
	}
}

// BenchmarkVerifyRealProof verifies a proof as ArkForge served it, with a token and no log entry inside.
func BenchmarkVerifyRealProof(b *testing.B) {
	text := testenv.ReadShared(b, "data/arkforge/proof_proveit_gel.json")
	v := prooftest.Must(proofkit.NewVerifier(proofkit.Options{Offline: true}))
	versus.Run(b, "ed25519", versus.Ed25519(batchSize), batchSize, func() {
		for range batchSize {
			benchVerify(b, v, text)
		}
	})
}

// The goal is to be no slower than the straight composition.
func BenchmarkVerifyNewBatch(b *testing.B) {
	var proofs [][]byte
	for range 20 {
		proofs = append(proofs, realisticWorld().PublicBatch(batchSize)[batchSize/2])
	}
	straight := newStraight(b, realisticWorld())
	// The built-in trust pins each authority's signer, which skips the check of its certificate.
	chained, pinned := realisticWorld().Trust(), realisticWorld().Trust()
	signer := pinned.Authorities[0].Certificates[0]
	signers := []tsa.Signer{{Serial: signer.SerialNumber, Key: signer.PublicKey}}
	pinned.Authorities = []tsa.Authority{{Name: "pinned", Signers: signers}}
	run := func(trusted trust.Trust) func(*testing.B) {
		return func(b *testing.B) {
			versus.Run(b, "straight", func() { straight.verifyAll(proofs) }, len(proofs), func() {
				v := benchVerifierOf(b, trusted)
				for _, text := range proofs {
					benchVerify(b, v, text)
				}
			})
		}
	}
	b.Run("pinned-signer", run(pinned))
	b.Run("chained-signer", run(chained))
}

func benchAudit(b *testing.B, cores int, lines []byte) func() {
	return func() {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
		for report, err := range benchVerifier(b).Audit(b.Context(), proofkit.ReadStream("bench", bytes.NewReader(lines))) {
			if err != nil || report.Verdict != check.VerdictVerified {
				b.Fatal(err, report)
			}
		}
	}
}

// The goal is a ratio of at most 1/14 to the straight composition on one core,
// and of at most 1/1.7 of that on two.
func BenchmarkAudit(b *testing.B) {
	proofs := benchBatches(30)
	lines := bytes.Join(proofs, []byte("\n"))
	b.Run("one-core", func(b *testing.B) {
		// The straight composition has no cache, so a sample costs what the rest would.
		straight, sample := newStraight(b, realisticWorld()), proofs[:batchSize]
		versus.RunScaled(b, "straight", func() { straight.verifyAll(sample) }, len(sample),
			benchAudit(b, 1, lines), len(proofs))
	})
	b.Run("two-cores", func(b *testing.B) {
		versus.Run(b, "one-core", benchAudit(b, 1, lines), len(proofs), benchAudit(b, 2, lines))
	})
	b.Run("shuffled", func(b *testing.B) {
		shuffled := bytes.Join(shuffle(proofs), []byte("\n"))
		versus.Run(b, "in-order", benchAudit(b, 2, lines), len(proofs), benchAudit(b, 2, shuffled))
	})
}

func BenchmarkEnvelope(b *testing.B) {
	for _, size := range []int{3 << 20, 30 << 20} {
		b.Run(fmt.Sprintf("%dMiB", size>>20), func(b *testing.B) {
			row := []byte(`{"id":1234567,"price":41.25,"note":"café \"quoted\"\n","tags":["a","b"],"open":true},`)
			body := slices.Concat([]byte("["), bytes.Repeat(row, size/len(row)), []byte("0]"))
			fields := prooftest.Fields().With("response_hash", prooftest.HashJSON(string(body)))
			proof := realisticWorld().ProofOf("3.1", fields)
			envelope := fmt.Appendf(nil, `{"proof":%s,"service_response":{"status_code":200,"body":%s}}`, proof.JSON(), body)
			v := benchVerifier(b)
			b.SetBytes(int64(len(envelope)))
			for b.Loop() {
				benchVerify(b, v, envelope)
			}
		})
	}
}
