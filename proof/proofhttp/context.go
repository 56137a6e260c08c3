package proofhttp

import (
	"context"

	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/internal/recorder"
)

// WithBuyer makes key the owner of the proofs of requests made with the returned
// context, in place of [Transport.OwnerHeader]. Only its hash is recorded.
func WithBuyer(ctx context.Context, key string) context.Context {
	return recorder.WithCaller(ctx, func(c *recorder.Caller) { c.Buyer = fingerprint(key) })
}

// WithTransactionID sets the transaction id of those proofs, which is otherwise random.
func WithTransactionID(ctx context.Context, id string) context.Context {
	return recorder.WithCaller(ctx, func(c *recorder.Caller) { c.TransactionID = id })
}

// WithIdentity sets the public identity in those proofs, in place of [IdentityHeader].
// Unless it is verified or has a DIDResolutionStatus, that status is "unverified".
func WithIdentity(ctx context.Context, identity proof.Identity) context.Context {
	return recorder.WithCaller(ctx, func(c *recorder.Caller) { c.Identity = identity })
}

// A Collector gathers proofs. It is safe for concurrent use.
type Collector struct{ collector recorder.Collector }

// Collect returns a context, and the collector of the proof of every request
// made with it: retries, redirects and calls that got no response too.
func Collect(ctx context.Context) (context.Context, *Collector) {
	c := new(Collector)
	return recorder.WithCollector(ctx, &c.collector), c
}

// Proofs returns the owner's views so far, in the order in which they were
// sealed. It first waits up to 2 seconds for each call that has a response or
// was canceled and is not over yet, such as a stream that was read to its last event.
func (c *Collector) Proofs() proof.List { return c.collector.Proofs() }
