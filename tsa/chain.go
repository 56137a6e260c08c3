package tsa

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/signature"
)

func timestamping() []x509.ExtKeyUsage { return []x509.ExtKeyUsage{x509.ExtKeyUsageTimeStamping} }

// maxCachedChains is ample: an authority has one signer at a time, for a year or more.
const maxCachedChains = 256

// A chain is the validity of each certificate on a path from a signer to a root.
// The path's signatures and constraints have been checked, and its dates have not.
type chain []signature.Window

// window returns a window that contains at exactly if the whole chain is valid then.
func (c chain) window(at time.Time) signature.Window {
	expired := slices.IndexFunc(c, func(w signature.Window) bool { return !w.Contains(at) })
	return c[max(expired, 0)]
}

// chains returns each chain from signer through certs to a root of authority.
func (s *search) chains(signer *x509.Certificate, certs []*x509.Certificate, authority *Authority) ([]chain, error) {
	roots := authority.roots(signer, certs)
	reachable := slices.ContainsFunc(roots, func(root *x509.Certificate) bool {
		return root.Equal(signer) || slices.ContainsFunc(certs, func(cert *x509.Certificate) bool {
			return cert != root && bytes.Equal(cert.RawIssuer, root.RawSubject)
		})
	})
	if !reachable {
		return nil, nil // saves the signature checks for every other authority
	}
	// A copy of a valid root, self-signed or cross-signed, would only repeat a signature check.
	intermediates := slices.DeleteFunc(slices.Clone(certs), func(cert *x509.Certificate) bool {
		return slices.ContainsFunc(roots, func(root *x509.Certificate) bool {
			return validity(root).Contains(s.time) && bytes.Equal(root.RawSubject, cert.RawSubject) &&
				bytes.Equal(root.RawSubjectPublicKeyInfo, cert.RawSubjectPublicKeyInfo)
		})
	})

	key := chainKey([]*x509.Certificate{signer}, intermediates, roots)
	if chains, ok := s.chainCache.Get(key); ok {
		return chains, nil
	}
	chains, err := buildChains(signer, intermediates, roots)
	if err != nil {
		return nil, explainChain(signer, certs, err)
	}
	s.chainCache.Add(key, chains)
	return chains, nil
}

// chainKey hashes the arguments of buildChains, which are all that its result depends on.
func chainKey(lists ...[]*x509.Certificate) digest.Hash {
	hasher := sha256.New()
	for list, certs := range lists {
		for _, cert := range certs {
			hasher.Write(binary.BigEndian.AppendUint64([]byte{byte(list)}, uint64(len(cert.Raw))))
			hasher.Write(cert.Raw)
		}
	}
	return digest.Hash(hasher.Sum(nil))
}

// buildChains finds the chains without regard to dates, so they serve for a token
// of any time. Besides, crypto/x509 would stop at an expired certificate before
// it is known whether that one is a stranger's.
func buildChains(signer *x509.Certificate, intermediates, roots []*x509.Certificate) ([]chain, error) {
	anyTime := time.Unix(0, 0)
	dates := make(map[*x509.Certificate]signature.Window)
	undated := func(cert *x509.Certificate) *x509.Certificate {
		clone := *cert
		clone.NotBefore, clone.NotAfter = anyTime, anyTime
		dates[&clone] = validity(cert)
		return &clone
	}
	pool := func(certs []*x509.Certificate) *x509.CertPool {
		pool := x509.NewCertPool() // never nil, which would mean the system's roots
		for _, cert := range certs {
			pool.AddCert(undated(cert))
		}
		return pool
	}
	paths, err := undated(signer).Verify(x509.VerifyOptions{
		Roots:         pool(roots),
		Intermediates: pool(intermediates),
		CurrentTime:   anyTime,
		KeyUsages:     timestamping(),
	})
	chains := make([]chain, len(paths))
	for i, path := range paths {
		for _, clone := range path {
			chains[i] = append(chains[i], dates[clone])
		}
	}
	return chains, err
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
