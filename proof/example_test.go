package proof_test

import (
	"crypto/ed25519"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/proof"
)

// An owner hands over the public view, and opens the transaction id to one party only.
func Example() {
	data, err := os.ReadFile("testdata/owner.json")
	if err != nil {
		log.Fatal(err)
	}
	owner, err := proof.Parse(data)
	if err != nil {
		log.Fatal(err)
	}

	public, err := owner.Public()
	if err != nil {
		log.Fatal(err)
	}
	view, err := public.MarshalJSON()
	if err != nil {
		log.Fatal(err)
	}
	disclosure, err := owner.Disclose("transaction_id")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("the public view shows it:", strings.Contains(string(view), "txn_1"))
	fmt.Println("the disclosure file shows it:", strings.Contains(string(disclosure), "txn_1"))
	// Output:
	// the public view shows it: false
	// the disclosure file shows it: true
}

func ExampleSeal() {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		log.Fatal(err)
	}
	sealed, err := proof.Seal("prf_20261102_090000_5eed01", proof.Facts{
		RequestHash:  digest.Sum([]byte(`{"symbol":"ACME"}`)), // of canonical JSON
		ResponseHash: digest.Sum([]byte(`{"price":41.5}`)),
		Time:         time.Now(),
		Seller:       "api.example.com",
	}, key, "key-1")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(sealed.ID(), "waits for its batch:", sealed.Pending())
	// Output: prf_20261102_090000_5eed01 waits for its batch: true
}
