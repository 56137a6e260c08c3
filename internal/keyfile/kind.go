package keyfile

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"

	"github.com/proofkit/proofkit/internal/keytext"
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

// Generate returns the text of a new key file. The public half follows the
// private one, since a private key with a changed byte is just another key.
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
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	public, err := keytext.PublicKey{Key: key.Public()}.MarshalText()
	return append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), public...), err
}

// Parse reads the text of a key file, which must hold this kind of key.
func (kind Kind) Parse(text []byte) (crypto.Signer, error) {
	block, rest := pem.Decode(text)
	if block == nil || block.Type != "PRIVATE KEY" {
		return nil, errors.New("it is damaged, or is not an unencrypted PKCS #8 PRIVATE KEY in PEM")
	}
	parsed, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	if err != nil {
		return nil, errors.New("it is damaged: its PEM block holds no private key")
	}
	if kindOf(parsed) != kind {
		return nil, fmt.Errorf("it is not an %s key", kind)
	}
	key := parsed.(crypto.Signer)
	var public keytext.PublicKey
	if bytes.Contains(rest, []byte("-----BEGIN")) && (public.UnmarshalText(rest) != nil || !keytext.Equal(key.Public(), public.Key)) {
		return nil, errors.New("it is damaged: its private and public halves do not match")
	}
	return key, nil
}
