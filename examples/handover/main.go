// Handover gives one proof to a counterparty who holds only the issuer's public
// keys. The proof opens the seller, and keeps the request, the response and the
// transaction closed.
package main

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"

	_ "modernc.org/sqlite" // the driver "sqlite"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/examples/internal/demo"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/issuetest"
	"github.com/proofkit/proofkit/trust"
)

func main() {
	ctx := context.Background()
	// A real issuer has a file for its store, and issue.Options{DB: db, KeyDir: "keys"}.
	db := demo.Must(sql.Open("sqlite", ":memory:"))
	opts := issuetest.Options(db)
	issuer := demo.Must(issue.New(ctx, opts))
	sealed := demo.Must(issuer.Seal(ctx, issue.Exchange{
		Request:  map[string]string{"order": "40 pallets"},
		Response: map[string]string{"price": "18400 EUR"},
		Facts:    proof.Facts{Seller: "supplier.example.com", TransactionID: "order-1042"},
	}))
	demo.Check(issuer.Flush(ctx))
	owned := demo.Must(issuer.Wait(ctx, sealed.ID()))

	// The owner's view opens every field, so it stays here.
	document := demo.Must(demo.Must(owned.Public("seller")).MarshalJSON())
	keys := demo.Must(demo.Must(issuer.History(ctx)).PubkeyDocument()) // as /v1/pubkey serves them
	demo.Check(issuer.Close(ctx))                                      // the counterparty needs no server

	counterparty(ctx, opts.Trust, keys, document)
}

// counterparty has its own trust in witnesses: in real use trust.Trust{}, the
// built-in one. From the other side it accepts only the issuer's keys.
func counterparty(ctx context.Context, own trust.Trust, keys, document []byte) {
	verifier := demo.Must(proofkit.NewVerifier(proofkit.Options{
		Trust:   own.WithIssuer(demo.Must(trust.ParseIssuer("the buyer", keys))),
		Offline: true, MinWitnesses: 2,
	}))
	report := demo.Must(verifier.Verify(ctx, proofkit.Input{Document: document}))
	fmt.Printf("The proof is %s, and its issuer is %s.\n", report.Verdict, report.Issuer)
	for _, field := range []string{"seller", "transaction_id", "request_hash", "response_hash"} {
		if value, proven := report.Proven.Text(field); proven {
			fmt.Printf("  %s: proven to be %s\n", field, value)
		} else {
			fmt.Printf("  %s: not opened\n", field)
		}
	}
	fmt.Println("The order number is in the document:", bytes.Contains(document, []byte("order-1042")))
}
