// Package keytext holds the JSON forms that key histories and trust files
// share: public keys and certificates in PEM, and the dates of a window.
package keytext

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"time"
)

// PublicKey is a public key whose text is one PEM block.
type PublicKey struct{ Key crypto.PublicKey }

// UnmarshalText reads the block.
func (p *PublicKey) UnmarshalText(text []byte) (err error) {
	block, rest := pem.Decode(text)
	if block == nil || block.Type != "PUBLIC KEY" || len(bytes.TrimSpace(rest)) > 0 {
		return errors.New("not one PEM block of a PUBLIC KEY")
	}
	if p.Key, err = x509.ParsePKIXPublicKey(block.Bytes); err != nil {
		return errors.New("the PEM block holds no usable public key")
	}
	return nil
}

// MarshalText writes the block.
func (p PublicKey) MarshalText() ([]byte, error) {
	der, err := x509.MarshalPKIXPublicKey(p.Key)
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}), nil
}

// Equal reports whether two public keys are the same.
func Equal(a, b crypto.PublicKey) bool {
	if x, ok := a.(*ecdsa.PublicKey); ok { // asked of every proof, and its own Equal copies both keys
		y, ok := b.(*ecdsa.PublicKey)
		return ok && x.Curve == y.Curve && x.X.Cmp(y.X) == 0 && x.Y.Cmp(y.Y) == 0 //nolint:staticcheck // only read
	}
	key, ok := a.(interface{ Equal(crypto.PublicKey) bool })
	return ok && key.Equal(b)
}

// Certificates is certificates whose text is PEM blocks in a row.
type Certificates []*x509.Certificate

// UnmarshalText reads the blocks.
func (c *Certificates) UnmarshalText(text []byte) error {
	*c = nil
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return fmt.Errorf("PEM block %d is not a certificate: %w", len(*c)+1, err)
		}
		*c = append(*c, cert)
	}
	// pem.Decode passes over a damaged block in silence.
	if len(*c) != bytes.Count(text, []byte("-----BEGIN")) || len(*c) == 0 && len(bytes.TrimSpace(text)) > 0 {
		return errors.New("not whole PEM blocks of certificates")
	}
	return nil
}

// MarshalText writes the blocks.
func (c Certificates) MarshalText() ([]byte, error) {
	var text []byte
	for _, cert := range c {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})...)
	}
	return text, nil
}

// Window has the fields of signature.Window, and so can be assigned to it.
type Window = struct{ ValidFrom, RetiredAt time.Time }

// Dates is the two members that give a window. Each is RFC 3339, a date that
// stands for its whole UTC day, or null for no bound.
type Dates struct {
	ValidFrom *date `json:"valid_from"`
	RetiredAt *date `json:"retired_at"`
}

// DatesOf returns the members for a window.
func DatesOf(w Window) Dates {
	bound := func(t time.Time) *date {
		if t.IsZero() {
			return nil
		}
		return &date{first: t, last: t}
	}
	return Dates{bound(w.ValidFrom), bound(w.RetiredAt)}
}

// Window returns the window that the members give.
func (d Dates) Window() (w Window) {
	if d.ValidFrom != nil {
		w.ValidFrom = d.ValidFrom.first
	}
	if d.RetiredAt != nil {
		w.RetiredAt = d.RetiredAt.last
		if w.RetiredAt.IsZero() { // the year 1 is a bound, though it is Go's zero time
			w.RetiredAt = w.RetiredAt.Add(1)
		}
	}
	return w
}

// A date is the first and last instant that its text stands for.
type date struct{ first, last time.Time }

func (d *date) UnmarshalText(text []byte) error {
	if t, err := time.Parse(time.RFC3339, string(text)); err == nil && 0 <= t.UTC().Year() && t.UTC().Year() <= 9999 {
		*d = date{t.UTC(), t.UTC()}
		return nil
	}
	day, err := time.Parse(time.DateOnly, string(text))
	if err != nil {
		return errors.New("not a time such as 2026-10-03T10:00:00Z or a date such as 2026-10-03")
	}
	*d = date{day, day.Add(24*time.Hour - 1)}
	return nil
}

func (d date) MarshalText() ([]byte, error) { return d.first.UTC().MarshalText() }
