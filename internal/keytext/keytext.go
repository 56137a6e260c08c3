// Package keytext reads, writes and checks what key histories, trust files and
// witnesses share: public keys and certificates in PEM, and validity dates.
package keytext

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
)

// PublicKey is a public key whose text is one PEM block.
type PublicKey struct{ Key crypto.PublicKey }

// UnmarshalText reads the block.
func (p *PublicKey) UnmarshalText(text []byte) (err error) {
	block, rest := pem.Decode(text)
	switch {
	case bytes.Contains(text, []byte("PRIVATE KEY-----")):
		return errors.New("this is a private key: keep it secret, and give its public key")
	case block == nil || !strings.HasSuffix(block.Type, "PUBLIC KEY") || len(bytes.TrimSpace(rest)) > 0:
		return errors.New("not one PEM block of a PUBLIC KEY")
	}
	p.Key, err = ParseDER(block.Bytes)
	return err
}

// ErrUnsupported is the error for a well-formed public key of a type that cannot be used.
var ErrUnsupported = errors.New("the key is not of a supported type (Ed25519, RSA, or ECDSA on a NIST curve)")

// ParseDER reads a public key that can check signatures, as a SubjectPublicKeyInfo or in PKCS #1.
func ParseDER(der []byte) (crypto.PublicKey, error) {
	if key, err := x509.ParsePKIXPublicKey(der); err == nil {
		switch key.(type) {
		case *ecdsa.PublicKey, *rsa.PublicKey, ed25519.PublicKey:
			return key, nil
		}
	}
	if key, err := x509.ParsePKCS1PublicKey(der); err == nil {
		return key, nil
	}
	// The errors of x509 do not tell an unknown type from damage.
	var info struct {
		Algorithm pkix.AlgorithmIdentifier
		Key       asn1.BitString
	}
	if _, err := asn1.Unmarshal(der, &info); err != nil {
		return nil, errors.New("not a public key in DER")
	}
	return nil, fmt.Errorf("%w: its algorithm is %v", ErrUnsupported, info.Algorithm.Algorithm)
}

// DecodeBase64 decodes standard or URL-safe base64, padded or not.
func DecodeBase64(text string) ([]byte, error) {
	return base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/", "=", "").Replace(text))
}

// CheckPath refuses PEM, plain or in base64, in place of a file's path, as when a
// secret is put straight into a variable. The error of opening it would quote the key.
func CheckPath(path string) error {
	const beginInBase64 = "LS0tLS1CRUdJ"
	if strings.Contains(path, "-----BEGIN") || strings.Contains(path, beginInBase64) {
		return errors.New("give the path of the file, not its content")
	}
	return nil
}

// Blocks returns the PEM blocks in text. Unlike [pem.Decode], it reports a damaged one.
func Blocks(text []byte) ([]*pem.Block, error) {
	var blocks []*pem.Block
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	if len(blocks) != bytes.Count(text, []byte("-----BEGIN")) || len(blocks) == 0 && len(bytes.TrimSpace(text)) > 0 {
		return nil, errors.New("not whole PEM blocks")
	}
	return blocks, nil
}

// MarshalText writes the block.
func (p PublicKey) MarshalText() ([]byte, error) { return cryptoutils.MarshalPublicKeyToPEM(p.Key) }

// minRSABits is the size of the shortest key that crypto/rsa checks a signature with.
const minRSABits = 1024

// Check says why no signature can be checked with key, or returns nil.
// The caller's maxRSABits bounds the work that a stranger's key can ask for.
func Check(key crypto.PublicKey, maxRSABits int) error {
	switch key := key.(type) {
	case *ecdsa.PublicKey:
		return nil
	case *rsa.PublicKey:
		if bits := key.N.BitLen(); bits < minRSABits || bits > maxRSABits || key.E > math.MaxInt32 {
			return fmt.Errorf("has %d bits and the exponent %d, where RSA is limited to %d to %d bits and a 31-bit exponent",
				bits, key.E, minRSABits, maxRSABits)
		}
		return nil
	case ed25519.PublicKey:
		if len(key) == ed25519.PublicKeySize {
			return nil
		}
	}
	return errors.New("is not a plain RSA, ECDSA or Ed25519 key")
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
	blocks, err := Blocks(text)
	for i, block := range blocks {
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return fmt.Errorf("PEM block %d is not a certificate: %w", i+1, err)
		}
		*c = append(*c, cert)
	}
	return err
}

// MarshalText writes the blocks.
func (c Certificates) MarshalText() ([]byte, error) { return cryptoutils.MarshalCertificatesToPEM(c) }
