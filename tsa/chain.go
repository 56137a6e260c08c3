package tsa

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/signature"
)

func timestamping() []x509.ExtKeyUsage { return []x509.ExtKeyUsage{x509.ExtKeyUsageTimeStamping} }

// chainWindows returns a window for each chain from signer through certs to a
// root of authority. It holds at exactly if the whole chain is valid then.
//
// The chains are built without regard to dates. crypto/x509 would stop at an
// expired certificate, before it is known whether that one is a stranger's.
func chainWindows(signer *x509.Certificate, certs []*x509.Certificate, authority *Authority, at time.Time) ([]signature.Window, error) {
	roots := authority.roots(signer, certs)
	reachable := slices.ContainsFunc(roots, func(root *x509.Certificate) bool {
		return root.Equal(signer) || slices.ContainsFunc(certs, func(cert *x509.Certificate) bool {
			return cert != root && bytes.Equal(cert.RawIssuer, root.RawSubject)
		})
	})
	if !reachable {
		return nil, nil // spares every other authority the signature checks
	}

	// Roots is never nil, which would mean the system's store.
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool(), CurrentTime: at, KeyUsages: timestamping()}
	original := make(map[*x509.Certificate]*x509.Certificate)
	undated := func(cert *x509.Certificate) *x509.Certificate {
		clone := *cert
		clone.NotBefore, clone.NotAfter = at, at
		original[&clone] = cert
		return &clone
	}
	for _, root := range roots {
		options.Roots.AddCert(undated(root))
	}
	for _, cert := range certs {
		// A copy of a valid root, self-signed or cross-signed, would only repeat a signature check.
		redundant := slices.ContainsFunc(roots, func(root *x509.Certificate) bool {
			return validity(root).Contains(at) && bytes.Equal(root.RawSubject, cert.RawSubject) &&
				bytes.Equal(root.RawSubjectPublicKeyInfo, cert.RawSubjectPublicKeyInfo)
		})
		if !redundant {
			options.Intermediates.AddCert(undated(cert))
		}
	}

	chains, err := undated(signer).Verify(options)
	if err != nil {
		return nil, explainChain(signer, certs, err)
	}
	windows := make([]signature.Window, len(chains))
	for i, chain := range chains {
		for _, clone := range chain {
			if windows[i] = validity(original[clone]); !windows[i].Contains(at) {
				break
			}
		}
	}
	return windows, nil
}

// explainChain says why crypto/x509 found no chain from signer through certs.
// That never shows a token to be false: other certificates might give one.
func explainChain(signer *x509.Certificate, certs []*x509.Certificate, err error) error {
	for _, cert := range certs {
		if len(cert.UnhandledCriticalExtensions) > 0 {
			return unsupported("the certificate of %s has the unknown critical extension %s",
				subject(cert), safetext.Clip(cert.UnhandledCriticalExtensions[0].String(), 40))
		}
		if bytes.Equal(cert.RawIssuer, cert.RawSubject) {
			continue // nothing checks a root's own signature
		}
		switch cert.SignatureAlgorithm {
		case x509.UnknownSignatureAlgorithm:
			return unsupported("the certificate of %s is signed with an unknown algorithm or parameters", subject(cert))
		case x509.MD5WithRSA, x509.SHA1WithRSA, x509.ECDSAWithSHA1, x509.DSAWithSHA1, x509.DSAWithSHA256:
			return unsupported("the certificate of %s is signed with %v", subject(cert), cert.SignatureAlgorithm)
		}
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.IncompatibleUsage {
		return fmt.Errorf("%w, except through a CA that is not for timestamping", noChain(signer))
	}
	return noChain(signer)
}

func noChain(signer *x509.Certificate) error {
	return fmt.Errorf("%w: its signer %s has no chain to a trusted root", ErrUnknownAuthority, subject(signer))
}

func validity(cert *x509.Certificate) signature.Window {
	return signature.Window{ValidFrom: cert.NotBefore, RetiredAt: cert.NotAfter}
}

// roots returns a.Roots, and a root for each of certs that has one of a.RootKeys.
func (a *Authority) roots(signer *x509.Certificate, certs []*x509.Certificate) []*x509.Certificate {
	roots := slices.Clone(a.Roots)
	for _, cert := range certs {
		switch {
		case !slices.Contains(a.RootKeys, digest.Sum(cert.RawSubjectPublicKeyInfo)):
		case cert == signer:
			// The trusted key signed the attributes that name this very certificate.
			roots = append(roots, cert)
		default:
			// Nothing vouches for this certificate, so only its key is kept, and
			// its name, which finds the certificates that the key may have signed.
			roots = append(roots, &x509.Certificate{
				Raw:                     slices.Concat(cert.RawSubject, cert.RawSubjectPublicKeyInfo),
				RawSubject:              cert.RawSubject,
				RawSubjectPublicKeyInfo: cert.RawSubjectPublicKeyInfo,
				PublicKey:               cert.PublicKey,
				PublicKeyAlgorithm:      cert.PublicKeyAlgorithm,
				BasicConstraintsValid:   true,
				IsCA:                    true,
				MaxPathLen:              -1,
			})
		}
	}
	return roots
}
