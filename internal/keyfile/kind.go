package keyfile

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/youmark/pkcs8"
)

// A Kind is a type of private key.
type Kind string

// The two kinds that an issuer has.
const (
	Ed25519 Kind = "Ed25519"
	P256    Kind = "ECDSA P-256"
)

// KindOf returns the kind of a public key, or "" if it is neither.
func KindOf(key crypto.PublicKey) Kind {
	switch key := key.(type) {
	case ed25519.PublicKey:
		return Ed25519
	case *ecdsa.PublicKey:
		if key.Curve == elliptic.P256() {
			return P256
		}
	}
	return ""
}

// Generate returns the text of a new key file: PKCS #8 in PEM, then the public
// key. A private key with a changed byte is still a valid key, so only the
// public one lets [Kind.Parse] detect the change.
func (kind Kind) Generate() ([]byte, error) { return kind.generate("") }

// generate encrypts the key unless the password is empty.
func (kind Kind) generate(password string) ([]byte, error) {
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
	private, err := marshalPrivate(key, password)
	if err != nil {
		return nil, err
	}
	public, err := cryptoutils.MarshalPublicKeyToPEM(key.Public())
	return append(private, public...), err
}

// marshalPrivate encrypts in a way that OpenSSL reads, with the work factor that OWASP recommends for PBKDF2.
func marshalPrivate(key crypto.Signer, password string) ([]byte, error) {
	if password == "" {
		return cryptoutils.MarshalPrivateKeyToPEM(key)
	}
	der, err := pkcs8.MarshalPrivateKey(key, []byte(password), &pkcs8.Opts{
		Cipher:  pkcs8.AES256CBC,
		KDFOpts: pkcs8.PBKDF2Opts{SaltSize: 16, IterationCount: 600_000, HMACHash: crypto.SHA256},
	})
	return cryptoutils.PEMEncode("ENCRYPTED PRIVATE KEY", der), err
}
