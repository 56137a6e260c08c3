package kms_test

import (
	"context"
	"fmt"

	"github.com/proofkit/proofkit/kms"
)

// A reference needs its provider in the program, or its plug-in on PATH.
func ExampleSigningKey() {
	key, err := kms.SigningKey(context.Background(), "example://proofs", nil)
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(key.Public()) // use it as issue.Options.Key or certificate.SignOptions.Key
	// Output: the KMS key example://proofs cannot be used: its plug-in, the program sigstore-kms-example, is not on PATH
}
