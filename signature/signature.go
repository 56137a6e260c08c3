// Package signature is Ed25519 as proofs and certificates use it: the text
// forms of keys and signatures, and the history of an issuer's keys.
//
// Use it to name a key, to sign with a [crypto.Signer], or to read an issuer's
// published keys with [ParseHistory].
package signature

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
)

const prefix = "ed25519:"

var encoding = base64.RawURLEncoding.Strict()

// A PublicKey is the bytes of an Ed25519 key. Its text form is "ed25519:" and
// unpadded base64url.
type PublicKey [ed25519.PublicKeySize]byte

// ParsePublicKey reads the text form of a key.
func ParsePublicKey(text string) (PublicKey, error) {
	var k PublicKey
	err := k.UnmarshalText([]byte(text))
	return k, err
}

// PublicKeyOf returns the public half of signer, which must be an Ed25519 key.
func PublicKeyOf(signer crypto.Signer) (PublicKey, error) {
	if signer == nil {
		return PublicKey{}, errors.New("no signing key")
	}
	if key, ok := signer.(ed25519.PrivateKey); ok && len(key) != ed25519.PrivateKeySize {
		return PublicKey{}, fmt.Errorf("the signing key has %d bytes, not the %d of an Ed25519 key",
			len(key), ed25519.PrivateKeySize)
	}
	public, ok := signer.Public().(ed25519.PublicKey)
	if !ok || len(public) != ed25519.PublicKeySize {
		return PublicKey{}, fmt.Errorf("the signing key is a %T, not an Ed25519 key", signer.Public())
	}
	return PublicKey(public), nil
}

// String returns the text form.
func (k PublicKey) String() string { return string(encode(k[:])) }

// MarshalText returns the text form. It never fails.
func (k PublicKey) MarshalText() ([]byte, error) { return encode(k[:]), nil }

// UnmarshalText reads the text form.
func (k *PublicKey) UnmarshalText(text []byte) error { return decode(k[:], text) }

// Fingerprint returns the first 16 hex digits of the SHA-256 of the key's bytes.
func (k PublicKey) Fingerprint() string {
	sum := sha256.Sum256(k[:])
	return hex.EncodeToString(sum[:8])
}

// A Signature is an Ed25519 signature. Its text form is like that of a [PublicKey].
type Signature [ed25519.SignatureSize]byte

// Sign signs message with signer, which must be an Ed25519 key.
func Sign(signer crypto.Signer, message []byte) (Signature, error) {
	if _, err := PublicKeyOf(signer); err != nil {
		return Signature{}, err
	}
	sig, err := signer.Sign(rand.Reader, message, crypto.Hash(0))
	if err != nil {
		return Signature{}, fmt.Errorf("signing: %w", err)
	}
	if len(sig) != ed25519.SignatureSize {
		return Signature{}, fmt.Errorf("the signer returned %d bytes, not an Ed25519 signature", len(sig))
	}
	return Signature(sig), nil
}

// String returns the text form.
func (s Signature) String() string { return string(encode(s[:])) }

// MarshalText returns the text form. It never fails.
func (s Signature) MarshalText() ([]byte, error) { return encode(s[:]), nil }

// UnmarshalText reads the text form.
func (s *Signature) UnmarshalText(text []byte) error { return decode(s[:], text) }

func encode(raw []byte) []byte {
	text := make([]byte, 0, len(prefix)+encoding.EncodedLen(len(raw)))
	return encoding.AppendEncode(append(text, prefix...), raw)
}

// decode fills raw, or leaves it as it is and returns an error.
func decode(raw, text []byte) error {
	digits, ok := bytes.CutPrefix(text, []byte(prefix))
	if ok && len(digits) == encoding.EncodedLen(len(raw)) {
		var read Signature // the longer of the two forms
		// The decoder skips line breaks, which then leave the count short.
		if n, err := encoding.Decode(read[:], digits); err == nil && n == len(raw) {
			copy(raw, read[:])
			return nil
		}
	}
	return fmt.Errorf("not %q and %d bytes in unpadded base64url", prefix, len(raw))
}
