package registry_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	_ "modernc.org/sqlite"

	"github.com/proofkit/proofkit/quorum/registry"
)

// oneLab is a stand-in for the service's own accounts.
type oneLab struct{}

func (oneLab) Authenticate(r *http.Request) (registry.Caller, error) {
	if r.Header.Get("Authorization") != "Bearer example-key" {
		return registry.Caller{}, registry.ErrUnauthenticated
	}
	return registry.Caller{Account: "lab", KeyID: "k1", Paid: true}, nil
}

func Example() {
	ctx := context.Background()
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		log.Fatal(err)
	}
	store, err := registry.OpenStore(ctx, db)
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle(registry.Prefix, registry.NewHandler(store, oneLab{}, nil))
	server := httptest.NewServer(mux)

	file, err := os.ReadFile("../../certificate/testdata/certificate.json")
	if err != nil {
		log.Fatal(err)
	}
	client := registry.Client{URL: server.URL, APIKey: "example-key"}
	row, created, err := client.Submit(ctx, file, registry.Listed)
	fmt.Println(row.Window, row.Visibility, created, err)

	server.Close()
	db.Close()
	// Output: 2023-01-01/2023-03-31 listed true <nil>
}
