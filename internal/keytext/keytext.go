// Package keytext reads and writes the text forms that key histories and trust
// files share: public keys and certificates in PEM, and validity dates.
package keytext

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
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
	// This runs for every proof, and ecdsa's own Equal copies both keys.
	if x, ok := a.(*ecdsa.PublicKey); ok {
		y, ok := b.(*ecdsa.PublicKey)
		return ok && x.Curve == y.Curve && x.X.Cmp(y.X) == 0 && x.Y.Cmp(y.Y) == 0 //nolint:staticcheck // only read
	}
	key, ok := a.(interface{ Equal(crypto.PublicKey) bool })
	return ok && key.Equal(b)
}

// Certificates is a list of certificates whose text is a series of PEM blocks.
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
	// pem.Decode silently skips a damaged block.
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
