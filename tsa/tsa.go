// Package tsa obtains and verifies RFC 3161 timestamps. Use it to show that a
// hash existed by a certain time: [Client.Stamp] asks an authority for a token,
// and [Verify] checks one, offline and at any later date.
//
// Only the authorities that the caller names are trusted, never the system's
// certificate store. Certificates are judged at the time in the token, so a
// token outlives its signer's certificate. That trusts the authority's clock,
// and revocation is not checked: to stop trusting a key from some date on,
// close its window.
package tsa

import (
	"crypto"
	"crypto/x509"
	"errors"
	"math/big"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/signature"
)

// The errors of [Verify] that callers tell apart, with [errors.Is]. The first
// two leave a token undecided: it may be genuine or forged. Any other error
// means that the token is damaged, false, or no evidence for the hash.
var (
	// ErrUnknownAuthority means that the token's signer is not pinned and has
	// no chain to a trusted root, perhaps because a certificate is missing.
	ErrUnknownAuthority = errors.New("no trusted authority vouches for it")

	// ErrUnsupported means that the token is past a limit, or has an algorithm,
	// a key or a certificate that this package cannot check or finds too weak.
	ErrUnsupported = errors.New("its form is not supported")

	// ErrOtherHash means that the token is about something else.
	ErrOtherHash = errors.New("it stamps another hash")

	// ErrOutsideWindow means that a trusted signer made the token, but dated it
	// at a time for which that signer is not trusted.
	ErrOutsideWindow = errors.New("it is dated outside its signer's validity")
)

// An Authority is a timestamp authority that the caller trusts.
type Authority struct {
	Name string

	// Roots are the certificates that a signer's chain may end in.
	Roots []*x509.Certificate

	// RootKeys are SHA-256 hashes of a SubjectPublicKeyInfo. A certificate with
	// such a key, in the token or in Certificates, is a root. Anyone can write
	// that certificate, so its dates and constraints are ignored.
	RootKeys []digest.Hash

	// Certificates are signers and intermediates for tokens that lack them.
	// Being listed here does not make them trusted.
	Certificates []*x509.Certificate

	// Signers are trusted directly, and need no certificate.
	Signers []Signer

	// Window, if set, bounds the times that the authority may state.
	signature.Window
}

// A Signer is a pinned key of an authority.
type Signer struct {
	Serial *big.Int // of its certificate, by which tokens name it
	Key    crypto.PublicKey

	// Window, if set, bounds the times that the key may state, even in a token
	// whose certificates lead to a root of the same authority.
	signature.Window
}

// A Stamp is what a verified token establishes.
type Stamp struct {
	Time      time.Time // the token's genTime, in UTC
	Authority string    // the name of the authority that verified
}
