// Package keyring finds the keys of the trusted issuers, decides which issuer
// owns each, and keeps them up to date from the issuers' live histories.
package keyring

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"time"

	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/trust"
)

// A Keyring holds the keys of the trusted issuers: their pins and, unless it is
// offline, what their live histories add and retire. It is safe for concurrent use.
type Keyring struct {
	sources []*source
	// reserved maps each key that is pinned by an issuer that was not added to
	// that issuer. No live history can claim such a key.
	reserved map[signature.PublicKey]*source
}

// A Signer is one trusted signing key.
type Signer struct {
	*signature.Verifier
	Key    signature.PublicKey
	Issuer *Issuer
	// Description says which key this is, for a message.
	Description string
	// Listings is the key's entries as they are now: its pins, narrowed by the
	// live history, or else the history's own entries. It is never empty.
	Listings []signature.Key
	// Pins is the key's entries in the caller's own trust. Unlike what a server
	// says, they are evidence against a proof.
	Pins []signature.Key
	// Retired is set if the issuer retired the key without saying when.
	Retired bool
	// HistoryErr is set if a history that might have retired or claimed the key
	// could not be read, so that the fields above may be out of date.
	HistoryErr error

	firstSeen time.Time // when a live history first listed the key; zero for a pin
}

// New returns the keyring of the issuers in t. It reads histories with
// client, or with the default client if that is nil.
func New(t trust.Trust, offline bool, client *http.Client) (*Keyring, error) {
	builtIn := builtInIssuer()
	if t.Issuers == nil {
		t.Issuers = []trust.Issuer{builtIn}
	}
	ring := &Keyring{reserved: map[signature.PublicKey]*source{}}
	for _, issuer := range t.Issuers {
		if err := issuer.Validate(); err != nil {
			return nil, fmt.Errorf("issuer %q: %w", issuer.Name, err)
		}
		s := &source{config: issuer, builtIn: builtIn, online: !offline && issuer.URL != "", client: client}
		if !issuer.Fetched {
			s.pins = issuer.History
		}
		s.state.Store(s.index(issuer.History, new(Issuer), time.Time{}))
		ring.sources = append(ring.sources, s)
		for _, pin := range s.pins.Keys {
			if !issuer.Added && ring.reserved[pin.Public] == nil {
				ring.reserved[pin.Public] = s
			}
		}
	}
	return ring, nil
}

// Signers yields the trusted keys that match, each as its owner lists it, for
// the caller to try until one verifies. Keys that are known already come first.
// Only then are the histories searched for new ones, so a key may come twice.
func (r *Keyring) Signers(ctx context.Context, match func(signature.Key) bool) iter.Seq[Signer] {
	matches := func(s Signer) bool { return slices.ContainsFunc(s.Listings, match) }
	return func(yield func(Signer) bool) {
		offer := func(s *source, maxAge time.Duration) bool {
			issuer, err := s.readSince(ctx, time.Now().Add(-maxAge))
			for _, signer := range issuer.signers {
				if !matches(signer) {
					continue
				}
				signer.HistoryErr = err
				if owned := r.asOwned(ctx, signer); matches(owned) && !yield(owned) {
					return false
				}
			}
			return true
		}
		for _, s := range r.sources {
			if slices.ContainsFunc(s.state.Load().signers, matches) && !offer(s, refreshInterval) {
				return
			}
		}
		// An unknown key most likely belongs to an issuer that the caller added.
		for _, s := range slices.Backward(r.sources) {
			if s.online && !offer(s, unknownKeyInterval) {
				return
			}
		}
	}
}

// asOwned returns signer's key as its owner lists it. Anyone can list a public
// key, so unless it is reserved, it belongs to the first issuer that does.
func (r *Keyring) asOwned(ctx context.Context, signer Signer) Signer {
	rivals := r.sources
	if owner := r.reserved[signer.Key]; owner != nil {
		rivals = []*source{owner}
	}
	for _, rival := range rivals {
		if rival == signer.Issuer.source {
			break
		}
		// A key that was copied from the rival's history was there before the copy appeared.
		since := time.Now().Add(-refreshInterval)
		if signer.firstSeen.After(since) {
			since = signer.firstSeen
		}
		issuer, err := rival.readSince(ctx, since)
		signer.HistoryErr = cmp.Or(signer.HistoryErr, err)
		if at, ok := issuer.positions[signer.Key]; ok {
			owned := issuer.signers[at]
			owned.HistoryErr = err
			return r.asOwned(ctx, owned)
		}
	}
	return signer
}

// AllPin reports whether every issuer pins a key with this id. An id is unique
// only within one issuer, so otherwise it may mean a key that is not known.
func (r *Keyring) AllPin(id string) bool {
	for _, s := range r.sources {
		if !slices.ContainsFunc(s.pins.Keys, func(pin signature.Key) bool { return pin.ID == id }) {
			return false
		}
	}
	return true
}

// HistoryErr returns the error of a history that could not be read when it was last requested, or nil.
func (r *Keyring) HistoryErr() error {
	for _, s := range slices.Backward(r.sources) {
		if err := s.state.Load().err; err != nil {
			return err
		}
	}
	return nil
}
