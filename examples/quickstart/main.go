// Quickstart issues a proof, verifies it, then edits it and shows which check
// catches that. It needs no network and writes no file.
package main

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"

	_ "modernc.org/sqlite" // the driver "sqlite"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/examples/internal/demo"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/issuetest"
)

func main() {
	ctx := context.Background()
	// A real issuer has a file for its store, and issue.Options{DB: db, KeyDir: "keys"}.
	db := demo.Must(sql.Open("sqlite", ":memory:"))
	issuer := demo.Must(issue.New(ctx, issuetest.Options(db)))
	defer issuer.Close(ctx)
	verifier := demo.Must(proofkit.NewVerifier(proofkit.Options{
		Trust: demo.Must(issuer.Trust(ctx)), Offline: true, MinWitnesses: 2,
	}))

	sealed := demo.Must(issuer.Seal(ctx, issue.Exchange{
		Request:  map[string]string{"pair": "EUR/USD"},
		Response: map[string]string{"rate": "1.0842"},
		Facts:    proof.Facts{Seller: "rates.example.com"},
	}))
	report, _ := verifier.Verify(ctx, proofkit.Input{Document: demo.Must(sealed.MarshalJSON())})
	fmt.Println("Just sealed:", report.Verdict)

	// A batch closes by itself at 100 proofs or after 10 minutes.
	demo.Check(issuer.Flush(ctx))
	document := demo.Must(demo.Must(issuer.Wait(ctx, sealed.ID())).MarshalJSON())
	report, _ = verifier.Verify(ctx, proofkit.Input{Document: document, Response: []byte(`{"rate": "1.0842"}`)})
	fmt.Println("With its two witnesses:", report.Verdict)
	printChecks(report, check.StatusPass)

	edited := bytes.ReplaceAll(document, []byte("rates.example.com"), []byte("other.example.com"))
	report, _ = verifier.Verify(ctx, proofkit.Input{Document: edited})
	fmt.Println("With another seller written into it:", report.Verdict)
	printChecks(report, check.StatusFail)

	report, _ = verifier.Verify(ctx, proofkit.Input{Document: document, Response: []byte(`{"rate": "1.1842"}`)})
	fmt.Println("Beside a response with another rate:", report.Verdict)
	printChecks(report, check.StatusFail)
}

func printChecks(report *check.Report, status check.Status) {
	for _, result := range report.Checks {
		switch {
		case result.Status != status:
		case result.Reason == "":
			fmt.Printf("  %s %s\n", status, result.Name)
		default:
			fmt.Printf("  %s %s: %s\n", status, result.Name, result.Reason)
		}
	}
}
