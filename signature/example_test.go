package signature_test

import (
	"crypto/ed25519"
	"fmt"
	"log"
	"time"

	"github.com/proofkit/proofkit/signature"
)

func Example() {
	history, err := signature.ParseHistory([]byte(`{"keys": [
		{"kid": "key-1", "public": "ed25519:O2onvM62pC1io6jQKm8Nc2UyFXcd4kOmOsBIoYtZ2ik", "retired_at": "2026-06-30"}
	]}`))
	if err != nil {
		log.Fatal(err)
	}
	key := history.Keys[0]
	verifier, err := key.Public.Verifier()
	if err != nil {
		log.Fatal(err)
	}

	private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)) // a real seed is random
	sig, err := signature.Sign(private, []byte("a message"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(verifier.Verify([]byte("a message"), sig), verifier.Verify([]byte("another"), sig))
	fmt.Println(key.ID, "is valid", key.Window)
	fmt.Println(key.Contains(time.Date(2026, 7, 1, 0, 0, 0, 0, time.UTC)))
	// Output:
	// true false
	// key-1 is valid until 2026-06-30T23:59:59Z
	// false
}
