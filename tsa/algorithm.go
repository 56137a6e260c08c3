package tsa

import (
	"crypto"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"

	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/tsa/internal/wire"
)

// signatureAlgorithm returns the algorithm that signer used. As in OpenSSL,
// its digest algorithm decides the hash, and its signature algorithm the scheme.
func signatureAlgorithm(signer *wire.SignerInfo) (x509.SignatureAlgorithm, error) {
	hash := wire.Hash(signer.Digest)
	var size int
	switch hash {
	case crypto.SHA256:
		size = 0
	case crypto.SHA384:
		size = 1
	case crypto.SHA512:
		size = 2
	case crypto.SHA1:
		return 0, fmt.Errorf("%w: it is signed with SHA-1, which is too weak", ErrUnknownAuthority)
	default:
		return 0, unsupported(signer.Digest)
	}

	switch signer.Algorithm.Algorithm.String() {
	case "1.2.840.113549.1.1.1", "1.2.840.113549.1.1.11", "1.2.840.113549.1.1.12", "1.2.840.113549.1.1.13":
		return [...]x509.SignatureAlgorithm{x509.SHA256WithRSA, x509.SHA384WithRSA, x509.SHA512WithRSA}[size], nil
	case "1.2.840.10045.2.1", "1.2.840.10045.4.3.2", "1.2.840.10045.4.3.3", "1.2.840.10045.4.3.4":
		return [...]x509.SignatureAlgorithm{x509.ECDSAWithSHA256, x509.ECDSAWithSHA384, x509.ECDSAWithSHA512}[size], nil
	case "1.2.840.113549.1.1.10":
		// crypto/x509 checks PSS with one hash throughout, and a salt of its size.
		var pss wire.PSSParameters
		if decode(signer.Algorithm.Parameters.FullBytes, &pss) &&
			wire.Hash(pss.Hash) == hash && wire.Hash(pss.Mask.Hash) == hash && pss.SaltLength == hash.Size() {
			return [...]x509.SignatureAlgorithm{x509.SHA256WithRSAPSS, x509.SHA384WithRSAPSS, x509.SHA512WithRSAPSS}[size], nil
		}
	case "1.3.101.112":
		return x509.PureEd25519, nil
	}
	return 0, unsupported(signer.Algorithm)
}

func unsupported(id pkix.AlgorithmIdentifier) error {
	return fmt.Errorf("%w: its algorithm %s is not supported", ErrUnknownAuthority, safetext.Clip(id.Algorithm.String(), 40))
}
