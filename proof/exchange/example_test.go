package exchange_test

import (
	"fmt"
	"log"

	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/proof/exchange"
)

func Example() {
	// Record a response. A proof takes data and its hash, and never the body.
	bodyHash, err := canon.Sum([]byte(`{"symbol":"ACME","price":41.5}`))
	if err != nil {
		log.Fatal(err)
	}
	data, err := canon.Marshal(exchange.Response{
		Type:       exchange.Type,
		Salt:       exchange.NewSalt(),
		Status:     200,
		BodyDigest: exchange.BodyDigest{JSON: &bodyHash},
	})
	if err != nil {
		log.Fatal(err)
	}
	responseHash := digest.Sum(data)

	// Later, compare what somebody saved. Layout and order do not matter.
	for _, saved := range []string{`{ "price": 41.5, "symbol": "ACME" }`, `{ "price": 14.5, "symbol": "ACME" }`} {
		fmt.Println(exchange.NewBody([]byte(saved)).MatchResponse(responseHash, data))
	}
	// Output:
	// <nil>
	// its JSON content differs
}
