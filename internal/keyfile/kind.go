package keyfile

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
)

// A Kind is a type of private key.
type Kind string

// The two kinds that an issuer has.
const (
	Ed25519 Kind = "Ed25519"
	P256    Kind = "ECDSA P-256"
)

func kindOf(key crypto.PrivateKey) Kind {
	switch key := key.(type) {
	case ed25519.PrivateKey:
		return Ed25519
	case *ecdsa.PrivateKey:
		if key.Curve == elliptic.P256() {
			return P256
		}
	}
	return ""
}

// Generate returns the text of a new key file: PKCS #8 in PEM, then the public
// key. A private key with a changed byte is still a valid key, so only the
// public one lets [Kind.Parse] detect the change.
func (kind Kind) Generate() ([]byte, error) {
	var key crypto.Signer
	var err error
	if kind == Ed25519 {
		_, key, err = ed25519.GenerateKey(nil)
	} else {
		key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	}
	if err != nil {
		return nil, err
	}
	private, err := cryptoutils.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return nil, err
	}
	public, err := cryptoutils.MarshalPublicKeyToPEM(key.Public())
	return append(private, public...), err
}
