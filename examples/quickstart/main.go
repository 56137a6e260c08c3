// Quickstart issues a proof, verifies it, then edits it and shows which check
// catches that. It then records a run of calls, takes one out, and shows what
// catches that. It needs no network and leaves no file behind.
package main

import (
	"archive/zip"
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	_ "modernc.org/sqlite" // the driver "sqlite"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/examples/internal/demo"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/issuetest"
	"github.com/proofkit/proofkit/run"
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

	hideACall(ctx, issuer, verifier)
}

// hideACall shows what a run adds: each proof that is left is genuine, but they are no longer all.
func hideACall(ctx context.Context, issuer *issue.Issuer, verifier *proofkit.Verifier) {
	dir := demo.Must(os.MkdirTemp("", "quickstart"))
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "run.zip")

	payments := demo.Must(issuer.BeginRun(ctx, "payments"))
	for _, amount := range []int{20, 9000, 35} {
		demo.Must(issuer.Seal(payments.Context(ctx), issue.Exchange{Facts: proof.Facts{
			Seller:       "pay.example.com",
			RequestData:  fmt.Appendf(nil, `{"amount":%d}`, amount),
			ResponseData: []byte(`{"paid":true}`),
		}}))
	}
	demo.Check(payments.End(ctx))
	demo.Check(payments.WriteFile(ctx, file))
	report, _ := verifier.Verify(ctx, proofkit.Input{RunFile: run.FromPath(file)})
	fmt.Printf("A run of %d calls: %s\n", report.Runs[0].Steps, report.Verdict)

	archive := demo.Must(zip.OpenReader(file))
	defer archive.Close()
	unzipped := filepath.Join(dir, "run")
	demo.Check(os.CopyFS(unzipped, archive))
	stepsFile := filepath.Join(unzipped, payments.ID(), "steps.jsonl")
	steps := bytes.SplitAfter(demo.Must(os.ReadFile(stepsFile)), []byte("\n"))
	demo.Check(os.WriteFile(stepsFile, slices.Concat(steps[0], steps[2]), 0o600))
	report, _ = verifier.Verify(ctx, proofkit.Input{RunFile: run.FromPath(unzipped)})
	fmt.Println("With the payment of 9000 taken out:", report.Verdict)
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
