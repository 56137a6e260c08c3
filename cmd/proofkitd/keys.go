package main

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

	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/keytext"
)

// A keyKind is a type of private key.
type keyKind string

const (
	ed25519Key keyKind = "Ed25519"
	p256Key    keyKind = "ECDSA P-256"
)

func kindOf(key crypto.PrivateKey) keyKind {
	switch key := key.(type) {
	case ed25519.PrivateKey:
		return ed25519Key
	case *ecdsa.PrivateKey:
		if key.Curve == elliptic.P256() {
			return p256Key
		}
	}
	return ""
}

// generate returns the text of a new key file. The public half follows the
// private one, since a private key with a changed byte is just another key.
func (kind keyKind) generate() ([]byte, error) {
	var key crypto.Signer
	var err error
	if kind == ed25519Key {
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

func (kind keyKind) parse(text []byte) (crypto.Signer, error) {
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

// A keyring is the secrets in a state directory.
type keyring struct {
	dir   stateDir
	fresh bool // nothing has been issued from it, so what is missing may be made
}

// load returns what parse makes of a file, which generate supplies in a fresh directory.
func load[T any](k keyring, name string, generate func() ([]byte, error), parse func([]byte) (T, error)) (secret T, err error) {
	path := k.dir.path(name)
	if !k.dir.has(name) {
		if !k.fresh {
			return secret, fmt.Errorf("the key file %s is missing, though the directory has been used: restore it or, if it is lost, put a new key there and retire the old one", path)
		}
		text, err := generate()
		if err == nil {
			err = k.dir.write(name, text)
		}
		if err != nil {
			return secret, err
		}
	}
	text, err := cli.ReadFile(path)
	if err != nil {
		return secret, err
	}
	if text, err = jsonio.Text(text, jsonio.MaxDocument); err == nil {
		secret, err = parse(text)
	}
	if err != nil {
		return secret, fmt.Errorf("the key file %s cannot be used: %w", path, jsonio.Cause(err))
	}
	return secret, nil
}

func (k keyring) key(name string, kind keyKind) (crypto.Signer, error) {
	return load(k, name, kind.generate, kind.parse)
}

// next puts a new key in the place of a retired one, which will never sign
// again. If that was done before, it returns the same new key.
func (k keyring) next(retired crypto.Signer) (crypto.Signer, error) {
	name, kind := signingKeyFile, kindOf(retired)
	if kind == p256Key {
		name = rekorKeyFile
	}
	if key, err := k.key(name, kind); err == nil && !keytext.Equal(key.Public(), retired.Public()) {
		return key, nil
	}
	text, err := kind.generate()
	if err == nil {
		err = k.dir.write(name, text)
	}
	if err != nil {
		return nil, err
	}
	return kind.parse(text)
}
