// Package keyring finds the keys of the trusted issuers, and keeps them up to
// date from the issuers' live histories.
package keyring

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/proofkit/proofkit/internal/flight"
	"github.com/proofkit/proofkit/internal/keytext"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/trust"
	"github.com/proofkit/proofkit/tsa"
)

// How old an issuer's history may be: as a rule, and when a key is missing from it.
const (
	routineAge = time.Hour
	missAge    = time.Minute
)

// A Keyring holds the keys of the trusted issuers: their pins and, unless it is
// offline, what their live histories add and retire. It is safe for concurrent use.
type Keyring struct{ issuers []*Issuer }

// An Issuer is one issuer in a [Keyring].
type Issuer struct {
	Name string
	// BuiltIn is false for an issuer that the caller added.
	BuiltIn bool
	// HashesBodies marks ArkForge, under any name. It hashes bodies directly, so
	// request_data and response_data never represent a body in its proofs.
	HashesBodies bool

	url    string // empty if the pins are all there is
	client *http.Client
	pins   []signature.Key
	known  atomic.Pointer[knownKeys]
	fetch  flight.Group[*knownKeys]
}

// knownKeys is what is known of an issuer at one time. It is never changed.
type knownKeys struct {
	signature.History
	signers []Signer
	asked   time.Time
	err     error // why the history could not be read when last asked
}

// A Signer is one trusted signing key.
type Signer struct {
	*signature.Verifier
	Issuer *Issuer
	// Listings is each entry of the issuer's history that has this key.
	Listings []signature.Key
}

// New returns the keyring of the issuers in t. It reads histories with
// client, or with the default client if that is nil.
func New(t trust.Trust, offline bool, client *http.Client) (*Keyring, error) {
	builtIn, issuers := builtInIssuers(), t.Issuers
	if issuers == nil {
		issuers = builtIn
	}
	ring := new(Keyring)
	for _, issuer := range issuers {
		live := &Issuer{Name: issuer.Name, client: client, pins: issuer.Keys}
		live.BuiltIn = slices.ContainsFunc(builtIn, func(b trust.Issuer) bool { return same(b, issuer) })
		live.HashesBodies = slices.ContainsFunc(builtIn, func(b trust.Issuer) bool { return overlaps(b, issuer) })
		if !offline {
			live.url = issuer.URL
		}
		known, err := live.index(issuer.History)
		if err := errors.Join(issuer.Validate(), err); err != nil {
			return nil, fmt.Errorf("issuer %q: %w", issuer.Name, err)
		}
		live.known.Store(known)
		ring.issuers = append(ring.issuers, live)
	}
	return ring, nil
}

// builtInIssuers spares the reading of the witnesses' pins, by trusting none.
func builtInIssuers() []trust.Issuer {
	return trust.Trust{Authorities: []tsa.Authority{}, Logs: []rekor.Log{}}.Effective().Issuers
}

func same(a, b trust.Issuer) bool {
	return a.Name == b.Name && a.URL == b.URL && slices.Equal(a.Keys, b.Keys) &&
		slices.EqualFunc(a.RekorKeys, b.RekorKeys, func(a, b signature.RekorKey) bool {
			return a.Window == b.Window && keytext.Equal(a.Public, b.Public)
		})
}

// overlaps reports whether two issuers have a pinned key or a host in common.
func overlaps(a, b trust.Issuer) bool {
	for _, key := range a.Keys {
		if slices.ContainsFunc(b.Keys, func(other signature.Key) bool { return other.Public == key.Public }) {
			return true
		}
	}
	return hostname(a.URL) == hostname(b.URL)
}

// hostname returns the host of a URL in one spelling, or "" if it has none.
func hostname(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
}

// Signers yields the trusted keys that match, for the caller to try until one
// serves. Pins come first, so that no issuer's history can claim another's key,
// and histories are read again only once the known keys have been passed over.
func (r *Keyring) Signers(ctx context.Context, match func(signature.Key) bool) iter.Seq[Signer] {
	return func(yield func(Signer) bool) {
		offer := func(known *knownKeys, only func(signature.Key) bool) bool {
			for _, signer := range known.signers {
				if slices.ContainsFunc(signer.Listings, only) && !yield(signer) {
					return false
				}
			}
			return true
		}
		for _, issuer := range r.issuers {
			pinned := func(key signature.Key) bool { return match(key) && issuer.hasPin(key.Public) }
			if slices.ContainsFunc(issuer.pins, match) && !offer(issuer.keys(ctx, routineAge), pinned) {
				return
			}
		}
		for _, issuer := range r.issuers {
			if slices.ContainsFunc(issuer.known.Load().Keys, match) && !offer(issuer.keys(ctx, routineAge), r.unpinned(match)) {
				return
			}
		}
		// Issuers that the caller added are the likelier owners of an unknown key.
		for _, issuer := range slices.Backward(r.issuers) {
			if issuer.url != "" && !offer(issuer.keys(ctx, missAge), r.unpinned(match)) {
				return
			}
		}
	}
}

func (r *Keyring) unpinned(match func(signature.Key) bool) func(signature.Key) bool {
	return func(key signature.Key) bool {
		return match(key) && !slices.ContainsFunc(r.issuers, func(i *Issuer) bool { return i.hasPin(key.Public) })
	}
}

// Trouble says which histories could not be read when last asked for, or returns nil.
func (r *Keyring) Trouble() error {
	for _, issuer := range slices.Backward(r.issuers) {
		if err := issuer.known.Load().err; err != nil {
			return fmt.Errorf("the key history of %s could not be read: %w", issuer.Name, err)
		}
	}
	return nil
}

// Blind reports whether no key of some issuer is known, because its history could not be read.
func (r *Keyring) Blind() bool {
	return slices.ContainsFunc(r.issuers, func(i *Issuer) bool {
		known := i.known.Load()
		return known.err != nil && len(known.Keys) == 0
	})
}

// RekorKeys returns the entries of the issuer's history that have key. The
// second result is false if the issuer lists no keys for log entries at all.
func (i *Issuer) RekorKeys(ctx context.Context, key crypto.PublicKey) (listings []signature.RekorKey, lists bool) {
	for _, age := range [...]time.Duration{routineAge, missAge} {
		known := i.keys(ctx, age)
		for _, listed := range known.RekorKeys {
			if keytext.Equal(listed.Public, key) {
				listings = append(listings, listed)
			}
		}
		if lists = len(known.RekorKeys) > 0; listings != nil || !lists {
			break
		}
	}
	return listings, lists
}

func (i *Issuer) hasPin(key signature.PublicKey) bool {
	return slices.ContainsFunc(i.pins, func(pin signature.Key) bool { return pin.Public == key })
}

// keys returns what is known, after asking the issuer if that was last done over maxAge ago.
func (i *Issuer) keys(ctx context.Context, maxAge time.Duration) *knownKeys {
	known := i.known.Load()
	if i.url == "" || time.Since(known.asked) < maxAge {
		return known
	}
	fresh, err := i.fetch.Do(ctx, "", func(ctx context.Context) (*knownKeys, error) {
		if latest := i.known.Load(); latest != known {
			return latest, nil
		}
		fresh := i.refresh(ctx, known)
		i.known.Store(fresh)
		return fresh, nil
	})
	if err != nil {
		return known
	}
	return fresh
}

// refresh merges the live history into old. If the issuer is down, old stands.
func (i *Issuer) refresh(ctx context.Context, old *knownKeys) *knownKeys {
	issuer, err := trust.Issuer{URL: i.url, History: old.History}.Refreshed(ctx, i.client)
	fresh, _ := i.index(issuer.History) // each of its keys has been found sound
	fresh.asked, fresh.err = time.Now(), err
	return fresh
}

func (i *Issuer) index(history signature.History) (*knownKeys, error) {
	known := &knownKeys{History: history}
	places := make(map[signature.PublicKey]int, len(history.Keys))
	for _, key := range history.Keys {
		if at, ok := places[key.Public]; ok {
			known.signers[at].Listings = append(known.signers[at].Listings, key)
			continue
		}
		verifier, err := key.Public.Verifier()
		if err != nil {
			return nil, fmt.Errorf("%v: %w", key.Public, err)
		}
		places[key.Public] = len(known.signers)
		known.signers = append(known.signers, Signer{verifier, i, []signature.Key{key}})
	}
	return known, nil
}
