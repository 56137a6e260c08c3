package issue_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"

	_ "modernc.org/sqlite"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/proof"
	documents "github.com/proofkit/proofkit/proof/exchange"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/issuetest"
)

// A real service opens a file, gives issue.Options{DB: db, KeyDir: "keys"} to
// get the public witnesses, and handles each error.
func Example() {
	ctx := context.Background()
	db, _ := sql.Open("sqlite", ":memory:")
	defer db.Close()
	issuer, _ := issue.New(ctx, issuetest.Options(db))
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

// A recorder stores an intent before it makes a call. If it dies during the
// call, the next issuer on the store records that as interrupted.
func ExampleIssuer_Begin() {
	ctx := context.Background()
	db, _ := sql.Open("sqlite", ":memory:")
	defer db.Close()
	issuer, _ := issue.New(ctx, issuetest.Options(db))
	defer issuer.Close(ctx)

	request := documents.Request{Salt: documents.NewSalt(), Method: "POST", Target: "https://api.example.com/charge"}
	intent, err := issuer.Begin(ctx, issue.Call{Request: request, Seller: "api.example.com"})
	if err != nil {
		return // and make no call
	}
	// Here the call is made, and times out.
	response := documents.Response{Salt: documents.NewSalt(), Unanswered: documents.NoResponse}
	sealed, _ := intent.Seal(ctx, issue.Outcome{Request: request, Response: response})
	fmt.Println(sealed.ID() == intent.ID())
	// Output: true
}
