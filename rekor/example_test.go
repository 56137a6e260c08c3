package rekor_test

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/rekor/rekortest"
)

func Example() {
	testLog, err := rekortest.New(rekortest.Options{})
	if err != nil {
		log.Fatal(err)
	}
	server := httptest.NewServer(testLog)
	trusted := []rekor.Log{testLog.Trust()}

	// The owner of a report logs its digest.
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		log.Fatal(err)
	}
	sum := digest.Sum([]byte("the report"))
	proposal, err := rekor.Sign(key, sum)
	if err != nil {
		log.Fatal(err)
	}
	client := rekor.Client{URL: server.URL, Logs: trusted}
	entry, _, err := client.Submit(context.Background(), proposal)
	if err != nil {
		log.Fatal(err)
	}
	server.Close()

	// Anyone who has the entry can check it, even with the log gone.
	record, err := rekor.Verify(entry.JSON, crypto.SHA256, sum[:], trusted)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("logged by the owner:", key.PublicKey.Equal(record.Submitter))

	edited := digest.Sum([]byte("the report, edited"))
	_, err = rekor.Verify(entry.JSON, crypto.SHA256, edited[:], trusted)
	fmt.Println("an edit is noticed:", errors.Is(err, rekor.ErrOtherHash))
	// Output:
	// logged by the owner: true
	// an edit is noticed: true
}
