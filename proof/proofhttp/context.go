package proofhttp

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/proof"
)

// A caller is what a context says about the requests that are made with it.
type caller struct {
	buyer         digest.Hash
	transactionID string
	identity      proof.Identity
	collectors    []*Collector
}

type callerKey struct{}

func callerOf(ctx context.Context) caller {
	c, _ := ctx.Value(callerKey{}).(caller)
	return c
}

func with(ctx context.Context, change func(*caller)) context.Context {
	c := callerOf(ctx)
	change(&c)
	return context.WithValue(ctx, callerKey{}, c)
}

// WithBuyer makes key the owner of the proofs of requests made with the returned
// context, in place of [Transport.OwnerHeader]. Only its hash is recorded.
func WithBuyer(ctx context.Context, key string) context.Context {
	return with(ctx, func(c *caller) { c.buyer = fingerprint(key) })
}

// WithTransactionID sets the transaction id of those proofs, which is otherwise random.
func WithTransactionID(ctx context.Context, id string) context.Context {
	return with(ctx, func(c *caller) { c.transactionID = id })
}

// WithIdentity sets the public identity in those proofs, in place of [IdentityHeader].
func WithIdentity(ctx context.Context, identity proof.Identity) context.Context {
	return with(ctx, func(c *caller) { c.identity = identity })
}

// A Collector gathers proofs. It is safe for concurrent use.
type Collector struct {
	mu     sync.Mutex
	proofs []*proof.Proof
}

// Collect returns a context, and the collector of the proof of every request
// made with it: one for each attempt that was answered, retries and redirects too.
func Collect(ctx context.Context) (context.Context, *Collector) {
	collector := new(Collector)
	return with(ctx, func(c *caller) { c.collectors = append(slices.Clip(c.collectors), collector) }), collector
}

// Proofs returns the owner's views so far, in the order in which they were
// sealed. A proof is there once its response was read to its end or closed.
func (c *Collector) Proofs() proof.List {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.proofs)
}

func (c *Collector) add(p *proof.Proof) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.proofs = append(c.proofs, p)
}

// fingerprint returns the hash of a key, or zero for none.
func fingerprint(key string) digest.Hash {
	if key == "" {
		return digest.Hash{}
	}
	return digest.Sum([]byte(key))
}

// ownerOf returns the fingerprint of the key in the named header.
func ownerOf(header http.Header, name string) digest.Hash {
	key := strings.TrimSpace(header.Get(name))
	// A bare "Bearer", as an unset variable leaves it, is nobody's key.
	if scheme, token, _ := strings.Cut(key, " "); strings.EqualFold(scheme, "Bearer") {
		key = strings.TrimSpace(token)
	}
	return fingerprint(key)
}
