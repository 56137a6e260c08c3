package rekortest_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"fmt"
	"log"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/rekor/rekortest"
)

// Add makes an entry of any date, with no server.
func Example() {
	testLog, err := rekortest.New(rekortest.Options{})
	if err != nil {
		log.Fatal(err)
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		log.Fatal(err)
	}
	sum := digest.Sum([]byte("the report"))
	proposal, err := rekor.Sign(key, sum)
	if err != nil {
		log.Fatal(err)
	}
	entry, err := testLog.Add(proposal, time.Date(2024, 2, 29, 12, 0, 0, 0, time.UTC))
	if err != nil {
		log.Fatal(err)
	}
	record, err := rekor.Verify(entry.JSON, crypto.SHA256, sum[:], []rekor.Log{testLog.Trust()})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(record.Time)
	// Output: 2024-02-29 12:00:00 +0000 UTC
}
