// Package kms opens private keys that are in a key management service or in a
// file, as the flags --key and --rekor-key do.
//
//	key, err := kms.SigningKey(ctx, "hashivault://proofs", nil)
//	rekorKey, err := kms.RekorKey(ctx, "hashivault://proofs-rekor", nil)
//	issuer, err := issue.New(ctx, issue.Options{DB: db, Key: key, RekorKey: rekorKey})
//
// A name of the form SCHEME://KEY is a reference for Sigstore's package
// github.com/sigstore/sigstore/pkg/signature/kms. It goes to the provider of that
// scheme if your program imports one, and else to the plug-in sigstore-kms-SCHEME
// on PATH, which runs once for each signature. Any other name is the path of a
// PEM file: PKCS #8, SEC 1, OpenSSH or Sigstore's format.
//
// Use this package in place of Sigstore's CryptoSigner, with which a plug-in signs
// the wrong bytes for Ed25519, may hang forever, and changes its key unnoticed.
// See [Signer] for what happens when a key is rotated.
//
// This package links protobuf, so keep it out of a program that only verifies.
package kms

import (
	"context"
	"crypto"

	"github.com/proofkit/proofkit/internal/keyfile"
)

// A PasswordFunc returns the password of the encrypted key file at path. It is
// called only if the environment variable PROOFKIT_KEY_PASSWORD is not set, and may be nil.
type PasswordFunc = func(path string) ([]byte, error)

// SigningKey opens an Ed25519 key, which signs proofs and certificates. A key in
// a KMS is a [*Signer], and has made one trial signature. The context bounds only the opening.
func SigningKey(ctx context.Context, name string, password PasswordFunc) (crypto.Signer, error) {
	return open(ctx, name, keyfile.Ed25519, password)
}

// RekorKey is [SigningKey] for the ECDSA P-256 key that signs an issuer's log entries.
func RekorKey(ctx context.Context, name string, password PasswordFunc) (crypto.Signer, error) {
	return open(ctx, name, keyfile.P256, password)
}

func open(ctx context.Context, name string, kind keyfile.Kind, password PasswordFunc) (crypto.Signer, error) {
	if keyfile.IsReference(name) {
		return connect(ctx, name, kind)
	}
	return kind.ReadFile(name, password)
}
