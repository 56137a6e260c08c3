package certificate_test

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"log"
	"strings"

	"github.com/proofkit/proofkit/certificate"
)

func Example() {
	ctx := context.Background()
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		log.Fatal(err)
	}
	file, err := certificate.Sign(ctx, certificate.Body{
		RunID: "run-1", Harness: "example-harness 1.4", Model: "example-model",
		Window: "2023-01-01/2023-03-31", Arms: []string{"true_date", "shifted"}, Valid: true,
		ArmDeltas: []certificate.ArmDelta{
			{Arm: "shifted", Baseline: "true_date", Metric: "sharpe", N: 62, Delta: -0.41, Low: -0.7, High: -0.12},
		},
		PositiveControl: certificate.PositiveControl{Name: "planted_leak", Detected: true, Score: 0.93},
	}, certificate.SignOptions{
		Key: key, ServedRows: strings.NewReader("the rows"), Transcript: strings.NewReader("the transcript"),
	})
	if err != nil {
		log.Fatal(err)
	}

	c, report := certificate.Verify(ctx, file, certificate.Options{Transcript: strings.NewReader("the transcript")})
	if err := report.Err(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Verdict, c.Body.ArmDeltas[0].Delta)

	_, report = certificate.Verify(ctx, file, certificate.Options{Transcript: strings.NewReader("another one")})
	fmt.Println(report.Verdict, report.FailureClass)
	// Output:
	// verified -0.41
	// failed transcript
}
