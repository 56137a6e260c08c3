package keyring

import (
	"context"
	"crypto"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/proofkit/proofkit/internal/flight"
	"github.com/proofkit/proofkit/internal/keytext"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/internal/web"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/trust"
)

// How long a live history is cached.
const (
	refreshInterval    = time.Hour
	unknownKeyInterval = time.Minute      // when it lacks a key that a proof uses
	retryInterval      = 30 * time.Second // when it could not be read, unless Retry-After asks for longer
)

// An Issuer is what is known of one trusted issuer at one time. It is immutable.
type Issuer struct {
	Name string
	// BuiltIn is false for an issuer that the caller supplied.
	BuiltIn bool
	// HashesBodies marks ArkForge, under any name. It hashes bodies directly, so
	// request_data and response_data never represent a body in its proofs.
	HashesBodies bool

	source    *source
	history   signature.History
	signers   []Signer
	positions map[signature.PublicKey]int // of each key in signers

	requested time.Time // when the last request for the history ended
	err       error     // why that request failed
}

// A source caches the live history of one issuer.
type source struct {
	config  trust.Issuer
	builtIn trust.Issuer
	pins    signature.History
	online  bool
	client  *http.Client

	state    atomic.Pointer[Issuer]
	requests flight.Group[*Issuer]
}

// readSince returns the issuer, after requesting its history if that was last
// read before since. With an error it returns all that was known before.
func (s *source) readSince(ctx context.Context, since time.Time) (*Issuer, error) {
	cached := s.state.Load()
	usable := !cached.requested.Before(since)
	if cached.err != nil {
		usable = time.Since(cached.requested) < min(max(web.RetryAfter(cached.err), retryInterval), refreshInterval)
	}
	if usable || !s.online {
		return cached, cached.err
	}
	fresh, err := s.requests.Do(ctx, "", func(ctx context.Context) (*Issuer, error) {
		if s.state.Load() == cached {
			s.state.Store(s.refresh(ctx, cached))
		}
		return s.state.Load(), nil
	})
	if err != nil { // this caller was cancelled, which says nothing about the issuer and is not cached
		return cached, s.historyErr(err)
	}
	return fresh, fresh.err
}

// refresh returns old with the live history merged in.
func (s *source) refresh(ctx context.Context, old *Issuer) *Issuer {
	merged, err := trust.Issuer{URL: s.config.URL, History: old.history}.Refreshed(ctx, s.client)
	fresh := s.index(merged.History, old, time.Now())
	if err != nil {
		fresh.err = s.historyErr(err)
	}
	return fresh
}

func (s *source) historyErr(cause error) error {
	return fmt.Errorf("the key history of %s could not be read: %w", s.config.Name, cause)
}

// index returns the issuer that has a valid history, which extends old's and was read at requested.
func (s *source) index(history signature.History, old *Issuer, requested time.Time) *Issuer {
	issuer := &Issuer{
		Name:         s.config.Name,
		BuiltIn:      identical(s.builtIn, s.config),
		HashesBodies: overlaps(s.builtIn, s.config.URL, history),
		source:       s,
		history:      history,
		positions:    map[signature.PublicKey]int{},
		requested:    requested,
	}
	// A key that is only listed as retired is indexed too, so that no later issuer can claim it.
	var retired signature.History
	for _, key := range history.RetiredKeys {
		retired.Keys = append(retired.Keys, signature.Key{Public: key})
	}
	for _, key := range history.Merge(retired).Keys {
		if at, ok := issuer.positions[key.Public]; ok {
			issuer.signers[at].Listings = append(issuer.signers[at].Listings, key)
			continue
		}
		signer := Signer{
			Key: key.Public, Issuer: issuer, Description: issuer.describe(key),
			Listings: []signature.Key{key}, firstSeen: requested,
		}
		if at, ok := old.positions[key.Public]; ok {
			signer.Verifier = old.signers[at].Verifier
			signer.firstSeen = old.signers[at].firstSeen
		} else {
			signer.Verifier, _ = key.Public.Verifier() // the history has been validated
		}
		issuer.positions[key.Public] = len(issuer.signers)
		issuer.signers = append(issuer.signers, signer)
	}
	for _, key := range history.RetiredKeys {
		signer := &issuer.signers[issuer.positions[key]]
		signer.Retired = slices.ContainsFunc(signer.Listings, notYetRetired)
	}
	for _, pin := range s.pins.Keys {
		signer := &issuer.signers[issuer.positions[pin.Public]]
		signer.Pins = append(signer.Pins, pin)
	}
	return issuer
}

// describe names one of the issuer's keys. Only a built-in issuer's name is established.
func (i *Issuer) describe(key signature.Key) string {
	name := "with fingerprint " + key.Public.Fingerprint()
	if key.ID != "" {
		name = safetext.Quote(key.ID) + " " + name
	}
	if i.BuiltIn {
		return i.Name + "'s key " + name
	}
	return "the key " + name + ", from an issuer that you supplied (" +
		safetext.Quote(i.Name) + " is your own label for it)"
}

func notYetRetired(key signature.Key) bool {
	return key.RetiredAt.IsZero() || key.RetiredAt.After(time.Now())
}

// HasRekorKeys reports whether the issuer lists any keys for its log entries.
func (i *Issuer) HasRekorKeys() bool { return len(i.history.RekorKeys) > 0 }

// RekorKey returns the issuer's entries for a key that it makes log entries
// with. They correspond to [Signer.Listings] and [Signer.Pins], and must not be changed.
func (i *Issuer) RekorKey(ctx context.Context, key crypto.PublicKey) (listings, pins []signature.RekorKey) {
	entries := func(h signature.History) []signature.RekorKey {
		isOther := func(listed signature.RekorKey) bool { return !keytext.Equal(listed.Public, key) }
		if !slices.ContainsFunc(h.RekorKeys, isOther) {
			return h.RekorKeys // most issuers have one key
		}
		return slices.DeleteFunc(slices.Clone(h.RekorKeys), isOther)
	}
	listings = entries(i.history)
	if len(listings) == 0 {
		latest, _ := i.source.readSince(ctx, time.Now().Add(-unknownKeyInterval)) // on failure the key stays unknown
		listings = entries(latest.history)
	}
	return listings, entries(i.source.pins)
}
