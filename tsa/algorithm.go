package tsa

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"

	"github.com/proofkit/proofkit/internal/keytext"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/tsa/internal/wire"
)

// maxRSABits bounds the work that a token can ask for. Real keys have up to 4096.
const maxRSABits = 8192

var (
	errSignature = errors.New("its signature does not verify")
	errKeyType   = fmt.Errorf("%w: it is for another type of key", errSignature)
)

// A scheme is how a token was signed.
type scheme struct {
	keyType x509.PublicKeyAlgorithm
	hash    crypto.Hash     // the signer's digest algorithm, which decides, as in OpenSSL
	named   crypto.Hash     // the hash in the name of the signature algorithm, or 0
	pss     *rsa.PSSOptions // nil for any other padding
}

// schemeOf returns the scheme that signer used, or an [ErrUnsupported].
func schemeOf(signer *wire.SignerInfo) (scheme, error) {
	s := scheme{hash: wire.Hash(signer.Digest)}
	switch s.hash {
	case 0:
		return s, unsupportedAlgorithm("digest", signer.Digest)
	case crypto.SHA1:
		return s, unsupported("it is signed with SHA-1, which is too weak")
	}
	s.keyType, s.named = wire.SignatureAlgorithm(signer.Algorithm)
	if s.keyType == x509.UnknownPublicKeyAlgorithm {
		return s, unsupportedAlgorithm("signature", signer.Algorithm)
	}
	if !signer.Algorithm.Algorithm.Equal(wire.OIDRSAPSS) {
		return s, nil
	}
	var pss wire.PSSParameters
	if !decode(signer.Algorithm.Parameters.FullBytes, &pss) || pss.SaltLength < 0 || pss.SaltLength > maxRSABits/8 ||
		!pss.Mask.Function.Equal(wire.OIDMGF1) || wire.Hash(pss.Hash) != s.hash || wire.Hash(pss.Mask.Hash) != s.hash {
		return s, unsupported("its RSA-PSS parameters are not MGF1 with %v throughout", s.hash)
	}
	s.pss = &rsa.PSSOptions{SaltLength: pss.SaltLength} // 0 accepts any length, which is sound
	return s, nil
}

// verify returns nil, an errSignature, or an [ErrUnsupported] if key can decide nothing.
func (s scheme) verify(key crypto.PublicKey, message, sig []byte) error {
	if err := keytext.Check(key, maxRSABits); err != nil {
		return unsupported("its signer's key %v", err)
	}
	keyType, valid := x509.Ed25519, false
	switch key := key.(type) {
	case *rsa.PublicKey:
		keyType = x509.RSA
		if s.pss != nil {
			valid = rsa.VerifyPSS(key, s.hash, wire.Sum(s.hash, message), sig, s.pss) == nil
		} else {
			valid = rsa.VerifyPKCS1v15(key, s.hash, wire.Sum(s.hash, message), sig) == nil
		}
	case *ecdsa.PublicKey:
		keyType = x509.ECDSA
		valid = ecdsa.VerifyASN1(key, wire.Sum(s.hash, message), sig)
	case ed25519.PublicKey:
		valid = ed25519.Verify(key, message, sig)
	}
	switch {
	case keyType != s.keyType:
		return errKeyType
	case !valid:
		return errSignature
	}
	return nil
}

// unsupported returns an [ErrUnsupported] with its cause.
func unsupported(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrUnsupported, fmt.Sprintf(format, args...))
}

func unsupportedAlgorithm(role string, id pkix.AlgorithmIdentifier) error {
	return unsupported("its %s algorithm is %s", role, safetext.Clip(id.Algorithm.String(), 40))
}
