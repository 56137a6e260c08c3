package trust_test

import (
	"fmt"
	"log"

	"github.com/proofkit/proofkit/trust"
)

// A counterparty's keys are added to the built-in trust, and cannot touch the witnesses.
func Example() {
	keys := []byte(`{"pubkey": "ed25519:O2onvM62pC1io6jQKm8Nc2UyFXcd4kOmOsBIoYtZ2ik"}`)
	issuer, err := trust.ParseIssuer("seller.example", keys)
	if err != nil {
		log.Fatal(err)
	}
	t := trust.Trust{}.WithIssuer(issuer).Effective()
	for _, issuer := range t.Issuers {
		fmt.Println("issuer:", issuer.Name)
	}
	for _, authority := range t.Authorities {
		fmt.Println("authority:", authority.Name)
	}
	// Output:
	// issuer: arkforge.tech
	// issuer: seller.example
	// authority: freetsa.org
	// authority: digicert.com
	// authority: sectigo.com
}

func ExampleParse() {
	t, err := trust.Parse([]byte(`{"logs": []}`))
	if err != nil {
		log.Fatal(err)
	}
	t = t.Effective()
	fmt.Println(len(t.Logs), "logs,", len(t.Authorities), "authorities")
	// Output: 0 logs, 3 authorities
}
