package tsa

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/tsa/internal/wire"
)

var errSignature = errors.New("its signature does not verify")

// Verify checks that one of the trusted authorities stamped sum, which is a
// SHA-256, SHA-384 or SHA-512 hash. The token is a whole TimeStampResp or a
// bare TimeStampToken, in DER, of at most 64 KiB and 16 certificates.
//
// The token's signature must verify under a pinned signer, or under a
// certificate that is for timestamping alone, is the one that the signed
// attributes name, and chains to a root at the token's time. The first
// authority that accepts the token is reported.
func Verify(token []byte, hash crypto.Hash, sum []byte, trusted []Authority) (*Stamp, error) {
	t, err := parse(token)
	if err != nil {
		return nil, err
	}
	return t.verify(hash, sum, trusted)
}

func (t *token) verify(hash crypto.Hash, sum []byte, trusted []Authority) (*Stamp, error) {
	if hash != crypto.SHA256 && hash != crypto.SHA384 && hash != crypto.SHA512 {
		return nil, fmt.Errorf("a stamp over %v is not accepted", hash)
	}
	if wire.Hash(t.info.Imprint.Hash) != hash || !bytes.Equal(t.info.Imprint.Sum, sum) {
		return nil, ErrOtherHash
	}
	if h := wire.Hash(t.signer.Digest); h != 0 && !bytes.Equal(t.contentDigest, wire.Sum(h, t.content)) {
		return nil, errors.New("its content is not what was signed")
	}
	algorithm, err := signatureAlgorithm(&t.signer)
	if err != nil {
		return nil, err
	}

	v := &verification{token: t, algorithm: algorithm}
	var outside error
	for i := range trusted {
		authority := &trusted[i]
		windows := v.pinned(authority)
		if len(windows) == 0 {
			windows = v.chained(authority)
		}
		for _, window := range windows {
			if window.Contains(t.time) {
				window = authority.Window
			}
			if window.Contains(t.time) {
				return &Stamp{Time: t.time, Authority: authority.Name}, nil
			}
			outside = fmt.Errorf("%w: %s, where %s is trusted %v",
				ErrOutsideWindow, t.time.Format(time.RFC3339), safetext.Quote(authority.Name), window)
		}
	}
	if outside != nil {
		return nil, outside
	}
	return nil, v.refusal(trusted)
}

// A verification is the search for an authority that vouches for one token.
type verification struct {
	*token
	algorithm x509.SignatureAlgorithm

	tried      []triedKey
	embedded   []*x509.Certificate // read on first use: a pinned signer needs none
	pinRefutes bool                // a pin has the signer's serial, and a key that did not sign
	misissued  bool                // a chain reaches a root, through a CA that is not for timestamping
}

type triedKey struct {
	key    crypto.PublicKey
	signed bool
}

// signedBy reports whether key made the token's signature. No key is tried twice.
func (v *verification) signedBy(key crypto.PublicKey) bool {
	known, ok := key.(interface{ Equal(crypto.PublicKey) bool })
	if !ok {
		return false
	}
	for _, tried := range v.tried {
		if known.Equal(tried.key) {
			return tried.signed
		}
	}
	holder := x509.Certificate{PublicKey: key}
	signed := holder.CheckSignature(v.algorithm, v.signer.SignedBytes(), v.signer.Signature) == nil
	v.tried = append(v.tried, triedKey{key, signed})
	return signed
}

// pinned returns the window of each pin of authority that signed the token.
func (v *verification) pinned(authority *Authority) []signature.Window {
	var windows []signature.Window
	serial := v.signerID.Serial
	for _, pin := range authority.Signers {
		if serial != nil && (pin.Serial == nil || pin.Serial.Cmp(serial) != 0) {
			continue
		}
		if v.signedBy(pin.Key) {
			windows = append(windows, pin.Window)
		} else if serial != nil {
			v.pinRefutes = true
		}
	}
	return windows
}

// chained returns a window for each chain from the token's signer to a root of authority.
func (v *verification) chained(authority *Authority) []signature.Window {
	if len(authority.Roots) == 0 && len(authority.RootKeys) == 0 {
		return nil
	}
	var windows []signature.Window
	certs := v.available(*authority)
	for _, cert := range certs {
		if v.pointsTo(cert) && v.checkSigner(cert) == nil {
			found, err := chainWindows(cert, certs, authority, v.time)
			if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.IncompatibleUsage {
				v.misissued = true
			}
			windows = append(windows, found...)
		}
	}
	return windows
}

// available returns the certificates of the token and of the authorities, each once.
func (v *verification) available(authorities ...Authority) []*x509.Certificate {
	if v.embedded == nil {
		v.embedded = v.certificates()
	}
	certs := slices.Clone(v.embedded)
	for _, authority := range authorities {
		certs = slices.Concat(certs, authority.Certificates, authority.Roots)
	}
	slices.SortFunc(certs, func(a, b *x509.Certificate) int { return bytes.Compare(a.Raw, b.Raw) })
	return slices.CompactFunc(certs, (*x509.Certificate).Equal)
}

// checkSigner checks all that RFC 3161 asks of the signer's certificate but its chain.
func (v *verification) checkSigner(cert *x509.Certificate) error {
	if !v.signedBy(cert.PublicKey) {
		return errSignature
	}
	critical := slices.ContainsFunc(cert.Extensions, func(e pkix.Extension) bool {
		return e.Critical && e.Id.Equal(wire.OIDExtKeyUsage)
	})
	if !critical || len(cert.UnknownExtKeyUsage) > 0 || !slices.Equal(cert.ExtKeyUsage, timestamping) {
		return errors.New("its signer's certificate does not have timestamping as its one critical usage")
	}
	return v.checkNamed(cert)
}

// refusal says why no authority knew the signer: the token is false, or a stranger's.
func (v *verification) refusal(trusted []Authority) error {
	if v.misissued {
		return errors.New("its signer's certificate comes from a CA that is not for timestamping")
	}
	var fault error
	for _, cert := range v.available(trusted...) {
		if !v.pointsTo(cert) {
			continue
		}
		// A sound certificate outweighs a pin, since two issuers may use one serial.
		if fault = v.checkSigner(cert); fault == nil {
			return fmt.Errorf("%w: its signer %s has no chain to a trusted root",
				ErrUnknownAuthority, safetext.Quote(cert.Subject.String()))
		}
	}
	switch {
	case fault != nil:
		return fault
	case v.pinRefutes:
		return errSignature
	}
	return fmt.Errorf("%w: its signer is not pinned, and the signer's certificate is missing", ErrUnknownAuthority)
}
