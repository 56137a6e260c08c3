package issue_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http/httptest"

	_ "modernc.org/sqlite"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/rekor/rekortest"
	"github.com/proofkit/proofkit/trust"
	"github.com/proofkit/proofkit/tsa"
	"github.com/proofkit/proofkit/tsa/tsatest"
)

// A real service opens a file, loads its keys, leaves out the three witness
// options to get the public witnesses, and handles each error.
func Example() {
	ctx := context.Background()
	authority, _ := tsatest.New(tsatest.Options{})
	log, _ := rekortest.New(rekortest.Options{})
	authorityServer, logServer := httptest.NewServer(authority), httptest.NewServer(log)
	defer authorityServer.Close()
	defer logServer.Close()

	db, _ := sql.Open("sqlite", ":memory:")
	defer db.Close()
	_, key, _ := ed25519.GenerateKey(nil)
	rekorKey, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	issuer, _ := issue.New(ctx, issue.Options{
		DB: db, Key: key, RekorKey: rekorKey,

		TSAURLs:  []string{authorityServer.URL},
		RekorURL: logServer.URL,
		Trust:    trust.Trust{Authorities: []tsa.Authority{authority.Trust()}, Logs: []rekor.Log{log.Trust()}},
	})
	defer issuer.Close(ctx)

	sealed, _ := issuer.Seal(ctx, issue.Exchange{
		Request:  map[string]string{"pair": "EUR/USD"},
		Response: json.RawMessage(`{"rate": 1.08}`),
		Facts:    proof.Facts{Seller: "api.example.com"},
	})
	fmt.Println("pending:", sealed.Pending())

	_ = issuer.Flush(ctx)
	owned, _ := issuer.Wait(ctx, sealed.ID())
	public, _ := owned.Public()
	document, _ := public.MarshalJSON()

	trusted, _ := issuer.Trust(ctx)
	verifier, _ := proofkit.NewVerifier(proofkit.Options{Trust: trusted, Offline: true, MinWitnesses: 2})
	report, _ := verifier.Verify(ctx, proofkit.Input{Document: document})
	fmt.Println(report.Verdict)
	// Output:
	// pending: true
	// verified
}
