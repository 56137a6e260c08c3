package recorder

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/proof"
)

// A Caller is what a context says about the calls that are made with it.
type Caller struct {
	Buyer         digest.Hash
	TransactionID string
	Identity      proof.Identity
	collectors    []*Collector
}

type callerKey struct{}

// CallerOf returns the caller of ctx, which may be zero.
func CallerOf(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}

// WithCaller returns a context whose caller is that of ctx, after change.
func WithCaller(ctx context.Context, change func(*Caller)) context.Context {
	caller := CallerOf(ctx)
	change(&caller)
	return context.WithValue(ctx, callerKey{}, caller)
}

// WithCollector returns a context whose calls give their proofs to collector, and to those of ctx.
func WithCollector(ctx context.Context, collector *Collector) context.Context {
	return WithCaller(ctx, func(c *Caller) { c.collectors = append(slices.Clip(c.collectors), collector) })
}

// collectTimeout covers the second for which an abandoned call goes on, and its commit.
const collectTimeout = 2 * time.Second

// A Collector gathers proofs. It is safe for concurrent use.
type Collector struct {
	mu       sync.Mutex
	proofs   []*proof.Proof
	expected []<-chan struct{} // each is closed when its call has been collected
}

// Proofs returns the proofs in the order in which they were sealed, after a
// brief wait for those that are expected. See [Call.Expect].
func (c *Collector) Proofs() proof.List {
	c.mu.Lock()
	expected := slices.Clone(c.expected)
	c.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.Background(), collectTimeout)
	defer cancel()
	for _, collected := range expected {
		select {
		case <-collected:
		case <-ctx.Done():
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.proofs)
}

func (c *Collector) expect(collected <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.expected = append(slices.DeleteFunc(c.expected, IsClosed), collected)
}

func (c *Collector) add(p *proof.Proof) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.proofs = append(c.proofs, p)
}

// IsClosed reports whether a channel that is only ever closed has been.
func IsClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
