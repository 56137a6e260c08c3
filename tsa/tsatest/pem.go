package tsatest

import (
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"time"
)

// MarshalPEM returns the authority for [Load]: the signer's private key, its
// certificate and the root. Whoever reads it can issue tokens.
func (a *Authority) MarshalPEM() ([]byte, error) {
	key, err := x509.MarshalPKCS8PrivateKey(a.key)
	if err != nil {
		return nil, err
	}
	return slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.signer.Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.root.Raw}),
	), nil
}

// Load returns the authority that [Authority.MarshalPEM] saved. Its clock is
// now, or time.Now if that is nil.
func Load(data []byte, now func() time.Time) (*Authority, error) {
	var blocks [3]*pem.Block
	for i := range blocks {
		blocks[i], data = pem.Decode(data)
		if blocks[i] == nil {
			return nil, errors.New("a saved authority must hold a key and two certificates in PEM")
		}
	}
	parsed, keyErr := x509.ParsePKCS8PrivateKey(blocks[0].Bytes)
	signer, signerErr := x509.ParseCertificate(blocks[1].Bytes)
	root, rootErr := x509.ParseCertificate(blocks[2].Bytes)
	if err := errors.Join(keyErr, signerErr, rootErr); err != nil {
		return nil, fmt.Errorf("the saved authority cannot be read: %w", err)
	}
	key, signs := parsed.(crypto.Signer)
	public, known := signer.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
	if !signs || !known || !public.Equal(key.Public()) || signer.CheckSignatureFrom(root) != nil {
		return nil, errors.New("the key and certificates of the saved authority do not belong together")
	}
	return &Authority{now: now, root: root, signer: signer, key: key}, nil
}
