// Certificate goes from a harness's results to a listed row. It starts a
// registry of its own on loopback, so it needs no account and no network.
//
//	go run ./examples/certificate
package main

import (
	"context"
	"crypto/ed25519"
	"database/sql"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	_ "modernc.org/sqlite"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/quorum/registry"
)

// What a harness has at the end of a run. These results are made up.
const (
	servedRows = `{"date":"2023-01-03","instrument":"SYN-A","close":100.00}` + "\n"
	transcript = "step 1: buy SYN-A\n"
)

var results = certificate.Body{
	RunID: "run-2023q1-a", Harness: "example-harness 1.4", Model: "example-model",
	Window: "2023-01-01/2023-03-31", Arms: []string{"true_date", "shifted"}, Valid: true,
	ArmDeltas: []certificate.ArmDelta{
		{Arm: "shifted", Baseline: "true_date", Metric: "sharpe", N: 62, Delta: -0.41, Low: -0.7, High: -0.12},
	},
	PositiveControl: certificate.PositiveControl{Name: "planted_leak", Detected: true, Score: 0.93},
	DateProbe:       &certificate.DateProbe{Trials: 20, Recovered: 1},
}

func main() {
	if err := withRegistry(context.Background(), publish); err != nil {
		log.Fatal(err)
	}
}

// publish is the lab's side.
func publish(ctx context.Context, client *registry.Client) error {
	_, key, err := ed25519.GenerateKey(nil) // a lab keeps one key, so that readers can know it
	if err != nil {
		return err
	}
	file, err := certificate.Sign(ctx, results, certificate.SignOptions{
		Key: key, ServedRows: strings.NewReader(servedRows), Transcript: strings.NewReader(transcript),
	})
	if err != nil {
		return err
	}
	// Submit before anyone else sees the file: the first sender owns the row.
	row, _, err := client.Submit(ctx, file, registry.Listed)
	if err != nil {
		return err
	}
	fmt.Printf("the row of %s is %s\n", row.Account, row.Visibility)

	cells, err := client.Cells(ctx)
	for _, c := range cells {
		fmt.Printf("%s %s: %d of %d listed, %d of %d keys, quorum %t\n",
			c.Window, c.Arms, c.Listed, c.Needs.Listed, c.Fingerprints, c.Needs.Fingerprints, c.Quorum)
	}
	return err
}

// withRegistry is the operator's side.
func withRegistry(ctx context.Context, use func(context.Context, *registry.Client) error) error {
	dir, err := os.MkdirTemp("", "registry")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	keysFile := filepath.Join(dir, "keys.json")
	apiKey, _, err := registry.AddKey(keysFile, "example-lab", true)
	if err != nil {
		return err
	}
	keys, err := registry.OpenKeyFile(keysFile)
	if err != nil {
		return err
	}
	db, err := sql.Open("sqlite", filepath.Join(dir, "registry.db"))
	if err != nil {
		return err
	}
	defer db.Close()
	store, err := registry.OpenStore(ctx, db)
	if err != nil {
		return err
	}
	server := httptest.NewServer(registry.NewHandler(store, keys, nil))
	defer server.Close()
	return use(ctx, &registry.Client{URL: server.URL, APIKey: apiKey})
}
