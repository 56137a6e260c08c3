package certificate

import (
	"encoding/hex"
	"errors"
	"slices"
	"strings"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/verdict"
	"github.com/proofkit/proofkit/signature"
)

// Signers says whose certificates a reader accepts. The zero value accepts nobody's.
type Signers struct {
	Keys []signature.PublicKey
	// Fingerprints names keys by [signature.PublicKey.Fingerprint]. That has only
	// 64 bits, so a well-funded forger could make another key that matches. Prefer Keys.
	Fingerprints []string
	// UnsafeAny accepts every key.
	UnsafeAny bool
}

// ParseSigners reads a list in which each name is a public key, a fingerprint or "any".
func ParseSigners(names ...string) (*Signers, error) {
	s := new(Signers)
	for _, name := range names {
		name = strings.TrimSpace(name)
		if key, err := signature.ParsePublicKey(name); err == nil {
			s.Keys = append(s.Keys, key)
		} else if fingerprint, err := hex.DecodeString(name); err == nil && len(fingerprint) == 8 {
			s.Fingerprints = append(s.Fingerprints, name)
		} else if name == "any" {
			s.UnsafeAny = true
		} else {
			return nil, errors.New(`not "ed25519:" and 32 bytes in unpadded base64url, ` +
				`nor a fingerprint of 16 hex digits, nor "any"`)
		}
	}
	return s, nil
}

// check returns the result of the signer check. Another key does not make a
// certificate false, so the check never fails: it passes or is unavailable.
func (s *Signers) check(key signature.PublicKey) check.Result {
	const name = check.NameSigner
	matches := func(fingerprint string) bool { return strings.EqualFold(fingerprint, key.Fingerprint()) }
	switch {
	case slices.Contains(s.Keys, key):
		return verdict.Pass(name, "you named the key "+key.String())
	case slices.ContainsFunc(s.Fingerprints, matches):
		return verdict.Pass(name, "you named the 64-bit fingerprint of the key "+key.String())
	case s.UnsafeAny:
		return verdict.Pass(name, "you accept any key, and this one is "+key.String())
	default:
		return verdict.Because(name, check.ReasonSignerNotNamed,
			"anyone can sign a certificate, and you did not name the key "+key.String()+" as a signer")
	}
}
