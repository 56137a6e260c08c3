package proofkit_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/trust"
)

func ExampleVerify() {
	// What was saved here is the issuer's refusal, in place of a proof.
	saved := []byte(`{"error": {"code": "not_found", "message": "Proof not found", "status": 404}}`)

	report, err := proofkit.Verify(context.Background(), saved)
	switch {
	case err == nil:
		fmt.Println("verified, and witnessed at", report.WitnessedAt)
	case errors.Is(err, check.ErrFailed):
		fmt.Println("false:", report.Detail)
	case errors.Is(err, check.ErrMalformed):
		fmt.Println("unreadable:", report.Detail)
	default:
		fmt.Println("try again later:", report.Detail)
	}
	// Output: unreadable: this is an API's error, not a proof: "Proof not found"
}

// With a disclosure from its owner, a public proof shows which response it is about.
func ExampleVerifier() {
	trusted, err := trust.Parse(mustRead("testdata/trust.json"))
	if err != nil {
		log.Fatal(err)
	}
	verifier, err := proofkit.NewVerifier(proofkit.Options{Trust: trusted, Offline: true, MinWitnesses: 2})
	if err != nil {
		log.Fatal(err)
	}

	for _, response := range []string{`{"venue": "Zürich", "price": 41.5}`, `{"venue": "Zürich", "price": 14.5}`} {
		report, err := verifier.Verify(context.Background(), proofkit.Input{
			Document:   mustRead("testdata/public.json"),
			Disclosure: mustRead("testdata/disclosure.json"),
			Response:   []byte(response),
		})
		if err != nil {
			fmt.Println(report.Verdict, report.Reason)
			continue
		}
		seller, _ := report.Proven.Text("seller")
		fmt.Println(seller, "gave this answer by", report.WitnessedAt)
	}
	// Output:
	// api.example.com gave this answer by 2026-11-02 09:04:00 +0000 UTC
	// failed body_mismatch
}

func ExampleVerifier_Audit() {
	trusted, err := trust.Parse(mustRead("testdata/trust.json"))
	if err != nil {
		log.Fatal(err)
	}
	verifier, err := proofkit.NewVerifier(proofkit.Options{Trust: trusted, Offline: true})
	if err != nil {
		log.Fatal(err)
	}

	for report, err := range verifier.Audit(context.Background(), proofkit.ReadPath("testdata/proofs.jsonl")) {
		if err != nil { // the context ended
			log.Fatal(err)
		}
		name := filepath.Base(report.Source)
		fmt.Printf("%s %s reason=%s duplicate=%v\n", name, report.Verdict, report.Reason, report.Duplicate)
	}
	// Output:
	// proofs.jsonl:1 verified reason= duplicate=false
	// proofs.jsonl:2 failed reason=copy_mismatch duplicate=false
	// proofs.jsonl:3 waiting reason=batch_pending duplicate=false
	// proofs.jsonl:4 verified reason= duplicate=true
}

func mustRead(path string) []byte {
	data, err := os.ReadFile(path)
	if err != nil {
		log.Fatal(err)
	}
	return data
}
