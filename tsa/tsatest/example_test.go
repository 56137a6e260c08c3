package tsatest_test

import (
	"crypto"
	"fmt"
	"log"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/tsa"
	"github.com/proofkit/proofkit/tsa/tsatest"
)

func Example() {
	authority, err := tsatest.New(tsatest.Options{Name: "tsa.example"})
	if err != nil {
		log.Fatal(err)
	}
	sum := digest.Sum([]byte("an old document"))
	token, err := authority.Issue(sum, tsatest.TokenOptions{Time: time.Date(2015, 3, 1, 0, 0, 0, 0, time.UTC)})
	if err != nil {
		log.Fatal(err)
	}
	stamp, err := tsa.Verify(token, crypto.SHA256, sum[:], []tsa.Authority{authority.Trust()})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(stamp.Authority, stamp.Time)
	// Output: tsa.example 2015-03-01 00:00:00 +0000 UTC
}
