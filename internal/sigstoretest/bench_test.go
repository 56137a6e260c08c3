package sigstoretest

import (
	"testing"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/proofkit/proofkit"
	pt "github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/internal/versus"
)

// Both verifiers start from bytes, offline, and check a token and an entry of the same two witnesses.
func BenchmarkPeer(b *testing.B) {
	const n = 20
	w := pt.NewRealisticWorld()
	var bundles, firsts [][]byte
	for i := range n {
		bundles = append(bundles, pt.Must(protojson.Marshal(newBundle(w, []byte{byte(i)}))))
		firsts = append(firsts, w.PublicBatch(100)[0])
	}
	p := newPeer(w)
	sigstore := func() {
		for i, text := range bundles {
			if err := p.verify(text, []byte{byte(i)}); err != nil {
				b.Fatal(err)
			}
		}
	}
	newVerifier := func() *proofkit.Verifier {
		return pt.Must(proofkit.NewVerifier(proofkit.Options{Trust: w.Trust(), Offline: true, MinWitnesses: 2}))
	}
	verifyAll := func(v *proofkit.Verifier, proofs [][]byte) {
		for _, text := range proofs {
			pt.Must(v.Verify(b.Context(), proofkit.Input{Document: text}))
		}
	}

	b.Run("sigstore-go", func(b *testing.B) { versus.Run(b, "ed25519", versus.Ed25519(n), n, sigstore) })
	b.Run("new-batch", func(b *testing.B) {
		versus.Run(b, "sigstore-go", sigstore, n, func() { verifyAll(newVerifier(), firsts) })
	})
	b.Run("known-batch", func(b *testing.B) {
		v, batch := newVerifier(), w.PublicBatch(100)
		versus.RunScaled(b, "sigstore-go", sigstore, n, func() { verifyAll(v, batch) }, len(batch))
	})
}
