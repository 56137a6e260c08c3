package rekor

import (
	"crypto"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/rekor/internal/wire"
)

// Sign returns a proposal for [Client.Submit]: a hashedrekord of sum. The key
// must be one that Rekor takes with SHA-256: ECDSA P-256, or RSA of 2048, 3072
// or 4096 bits.
//
// Sign once, store the bytes and retry with them. ECDSA signatures are random,
// so signing again would make a second entry.
func Sign(signer crypto.Signer, sum digest.Hash) (proposal []byte, err error) {
	if signer == nil {
		return nil, errors.New("there is no key to sign the log entry with")
	}
	key := signer.Public()
	if !wire.Admitted(key, crypto.SHA256) {
		return nil, errors.New("a log entry needs an ECDSA P-256 key, or an RSA key of 2048, 3072 or 4096 bits")
	}
	rekord := wire.Rekord{Hash: crypto.SHA256, Sum: sum[:]}
	if rekord.KeyPEM, err = cryptoutils.MarshalPublicKeyToPEM(key); err != nil {
		return nil, fmt.Errorf("encoding the key of the log entry: %w", err)
	}
	if rekord.Signature, err = signer.Sign(rand.Reader, sum[:], crypto.SHA256); err != nil {
		return nil, fmt.Errorf("signing the log entry: %w", err)
	}
	// A stored proposal with a bad signature would be refused on every retry.
	if _, err := rekord.Signer(); err != nil {
		return nil, fmt.Errorf("signing the log entry: %w", err)
	}
	return rekord.Body()
}
