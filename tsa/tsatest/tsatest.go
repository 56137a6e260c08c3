// Package tsatest is an RFC 3161 timestamp authority that runs in your process.
// Use it in tests and in development: serve an [Authority] over HTTP, or call
// [Authority.Issue], and verify its tokens under [Authority.Trust].
//
// It states whatever time it is told to, so its tokens are no evidence to anyone else.
package tsatest

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"math/big"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/tsa"
	"github.com/proofkit/proofkit/tsa/internal/mint"
	"github.com/proofkit/proofkit/tsa/internal/wire"
)

// Options configure an authority. The zero value makes a working one.
type Options struct {
	Name string           // "tsa.test" if empty
	Now  func() time.Time // the authority's clock; time.Now if nil

	// Validity is that of the signer's certificate. A zero bound is taken from
	// the root, which is valid from the year 2000 to 2200.
	Validity signature.Window

	// RootKey and SignerKey are ECDSA or RSA keys; new P-256 keys if nil.
	RootKey, SignerKey crypto.Signer
}

// An Authority has a root and one signer under it. It is safe for concurrent use.
type Authority struct {
	now          func() time.Time // nil for time.Now
	root, signer *x509.Certificate
	key          crypto.Signer
}

// New makes an authority with new certificates.
func New(options Options) (*Authority, error) {
	name := cmp.Or(options.Name, "tsa.test")
	root, rootKey, err := certify(&x509.Certificate{
		Subject:               pkix.Name{CommonName: name, OrganizationalUnit: []string{"Test root"}},
		NotBefore:             time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC),
		NotAfter:              time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC),
		KeyUsage:              x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}, options.RootKey, nil, nil)
	if err != nil {
		return nil, fmt.Errorf("making the root certificate: %w", err)
	}
	signer, key, err := certify(&x509.Certificate{
		Subject:               pkix.Name{CommonName: name, OrganizationalUnit: []string{"Test signer"}},
		NotBefore:             cmp.Or(options.Validity.ValidFrom.UTC(), root.NotBefore),
		NotAfter:              cmp.Or(options.Validity.RetiredAt.UTC(), root.NotAfter),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		BasicConstraintsValid: true,
		ExtraExtensions:       []pkix.Extension{mint.TimestampingOnly()},
	}, options.SignerKey, root, rootKey)
	if err != nil {
		return nil, fmt.Errorf("making the signer's certificate: %w", err)
	}
	return &Authority{now: options.Now, root: root, signer: signer, key: key}, nil
}

// certify makes a certificate for key, or for a new one if that is nil. With no
// parent it is self-signed.
func certify(
	template *x509.Certificate, key crypto.Signer, parent *x509.Certificate, parentKey crypto.Signer,
) (*x509.Certificate, crypto.Signer, error) {
	if key == nil {
		var err error
		if key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
			return nil, nil, err
		}
	}
	if parent == nil {
		parent, parentKey = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	if err != nil {
		return nil, nil, err
	}
	cert, err := x509.ParseCertificate(der)
	return cert, key, err
}

// Trust returns what a verifier needs: the root, and the signer's certificate
// for tokens that carry none.
func (a *Authority) Trust() tsa.Authority {
	return tsa.Authority{
		Name:         a.root.Subject.CommonName,
		Roots:        []*x509.Certificate{a.root},
		Certificates: []*x509.Certificate{a.signer},
	}
}

// TokenOptions shape one token.
type TokenOptions struct {
	Time         time.Time // any time; the authority's clock, in whole seconds, if zero
	Certificates bool      // embed the signer's certificate and the root
	Nonce        *big.Int  // none if nil
}

// Issue returns a TimeStampResp for sum.
func (a *Authority) Issue(sum digest.Hash, options TokenOptions) ([]byte, error) {
	return a.issue(crypto.SHA256, sum[:], options)
}

func (a *Authority) issue(hash crypto.Hash, sum []byte, options TokenOptions) ([]byte, error) {
	if options.Time.IsZero() {
		now := time.Now
		if a.now != nil {
			now = a.now
		}
		options.Time = now().Truncate(time.Second)
	}
	draft, err := mint.New(a.signer, a.key, wire.Imprint{Hash: wire.HashID(hash), Sum: sum}, options.Time)
	if err != nil {
		return nil, err
	}
	draft.Info.Nonce = options.Nonce
	if options.Certificates {
		draft.Certificates = []*x509.Certificate{a.signer, a.root}
	}
	token, err := draft.Sign()
	if err != nil {
		return nil, err
	}
	return mint.Granted(token), nil
}
