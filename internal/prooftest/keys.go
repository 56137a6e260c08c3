package prooftest

import (
	"bytes"
	"crypto/ed25519"
	"time"

	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/trust"
)

// PublicKey returns the nth of a fixed series of keys.
func PublicKey(n byte) signature.PublicKey {
	return Must(signature.PublicKeyOf(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{n}, ed25519.SeedSize))))
}

// Until returns a window that ends on a day of January 2026.
func Until(day int) signature.Window {
	return signature.Window{RetiredAt: time.Date(2026, 1, day, 0, 0, 0, 0, time.UTC)}
}

// Key returns the nth [PublicKey], valid [Until] a day.
func Key(n byte, lastDay int) signature.Key {
	return signature.Key{Public: PublicKey(n), Window: Until(lastDay)}
}

// History returns the history of keys.
func History(keys ...signature.Key) signature.History { return signature.History{Keys: keys} }

// Issuer returns an issuer with pinned keys, whose name is also its host.
func Issuer(name string, pins ...signature.Key) trust.Issuer {
	return trust.Issuer{Name: name, URL: "https://" + name, History: History(pins...)}
}
