package tsa_test

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"log"
	"net/http/httptest"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/tsa"
	"github.com/proofkit/proofkit/tsa/tsatest"
)

func Example() {
	// A local authority stands in for those of tsa.DefaultURLs.
	authority, err := tsatest.New(tsatest.Options{Now: func() time.Time { return time.Unix(1790000000, 0) }})
	if err != nil {
		log.Fatal(err)
	}
	server := httptest.NewServer(authority)
	trusted := []tsa.Authority{authority.Trust()}

	sum := digest.Sum([]byte("the contract"))
	client := &tsa.Client{URLs: []string{server.URL}, Authorities: trusted}
	token, _, err := client.Stamp(context.Background(), sum)
	server.Close()
	if err != nil {
		log.Fatal(err)
	}

	// Later, and offline:
	stamp, err := tsa.Verify(token, crypto.SHA256, sum[:], trusted)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(stamp.Authority, stamp.Time)

	other := digest.Sum([]byte("another contract"))
	_, err = tsa.Verify(token, crypto.SHA256, other[:], trusted)
	fmt.Println(errors.Is(err, tsa.ErrOtherHash))
	// Output:
	// tsa.test 2026-09-21 14:13:20 +0000 UTC
	// true
}
