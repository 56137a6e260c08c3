package anchor_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"fmt"
	"log"
	"net/http/httptest"
	"time"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/rekor/rekortest"
	"github.com/proofkit/proofkit/trust"
	"github.com/proofkit/proofkit/tsa"
	"github.com/proofkit/proofkit/tsa/tsatest"
)

// Three hashes share one timestamp and one log entry.
func Example() {
	// These two stand in for the public services.
	authority, ledger := must(tsatest.New(tsatest.Options{})), must(rekortest.New(rekortest.Options{}))
	authorityServer, ledgerServer := httptest.NewServer(authority), httptest.NewServer(ledger)
	defer authorityServer.Close()
	defer ledgerServer.Close()
	trusted := trust.Trust{Authorities: []tsa.Authority{authority.Trust()}, Logs: []rekor.Log{ledger.Trust()}}

	hashes := []digest.Hash{digest.Sum([]byte("a")), digest.Sum([]byte("b")), digest.Sum([]byte("c"))}
	batch := anchor.NewBatch("batch_1", hashes)

	client := anchor.Client{
		Timestamps: &tsa.Client{URLs: []string{authorityServer.URL}, Authorities: trusted.Authorities},
		Log:        &rekor.Client{URL: ledgerServer.URL, Logs: trusted.Logs},
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute) // the client retries until then
	defer cancel()
	witnesses := must(client.Witness(ctx, batch.Root(), must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))))

	// Whoever holds one hash, its inclusion and the witnesses can check them offline.
	inclusion := batch.Inclusion(1)
	fmt.Println("in the batch:", inclusion.Check(hashes[1]).Status)
	verifier := anchor.NewVerifier(trusted, true, nil)
	found := must(verifier.Verify(ctx, digest.Hash(*inclusion.Root), witnesses, anchor.AnySubmitter))
	fmt.Println("timestamp:", found.Timestamp.Status)
	fmt.Println("log entry:", found.Log.Status)
	// Output:
	// in the batch: pass
	// timestamp: pass
	// log entry: pass
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
