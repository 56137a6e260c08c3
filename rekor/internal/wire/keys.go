package wire

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"fmt"
	"math/big"
	"slices"

	"github.com/proofkit/proofkit/internal/keytext"
	"github.com/proofkit/proofkit/internal/safetext"
)

// maxRSABits bounds the work that a stranger's key can ask for.
const maxRSABits = 16384

// LogID returns the ID of the log that signs with key.
func LogID(key crypto.PublicKey) (Hash, error) {
	der, err := x509.MarshalPKIXPublicKey(key)
	return sha256.Sum256(der), err
}

// KeyHint returns what marks a log's signature on a checkpoint. Unlike that of
// other signed notes, it does not depend on the signer's name.
func KeyHint(logID Hash) uint32 { return binary.BigEndian.Uint32(logID[:]) }

// Admitted reports whether Rekor, as it is set up by default, takes a new entry
// in which key signs a digest made with hash.
func Admitted(key crypto.PublicKey, hash crypto.Hash) bool {
	switch key := key.(type) {
	case *ecdsa.PublicKey:
		bits := key.Params().BitSize
		return bits == 256 && hash == crypto.SHA256 ||
			bits == 384 && hash == crypto.SHA384 ||
			bits == 521 && hash == crypto.SHA512
	case *rsa.PublicKey:
		bits := 8 * key.Size()
		return hash == crypto.SHA256 && (bits == 2048 || bits == 3072 || bits == 4096)
	case ed25519.PublicKey:
		return hash == crypto.SHA512
	default:
		return false
	}
}

// SignAsLog signs message as a log signs timestamps and checkpoints.
func SignAsLog(key crypto.Signer, message []byte) ([]byte, error) {
	if _, ok := key.Public().(ed25519.PublicKey); ok {
		return key.Sign(rand.Reader, message, crypto.Hash(0))
	}
	sum := sha256.Sum256(message)
	return key.Sign(rand.Reader, sum[:], crypto.SHA256)
}

// SignedByLog reports whether sig is key's signature of message. Beside what
// [SignAsLog] makes, it accepts the SHA-384 and SHA-512 of logs with larger keys.
func SignedByLog(key crypto.PublicKey, message, sig []byte) bool {
	if key, ok := key.(ed25519.PublicKey); ok && len(key) == ed25519.PublicKeySize && ed25519.Verify(key, message, sig) {
		return true
	}
	return slices.ContainsFunc([]crypto.Hash{crypto.SHA256, crypto.SHA384, crypto.SHA512}, func(hash crypto.Hash) bool {
		return verifyDigest(key, hash, Sum(hash, message), sig)
	})
}

// Sum hashes data.
func Sum(hash crypto.Hash, data []byte) []byte {
	h := hash.New()
	h.Write(data)
	return h.Sum(nil)
}

func verifyDigest(key crypto.PublicKey, hash crypto.Hash, sum, sig []byte) bool {
	switch key := key.(type) {
	case *ecdsa.PublicKey:
		return ecdsa.VerifyASN1(key, sum, sig) || verifyP1363(key, sum, sig)
	case *rsa.PublicKey:
		return rsa.VerifyPKCS1v15(key, hash, sum, sig) == nil || rsa.VerifyPSS(key, hash, sum, sig, nil) == nil
	case ed25519.PublicKey: // Ed25519ph, which refuses any hash but SHA-512
		return len(key) == ed25519.PublicKeySize &&
			ed25519.VerifyWithOptions(key, sum, sig, &ed25519.Options{Hash: hash}) == nil
	default:
		return false
	}
}

// verifyP1363 checks a signature that is r and s side by side. WebCrypto makes
// these, and Rekor logs them as they are.
func verifyP1363(key *ecdsa.PublicKey, sum, sig []byte) bool {
	half := (key.Params().BitSize + 7) / 8
	return len(sig) == 2*half &&
		ecdsa.Verify(key, sum, new(big.Int).SetBytes(sig[:half]), new(big.Int).SetBytes(sig[half:]))
}

// parseKey reads a public key, or that of the first certificate. The rest of a
// certificate is ignored, since the caller judges the key itself.
func parseKey(block *pem.Block) (key crypto.PublicKey, err error) {
	switch block.Type {
	case "PUBLIC KEY":
		key, err = x509.ParsePKIXPublicKey(block.Bytes)
	case "CERTIFICATE":
		var cert *x509.Certificate
		cert, err = x509.ParseCertificate(block.Bytes)
		if err == nil {
			key = cert.PublicKey
		}
	default:
		return nil, fmt.Errorf("is a PEM block of type %s", safetext.Quote(block.Type))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot be read: %s", safetext.Quote(err.Error()))
	}
	return key, CheckKey(key)
}

// CheckKey says why no signature can be checked with key, or returns nil.
func CheckKey(key crypto.PublicKey) error { return keytext.Check(key, maxRSABits) }

// tidyPEM re-encodes the blocks of text, as a log does before it hashes them.
func tidyPEM(text []byte) []byte {
	var tidy []byte
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		tidy = append(tidy, pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: block.Bytes})...)
	}
	return tidy
}
