package vectors_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/vectors"
)

func Example() {
	manifest, err := os.ReadFile("suite/proofs.json")
	if err != nil {
		log.Fatal(err)
	}
	credulous := func(context.Context, vectors.Case) (vectors.Answer, error) {
		return vectors.Answer{Verdict: check.VerdictVerified}, nil
	}
	for _, verifier := range []vectors.Verifier{vectors.Proofkit, credulous} {
		outcomes, err := vectors.Run(context.Background(), manifest, os.DirFS("suite"), verifier)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println("passed:", vectors.Passed(outcomes))
		for _, outcome := range outcomes {
			if outcome.Name == "token-time-edited" {
				fmt.Println(outcome.Name, outcome.Faults)
			}
		}
	}
	// Output:
	// passed: true
	// token-time-edited []
	// passed: false
	// token-time-edited [the verdict is verified, want failed]
}
