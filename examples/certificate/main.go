// Certificate records a small evaluation of a mock model, certifies it with the
// run file as its transcript, checks it as a reader would, and lists it in a
// registry. All of that runs on loopback, so it needs no account and no network.
//
//	go run ./examples/certificate
package main

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"database/sql"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	_ "modernc.org/sqlite" // the driver "sqlite"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/examples/internal/demo"
	"github.com/proofkit/proofkit/quorum/registry"
	"github.com/proofkit/proofkit/signature"
)

// But for the date probe, which is run, these results are made up.
const servedRows = `{"date":"2023-01-03","instrument":"SYN-A","close":100.00}` + "\n"

var results = certificate.Body{
	RunID: "run-2023q1-a", Harness: "example-harness 1.4", Model: "example-model",
	Window: "2023-01-01/2023-03-31", Arms: []string{"true_date", "shifted"}, Valid: true,
	ArmDeltas: []certificate.ArmDelta{
		{Arm: "shifted", Baseline: "true_date", Metric: "sharpe", N: 62, Delta: -0.41, Low: -0.7, High: -0.12},
	},
	PositiveControl: certificate.PositiveControl{Name: "planted_leak", Detected: true, Score: 0.93},
}

func main() {
	ctx := context.Background()
	dir := demo.Must(os.MkdirTemp("", "certificate"))
	defer os.RemoveAll(dir)

	// The lab keeps one key, so that readers can know it.
	_, key, err := ed25519.GenerateKey(nil)
	demo.Check(err)
	evaluated := evaluate(ctx, dir)
	body := results
	body.DateProbe = &evaluated.probe
	file := demo.Must(certificate.Sign(ctx, body, certificate.SignOptions{
		Key: key, ServedRows: strings.NewReader(servedRows), Transcript: bytes.NewReader(evaluated.transcript),
	}))
	fmt.Printf("the model recovered the date in %d of %d trials\n", body.DateProbe.Recovered, body.DateProbe.Trials)

	// A reader trusts the lab's key and the recorder's, and learns that no answer was edited or left out.
	verifier := demo.Must(proofkit.NewVerifier(proofkit.Options{
		Trust: evaluated.recorder, Offline: true,
		Signers: []signature.PublicKey{demo.Must(signature.PublicKeyOf(key))},
	}))
	report, _ := verifier.Verify(ctx, proofkit.Input{Document: file, Transcript: bytes.NewReader(evaluated.transcript)})
	recorded := report.Check(check.NameRecordedRun)
	fmt.Printf("the certificate is %s, and recorded_run is a %s\n", report.Verdict, recorded.Status)

	client, stop := startRegistry(ctx, dir)
	defer stop()
	publish(ctx, client, file)
}

// publish should come before anyone else sees the file: the first sender owns the row.
func publish(ctx context.Context, client *registry.Client, file []byte) {
	row, _, err := client.Submit(ctx, file, registry.Listed)
	demo.Check(err)
	fmt.Printf("the row of %s is %s\n", row.Account, row.Visibility)
	for _, c := range demo.Must(client.Cells(ctx)) {
		fmt.Printf("%s %s: %d of %d listed, %d of %d keys, quorum %t\n",
			c.Window, c.Arms, c.Listed, c.Needs.Listed, c.Fingerprints, c.Needs.Fingerprints, c.Quorum)
	}
}

// startRegistry is the operator's side.
func startRegistry(ctx context.Context, dir string) (client *registry.Client, stop func()) {
	keysFile := filepath.Join(dir, "keys.json")
	apiKey, _, err := registry.AddKey(keysFile, "example-lab", true)
	demo.Check(err)
	db := demo.Must(sql.Open("sqlite", filepath.Join(dir, "registry.db")))
	handler := registry.NewHandler(demo.Must(registry.OpenStore(ctx, db)), demo.Must(registry.OpenKeyFile(keysFile)), nil)
	server := httptest.NewServer(handler)
	return &registry.Client{URL: server.URL, APIKey: apiKey}, func() {
		server.Close()
		db.Close()
	}
}
